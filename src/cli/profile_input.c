#include "cli/profile_input.h"

#include "analysis/calls/to_profile.h"
#include "analysis/profile/from_folded.h"
#include "analysis/profile/from_trace.h"
#include "base/input.h"
#include "base/text.h"
#include "cli/call_input.h"
#include "cli/console.h"
#include "model/folded_stacks.h"
#include "trace/function_graph.h"

struct loading {
    struct input_settings *input;
    struct selection_settings *selection;
    struct profile_options options;
    struct profile *profile;
    const char *path, *label;
};

/* Takes over the recording, which may be NULL after a failure. */
static bool add_recording(struct loading *loading, struct recording *opened, struct error *error)
{
    CLEANUP(recording_release) struct recording *recording = opened;
    CLEANUP(pt_trace_release) struct pt_trace *trace = NULL;
    const struct itrace_options *itrace = &loading->selection->itrace;
    if (itrace->given && (itrace->branches || itrace->calls || itrace->returns || itrace->writes))
        return FAIL_USAGE(error, "--itrace: a profile counts instructions (i); script lists b, c, r and w");
    if (!recording || !selection_open_trace(loading->selection, recording, &trace, error) ||
        !selection_prepare(loading->selection, recording, &loading->options.filter, error))
        return false;
    if (trace)
        profile_add_trace(loading->profile, trace, itrace, &loading->options, loading->label);
    else
        profile_add_recording(loading->profile, recording, &loading->options, loading->label);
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
    struct call_selection selection = {filter->symbols, filter->comms,
                                       filter->tids.count ? filter->tids : filter->pids, filter->cpus};
    if (source)
        profile_add_calls(loading->profile, source, &selection, &loading->options, loading->label);
    return source;
}

static bool add_text(struct loading *loading, struct bytes contents, struct error *error)
{
    const char *name = input_name(loading->path);
    if (function_graph_recognise(contents))
        return add_function_graph(loading, contents, error);
    if (!input_check_text(contents, name, error))
        return false;
    if (!folded_text_is_plausible(contents))
        return FAIL(error,
                    contents.size ? "%s is not perf.data, a function graph or folded stacks" : "%s is empty",
                    name);
    if (!sample_filter_is_empty(&loading->selection->filter))
        return FAIL_USAGE(error, "%s holds folded stacks, which cannot be filtered", name);
    return profile_add_folded(loading->profile, contents, loading->options.host, loading->label) ||
           FAIL(error, "%s has a stack of more than %s frames, which is the limit", name,
                GROUPED(DEEPEST_FOLDED_STACK));
}

static bool add_input(struct loading *loading, struct error *error)
{
    struct stat status;
    bool is_file =
        text_equal(loading->path, "-") || (stat(loading->path, &status) == 0 && !S_ISDIR(status.st_mode));
    if (!loading->input->takes_text || !is_file || loading->input->raw.binaries.count)
        return add_recording(loading, input_open_recording(loading->input, loading->path, error), error);
    CLEANUP(file_unmap) struct bytes contents = {0};
    progress_begin("Reading");
    if (!input_map(loading->path, &contents, &status, error))
        return false;
    if (!perf_file_has_magic(contents))
        return add_text(loading, contents, error);
    return add_recording(
        loading, input_adopt_recording(loading->input, loading->path, &contents, &status, error), error);
}

bool input_load_profile(struct input_settings *input, struct selection_settings *selection,
                        struct profile_options options, enum frame_identity identity, struct profile *profile,
                        struct error *error)
{
    bool merges = input->paths.count > 1;
    profile_init(profile, merges ? MAX(identity, SAME_NAME_AND_FILE) : identity);
    options.no_inlines |= selection->inlines == CHOICE_NO;
    options.max_stack = selection->max_stack;
    /* Different machines' clocks make no common timeline. */
    if (merges && options.time_slice == TIME_SLICE_TO_FIT)
        options.time_slice = 0;
    for (size_t i = 0; i < MAX(input->paths.count, 1); i++) {
        struct loading loading = {input, selection, options, profile,
                                  input->paths.count ? input->paths.items[i]
                                                     : input_default_path("perf.data")};
        loading.label = merges ? loading.path : NULL;
        loading.options.host = input->hosts ? input->hosts[i] : NULL;
        if (!add_input(&loading, error))
            return false;
    }
    (options.by_name ? profile_order_by_name : profile_finish)(profile);
    return true;
}
