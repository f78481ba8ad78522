/*
 * Ranks instructions, members and types by the cost of their memory accesses, whether or not those are
 * shared.
 */
#include "analysis/sharing/survey.h"

#include "base/text.h"
#include "model/tasks/object_file.h"

struct costly_access {
    struct location code;
    struct binary *data; /* the file with the static data, or NULL */
    uint64_t address;    /* link-time, in `data` */
    struct access_cost cost;
    const char *level;
    bool reads, writes;
};

struct ranking {
    struct survey *survey;
    struct part {
        struct map accesses;
        struct arena arena;
        char padding[LARGEST_LINE]; /* This keeps the workers' parts on different cache lines. */
    } parts[MOST_WORKERS];
    struct map rows, instructions; /* indexes, plus one */
};

void access_cost_add(struct access_cost *cost, struct access_cost part)
{
    cost->samples += part.samples;
    cost->misses += part.misses;
    cost->contended += part.contended;
    cost->latency += part.latency;
}

int access_cost_compare(const struct access_cost *first, const struct access_cost *second)
{
    return COMPARE(second->latency, first->latency)
               ?: COMPARE(second->misses, first->misses)
                  ?: COMPARE(second->samples, first->samples);
}

static const char *level_of(struct memory_class class)
{
    if (class.counts & COUNT_BIT(LOADS))
        return load_source_names[class.source];
    if (class.counts & COUNT_BIT(STORE_L1_HITS))
        return "Store, L1 hit";
    return class.counts & COUNT_BIT(STORE_L1_MISSES) ? "Store, L1 miss" : "Store";
}

/* A timer sample does not say where an access was served. */
static const char *operation_of(const struct planned_access *access)
{
    if (!access->writes)
        return "Load";
    return access->reads ? "Load and store" : "Store";
}

/* Returns false if the sample is not of a memory access. The address is 0 if it is not known. */
static bool read_access(const struct survey *survey, struct reader *reader, const struct sample *sample,
                        struct costly_access *access)
{
    struct sampled_state state;
    if (survey->sharing->is_hardware) {
        struct memory_class class = memory_classify(sample->data_source, sample->address);
        *access =
            (struct costly_access){.code = resolver_locate_ip(reader->resolver, sample),
                                   .data = NULL,
                                   .address = sample->address,
                                   .level = level_of(class),
                                   .reads = class.counts & COUNT_BIT(LOADS),
                                   .writes = class.counts & COUNT_BIT(STORES),
                                   .cost = {.samples = 1,
                                            .misses = class.misses_l1,
                                            .contended = (class.counts & CONTENDED_BITS) != 0,
                                            .latency = class.counts & COUNT_BIT(LOADS) ? sample->weight : 0}};
        return attr_has_memory_samples(&sample->event->attr) && !(class.counts & COUNT_BIT(UNPARSED));
    }
    if (!attr_has_timer_samples(&sample->event->attr) ||
        !sampled_state_read(&state, &reader->planner, reader->resolver, sample))
        return false;
    const struct planned_access *previous = &state.plan->previous;
    *access = (struct costly_access){
        .code = {.object = state.location.object,
                 .offset = state.location.offset + (uint64_t)previous->distance},
        .data = NULL,
        .address = previous->address.known ? linear_value(&previous->address, state.registers) : 0,
        .level = operation_of(previous),
        .reads = previous->reads,
        .writes = previous->writes,
        .cost = {.samples = 1}};
    return sampled_state_stalled_on(&state, previous);
}

static void count_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct ranking *ranking = context;
    struct part *part = &ranking->parts[worker];
    struct reader *reader = survey_enter(ranking->survey, worker, sample, position);
    struct costly_access access;
    const struct sharing_options *options = ranking->survey->options;
    if (!read_access(ranking->survey, reader, sample, &access) || (options->skips_loads && !access.writes) ||
        (options->skips_stores && !access.reads))
        return;
    access.level = options->access_keys.count ? access.level : NULL;
    access.data =
        survey_static_data(ranking->survey, reader->resolver->task.space, access.address, &access.address);
    struct map_entry *entry = map_put(
        &part->accesses, hash_pair((uintptr_t)access.code.object, access.code.offset),
        hash_pair(access.data ? access.address + (uintptr_t)access.data : 0, (uintptr_t)access.level));
    if (entry->pointer)
        access_cost_add(&((struct costly_access *)entry->pointer)->cost, access.cost);
    else
        entry->pointer = arena_copy(&part->arena, &access, sizeof access);
}

static void add_row(struct ranking *ranking, const char *owner, const char *member, struct access_cost cost)
{
    struct sharing *sharing = ranking->survey->sharing;
    struct map_entry *index = map_put(&ranking->rows, (uintptr_t)owner, (uintptr_t)member);
    if (!index->value) {
        vector_push(&sharing->types, (struct ranked_member){.owner = owner, .member = member});
        index->value = sharing->types.count;
    }
    access_cost_add(&sharing->types.items[index->value - 1].cost, cost);
}

static void add_instruction(struct ranking *ranking, const struct costly_access *access,
                            struct ranked_instruction row)
{
    struct survey *survey = ranking->survey;
    struct map_entry *index =
        map_put(&ranking->instructions, hash_pair((uintptr_t)access->code.object, access->code.offset),
                hash_pair((uintptr_t)row.member, (uintptr_t)row.level));
    if (!index->value) {
        row.object = access->code.object->name;
        row.function = namer_function(&survey->namer, access->code)->name;
        row.source = survey_source_line(survey, access->code);
        vector_push(&survey->sharing->instructions, row);
        index->value = survey->sharing->instructions.count;
    }
    access_cost_add(&survey->sharing->instructions.items[index->value - 1].cost, access->cost);
}

/* Finds the accessed members by the instruction's type or, failing that, by the address of static data. */
static void touch_members(struct survey *survey, const struct costly_access *access, bool in_full,
                          uint64_t size, touched_members *touched)
{
    uint64_t address;
    struct binary *code =
        size ? location_binary(&survey->recording->machine->origin, access->code, &address) : NULL;
    for (int by_address = !code; by_address < 1 + (access->data != NULL) && !touched->count; by_address++) {
        struct type_flow *flow = survey_flow(survey, by_address ? access->data : code);
        struct typed_access typed =
            by_address ? type_flow_static(flow, access->address) : type_flow_access(flow, address);
        typed.indexed = true;
        typed.in_full = in_full;
        members_touched(&flow->table, &typed, size, touched);
    }
}

/* One access may cover several members, such as bit-fields: "state.kind+ready". */
static const char *join_names(const touched_members *touched, struct strings *texts)
{
    AUTO_OUTPUT struct output text = {0};
    const char *first = touched->items->name, *dot = strrchr(first, '.');
    size_t prefix = dot ? (size_t)(dot - first) + 1 : 0;
    output_text(&text, first);
    for (const struct touched_member *member = touched->items + 1; member <= vector_last(touched); member++)
        output_format(&text, "+%s", member->name + (strncmp(member->name, first, prefix) == 0 ? prefix : 0));
    return strings_add(texts, output_string(&text));
}

static void name_access(struct ranking *ranking, const struct costly_access *access)
{
    struct survey *survey = ranking->survey;
    struct strings *texts = &survey->sharing->texts;
    struct ranked_instruction row = {.address = access->code.offset, .level = access->level};
    struct binary *binary = location_binary(&survey->recording->machine->origin, access->code, &row.address);
    struct memory_operand memory =
        binary ? code_memory_at(binary_image(binary), row.address) : (struct memory_operand){0};
    AUTO_VECTOR touched_members brief = {0}, full = {0};
    touch_members(survey, access, false, memory.size, &brief);
    touch_members(survey, access, true, memory.size, &full);
    const struct symbol *symbol = access->data ? binary_variable_at(access->data, access->address) : NULL;
    if (brief.count || symbol) {
        const char *owner = strings_add(texts, brief.count ? brief.items->owner : symbol->name);
        row.owner = owner;
        row.member = full.count ? join_names(&full, texts) : owner;
        add_row(ranking, owner, NULL, access->cost);
        add_row(ranking, owner, brief.count ? join_names(&brief, texts) : owner, access->cost);
    }
    const struct unwind_machine *machine = binary ? unwind_machine_of(binary_image(binary)) : NULL;
    row.through_pointer =
        memory.size && memory.base < GENERAL_REGISTERS && (!machine || memory.base != machine->stack_pointer);
    add_instruction(ranking, access, row);
}

static int compare_members(const void *a, const void *b)
{
    const struct ranked_member *first = a, *second = b;
    return access_cost_compare(&first->owner_cost, &second->owner_cost)
               ?: strcmp(first->owner, second->owner)
               ?: COMPARE(first->member != NULL, second->member != NULL)
               ?: access_cost_compare(&first->cost, &second->cost)
                  ?: strcmp(first->member ?: "", second->member ?: "");
}

static int compare_instructions(const void *a, const void *b)
{
    const struct ranked_instruction *first = a, *second = b;
    return access_cost_compare(&first->cost, &second->cost) ?: COMPARE(first->address, second->address);
}

void rank_types(struct survey *survey)
{
    struct ranking ranking = {.survey = survey};
    struct sharing *sharing = survey->sharing;
    recording_visit_samples(survey->recording, count_sample, &ranking);
    for (struct part *part = ranking.parts; part < ranking.parts + MOST_WORKERS; part++) {
        map_each(entry, &part->accesses)
            name_access(&ranking, entry->pointer);
        map_free(&part->accesses);
        arena_free(&part->arena);
    }
    vector_each(row, &sharing->types)
        row->owner_cost = sharing->types.items[map_get(&ranking.rows, (uintptr_t)row->owner, 0) - 1].cost;
    vector_sort(&sharing->types, compare_members);
    vector_sort(&sharing->instructions, compare_instructions);
    map_free(&ranking.rows);
    map_free(&ranking.instructions);
}
