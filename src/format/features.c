#include "format/features.h"

#include "base/text.h"

enum { BUILD_ID_FIELD = 24, COMPRESSION_ZSTD = 1 };

static const size_t text_members[] = {
    [FEATURE_HOSTNAME] = offsetof(struct features, hostname),
    [FEATURE_OS_RELEASE] = offsetof(struct features, os_release),
    [FEATURE_VERSION] = offsetof(struct features, version),
    [FEATURE_ARCH] = offsetof(struct features, arch),
    [FEATURE_CPU_DESCRIPTION] = offsetof(struct features, cpu_description),
    [FEATURE_CPU_ID] = offsetof(struct features, cpu_id),
};

/* The member that holds a feature which is one text, or NULL. */
static const char **text_member(const struct features *features, uint64_t feature)
{
    bool is_text = feature >= FEATURE_HOSTNAME && feature <= FEATURE_CPU_ID && feature != FEATURE_CPU_COUNT;
    return is_text ? (const char **)((const char *)features + text_members[feature]) : NULL;
}

const char *features_keep(struct features *features, const char *text)
{
    return arena_text(&features->arena, text, strlen(text));
}

static const char *read_text(struct features *features, struct cursor *cursor)
{
    struct bytes text = cursor_bytes(cursor, cursor_u32(cursor));
    return arena_text(&features->arena, (const char *)text.data, text.size);
}

static void write_text(struct output *out, const char *text)
{
    output_u32(out, (uint32_t)round_up(strlen(text) + 1, 8));
    record_add_text(out, text);
}

void features_read_build_id(struct features *features, uint16_t misc, struct cursor body)
{
    cursor_u32(&body);
    struct bytes id = cursor_bytes(&body, BUILD_ID_FIELD);
    const char *path = cursor_text(&body);
    uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    id.size = misc & MISC_BUILD_ID_SIZE ? MIN(id.data[BUILD_ID_LARGEST], BUILD_ID_LARGEST) : BUILD_ID_LARGEST;
    struct listed_build_id listed = {.path = features_keep(features, path),
                                     .id = build_id_of(id),
                                     .kernel = mode == PERF_RECORD_MISC_KERNEL};
    if (!build_id_equal(&listed.id, &(struct build_id){.size = BUILD_ID_LARGEST}))
        vector_push(&features->build_ids, listed);
}

static void read_build_ids(struct features *features, struct cursor *section)
{
    for (struct record record; record_next(section, &record);)
        features_read_build_id(features, record.misc, record_body(&record, section->swapped));
}

static void write_build_ids(const struct features *features, struct output *out)
{
    vector_each(listed, &features->build_ids) {
        uint16_t mode = listed->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
        size_t begin = record_begin(out, 0, mode | MISC_BUILD_ID_SIZE);
        output_u32(out, UINT32_MAX);
        output_bytes(out, listed->id.bytes, BUILD_ID_LARGEST);
        output_bytes(out, (uint8_t[4]){listed->id.size}, 4);
        record_add_text(out, listed->path);
        record_end(out, begin);
    }
}

static void read_event_names(struct features *features, struct events *events, struct cursor *section)
{
    uint32_t count = cursor_u32(section), attr_size = cursor_u32(section);
    for (uint32_t i = 0; i < count && !section->failed; i++) {
        cursor_bytes(section, attr_size);
        uint32_t id_count = cursor_u32(section);
        const char *name = read_text(features, section);
        struct words ids = cursor_words(section, id_count);
        struct event *event = ids.count ? events_by_id(events, words_at(ids, 0)) : NULL;
        if (!event && i < events->list.count)
            event = events->list.items[i];
        if (event && !section->failed)
            event_set_name(event, name, strlen(name));
    }
}

static void write_event_names(const struct events *events, struct output *out)
{
    uint32_t attr_size = events->list.items[0]->attr.size;
    output_u32(out, (uint32_t)events->list.count);
    output_u32(out, attr_size);
    vector_each(event, &events->list) {
        output_bytes(out, &(*event)->attr, attr_size);
        output_u32(out, (uint32_t)(*event)->ids.count);
        write_text(out, (*event)->name);
        output_bytes(out, (*event)->ids.items, (*event)->ids.count * sizeof(uint64_t));
    }
}

static void read_groups(struct features *features, struct events *events, struct cursor *section)
{
    size_t next = 0;
    for (uint32_t count = cursor_u32(section); count && !section->failed; count--) {
        read_text(features, section);
        uint32_t leader = cursor_u32(section), members = cursor_u32(section);
        for (next = MAX(next, leader); next < MIN((size_t)leader + members, events->list.count); next++)
            events->list.items[next]->leader = leader;
    }
}

static void write_groups(const struct events *events, struct output *out)
{
    AUTO_OUTPUT struct output groups = {0};
    uint32_t count = 0;
    for (uint32_t leader = 0, end; leader < events->list.count; leader = end) {
        for (end = leader + 1; end < events->list.count && events->list.items[end]->leader == leader;)
            end++;
        if (end - leader == 1)
            continue;
        write_text(&groups, "{anon_group}");
        output_u32(&groups, leader);
        output_u32(&groups, end - leader);
        count++;
    }
    if (count) {
        output_u32(out, count);
        output_bytes(out, groups.data, groups.size);
    }
}

static void read_list_item(struct features *features, uint64_t feature, struct cursor *section)
{
    if (feature == FEATURE_COMMAND_LINE) {
        vector_push(&features->command_line, read_text(features, section));
    } else if (feature == FEATURE_PMU_MAPPINGS) {
        uint32_t type = cursor_u32(section);
        vector_push(&features->pmus,
                    (struct pmu_mapping){.type = type, .name = read_text(features, section)});
    } else {
        struct numa_node node = {.number = cursor_u32(section)};
        node.total_kb = cursor_u64(section);
        node.free_kb = cursor_u64(section);
        node.cpus = read_text(features, section);
        vector_push(&features->numa_nodes, node);
    }
}

static void write_list(const struct features *features, enum feature feature, struct output *out)
{
    if (feature == FEATURE_COMMAND_LINE && features->command_line.count) {
        output_u32(out, (uint32_t)features->command_line.count);
        vector_each(argument, &features->command_line)
            write_text(out, *argument);
    } else if (feature == FEATURE_PMU_MAPPINGS && features->pmus.count) {
        output_u32(out, (uint32_t)features->pmus.count);
        vector_each(pmu, &features->pmus) {
            output_u32(out, pmu->type);
            write_text(out, pmu->name);
        }
    } else if (feature == FEATURE_NUMA_TOPOLOGY && features->numa_nodes.count) {
        output_u32(out, (uint32_t)features->numa_nodes.count);
        vector_each(node, &features->numa_nodes) {
            output_u32(out, node->number);
            output_u64(out, node->total_kb);
            output_u64(out, node->free_kb);
            write_text(out, node->cpus);
        }
    }
}

/* simpleperf keeps pairs of strings; event_type_info has a line "name,type,config" for each event. */
static void read_simpleperf_names(struct events *events, struct cursor *section)
{
    while (cursor_left(section)) {
        const char *key = cursor_text(section), *value = cursor_text(section);
        if (!text_equal(key, "event_type_info"))
            continue;
        CLEANUP(text_list_free) text_list lines = {0};
        text_split(value, "\n", &lines);
        for (size_t i = 0; lines.count == events->list.count && i < lines.count; i++)
            event_set_name(events->list.items[i], lines.items[i], strcspn(lines.items[i], ","));
    }
}

void features_read(struct features *features, struct events *events, uint64_t feature, struct cursor section)
{
    const char **text = text_member(features, feature);
    if (text) {
        const char *value = read_text(features, &section);
        *text = *value ? value : NULL;
        return;
    }
    switch (feature) {
    case FEATURE_TRACING_DATA:
        features->tracing_data = cursor_rest(&section);
        break;
    case FEATURE_BUILD_ID:
        read_build_ids(features, &section);
        break;
    case FEATURE_CPU_COUNT:
        features->cpus_available = cursor_u32(&section);
        features->cpus_online = cursor_u32(&section);
        break;
    case FEATURE_TOTAL_MEMORY:
        features->total_memory_kb = cursor_u64(&section);
        break;
    case FEATURE_COMMAND_LINE:
    case FEATURE_NUMA_TOPOLOGY:
    case FEATURE_PMU_MAPPINGS:
        for (uint32_t count = cursor_u32(&section); count && cursor_left(&section); count--)
            read_list_item(features, feature, &section);
        break;
    case FEATURE_EVENT_DESCRIPTION:
        read_event_names(features, events, &section);
        break;
    case FEATURE_GROUP_DESCRIPTION:
        read_groups(features, events, &section);
        break;
    case FEATURE_CLOCK_DATA:
        cursor_u64(&section);
        features->wall_time = cursor_u64(&section);
        features->clock_time = cursor_u64(&section);
        break;
    case FEATURE_COMPRESSED:
        cursor_u64(&section);
        features->compression_level = (int)cursor_u32(&section) ?: 1;
        break;
    case FEATURE_SIMPLEPERF_META:
        read_simpleperf_names(events, &section);
        break;
    default:
        break;
    }
}

static bool any_event_has_branches(const struct events *events)
{
    vector_each(event, &events->list)
        if ((*event)->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
            !((*event)->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
            return true;
    return false;
}

static void write_numbers(const struct features *features, const struct events *events, enum feature feature,
                          struct output *out)
{
    if (feature == FEATURE_CPU_COUNT && features->cpus_online) {
        output_u32(out, features->cpus_available);
        output_u32(out, features->cpus_online);
    } else if (feature == FEATURE_TOTAL_MEMORY && features->total_memory_kb) {
        output_u64(out, features->total_memory_kb);
    } else if (feature == FEATURE_SAMPLE_TIME && features->last_sample_time) {
        output_u64(out, features->first_sample_time);
        output_u64(out, features->last_sample_time);
    } else if (feature == FEATURE_CLOCK_DATA && features->wall_time) {
        output_u32(out, 1);
        output_u32(out, (uint32_t)events->list.items[0]->attr.clockid);
        output_u64(out, features->wall_time);
        output_u64(out, features->clock_time);
    } else if (feature == FEATURE_COMPRESSED && features->compression_level) {
        /*
         * Version, method, level, ratio, and the buffer that a reader needs for a block and a split record.
         * perf writes version 0, and hotspot reads no other.
         */
        uint32_t fields[] = {0, COMPRESSION_ZSTD, (uint32_t)features->compression_level, 0,
                             4 * COMPRESSED_BLOCK};
        output_bytes(out, fields, sizeof fields);
    }
}

bool features_write(const struct features *features, const struct events *events, enum feature feature,
                    struct output *out)
{
    size_t before = out->size;
    const char **text = text_member(features, feature);
    if (text && *text)
        write_text(out, *text);
    else if (feature == FEATURE_TRACING_DATA)
        output_bytes(out, features->tracing_data.data, features->tracing_data.size);
    else if (feature == FEATURE_BUILD_ID)
        write_build_ids(features, out);
    else if (feature == FEATURE_EVENT_DESCRIPTION)
        write_event_names(events, out);
    else if (feature == FEATURE_GROUP_DESCRIPTION)
        write_groups(events, out);
    write_list(features, feature, out);
    write_numbers(features, events, feature, out);
    return out->size > before || (feature == FEATURE_BRANCH_STACK && any_event_has_branches(events));
}

void features_free(struct features *features)
{
    vector_free(&features->command_line);
    vector_free(&features->build_ids);
    vector_free(&features->numa_nodes);
    vector_free(&features->pmus);
    arena_free(&features->arena);
}
