#include "analysis/jitter/jitter.h"

#include "analysis/jitter/inference.h"
#include "analysis/jitter/journal.h"
#include "base/clock.h"
#include "base/histogram.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

/*
 * Unexplained gaps wait this long for a second pass, so that slow periods are found too. The value was chosen
 * by judgement, not measured.
 */
#define LEFTOVER_TIME (300 * SECOND)
/* These bound memory: the most recent gaps and unexplained gaps that a CPU keeps, and the most notes. */
enum { MOST_RECENT = 1 << 14, MOST_LEFTOVER = 1 << 12, MOST_NOTES = 256 };

const char *const cause_kind_names[] = {"irq", "softirq",   "nmi",   "task",    "fault",
                                        "smi", "frequency", "steal", "outside", "unknown"};
const char *const evidence_names[] = {"traced", "counted", "inferred", "none"};
const char *const jitter_source_names[] = {"spin", "hwlat", "osnoise", "timerlat", "trace", "threads"};

uint64_t gap_unexplained(const struct gap *gap)
{
    uint64_t left = gap->ns;
    for (size_t i = 0; i < gap->part_count; i++)
        left -= gap->parts[i].ns;
    return left;
}

static struct gap_part *part_for(struct gap *gap, uint32_t cause)
{
    for (size_t i = 0; i < gap->part_count; i++)
        if (gap->parts[i].cause == cause)
            return &gap->parts[i];
    if (gap->part_count < GAP_PARTS - 1 || cause == FURTHER_CAUSES) {
        gap->parts[gap->part_count] = (struct gap_part){.cause = cause};
        return &gap->parts[gap->part_count++];
    }
    /* There is no room, so the smallest part is merged into FURTHER_CAUSES. */
    struct gap_part *further = part_for(gap, FURTHER_CAUSES), *smallest = NULL;
    for (struct gap_part *part = gap->parts; part < gap->parts + gap->part_count; part++)
        if (part != further && (!smallest || part->ns < smallest->ns))
            smallest = part;
    further->ns += smallest->ns;
    further->events += smallest->events;
    *smallest = (struct gap_part){.cause = cause};
    return smallest;
}

void gap_add_part(struct gap *gap, uint32_t cause, uint64_t ns, uint32_t events)
{
    uint64_t left = gap_unexplained(gap);
    struct gap_part *part = part_for(gap, cause);
    part->ns += MIN(ns, left);
    part->events += events;
}

static struct jitter_cpu *cpu_new(uint32_t number)
{
    struct jitter_cpu *cpu = NEW(struct jitter_cpu);
    cpu->cpu = number;
    cpu->histogram = memory_new(HISTOGRAM_BINS(GAP_BITS), sizeof *cpu->histogram);
    return cpu;
}

void jitter_begin(struct jitter *jitter, struct jitter_setup setup)
{
    jitter->setup = setup;
    jitter->setup.counter = strings_add(&jitter->names, setup.counter ?: "");
    jitter->health.complete = true;
    jitter->first_time = UINT64_MAX;
    jitter->total = setup.source == SOURCE_THREADS ? cpu_new(0) : NULL;
    jitter_cause(jitter, CAUSE_UNKNOWN, EVIDENCE_NONE, "unknown");
    jitter_cause(jitter, CAUSE_UNKNOWN, EVIDENCE_TRACED, "further causes");
    journal_setup(jitter);
}

uint32_t jitter_cause(struct jitter *jitter, enum cause_kind kind, enum evidence evidence, const char *name)
{
    uint64_t key = digest_of(name, strlen(name)).low, category = kind * EVIDENCES + evidence;
    uint64_t known = map_get(&jitter->causes_by_name, key, category);
    if (known || jitter->causes.count == MOST_CAUSES)
        return known ? (uint32_t)known - 1 : FURTHER_CAUSES;
    vector_push(
        &jitter->causes,
        (struct cause){.kind = kind, .evidence = evidence, .name = strings_add(&jitter->names, name)});
    map_put(&jitter->causes_by_name, key, category)->value = jitter->causes.count;
    return (uint32_t)jitter->causes.count - 1;
}

struct jitter_cpu *jitter_cpu(struct jitter *jitter, uint32_t number)
{
    struct map_entry *entry = map_put(&jitter->cpus_by_number, number, 0);
    if (!entry->pointer)
        entry->pointer = *vector_push(&jitter->cpus, cpu_new(number));
    return entry->pointer;
}

/* Returns NULL if there is no room for another thread. */
static struct jitter_thread *thread_of(struct jitter *jitter, int32_t pid, int32_t tid)
{
    uint64_t known = map_get(&jitter->threads_by_id, (uint32_t)pid, (uint32_t)tid);
    if (known || jitter->threads.count == MOST_JITTER_THREADS)
        return known ? &jitter->threads.items[known - 1] : NULL;
    map_put(&jitter->threads_by_id, (uint32_t)pid, (uint32_t)tid)->value = jitter->threads.count + 1;
    return vector_push(&jitter->threads, (struct jitter_thread){.pid = pid, .tid = tid});
}

void jitter_add_thread(struct jitter *jitter, struct jitter_thread added)
{
    struct jitter_thread *thread = thread_of(jitter, added.pid, added.tid);
    if (!thread)
        return;
    bool is_renamed = added.name && !(thread->name && text_equal(added.name, thread->name));
    if (is_renamed)
        thread->name = strings_add(&jitter->names, added.name);
    if (is_renamed || added.watched_ns)
        journal_thread(jitter, &added);
    thread->watched_ns = add_saturating(thread->watched_ns, added.watched_ns);
}

void jitter_add_frame(struct jitter *jitter, uint32_t number, uint32_t caller, const frame_names *names)
{
    gap_stacks_define(&jitter->stacks, number, caller, names);
    journal_frame(jitter, number);
}

const char *jitter_thread_name(const struct jitter *jitter, const struct gap *gap)
{
    uint64_t known = map_get(&jitter->threads_by_id, (uint32_t)gap->pid, (uint32_t)gap->tid);
    return known ? jitter->threads.items[known - 1].name : NULL;
}

static struct cause_total *total_of(struct jitter_cpu *cpu, uint32_t cause)
{
    struct map_entry *slot = map_put(&cpu->cause_slots, cause, 0);
    if (!slot->value) {
        vector_push(&cpu->causes, (struct cause_total){.cause = cause});
        slot->value = cpu->causes.count;
    }
    return &cpu->causes.items[slot->value - 1];
}

static void keep_if_worst(struct jitter_cpu *cpu, const struct gap *gap)
{
    size_t rank = cpu->worst.count;
    while (rank && cpu->worst.items[rank - 1].ns < gap->ns)
        rank--;
    if (rank == WORST_GAPS)
        return;
    vector_splice(&cpu->worst, rank, 0, 1);
    cpu->worst.items[rank] = *gap;
    cpu->worst.count = MIN(cpu->worst.count, WORST_GAPS);
}

static void add_to_cpu(struct jitter_cpu *cpu, const struct gap *gap)
{
    for (size_t i = 0; i < gap->part_count; i++) {
        struct cause_total *total = total_of(cpu, gap->parts[i].cause);
        total->gaps++;
        total->led += i == 0;
        total->events += gap->parts[i].events;
        total->ns += gap->parts[i].ns;
        total->longest = MAX(total->longest, gap->parts[i].ns);
    }
    cpu->gaps++;
    cpu->gap_ns += gap->ns;
    cpu->longest = MAX(cpu->longest, gap->ns);
    cpu->histogram[histogram_bin(gap->ns, GAP_BITS)]++;
    cpu->listed_gaps++;
    keep_if_worst(cpu, gap);
}

static void add_to_thread(struct jitter *jitter, const struct gap *gap)
{
    struct jitter_thread *thread = thread_of(jitter, gap->pid, gap->tid);
    if (!thread)
        return;
    thread->gaps++;
    thread->gap_ns += gap->ns;
    thread->longest = MAX(thread->longest, gap->ns);
}

/* Adds a gap whose causes are final to the totals. */
static void add_to_totals(struct jitter *jitter, struct jitter_cpu *cpu, struct gap *gap)
{
    if (gap_unexplained(gap))
        gap_add_part(gap, PLAIN_UNKNOWN, gap->ns, 1);
    for (size_t i = 1; i < gap->part_count; i++)
        for (size_t j = i; j && gap->parts[j].ns > gap->parts[j - 1].ns; j--)
            SWAP(gap->parts[j], gap->parts[j - 1]);
    add_to_cpu(cpu, gap);
    if (jitter->total) {
        add_to_cpu(jitter->total, gap);
        add_to_thread(jitter, gap);
    }
    if (jitter->caught.time && gap->time == jitter->caught.time && gap->cpu == jitter->caught.cpu)
        jitter->caught = *gap;
    if (jitter->on_gap)
        jitter->on_gap(jitter->context, gap);
}

static void merge_count(jitter_counts *counts, const struct jitter_count *count)
{
    vector_each(each, counts) {
        if (each->cause == count->cause) {
            each->events = add_saturating(each->events, count->events);
            each->ns = add_saturating(each->ns, count->ns);
            return;
        }
    }
    vector_push(counts, *count);
}

static void close_leftover(struct jitter *jitter, struct jitter_cpu *cpu)
{
    infer_leftover(jitter, &cpu->leftover);
    vector_each(gap, &cpu->leftover.gaps)
        add_to_totals(jitter, cpu, gap);
    cpu->leftover.gaps.count = cpu->leftover.counts.count = 0;
}

static void close_recent(struct jitter *jitter, struct jitter_cpu *cpu)
{
    gap_vector *leftover = &cpu->leftover.gaps;
    infer_recent(jitter, &cpu->recent);
    vector_each(gap, &cpu->recent.gaps) {
        if (gap_unexplained(gap))
            vector_push(leftover, *gap);
        else
            add_to_totals(jitter, cpu, gap);
    }
    vector_each(count, &cpu->recent.counts)
        merge_count(&cpu->leftover.counts, count);
    cpu->recent.gaps.count = cpu->recent.counts.count = 0;
    if (leftover->count >= MOST_LEFTOVER ||
        (leftover->count && vector_last(leftover)->time - leftover->items[0].time >= LEFTOVER_TIME))
        close_leftover(jitter, cpu);
}

void jitter_add_gap(struct jitter *jitter, const struct gap *gap)
{
    struct jitter_cpu *cpu = jitter_cpu(jitter, gap->cpu);
    journal_gap(jitter, gap);
    jitter->first_time = MIN(jitter->first_time, gap->time);
    jitter->last_time = MAX(jitter->last_time, gap->time + gap->ns);
    struct gap *added = vector_push(&cpu->recent.gaps, *gap);
    /* The gaps of the user's threads are made from their causes, so nothing is left to infer. */
    if (jitter->total) {
        add_to_totals(jitter, cpu, added);
        cpu->recent.gaps.count = 0;
    } else if (cpu->recent.gaps.count == MOST_RECENT) {
        close_recent(jitter, cpu);
    }
}

void jitter_add_count(struct jitter *jitter, uint32_t number, struct jitter_count count)
{
    struct jitter_cpu *cpu = jitter_cpu(jitter, number);
    journal_count(jitter, number, &count);
    merge_count(&cpu->counts, &count);
    if (jitter->total)
        merge_count(&jitter->total->counts, &count);
    if (!count.matched)
        merge_count(&cpu->recent.counts, &count);
}

static void add_unlisted(struct jitter *jitter, struct jitter_cpu *cpu,
                         const struct jitter_interval *interval)
{
    struct cause_total *total =
        total_of(cpu, jitter_cause(jitter, CAUSE_UNKNOWN, EVIDENCE_NONE, "gaps known only as a total"));
    total->gaps += interval->unlisted;
    total->led += interval->unlisted;
    total->events += interval->unlisted;
    total->ns += interval->unlisted_ns;
    total->longest = MAX(total->longest, interval->longest_unlisted);
    cpu->gaps += interval->unlisted;
    cpu->gap_ns += interval->unlisted_ns;
    cpu->longest = MAX(cpu->longest, interval->longest_unlisted);
}

void jitter_end_interval(struct jitter *jitter, uint32_t number, struct jitter_interval interval)
{
    struct jitter_cpu *cpu = jitter_cpu(jitter, number);
    journal_interval(jitter, number, &interval);
    cpu->totals.watched_ns += interval.watched_ns;
    if (jitter->total)
        jitter->total->totals.watched_ns += interval.watched_ns;
    cpu->totals.turns += interval.turns;
    cpu->totals.turning_ns += interval.turning_ns;
    cpu->totals.reading_ns += interval.reading_ns;
    cpu->totals.unlisted += interval.unlisted;
    jitter->health.lost += interval.lost_records;
    if (interval.unlisted || interval.unlisted_ns)
        add_unlisted(jitter, cpu, &interval);
    close_recent(jitter, cpu);
}

void jitter_add_window(struct jitter *jitter, const struct detector_window *window)
{
    journal_window(jitter, window);
    jitter->first_time = MIN(jitter->first_time, window->time);
    jitter->last_time = MAX(jitter->last_time, window->time);
    if (jitter->windows.count < MOST_WINDOWS)
        vector_push(&jitter->windows, *window);
}

void jitter_expect_catch(struct jitter *jitter, uint32_t cpu, uint64_t time)
{
    jitter->caught = (struct gap){.time = time, .cpu = cpu};
    journal_catch(jitter);
}

void jitter_add_blind_spots(struct jitter *jitter, struct blind_spots blind)
{
    if (!blind.holes && blind.resolution <= jitter->setup.threshold)
        return;
    journal_blind_spots(jitter, blind);
    jitter->blind.holes = add_saturating(jitter->blind.holes, blind.holes);
    jitter->blind.resolution = MAX(jitter->blind.resolution, blind.resolution);
}

static void add_text(struct jitter *jitter, uint32_t cpu, text_list *list, const char *format, va_list values)
{
    char text[1024];
    vsnprintf(text, sizeof text, format, values);
    journal_text(jitter, cpu, text);
    if (list->count < MOST_NOTES)
        vector_push(list, text_copy(text));
}

void jitter_add_note(struct jitter *jitter, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_text(jitter, EVERY_CPU, &jitter->health.notes, format, values);
    va_end(values);
}

void jitter_add_advice(struct jitter *jitter, uint32_t cpu, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_text(jitter, cpu, &jitter_cpu(jitter, cpu)->advice, format, values);
    va_end(values);
}

static int compare_totals(const void *first, const void *second)
{
    const struct cause_total *a = first, *b = second;
    return COMPARE(b->ns, a->ns) ?: COMPARE(b->events, a->events);
}

static int compare_cpus(const void *a, const void *b)
{
    return COMPARE((*(struct jitter_cpu *const *)a)->cpu, (*(struct jitter_cpu *const *)b)->cpu);
}

/* SMIs, NMIs and a detector's counts are listed as causes even if no gap could be matched to them. */
static void add_unmatched(const struct jitter *jitter, struct jitter_cpu *cpu,
                          const struct jitter_count *count)
{
    enum cause_kind kind = jitter->causes.items[count->cause].kind;
    uint64_t matched = 0;
    vector_each(total, &cpu->causes)
        matched += jitter->causes.items[total->cause].kind == kind ? total->events : 0;
    if ((jitter->setup.source != SOURCE_SPIN || kind == CAUSE_SMI || kind == CAUSE_NMI) &&
        count->events > matched)
        total_of(cpu, count->cause)->events += count->events - matched;
}

static void finish_cpu(struct jitter *jitter, struct jitter_cpu *cpu)
{
    close_recent(jitter, cpu);
    close_leftover(jitter, cpu);
    vector_each(count, &cpu->counts)
        if (!jitter->total)
            add_unmatched(jitter, cpu, count);
    vector_sort(&cpu->causes, compare_totals);
    jitter->health.samples += cpu->gaps;
    jitter->health.counted_thing = "gap";
    if (!jitter_cpu_was_measured(cpu) && !jitter->total)
        health_add_note(&jitter->health, "Nothing was measured on CPU %u, so it may have had gaps.",
                        cpu->cpu);
    if (cpu->totals.unlisted && jitter->setup.source == SOURCE_SPIN)
        health_add_note(&jitter->health,
                        "CPU %u had gaps faster than they could be explained: %s %s only in the totals. "
                        "Raise --threshold.",
                        cpu->cpu, GROUPED(cpu->totals.unlisted), cpu->totals.unlisted == 1 ? "is" : "are");
}

static int compare_threads(const void *first, const void *second)
{
    const struct jitter_thread *a = first, *b = second;
    return COMPARE(b->gap_ns, a->gap_ns) ?: COMPARE(a->tid, b->tid);
}

static void finish_threads(struct jitter *jitter)
{
    /* jitter does not count truncated stacks, so its health line must not claim that there are none. */
    jitter->health.stacks_unread = true;
    vector_sort(&jitter->total->causes, compare_totals);
    vector_sort(&jitter->threads, compare_threads);
    vector_each(thread, &jitter->threads)
        map_put(&jitter->threads_by_id, (uint32_t)thread->pid, (uint32_t)thread->tid)->value =
            (uint64_t)(thread - jitter->threads.items) + 1;
    if (jitter->threads.count == MOST_JITTER_THREADS)
        health_add_note(&jitter->health, "Only the first %s threads are listed; the totals cover all.",
                        GROUPED(MOST_JITTER_THREADS));
    if (jitter->stacks.frames.count == MOST_GAP_FRAMES)
        health_add_note(&jitter->health, "The run had too many different stacks, so some gaps lack theirs.");
}

static const char *why_nothing_was_measured(enum jitter_source source)
{
    if (source == SOURCE_THREADS)
        return "none of the threads ran";
    return source == SOURCE_TRACE ? "the trace has no decoded instructions with time between them"
                                  : "the input has no entry for any CPU";
}

void jitter_finish(struct jitter *jitter)
{
    vector_sort(&jitter->cpus, compare_cpus);
    vector_each(cpu, &jitter->cpus)
        finish_cpu(jitter, *cpu);
    jitter->first_time = MIN(jitter->first_time, jitter->last_time);
    if (!jitter->cpus.count)
        health_add_note(&jitter->health, "Nothing was measured, so there may have been gaps: %s.",
                        why_nothing_was_measured(jitter->setup.source));
    if (jitter->total)
        finish_threads(jitter);
    /* The spin loop loses only the causes of gaps. A tracer loses the gaps themselves. */
    if (!jitter->health.complete || (jitter->health.lost && jitter->setup.source != SOURCE_SPIN))
        jitter_add_blind_spots(jitter, (struct blind_spots){.holes = 1});
    if (jitter->blind.holes && !jitter->health.notes.count && !jitter->health.lost)
        health_add_note(&jitter->health, "Parts of the run are missing, and may have had gaps.");
    if (jitter->health.lost)
        health_add_note(&jitter->health, "The kernel lost %s event%s, so some gaps %s.",
                        GROUPED(jitter->health.lost), PLURAL(jitter->health.lost),
                        jitter->setup.source == SOURCE_SPIN ? "lack their cause" : "may be missing");
    if (jitter->windows.count == MOST_WINDOWS)
        health_add_note(&jitter->health, "Only the first %s windows are listed; the totals cover all.",
                        GROUPED(MOST_WINDOWS));
}

static void window_free(struct gap_window *window)
{
    vector_free(&window->gaps);
    vector_free(&window->counts);
}

static void cpu_free(struct jitter_cpu *cpu)
{
    free(cpu->histogram);
    vector_free(&cpu->causes);
    vector_free(&cpu->counts);
    vector_free(&cpu->worst);
    text_list_free(&cpu->advice);
    map_free(&cpu->cause_slots);
    window_free(&cpu->recent);
    window_free(&cpu->leftover);
    free(cpu);
}

void jitter_keep_cpus(struct jitter *jitter, const int_vector *numbers)
{
    size_t kept = 0;
    vector_each(cpu, &jitter->cpus) {
        if (int_vector_has(numbers, (int)(*cpu)->cpu)) {
            jitter->cpus.items[kept++] = *cpu;
        } else {
            map_remove(&jitter->cpus_by_number, (*cpu)->cpu, 0);
            cpu_free(*cpu);
        }
    }
    jitter->cpus.count = kept;
}

void jitter_free(struct jitter *jitter)
{
    vector_each(cpu, &jitter->cpus)
        cpu_free(*cpu);
    vector_free(&jitter->cpus);
    if (jitter->total)
        cpu_free(jitter->total);
    vector_free(&jitter->threads);
    map_free(&jitter->threads_by_id);
    gap_stacks_free(&jitter->stacks);
    vector_free(&jitter->causes);
    vector_free(&jitter->windows);
    vector_free(&jitter->jumps);
    health_free(&jitter->health);
    strings_free(&jitter->names);
    map_free(&jitter->causes_by_name);
    map_free(&jitter->cpus_by_number);
}
