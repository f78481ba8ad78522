perfglass(1)

# NAME

perfglass - tell where the time went: CPU time, cache lines, kernel calls, OS jitter

# SYNOPSIS

*perfglass* COMMAND [OPTIONS]

*perfglass record* -- ./program && *perfglass report*

# DESCRIPTION

perfglass is a profiler that reads and writes _perf.data_. Its flags keep perf's spelling and meaning; one that is not
supported is refused. Results go to standard output, and progress and warnings to standard error. Every result comes with an
account of what was lost, cut or left unnamed. *perfglass doctor* shows what this user may measure,
and *perfglass doctor --test* checks perfglass against workloads with known answers.

# EXIT STATUS

0 done; 1 failed; 2 wrong usage; 3 results were printed, but the input was cut or damaged.
*record*, *stat*, *flame*, *top*, *c2c* and *graph record* pass on the status of the command that they ran: 128 plus the signal
if one ended it, and 126 or 127 if it could not be run.

# ENVIRONMENT

*PERFGLASS_THREADS*
	How many threads read a recording (default: one for each CPU)

*DEBUGINFOD_URLS*
	The servers that *--debuginfod* asks

*NO_COLOR*
	Turns colour off

*PAGER*
	Shows long output on a terminal

*TMPDIR*
	Holds unpacked and temporary recordings (default: _/var/tmp_)

*PERF\_BUILDID\_DIR*
	perf's cache of binaries, which is only read (default: _~/.debug_)

*XDG\_CACHE\_HOME*
	Holds a copy of the kernel's symbols, in _perfglass/kallsyms_ (default: _~/.cache_)

# COMMANDS
