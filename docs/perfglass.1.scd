perfglass(1)

# NAME

perfglass - tell where the time went: CPU time, cache lines, kernel calls, OS jitter

# SYNOPSIS

*perfglass* COMMAND [OPTIONS]

*perfglass record* -- ./program && *perfglass report*

# EXIT STATUS

0 done; 1 failed; 2 wrong usage; 3 results were printed, but the input was cut or damaged.
*record* and *stat* pass on the status of the command that they ran.

# ENVIRONMENT

*PERFGLASS_THREADS*
	How many threads read a recording (default: one for each CPU)

*DEBUGINFOD_URLS*
	The servers that *--debuginfod* asks

*NO_COLOR*
	Turns colour off

*PAGER*
	Shows long output on a terminal

# COMMANDS
