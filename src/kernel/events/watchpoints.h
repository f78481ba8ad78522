/* Hardware watchpoints on one thread. Each records a few hits, and then disables itself. */
#pragma once

#include "base/error.h"
#include "kernel/events/ring.h"

enum {
    WATCHPOINTS = 4, /* An x86 CPU has this many debug address registers, and so do Arm's cores. */
    /* Each hit is a trap, so this bounds the cost. The value was chosen by judgement, not measured. */
    HITS_PER_WATCHPOINT = 40,
    /* Each thread needs a ring of locked memory. The value was chosen by judgement, not measured. */
    MOST_WATCHED_THREADS = 16,
};

/* The range that one watchpoint covers: 1, 2, 4 or 8 bytes, aligned to their size. */
struct watched_bytes {
    uint64_t address;
    uint8_t size;
};

struct watchpoints {
    /* The ring of the first watchpoint, which is the group's leader. All four write to it. */
    struct ring ring;
    int others[WATCHPOINTS - 1];
};

/*
 * `model` says what a hit records. Succeeds if at least the first watchpoint could be set. Sets `error` if
 * any could not, unless that is because the thread has ended. Close them even if this fails.
 */
bool watchpoints_open(struct watchpoints *set, const struct perf_event_attr *model, int tid,
                      const struct watched_bytes wanted[WATCHPOINTS], struct error *error);
/* Each watchpoint disables itself after HITS_PER_WATCHPOINT hits. When the first one does, all stop. */
void watchpoints_start(const struct watchpoints *set);
void watchpoints_stop(const struct watchpoints *set);
/* How long the thread ran while they were set. The model's read_format must be TOTAL_TIME_RUNNING alone. */
uint64_t watchpoints_cpu_time(const struct watchpoints *set);
void watchpoints_close(struct watchpoints *set);
/* The locked memory that the rings of MOST_WATCHED_THREADS threads take. */
size_t watchpoints_locked_size(void);
