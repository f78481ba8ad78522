/* The part of health that reports samples in Python code that lack their Python frames. */
#include "model/health/health.h"

#include "base/text.h"

static void note_missing_frames(struct health *health, uint64_t samples, const char *explanation)
{
    /* A flight recorder also counts the samples that it has since dropped. */
    samples = MIN(samples, health->samples);
    health->not_captured += samples;
    double share = percent_of((double)samples, (double)health->samples);
    if (share >= NOTABLE_PERCENT)
        health_add_note(health, "%s sample%s (%.1f%%) lack%s Python frames, %s.", GROUPED(samples),
                        PLURAL(samples), share, samples == 1 ? "s its" : " their", explanation);
}

/* Whether the samples show CPython's loop, but no Python function, not even one from the map of -X perf. */
static bool shows_only_interpreter(const struct machine *machine)
{
    bool has_loop = false;
    vector_each(each, &machine->functions.by_id) {
        const struct function *function = *each;
        if (function->object->is_interpreted || (function->object->jit && text_after(function->name, "py::")))
            return false;
        has_loop |= text_equal(function->name, "_PyEval_EvalFrameDefault");
    }
    return has_loop;
}

void health_check_python(struct health *health, const struct health_facts *facts)
{
    const struct account_totals *totals = &facts->account->totals;
    note_missing_frames(
        health, totals->interpreted_missed,
        "which [not captured] replaces: the thread ran on before they could be read. Record with "
        "an idle CPU, or as root");
    note_missing_frames(
        health, totals->interpreted_refused,
        "which [not captured] replaces: this user may not read the process. Record as root or, if "
        "kernel.yama.ptrace_scope is the reason, let perfglass launch the program");
    note_missing_frames(
        health, totals->interpreted_unknown_version,
        "because perfglass does not know this version of Python. It reads the releases of CPython "
        "3.9 to 3.14");
    note_missing_frames(
        health, totals->interpreted_unknown_build,
        "because this is a debug, free-threaded or 32-bit build of CPython. Use an ordinary build");
    if (!totals->interpreted_captured && !health->not_captured && shows_only_interpreter(facts->machine))
        health_add_remark(
            health, "Python's functions are not in this recording, only its interpreter's. perfglass "
                    "record reads them if it unwinds the stacks, as it does by default, at up to 5,000 Hz.");
}
