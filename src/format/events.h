/*
 * Describes the events of a recording: their attributes, names and ids, from which the layout of each
 * record follows. Threads may share a list as long as none of them changes it.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "format/record.h"

enum {
    MOST_EVENTS = 65535, /* A file that lists more is refused. */
    /*
     * A value of attr.sample_max_stack. It says that the recorder unwound the stacks, and ended each
     * truncated one with [cut].
     */
    MAX_STACK_UNWOUND = 0xffff,
};

#define SAMPLE_COMMON_FIELDS                                                                                 \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |       \
     PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

/* `perf record --off-cpu` ends its file with the total of each stack. Those samples have made-up times. */
#define FIRST_OFF_CPU_TOTAL_TIME 0xffffffff00000000ULL

struct event {
    struct perf_event_attr attr; /* in this machine's byte order; fields that the file lacks are zero */
    char *name;                  /* NULL until known; events_name_rest gives every event one */
    u64_vector ids;
    uint32_t index;
    uint32_t leader; /* the index of its group's leader: its own if it is in no group */
    /*
     * A hybrid CPU counts one event with a copy on each kind of core, and the copies make one profile. This
     * is the index of the first copy, or the event's own. Set by events_link_copies, as are the next two.
     */
    uint32_t profile_index;
    const struct event *next_copy; /* Links all copies, starting from the first. NULL after the last. */
    char *profile_name;      /* "cycles:u" for the copy "cpu_core/cycles/u"; otherwise the same as `name` */
    char *pmu;               /* the name of the PMU that counts it */
    uint64_t timer_period;   /* the period of a clock, in nanoseconds, as it was opened; 0 for other events */
    uint64_t longest_period; /* A sample with a longer period is damaged, unless its timer fired late. */
    uint64_t longest_late_period; /* the limit for such a sample: see event_is_late_period */
    bool is_off_cpu;              /* It is the event of `perf record --off-cpu`. Set by events_name_rest. */
    bool describes_waits; /* It is one of the two events of `record --wall`. Set by the same function. */
    uint8_t time_offset;  /* where the time is in a sample; 0 if there is none */
    /* The size of a sample, if it has an IP, a tid and a time, and no field after its period. Otherwise 0. */
    uint8_t plain_size;
    uint8_t trailer_size; /* the size of the sample_id part that ends other records */
};

/* When a timer fires late, some kernels add the periods that it missed to the period of its sample. */
static inline bool event_is_late_period(const struct event *event, uint64_t period)
{
    return event->timer_period && period % event->timer_period == 0 && period <= event->longest_late_period;
}

struct events {
    VECTOR(struct event *) list;
    struct map by_id;
    bool swapped;        /* The records are not in this machine's byte order. */
    uint8_t id_offset;   /* where the id is in a sample; 0 if there is none */
    uint8_t id_from_end; /* where it is in other records, counted back from their end */
};

struct event *events_add(struct events *events, const struct perf_event_attr *attr);
void events_add_id(struct events *events, struct event *event, uint64_t id);
void event_set_name(struct event *event, const char *name, size_t length);
/* Gives each event that has no name yet one that is derived from its attributes. */
void events_name_rest(struct events *events);
/* Finds the events that are copies of one event on several PMUs. All must have their names. */
void events_link_copies(struct events *events);
void events_free(struct events *events);

static inline struct event *events_by_id(const struct events *events, uint64_t id)
{
    return map_get_pointer(&events->by_id, id, 0);
}

/* The event that a sample record belongs to, or NULL. */
ALWAYS_INLINE const struct event *events_of_sample(const struct events *events, const struct record *record)
{
    if (LIKELY(events->list.count == 1))
        return events->list.items[0];
    if (!events->id_offset || record->size < events->id_offset + sizeof(uint64_t))
        return NULL;
    uint64_t id = load_u64(record->start + events->id_offset, events->swapped);
    return id ? events_by_id(events, id) : events->list.items[0];
}

/* The event whose layout a record other than a sample follows; NULL only if there are no events. */
const struct event *events_of_side_band(const struct events *events, const struct record *record);

/* Reads an attribute of any size from the whole of `cursor`. */
struct perf_event_attr attr_read(struct cursor cursor);
/* The smallest published size that holds every field in use: older readers refuse larger ones. */
uint32_t attr_smallest_size(const struct perf_event_attr *attr);
/* Whether it is cpu-clock or task-clock, whose periods are in nanoseconds. */
bool attr_is_clock(const struct perf_event_attr *attr);
bool attr_is_dummy(const struct perf_event_attr *attr);
/* Whether the samples hold a call stack in any form. */
bool attr_has_stacks(const struct perf_event_attr *attr);
