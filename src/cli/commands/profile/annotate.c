/* perfglass annotate: shows a function's source lines and instructions, with their shares of the samples. */
#include "view/profile/annotate.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs/input.h"
#include "cli/inputs/selection.h"
#include "view/output/health_view.h"
#include "view/terminal/annotation_screen.h"
#include "view/terminal/terminal.h"

struct annotate_settings {
    struct input_settings input;
    struct selection_settings selection;
    const char *symbol;
    struct annotate_style style;
    bool json;
};

#define SETTINGS struct annotate_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_options),
    OPTION(TEXT, "symbol", 's', symbol, "NAME", "The function to annotate (default: the hottest)"),
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    OPTION(FLAG, "print-line", 'l', style.names_lines, NULL,
           "Name the source line of each sampled instruction, and list all sampled lines"),
    OPTION(FLAG, "full-paths", 'P', style.full_paths, NULL, "Name source files by their paths"),
    OPTION(FLAG, "stdio2", 0, style.labels_jumps, NULL,
           "Print text in the browser's layout, with labels and arrows for jumps"),
    OPTION(CUSTOM, "disassembler-style", 'M', style.syntax, "SYNTAX",
           "Write x86 instructions in att or intel syntax", parse_syntax),
    OPTIONS_OF(selection, event_options),
    OPTIONS_OF(selection, comm_and_cpu_options),
    OPTIONS_OF(selection, filter_options),
    {0},
};

static bool is_wanted(const struct hot_code *code, const struct hot_function *hot, const char *symbol)
{
    return symbol ? hot_function_is_called(hot, symbol) : hot == code->functions.items;
}

static bool check_wanted(const struct hot_code *code, const char *symbol, struct error *error)
{
    if (code->functions.count)
        return true;
    if (!symbol)
        return FAIL(error, "there are no samples to annotate");
    error_set(error, "no sample fell in a function called \"%s\"", symbol);
    return code->similar_name
               ? REMEDY(error, "Did you mean \"%s\"?", code->similar_name)
               : REMEDY(error, "The samples of an inlined function belong to its caller. To list the "
                               "names, run perfglass report --no-children.");
}

static void print(const struct annotate_settings *settings, const struct hot_code *code, struct sink *sink)
{
    struct json json = {.sink = sink};
    if (settings->json) {
        json_open_object(&json, NULL);
        health_to_json(&code->health, &json);
        json_open_array(&json, "functions");
    }
    vector_each(hot, &code->functions) {
        if (is_wanted(code, hot, settings->symbol) && settings->json)
            annotate_to_json(code, hot, &settings->style, &json);
        else if (is_wanted(code, hot, settings->symbol))
            annotate_print(code, hot, &settings->style, sink);
    }
    if (!settings->json)
        return health_print(&code->health, sink, "");
    json_close_array(&json);
    json_close_object(&json);
    json_end_line(&json);
}

/* Shows each wanted function in turn. Returns false if there is nothing but unknown code to show. */
static bool browse(const struct annotate_settings *settings, const struct hot_code *code,
                   const struct sample_filter *filter)
{
    struct recording *recording = code->recording;
    struct annotate_style style = settings->style;
    style.labels_jumps = true;
    struct code_source source = {.machine = recording->machine,
                                 .events = &recording->file.events,
                                 .recording = recording,
                                 .filter = filter};
    size_t left = 0;
    vector_each(hot, &code->functions)
        left += is_wanted(code, hot, settings->symbol);
    bool has_shown = false;
    vector_each(hot, &code->functions) {
        if (!is_wanted(code, hot, settings->symbol))
            continue;
        struct annotation_screen *screen = annotation_screen_open(&(struct annotation_request){
            .source = &source,
            .scope = {.event = code->event, .period_unit = 1, .total = code->total.period},
            .style = &style,
            .function = hot->function->identity,
            .has_successor = --left > 0});
        has_shown |= screen != NULL;
        for (bool is_open = screen; is_open; is_open = annotation_screen_key(screen, terminal_key(true)))
            annotation_screen_draw(screen);
        annotation_screen_free(screen);
    }
    return has_shown;
}

static int run(void *argument, char **operands, struct error *error)
{
    struct annotate_settings *settings = argument;
    if (*operands && (operands[1] || settings->symbol)) {
        (void)FAIL_USAGE(error, "annotate takes one function");
        return EXIT_USAGE;
    }
    settings->symbol = *operands ?: settings->symbol;
    const struct sample_filter *filter;
    const char *path = input_single_path(&settings->input, "perf.data", error);
    CLEANUP(recording_release)
    struct recording *recording = path ? input_open_recording(&settings->input, path, error) : NULL;
    if (!recording || !selection_prepare(&settings->selection, recording, &filter, error) ||
        !selection_filter_event(&settings->selection, recording, error))
        return failure_status(error);
    CLEANUP(hot_code_free) struct hot_code code;
    hot_code_collect(&code, recording, filter,
                     (struct hot_code_choice){.event = settings->selection.filter.event,
                                              .symbol = settings->symbol,
                                              .least_percent = 100});
    if (!check_wanted(&code, settings->symbol, error))
        return EXIT_FAILED;
    if (!settings->input.stdio && !settings->json && !settings->style.labels_jumps &&
        console_is_interactive()) {
        progress_end();
        if (!terminal_open(console_wants_colour(), error))
            return EXIT_FAILED;
        bool has_shown = browse(settings, &code, filter);
        terminal_close();
        if (has_shown) {
            console_print_health(&code.health);
            return status_of_health(&code.health);
        }
    }
    struct console console;
    console_open(&console, settings->json ? NO_PAGER : WITH_PAGER);
    print(settings, &code, &console.sink);
    return console_close(&console, status_of_health(&code.health), error);
}

static void release(void *settings)
{
    selection_release(&((struct annotate_settings *)settings)->selection);
}

const struct command annotate_command = {
    .name = "annotate",
    .synopsis = "[-i FILE] [SYMBOL]",
    .summary = "Show a function's source lines and instructions, with their shares",
    .options = options,
    .settings_size = sizeof(SETTINGS),
    .operands = SOME_OPERANDS,
    .run = run,
    .release = release};
