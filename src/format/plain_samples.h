/*
 * The fast path for reading a profile without stacks. It reads consecutive samples of one event and task,
 * whose size is fixed (see `plain_size` in events.h), and loads only the fields that a profile needs.
 */
#pragma once

#include "format/events.h"

/* Copies of the event's layout, which the compiler can keep in registers. */
struct plain_reader {
    const struct events *events;
    const struct event *event;
    uint64_t task; /* the pid and tid as a sample stores them, so that one comparison covers both */
    size_t size;
    size_t time_offset;
    bool has_period;
    uint64_t fixed_period; /* the period of every sample, unless `has_period` */
};

/* The event must have a `plain_size`. */
ALWAYS_INLINE struct plain_reader plain_reader_for(const struct events *events, const struct event *event,
                                                   int32_t pid, int32_t tid)
{
    const int32_t task[] = {pid, tid};
    return (struct plain_reader){.events = events,
                                 .event = event,
                                 .task = load_u64((const uint8_t *)task, false),
                                 .size = event->plain_size,
                                 .time_offset = event->time_offset,
                                 .has_period = event->attr.sample_type & PERF_SAMPLE_PERIOD,
                                 .fixed_period = event->attr.freq ? 1 : MAX(event->attr.sample_period, 1)};
}

struct plain_sample {
    uint64_t ip, time, period;
    uint16_t cpu_mode; /* PERF_RECORD_MISC_USER or PERF_RECORD_MISC_KERNEL */
};

/*
 * Reads the record at the cursor without taking it. False unless it is a sample of the reader's event and
 * task, from user or kernel code. A record in the other byte order does not look like a sample, so it gives
 * false too.
 */
ALWAYS_INLINE bool plain_sample_peek(const struct plain_reader *reader, const struct cursor *records,
                                     struct plain_sample *sample)
{
    if (cursor_left(records) < reader->size)
        return false;
    struct record record = record_at(records->at, false);
    uint16_t mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    /* The IP, pid and tid directly precede the time, and the period comes last. */
    const uint8_t *time = records->at + reader->time_offset;
    if (record.type != PERF_RECORD_SAMPLE || record.size != reader->size ||
        events_of_sample(reader->events, &record) != reader->event ||
        load_u64(time - 8, false) != reader->task ||
        (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_KERNEL))
        return false;
    *sample = (struct plain_sample){
        .ip = load_u64(time - 16, false),
        .time = load_u64(time, false),
        .period = reader->has_period ? load_u64(records->at + reader->size - 8, false) : reader->fixed_period,
        .cpu_mode = mode};
    return true;
}

/* Takes the sample that plain_sample_peek has read. */
ALWAYS_INLINE void plain_sample_take(const struct plain_reader *reader, struct cursor *records)
{
    records->at += reader->size;
}
