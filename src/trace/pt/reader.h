/*
 * A trace's events in order, in bounded memory. Pieces are decoded a few at a time on all cores, and handed
 * out in slices to one thread. The sequence of events does not depend on the number of cores.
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

/* Events of one task on one queue; at least one. */
struct pt_slice {
    const struct pt_event *first, *end;
    int32_t pid, tid, cpu;
    uint32_t queue;
};
typedef VECTOR(struct pt_slice) pt_slices;

struct pt_reader;

struct pt_reader *pt_reader_new(struct pt_trace *trace, struct pt_reading reading);
void pt_reader_free(struct pt_reader *reader);
/* The next slices, whose events last until the next call and whose blocks as long as the reader. NULL at the
 * end. */
const pt_slices *pt_reader_next(struct pt_reader *reader);
/* Other threads decode ahead, and open files. Who stops early waits for them before looking at the machine.
 */
void pt_reader_wait(struct pt_reader *reader);
/* Adds a note for each kind of error that was met. */
void pt_reader_add_notes(const struct pt_reader *reader, struct health *health);

static inline void pt_reader_release(struct pt_reader **reader)
{
    pt_reader_free(*reader);
}

/* As perf words it. */
const char *pt_error_text(enum pt_error error);
/* Whether a kernel entry point of this name serves a fault or trap, rather than a device. */
bool pt_is_exception_handler(const char *name);
