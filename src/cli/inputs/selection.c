#include "cli/inputs/selection.h"

#include "analysis/profile/rows.h"
#include "base/generic_events.h"
#include "base/text.h"
#include "model/tasks/lifetimes.h"

#include <ctype.h>
#include <inttypes.h>

/* The length of a C++ operator's name at `at` that has brackets or a comma of its own, or 0. */
static size_t operator_length(const char *start, const char *at)
{
    static const char *const symbols[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>",
                                          "<=",  ">=",  "->",  "<",   ">",  ","};
    const char *rest = text_after(at, "operator");
    if (!rest || (at > start && (isalnum((uint8_t)at[-1]) || at[-1] == '_')))
        return 0;
    /* In "operator,main", a C function is called operator. */
    if (*rest == ',' && rest[1] && !strchr(",(<", rest[1]))
        return 0;
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (text_after(rest, symbols[i]))
            return (size_t)(rest - at) + strlen(symbols[i]);
    return 0;
}

/* Finds the end of the first name in a list. A comma within brackets belongs to the name. */
static const char *end_of_symbol(const char *start)
{
    const char *first_comma = NULL, *at = start;
    size_t depth = 0;
    for (; *at && (*at != ',' || depth); at += operator_length(start, at) ?: 1) {
        bool is_arrow = *at == '>' && at > start && at[-1] == '-';
        depth += strchr("<([{", *at) != NULL;
        depth -= depth && strchr(">)]}", *at) && !is_arrow;
        if (*at == ',' && !first_comma)
            first_comma = at;
    }
    /* A bracket that is never closed encloses nothing. */
    return depth && first_comma ? first_comma : at;
}

bool parse_symbols(void *member, const char *list, struct error *error)
{
    for (const char *start = list, *end;; start = end + 1 + strspn(end + 1, " ")) {
        end = end_of_symbol(start);
        vector_push((text_list *)member, text_copy_part(start, (size_t)(end - start)));
        if (!*end)
            return true;
    }
}

static bool parse_itrace(void *member, const char *text, struct error *error)
{
    return itrace_parse(member, text, error);
}

#define SETTINGS struct selection_settings
const struct option_spec comm_and_cpu_options[] = {
    OPTION(TEXTS, "comms", 'c', filter.comms, "LIST", "Only samples of these commands"),
    OPTION(NUMBERS, "cpu", 'C', filter.cpus, "LIST", "Only samples on these CPUs"),
    {0},
};

const struct option_spec filter_options[] = {
    OPTION(TEXTS, "dsos", 'd', filter.dsos, "LIST", "Only samples in these files"),
    OPTION(CUSTOM, "symbols", 'S', filter.symbols, "LIST", "Only samples in these functions", parse_symbols),
    OPTION(NUMBERS, "pid", 0, filter.pids, "LIST", "Only samples of these processes"),
    OPTION(NUMBERS, "tid", 0, filter.tids, "LIST", "Only samples of these threads"),
    OPTION(TEXT, "time", 0, filter.time_text, "RANGE",
           "Only samples in START,STOP (seconds), or in a part of the run: 0%-10%, 10%/2"),
    {0},
};

const struct option_spec stack_options[] = {
    OPTION(CHOICE, "inline", 0, inlines, NULL, "Show inlined functions in stacks (default: yes)"),
    OPTION(NUMBER, "max-stack", 0, max_stack, "N", "Keep only the innermost N frames"),
    OPTION(CUSTOM, "itrace", 0, itrace, "[=LETTERS]",
           "Intel PT: b branches, c calls, r returns, e errors, w ptwrites, i1000i instructions",
           parse_itrace),
    OPTION(FLAG, "no-itrace", 0, itrace.refused, NULL, "Intel PT: do not decode the trace"),
    {0},
};

const struct option_spec event_options[] = {
    OPTION(TEXT, "event", 0, event, "NAME", "Use only this event"),
    {0},
};

const struct option_spec idle_options[] = {
    OPTION(CHOICE, "idle", 0, idle, NULL,
           "Wall time: keep the threads that waited for work all along (default: yes)"),
    {0},
};

const struct option_spec source_options[] = {
    OPTION(FLAG, "source", 0, source_text, NULL, "Put the hot functions' source text into the HTML page"),
    {0},
};

const struct option_spec selection_options[] = {
    {.type = OPTION_GROUP, .group = comm_and_cpu_options},
    {.type = OPTION_GROUP, .group = filter_options},
    {.type = OPTION_GROUP, .group = stack_options},
    OPTION(FLAG, "command-lines", 0, command_lines, NULL,
           "Name processes by their command lines, which may hold secrets"),
    {0},
};

static void describe_texts(struct output *out, const char *option, const text_list *texts)
{
    vector_each(text, texts)
        output_format(out, "%s%s", text == texts->items ? option : ",", *text);
}

static void describe_numbers(struct output *out, const char *option, const int_vector *numbers)
{
    vector_each(number, numbers)
        output_format(out, "%s%d", number == numbers->items ? option : ",", *number);
}

char *selection_describe(const struct selection_settings *settings)
{
    const struct sample_filter *filter = &settings->filter;
    AUTO_OUTPUT struct output text = {0};
    describe_texts(&text, " --comms ", &filter->comms);
    describe_texts(&text, " --dsos ", &filter->dsos);
    describe_texts(&text, " --symbols ", &filter->symbols);
    describe_numbers(&text, " --pid ", &filter->pids);
    describe_numbers(&text, " --tid ", &filter->tids);
    describe_numbers(&text, " --cpu ", &filter->cpus);
    if (filter->time_text)
        output_format(&text, " --time %s", filter->time_text);
    if (settings->idle == CHOICE_NO)
        output_text(&text, " --no-idle");
    if (settings->max_stack)
        output_format(&text, " --max-stack %" PRIu64, settings->max_stack);
    return text.size ? text_copy(output_string(&text) + 1) : NULL;
}

char *selection_title(const struct selection_settings *settings, const char *title)
{
    AUTO_FREE char *filter = selection_describe(settings);
    return filter ? text_format("%s, filtered by %s", title, filter) : text_copy(title);
}

void selection_release(struct selection_settings *settings)
{
    sample_filter_free(&settings->filter);
}

bool event_name_matches(const char *wanted, const char *name)
{
    const char *rest = text_after(name, wanted);
    if (!rest || !*rest)
        return rest;
    /* As in "cycles:ppu" and "cycles/period=1000/". */
    return *rest == '/' || (*rest == ':' && event_name_is_modifiers(rest + 1));
}

bool selection_refuse_event(const char *wanted, const char *names, struct error *error)
{
    error_set(error, "--event %s: the input has no such event", wanted);
    if (text_equal(wanted, WALL_EVENT_NAME))
        return REMEDY(error, "It has %s. For wall time, record with --wall.", names);
    return REMEDY(error, "It has %s.", names);
}

bool selection_filter_event(struct selection_settings *settings, const struct recording *recording,
                            struct error *error)
{
    if (!settings->event)
        return true;
    AUTO_OUTPUT struct output names = {0};
    vector_each(each, &recording->file.events.list) {
        const struct event *event = *each;
        bool is_exact =
            text_equal(settings->event, event->name) || text_equal(settings->event, event->profile_name);
        if (is_exact || (!settings->filter.event && event_name_matches(settings->event, event->profile_name)))
            settings->filter.event = event;
        if (is_exact)
            break;
        if (event->profile_index == event->index)
            output_format(&names, "%s%s", names.size ? ", " : "", event->profile_name);
    }
    if (settings->filter.event)
        return true;
    if (!text_equal(settings->event, WALL_EVENT_NAME))
        return selection_refuse_event(settings->event, output_string(&names), error);
    error_set(error, "--event wall: this command reads single samples, and wall time has none of its own");
    return REMEDY(error, "The recorded events are %s.", output_string(&names));
}

bool parse_syntax(void *syntax, const char *text, struct error *error)
{
    *(enum syntax *)syntax = text_equal(text, "intel") ? SYNTAX_INTEL : SYNTAX_ATT;
    return text_equal(text, "intel") || text_equal(text, "att") ||
           FAIL_USAGE(error, "-M %s: expected intel or att", text);
}

bool parse_sort(void *order, const char *text, struct error *error)
{
    return sort_order_parse(text, order, error);
}

bool parse_percent(void *percent, const char *text, struct error *error)
{
    char *end;
    *(double *)percent = strtod(text, &end);
    return (end > text && !*end && *(double *)percent >= 0) ||
           FAIL_USAGE(error, "--percent-limit %s: expected a number such as 0.5", text);
}

bool selection_open_trace(const struct selection_settings *settings, struct recording *recording,
                          struct pt_trace **trace, struct error *error)
{
    const struct itrace_options *itrace = &settings->itrace;
    *trace = NULL;
    if (itrace->refused || !(itrace->given || (recording_has_pt(recording) && pt_is_decodable())))
        return true;
    return (*trace = pt_trace_open(recording, error));
}

bool selection_prepare(struct selection_settings *settings, const struct recording *recording,
                       const struct sample_filter **filter, struct error *error)
{
    uint64_t fields = 0;
    vector_each(event, &recording->file.events.list)
        fields |= (*event)->attr.sample_type;
    if (settings->filter.cpus.count && !(fields & PERF_SAMPLE_CPU)) {
        error_set(error, "cannot filter by CPU: the samples of %s do not say which one they ran on",
                  recording->file.path);
        return REMEDY(error, "Record with --sample-cpu.");
    }
    if (settings->command_lines && settings->filter.comms.count)
        return FAIL_USAGE(error,
                          "--command-lines replaces the names that --comms matches; use --pid instead");
    if (settings->command_lines)
        recording_name_by_command_lines(recording);
    *filter = sample_filter_is_empty(&settings->filter) ? NULL : &settings->filter;
    return sample_filter_set_times(&settings->filter, recording->first_time, recording->last_time, error);
}
