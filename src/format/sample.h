/* Parses and writes sample records. A parsed sample points into its record. */
#pragma once

#include "format/events.h"

/* The values are in the order of the bits that are set in `mask`. */
struct sample_registers {
    uint64_t abi, mask;
    struct words values;
};

/* The values of PERF_SAMPLE_READ or of a READ record. */
struct counter_values {
    uint64_t format;           /* attr.read_format */
    uint64_t enabled, running; /* in nanoseconds */
    struct words words;
    uint32_t count;  /* the number of counters */
    uint32_t stride; /* the number of words that each counter has */
};

struct branch {
    uint64_t from, to;
    uint16_t cycles;
    bool mispredicted, predicted, in_transaction, aborted;
};

enum { NO_CPU = -1, NO_TASK = -1 };

struct sample {
    const struct event *event;
    uint64_t ip, time, address, id, period;
    int32_t pid, tid, cpu;
    uint8_t cpu_mode; /* PERF_RECORD_MISC_KERNEL, _USER and so on */
    struct counter_values counters;
    struct words callchain;
    struct bytes raw;
    struct words branches; /* three words each: see sample_branch */
    struct sample_registers user_registers, interrupt_registers;
    struct bytes stack; /* the part of the dump that the kernel filled */
    uint64_t weight, data_source, physical_address, cgroup;
    struct bytes aux;
    /* Where the callchain and the user state (registers and stack) lie in the record. */
    struct bytes callchain_part, user_part;
};

/* These two are steps of sample_parse. */
void sample_reset(struct sample *sample, const struct event *event);
bool sample_parse_rest(struct cursor cursor, struct sample *sample);

/*
 * False if the record is malformed or of no known event. Start with a zeroed sample and reuse it: fields
 * that an event lacks are reset only when the event changes.
 */
ALWAYS_INLINE bool sample_parse(const struct events *events, const struct record *record,
                                struct sample *sample)
{
    const struct event *event = events_of_sample(events, record);
    if (UNLIKELY(!event))
        return false;
    if (UNLIKELY(event != sample->event))
        sample_reset(sample, event);
    uint64_t type = event->attr.sample_type;
    struct cursor cursor = record_body(record, events->swapped);
    sample->cpu_mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (type & PERF_SAMPLE_IDENTIFIER)
        sample->id = cursor_u64(&cursor);
    if (type & PERF_SAMPLE_IP)
        sample->ip = cursor_u64(&cursor);
    if (type & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)cursor_u32(&cursor);
        sample->tid = (int32_t)cursor_u32(&cursor);
    }
    if (type & PERF_SAMPLE_TIME)
        sample->time = cursor_u64(&cursor);
    if (type & PERF_SAMPLE_ADDR)
        sample->address = cursor_u64(&cursor);
    if (type & PERF_SAMPLE_ID)
        sample->id = cursor_u64(&cursor);
    if (type & PERF_SAMPLE_STREAM_ID)
        cursor_u64(&cursor);
    if (type & PERF_SAMPLE_CPU) {
        sample->cpu = (int32_t)cursor_u32(&cursor);
        cursor_u32(&cursor);
    }
    if (type & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(&cursor);
    if (UNLIKELY(sample->period > event->longest_period) && !event_is_late_period(event, sample->period))
        return false;
    return type & ~(uint64_t)SAMPLE_COMMON_FIELDS ? sample_parse_rest(cursor, sample) : !cursor.failed;
}

/* Reads only the time of a sample record; 0 if it has none. */
ALWAYS_INLINE uint64_t sample_peek_time(const struct event *event, const struct record *record, bool swapped)
{
    bool present = event->time_offset && record->size >= event->time_offset + sizeof(uint64_t);
    return present ? load_u64(record->start + event->time_offset, swapped) : 0;
}

static inline size_t sample_branch_count(const struct sample *sample)
{
    return sample->branches.count / 3;
}

struct branch sample_branch(const struct sample *sample, size_t index);
/* The register with this perf number; false if it was not recorded. */
bool sample_register(const struct sample_registers *registers, unsigned number, uint64_t *value);

struct register_name {
    char text[8];
};
/* What perf calls the register with this number, which is below 64, on x86 or on arm64. */
struct register_name register_name(unsigned number, bool is_arm);

struct counter_values counter_values_read(struct cursor *cursor, uint64_t read_format);
uint64_t counter_value(const struct counter_values *values, size_t index);
/* Returns 0 if the format has no ids. */
uint64_t counter_id(const struct counter_values *values, size_t index);

/*
 * Appends the record with another callchain and without its user stack. Its user registers are kept only with
 * `keeps_registers`.
 */
void sample_write_with_callchain(struct output *out, const struct record *record, const struct sample *sample,
                                 const uint64_t *callchain, size_t count, bool keeps_registers);
/* Appends the record with only the part of its stack copy that the kernel has filled. */
void sample_write_without_unfilled_stack(struct output *out, const struct record *record,
                                         const struct sample *sample);
/* Changes the IP of the sample at `record`, which must belong to this event. */
void sample_rewrite_ip(const struct event *event, uint8_t *record, uint64_t ip);
