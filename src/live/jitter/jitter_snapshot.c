#include "live/jitter/jitter_snapshot.h"

#include "kernel/events/intel_pt.h"
#include "kernel/ftrace/tracing.h"
#include "live/record/recorder.h"
#include "trace/pt/trace.h"

/* `probes` is NULL if the run has no tracepoints. */
static bool choose_events(const struct probe_set *probes, event_specs *events, struct error *error)
{
    /* In addition to the probes, these show which function a timer, an IPI or a worker runs. */
    static const char *const details[] = {"timer:hrtimer_expire_entry", "timer:timer_expire_entry",
                                          "csd:csd_function_entry", "workqueue:workqueue_execute_start",
                                          "sched:sched_waking"};
    if (pt_is_decodable() && event_is_available(INTEL_PT "//u", false, true))
        return event_specs_parse(INTEL_PT "//", events, error);
    if (!probes)
        return event_specs_parse("page-faults/period=1/", events, error);
    vector_each(name, &probes->names)
        if (!event_specs_parse(*name, events, error))
            return false;
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (tracing_event_id(details[i]) >= 0 && !event_specs_parse(details[i], events, error))
            return false;
    return true;
}

/* Adds the flight recorder's settings to `recorder`, which has its target and its hooks, and runs it. */
static char *record(struct recorder_options *recorder, const struct probe_set *probes, event_specs *events,
                    struct error *error)
{
    struct sampling_options *sampling = &recorder->sampling;
    sampling->events = *events;
    *events = (event_specs){0};
    sampling->stacks.method = STACKS_NONE;
    sampling->stacks_chosen = sampling->overwrite = sampling->sample_cpu = sampling->has_clock = true;
    sampling->clock = CLOCK_MONOTONIC;
    sampling->switch_events = !probes;
    int status;
    bool chosen = sampling->events.count || choose_events(probes, &sampling->events, error);
    vector_each(spec, &sampling->events)
        sampling->has_clock &= !spec->has_own_ring;
    recorder->sampling.no_python_frames = true;
    bool recorded = chosen && recorder_run(recorder, NULL, &status, error);
    sampling_options_free(sampling);
    return recorded ? text_copy(recorder->written_path) : NULL;
}

static void start_spinners(void *context, struct recorder *recorder)
{
    jitter_run_go(context);
}

static uint64_t poll_spinners(void *context, struct recorder *recorder)
{
    struct jitter_run *run = context;
    return atomic_load(&run->options->plan.caught) ? 0 : jitter_run_poll(run);
}

/* The spinners are stopped before the file is finished, since that work would cause gaps. */
static void finish_spinners(void *context, struct recorder *recorder, struct recording_file *file)
{
    struct jitter_run *run = context;
    if (recorder->ending)
        jitter_run_end(run);
}

char *jitter_run_with_snapshot(struct jitter_run *run, event_specs *events, const char *path,
                               struct error *error)
{
    struct recorder_options recorder = {.output = path,
                                        .context = run,
                                        .on_start = start_spinners,
                                        .on_poll = poll_spinners,
                                        .on_finishing = finish_spinners};
    for (const struct watch *watch = run->watches; watch < run->watches + run->watch_count; watch++) {
        vector_push(&recorder.sampling.target.cpus, watch->spinner.cpu);
        if (!run->options->all_tasks)
            vector_push(&recorder.sampling.target.tids, watch->spinner.tid);
    }
    run->options->plan.ends_at_catch = true;
    return record(&recorder, run->watches[0].probes.descriptors.count ? &run->probes : NULL, events, error);
}

static void start_target(void *context, struct recorder *recorder)
{
    target_run_go(context);
}

static uint64_t poll_target(void *context, struct recorder *recorder)
{
    return target_run_poll(context);
}

static void finish_target(void *context, struct recorder *recorder, struct recording_file *file)
{
    if (recorder->ending)
        target_run_end(context);
}

char *target_run_with_snapshot(struct target_run *run, event_specs *events, const char *path,
                               struct error *error)
{
    struct recorder_options recorder = {.output = path,
                                        .context = run,
                                        .on_start = start_target,
                                        .on_poll = poll_target,
                                        .on_finishing = finish_target};
    const struct target_options *chosen = &run->session.options->target;
    struct target_options *target = &recorder.sampling.target;
    vector_append(&target->pids, chosen->pids.items, chosen->pids.count);
    vector_append(&target->tids, chosen->tids.items, chosen->tids.count);
    /* The command is held before its exec until the recorder has attached to it. */
    if (run->session.target.is_command)
        vector_push(&target->pids, run->session.run.workload.pid);
    run->options->plan.ends_at_catch = true;
    return record(&recorder, run->probes.names.count ? &run->probes : NULL, events, error);
}
