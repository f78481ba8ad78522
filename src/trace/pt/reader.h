/*
 * Yields a trace's events in order, in bounded memory. Pieces are decoded a few at a time on all cores,
 * and handed to one thread in slices. The sequence of events does not depend on the number of cores.
 */
#pragma once

#include "model/filter.h"
#include "trace/pt/flow.h"

struct pt_reading {
    enum pt_detail detail;
    uint64_t least_tick; /* see struct pt_flow */
    /* Merge the queues event by event. Otherwise only each queue's and each thread's events are in order. */
    bool by_time;
    const struct sample_filter *filter; /* or NULL; pieces outside its times and CPUs are left out */
};

/* One or more consecutive events of one task on one queue. */
struct pt_slice {
    const struct pt_event *first, *end;
    int32_t pid, tid, cpu;
    uint32_t queue;
};
typedef VECTOR(struct pt_slice) pt_slices;

struct pt_reader;

struct pt_reader *pt_reader_new(struct pt_trace *trace, struct pt_reading reading);
void pt_reader_free(struct pt_reader *reader);
/*
 * Returns the next slices, or NULL at the end. Their events are valid until the next call, and their
 * blocks as long as the reader.
 */
const pt_slices *pt_reader_next(struct pt_reader *reader);
/*
 * Waits for the threads that decode ahead. They open files, so a caller that stops early must wait for
 * them before it reads the machine.
 */
void pt_reader_wait(struct pt_reader *reader);
/* Adds a note for each kind of error that was met. */
void pt_reader_add_notes(const struct pt_reader *reader, struct health *health);

static inline void pt_reader_release(struct pt_reader **reader)
{
    pt_reader_free(*reader);
}

/* The error's text in perf's wording. */
const char *pt_error_text(enum pt_error error);
/* Whether a kernel entry point of this name serves a fault or trap, rather than a device. */
bool pt_is_exception_handler(const char *name);
