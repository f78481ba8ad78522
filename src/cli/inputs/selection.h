/* The options that choose which samples are used, and how their stacks and Intel PT traces are read. */
#pragma once

#include "binary/instruction.h"
#include "cli/options.h"
#include "kernel/events/event_spec.h"
#include "model/filter.h"
#include "trace/pt/itrace.h"
#include "trace/pt/trace.h"

struct selection_settings {
    struct sample_filter filter;
    const char *event; /* or NULL */
    enum choice idle;
    enum choice inlines;
    uint64_t max_stack;
    bool command_lines, source_text;
    struct itrace_options itrace;
};

extern const struct option_spec selection_options[];
/*
 * The three parts of selection_options. annotate needs no stack options, and diff follows perf diff in using
 * other letters for --comms and --cpu.
 */
extern const struct option_spec comm_and_cpu_options[], filter_options[], stack_options[];

/* --event and --no-idle. They are not in selection_options, since flame has an --event of its own. */
extern const struct option_spec event_options[], idle_options[];
/* --source, for the commands that write the profile page. */
extern const struct option_spec source_options[];

/* Whether `wanted`, the value of --event, names this event. It may leave out the modifiers. */
bool event_name_matches(const char *wanted, const char *name);
/* For a command that reads single samples: restricts the filter to the event that --event names. */
bool selection_filter_event(struct selection_settings *settings, const struct recording *recording,
                            struct error *error);
/* Sets the error for a value of --event that is none of `names`, and returns false. */
bool selection_refuse_event(const char *wanted, const char *names, struct error *error);
/* Appends a comma-separated list of function names to a text_list. The names may hold commas of their own. */
bool parse_symbols(void *member, const char *list, struct error *error);
/* The value of -M, into an enum syntax. */
bool parse_syntax(void *syntax, const char *text, struct error *error);
bool parse_sort(void *order, const char *text, struct error *error);
bool parse_percent(void *percent, const char *text, struct error *error);
/*
 * Opens the recording's Intel PT trace if --itrace asks for it, or if there is one that this build can
 * decode. Otherwise, and with --no-itrace, it succeeds with `*trace` set to NULL.
 */
bool selection_open_trace(const struct selection_settings *settings, struct recording *recording,
                          struct pt_trace **trace, struct error *error);
/* Applies --time and --command-lines to this recording. Sets `*filter` to NULL if no filter was given. */
bool selection_prepare(struct selection_settings *settings, const struct recording *recording,
                       const struct sample_filter **filter, struct error *error);
/* The options that leave samples or frames out, as they would be typed; NULL if there is none. Free it. */
char *selection_describe(const struct selection_settings *settings);
/* The title of a picture, followed by those options. Free it. */
char *selection_title(const struct selection_settings *settings, const char *title);
void selection_release(struct selection_settings *settings);
