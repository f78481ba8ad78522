#include "cli/jitter_gate.h"

#include "base/clock.h"
#include "base/text.h"

bool text_to_gap_length(const char *text, uint64_t least_ns, struct gap_length *length)
{
    *length = (struct gap_length){0};
    size_t digits = strspn(text, "0123456789");
    if (!text_equal(text + digits + strspn(text + digits, " "), "cycles"))
        return text_to_duration(text, MICROSECOND, &length->ns) && length->ns >= least_ns;
    length->cycles = strtoull(text, NULL, 10);
    return length->cycles && length->cycles < LONGEST_TIME;
}

bool parse_gate(void *member, const char *text, struct error *error)
{
    struct gate *gate = member;
    char *end;
    *gate = (struct gate){.text = text, .percent = strtod(text, &end)};
    return (end > text && text_equal(end, "%") && gate->percent >= 0 && gate->percent <= 100) ||
           text_to_gap_length(text, 1, &gate->longest) ||
           FAIL_USAGE(error, "--fail-above %s: expected a length such as 50us, or a share such as 0.5%%",
                      text);
}

/* Whether the run would have shown a violation of the limit, had there been one. */
static bool has_evidence(const struct gate *gate, const struct jitter *jitter, struct error *error)
{
    if (!jitter->cpus.count || (jitter->total && !jitter_cpu_was_measured(jitter->total)))
        return FAIL(error, "nothing was measured, so the run cannot be checked against %s", gate->text);
    for (size_t i = 0; i < jitter->cpus.count && !jitter->total; i++) {
        const struct jitter_cpu *cpu = jitter->cpus.items[i];
        if (!jitter_cpu_was_measured(cpu))
            return FAIL(error, "nothing was measured on CPU %u, so it cannot be checked against %s", cpu->cpu,
                        gate->text);
        if (!gate->longest.ns && !cpu->totals.watched_ns)
            return FAIL(error,
                        "this source does not say how long it measured, so --fail-above needs a length");
        if (gate->longest.ns && cpu->totals.unlisted && jitter->setup.source == SOURCE_SPIN)
            return FAIL(error, "CPU %u had gaps of unknown length, so it cannot be checked against %s",
                        cpu->cpu, gate->text);
    }
    if (jitter->blind.holes)
        return FAIL(error, "parts of the run were lost or not decoded, so it cannot be checked against %s",
                    gate->text);
    if (jitter->blind.resolution > (gate->longest.ns ?: jitter->setup.threshold))
        return FAIL(error, "the trace's timestamps are up to %s apart, so it cannot be checked against %s",
                    DURATION(jitter->blind.resolution), gate->text);
    return true;
}

/* `subject` names the CPU or the threads that the totals belong to. */
static bool is_within(const struct gate *gate, const struct jitter_cpu *cpu, const char *subject,
                      const char *possessive, struct error *error)
{
    double lost = percent_of((double)cpu->gap_ns, (double)cpu->totals.watched_ns);
    if (gate->longest.ns && cpu->longest > gate->longest.ns)
        return FAIL(error, "%s had a gap of %s, above %s", subject, DURATION(cpu->longest), gate->text);
    if (!gate->longest.ns && cpu->totals.watched_ns && lost > gate->percent)
        return FAIL(error, "%s lost %.3f%% of %s time, above %s", subject, lost, possessive, gate->text);
    return true;
}

bool gate_passes(const struct gate *gate, const struct jitter *jitter, struct error *error)
{
    if (gate->longest.ns && gate->longest.ns < jitter->setup.threshold)
        return FAIL(error, "this run kept only gaps over %s, so it cannot be checked against %s",
                    DURATION(jitter->setup.threshold), gate->text);
    if (jitter->total)
        return is_within(gate, jitter->total, "the threads", "their", error) &&
               has_evidence(gate, jitter, error);
    vector_each(cpu, &jitter->cpus) {
        AUTO_FREE char *subject = text_format("CPU %u", (*cpu)->cpu);
        if (!is_within(gate, *cpu, subject, "its", error))
            return false;
    }
    return has_evidence(gate, jitter, error);
}
