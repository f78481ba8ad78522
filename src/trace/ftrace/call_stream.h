/*
 * Describes calls as a stream of events. Function graphs and Intel PT traces are both converted to it,
 * and analysis/calls reads it.
 *
 * Each thread's events are in its order of execution, and they nest. An EXIT ends that thread's innermost
 * open call, an INTERRUPT_END ends its innermost interrupt, and an interrupt lies inside the call that it
 * interrupted. Threads may interleave in any way, though time order is easiest to read. The consumer
 * accepts incomplete streams:
 * - An EXIT with no open call inside the innermost interrupt is a call whose entry is not in the trace.
 * - An INTERRUPT_END truncates the calls that are still open inside it. It is ignored if no interrupt is
 * open.
 * - A GAP ends nothing by itself. To drop the thread's stack, set the GAP's `truncated`.
 * - Whatever is open at the end of the stream is truncated.
 * A tail call is an EXIT and an ENTER. A longjmp is one EXIT for each frame that it leaves.
 */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "base/vector.h"
#include "format/sample.h"

#define NO_TIME UINT64_MAX
enum { NO_NAME = 0, NO_TID = -1, DEEPEST_CALL = 4096 };

enum call_event_kind {
    CALL_NOTHING,
    CALL_ENTER,
    CALL_EXIT,
    CALL_LEAF, /* ENTER and EXIT in one */
    CALL_INTERRUPT_BEGIN,
    CALL_INTERRUPT_END,
    CALL_SLEEP, /* the thread was off the CPU for `duration`, inside its innermost open call */
    CALL_NOTE,  /* a tracepoint, PTWRITE or the like, described by `text` */
    CALL_GAP,   /* events are missing; `text` says why */
};

enum interrupt_kind { INTERRUPT_NONE, INTERRUPT_SOFT, INTERRUPT_HARD, INTERRUPT_NMI, INTERRUPT_KINDS };

struct call_event {
    uint64_t time; /* nanoseconds, or NO_TIME; of a LEAF, its start */
    /*
     * The duration of an EXIT, LEAF, INTERRUPT_END or SLEEP. If it is NO_TIME, the consumer subtracts the
     * start time from the end time, if both are known.
     */
    uint64_t duration;
    const char *text; /* or NULL; on a call, a remark such as its return value. Valid during delivery. */
    uint32_t name; /* The name of the function or interrupt. A name on its end replaces that on its start. */
    uint32_t thread; /* an index into the source's threads */
    int16_t cpu;
    uint8_t kind;       /* enum call_event_kind */
    uint8_t interrupt;  /* enum interrupt_kind, for INTERRUPT_BEGIN */
    bool truncated : 1; /* The call is truncated: this start or end is inferred, not recorded. */
    bool slept : 1;     /* On an EXIT or LEAF: all time that nothing else explains was sleep. */
};

struct call_name {
    const char *text, *module; /* the latter may be NULL */
    uint32_t length;
    uint32_t tag; /* for the producer's own use */
};

struct call_thread {
    const char *comm; /* or NULL */
    int32_t tid;
    /* The CPU of its first record, or NO_CPU. It tells the idle tasks apart, which all have tid 0. */
    int cpu;
};

struct event_count {
    uint32_t name;
    uint64_t count;
};

/* What the producer found, complete once a run has returned. */
struct call_account {
    uint64_t events; /* records of the input */
    uint64_t lost;
    VECTOR(struct event_count) by_name; /* how many records of each kind or tracepoint there were */
    bool damaged;                       /* The input was truncated or damaged. */
    bool ambiguous;                     /* It is not certain which thread some events belong to. */
    text_list notes;
    bool has_calls, has_durations; /* These are set by calls_walk, and not by the producer. */
};

struct call_consumer {
    /* Returns false to end the run early. */
    bool (*take)(void *context, const struct call_event *events, size_t count);
    void *context;
    bool wants_text; /* if not, `text` may be left out */
};

/* A producer makes this the first member of its own struct. Names and threads are added before their use. */
struct call_source {
    /* Delivers the whole stream, on the calling thread. It may be called again, and gives the same events. */
    void (*run)(struct call_source *source, const struct call_consumer *consumer);
    /* Releases what the producer added, but not the struct; may be NULL. */
    void (*release)(struct call_source *source);
    VECTOR(struct call_name) names;
    VECTOR(struct call_thread) threads;
    struct call_account account;

    struct map name_ids, thread_ids;
    struct arena texts;
};

/* A zeroed struct of `size` bytes that begins with a call_source. */
NEVER_NULL void *call_source_new(size_t size);
/* Frees the source, which may be NULL. It can be used with CLEANUP. */
void call_source_free(struct call_source **source);
/* Empties the account and runs the source. */
void call_source_run(struct call_source *source, const struct call_consumer *consumer);

/* The number of this name, which is added if it is new. */
uint32_t call_source_name(struct call_source *source, const char *text, size_t length);
/* The index of this thread, added if it is new. Each CPU has an idle task (0) and a NO_TID of its own. */
uint32_t call_source_thread(struct call_source *source, int32_t tid, int cpu);
void call_source_name_thread(struct call_source *source, uint32_t thread, const char *comm, size_t length);
/* Adds a warning for the user to the account. */
void call_source_note(struct call_source *source, const char *format, ...) PRINTF_LIKE(2);

/* Returns "hardirq", "softirq", "nmi" or "task". */
const char *interrupt_kind_name(enum interrupt_kind kind);
