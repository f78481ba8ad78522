perfglass(1)

# NAME

perfglass - profile CPU time, contended cache lines, kernel calls and OS jitter

# SYNOPSIS

*perfglass* COMMAND [OPTIONS]

*perfglass record* -- ./program && *perfglass report*

# DESCRIPTION

perfglass is a profiler that reads and writes _perf.data_. Its flags have the same spelling and meaning as perf's, and a flag
that it does not support is refused. Results go to standard output, and progress and warnings to standard error.

Every result ends with a health line, which says whether samples were lost, stacks were truncated, code has no name, or CPU
time gave no samples. *perfglass doctor* shows what this user may measure, and *perfglass doctor --test* checks perfglass
against workloads with known answers.

# STANDING IN FOR PERF

Through a link named *perf*, perfglass follows the conventions that other tools expect of perf. Such a link is installed alone in
_libexec/perfglass_, below _/usr_ or _/usr/local_. Put that directory first in the *PATH* of the tool. Under that name:

- *record* samples at 4,000 Hz, takes no stacks unless a flag such as *-g* asks for them, leaves node's flags alone, and announces its
  file in perf's words.
- With *--switch-output*, a file gets its timestamp only when it is complete.
- *report --stdio* prints every row, in perf's layout.
- *script* prints code without a name as [unknown].
- *stat* prints perf's text, CSV or JSON, to standard error.
- *version* begins with the version of perf that perfglass follows.

perf's commands *trace*, *probe*, *sched*, *lock* and *kvm* are refused, with a message that names the nearest command of perfglass.

# EXIT STATUS

*0*
	Success

*1*
	The command failed, or a check such as *--fail-above* did not pass

*2*
	Wrong usage

*3*
	Results were printed, but the input was truncated or damaged

When *record*, *stat*, *flame*, *top*, *c2c*, *mem record* or *graph record* runs a command, it exits with the status of that command. The status
is 128 plus the signal number if a signal ended the command, and 126 or 127 if it could not be run.

# ENVIRONMENT

*PERFGLASS_THREADS*
	The number of threads that read a recording (default: one for each CPU)

*DEBUGINFOD_URLS*
	The servers from which *--debuginfod* downloads

*NO_COLOR*
	If set and not empty, turns colour off

*PAGER*
	The program that shows long output on a terminal (default: *less*)

*SYSFS\_PATH*
	The directory in which to look for PMUs instead of _/sys_

*TMPDIR*
	The directory for decompressed and temporary recordings (default: _/var/tmp_)

*PERF\_BUILDID\_DIR*
	perf's cache of binaries, which is only read (default: _~/.debug_)

*XDG\_CACHE\_HOME*
	The directory below which the kernel's symbols and decompressed debug information are cached, in _perfglass_ (default: _~/.cache_)

# COMMANDS
