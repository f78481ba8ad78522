/*
 * Restores the entries of a function graph that was recorded with a threshold, for which the kernel
 * records only exits. Each exit says when its call began, so an entry is synthesized and sorted to that
 * time.
 *
 * Records are sorted one batch at a time, which takes two passes. The first pass collects the entries
 * that belong before the batch of their exit. The second merges them in and passes everything on to
 * kernel_calls.
 */
#pragma once

#include "trace/ftrace/dat_records.h"

struct held_record {
    uint64_t time;
    struct kernel_record record;
    bool is_loss; /* It stands for lost events, whose number is in `record.duration`. */
};

/* All zeroes is ready for the first pass. */
struct start_order {
    struct kernel_calls *calls; /* NULL in the first pass */
    VECTOR(struct held_record) batch;
    VECTOR(struct held_record) early_entries; /* those that the first pass collected */
    size_t next_early;                        /* the first of them that has not been passed on */
    size_t taken;                             /* the number of records so far in this pass */
    uint64_t batch_start;                     /* the time of the batch's first record */
    struct arena texts;
};

/* Both take the records in the order of their times. */
void start_order_add(struct start_order *order, uint64_t time, const struct dat_record *decoded);
void start_order_add_loss(struct start_order *order, uint64_t time, int cpu, uint64_t count);
void start_order_begin_second_pass(struct start_order *order, struct kernel_calls *calls);
/* Passes on the last batch, and frees the memory. */
void start_order_end(struct start_order *order);
