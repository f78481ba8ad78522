#include "cli/sampling_options.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/conventions.h"

#define SETTINGS struct target_options
const struct option_spec target_option_specs[] = {
    OPTION(NUMBERS, "pid", 'p', pids, "LIST", "Measure these processes"),
    OPTION(NUMBERS, "tid", 't', tids, "LIST", "Measure these threads"),
    OPTION(TEXT, "uid", 'u', user, "USER", "Measure this user's processes"),
    OPTION(FLAG, "all-cpus", 'a', all_cpus, NULL, "Measure the whole system"),
    OPTION(NUMBERS, "cpu", 'C', cpus, "LIST", "Measure these CPUs"),
    OPTION(TEXT, "cgroup", 'G', cgroup, "NAME", "Measure this cgroup, on all CPUs"),
    {0},
};
#undef SETTINGS

bool parse_events_option(void *specs, const char *text, struct error *error)
{
    return event_specs_parse(text, specs, error);
}

bool parse_delay(void *member, const char *text, struct error *error)
{
    *(int64_t *)member = -1;
    /* Older versions of JMH pass "-D 1" as one argument. */
    text += strspn(text, " ");
    return text_equal(text, "-1") || text_to_duration(text, MILLISECOND, member) ||
           FAIL_USAGE(error, "-D %s: expected milliseconds, or -1 to wait for --control", text);
}

static bool parse_frequency(void *member, const char *text, struct error *error)
{
    uint64_t *frequency = member;
    *frequency = UINT64_MAX;
    return text_equal(text, "max") || (text_to_number(text, frequency) && *frequency) ||
           FAIL_USAGE(error, "-F %s: expected a number of samples per second, or max", text);
}

static bool parse_ring_sizes(void *options, const char *text, struct error *error)
{
    return ring_sizes_parse(text, options, error);
}

bool parse_call_graph(void *member, const char *text, struct error *error)
{
    struct sampling_options *options = member;
    options->stacks_chosen = true;
    return stack_choice_parse(text, &options->stacks, error);
}

#define SETTINGS struct sampling_options
const struct option_spec sampling_rate_specs[] = {
    OPTION(CUSTOM, "freq", 'F', frequency, "HZ", "Samples per second, or max (default: 999; for Python, 99)",
           parse_frequency),
    {.type = OPTION_CUSTOM,
     .name = "mmap-pages",
     .letter = 'm',
     .offset = 0,
     .value_name = "PAGES[,AUX]",
     .help = "Size of each CPU's ring buffer, in pages or with a unit such as 16M",
     .parse = parse_ring_sizes},
    OPTION(FLAG, NULL, 'g', stacks_chosen, NULL, "Record call stacks (the default, except for tracepoints)"),
    {.type = OPTION_CUSTOM,
     .name = "call-graph",
     .letter = 0,
     .offset = 0,
     .value_name = "METHOD",
     .help = "How to get stacks: dwarf[,BYTES] (the default), fp[,DEPTH], lbr or none",
     .parse = parse_call_graph},
    OPTION(FLAG, "no-node-flags", 0, no_node_flags, NULL,
           "Leave the NODE_OPTIONS of a launched node, npm or npx alone"),
    OPTION(FLAG, "no-python-frames", 0, no_python_frames, NULL,
           "Record Python as a native program, without its functions"),
    OPTION(FLAG, "wall", 0, wall, NULL, "Also record where each thread waits, for a profile of elapsed time"),
    OPTION(FLAG, "off-cpu", 0, wall, NULL, "The same as --wall"),
    {0},
};

const struct option_spec sampling_option_specs[] = {
    OPTION(CUSTOM, "event", 'e', events, "EVENTS",
           "The events to sample (default: cycles, or cpu-clock without a PMU)", parse_events_option),
    {.type = OPTION_GROUP, .group = sampling_rate_specs},
    OPTION(NUMBER, "count", 'c', period, "N", "Sample every N events instead of at a frequency"),
    OPTIONS_OF(target, target_option_specs),
    {0},
};

bool target_is_given(const struct target_options *target, char **command, const char *verb,
                     struct error *error)
{
    return *command || target_options_name_anything(target) ||
           FAIL_USAGE(error, "%s what? Give a command after --, or -p PID, or -a for the whole system", verb);
}

void sampling_set_defaults(struct sampling_options *options)
{
    options->no_node_flags |= !conventions()->adds_flags_for_node;
    bool needs_own_clock = false;
    vector_each(spec, &options->events)
        needs_own_clock |= spec->has_own_ring;
    if (options->has_clock || needs_own_clock)
        return;
    options->has_clock = true;
    options->clock = CLOCK_MONOTONIC;
}

static void announce(void *context, struct recorder *recorder)
{
    const struct session *session = &recorder->session;
    const struct sampling_options *options = session->options;
    const struct event_spec *first = options->events.items;
    AUTO_OUTPUT struct output line = {0};
    output_format(&line, "%s %s", first->has_own_ring ? "Tracing" : "Sampling",
                  session->set.events.list.items[0]->profile_name);
    size_t profiles = 0;
    for (size_t i = 0; i < options->events.count; i++)
        profiles += session->set.events.list.items[i]->profile_index == i;
    if (profiles > 1)
        output_format(&line, " and %zu more", profiles - 1);
    if (first->attr.freq)
        output_format(&line, " at %s Hz", GROUPED(first->attr.sample_freq));
    else if (first->attr.sample_period > 1)
        output_format(&line, " every %s %s", GROUPED(first->attr.sample_period),
                      attr_is_clock(&first->attr) ? "ns" : "events");
    if (options->default_event == DEFAULT_CLOCK)
        output_text(&line, " (there is no PMU to count cycles)");
    if (options->wall)
        output_text(&line, ", and recording waits");
    output_text(&line, session->run.workload.pid ? "." : "; press Ctrl-C to stop.");
    console_remark("%s", output_string(&line));
    vector_each(note, &session->notes)
        console_remark("%s", *note);
}

static void remark(void *context, const char *text)
{
    console_remark("%s", text);
}

void recorder_set_defaults(struct recorder_options *recorder, bool quiet)
{
    recorder->output = recorder->output ?: "perf.data";
    sampling_set_defaults(&recorder->sampling);
    recorder->on_remark = remark;
    recorder->on_start = quiet ? NULL : announce;
}

int status_of_failed_run(int command_status, const struct error *error)
{
    return command_status == 126 || command_status == 127 ? command_status : failure_status(error);
}
