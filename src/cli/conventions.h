/*
 * The table of differences between running as perfglass and running through a link named perf. Other tools
 * call that link and parse what it prints, so it follows perf's conventions. Both names run the same
 * commands, and no other module tests the name.
 */
#pragma once

#include <stdbool.h>

struct conventions {
    const char *program_name;
    bool stat_uses_stderr;     /* stat prints to standard error, unless an option names another place. */
    bool stat_has_perf_layout; /* stat's text, CSV and JSON are those that parsers of perf stat expect. */
    bool stat_runs_without_counters; /* stat runs its command even if the machine has none of the events. */
    bool report_has_overview; /* Without a flag for its layout, report prints one screen and not all rows. */
    bool report_has_perf_layout;   /* Its headings, column widths and call graphs are those of perf. */
    bool adds_flags_for_node;      /* See live/runtimes/node_flags.h. */
    unsigned record_frequency;     /* The samples per second of record, without -F. */
    bool record_adds_stacks;       /* record takes stacks even without -g. */
    bool record_has_perf_messages; /* It announces each file with "[ perf record: ... ]". */
    /* With --switch-output, a file has the name of -o until it is complete, and only then a timestamp. */
    bool record_stamps_finished_files;
    bool script_hides_offsets_of_unnamed; /* Code without a name is "[unknown]", and not "file+0xoffset". */
    const char *perf_version;             /* The version of perf that `version` begins with, or NULL. */
};

/* The conventions of the name under which the program was started. */
const struct conventions *conventions(void);
