/*
 * With a threshold, the kernel records only exits. Each says when its call began, so an entry is made up for
 * it and put there. Records are sorted a batch at a time, which takes two passes over them: the first keeps
 * only the entries that belong before their exit's batch, and the second passes everything on.
 */
#pragma once

#include "trace/ftrace/dat_records.h"

struct held_record {
    uint64_t time;
    struct kernel_record record;
    bool is_loss; /* of `duration` events */
};

/* All zeroes is ready for the first pass. */
struct start_order {
    struct kernel_calls *calls; /* NULL in the first pass */
    VECTOR(struct held_record) batch, early_entries;
    size_t next_early, taken;
    uint64_t batch_start;
    struct arena texts;
};

/* Both take the records in the order of their times. */
void start_order_add(struct start_order *order, uint64_t time, const struct dat_record *decoded);
void start_order_add_loss(struct start_order *order, uint64_t time, int cpu, uint64_t count);
void start_order_begin_second_pass(struct start_order *order, struct kernel_calls *calls);
/* Passes on the rest, and frees. */
void start_order_end(struct start_order *order);
