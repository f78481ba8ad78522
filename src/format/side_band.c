#include "format/side_band.h"

#include <sys/mman.h>

static void parse_trailer(struct cursor cursor, struct side_band *side_band)
{
    uint64_t type = side_band->event->attr.sample_type;
    if (type & PERF_SAMPLE_TID) {
        side_band->pid = (int32_t)cursor_u32(&cursor);
        side_band->tid = (int32_t)cursor_u32(&cursor);
    }
    if (type & PERF_SAMPLE_TIME)
        side_band->time = cursor_u64(&cursor);
    if (type & PERF_SAMPLE_ID)
        side_band->id = cursor_u64(&cursor);
    if (type & PERF_SAMPLE_STREAM_ID)
        cursor_u64(&cursor);
    if (type & PERF_SAMPLE_CPU) {
        side_band->cpu = (int32_t)cursor_u32(&cursor);
        cursor_u32(&cursor);
    }
    if (type & PERF_SAMPLE_IDENTIFIER)
        side_band->id = cursor_u64(&cursor);
}

void side_band_write_trailer(struct output *out, const struct side_band *side_band)
{
    uint64_t type = side_band->event->trailer_size ? side_band->event->attr.sample_type : 0;
    if (type & PERF_SAMPLE_TID) {
        output_u32(out, (uint32_t)side_band->pid);
        output_u32(out, (uint32_t)side_band->tid);
    }
    if (type & PERF_SAMPLE_TIME)
        output_u64(out, side_band->time);
    if (type & PERF_SAMPLE_ID)
        output_u64(out, side_band->id);
    if (type & PERF_SAMPLE_STREAM_ID)
        output_u64(out, side_band->id);
    if (type & PERF_SAMPLE_CPU) {
        output_u32(out, (uint32_t)MAX(side_band->cpu, 0));
        output_u32(out, 0);
    }
    if (type & PERF_SAMPLE_IDENTIFIER)
        output_u64(out, side_band->id);
}

static void parse_task(struct cursor *body, struct side_band *side_band)
{
    side_band->pid = (int32_t)cursor_u32(body);
    side_band->tid = (int32_t)cursor_u32(body);
}

static void parse_mmap(struct cursor *body, struct side_band *side_band)
{
    struct mmap_record *mmap = &side_band->mmap;
    parse_task(body, side_band);
    mmap->start = cursor_u64(body);
    mmap->size = cursor_u64(body);
    mmap->offset = cursor_u64(body);
    mmap->protection = side_band->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_READ | PROT_EXEC;
    if (side_band->type == PERF_RECORD_MMAP2) {
        if (side_band->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            size_t size = cursor_u8(body);
            cursor_bytes(body, 3);
            struct bytes id = cursor_bytes(body, BUILD_ID_LARGEST);
            mmap->build_id = build_id_of((struct bytes){.data = id.data, .size = MIN(id.size, size)});
        } else {
            mmap->inode.major = cursor_u32(body);
            mmap->inode.minor = cursor_u32(body);
            mmap->inode.number = cursor_u64(body);
            mmap->inode.generation = cursor_u64(body);
        }
        uint32_t protection = cursor_u32(body);
        mmap->protection = protection ?: mmap->protection;
        mmap->flags = cursor_u32(body);
    }
    side_band->text = cursor_text(body);
}

static void parse_fork_or_exit(struct cursor *body, struct side_band *side_band)
{
    side_band->pid = (int32_t)cursor_u32(body);
    side_band->other.pid = (int32_t)cursor_u32(body);
    side_band->tid = (int32_t)cursor_u32(body);
    side_band->other.tid = (int32_t)cursor_u32(body);
}

static void parse_body(struct cursor *body, struct side_band *side_band)
{
    switch (side_band->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        parse_mmap(body, side_band);
        break;
    case PERF_RECORD_COMM:
        parse_task(body, side_band);
        side_band->text = cursor_text(body);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        parse_fork_or_exit(body, side_band);
        break;
    case PERF_RECORD_LOST:
        side_band->id = cursor_u64(body);
        side_band->lost = cursor_u64(body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        side_band->lost = cursor_u64(body);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        side_band->time = cursor_u64(body);
        side_band->id = cursor_u64(body);
        side_band->stream_id = cursor_u64(body);
        break;
    case PERF_RECORD_READ:
        parse_task(body, side_band);
        side_band->counters = counter_values_read(body, side_band->event->attr.read_format);
        side_band->arguments = arguments_parse(body);
        break;
    case PERF_RECORD_SWITCH_CPU_WIDE:
        side_band->other.pid = (int32_t)cursor_u32(body);
        side_band->other.tid = (int32_t)cursor_u32(body);
        break;
    case PERF_RECORD_ITRACE_START:
        parse_task(body, side_band);
        break;
    case PERF_RECORD_NAMESPACES:
        parse_task(body, side_band);
        side_band->namespaces = cursor_words(body, 2 * cursor_bound(body, cursor_u64(body), 16));
        break;
    case PERF_RECORD_KSYMBOL:
        side_band->mmap.start = cursor_u64(body);
        side_band->mmap.size = cursor_u32(body);
        cursor_u16(body);
        side_band->mmap.flags = cursor_u16(body);
        side_band->text = cursor_text(body);
        break;
    case PERF_RECORD_CGROUP:
        side_band->cgroup = cursor_u64(body);
        side_band->text = cursor_text(body);
        break;
    case PERF_RECORD_AUX:
        side_band->aux.offset = cursor_u64(body);
        side_band->aux.size = cursor_u64(body);
        side_band->aux.flags = cursor_u64(body);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        side_band->deferred.cookie = cursor_u64(body);
        side_band->deferred.callchain = cursor_words(body, cursor_u64(body));
        break;
    default:
        break;
    }
}

bool side_band_parse(const struct events *events, const struct record *record, struct side_band *side_band)
{
    *side_band = (struct side_band){.event = events_of_side_band(events, record),
                                    .type = record->type,
                                    .misc = record->misc,
                                    .pid = NO_TASK,
                                    .tid = NO_TASK,
                                    .cpu = NO_CPU};
    if (!side_band->event)
        return false;
    struct cursor body = record_body(record, events->swapped);
    const uint8_t *body_start = body.at;
    parse_body(&body, side_band);
    if (body.failed)
        return false;
    /* Some tools omit the trailer from the records that they synthesize. */
    size_t trailer_size = side_band->event->trailer_size;
    if (!trailer_size || cursor_left(&body) < trailer_size)
        return true;
    struct side_band from_body = *side_band;
    bool names_task = body.at > body_start && from_body.tid != NO_TASK;
    cursor_bytes(&body, cursor_left(&body) - trailer_size);
    parse_trailer(body, side_band);
    if (names_task) {
        side_band->pid = from_body.pid;
        side_band->tid = from_body.tid;
    }
    side_band->id = from_body.id ?: side_band->id;
    return true;
}

static void write_mmap(struct output *out, const struct side_band *side_band)
{
    const struct mmap_record *mmap = &side_band->mmap;
    output_u64(out, mmap->start);
    output_u64(out, mmap->size);
    output_u64(out, mmap->offset);
    if (side_band->type == PERF_RECORD_MMAP)
        return;
    if (mmap->build_id.size) {
        output_bytes(out, (uint8_t[4]){mmap->build_id.size}, 4);
        output_bytes(out, mmap->build_id.bytes, BUILD_ID_LARGEST);
    } else {
        output_bytes(out, &mmap->inode, sizeof mmap->inode);
    }
    output_u32(out, mmap->protection);
    output_u32(out, mmap->flags);
}

void side_band_write(struct output *out, const struct side_band *side_band)
{
    uint32_t type = side_band->type;
    uint16_t misc = side_band->misc;
    if (type == PERF_RECORD_MMAP2 && side_band->mmap.build_id.size)
        misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
    size_t begin = record_begin(out, type, misc);
    if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) {
        int32_t tasks[] = {side_band->pid, side_band->other.pid, side_band->tid, side_band->other.tid};
        output_bytes(out, tasks, sizeof tasks);
        output_u64(out, side_band->time);
    } else if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES) {
        if (type == PERF_RECORD_LOST)
            output_u64(out, side_band->id);
        output_u64(out, side_band->lost);
    } else if (type == PERF_RECORD_AUX) {
        output_bytes(out, &side_band->aux, sizeof side_band->aux);
    } else {
        output_u32(out, (uint32_t)side_band->pid);
        output_u32(out, (uint32_t)side_band->tid);
        if (type != PERF_RECORD_COMM)
            write_mmap(out, side_band);
        record_add_text(out, side_band->text);
    }
    side_band_write_trailer(out, side_band);
    record_end(out, begin);
}

struct side_band side_band_synthetic_mapping(const struct side_band *cause, const char *name, uint64_t start,
                                             uint64_t size)
{
    return (struct side_band){
        .type = PERF_RECORD_MMAP2,
        .misc = PERF_RECORD_MISC_USER,
        .pid = cause->pid,
        .tid = cause->pid,
        .time = cause->time,
        .text = name,
        .mmap = {.start = start, .size = size, .protection = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE}};
}
