/* The states among which a thread's elapsed time is divided. */
#pragma once

enum thread_state {
    STATE_RUNNING,
    STATE_RUNNABLE, /* It waits for a CPU. */
    STATE_BLOCKED,
    STATE_UNKNOWN, /* Records are missing. */
    THREAD_STATES
};

/* A word for the user, such as "runnable". */
static inline const char *thread_state_name(enum thread_state state)
{
    static const char *const names[THREAD_STATES] = {[STATE_RUNNING] = "running",
                                                     [STATE_RUNNABLE] = "runnable",
                                                     [STATE_BLOCKED] = "blocked",
                                                     [STATE_UNKNOWN] = "unknown"};
    return names[state];
}
