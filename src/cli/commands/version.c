/* perfglass version: shows the version, and which optional libraries are available. */
#include "binary/code.h"
#include "binary/file_search.h"
#include "cli/command.h"
#include "cli/console.h"
#include "trace/pt/trace.h"
#include "view/output/json.h"

struct version_settings {
    bool json;
};

#define SETTINGS struct version_settings
static const struct option_spec options[] = {
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    {0},
};

struct optional_part {
    const char *name, *purpose;
    bool available;
};

static void print_text(const struct optional_part *features, struct output *out)
{
    output_text(out, "perfglass " PERFGLASS_VERSION);
    output_text(out, PERFGLASS_STATIC ? " (static)\n" : "\n");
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

static int run(void *settings, char **operands, struct error *error)
{
    const struct optional_part features[] = {
        {.name = "zydis",
         .purpose = "disassembly of x86-64, and c2c's report of its timer samples",
         .available = code_can_format(EM_X86_64)},
        {.name = "capstone", .purpose = "disassembly of arm64", .available = code_can_format(EM_AARCH64)},
        {.name = "libipt", .purpose = "decoding Intel PT", .available = pt_is_decodable()},
        {.name = "debuginfod",
         .purpose = "fetching debug files with --debuginfod",
         .available = debuginfod_available()},
        {0},
    };
    struct console console;
    console_open(&console, NO_PAGER);
    if (((struct version_settings *)settings)->json)
        print_json(features, &(struct json){.sink = &console.sink});
    else
        print_text(features, &console.sink.out);
    return console_close(&console, EXIT_DONE, error);
}

const struct command version_command = {.name = "version",
                                        .synopsis = "[--json]",
                                        .summary = "Show the version and the optional features",
                                        .options = options,
                                        .settings_size = sizeof(SETTINGS),
                                        .operands = NO_OPERANDS,
                                        .run = run};
