/* perfglass record: samples a command, running processes or the whole system into a perf.data file. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/conventions.h"
#include "cli/sampling_options.h"

struct record_settings {
    struct recorder_options recorder;
    enum choice overwrite, locks;
    bool quiet;
};

static bool parse_compression(void *member, const char *text, struct error *error)
{
    uint64_t level = 1;
    if (text && (!text_to_number(text + (*text == '='), &level) || level < 1 || level > 22))
        return FAIL_USAGE(error, "-z: the level must be between 1 and 22");
    *(int *)member = (int)level;
    return true;
}

static bool parse_clock(void *member, const char *text, struct error *error)
{
    struct sampling_options *options = member;
    options->has_clock = true;
    return clock_parse(text, &options->clock, error);
}

static bool parse_branches(void *member, const char *text, struct error *error)
{
    return branch_filter_parse(text ?: "any", member, error);
}

static bool parse_switch_cause(struct recorder_options *options, const char *word)
{
    if (text_equal(word, "signal"))
        return true;
    bool is_size = strchr("BKMG", word[strlen(word) - 1]);
    return is_size ? text_to_size(word, &options->switch_size)
                   : text_to_duration(word, SECOND, &options->switch_time);
}

static bool parse_switch(void *member, const char *text, struct error *error)
{
    struct recorder_options *options = member;
    CLEANUP(text_list_free) text_list words = {0};
    text_split(text ?: "", ",", &words);
    options->switches = true;
    vector_each(word, &words)
        if (!parse_switch_cause(options, *word))
            return FAIL_USAGE(
                error, "--switch-output=%s: expected signal, a size such as 100M, or a time such as 30s",
                text);
    return true;
}

static bool parse_largest_size(void *member, const char *text, struct error *error)
{
    return text_to_size(text, member) ||
           FAIL_USAGE(error, "--max-size %s: expected a size such as 100M", text);
}

static bool parse_registers(void *member, const char *text, struct error *error)
{
    struct sampling_options *options = member;
    options->registers = true;
    return register_mask_parse(text, &options->register_mask, error);
}

/*
 * perf takes an optional "e", for a snapshot at exit, and then a size. We always make that snapshot, so the
 * "e" is skipped.
 */
static bool parse_snapshot(void *member, const char *text, struct error *error)
{
    struct sampling_options *options = member;
    const char *size = text ? text + strspn(text, "=e") : "";
    uint64_t bytes = 0;
    options->trace_snapshots = true;
    if (*size && !text_to_size(size, &bytes))
        return FAIL_USAGE(error, "--snapshot=%s: expected a size such as 4M", text);
    AUTO_FREE char *in_bytes = text_format(",%lluB", (unsigned long long)bytes);
    return !*size || ring_sizes_parse(in_bytes, options, error);
}

static bool parse_filter(void *member, const char *text, struct error *error)
{
    event_specs *specs = member;
    if (!specs->count)
        return FAIL_USAGE(error, "--filter must come after the -e that it applies to");
    for (struct event_spec *spec = vector_last(specs); spec >= specs->items && !spec->filter; spec--) {
        spec->filter = text_copy(text);
        if (!spec->from_pattern || spec == specs->items || !spec[-1].from_pattern)
            break;
    }
    return true;
}

#define SETTINGS struct record_settings
static const struct option_spec options[] = {
    OPTION(TEXT, "output", 'o', recorder.output, "FILE", "Write here (default: perf.data), or - for a pipe"),
    OPTIONS_OF(recorder.sampling, sampling_option_specs),
    OPTION(FLAG, "no-inherit", 'i', recorder.sampling.target.no_inherit, NULL,
           "Do not follow new children and threads"),
    OPTION(FLAG, "all-user", 0, recorder.sampling.only_user, NULL, "Sample every event in user space only"),
    OPTION(FLAG, "all-kernel", 0, recorder.sampling.only_kernel, NULL,
           "Sample every event in the kernel only"),
    OPTION(FLAG, "strict-freq", 0, recorder.sampling.has_strict_frequency, NULL,
           "Fail if the kernel does not allow the frequency, instead of lowering it"),
    OPTION(CUSTOM, "max-size", 0, recorder.largest_size, "SIZE",
           "Stop when the file has this size, such as 100M", parse_largest_size),
    OPTION(FLAG, "keep-stacks", 0, recorder.sampling.keep_stacks, NULL,
           "Store raw stacks, as perf does, instead of unwinding them"),
    OPTION(CUSTOM, "filter", 0, recorder.sampling.events, "TEXT",
           "A tracepoint filter or Intel PT address filter, for the preceding -e", parse_filter),
    OPTION(CUSTOM, "compression-level", 'z', recorder.compression_level, "[=LEVEL]", "Compress with zstd",
           parse_compression),
    OPTION(CUSTOM, "clockid", 'k', recorder.sampling, "CLOCK",
           "Take timestamps from this clock (default: monotonic)", parse_clock),
    OPTION(CUSTOM, "delay", 'D', recorder.delay, "MS",
           "Start sampling after this delay; -1 waits for enable on --control", parse_delay),
    OPTION(FLAG, "data", 'd', recorder.sampling.data_addresses, NULL, "Record data addresses"),
    OPTION(FLAG, "phys-data", 0, recorder.sampling.physical_addresses, NULL,
           "Record physical data addresses"),
    OPTION(FLAG, "weight", 'W', recorder.sampling.weights, NULL,
           "Record each sample's weight, such as a latency"),
    OPTION(CUSTOM, "user-regs", 0, recorder.sampling, "[=LIST]",
           "Record all user registers, or these, such as ax,sp", parse_registers),
    OPTION(CUSTOM, "branch-any", 'b', recorder.sampling.branch_filter, NULL, "Record the last branches",
           parse_branches),
    OPTION(CUSTOM, "branch-filter", 'j', recorder.sampling.branch_filter, "KINDS",
           "Record the last branches of these kinds", parse_branches),
    OPTION(CHOICE, "locks", 0, locks, NULL,
           "With --wall, trace the holders of contended locks (default: yes)"),
    OPTION(FLAG, "sample-cpu", 0, recorder.sampling.sample_cpu, NULL, "Record each sample's CPU"),
    OPTION(FLAG, "switch-events", 0, recorder.sampling.switch_events, NULL, "Record context switches"),
    OPTION(CHOICE, "overwrite", 0, overwrite, NULL,
           "Flight recorder: keep the latest samples, write them on SIGUSR2 and at exit"),
    OPTION(CUSTOM, "snapshot", 'S', recorder.sampling, "[=SIZE]",
           "Intel PT: keep the latest trace, write it on SIGUSR2 and at exit", parse_snapshot),
    OPTION(FLAG, "per-thread", 0, recorder.sampling.trace_per_thread, NULL,
           "Intel PT: trace each thread instead of each CPU; children are not followed"),
    OPTION(CUSTOM, "switch-output", 0, recorder, "[=WHEN]",
           "Begin a new file on SIGUSR2, or also at a size (100M) or time (30s)", parse_switch),
    OPTION(NUMBER, "switch-max-files", 0, recorder.most_files, "N",
           "With --switch-output, keep only this run's newest N files"),
    OPTION(TEXT, "control", 0, recorder.control, "CHANNEL",
           "Take commands from fifo:CTL[,ACK] or fd:CTL[,ACK]: enable, disable, snapshot, stop, ping"),
    OPTION(FLAG, "quiet", 'q', quiet, NULL, "Print only errors"),
    OPTION_ALWAYS("buildid-mmap", 0, "As in perf; mappings carry build ids wherever the kernel gives them"),
    OPTION_ALWAYS("no-buildid", 'B', "As in perf; perfglass never searches the samples for build ids"),
    OPTION_ALWAYS("no-buildid-cache", 'N', "As in perf; perfglass never writes to ~/.debug"),
    OPTION_ALWAYS("no-bpf-event", 0, "As in perf; perfglass never records BPF program details"),
    {.type = OPTION_ACCEPTED,
     .name = "aio",
     .value_name = "[=N]",
     .help = "Ignored; perfglass chooses how it writes"},
    OPTION_ALWAYS("stat", 's', "As in perf; each thread's CPU time is always recorded, for report --tasks"),
    OPTION_ALWAYS("timestamp", 'T', "As in perf; samples always have a time"),
    OPTION_ALWAYS("verbose", 'v',
                  "As in perf; perfglass always says what it records, and why anything failed"),
    {0},
};

static void describe_trace(const struct recorder *recorder, const struct recording_file *file)
{
    console_remark("Wrote %.2f MB of trace and %s sample%s to %s.", (double)recorder->trace.written / 1e6,
                   GROUPED(file->tally.samples.samples), PLURAL(file->tally.samples.samples),
                   file->destination.path);
    if (recorder->session.tally.truncated_aux)
        console_remark(
            "The trace overflowed its buffer %s time%s. Record with a larger -m ,PAGES, or with --snapshot.",
            GROUPED(recorder->session.tally.truncated_aux), PLURAL(recorder->session.tally.truncated_aux));
    if (recorder->session.set.kernel_refused)
        console_remark("This user may not trace the kernel, so the trace covers only user space.");
}

static void describe_as_perf(const struct recorder *recorder, const struct recording_file *file)
{
    if (recorder->options->switches)
        console_remark("[ perf record: Dump %s ]", file->destination.path);
    if (recorder->ending)
        console_remark("[ perf record: Captured and wrote %.3f MB %s (%llu samples) ]",
                       (double)file->writer.data_size / (1 << 20), file->destination.path,
                       (unsigned long long)file->tally.samples.samples);
}

static void describe_samples(const struct recorder *recorder, const struct recording_file *file)
{
    AUTO_FREE char *waits = text_format(" and %s wait%s", GROUPED(file->waits), PLURAL(file->waits));
    console_remark(
        "Wrote %s sample%s%s to %s (%.2f MB%s%s).", GROUPED(file->tally.samples.samples),
        PLURAL(file->tally.samples.samples), recorder->session.waits ? waits : "", file->destination.path,
        (double)file->writer.data_size / 1e6, recorder->is_flight_recorder ? ", the last " : "",
        recorder->is_flight_recorder ? DURATION(subtract_saturating(file->last_time, file->first_time)) : "");
}

static void describe_file(void *context, struct recorder *recorder, struct recording_file *file)
{
    if (recorder->trace.session) {
        describe_trace(recorder, file);
        return;
    }
    (conventions()->record_has_perf_messages ? describe_as_perf : describe_samples)(recorder, file);
    /*
     * The health needs the samples' symbols. Looking them up while the recording goes on would leave the ring
     * buffers undrained.
     */
    if (!recorder->ending)
        return;
    CLEANUP(health_free) struct health health = recording_file_health(file, recorder->session.machine);
    wait_source_check(recorder->session.waits, &health);
    console_print_health(&health);
}

static void follow_conventions(struct recorder_options *recorder)
{
    struct sampling_options *sampling = &recorder->sampling;
    bool asks_for_stacks = sampling->stacks_chosen || sampling->keep_stacks || sampling->wall;
    if (!asks_for_stacks && !conventions()->record_adds_stacks)
        sampling->stacks.method = STACKS_NONE;
    sampling->default_frequency = conventions()->record_frequency;
    recorder->stamps_finished_files = conventions()->record_stamps_finished_files;
}

static int run(void *argument, char **command, struct error *error)
{
    struct record_settings *settings = argument;
    struct recorder_options *recorder = &settings->recorder;
    if (!target_is_given(&recorder->sampling.target, command, "record", error))
        return EXIT_USAGE;
    recorder->sampling.overwrite = settings->overwrite == CHOICE_YES;
    recorder->sampling.traces_locks = settings->locks != CHOICE_NO;
    follow_conventions(recorder);
    recorder_set_defaults(recorder, settings->quiet);
    recorder->on_file = settings->quiet ? NULL : describe_file;
    recorder->tracks_health = !settings->quiet;
    int status = 0;
    if (recorder_run(recorder, *command ? command : NULL, &status, error)) {
        *error = (struct error){0};
        return status;
    }
    return status_of_failed_run(status, error);
}

static void release(void *settings)
{
    sampling_options_free(&((struct record_settings *)settings)->recorder.sampling);
}

const struct command record_command = {.name = "record",
                                       .synopsis = "[OPTIONS] [--] [COMMAND...]",
                                       .summary = "Sample a command, processes or the system into perf.data",
                                       .options = options,
                                       .settings_size = sizeof(SETTINGS),
                                       .operands = COMMAND_OPERANDS,
                                       .run = run,
                                       .release = release};
