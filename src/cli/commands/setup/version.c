/* perfglass version: shows the version, and which optional libraries are available. */
#include "binary/code.h"
#include "binary/file_search.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/conventions.h"
#include "kernel/events/vendor_events.h"
#include "trace/pt/trace.h"
#include "view/output/json.h"

struct version_settings {
    bool json, build_options;
};

#define SETTINGS struct version_settings
static const struct option_spec options[] = {
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    OPTION(FLAG, "build-options", 0, build_options, NULL,
           "List features by perf's names, for tools that look for them"),
    {0},
};

struct optional_part {
    const char *name, *purpose;
    bool available;
};

static void print_version(struct output *out)
{
    const char *of_perf = conventions()->perf_version;
    if (of_perf)
        output_format(out, "perf version %s (perfglass " PERFGLASS_VERSION ")\n", of_perf);
    else
        output_format(out, "perfglass " PERFGLASS_VERSION "%s\n", PERFGLASS_STATIC ? " (static)" : "");
}

/* A feature is on if the flags that perf offers with it work here too. */
static void print_build_options(struct output *out)
{
    const struct optional_part features[] = {
        {.name = "dwarf", .available = true},
        {.name = "libelf", .available = true},
        {.name = "libdw-dwarf-unwind", .available = true},
        {.name = "debuginfod", .available = debuginfod_available()},
        {.name = "libperl", .available = false},
        {.name = "libpython", .available = false},
        {.name = "zlib", .available = true},
        {.name = "lzma", .available = true},
        {.name = "bpf", .available = false},
        {.name = "aio", .available = true},
        {.name = "zstd", .available = true},
        {.name = "libtraceevent", .available = true},
    };
    for (size_t i = 0; i < COUNT_OF(features); i++)
        output_format(out, "%22s: [ %-3s ]\n", features[i].name, features[i].available ? "on" : "OFF");
}

static void print_features(const struct optional_part *features, struct output *out)
{
    for (; features->name; features++)
        output_format(out, "%12s: %-3s  %s\n", features->name, features->available ? "yes" : "no",
                      features->purpose);
}

static void print_json(const struct optional_part *features, struct json *json)
{
    json_open_object(json, NULL);
    json_text(json, "version", PERFGLASS_VERSION);
    json_bool(json, "static", PERFGLASS_STATIC);
    for (; features->name; features++)
        json_bool(json, features->name, features->available);
    json_close_object(json);
    json_end_line(json);
}

static int run(void *argument, char **operands, struct error *error)
{
    const struct version_settings *settings = argument;
    const struct optional_part features[] = {
        {.name = "zydis",
         .purpose = "disassembly of x86-64, and c2c's report of its timer samples",
         .available = code_can_format(EM_X86_64)},
        {.name = "capstone", .purpose = "disassembly of arm64", .available = code_can_format(EM_AARCH64)},
        {.name = "libipt", .purpose = "decoding Intel PT", .available = pt_is_decodable()},
        {.name = "libpfm",
         .purpose = "the names of vendor events",
         .available = vendor_events_support() != VENDOR_NO_LIBRARY},
        {.name = "debuginfod",
         .purpose = "fetching debug files with --debuginfod",
         .available = debuginfod_available()},
        {0},
    };
    struct console console;
    console_open(&console, NO_PAGER);
    if (settings->json) {
        print_json(features, &(struct json){.sink = &console.sink});
    } else {
        print_version(&console.sink.out);
        if (settings->build_options)
            print_build_options(&console.sink.out);
        else if (!conventions()->perf_version)
            print_features(features, &console.sink.out);
    }
    return console_close(&console, EXIT_DONE, error);
}

const struct command version_command = {.name = "version",
                                        .synopsis = "[OPTIONS]",
                                        .summary = "Show the version and the optional features",
                                        .options = options,
                                        .settings_size = sizeof(SETTINGS),
                                        .operands = NO_OPERANDS,
                                        .run = run};
