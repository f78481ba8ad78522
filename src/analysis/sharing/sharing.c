/* Runs the steps of the sharing analysis in order. survey.h lists them. */
#include "analysis/sharing/survey.h"

#include "analysis/sharing/watch_hits.h"
#include "base/clock.h"

enum { HARDWARE_SAMPLES_PER_SLOT = 4 };

static bool choose_source(struct sharing *sharing, const struct recording *recording, struct error *error)
{
    bool has_timer = false, decodes_x86 = false;
    vector_each(event, &recording->file.events.list) {
        sharing->is_hardware |= attr_has_memory_samples(&(*event)->attr);
        has_timer |= attr_has_timer_samples(&(*event)->attr);
        decodes_x86 |= sampled_state_machine(&(*event)->attr) == &machine_x86_64;
    }
    if (sharing->is_hardware)
        return true;
    if (!has_timer) {
        error_set(error, "%s has neither memory samples nor timer samples with registers",
                  recording->file.path);
        return REMEDY(error, "Record with: perfglass c2c record -- COMMAND");
    }
    const char *architecture = recording->file.features.arch;
    if (architecture && !recording->machine->unwind_machine)
        return FAIL(error, "timer samples need an instruction decoder, and there is none for %s",
                    architecture);
    return !decodes_x86 || code_can_decode(EM_X86_64) ||
           FAIL(error, "timer samples of x86-64 need an instruction decoder, and this perfglass was built "
                       "without Zydis");
}

/* Chooses the length of the time slots in which overlap.h counts the running threads. Returns 0 if the
 * samples cannot show when threads ran. */
static uint64_t choose_slot_length(const struct sharing *sharing, const struct recording *recording)
{
    uint64_t length = 0;
    vector_each(event, &recording->file.events.list) {
        const struct perf_event_attr *attr = &(*event)->attr;
        if (!(sharing->is_hardware ? attr_has_memory_samples(attr) : attr_has_timer_samples(attr)))
            continue;
        uint64_t period = (*event)->timer_period ?: event_time_per_sample(attr);
        /*
         * A hardware event has its requested frequency only on average, so a slot must hold several samples.
         */
        if (sharing->is_hardware)
            period =
                attr->freq && attr->sample_freq ? HARDWARE_SAMPLES_PER_SLOT * SECOND / attr->sample_freq : 0;
        if (!period || !(attr->sample_type & PERF_SAMPLE_CPU) || recording->ordered_by_position)
            return 0;
        length = MAX(length, period);
    }
    return length;
}

static void note_overlap(struct sharing *sharing)
{
    const struct overlap *overlap = &sharing->overlap;
    if (!overlap->is_too_small) {
        if (sharing->potential_count)
            health_add_note(&sharing->health,
                            "The threads that use some cache lines hardly ever ran at the same "
                            "time as each other, so those lines could not show contention.");
        return;
    }
    if (overlap->threads < 2)
        health_add_note(&sharing->health,
                        "%s was sampled, and contention needs two that run at the same time.",
                        overlap->threads ? "Only one thread" : "No thread");
    else if (overlap->cpus < 2)
        health_add_note(
            &sharing->health,
            "The threads never ran at the same time, because they all ran on one CPU. Record with "
            "several CPUs free for them: check taskset, the cpuset and other load.");
    else if (overlap->together >= overlap->active * SMALLEST_PERCENT_TOGETHER / 100)
        health_add_note(
            &sharing->health,
            "The threads ran at the same time for only %s, which is too short to rule out contention. "
            "Record for longer, while several of them are busy.",
            DURATION(overlap->together));
    else
        health_add_note(
            &sharing->health,
            "The threads ran at the same time for only %s of the %s in which several were active, so "
            "contention may be hidden. They waited for a CPU or for each other, or were in the kernel. If "
            "the "
            "machine was busy, record again when it is idle.",
            DURATION(overlap->together), DURATION(overlap->active));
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

static void describe_lines(struct survey *survey)
{
    struct sharing *sharing = survey->sharing;
    if (!sharing->is_hardware && sharing->lines.count)
        collect_pointer_hints(survey);
    vector_each(line, &sharing->lines) {
        name_line(survey, line);
        judge_line(line);
        advise_on_line(line);
        if (survey->options->coalesces)
            line_coalesce(line, survey->options->coalesces);
    }
    vector_each(line, &sharing->slow_lines)
        name_line(survey, line);
    vector_each(event, &survey->recording->file.events.list)
        sharing->has_stacks |= attr_has_stacks(&(*event)->attr);
    if (sharing->has_stacks && !survey->options->without_callers)
        collect_callers(survey);
}

bool sharing_analyse(struct sharing *sharing, struct recording *recording,
                     const struct sharing_options *options, struct error *error)
{
    struct cursor line_size = recording_block(recording, BLOCK_LINE_SIZE);
    *sharing =
        (struct sharing){.options = *options, .line_size = line_size_or_usual(cursor_varint(&line_size))};
    if (!choose_source(sharing, recording, error))
        return false;
    sharing->has_latencies = sharing->is_hardware && options->with_latencies;
    CLEANUP(survey_free)
    struct survey survey = {.sharing = sharing, .recording = recording, .options = options};
    survey.presences.slot_length = options->skips_lines ? 0 : choose_slot_length(sharing, recording);
    namer_init(&survey.namer, recording->machine, false);
    namer_init(&survey.stack_namer, recording->machine, true);
    (sharing->is_hardware ? find_lines_by_hardware : find_lines_by_timer)(&survey);
    if (!sharing->lacks_evidence)
        note_overlap(sharing);
    if (!options->skips_lines)
        note_watch_failures(sharing, recording_block(recording, BLOCK_WATCH_FAILURES));
    if (!sharing->is_hardware && options->contended_bits)
        health_add_remark(&sharing->health,
                          "--display has no effect, because timer samples do not say where a "
                          "cache line came from.");
    describe_lines(&survey);
    if (options->with_types || options->access_keys.count)
        rank_types(&survey);
    if (options->access_keys.count)
        profile_accesses(&survey);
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
    vector_free(&sharing->accesses);
    health_free(&sharing->health);
    strings_free(&sharing->texts);
}
