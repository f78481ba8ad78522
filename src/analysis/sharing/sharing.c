/* Runs the steps of the sharing analysis in order. survey.h lists them. */
#include "analysis/sharing/survey.h"

#include "analysis/sharing/watch_hits.h"
#include "base/text.h"

static bool choose_source(struct sharing *sharing, const struct recording *recording, struct error *error)
{
    bool has_timer = false;
    vector_each(event, &recording->file.events.list) {
        sharing->is_hardware |= attr_has_memory_samples(&(*event)->attr);
        has_timer |= attr_has_timer_samples(&(*event)->attr);
    }
    const char *architecture = recording->file.features.arch ?: "x86_64";
    if (sharing->is_hardware)
        return true;
    if (!has_timer) {
        error_set(error, "%s has neither memory samples nor timer samples with registers",
                  recording->file.path);
        return REMEDY(error, "Record with: perfglass c2c record -- COMMAND");
    }
    if (!text_equal(architecture, "x86_64"))
        return FAIL(error, "timer samples need an instruction decoder, and there is none for %s",
                    architecture);
    return instructions_available() ||
           FAIL(error,
                "timer samples need an instruction decoder, and this perfglass was built without Zydis");
}

static void note_watch_failures(struct sharing *sharing, struct cursor block)
{
    struct watch_failures failures = watch_failures_read(block);
    if (failures.failed)
        health_add_note(
            &sharing->health,
            "Setting watchpoints failed in %s of %s attempt%s, so contention that timer samples do "
            "not show may be missing: %s",
            GROUPED(failures.failed), GROUPED(failures.attempts), PLURAL(failures.attempts), failures.cause);
    free(failures.cause);
}

bool sharing_analyse(struct sharing *sharing, struct recording *recording,
                     const struct sharing_options *options, struct error *error)
{
    *sharing = (struct sharing){0};
    if (!choose_source(sharing, recording, error))
        return false;
    sharing->has_latencies = sharing->is_hardware && options->with_latencies;
    sharing->has_types = options->with_types;
    CLEANUP(survey_free)
    struct survey survey = {.sharing = sharing, .recording = recording, .options = options};
    namer_init(&survey.namer, recording->machine, false);
    (sharing->is_hardware ? find_lines_by_hardware : find_lines_by_timer)(&survey);
    note_watch_failures(sharing, recording_block(recording, BLOCK_WATCH_FAILURES));
    if (!sharing->is_hardware && sharing->lines.count)
        collect_pointer_hints(&survey);
    vector_each(line, &sharing->lines) {
        name_line(&survey, line);
        judge_line(line);
    }
    vector_each(line, &sharing->slow_lines)
        name_line(&survey, line);
    if (options->with_types)
        rank_types(&survey);
    return true;
}

void sharing_free(struct sharing *sharing)
{
    lines_rank(&sharing->lines, 0);
    lines_rank(&sharing->slow_lines, 0);
    vector_each(node, &sharing->nodes)
        vector_free(&node->cpus);
    vector_free(&sharing->lines);
    vector_free(&sharing->slow_lines);
    vector_free(&sharing->objects);
    vector_free(&sharing->nodes);
    vector_free(&sharing->types);
    vector_free(&sharing->instructions);
    health_free(&sharing->health);
    strings_free(&sharing->texts);
}
