/* The events that `stat` adds to those of -e: the default ones, and those of -d and --topdown. */
#pragma once

#include "kernel/events/event_spec.h"

struct event_choice {
    bool none;              /* Count no default events. */
    unsigned detail;        /* How often -d was given. */
    unsigned topdown_level; /* 1, 2 or TOPDOWN_DEEPEST_LEVEL; 0 for no top-down events. */
    bool system_wide;
    bool has_whole_cores; /* Each count covers all threads of a core, as events of an SMT core may need. */
};

enum { TOPDOWN_DEEPEST_LEVEL = 3 }; /* Level 2 where the CPU has it, and otherwise level 1. */

bool count_events_add(event_specs *events, const struct event_choice *choice, struct error *error);
