/* perfglass list: lists the events that this machine has. */
#include "base/generic_events.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "kernel/events/event_open.h"
#include "kernel/events/pmu.h"
#include "kernel/events/refusal.h"
#include "kernel/events/vendor_events.h"
#include "kernel/ftrace/tracing.h"
#include "view/output/table.h"

#include <errno.h>
#include <fnmatch.h>

struct list_settings {
    bool json;
};

#define SETTINGS struct list_settings
static const struct option_spec options[] = {
    OPTION(FLAG, "json", 'j', json, NULL, "Print one JSON object"),
    {0},
};

/* Each kind of event: its name in the output, and the name that perf list also accepts. */
static const char *const kinds[][2] = {
    {"hardware", "hw"}, {"software", "sw"}, {"cache", "hwcache"},        {"pmu", "pmu"},
    {"vendor", "pfm"},  {"tool", "tool"},   {"tracepoint", "tracepoint"}};
enum { HARDWARE, SOFTWARE, CACHE, PMU, VENDOR, TOOL, TRACEPOINT };

static int kind_named(const char *word)
{
    for (int kind = 0; kind < (int)COUNT_OF(kinds); kind++)
        if (TEXT_INDEX(word, kinds[kind]) >= 0)
            return kind;
    return -1;
}

/* With a NULL name, it returns whether any event of this kind could match. */
static bool is_wanted(char **patterns, const char *name, int kind)
{
    for (char **pattern = patterns; *pattern; pattern++) {
        int named = kind_named(*pattern);
        if (named >= 0 ? named == kind
                       : !name || strcasestr(name, *pattern) || fnmatch(*pattern, name, 0) == 0)
            return true;
    }
    return !*patterns;
}

static void add_event(struct table *table, const char *name, int kind, const char *remark)
{
    table_format(table, "%s", name);
    table_text(table, kinds[kind][0]);
    table_text(table, remark);
}

static void add_generic_events(struct table *table, char **patterns)
{
    struct generic_event event;
    for (size_t i = 0; generic_event_at(i, &event); i++) {
        int kind = event.type == PERF_TYPE_SOFTWARE ? SOFTWARE : CACHE;
        if (event.type == PERF_TYPE_HARDWARE)
            kind = HARDWARE;
        if (!is_wanted(patterns, event.name, kind))
            continue;
        bool available = event_is_available(event.name, false, false);
        if (available || (errno_is_permission(errno) && kind == SOFTWARE))
            add_event(table, event.name, kind, available ? NULL : "not permitted for this user");
    }
}

static void add_pmu_events(struct table *table, char **patterns)
{
    CLEANUP(text_list_free) text_list pmus = {0};
    pmu_list(&pmus);
    vector_each(pmu, &pmus) {
        CLEANUP(text_list_free) text_list events = {0};
        if (!pmu_is_unsupported_tracer(*pmu))
            pmu_list_events(*pmu, &events);
        vector_each(event, &events) {
            AUTO_FREE char *name = text_format("%s/%s/", *pmu, *event);
            if (is_wanted(patterns, name, PMU))
                add_event(table, name, PMU, NULL);
        }
    }
}

struct vendor_listing {
    struct table *table;
    char **patterns;
};

static void add_vendor_event(void *context, const char *name, const char *description)
{
    const struct vendor_listing *listing = context;
    if (is_wanted(listing->patterns, name, VENDOR))
        add_event(listing->table, name, VENDOR, description);
}

static int run(void *settings, char **patterns, struct error *error)
{
    AUTO_TABLE struct table table = {0};
    table_column(&table, "name", "Event");
    table_column(&table, "kind", "Kind");
    table_column(&table, "remark", "");
    add_generic_events(&table, patterns);
    add_pmu_events(&table, patterns);
    bool wants_vendor_events = is_wanted(patterns, NULL, VENDOR);
    if (wants_vendor_events)
        vendor_events_visit(add_vendor_event,
                            &(struct vendor_listing){.table = &table, .patterns = patterns});
    for (enum tool_event tool = TOOL_DURATION; tool < TOOL_EVENT_END; tool++)
        if (is_wanted(patterns, tool_event_names[tool], TOOL))
            add_event(&table, tool_event_names[tool], TOOL, "only for stat");
    CLEANUP(text_list_free) text_list tracepoints = {0};
    struct error no_tracepoints = {0};
    if (is_wanted(patterns, NULL, TRACEPOINT))
        tracing_list("*", "*", &tracepoints, &no_tracepoints);
    vector_each(name, &tracepoints)
        if (is_wanted(patterns, *name, TRACEPOINT))
            add_event(&table, *name, TRACEPOINT, NULL);
    struct console console;
    console_open(&console, WITH_PAGER);
    struct json json = {.sink = &console.sink};
    if (((struct list_settings *)settings)->json) {
        json_open_object(&json, NULL);
        table_to_json(&table, &json, "events");
        json_close_object(&json);
        json_end_line(&json);
    } else {
        table_print(&table, &console.sink, 0);
    }
    int status = console_close(&console, EXIT_DONE, error);
    struct error refusal = {0};
    if (!events_check_allowed(&refusal))
        console_remark("No event can be opened: %s. %s", refusal.message, refusal.remedy);
    else if (!table_rows(&table))
        console_remark("This machine has no such event.");
    CLEANUP(text_list_free) text_list cores = {0};
    pmu_list_cores(&cores);
    if (wants_vendor_events && cores.count && vendor_events_obstacle())
        console_remark("%s", vendor_events_obstacle());
    if (*no_tracepoints.message)
        console_remark("Tracepoints are not listed: %s. %s", no_tracepoints.message, no_tracepoints.remedy);
    return status;
}

const struct command list_command = {.name = "list",
                                     .synopsis = "[hw|sw|cache|pmu|vendor|tool|tracepoint|PATTERN]...",
                                     .summary = "List the events that this machine has",
                                     .options = options,
                                     .settings_size = sizeof(SETTINGS),
                                     .operands = SOME_OPERANDS,
                                     .run = run};
