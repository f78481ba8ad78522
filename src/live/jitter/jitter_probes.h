/*
 * Reads the tracepoints and switch records of the spinning threads, and turns them into the marks from which
 * attribution.h finds each gap's causes. An interrupt runs in the context of the task that it interrupts, so
 * tracepoints on the spinning thread see all of its interrupts.
 */
#pragma once

#include "analysis/jitter/attribution.h"
#include "format/typed_record.h"
#include "kernel/events/ring.h"

/* What the threads of a run share. */
struct probe_set {
    struct jitter *jitter;
    bool all_tasks; /* Follow every switch on the CPU, not only those of the spinner. */
    int_vector own; /* The tids of this process's other threads. */
    /* The tracepoints that exist here. It is empty if this user may not use them. */
    text_list names;
    VECTOR(struct probe) probes; /* There is one for each of `names`. */
    struct events ring_layout;   /* One event, whose record layout all events of a ring share. */
    struct output descriptions;  /* Their formats, as the tracing data of a recording. */
    struct tracepoints *tracepoints;
    struct map by_id;        /* The probes by tracepoint id. */
    struct map known_causes; /* Maps tracepoint id and number to the index of the cause, plus one. */
    struct error refusal;    /* Why there are no tracepoints, if there are none. */
};

struct thread_probes {
    int tid;
    struct ring ring;       /* It is not mapped if this user may open no events at all. */
    int_vector descriptors; /* The tracepoints. It is empty if they could not be opened. */
    uint64_t lost;          /* The records that the ring has lost in the current interval. */
    bool shares_numbers;    /* The tids in tracepoints match /proc, which they do not in a PID namespace. */
};

void probe_set_open(struct probe_set *set, struct jitter *jitter, bool all_tasks);
void probe_set_free(struct probe_set *set);

/*
 * Opens as much as this user may. `threads` is the number of rings that share the locked memory. Always close
 * the probes.
 */
void thread_probes_open(struct thread_probes *probes, struct probe_set *set, int tid, int cpu,
                        size_t threads);
void thread_probes_read(struct thread_probes *probes, struct probe_set *set, mark_vector *marks);
void thread_probes_close(struct thread_probes *probes);

/* The cause for a line of /proc/interrupts, and whether a tracepoint in the set sees such interrupts. */
uint32_t probe_set_interrupt_cause(struct probe_set *set, const char *label, const char *name, bool *traced);

#define OWN_THREAD_NAME "perfglass (our own thread)"
#define IDLE_NAME "idle: our thread was not allowed to run"
#define TIMER_NAME "timer"
