/*
 * Parses and writes side-band records, which are the kernel's records other than samples: tasks,
 * mappings, losses and so on. A parsed record points into the original.
 */
#pragma once

#include "format/arguments_record.h"
#include "format/identity.h"
#include "format/sample.h"

struct mmap_record {
    uint64_t start, size, offset;
    struct build_id build_id;
    struct inode_identity inode;
    uint32_t protection, flags;
};

struct side_band {
    const struct event *event;
    uint32_t type;
    uint16_t misc;
    int32_t pid, tid, cpu;
    uint64_t time, id;
    const char *text; /* a path, command or symbol; NULL if the type has none */
    union {
        struct mmap_record mmap; /* MMAP, MMAP2, KSYMBOL */
        struct {
            int32_t pid, tid;
        } other;            /* the parent in FORK and EXIT; the other task in SWITCH_CPU_WIDE */
        uint64_t lost;      /* LOST, LOST_SAMPLES */
        uint64_t stream_id; /* THROTTLE, UNTHROTTLE */
        struct {
            struct counter_values counters;
            struct exec_arguments arguments;
        };                       /* READ */
        struct words namespaces; /* device and inode of each */
        uint64_t cgroup;
        struct {
            uint64_t cookie;
            struct words callchain;
        } deferred;
        struct {
            uint64_t offset, size, flags;
        } aux;
    };
};

/*
 * Returns false if the record is malformed. For a type whose body we do not know, only the common fields
 * are set.
 */
bool side_band_parse(const struct events *events, const struct record *record, struct side_band *side_band);

/*
 * Reads only the time of a switch record, of which a recording can have millions. Returns false for any other
 * record, and for one that needs side_band_parse because it has no time or an unusual size.
 */
ALWAYS_INLINE bool switch_record_peek_time(const struct events *events, const struct record *record,
                                           uint64_t *time)
{
    if (record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE)
        return false;
    const struct event *event = events_of_side_band(events, record);
    const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    /* The body has at most the other task's ids, and the trailer has the task's own before the time. */
    size_t body_size = record->type == PERF_RECORD_SWITCH ? 0 : sizeof(uint64_t);
    if (!event || !event->trailer_size || (event->attr.sample_type & needed) != needed ||
        record->size != RECORD_HEADER_SIZE + body_size + event->trailer_size)
        return false;
    *time = load_u64(record->start + RECORD_HEADER_SIZE + body_size + sizeof(uint64_t), events->swapped);
    return true;
}

/*
 * Appends a MMAP, MMAP2, COMM, FORK, EXIT, LOST, LOST_SAMPLES or AUX record in the layout of
 * side_band->event.
 */
void side_band_write(struct output *out, const struct side_band *side_band);
/* Appends the sample_id part that ends such a record. */
void side_band_write_trailer(struct output *out, const struct side_band *side_band);
/*
 * Makes the MMAP2 record of a synthetic mapping, such as [cut]. It gets the process and the time of the
 * record `cause`.
 */
struct side_band side_band_synthetic_mapping(const struct side_band *cause, const char *name, uint64_t start,
                                             uint64_t size);
