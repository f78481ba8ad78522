#include "cli/inputs/profile_input.h"

#include "analysis/calls/to_profile.h"
#include "analysis/comparison/comparison_names.h"
#include "analysis/profile/from_trace.h"
#include "analysis/profile/time_split.h"
#include "analysis/waits/wall_recording.h"
#include "base/clock.h"
#include "base/input.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/inputs/call_input.h"
#include "cli/inputs/import_input.h"
#include "trace/ftrace/function_graph.h"

/* Losing fewer samples than this moves a total by less than a comparison can resolve. */
#define NOTABLE_LOSS_PERCENT 1.0

struct loading {
    struct input_settings *input;
    struct selection_settings *selection;
    struct profile_options options;
    struct profile *profile;
    const char *path;
    const char *label;       /* Names this input in health notes. NULL if it is the only one. */
    struct profile_run *run; /* NULL unless this is a comparison. */
    bool could_have_wall;
    bool has_periods, lacks_periods; /* Folded text has an event of its own, so it does neither. */
};

/* Notes what a comparison needs to know of an input, once the profile has that input's health. */
static void describe_run(const struct loading *loading, struct time_range times, bool ran_to_end)
{
    const struct health *health = &loading->profile->health;
    const struct sample_filter *filter = &loading->selection->filter;
    struct profile_run *run = loading->run;
    run->elapsed_time = health->elapsed_time;
    run->ran_to_end = ran_to_end;
    run->lacks_periods = loading->lacks_periods;
    run->lacks_samples =
        health->throttles || percent_of((double)health->lost, (double)health->samples) > NOTABLE_LOSS_PERCENT;
    if (!filter->time_text)
        return;
    run->elapsed_time = sample_filter_duration(filter, times.first, times.last);
    /*
     * A --time percentage selects the same part of the work in two complete runs. A range in seconds does
     * not.
     */
    run->ran_to_end &= strchr(filter->time_text, '%') != NULL;
}

static void describe_recorded_run(const struct loading *loading, const struct recording *recording)
{
    comparison_note_builds(loading->profile, recording->machine);
    /* A file with an elapsed time of its own also says whether its command was interrupted. */
    const struct account_totals *totals = &recording->account.totals;
    describe_run(loading, (struct time_range){.first = recording->first_time, .last = recording->last_time},
                 totals->elapsed_time ? loading->profile->health.ran_to_end
                                      : recording->saw_whole_command && !totals->is_snapshot);
}

static bool refuse_without_wall(const struct loading *loading, struct error *error)
{
    error_set(error, "%s has no wall time, because it does not say when threads left the CPU",
              input_name(loading->path));
    return REMEDY(error, "Record with --wall.");
}

/* Takes ownership of the recording. It is NULL if it could not be opened, and then this fails too. */
static bool add_recording(struct loading *loading, struct recording *opened, struct error *error)
{
    CLEANUP(recording_release) struct recording *recording = opened;
    CLEANUP(pt_trace_release) struct pt_trace *trace = NULL;
    const struct itrace_options *itrace = &loading->selection->itrace;
    if (itrace->given && (itrace->branches || itrace->calls || itrace->returns || itrace->writes))
        return FAIL_USAGE(
            error, "--itrace: a profile counts instructions (i); for b, c, r and w, use perfglass script");
    if (!recording)
        return false;
    loading->has_periods = true;
    const char *event = loading->options.event;
    bool needs_wall = loading->options.needs_wall || (event && text_equal(event, WALL_EVENT_NAME));
    loading->could_have_wall = recording_wall_support(recording) != WALL_IMPOSSIBLE;
    if (needs_wall && !loading->could_have_wall)
        return refuse_without_wall(loading, error);
    if ((!needs_wall && !selection_open_trace(loading->selection, recording, &trace, error)) ||
        !selection_prepare(loading->selection, recording, &loading->options.filter, error))
        return false;
    if (trace)
        profile_add_trace(loading->profile, trace, itrace, &loading->options, loading->label);
    else
        profile_add_recording(loading->profile, recording, &loading->options, loading->label);
    if (loading->run)
        describe_recorded_run(loading, recording);
    if (loading->input->kept && !loading->label)
        SWAP(*loading->input->kept, recording);
    return true;
}

static bool add_function_graph(struct loading *loading, struct bytes contents, struct error *error)
{
    const struct sample_filter *filter = &loading->selection->filter;
    if (filter->dsos.count || filter->time_text)
        return FAIL_USAGE(error, "a function graph cannot be filtered by --dsos or --time");
    CLEANUP(call_source_free)
    struct call_source *source = call_input_open_graph(contents, loading->path, error);
    struct call_selection selection = {.functions = filter->symbols,
                                       .comms = filter->comms,
                                       .tids = filter->tids.count ? filter->tids : filter->pids,
                                       .cpus = filter->cpus};
    if (source)
        profile_add_calls(loading->profile, source, &selection, &loading->options, loading->label);
    return source;
}

static bool add_imported(struct loading *loading, struct bytes contents, const struct stat *status,
                         struct error *error)
{
    struct import_request request = {.contents = contents,
                                     .name = input_name(loading->path),
                                     .written_at = (uint64_t)status->st_mtime * SECOND,
                                     .selection = loading->selection,
                                     .options = loading->options,
                                     .sort_keys = loading->input->sort_keys};
    CLEANUP(named_samples_free) struct named_samples samples;
    if (!import_input(loading->profile, &request, &samples, error))
        return false;
    loading->has_periods = samples.has_periods;
    loading->lacks_periods = samples.lacks_periods;
    health_merge(&loading->profile->health, &samples.health, loading->label);
    if (!loading->run)
        return true;
    vector_each(frame, &samples.frames)
        if (*frame->dso)
            comparison_note_unknown_build(loading->profile, frame->dso);
    describe_run(loading, (struct time_range){.first = samples.first_time, .last = samples.last_time}, false);
    return true;
}

static bool add_input(struct loading *loading, struct error *error)
{
    if (loading->input->kept && *loading->input->kept) {
        struct recording *recording = NULL;
        SWAP(recording, *loading->input->kept);
        return add_recording(loading, recording, error);
    }
    struct stat status = {0};
    struct bytes *kept_text = loading->label ? NULL : loading->input->kept_text;
    if (kept_text && kept_text->size)
        return add_imported(loading, *kept_text, &status, error);
    bool exists = text_equal(loading->path, "-") || stat(loading->path, &status) == 0;
    if (!exists || input_needs_own_opening(loading->input, loading->path))
        return add_recording(loading, input_open_recording(loading->input, loading->path, error), error);
    CLEANUP(file_unmap) struct bytes contents = {0};
    progress_begin("Reading");
    if (!input_map(loading->path, &contents, &status, error))
        return false;
    if (perf_file_has_magic(contents))
        return add_recording(
            loading, input_adopt_recording(loading->input, loading->path, &contents, &status, error), error);
    if (loading->options.needs_wall)
        return refuse_without_wall(loading, error);
    if (function_graph_recognise(contents) && !import_is_script_with_frames(contents))
        return add_function_graph(loading, contents, error);
    bool added = add_imported(loading, contents, &status, error);
    if (kept_text)
        SWAP(*kept_text, contents);
    return added;
}

/* As add_input, for one run of a comparison. */
static bool add_run(struct loading *loading, enum side side, struct error *error)
{
    struct profile *profile = loading->profile;
    loading->run = vector_push(&profile->runs, (struct profile_run){.name = input_name(loading->path),
                                                                    .side = side,
                                                                    .is_filtered = !sample_filter_is_empty(
                                                                        &loading->selection->filter)});
    /* The earlier runs' health is set aside, so that describe_run sees this run's alone. */
    struct health health = {.complete = true};
    SWAP(health, profile->health);
    bool added = add_input(loading, error);
    if (profile->runs.count > 1) {
        SWAP(health, profile->health);
        health_merge(&profile->health, &health, NULL);
    }
    return added;
}

/* An exact name wins over one without its modifiers, as "cycles" does over "cycles:u". */
static bool keep_only_event(struct profile *profile, const char *wanted, bool could_have_wall,
                            struct error *error)
{
    AUTO_OUTPUT struct output names = {0};
    output_text(&names, could_have_wall ? WALL_EVENT_NAME : "");
    struct profile_event *chosen = NULL;
    vector_each(event, &profile->events) {
        bool is_exact = text_equal(wanted, event->name) && !(chosen && text_equal(wanted, chosen->name));
        if (!event->is_dummy && (is_exact || (!chosen && event_name_matches(wanted, event->name))))
            chosen = event;
        if (!event->is_dummy)
            output_format(&names, "%s%s", names.size ? ", " : "", event->name);
        event->is_hidden = true;
        event->read_with = -1;
    }
    if (!chosen)
        return selection_refuse_event(wanted, output_string(&names), error);
    chosen->is_hidden = false;
    profile_drop_hidden_events(profile);
    return true;
}

static bool split_by_time(struct profile *profile, struct error *error)
{
    profile_finish(profile);
    if (!profile_has_all_times(profile))
        return FAIL(error, "--sort time needs each sample's time, which this input does not have");
    profile_split_by_time(profile);
    return true;
}

bool input_load_profile(struct input_settings *input, struct selection_settings *selection,
                        struct profile_options options, enum frame_identity identity, struct profile *profile,
                        struct error *error)
{
    bool merges = input->paths.count > 1;
    profile_init(profile, merges ? MAX(identity, SAME_NAME_AND_FILE) : identity);
    options.no_inlines |= selection->inlines == CHOICE_NO;
    options.max_stack = selection->max_stack;
    options.event = selection->event;
    options.drops_idle = selection->idle == CHOICE_NO;
    options.needs_wall |= options.drops_idle;
    if (options.needs_wall && options.event && !text_equal(options.event, WALL_EVENT_NAME))
        return FAIL_USAGE(error,
                          "--event %s: only wall time has --no-idle and the sort keys state, wait and waker",
                          options.event);
    /* The inputs may come from machines with different clocks, so they have no common timeline. */
    if (merges && options.time_slice == TIME_SLICE_TO_FIT)
        options.time_slice = 0;
    options.with_timeline &= !merges;
    bool by_time = options.context_fields & BY_TIME;
    options.context_fields &= ~(unsigned)BY_TIME;
    bool could_have_wall = true;
    const char *with_periods = NULL, *without_periods = NULL;
    for (size_t i = 0; i < MAX(input->paths.count, 1); i++) {
        struct loading loading = {.input = input,
                                  .selection = selection,
                                  .options = options,
                                  .profile = profile,
                                  .path = input->paths.count ? input->paths.items[i]
                                                             : input_default_path("perf.data")};
        loading.label = merges ? loading.path : NULL;
        enum side side = i < input->before_count ? SIDE_BEFORE : SIDE_AFTER;
        if (!(input->before_count ? add_run(&loading, side, error) : add_input(&loading, error)))
            return false;
        could_have_wall &= loading.could_have_wall;
        with_periods = loading.has_periods ? loading.path : with_periods;
        without_periods = loading.lacks_periods ? loading.path : without_periods;
    }
    if (with_periods && without_periods && !input->before_count) {
        error_set(error, "%s has no periods, so its samples cannot be added to those of %s",
                  input_name(without_periods), input_name(with_periods));
        return REMEDY(error, "Make the text with perf script -F +period.");
    }
    if (options.event && !keep_only_event(profile, options.event, could_have_wall, error))
        return false;
    if (by_time && !split_by_time(profile, error))
        return false;
    if (options.by_name)
        profile_order_by_name(profile);
    else
        profile_finish(profile);
    return true;
}
