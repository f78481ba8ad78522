#include "live/jitter/jitter_snapshot.h"

#include "kernel/events/intel_pt.h"
#include "kernel/ftrace/tracing.h"
#include "live/record/recorder.h"
#include "trace/pt/trace.h"

static bool choose_events(const struct jitter_run *run, event_specs *events, struct error *error)
{
    /* In addition to the probes, these show which function a timer, an IPI or a worker runs. */
    static const char *const details[] = {"timer:hrtimer_expire_entry", "timer:timer_expire_entry",
                                          "csd:csd_function_entry", "workqueue:workqueue_execute_start",
                                          "sched:sched_waking"};
    if (pt_is_decodable() && event_is_available(INTEL_PT "//u", false, true))
        return event_specs_parse(INTEL_PT "//", events, error);
    if (!run->watches[0].probes.descriptors.count)
        return event_specs_parse("page-faults/period=1/", events, error);
    vector_each(name, &run->probes.names)
        if (!event_specs_parse(*name, events, error))
            return false;
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (tracing_event_id(details[i]) >= 0 && !event_specs_parse(details[i], events, error))
            return false;
    return true;
}

static void start(void *context, struct recorder *recorder)
{
    jitter_run_go(context);
}

static uint64_t poll_spinners(void *context, struct recorder *recorder)
{
    struct jitter_run *run = context;
    return atomic_load(&run->options->plan.caught) ? 0 : jitter_run_poll(run);
}

/* The spinners are stopped before the file is finished, since that work would cause gaps. */
static void finish(void *context, struct recorder *recorder, struct recording_file *file)
{
    struct jitter_run *run = context;
    if (recorder->ending)
        jitter_run_end(run);
}

char *jitter_run_with_snapshot(struct jitter_run *run, event_specs *events, const char *path,
                               struct error *error)
{
    struct recorder_options recorder = {
        .sampling = {.events = *events,
                     .stacks = {.method = STACKS_NONE},
                     .stacks_chosen = true,
                     .overwrite = true,
                     .sample_cpu = true,
                     .has_clock = true,
                     .clock = CLOCK_MONOTONIC,
                     .switch_events = !run->watches[0].probes.descriptors.count},
        .output = path,
        .context = run,
        .on_start = start,
        .on_poll = poll_spinners,
        .on_finishing = finish};
    struct sampling_options *sampling = &recorder.sampling;
    *events = (event_specs){0};
    for (const struct watch *watch = run->watches; watch < run->watches + run->watch_count; watch++) {
        vector_push(&sampling->target.cpus, watch->spinner.cpu);
        if (!run->options->all_tasks)
            vector_push(&sampling->target.tids, watch->spinner.tid);
    }
    run->options->plan.ends_at_catch = true;
    int status;
    bool chosen = sampling->events.count || choose_events(run, &sampling->events, error);
    vector_each(spec, &sampling->events)
        sampling->has_clock &= !spec->has_own_ring;
    bool recorded = chosen && recorder_run(&recorder, NULL, &status, error);
    sampling_options_free(sampling);
    return recorded ? text_copy(recorder.written_path) : NULL;
}
