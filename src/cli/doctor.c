#include "cli/command.h"
#include "cli/console.h"
#include "live/checkup.h"
#include "view/table.h"

struct doctor_settings {
    bool json;
};

#define SETTINGS struct doctor_settings
static const struct option_spec options[] = {
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    {0},
};

static int run(void *settings, char **operands, struct error *error)
{
    CLEANUP(findings_free) findings results = {0};
    checkup_run(&results);
    AUTO_TABLE struct table table = {0};
    table_column(&table, "name", "Ability");
    table_column(&table, "available", "Here");
    table_column(&table, "detail", "Detail");
    table_column(&table, "remedy", NULL);
    vector_each(finding, &results) {
        table_text(&table, finding->name);
        table_bool(&table, finding->available);
        table_text(&table, finding->detail);
        table_text(&table, finding->remedy);
    }
    struct console console;
    console_open(&console, NO_PAGER);
    struct json json = {&console.sink};
    if (((struct doctor_settings *)settings)->json) {
        json_open_object(&json, NULL);
        table_to_json(&table, &json, "checks");
        json_close_object(&json);
        json_end_line(&json);
        return console_close(&console, EXIT_DONE, error);
    }
    table_print(&table, &console.sink, 0);
    const char *heading = "\nTo unlock the rest:\n";
    vector_each(finding, &results) {
        if (finding->remedy) {
            output_format(&console.sink.out, "%s  %-18s %s\n", heading, finding->name, finding->remedy);
            heading = "";
        }
    }
    return console_close(&console, EXIT_DONE, error);
}

const struct command doctor_command = {
    "doctor", "[--json]",       "Show what this machine and user can do, and how to unlock the rest",
    options,  sizeof(SETTINGS), NO_OPERANDS,
    run};
