#include "view/script/script_fields.h"

#include "base/text.h"

/*
 * The fields in the order of their bits. `needs` is the sample_type that an event must have to show the
 * field.
 */
static const struct {
    const char *name;
    uint64_t needs;
} fields[] = {
    {.name = "comm"},
    {.name = "pid", .needs = PERF_SAMPLE_TID},
    {.name = "tid", .needs = PERF_SAMPLE_TID},
    {.name = "cpu", .needs = PERF_SAMPLE_CPU},
    {.name = "misc"},
    {.name = "time", .needs = PERF_SAMPLE_TIME},
    {.name = "period"},
    {.name = "event"},
    {.name = "trace"},
    {.name = "addr", .needs = PERF_SAMPLE_ADDR},
    {.name = "data_src", .needs = PERF_SAMPLE_DATA_SRC},
    {.name = "weight", .needs = PERF_SAMPLE_WEIGHT_TYPE},
    {.name = "ip"},
    {.name = "sym"},
    {.name = "symoff"},
    {.name = "dso"},
    {.name = "srcline"},
    {.name = "iregs", .needs = PERF_SAMPLE_REGS_INTR},
    {.name = "uregs", .needs = PERF_SAMPLE_REGS_USER},
    {.name = "brstack", .needs = PERF_SAMPLE_BRANCH_STACK},
    {.name = "brstacksym", .needs = PERF_SAMPLE_BRANCH_STACK},
    {.name = "phys_addr", .needs = PERF_SAMPLE_PHYS_ADDR},
    {.name = "flags"},
    {.name = "callindent"},
    {.name = "insn"},
    {.name = "insnlen"},
    {.name = "disasm"},
    {.name = "synth"},
};

static bool find_field(const char *name, unsigned *field, struct error *error)
{
    AUTO_OUTPUT struct output known = {0};
    /* The patches that first added disassembly to perf called the field "asm". */
    name = text_equal(name, "asm") ? "disasm" : name;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        *field = 1U << i;
        if (text_equal(fields[i].name, name))
            return true;
        output_format(&known, "%s%s", i ? ", " : "", fields[i].name);
    }
    error_set(error, "-F: the field \"%s\" is not supported", name);
    error->usage = true;
    return REMEDY(error, "The fields are %s.", output_string(&known));
}

bool field_choice_parse(struct field_choice *choice, const char *text, struct error *error)
{
    static const char *const class_names[CLASS_COUNT] = {"hw", "sw", "trace"};
    AUTO_FREE char *prefix = text_copy_part(text, strcspn(text, ":"));
    int only = strchr(text, ':') ? TEXT_INDEX(prefix, class_names) : -1;
    CLEANUP(text_list_free) text_list names = {0};
    text_split(only < 0 ? text : text + strlen(prefix) + 1, ",", &names);
    unsigned listed = 0, added = 0, removed = 0, field;
    vector_each(name, &names) {
        bool has_sign = **name == '+' || **name == '-';
        if (!find_field(*name + has_sign, &field, error))
            return false;
        if (!has_sign)
            listed |= field;
        else if (**name == '+')
            added |= field;
        else
            removed |= field;
    }
    if (listed && (added || removed))
        return FAIL_USAGE(error, "-F %s: either list the fields, or change the default ones with + and -",
                          text);
    for (int class = 0; class < CLASS_COUNT; class ++) {
        __auto_type chosen = &choice->classes[class];
        if (only >= 0 && only != class)
            continue;
        if (!added && !removed)
            *chosen = (__typeof__(*chosen)){.replaced = true};
        chosen->added = (chosen->added | listed | added) & ~removed;
        chosen->removed = (chosen->removed | removed) & ~added;
    }
    return true;
}

unsigned field_choice_apply(const struct field_choice *choice, enum field_class class, unsigned defaults)
{
    return ((choice->classes[class].replaced ? 0 : defaults) | choice->classes[class].added) &
           ~choice->classes[class].removed;
}

static enum field_class class_of(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_TRACEPOINT)
        return CLASS_TRACEPOINT;
    return attr->type == PERF_TYPE_SOFTWARE ? CLASS_SOFTWARE : CLASS_HARDWARE;
}

static unsigned available_fields(const struct perf_event_attr *attr)
{
    unsigned available = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!fields[i].needs || attr->sample_type & fields[i].needs)
            available |= 1U << i;
    return available;
}

unsigned field_choice_for(const struct field_choice *choice, const struct perf_event_attr *attr)
{
    unsigned code = FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO;
    unsigned defaults = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        defaults |= FIELD_TRACE | (attr_has_stacks(attr) ? code : 0);
    else
        defaults |= FIELD_PERIOD | code;
    if (attr->type == PERF_TYPE_RAW && attr->sample_type & PERF_SAMPLE_WEIGHT_TYPE)
        defaults |= FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT | FIELD_PHYS_ADDR;
    return field_choice_apply(choice, class_of(attr), defaults) & available_fields(attr);
}

bool field_choice_check(const struct field_choice *choice, const struct events *events, struct error *error)
{
    unsigned wanted = 0, available = 0;
    vector_each(event, &events->list) {
        wanted |= choice->classes[class_of(&(*event)->attr)].added;
        available |= available_fields(&(*event)->attr);
    }
    if (!(wanted & ~available))
        return true;
    unsigned missing = wanted & ~available;
    /* perf2bolt always asks for addresses, and carries on without them only if it finds perf's words here. */
    if (missing == FIELD_ADDR) {
        error_set(error, "Samples for '%s' event do not have ADDR attribute set. Cannot print 'addr' field.",
                  events->list.items[0]->name);
        return REMEDY(error, "Record with -d for addresses.");
    }
    error_set(error, "-F: this recording's samples have no \"%s\"", fields[__builtin_ctz(missing)].name);
    return REMEDY(
        error,
        "Record with --sample-cpu for cpu, -d for addresses, -b for branches, or --user-regs for uregs.");
}
