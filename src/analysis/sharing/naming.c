/*
 * Names the members that a line's accesses touch. Static variables, the types that instructions access, and
 * pointer hints each suggest an object at some place on the line. An access is named after the outermost of
 * those objects that agrees with the type that its own instruction accesses.
 */
#include "analysis/sharing/layout.h"
#include "analysis/sharing/survey.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "model/tasks/object_file.h"

typedef VECTOR(struct placement) placement_list;

/* What is known of one site, before the others are considered. */
struct clue {
    struct placement variable; /* the static variable at its address */
    struct placement own;      /* the object that its instruction accesses */
    struct typed_access access;
    struct type_table *table; /* of `access` */
};

struct naming {
    struct survey *survey;
    struct shared_line *line;
    placement_list placements, used;
};

static bool same_placement(const struct placement *a, const struct placement *b)
{
    return a->position == b->position && type_same(a->type, b->type);
}

static void add_placement(placement_list *list, struct placement placement)
{
    vector_each(known, list)
        if (same_placement(known, &placement))
            return;
    vector_push(list, placement);
}

static struct placement place(struct type_flow *flow, struct typed_access access, int64_t position)
{
    return (struct placement){.table = &flow->table,
                              .type = access.indexed ? NULL : access.type,
                              .variable = access.variable,
                              .position = position - (int64_t)access.offset};
}

/* Hardware samples do not give the size of an access, and report a read-modify-write as a load. */
static bool complete_from_instruction(struct site *site, struct binary *binary, uint64_t address)
{
    struct memory_operand memory = code_memory_at(binary_image(binary), address);
    if (!memory.size || (!site->size && site->reads && !memory.reads))
        return false;
    site->size = memory.size;
    site->writes |= memory.writes;
    return true;
}

static struct clue clue_of(struct survey *survey, struct site *site)
{
    struct clue clue = {0};
    uint64_t address;
    struct binary *binary = location_binary(&survey->recording->machine->origin, site->code, &address);
    if (binary && complete_from_instruction(site, binary, address)) {
        struct type_flow *flow = survey_flow(survey, binary);
        clue.table = &flow->table;
        clue.access = type_flow_access(flow, address);
        /* For a static variable, the sampled address is better evidence than the instruction. */
        clue.access.type = clue.access.variable ? NULL : clue.access.type;
        clue.own = place(flow, clue.access, site->offset);
    }
    if ((binary = survey_static_data(survey, site->space, site->address, &address))) {
        struct type_flow *flow = survey_flow(survey, binary);
        clue.variable = place(flow, type_flow_static(flow, address), site->offset);
    }
    return clue;
}

static void place_by_hints(struct naming *naming)
{
    vector_each(hint, &naming->line->hints) {
        uint64_t address;
        struct binary *binary =
            location_binary(&naming->survey->recording->machine->origin, hint->code, &address);
        if (!binary)
            continue;
        struct type_flow *flow = survey_flow(naming->survey, binary);
        struct placement placement =
            place(flow, type_flow_register(flow, address, hint->number), hint->position);
        if (placement.type && placement.type->member_count && !placement.variable)
            add_placement(&naming->placements, placement);
    }
}

static bool encloses(const struct placement *outer, const struct placement *inner)
{
    return inner->position >= outer->position &&
           type_holds(outer->type, (uint64_t)(inner->position - outer->position), inner->type);
}

static bool is_raw_storage(const struct type *type)
{
    return type->kind == TYPE_ARRAY && type->element->size == 1;
}

static struct placement choose_placement(const struct naming *naming, const struct clue *clue,
                                         int64_t position)
{
    bool has_struct = clue->own.type && clue->own.type->member_count;
    if (clue->variable.type && !(has_struct && is_raw_storage(clue->variable.type)))
        return clue->variable;
    struct placement best = has_struct ? clue->own : (struct placement){0};
    vector_each(other, &naming->placements) {
        if ((uint64_t)(position - other->position) >= other->type->size)
            continue;
        if (!best.type || encloses(other, &best))
            best = *other;
        else if (!has_struct && !encloses(&best, other))
            return clue->own;
    }
    /* An access to an array inside one struct cannot be to a member of an unrelated one. */
    if (best.type && clue->access.type && clue->access.indexed && !type_same(best.type, clue->access.type) &&
        !type_holds(best.type, (uint64_t)(position - best.position), clue->access.type))
        return (struct placement){0};
    return best.type ? best : clue->own;
}

static struct line_member *add_member(struct naming *naming, struct site *site, const char *name,
                                      int64_t offset, uint64_t size)
{
    struct strings *texts = &naming->survey->sharing->texts;
    name = name ? strings_add(texts, name) : NULL;
    bool is_first = site->bytes.end == 0;
    site->bytes.first = MAX(is_first ? offset : MIN(site->bytes.first, offset), 0);
    site->bytes.end = MIN(MAX(site->bytes.end, offset + (int64_t)size), naming->line->size);
    if (name) {
        AUTO_FREE char *joined = site->member ? text_format("%s, %s", site->member, name) : NULL;
        site->member = joined ? strings_add(texts, joined) : name;
    }
    vector_each(member, &naming->line->members) {
        if (member->name == name && member->offset == offset && member->size == size) {
            member->samples += site->samples;
            return member;
        }
    }
    return vector_push(&naming->line->members, (struct line_member){.name = name,
                                                                    .offset = offset,
                                                                    .size = size,
                                                                    .samples = site->samples,
                                                                    .is_sized = site->size || size > 1});
}

/* "counters+0x8", or NULL. */
static char *symbol_and_offset(const struct survey *survey, const struct site *site)
{
    uint64_t address;
    struct binary *binary = survey_static_data(survey, site->space, site->address, &address);
    const struct symbol *symbol = binary ? binary_variable_at(binary, address) : NULL;
    if (!symbol)
        return NULL;
    AUTO_OUTPUT struct output name = {0};
    demangle(symbol->name, &name);
    return text_format("%s+0x%llx", output_string(&name), (unsigned long long)(address - symbol->start));
}

static void name_site(struct naming *naming, struct site *site, const struct clue *clue)
{
    int64_t position = site->offset;
    uint64_t size = MIN(MAX(site->size, 1), (uint64_t)(naming->line->size - position));
    struct placement placement = choose_placement(naming, clue, position);
    AUTO_VECTOR touched_members touched = {0};
    if (placement.type)
        members_touched(placement.table,
                        &(struct typed_access){.type = placement.type,
                                               .offset = (uint64_t)(position - placement.position),
                                               .variable = placement.variable},
                        size, &touched);
    else
        members_touched(clue->table, &clue->access, size, &touched);
    struct placement object = placement.type
                                  ? placement
                                  : (struct placement){.table = clue->table,
                                                       .type = clue->access.type,
                                                       .position = position - (int64_t)clue->access.offset,
                                                       .is_indexed = clue->access.indexed};
    vector_each(member, &touched)
        add_member(naming, site, member->name, object.position + (int64_t)member->offset, member->size)
            ->object = object;
    /* An element of a flexible array lies beyond its struct, whose layout would not show it. */
    if (touched.count && placement.type && (uint64_t)(position - placement.position) < placement.type->size)
        add_placement(&naming->used, placement);
    if (!touched.count) {
        AUTO_FREE char *name = symbol_and_offset(naming->survey, site);
        add_member(naming, site, name, position, size)->lacks_type = true;
    }
    site->function = namer_function(&naming->survey->namer, site->code)->name;
    site->source = survey_source_line(naming->survey, site->code);
}

static int compare_members(const void *a, const void *b)
{
    const struct line_member *first = a, *second = b;
    return COMPARE(first->offset, second->offset) ?: strcmp(first->name ?: "", second->name ?: "");
}

static int compare_placements(const void *a, const void *b)
{
    return COMPARE(((const struct placement *)a)->position, ((const struct placement *)b)->position);
}

void name_line(struct survey *survey, struct shared_line *line)
{
    struct naming naming = {.survey = survey, .line = line};
    AUTO_VECTOR VECTOR(struct clue) clues = {0};
    vector_each(site, &line->sites) {
        const struct clue *clue = vector_push(&clues, clue_of(survey, site));
        if (clue->own.type && clue->own.type->member_count && !site->vague)
            add_placement(&naming.placements, clue->own);
    }
    place_by_hints(&naming);
    for (size_t i = 0; i < clues.count; i++)
        name_site(&naming, &line->sites.items[i], &clues.items[i]);
    vector_sort(&line->members, compare_members);
    vector_sort(&naming.used, compare_placements);
    vector_each(placement, &naming.used)
        layout_add(line, placement, &survey->sharing->texts);
    vector_free(&naming.placements);
    vector_free(&naming.used);
}
