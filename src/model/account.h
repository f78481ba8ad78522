/* What a recorder knows about its run and the records do not say (BLOCK_ACCOUNT; see docs/formats.md). */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "base/vector.h"

struct event_account {
    uint64_t count, enabled, running;
};

/* Stored as numbers in this order: add new fields at the end. */
struct account_totals {
    uint64_t cpu_time;       /* that the targets used; 0 if it is not known */
    uint64_t kernel_time;    /* the part of it spent in the kernel */
    uint64_t kernel_refused; /* 1 if the user may not sample the kernel */
    uint64_t paranoid_plus_one;
    uint64_t stack_size; /* of the dumps that were unwound */
    uint64_t lost_side_band, resynchronisations;
    uint64_t max_sample_rate;
    uint64_t is_snapshot; /* 1 for a flight recorder's */
};

struct account {

    struct account_totals totals;
    VECTOR(struct event_account) events;
};

void account_write(const struct account *account, struct output *block);
void account_read(struct account *account, struct cursor block);
