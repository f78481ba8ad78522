#include "cli/inputs/import_input.h"

#include "analysis/imports/from_folded.h"
#include "base/input.h"
#include "format/imports/pprof.h"
#include "model/imports/folded_lines.h"
#include "model/imports/pprof_samples.h"
#include "model/imports/script_samples.h"

enum import_format { IMPORT_SCRIPT, IMPORT_FOLDED, IMPORT_PPROF };

/* What each sort key and filter needs of an input. */
static const struct need {
    enum sample_fact fact;
    unsigned sort_keys;
    const char *filter, *what;
    const char *script_option; /* that makes perf script print it */
} needs[] = {
    {.fact = FACT_COMM,
     .sort_keys = 1 << SORT_COMM,
     .filter = "--comms",
     .what = "commands",
     .script_option = "-F +comm"},
    {.fact = FACT_PID,
     .sort_keys = 1 << SORT_TGID,
     .filter = "--pid",
     .what = "process ids",
     .script_option = "-F +pid,+tid"},
    {.fact = FACT_TID,
     .sort_keys = 1 << SORT_PID | 1 << SORT_TID,
     .filter = "--tid",
     .what = "thread ids",
     .script_option = "-F +tid"},
    {.fact = FACT_CPU,
     .sort_keys = 1 << SORT_CPU,
     .filter = "--cpu",
     .what = "CPUs",
     .script_option = "-F +cpu, from a recording with --sample-cpu"},
    {.fact = FACT_TIME,
     .sort_keys = 1 << SORT_TIME,
     .filter = "--time",
     .what = "times",
     .script_option = "-F +time"},
    {.fact = FACT_FILE,
     .sort_keys = 1 << SORT_DSO,
     .filter = "--dsos",
     .what = "files",
     .script_option = "-F +dso"},
    {.fact = FACT_SOURCE_LINE,
     .sort_keys = 1 << SORT_SOURCE_LINE | 1 << SORT_SOURCE_FILE,
     .what = "source lines",
     .script_option = "-F +srcline"},
    {.fact = FACT_HOST, .sort_keys = 1 << SORT_HOST, .what = "host", .script_option = "--header"},
    {.fact = FACT_PMU, .sort_keys = 1 << SORT_PMU, .what = "PMUs"},
};

static unsigned facts_for_filter(const struct sample_filter *filter)
{
    return (filter->comms.count ? FACT_COMM : 0) | (filter->pids.count ? FACT_PID : 0) |
           (filter->tids.count ? FACT_TID : 0) | (filter->cpus.count ? FACT_CPU : 0) |
           (filter->time_text ? FACT_TIME : 0) | (filter->dsos.count ? FACT_FILE : 0);
}

static const char *const format_names[] = {[IMPORT_SCRIPT] = "perf script text",
                                           [IMPORT_FOLDED] = "folded stacks",
                                           [IMPORT_PPROF] = "a pprof profile"};

static bool check_needs(struct profile *profile, const struct import_request *request,
                        enum import_format format, unsigned facts, struct error *error)
{
    unsigned filtered = facts_for_filter(&request->selection->filter);
    for (const struct need *need = needs; need < needs + COUNT_OF(needs); need++) {
        if (facts & need->fact)
            continue;
        profile->lacked_sort_keys |= need->sort_keys;
        unsigned keys = request->sort_keys & need->sort_keys;
        if (!keys && !(filtered & need->fact))
            continue;
        (void)FAIL_USAGE(error, "cannot %s %s: %s holds %s without the samples' %s",
                         keys ? "group by" : "use", keys ? sort_keys[__builtin_ctz(keys)].name : need->filter,
                         request->name, format_names[format], need->what);
        if (format == IMPORT_SCRIPT && need->script_option)
            error_set_remedy(error, "Make the text with perf script %s.", need->script_option);
        return false;
    }
    return true;
}

static bool check_options(const struct import_request *request, enum import_format format,
                          struct error *error)
{
    const char *option = NULL;
    if (request->options.branches)
        option = "a report of branches";
    else if (request->selection->command_lines)
        option = "--command-lines";
    else if (request->selection->itrace.given)
        option = "--itrace";
    return !option || FAIL_USAGE(error, "%s needs a recording, but %s holds %s", option, request->name,
                                 format_names[format]);
}

static bool recognise(const struct import_request *request, enum import_format *format,
                      struct script_survey *survey, struct error *error)
{
    *format = IMPORT_PPROF;
    if (pprof_recognise(request->contents))
        return true;
    if (!input_check_text(request->contents, request->name, error))
        return false;
    *survey = script_survey_of(request->contents);
    *format = survey->has_frames || survey->has_tracepoints ? IMPORT_SCRIPT : IMPORT_FOLDED;
    return *format == IMPORT_SCRIPT || folded_text_recognise(request->contents, request->name, error);
}

bool import_is_script_with_frames(struct bytes contents)
{
    return script_survey_of(contents).has_frames;
}

/* A share of the time, such as 10%/2, takes a first pass to find when the samples begin and end. */
static bool prepare_filter(struct import_request *request, struct script_source *script, struct error *error)
{
    struct sample_filter *filter = &request->selection->filter;
    CLEANUP(named_samples_free) struct named_samples first_pass = {.name = request->name};
    request->options.filter = sample_filter_is_empty(filter) ? NULL : filter;
    if (script && filter->time_text && strchr(filter->time_text, '%') &&
        !script_samples_read(script, &first_pass, error))
        return false;
    return sample_filter_set_times(filter, first_pass.first_time, first_pass.last_time, error);
}

bool import_input(struct profile *profile, struct import_request *request, struct named_samples *samples,
                  struct error *error)
{
    *samples = (struct named_samples){.name = request->name};
    enum import_format format;
    struct script_source script = {.text = request->contents, .written_at = request->written_at};
    if (!recognise(request, &format, &script.survey, error) || !check_options(request, format, error) ||
        !prepare_filter(request, format == IMPORT_SCRIPT ? &script : NULL, error))
        return false;
    const struct profile_options *options = &request->options;
    bool was_read;
    if (format == IMPORT_SCRIPT)
        was_read = profile_import(profile, script_samples_read, &script, options, samples, error);
    else if (format == IMPORT_PPROF)
        was_read = profile_import(profile, pprof_samples_read, &request->contents, options, samples, error);
    else
        was_read = profile_add_folded(profile, request->contents, options, samples, error);
    return was_read && check_needs(profile, request, format, samples->facts, error);
}
