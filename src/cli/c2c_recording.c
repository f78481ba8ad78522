#include "cli/c2c_recording.h"

#include "base/text.h"
#include "binary/code.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/sampling_options.h"
#include "kernel/events/refusal.h"
#include "kernel/events/watchpoints.h"
#include "live/sharing/line_watcher.h"
#include "live/sharing/report_inputs.h"

/* At TIMER_FREQUENCY, the samples and the watchpoints together cost under 3% of the CPU time. */
enum { TIMER_FREQUENCY = 999, HARDWARE_FREQUENCY = 4000, TIMER_RING_SIZE = 256 << 10 };

static bool parse_source(void *member, const char *text, struct error *error)
{
    static const char *const names[] = {"auto", "hardware", "timer"};
    int index = TEXT_INDEX(text, names);
    *(enum sample_source *)member = MAX(index, 0);
    return index >= 0 || FAIL_USAGE(error, "--source %s: expected auto, hardware or timer", text);
}

bool parse_memory_operations(void *member, const char *text, struct error *error)
{
    CLEANUP(text_list_free) text_list names = {0};
    text_split(text, ",", &names);
    bool loads = text_list_has(&names, "load"), stores = text_list_has(&names, "store");
    *(struct memory_operations *)member =
        (struct memory_operations){.skips_loads = !loads, .skips_stores = !stores};
    return (names.count && names.count == (size_t)loads + stores) ||
           FAIL_USAGE(error, "--type %s: expected load, store or load,store", text);
}

#define SETTINGS struct c2c_record_settings
const struct option_spec memory_sampling_options[] = {
    OPTION(TEXT, "output", 'o', recorder.output, "FILE", "Write the recording here (default: perf.data)"),
    OPTION(CUSTOM, "source", 0, source, "WHICH",
           "Take samples from hardware or timer (default: hardware, if available)", parse_source),
    OPTION(NUMBER, "ldlat", 'l', memory.least_latency, "CYCLES",
           "Sample only loads that take at least this long (default: 30)"),
    OPTION(FLAG, "all-user", 'u', memory.only_user, NULL, "Sample only user space"),
    OPTION(FLAG, "all-kernel", 'k', memory.only_kernel, NULL, "Sample only the kernel"),
    OPTION(NUMBER, "freq", 'F', recorder.sampling.frequency, "HZ",
           "Samples per second (default: 4000; timer: 999)"),
    OPTION(NUMBER, "count", 'c', recorder.sampling.period, "N",
           "Sample every N events instead of at a frequency"),
    OPTION(FLAG, NULL, 'g', recorder.sampling.stacks_chosen, NULL,
           "Record call stacks, to show who called the code"),
    OPTION(CUSTOM, "call-graph", 0, recorder.sampling, "METHOD",
           "The same, by this method: dwarf[,BYTES] (as -g), fp[,DEPTH], lbr or none", parse_call_graph),
    OPTION(FLAG, "all-cpus", 'a', recorder.sampling.target.all_cpus, NULL, "Measure the whole system"),
    OPTION(NUMBERS, "cpu", 'C', recorder.sampling.target.cpus, "LIST", "Measure these CPUs"),
    OPTION(FLAG, "list-events", 0, lists_events, NULL, "Print the memory events that sysfs offers, and exit"),
    OPTION(FLAG, "quiet", 'q', quiet, NULL, "Print no progress"),
    {0},
};

const struct option_spec c2c_record_options[] = {
    {.type = OPTION_GROUP, .group = memory_sampling_options},
    OPTION(NUMBERS, "pid", 'p', recorder.sampling.target.pids, "LIST", "Measure these processes"),
    OPTION(NUMBERS, "tid", 't', recorder.sampling.target.tids, "LIST", "Measure these threads"),
    OPTION_ALWAYS("phys-data", 0, "As in perf; physical addresses are recorded wherever that is allowed"),
    {0},
};

static bool use_hardware(struct c2c_record_settings *settings, const text_list *events, struct error *error)
{
    struct sampling_options *sampling = &settings->recorder.sampling;
    vector_each(event, events)
        if (!event_specs_parse(*event, &sampling->events, error))
            return false;
    vector_each(spec, &sampling->events)
        spec->physical_is_optional = true;
    sampling->data_addresses = sampling->physical_addresses = sampling->weights = true;
    if (!sampling->frequency && !sampling->period)
        sampling->frequency = HARDWARE_FREQUENCY;
    return true;
}

static bool use_timer(struct c2c_record_settings *settings, struct error *error)
{
    struct sampling_options *sampling = &settings->recorder.sampling;
    if (!code_can_decode(OWN_ELF_MACHINE))
        console_remark(
            "This build has no disassembler, so it sets no watchpoints and cannot report timer samples. "
            "Read the recording with a build that has Zydis.");
    sampling->registers = sampling->data_mappings = true;
    if (!sampling->frequency && !sampling->period)
        sampling->frequency = TIMER_FREQUENCY;
    /* Small ring buffers leave enough of the locked-memory limit for those of the watchpoints. */
    sampling->ring_size =
        sampling->frequency == TIMER_FREQUENCY && !sampling->stacks_chosen ? TIMER_RING_SIZE : 0;
    sampling->spare_locked_size = watchpoints_locked_size();
    return event_specs_parse("cpu-clock:u", &sampling->events, error);
}

/* The option with which the user ruled out timer samples, or NULL. */
static const char *option_that_needs_hardware(const struct c2c_record_settings *settings)
{
    if (settings->memory.least_latency)
        return "--ldlat";
    if (settings->memory.only_kernel && !settings->memory.only_user)
        return "-k";
    return settings->source == SOURCE_HARDWARE ? "--source hardware" : NULL;
}

static bool choose_events(struct c2c_record_settings *settings, struct error *error)
{
    const char *hardware_option = option_that_needs_hardware(settings);
    if (settings->source == SOURCE_TIMER)
        return hardware_option
                   ? FAIL_USAGE(error, "--ldlat and -k are for hardware samples, not for --source timer")
                   : use_timer(settings, error);
    const struct target_options *target = &settings->recorder.sampling.target;
    struct memory_event_use use = {.system_wide = target->all_cpus || target->cpus.count,
                                   .trusts_old_kernel = settings->source == SOURCE_HARDWARE};
    CLEANUP(text_list_free) text_list events = {0};
    struct error obstacle = {0};
    bool chosen = memory_events_choose(&settings->memory, &events, &obstacle);
    if (chosen && memory_events_check(&events, use, &obstacle))
        return use_hardware(settings, &events, error);
    if (hardware_option) {
        error_set(error, "%s needs hardware samples: %s", hardware_option, obstacle.message);
        return REMEDY(error, "%s",
                      *obstacle.remedy ? obstacle.remedy
                                       : "Without that option, c2c uses timer samples of user space.");
    }
    if (!use_timer(settings, error)) {
        error_set(error, "%s, and %s", obstacle.message, error->message);
        return false;
    }
    /* If no event at all may be opened, the recorder is about to say so. */
    if (events_check_allowed(&(struct error){0}) && (!settings->quiet || events.count || !chosen))
        console_remark("Using timer samples: %s.%s%s", obstacle.message, *obstacle.remedy ? " " : "",
                       obstacle.remedy);
    return true;
}

int c2c_list_events(const struct c2c_record_settings *settings, struct error *error)
{
    CLEANUP(text_list_free) text_list events = {0};
    CLEANUP(event_specs_free) event_specs specs = {0};
    if (!memory_events_choose(&settings->memory, &events, error))
        return EXIT_FAILED;
    vector_each(event, &events)
        if (!event_specs_parse(*event, &specs, error))
            return EXIT_FAILED;
    struct console console;
    console_open(&console, NO_PAGER);
    vector_each(spec, &specs)
        output_format(&console.sink.out, "%s type=%u config=0x%llx config1=0x%llx leader=%zu\n", spec->name,
                      spec->attr.type, spec->attr.config, spec->attr.config1, spec->leader);
    if (!specs.count)
        console_remark("This machine has no memory events; c2c uses timer samples.");
    return console_close(&console, EXIT_DONE, error);
}

static void describe_file(void *context, struct recorder *recorder, struct recording_file *file)
{
    console_remark("Wrote %s sample%s to %s.", GROUPED(file->tally.samples.samples),
                   PLURAL(file->tally.samples.samples), file->destination.path);
}

bool c2c_make_recording(struct c2c_record_settings *settings, char **command, int *status,
                        struct error *error)
{
    struct recorder_options *recorder = &settings->recorder;
    bool ready = target_is_given(&recorder->sampling.target, command, "record", error) &&
                 choose_events(settings, error);
    if (!recorder->sampling.stacks_chosen)
        recorder->sampling.stacks.method = STACKS_NONE;
    recorder->on_finishing = report_inputs_add;
    recorder->sampling.sample_cpu = true;
    recorder->sampling.no_node_flags = recorder->sampling.no_python_frames = true;
    recorder_set_defaults(recorder, settings->quiet);
    recorder->on_file = settings->quiet ? NULL : describe_file;
    struct line_watcher *watcher = recorder->sampling.registers && code_can_decode(OWN_ELF_MACHINE)
                                       ? line_watcher_attach(recorder)
                                       : NULL;
    bool recorded = ready && recorder_run(recorder, *command ? command : NULL, status, error);
    line_watcher_free(watcher);
    if (recorded)
        *error = (struct error){0};
    else
        *status = status_of_failed_run(*status, error);
    return recorded;
}

int c2c_run_recording(void *argument, char **command, struct error *error)
{
    struct c2c_record_settings *settings = argument;
    int status = 0;
    if (settings->lists_events)
        return c2c_list_events(settings, error);
    c2c_make_recording(settings, command, &status, error);
    return status;
}

void c2c_release_recording(void *settings)
{
    sampling_options_free(&((struct c2c_record_settings *)settings)->recorder.sampling);
}
