#include "format/events.h"

#include "base/clock.h"
#include "base/generic_events.h"
#include "base/intern.h"
#include "base/text.h"
#include "format/waits/wait_records.h"

static uint8_t size_of_fields(uint64_t sample_type, uint64_t fields)
{
    return (uint8_t)(sizeof(uint64_t) * (size_t)__builtin_popcountll(sample_type & fields));
}

/*
 * All events of a file store their id at the same offset. Otherwise a record's event could not be found.
 */
static void locate_ids(struct events *events, const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_IDENTIFIER) {
        events->id_offset = RECORD_HEADER_SIZE;
        events->id_from_end = sizeof(uint64_t);
    } else if (type & PERF_SAMPLE_ID) {
        events->id_offset =
            RECORD_HEADER_SIZE +
            size_of_fields(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
        events->id_from_end = size_of_fields(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    }
    if (!attr->sample_id_all)
        events->id_from_end = 0;
}

struct event *events_add(struct events *events, const struct perf_event_attr *attr)
{
    struct event *event = NEW(struct event);
    event->attr = *attr;
    event->index = event->leader = event->profile_index = (uint32_t)events->list.count;
    event->longest_period = UINT64_MAX;
    if (attr_is_clock(attr) && attr->sample_period)
        event->timer_period = attr->freq ? SECOND / attr->sample_freq : attr->sample_period;
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_TIME)
        event->time_offset = RECORD_HEADER_SIZE +
                             size_of_fields(type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID);
    uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if ((type & needed) == needed && !(type & ~(uint64_t)SAMPLE_COMMON_FIELDS))
        event->plain_size = RECORD_HEADER_SIZE + size_of_fields(type, type);
    if (attr->sample_id_all)
        event->trailer_size =
            size_of_fields(type, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    if (!events->list.count)
        locate_ids(events, attr);
    vector_push(&events->list, event);
    return event;
}

void events_add_id(struct events *events, struct event *event, uint64_t id)
{
    struct map_entry *entry = map_put(&events->by_id, id, 0);
    if (!entry->pointer) {
        entry->pointer = event;
        vector_push(&event->ids, id);
    }
}

void event_set_name(struct event *event, const char *name, size_t length)
{
    if (!length || !*name)
        return;
    free(event->name);
    event->name = text_copy_part(name, length);
}

void events_name_rest(struct events *events)
{
    vector_each(each, &events->list) {
        struct event *event = *each;
        event->name = event->name ?: event_name_of(&event->attr);
        event->is_off_cpu = event->attr.type == PERF_TYPE_SOFTWARE &&
                            event->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
                            text_after(event->name, "offcpu-time");
        event->describes_waits = event_is_wait(event) || event_is_wait_fact(event);
    }
}

/*
 * Names the PMU of an event whose own name does not include it. The kernel's fixed types have these names
 * in sysfs.
 */
static char *pmu_name_of(const struct perf_event_attr *attr)
{
    static const char *const fixed_names[PERF_TYPE_MAX] = {[PERF_TYPE_HARDWARE] = "cpu",
                                                           [PERF_TYPE_SOFTWARE] = "software",
                                                           [PERF_TYPE_TRACEPOINT] = "tracepoint",
                                                           [PERF_TYPE_HW_CACHE] = "cpu",
                                                           [PERF_TYPE_RAW] = "cpu",
                                                           [PERF_TYPE_BREAKPOINT] = "breakpoint"};
    uint32_t type = attr_extended_type(attr) ?: attr->type;
    return type < PERF_TYPE_MAX ? text_copy(fixed_names[type]) : text_format("pmu-%u", type);
}

static uint64_t hash_of_text(const char *text)
{
    return digest_of(text, strlen(text)).low;
}

/*
 * Hashes the attributes that all copies of an event share. The name alone is not enough, because the user
 * can choose it, and some versions of perf omit the modifiers from it.
 */
static uint64_t hash_of_meaning(const struct perf_event_attr *attr)
{
    bool has_own_codes = attr->type == PERF_TYPE_RAW || attr->type >= PERF_TYPE_MAX;
    uint64_t levels = attr->exclude_user * 2U + attr->exclude_kernel;
    return has_own_codes ? levels : hash_pair(hash_pair(levels, attr->type), (uint32_t)attr->config);
}

/*
 * Copies have the same name, apart from their PMU's. If an event was asked for twice, the second copy on one
 * PMU belongs with the second on another.
 */
void events_link_copies(struct events *events)
{
    AUTO_MAP struct map seen_on_pmu = {0}, first_copies = {0};
    vector_each(each, &events->list) {
        struct event *event = *each;
        event->next_copy = NULL;
        free(event->pmu);
        free(event->profile_name);
        event->pmu = event_name_pmu(event->name) ?: pmu_name_of(&event->attr);
        event->profile_name = text_copy(event->name);
        AUTO_FREE char *common_name = event_name_without_core_pmu(event->name);
        uint64_t name = hash_pair(hash_of_text(common_name), hash_of_meaning(&event->attr));
        uint64_t occurrence = map_put(&seen_on_pmu, name, hash_of_text(event->pmu))->value++;
        struct map_entry *entry = map_put(&first_copies, name, occurrence);
        struct event *first = entry->pointer = entry->pointer ?: event;
        event->profile_index = first->index;
        if (first == event)
            continue;
        event->next_copy = first->next_copy;
        first->next_copy = event;
        free(first->profile_name);
        first->profile_name = text_copy(common_name);
        SWAP(event->profile_name, common_name);
    }
}

void events_free(struct events *events)
{
    vector_each(event, &events->list) {
        free((*event)->name);
        free((*event)->profile_name);
        free((*event)->pmu);
        vector_free(&(*event)->ids);
        free(*event);
    }
    vector_free(&events->list);
    map_free(&events->by_id);
}

const struct event *events_of_side_band(const struct events *events, const struct record *record)
{
    const struct event *event = NULL;
    if (events->list.count > 1 && events->id_from_end &&
        record->size >= (uint32_t)RECORD_HEADER_SIZE + events->id_from_end)
        event = events_by_id(events,
                             load_u64(record->start + record->size - events->id_from_end, events->swapped));
    /* Records that a tool synthesized have the id 0. */
    return event || !events->list.count ? event : events->list.items[0];
}

/* The other byte order also allocates bit-fields from the other end of each byte. */
static uint8_t mirror_bits(uint8_t byte)
{
    uint8_t mirrored = 0;
    for (int bit = 0; bit < 8; bit++)
        mirrored |= (uint8_t)((byte >> bit & 1) << (7 - bit));
    return mirrored;
}

static void attr_swap(struct perf_event_attr *attr)
{
    /* The width of each field in turn; 'f' is the word of flags. */
    static const char widths[] = "448888f448888448422448";
    uint8_t *field = (uint8_t *)attr;
    for (const char *width = widths; *width; width++) {
        size_t size = *width == 'f' ? 8 : (size_t)(*width - '0');
        if (field + size > (uint8_t *)(attr + 1))
            return;
        for (size_t i = 0; *width == 'f' && i < size; i++)
            field[i] = mirror_bits(field[i]);
        for (size_t i = 0; *width != 'f' && i < size / 2; i++)
            SWAP(field[i], field[size - 1 - i]);
        field += size;
    }
}

struct perf_event_attr attr_read(struct cursor cursor)
{
    struct perf_event_attr attr = {0};
    struct bytes bytes = cursor_rest(&cursor);
    if (bytes.size)
        memcpy(&attr, bytes.data, MIN(bytes.size, sizeof attr));
    if (cursor.swapped) {
        attr_swap(&attr);
        attr.precise_ip = (attr.precise_ip >> 1 | attr.precise_ip << 1) & 3;
    }
    return attr;
}

uint32_t attr_smallest_size(const struct perf_event_attr *attr)
{
    uint32_t size = sizeof *attr;
    while (size > PERF_ATTR_SIZE_VER5 && !load_u64((const uint8_t *)attr + size - 8, false))
        size -= 8;
    return size;
}

bool attr_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool attr_is_dummy(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

bool attr_has_stacks(const struct perf_event_attr *attr)
{
    return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ||
           (attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
            attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}
