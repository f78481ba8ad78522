/* perfglass mem report: ranks the sampled memory accesses, whether or not they are contended. */
#include "base/text.h"
#include "cli/c2c_recording.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs/input.h"
#include "view/sharing/access_view.h"

struct mem_report_settings {
    struct input_settings input;
    struct memory_operations operations;
    text_list sort;
    bool json;
};

#define SETTINGS struct mem_report_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_options),
    OPTION(TEXTS, "sort", 's', sort, "KEYS",
           "Group by mem, sym, dso, srcline, symbol_daddr or type (default: mem,sym,dso,symbol_daddr)"),
    OPTION(CUSTOM, "type", 't', operations, "LIST", "Show only these of load and store (default: both)",
           parse_memory_operations),
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    OPTION_ALWAYS("show-nr-samples", 'n', "As in perf; the samples are always shown"),
    {0},
};

static bool choose_keys(const text_list *names, int_vector *keys, struct error *error)
{
    static const char *const usual[ACCESS_KEYS] = {
        [ACCESS_LEVEL] = "mem",      [ACCESS_FUNCTION] = "sym",        [ACCESS_OBJECT] = "dso",
        [ACCESS_SOURCE] = "srcline", [ACCESS_MEMBER] = "symbol_daddr", [ACCESS_TYPE] = "type"};
    static const char *const aliases[ACCESS_KEYS] = {
        [ACCESS_FUNCTION] = "symbol", [ACCESS_MEMBER] = "typeoff"};
    static const int defaults[] = {ACCESS_LEVEL, ACCESS_FUNCTION, ACCESS_OBJECT, ACCESS_MEMBER};
    if (!names->count)
        vector_append(keys, defaults, COUNT_OF(defaults));
    vector_each(name, names) {
        int key = MAX(TEXT_INDEX(*name, usual), TEXT_INDEX(*name, aliases));
        if (key < 0)
            return FAIL_USAGE(error, "--sort %s: expected mem, sym, dso, srcline, symbol_daddr or type",
                              *name);
        if (!int_vector_has(keys, key))
            vector_push(keys, key);
    }
    return true;
}

static int run(void *argument, char **operands, struct error *error)
{
    struct mem_report_settings *settings = argument;
    AUTO_VECTOR int_vector keys = {0};
    if (!choose_keys(&settings->sort, &keys, error))
        return failure_status(error);
    const char *path = input_single_path(&settings->input, "perf.data", error);
    CLEANUP(recording_release)
    struct recording *recording = path ? input_open_recording(&settings->input, path, error) : NULL;
    if (!recording)
        return failure_status(error);
    struct sharing_options wanted = {.access_keys = keys,
                                     .skips_loads = settings->operations.skips_loads,
                                     .skips_stores = settings->operations.skips_stores,
                                     .skips_lines = true};
    CLEANUP(sharing_free) struct sharing sharing;
    if (!sharing_analyse(&sharing, recording, &wanted, error))
        return failure_status(error);
    struct console console;
    console_open(&console, settings->json ? NO_PAGER : WITH_PAGER);
    if (settings->json)
        accesses_to_json(&sharing, &(struct json){.sink = &console.sink});
    else
        accesses_print(&sharing, &console.sink);
    return console_close(&console, status_of_health(&sharing.health), error);
}

const struct command mem_report_command = {
    .name = "mem report",
    .synopsis = "[-i FILE] [OPTIONS]",
    .summary = "Rank the sampled memory accesses by cache level, function and member",
    .options = options,
    .settings_size = sizeof(SETTINGS),
    .operands = NO_OPERANDS,
    .run = run};
