/*
 * Translates records into the events from which model/tasks/schedule.h builds each thread's schedule. It
 * knows every form in which a recording can say when threads ran: switch records, the scheduler's
 * tracepoints, and the facts that `record --wall` stores. Threads may share a decoder.
 */
#pragma once

#include "format/typed_record.h"
#include "format/waits/wait_records.h"
#include "model/tasks/thread_state.h"

enum schedule_event_kind {
    SCHEDULE_NOTHING,
    SCHEDULE_SWITCH_IN,
    SCHEDULE_SWITCH_OUT,    /* The thread enters `state`. */
    SCHEDULE_TRACED_SWITCH, /* The same from sched_switch, which also says that `other_tid` got the CPU. */
    SCHEDULE_WAKE_UP,       /* The thread woke `other_tid`. */
    SCHEDULE_ON_CPU,        /* The thread gave a sample, so it is running. */
    SCHEDULE_CAUGHT,        /* A poll found it blocked. `value` is its run-queue delay plus one, or 0. */
    SCHEDULE_FORK,
    SCHEDULE_EXEC,
    SCHEDULE_RENAME,
    SCHEDULE_EXIT,
    /* The rest are the facts of format/waits/wait_records.h. */
    SCHEDULE_BEGIN,
    SCHEDULE_END,
    SCHEDULE_STATE,     /* `value` is an `enum initial_state`. */
    SCHEDULE_RUN_DELAY, /* `value` is the run-queue delay plus one. */
    SCHEDULE_LOST,      /* `value` is the time from which records are missing. */
};

struct schedule_event {
    uint64_t time;
    uint64_t value; /* In a traced switch, the thread's id in the tracepoint's data. */
    int32_t pid, tid, cpu;
    int32_t other_tid;
    uint8_t kind;  /* an `enum schedule_event_kind` */
    uint8_t state; /* an `enum thread_state` */
    bool is_uninterruptible : 1;
    bool is_last : 1;      /* The thread is switched out because it has exited. */
    bool in_interrupt : 1; /* An interrupt handler did the wake-up, and not the thread that it interrupted. */
    /* `other_tid` is from a tracepoint's data, whose ids are always those of the initial pid namespace. */
    bool has_kernel_ids : 1;
};

/* What the samples of an event say about the schedule. */
enum schedule_role {
    ROLE_OTHER,           /* Only that their thread was running. */
    ROLE_CPU_TIME,        /* The same, from a clock or cycles. */
    ROLE_TRACED_SWITCH,   /* sched:sched_switch */
    ROLE_WAKE_UP,         /* sched:sched_waking, sched_wakeup and sched_wakeup_new */
    ROLE_RUNTIME,         /* sched:sched_stat_runtime */
    ROLE_OTHER_SCHEDULER, /* The other sched: tracepoints, which can fire in threads that are not followed. */
    ROLE_SWITCH_SAMPLE,   /* context-switches, which has the stack at a switch out, but not the state */
    ROLE_WAIT,            /* "wait" */
    ROLE_FACT,            /* "wait-fact" */
    ROLE_OFF_CPU,         /* perf's offcpu-time, whose periods are the lengths of waits */
    SCHEDULE_ROLES
};

struct schedule_source {
    enum schedule_role role;
    struct tracepoint_field own_tid, other_tid, state, flags;
};

struct schedule_decoder {
    VECTOR(struct schedule_source) sources; /* by the event's index */
    bool has_role[SCHEDULE_ROLES];
    bool has_switch_records;
    bool traces_every_switch; /* It has sched_switch, with a period of 1. */
    bool begins_at_exec;      /* The event that records the switches was enabled at a command's exec. */
    bool follows_children;    /* New threads inherit that event. If not, their FORK records are ignored. */
    bool swapped;
};

/* `tracepoints` may be NULL. The events must have their names. */
void schedule_decoder_init(struct schedule_decoder *decoder, const struct events *events,
                           struct tracepoints *tracepoints);
void schedule_decoder_free(struct schedule_decoder *decoder);

/* Whether the records say when threads left the CPU, without which there is no schedule. */
static inline bool schedule_decoder_sees_switches(const struct schedule_decoder *decoder)
{
    return decoder->has_switch_records || decoder->traces_every_switch;
}

static inline enum schedule_role schedule_role_of(const struct schedule_decoder *decoder,
                                                  const struct event *event)
{
    return event->index < decoder->sources.count ? decoder->sources.items[event->index].role : ROLE_OTHER;
}

/* The result is of the kind SCHEDULE_NOTHING if the record says nothing about the schedule. */
struct schedule_event schedule_decode(const struct schedule_decoder *decoder,
                                      const struct typed_record *record);
/* These decode a sample of ROLE_WAIT and of ROLE_FACT. They return false if it is damaged. */
bool schedule_decode_wait(const struct sample *sample, struct caught_wait *wait);
bool schedule_decode_fact(const struct sample *sample, struct wait_fact *fact);
