#include "model/health/health.h"

#include "base/clock.h"
#include "base/concession.h"
#include "base/input.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

/* Several events can give the same text, which is kept once. */
static void add_text(text_list *list, const char *format, va_list arguments)
{
    char *text = text_format_list(format, arguments);
    if (text_list_has(list, text))
        free(text);
    else
        vector_push(list, text);
}

void health_add_note(struct health *health, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_text(&health->notes, format, arguments);
    va_end(arguments);
}

void health_add_remark(struct health *health, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_text(&health->remarks, format, arguments);
    va_end(arguments);
}

void health_note_shrinking(struct health *health)
{
    AUTO_FREE char *truncated = input_take_truncated();
    if (truncated) {
        health->complete = false;
        health_add_note(health, "The end of %s is missing, so only its first part could be decoded.",
                        truncated);
    }
    if (!file_shrank())
        return;
    health->complete = false;
    health_add_note(health,
                    "A file shrank while it was being read, so parts are missing. Run the command again.");
}

static const char *auxtrace_name(uint64_t type)
{
    enum { CORESIGHT = 3, ALSO_CORESIGHT = 100 };
    static const char *const names[] = {NULL,      "Intel PT",    "Intel BTS",     "ARM CoreSight ETM",
                                        "ARM SPE", "s390 CPU-MF", "HiSilicon PTT", "POWER VPA-DTL"};
    if (type == ALSO_CORESIGHT)
        return names[CORESIGHT];
    return type && type < COUNT_OF(names) ? names[type] : "unknown";
}

static void note_file(struct health *health, const struct health_facts *facts)
{
    const struct perf_file *file = facts->file;
    uint64_t malformed = facts->records->malformed + facts->samples->malformed;
    if (file->damage)
        health_add_note(health, "The recording is incomplete: %s. All whole records were read.",
                        file->damage);
    if (malformed)
        health_add_note(health, "%s damaged record%s skipped.", GROUPED(malformed),
                        malformed == 1 ? " was" : "s were");
    health->complete = !file->damage && !malformed;
    health_note_shrinking(health);
    if (file->appendix_state == APPENDIX_TOO_NEW)
        health_add_note(health,
                        "A newer perfglass stored this file's names; they were taken from disk instead.");
    if (file->unknown_records)
        health_add_note(health, "%s %s skipped.", GROUPED(file->unknown_records),
                        file->unknown_records == 1 ? "record of an unknown type was"
                                                   : "records of unknown types were");
    if (file->auxtrace_type && !facts->decoded_aux)
        health_add_note(health,
                        "The recording holds a hardware trace (AUX format: %s) that is not decoded here.",
                        auxtrace_name(file->auxtrace_type));
    if (facts->records->truncated_aux)
        health_add_note(health,
                        "The hardware trace overflowed its buffer %s time%s. Record with a larger -m ,PAGES.",
                        GROUPED(facts->records->truncated_aux), PLURAL(facts->records->truncated_aux));
}

static void note_losses(struct health *health, const struct health_facts *facts)
{
    const struct account_totals *totals = &facts->account->totals;
    health->lost = record_tally_lost(facts->records, facts->samples, facts->events);
    uint64_t lost_samples = subtract_saturating(health->lost, totals->lost_side_band);
    if (lost_samples)
        health_add_note(health,
                        "%s record%s lost (%.1f%%) because a ring filled up. Use a larger -m or a lower -F.",
                        GROUPED(lost_samples), lost_samples == 1 ? " was" : "s were",
                        percent_of((double)lost_samples, (double)(lost_samples + health->samples)));
    if (facts->overwritten)
        health_add_note(health, "About %s %s read. Use a shorter -d or a larger -m.",
                        GROUPED(facts->overwritten),
                        facts->overwritten == 1 ? "sample was overwritten before it was"
                                                : "samples were overwritten before they were");
    /*
     * The recorder resynchronises whenever a ring was nearly full. Before Linux 6.0, it cannot always learn
     * whether that lost any record. The kernel reports a loss late, so with --switch-output the count can be
     * in the file after the one that was resynchronised.
     */
    uint64_t lost = totals->lost_side_band;
    bool may_be_uncounted = account_of_event(facts->account, 0).given_up & GAVE_UP_LOST_COUNTS;
    const char *verb = lost == 1 ? "was" : "were";
    if (lost || (totals->resynchronisations && may_be_uncounted))
        health_add_note(
            health,
            "%s side-band record%s (mmap, comm, fork) %s lost; tasks were resynchronised from /proc. "
            "Those that had ended by then may lack names. Raise kernel.perf_event_mlock_kb for larger rings.",
            lost ? GROUPED(lost) : "Some", PLURAL(lost), lost ? verb : "may have been");
}

static void note_throttling(struct health *health, const struct health_facts *facts)
{
    for (size_t i = 0; i < facts->records->events.count; i++) {
        const struct event_tally *event = &facts->records->events.items[i];
        health->throttles += event->throttles;
        if (!event->throttles)
            continue;
        AUTO_OUTPUT struct output rest = {0};
        if (event->unended_throttles)
            output_format(&rest, "; %s never ended", GROUPED(event->unended_throttles));
        output_text(&rest, ". Lower the rate (-F, -c), or raise kernel.perf_event_max_sample_rate");
        if (facts->account->totals.max_sample_rate)
            output_format(&rest, " (it was %s)", GROUPED(facts->account->totals.max_sample_rate));
        health_add_note(health, "The kernel throttled %s %s time%s, for %s in all%s.",
                        facts->events->list.items[i]->name, GROUPED(event->throttles),
                        PLURAL(event->throttles), DURATION(event->throttled_time), output_string(&rest));
    }
}

struct health health_assess(const struct health_facts *facts)
{
    struct health health = {
        .samples = facts->samples->samples, .cut_stacks = facts->samples->cut_stacks, .complete = true};
    if (facts->file)
        note_file(&health, facts);
    note_losses(&health, facts);
    note_throttling(&health, facts);
    health_check_time(&health, facts);
    health_check_stacks(&health, facts);
    health_check_names(&health, facts);
    health_check_python(&health, facts);
    return health;
}

void health_merge(struct health *health, struct health *part, const char *label)
{
    health->ran_to_end = part->ran_to_end && (health->ran_to_end || !health->elapsed_time);
    health->waiting = health->elapsed_time ? MIN(health->waiting, part->waiting) : part->waiting;
    health->samples += part->samples;
    health->lost += part->lost;
    health->throttles += part->throttles;
    health->cut_stacks += part->cut_stacks;
    health->unnamed += part->unnamed;
    health->not_captured += part->not_captured;
    /* A sum over some of the inputs would be read as the figure for all the samples. */
    health->cpu_time_is_partial |= part->cpu_time_is_partial || (part->samples && !part->cpu_time);
    bool has_sums = !health->cpu_time_is_partial;
    health->expected_samples = has_sums ? health->expected_samples + part->expected_samples : 0;
    health->cpu_time = has_sums ? health->cpu_time + part->cpu_time : 0;
    health->elapsed_time += part->elapsed_time;
    for (enum unseen_reason reason = 0; reason < UNSEEN_REASONS; reason++)
        health->unseen[reason] += part->unseen[reason];
    health->lacks_totals |= part->lacks_totals;
    health->is_imported |= part->is_imported;
    health->stacks_unread |= part->stacks_unread;
    health->complete &= part->complete;
    vector_each(note, &part->notes)
        if (!text_list_has(&health->notes, *note))
            health_add_note(health, "%s%s%s", label ?: "", label ? ": " : "", *note);
    vector_each(remark, &part->remarks)
        health_add_remark(health, "%s%s%s", label ?: "", label ? ": " : "", *remark);
    health_free(part);
}

void health_free(struct health *health)
{
    text_list_free(&health->notes);
    text_list_free(&health->remarks);
}
