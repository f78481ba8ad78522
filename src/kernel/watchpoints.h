/* The debug registers of one thread, set for a few hits and then spent. */
#pragma once

#include "kernel/ring.h"

enum { WATCHPOINTS = 4, HITS_PER_WATCHPOINT = 40 };

/* 1, 2, 4 or 8 bytes, aligned to their size. */
struct watched_bytes {
    uint64_t address;
    uint8_t size;
};

struct watchpoints {
    struct ring ring; /* of the first, which leads the others */
    int others[WATCHPOINTS - 1];
};

/* `model` says what a hit records. Close them even if this fails; errno then says why. */
bool watchpoints_open(struct watchpoints *set, const struct perf_event_attr *model, int tid,
                      const struct watched_bytes wanted[WATCHPOINTS]);
/* Each stops by itself after HITS_PER_WATCHPOINT, and all stop with the first. */
void watchpoints_start(const struct watchpoints *set);
void watchpoints_stop(const struct watchpoints *set);
/* How long the thread ran while they were set. The model's read_format must be TOTAL_TIME_RUNNING alone. */
uint64_t watchpoints_cpu_time(const struct watchpoints *set);
void watchpoints_close(struct watchpoints *set);
