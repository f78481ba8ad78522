/*
 * Reads the tracepoints and switch records of the spinning threads, and turns them into the marks from which
 * attribution.h finds each gap's causes. An interrupt runs in the context of the task that it interrupts, so
 * tracepoints on the spinning thread see all of its interrupts. The same tracepoints serve for the user's
 * threads: see target_events.h.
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
    struct output descriptions;  /* The tracepoints' formats, as the tracing data of a recording. */
    struct tracepoints *tracepoints;
    struct map by_id; /* The probes by tracepoint id. */
    /*
     * Maps a tracepoint's id and a number from its data, such as an IRQ, to the index of the cause, plus one.
     */
    struct map known_causes;
    struct error refusal; /* Why there are no tracepoints, if there are none. */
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
 * Finds out whether this user may use the tracepoints. If not, it empties `names`, sets `refusal` and returns
 * -1. Otherwise it returns a descriptor. Close that after the run, since closing a tracepoint is slow.
 */
int probe_set_try(struct probe_set *set);
/* Sets the error for --all-tasks without tracepoints, and returns false. */
bool probe_set_refuse_all_tasks(const struct probe_set *set, struct error *error);

/* How one of the set's tracepoints is opened on the user's threads. */
struct probe_use {
    bool begins_gap;
    const char *filter; /* It is NULL if all hits are needed. */
};
struct probe_use probe_set_use(const struct probe_set *set, size_t index);

/*
 * Decodes a tracepoint's data, and returns false if they give no mark. The mark's time is 0. Its tid, like
 * the result of probe_running_task, is the one in the initial PID namespace.
 */
bool probe_set_decode(struct probe_set *set, struct bytes data, struct mark *mark);
int probe_running_task(struct bytes data);

/*
 * Opens a ring in the set's `ring_layout`, for one thread and its switch records, or with the tid -1 for a
 * whole CPU. `rings` is the number of rings that share the locked memory. Close the ring even if this fails.
 */
bool probe_ring_open(struct ring *ring, int tid, int cpu, size_t rings);
/* Opens a tracepoint that writes to such a ring, and appends its descriptor. A failure sets errno. */
bool probe_open(const struct ring *ring, uint64_t id, int tid, int cpu, int_vector *descriptors);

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
