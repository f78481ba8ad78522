#include "model/health.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/jit.h"

#include <stdarg.h>
#include <stdio.h>

/* Below these shares, a shortcoming is counted but not worth a note. */
#define NOTABLE_PERCENT 1.0
#define UNDER_SAMPLED_PERCENT 80.0
#define SPARSE_PERCENT 20.0
enum { FEWEST_EXPECTED = 50, TIMER_FLOOR = 10000, MOST_FILES_NAMED = 3 };

void health_add_note(struct health *health, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vector_push(&health->notes, text_format_list(format, arguments));
    va_end(arguments);
}

void health_note_shrinking(struct health *health)
{
    if (!file_shrank())
        return;
    health->complete = false;
    health_add_note(health,
                    "A file shrank while it was being read, so parts are missing. Run the command again.");
}

uint64_t event_time_per_sample(const struct perf_event_attr *attr)
{
    if (attr->freq)
        return attr->sample_freq &&
                       (attr_is_clock(attr) || (attr->type == PERF_TYPE_HARDWARE && !(uint32_t)attr->config))
                   ? SECOND / attr->sample_freq
                   : 0;
    return attr_is_clock(attr) ? attr->sample_period : 0;
}

static const char *auxtrace_name(uint64_t type)
{
    static const char *const names[] = {NULL,      "Intel PT",    "Intel BTS",     "ARM CoreSight ETM",
                                        "ARM SPE", "s390 CPU-MF", "HiSilicon PTT", "POWER VPA-DTL"};
    return type && type < COUNT_OF(names) ? names[type] : type == 100 ? names[3] : "unknown";
}

static void note_file(struct health *health, const struct health_facts *facts)
{
    const struct perf_file *file = facts->file;
    uint64_t malformed = facts->records->malformed + facts->samples->malformed;
    if (file->damage)
        health_add_note(health, "The recording is incomplete: %s. All whole records were read.",
                        file->damage);
    if (malformed)
        health_add_note(health, "%s damaged records were skipped.", GROUPED(malformed));
    health->complete = !file->damage && !malformed;
    health_note_shrinking(health);
    if (file->appendix_state == APPENDIX_TOO_NEW)
        health_add_note(health,
                        "A newer perfglass stored this file's names; they were taken from disk instead.");
    if (file->unknown_records)
        health_add_note(health, "%s records of unknown types were skipped.", GROUPED(file->unknown_records));
    if (file->auxtrace_type && !facts->decoded_aux)
        health_add_note(health,
                        "The recording holds a hardware trace (AUX format: %s) that is not decoded here.",
                        auxtrace_name(file->auxtrace_type));
    if (facts->records->truncated_aux)
        health_add_note(health,
                        "The hardware trace overflowed its buffer %s times. Record with a larger -m ,PAGES.",
                        GROUPED(facts->records->truncated_aux));
}

static void note_losses(struct health *health, const struct health_facts *facts)
{
    const struct account_totals *totals = &facts->account->totals;
    health->lost = record_tally_lost(facts->records, facts->events);
    uint64_t lost_samples = subtract_saturating(health->lost, totals->lost_side_band);
    if (lost_samples)
        health_add_note(
            health, "%s records were lost (%.1f%%) because a ring filled up. Use a larger -m or a lower -F.",
            GROUPED(lost_samples),
            percent_of((double)lost_samples, (double)(lost_samples + health->samples)));
    if (totals->resynchronisations)
        health_add_note(
            health,
            "%s side-band records (mmap, comm, fork) were lost; tasks were resynchronised from /proc. "
            "Those that had ended by then may lack names. Raise kernel.perf_event_mlock_kb for larger rings.",
            GROUPED(totals->lost_side_band));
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
        health_add_note(health, "The kernel throttled %s %s times, for %s in all%s.",
                        facts->events->list.items[i]->name, GROUPED(event->throttles),
                        DURATION(event->throttled_time), output_string(&rest));
    }
}

static void note_event_limits(struct health *health, const struct health_facts *facts,
                              const struct event *event)
{
    const struct account *account = facts->account;
    const struct event_account *counted =
        event->index < account->events.count ? &account->events.items[event->index] : NULL;
    /* Counted on each CPU apart, an event is enabled wherever its task runs but runs on one CPU only. */
    double share = counted ? percent_of((double)counted->running, (double)counted->enabled) : 100;
    if (counted && counted->enabled && share < 100 - NOTABLE_PERCENT)
        health_add_note(
            health,
            "%s was multiplexed: it had a counter for %.0f%% of the time. Record fewer events at once.",
            event->name, share);
    uint64_t period = event_time_per_sample(&event->attr);
    if (attr_is_clock(&event->attr) && period && period < TIMER_FLOOR)
        health_add_note(health,
                        "%s cannot fire more often than every 10 us, so each sample stands for more than its "
                        "period of %s. Use -c 10000 or more.",
                        event->name, DURATION(period));
}

/* Returns the CPU time that the event could not have sampled, and says so. */
static uint64_t note_kernel_time(struct health *health, const struct health_facts *facts,
                                 const struct event *event)
{
    const struct account_totals *totals = &facts->account->totals;
    if (event->attr.exclude_user)
        return subtract_saturating(totals->cpu_time, totals->kernel_time);
    double share = percent_of((double)totals->kernel_time, (double)totals->cpu_time);
    /* The kernel divides CPU time by where its ticks land, so a few of them say little. */
    uint64_t least = MIN(MAX(totals->cpu_time / 4, 10 * MILLISECOND), 50 * MILLISECOND);
    if (totals->kernel_refused && share >= 2 * NOTABLE_PERCENT && totals->kernel_time >= least &&
        !health->expected_samples)
        health_add_note(health,
                        "%s in the kernel (%.0f%% of the CPU time) could not be sampled: "
                        "kernel.perf_event_paranoid was %d. "
                        "Run as root, or set it to 1.",
                        DURATION(totals->kernel_time), share, (int)totals->paranoid_plus_one - 1);
    return event->attr.exclude_kernel ? totals->kernel_time : 0;
}

static void note_sample_count(struct health *health, const struct health_facts *facts,
                              const struct event *event)
{
    const struct account_totals *totals = &facts->account->totals;
    uint64_t period = event_time_per_sample(&event->attr);
    uint64_t samples =
        event->index < facts->samples->by_event.count ? facts->samples->by_event.items[event->index] : 0;
    if (!period || totals->is_snapshot)
        return;
    if (!totals->cpu_time) {
        uint64_t if_busy = facts->duration / period;
        if (if_busy >= 4 * FEWEST_EXPECTED && percent_of((double)samples, (double)if_busy) < SPARSE_PERCENT &&
            health->samples / facts->events->list.count < if_busy / 4)
            health_add_note(health,
                            "%s has %s samples in %s, where one busy CPU gives %s: idle or under-sampled. "
                            "This file holds no CPU times to tell which; perfglass record stores them.",
                            event->name, GROUPED(samples), DURATION(facts->duration), GROUPED(if_busy));
        return;
    }
    uint64_t time = subtract_saturating(totals->cpu_time, note_kernel_time(health, facts, event));
    uint64_t expected = time / period, explained = samples + health->lost + facts->short_task_time / period;
    health->expected_samples = health->expected_samples ?: expected;
    if (expected >= FEWEST_EXPECTED &&
        percent_of((double)explained, (double)expected) < UNDER_SAMPLED_PERCENT)
        health_add_note(
            health, "%s is under-sampled: %s of CPU time should have given %s samples, but there are %s. %s",
            event->name, DURATION(time), GROUPED(expected), GROUPED(samples),
            health->throttles ? "Throttling is one cause."
                              : "The kernel reported no cause: try a lower -F, or another event with -e.");
}

static void note_cut_stacks(struct health *health, const struct health_facts *facts)
{
    double share = percent_of((double)health->cut_stacks, (double)health->samples);
    if (share < NOTABLE_PERCENT)
        return;
    uint64_t dump_size = facts->account->totals.stack_size;
    vector_each(event, &facts->events->list)
        dump_size = MAX(dump_size, (*event)->attr.sample_stack_user);
    AUTO_FREE char *cause =
        dump_size
            ? text_format(
                  "they are deeper than the %s bytes copied (--call-graph dwarf,65528 is the most), or pass "
                  "through code without unwind information or whose file is missing",
                  GROUPED(dump_size))
            : text_copy("the code lacks frame pointers, or the chain hit its depth limit. perfglass record "
                        "unwinds whole stacks by default");
    health_add_note(health, "%s stacks (%.1f%%) end in [cut]: %s.", GROUPED(health->cut_stacks), share,
                    cause);
}

struct unnamed_object {
    uint64_t samples;
    const struct object *object;
};
typedef VECTOR(struct unnamed_object) unnamed_list;

static int by_samples_then_path(const void *left, const void *right)
{
    const struct unnamed_object *a = left, *b = right;
    return COMPARE(b->samples, a->samples) ?: strcmp(a->object->path, b->object->path);
}

static void append_paths(struct output *out, unnamed_list *objects)
{
    vector_sort(objects, by_samples_then_path);
    for (size_t i = 0; i < MIN(objects->count, MOST_FILES_NAMED); i++)
        output_format(out, "%s%s", i ? ", " : "", objects->items[i].object->path);
    if (objects->count > MOST_FILES_NAMED)
        output_format(out, " and %zu more", objects->count - MOST_FILES_NAMED);
}

static const char *const absence_texts[ABSENCE_COUNT] = {
    [ABSENCE_UNMAPPED] = "no recorded mapping covers their address",
    [ABSENCE_FILE_MISSING] =
        "the file is missing or unreadable. Point --symfs at a copy, or try --debuginfod",
    [ABSENCE_FILE_DIFFERS] =
        "the file on disk is not the one that was mapped (rebuilt, replaced, or in a container). "
        "Point --symfs at the right one",
    [ABSENCE_NO_SYMBOL] =
        "the file is stripped, or no symbol covers them. Install its debug package, or try --debuginfod",
    [ABSENCE_OTHER_KERNEL] =
        "they are from another kernel or boot. Give its symbols with --kallsyms or --vmlinux",
    [ABSENCE_KERNEL_HIDDEN] =
        "kernel addresses are hidden by kernel.kptr_restrict. Record and report as root",
    [ABSENCE_NO_JIT_MAP] = "they are in JIT code, and no perf map or jitdump of their process was found",
    [ABSENCE_JIT_SHARED] = "another program wrote to the same perf map or jitdump: before or after an exec, "
                           "with a reused pid, or "
                           "in another pid namespace. `perfglass record` can tell them apart unless they run "
                           "at the same time; then give each a /tmp and a working directory of its own",
    [ABSENCE_JIT_UNLISTED] = "the JIT's map does not list their address",
    [ABSENCE_JIT_AMBIGUOUS] =
        "the JIT's map is ambiguous: it lists several functions at their address. A jitdump "
        "(node --perf-prof; for perf record, -k mono) has times that tell them apart",
    [ABSENCE_JIT_UNTRUSTED] = "the JIT's map belongs to another user. Use -f to trust it",
    [ABSENCE_JIT_UNREADABLE] =
        "the JIT's map has no line of the form START SIZE NAME. If it is UTF-16 or compressed, convert it",
    [ABSENCE_KALLSYMS_UNREADABLE] =
        "the --kallsyms file lists no address. If it is UTF-16 or compressed, convert it; if its addresses "
        "are all 0, copy /proc/kallsyms again as root",
};

static void note_unnamed(struct health *health, const struct health_facts *facts, enum absence absence)
{
    AUTO_VECTOR unnamed_list objects = {0};
    uint64_t samples = 0;
    map_each(entry, &facts->samples->unnamed) {
        if (entry->second != absence)
            continue;
        vector_push(&objects, (struct unnamed_object){entry->value, (const void *)entry->first}); // NOLINT
        samples += entry->value;
    }
    health->unnamed += samples;
    double share = percent_of((double)samples, (double)health->samples);
    if (!samples ||
        (share < NOTABLE_PERCENT && absence != ABSENCE_FILE_DIFFERS && absence != ABSENCE_JIT_AMBIGUOUS))
        return;
    AUTO_OUTPUT struct output where = {0};
    append_paths(&where, &objects);
    const struct jit *jit = objects.items[0].object->jit;
    const char *advice =
        absence == ABSENCE_NO_JIT_MAP && jit && jit->runtime ? jit_runtime_advice(jit->runtime) : NULL;
    health_add_note(health, "%s samples (%.1f%%) in %s have no name: %s%s%s.", GROUPED(samples), share,
                    output_string(&where), absence_texts[absence], advice ? "; " : "", advice ?: "");
}

static void note_unverified(struct health *health, const struct machine *machine)
{
    AUTO_VECTOR unnamed_list objects = {0};
    vector_each(object, &machine->objects)
        if (((*object)->binary && (*object)->unverified) ||
            ((*object)->stored && (*object)->stored->unverified))
            vector_push(&objects, (struct unnamed_object){0, *object});
    if (!objects.count)
        return;
    AUTO_OUTPUT struct output where = {0};
    append_paths(&where, &objects);
    health_add_note(
        health, "Names in %s are unverified: no build id proves that these are the files that were mapped.",
        output_string(&where));
}

struct health health_assess(const struct health_facts *facts)
{
    struct health health = {.samples = facts->samples->samples,
                            .cut_stacks = facts->samples->cut_stacks,
                            .cpu_time = facts->account->totals.cpu_time,
                            .elapsed_time = facts->duration,
                            .complete = true};
    if (facts->file)
        note_file(&health, facts);
    note_losses(&health, facts);
    note_throttling(&health, facts);
    vector_each(event, &facts->events->list) {
        note_event_limits(&health, facts, *event);
        note_sample_count(&health, facts, *event);
    }
    if (facts->short_task_time)
        health_add_note(
            &health,
            "%s tasks were too short to sample well; %s of their CPU time is missing from the samples "
            "and has rows of its own in the report. A higher -F sees into them.",
            GROUPED(facts->short_tasks), DURATION(facts->short_task_time));
    note_cut_stacks(&health, facts);
    for (enum absence absence = ABSENCE_UNMAPPED; absence < ABSENCE_COUNT; absence++)
        note_unnamed(&health, facts, absence);
    note_unverified(&health, facts->machine);
    return health;
}

void health_merge(struct health *health, struct health *part, const char *label)
{
    health->samples += part->samples;
    health->lost += part->lost;
    health->throttles += part->throttles;
    health->cut_stacks += part->cut_stacks;
    health->unnamed += part->unnamed;
    health->expected_samples += part->expected_samples;
    health->cpu_time += part->cpu_time;
    health->elapsed_time += part->elapsed_time;
    health->ran_to_end = part->ran_to_end;
    health->stacks_unread |= part->stacks_unread;
    health->complete &= part->complete;
    vector_each(note, &part->notes)
        if (!text_list_has(&health->notes, *note))
            health_add_note(health, "%s%s%s", label ?: "", label ? ": " : "", *note);
    health_free(part);
}

void health_free(struct health *health)
{
    text_list_free(&health->notes);
}
