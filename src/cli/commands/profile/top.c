/* perfglass top: shows a live profile, full-screen or as repeated text. */
#include "analysis/waits/thread_groups.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs/input.h"
#include "cli/inputs/selection.h"
#include "cli/sampling_options.h"
#include "kernel/events/sample_rate.h"
#include "live/session/live_profile.h"
#include "view/output/health_view.h"
#include "view/terminal/browser.h"

#include <fcntl.h>
#include <unistd.h>

/* The screen's first update comes early, so that it does not stay empty for a whole interval. */
#define FIRST_UPDATE (80 * MILLISECOND)
/* Each update multiplies the weight of the older samples by this, as perf top does. */
#define DECAY (7.0 / 8)
enum { DEFAULT_ENTRIES = 20 };

struct top_settings {
    struct sampling_options sampling;
    struct sample_filter filter;
    struct sort_order order;
    enum syntax syntax;
    enum choice overwrite, children, idle;
    uint64_t delay, iterations, entries;
    uint64_t synthesis_threads; /* It is an upper limit, which our one thread always meets. */
    bool shows_interpreter;
    bool stdio, json, zero, inlines, show_samples, hierarchy, force;
};

#define SETTINGS struct top_settings
static const struct option_spec options[] = {
    OPTIONS_OF(sampling, sampling_option_specs),
    OPTION(SECONDS, "delay", 'd', delay, "SECONDS", "Update this often (default: 1)"),
    OPTION(NUMBER, "iterations", 0, iterations, "N", "Stop after N updates"),
    OPTION(FLAG, "stdio", 0, stdio, NULL, "Print each update as text, even on a terminal"),
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object at the end, as report does"),
    OPTION(FLAG, "interpreter-frames", 0, shows_interpreter, NULL, INTERPRETER_FRAMES_HELP),
    OPTION(NUMBER, "entries", 'E', entries, "N", "Rows in each text update (default: 20)"),
    OPTION(CUSTOM, "sort", 's', order, "KEYS", "Group by these keys, as in report", parse_sort),
    OPTION(FLAG, "hierarchy", 'H', hierarchy, NULL, "Group the rows by the first sort key, then by the next"),
    OPTION(CHOICE, "children", 0, children, NULL, "Sort by time including callees"),
    OPTION(FLAG, "show-nr-samples", 'n', show_samples, NULL, "Show each row's number of samples"),
    OPTION(FLAG, "zero", 'z', zero, NULL,
           "Show only the last interval, instead of letting older samples decay"),
    OPTION(CHOICE, "overwrite", 0, overwrite, NULL,
           "Let the kernel overwrite its ring buffers, and read them once per update"),
    OPTION(CHOICE, "idle", 0, idle, NULL, "With --wall: keep the threads that wait for work (default: yes)"),
    OPTION(FLAG, "inline", 0, inlines, NULL, "Show inlined functions in stacks"),
    OPTION(TEXTS, "comms", 0, filter.comms, "LIST", "Only samples of these commands"),
    OPTION(TEXTS, "dsos", 0, filter.dsos, "LIST", "Only samples in these files"),
    OPTION(CUSTOM, "symbols", 0, filter.symbols, "LIST", "Only samples in these functions", parse_symbols),
    OPTION(CUSTOM, "disassembler-style", 'M', syntax, "SYNTAX",
           "Write x86 instructions in att or intel syntax", parse_syntax),
    OPTION(FLAG, "force", 0, force, NULL, "Trust JIT maps that belong to another user"),
    OPTION_ALWAYS("raw-trace", 0, "Do not apply the print formats of tracepoints (top never does)"),
    OPTION(NUMBER, "num-thread-synthesize", 0, synthesis_threads, "N",
           "Scan /proc with at most N threads (top uses one)"),
    {0},
};

static char *describe_interval(const struct live_profile *live)
{
    return text_format("%s samples/s  dropping %s (%.1f%%)",
                       GROUPED(live->samples * SECOND / MAX(live->interval, 1)), GROUPED(live->dropped),
                       percent_of((double)live->dropped, (double)(live->dropped + live->samples)));
}

static void print_update(const struct top_settings *settings, const struct live_profile *live,
                         const struct report_options *layout, struct sink *sink)
{
    const struct profile *profile = &live->profile;
    AUTO_FREE char *status = describe_interval(live);
    CLEANUP(rows_free) struct rows rows;
    report_build_rows(&rows, profile, layout);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        AUTO_TABLE struct table table = {0};
        report_table(&table, profile, &rows, event, layout, settings->entries ?: DEFAULT_ENTRIES);
        output_fitted(&sink->out, profile->events.items[event].name, SIZE_MAX);
        output_format(&sink->out, ": %s\n", status);
        table_print(&table, sink, sink->columns);
        output_char(&sink->out, '\n');
    }
    sink_flush(sink);
}

/* Call it after the last update. Returns the command's exit status, or 0. */
static int end_command(struct session *session)
{
    int status = run_end_command(&session->run);
    signals_release();
    return status;
}

struct text_state {
    const struct top_settings *settings;
    const struct report_options *layout;
    struct live_profile *live;
    struct sink *sink;
    uint64_t updates;
};

static uint64_t time_until_text_update(void *context)
{
    const struct text_state *state = context;
    return subtract_saturating(state->live->updated + state->settings->delay, clock_now());
}

static enum loop_action update_text(void *context, const struct run_wakeup *wakeup)
{
    struct text_state *state = context;
    if (!wakeup->is_last && time_until_text_update(state))
        return LOOP_CONTINUE;
    bool is_last = ++state->updates == state->settings->iterations || wakeup->is_last;
    if (is_last)
        session_end(&state->live->session);
    live_profile_update(state->live);
    if (!state->settings->json)
        print_update(state->settings, state->live, state->layout, state->sink);
    return is_last || state->sink->failure ? LOOP_STOP : LOOP_CONTINUE;
}

static int run_as_text(const struct top_settings *settings, struct live_profile *live,
                       const struct report_options *layout, struct error *error)
{
    struct console console;
    console_open(&console, NO_PAGER);
    struct text_state state = {.settings = settings, .layout = layout, .live = live, .sink = &console.sink};
    run_add_source(&live->session.run, (struct run_source){.context = &state,
                                                           .service = update_text,
                                                           .longest_sleep = time_until_text_update});
    run_loop(&live->session.run, error);
    int status = end_command(&live->session);
    if (settings->json)
        report_to_json(&live->profile, layout, &(struct json){.sink = &console.sink});
    else
        health_print(&live->profile.health, &console.sink, "");
    return console_close(&console, status, error);
}

struct screen_state {
    struct browser browser;
    struct live_profile *live;
    const struct top_settings *settings;
    struct profile frozen; /* The profile that a paused screen shows. */
    uint64_t next_update, updates;
    bool paused, quits;
    char *status;
};

static void redraw(struct screen_state *state)
{
    AUTO_FREE char *rate = describe_interval(state->live);
    free(state->status);
    state->browser.status = state->status = text_format("  %s%s", rate, state->paused ? "  [paused]" : "");
    browser_rebuild(&state->browser);
    browser_draw(&state->browser);
}

static void take_keys(struct screen_state *state)
{
    struct profile *frozen = &state->frozen;
    for (int key; !state->quits && (key = terminal_key(false)) != KEY_NOTHING;) {
        enum browser_action action = browser_key(&state->browser, key);
        state->quits = action == BROWSER_QUITS;
        if (action == BROWSER_IGNORES && key == 'p') {
            /* Sampling goes on behind a paused screen, which keeps the profile that it shows. */
            state->paused ^= true;
            profile_free(frozen);
            if (state->paused) {
                *frozen = state->live->profile;
                profile_init(&state->live->profile, SAME_FUNCTION);
                state->live->profile.health.lost = frozen->health.lost;
            } else {
                live_profile_update(state->live);
            }
            state->browser.profile = state->paused ? frozen : &state->live->profile;
            redraw(state);
        } else if (action == BROWSER_IGNORES && key == 'z') {
            state->live->decay = state->live->decay > 0 ? 0 : DECAY;
        }
    }
    browser_draw(&state->browser);
}

static uint64_t time_until_screen_update(void *context)
{
    const struct screen_state *state = context;
    return subtract_saturating(state->next_update, clock_now());
}

static enum loop_action service_terminal(void *context, const struct run_wakeup *wakeup)
{
    struct screen_state *state = context;
    const struct top_settings *settings = state->settings;
    bool was_resized = wakeup->signals & SIGNAL_BIT(SIGWINCH), is_due = !time_until_screen_update(state);
    if (was_resized)
        terminal_notice_resize();
    if (is_due) {
        live_profile_update(state->live);
        state->next_update = state->live->updated + settings->delay;
        state->quits = settings->iterations && state->updates++ == settings->iterations;
    }
    if (was_resized || (is_due && !state->paused))
        redraw(state);
    if (wakeup->is_readable)
        take_keys(state);
    return state->quits ? LOOP_STOP : LOOP_CONTINUE;
}

static int run_on_screen(const struct top_settings *settings, struct live_profile *live,
                         const struct report_options *layout, struct error *error)
{
    if (!terminal_open(console_wants_colour(), error))
        return EXIT_FAILED;
    struct code_source code = {
        .machine = live->session.machine, .events = &live->session.set.events, .live = &live->spots};
    struct screen_state state = {
        .browser = {.profile = &live->profile,
                    .layout = *layout,
                    .code = &code,
                    .annotation_style = {.syntax = settings->syntax, .labels_jumps = true},
                    .hides_totals = true,
                    .has_thread_summary = true,
                    .more_help =
                        "p                      pause\n"
                        "z                      let old samples decay, or show only the last interval\n"},
        .live = live,
        .settings = settings,
        .next_update = clock_now() + FIRST_UPDATE};
    static const int keyboard = STDIN_FILENO;
    live_profile_update(live);
    redraw(&state);
    run_add_source(&live->session.run, (struct run_source){.context = &state,
                                                           .service = service_terminal,
                                                           .descriptor = &keyboard,
                                                           .longest_sleep = time_until_screen_update});
    run_loop(&live->session.run, error);
    terminal_close();
    browser_free(&state.browser);
    profile_free(&state.frozen);
    free(state.status);
    live_profile_update(live);
    console_print_health(&live->profile.health);
    return end_command(&live->session);
}

static double choose_decay(const struct top_settings *settings)
{
    if (settings->zero)
        return 0;
    /* JSON is printed once, at the end, and covers the whole run. */
    return settings->json ? 1 : DECAY;
}

static int run(void *argument, char **command, struct error *error)
{
    struct top_settings *settings = argument;
    bool on_screen = !settings->stdio && !settings->json && console_is_interactive();
    struct report_options layout = {.order = settings->order,
                                    .children = settings->children == CHOICE_YES,
                                    .total_after_self = settings->children != CHOICE_YES,
                                    .show_samples = settings->show_samples,
                                    .hierarchy = settings->hierarchy && !settings->json};
    if (!layout.order.count)
        sort_order_parse(settings->sampling.wall ? "comm,wait,symbol" : "dso,symbol", &layout.order, error);
    if (!settings->sampling.wall &&
        (sort_order_context_fields(&layout.order) & WALL_FIELDS || settings->idle == CHOICE_NO)) {
        (void)FAIL_USAGE(error, "--no-idle and the sort keys state, wait and waker need --wall");
        return EXIT_USAGE;
    }
    if (sort_order_has(&layout.order, SORT_PARENT)) {
        (void)FAIL_USAGE(error, "--sort parent is only for report");
        return EXIT_USAGE;
    }
    if (sort_order_has(&layout.order, SORT_TIME)) {
        (void)FAIL_USAGE(error,
                         "--sort time needs a recording; to see each interval by itself, use top --zero");
        return EXIT_USAGE;
    }
    settings->delay = settings->delay ?: SECOND;
    settings->sampling.overwrite = settings->overwrite == CHOICE_YES;
    settings->sampling.sample_cpu = sort_order_has(&layout.order, SORT_CPU);
    sampling_set_defaults(&settings->sampling);
    CLEANUP(live_profile_close)
    struct live_profile live = {
        .options = {.context_fields = sort_order_context_fields(&layout.order) |
                                      (on_screen ? BY_COMM | BY_PID | BY_TID : 0),
                    .filter = sample_filter_is_empty(&settings->filter) ? NULL : &settings->filter,
                    .no_inlines = !settings->inlines,
                    .wall_fields = on_screen ? THREAD_GROUP_FIELDS : 0,
                    .drops_idle = settings->idle == CHOICE_NO},
        .shows_interpreter = settings->shows_interpreter,
        .trusts_any_owner = settings->force,
        .keeps_spots = on_screen,
        .decay = choose_decay(settings)};
    /* The command's output would overwrite the full-screen view, so it is discarded. */
    AUTO_CLOSE int nowhere = on_screen ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    int command_output = settings->json ? STDERR_FILENO : nowhere;
    if (!live_profile_open(&live, &settings->sampling, *command ? command : NULL, command_output, error))
        return status_of_failed_run(live.session.run.workload.status, error);
    vector_each(note, &live.session.notes)
        console_remark("%s", *note);
    int64_t first_rate_limit = sample_rate_limit();
    int status = on_screen ? run_on_screen(settings, &live, &layout, error)
                           : run_as_text(settings, &live, &layout, error);
    AUTO_FREE char *rate_drop = sample_rate_describe_drop(first_rate_limit);
    if (rate_drop)
        console_remark("%s", rate_drop);
    return status;
}

static void release(void *settings)
{
    sampling_options_free(&((struct top_settings *)settings)->sampling);
    sample_filter_free(&((struct top_settings *)settings)->filter);
}

const struct command top_command = {.name = "top",
                                    .synopsis = "[OPTIONS] [-- COMMAND...]",
                                    .summary =
                                        "Show a live profile of the system, of processes or of a command",
                                    .options = options,
                                    .settings_size = sizeof(SETTINGS),
                                    .operands = COMMAND_OPERANDS,
                                    .run = run,
                                    .release = release};
