/*
 * The tracepoints and switch records of spinning threads, as marks for the attribution. An interrupt runs on
 * top of whichever task it finds, so tracepoints on the thread itself see all that interrupts it.
 */
#pragma once

#include "analysis/jitter/attribution.h"
#include "format/tracepoint/tracepoints.h"
#include "kernel/events/ring.h"

/* What the threads of a run share. */
struct probe_set {
    struct jitter *jitter;
    bool all_tasks;  /* follow every switch of the CPU, not only those of our thread */
    int_vector own;  /* our other threads */
    text_list names; /* of the tracepoints that exist here; none if this user may not use them */
    VECTOR(struct probe) probes;
    struct output descriptions;
    struct tracepoints *tracepoints;
    struct map by_id, known_causes;
    struct error refusal; /* why there are no tracepoints */
};

struct thread_probes {
    int tid;
    struct ring ring; /* not mapped if this user may open no events at all */
    int_vector descriptors;
    uint64_t lost;
    bool shares_numbers; /* the tracepoints number tasks as our /proc does, unlike in a PID namespace */
};

void probe_set_open(struct probe_set *set, struct jitter *jitter, bool all_tasks);
void probe_set_free(struct probe_set *set);

/* Opens what it may. Close the probes in any case. */
void thread_probes_open(struct thread_probes *probes, struct probe_set *set, int tid, int cpu,
                        size_t threads);
void thread_probes_read(struct thread_probes *probes, struct probe_set *set, mark_vector *marks);
void thread_probes_close(struct thread_probes *probes);

/* The cause for a line of /proc/interrupts, and whether a tracepoint in the set sees such interrupts. */
uint32_t probe_set_interrupt_cause(struct probe_set *set, const char *label, const char *name, bool *traced);

#define OWN_THREAD_NAME "perfglass (our own thread)"
#define IDLE_NAME "idle: our thread was not allowed to run"
#define TIMER_NAME "timer"
