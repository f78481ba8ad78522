#include "analysis/jitter/detector_entry.h"

/* Indexes into a window's `values`. They follow the order of the columns below. */
enum { HWLAT_LONGEST, HWLAT_SEQUENCE, HWLAT_INNER, HWLAT_OUTER, HWLAT_COUNT, HWLAT_NMI_TIME, HWLAT_NMIS };
enum { OSNOISE_NOISE, OSNOISE_RUNTIME, OSNOISE_LONGEST, OSNOISE_FIRST_COUNT };
enum { TIMERLAT_THREAD, TIMERLAT_SEQUENCE, TIMERLAT_IRQ };

const struct detector_column *detector_columns(enum jitter_source source)
{
    static const struct detector_column columns[JITTER_SOURCES][DETECTOR_VALUES + 1] = {
        [SOURCE_HWLAT] = {{.key = "max_ns", .title = "Longest", .is_duration = true},
                          {.key = "sequence", .title = "Window"},
                          {.key = "inner_ns", .title = "Inner", .is_duration = true},
                          {.key = "outer_ns", .title = "Outer", .is_duration = true},
                          {.key = "count", .title = "Gaps", .is_optional = true},
                          {.key = "nmi_ns", .title = "In NMIs", .is_duration = true},
                          {.key = "nmi_count", .title = "NMIs"}},
        [SOURCE_OSNOISE] = {{.key = "noise_ns", .title = "Noise", .is_duration = true},
                            {.key = "runtime_ns", .title = "Runtime", .is_duration = true},
                            {.key = "max_ns", .title = "Longest", .is_duration = true},
                            {.key = "hw", .title = "Hardware"},
                            {.key = "nmi", .title = "NMI"},
                            {.key = "irq", .title = "IRQ"},
                            {.key = "softirq", .title = "Softirq"},
                            {.key = "thread", .title = "Thread"}},
        [SOURCE_TIMERLAT] = {{.key = "thread_ns", .title = "Thread", .is_duration = true},
                             {.key = "sequence", .title = "Wake-up"},
                             {.key = "irq_ns", .title = "IRQ", .is_duration = true}},
    };
    return columns[source];
}

const char *detector_counted_unit(enum jitter_source source, const struct jitter_cpu *cpu)
{
    if (source == SOURCE_HWLAT)
        return "window";
    if (source == SOURCE_TIMERLAT)
        return "wake-up";
    return source == SOURCE_OSNOISE && cpu->totals.unlisted ? "interference" : "gap";
}

struct detector_cpu {
    struct attribution attribution; /* Its marks are the noise events since the last gap. */
    /* This holds timerlat's wake-up, from its interrupt until its thread runs. */
    struct detector_window wake_up;
    bool is_waking;
    uint64_t wake_ups; /* This includes those below the threshold. */
    /* The start and end of the osnoise gaps that have come since its last window, or 0. */
    uint64_t unwatched_since, last_end;
};

static struct detector_cpu *cpu_of(const struct entry *entry)
{
    vector_extend(&entry->reader->cpus, entry->cpu + 1);
    struct detector_cpu *cpu = &entry->reader->cpus.items[entry->cpu];
    cpu->attribution.jitter = entry->reader->jitter;
    return cpu;
}

static void add_count(const struct entry *entry, enum cause_kind kind, const char *name, uint64_t events)
{
    struct jitter *jitter = entry->reader->jitter;
    if (events)
        jitter_add_count(jitter, entry->cpu,
                         (struct jitter_count){.cause = jitter_cause(jitter, kind, EVIDENCE_COUNTED, name),
                                               .matched = true,
                                               .events = events});
}

/* hwlat measures with interrupts disabled, so a gap is an NMI or comes from outside the kernel. */
static void read_hwlat(struct entry *entry)
{
    struct jitter *jitter = entry->reader->jitter;
    struct detector_window window = {.time = entry->time, .cpu = entry->cpu};
    uint64_t *values = window.values;
    values[HWLAT_SEQUENCE] = number(entry, "#", 1);
    values[HWLAT_INNER] = number(entry, "inner/outer(us):", MICROSECOND);
    values[HWLAT_OUTER] = number(entry, "/", MICROSECOND);
    seconds(entry, "ts:");
    values[HWLAT_COUNT] = skip(entry, "count:") ? number(entry, "", 1) : 0;
    values[HWLAT_NMI_TIME] = skip(entry, "nmi-total:") ? number(entry, "", MICROSECOND) : 0;
    values[HWLAT_NMIS] = skip(entry, "nmi-count:") ? number(entry, "", 1) : 0;
    values[HWLAT_LONGEST] = MAX(values[HWLAT_INNER], values[HWLAT_OUTER]);
    if (entry->failed)
        return;
    struct gap gap = {.time = entry->time, .ns = values[HWLAT_LONGEST], .cpu = entry->cpu};
    gap_add_part(
        &gap,
        values[HWLAT_NMI_TIME] > gap.ns / 2
            ? jitter_cause(jitter, CAUSE_NMI, EVIDENCE_COUNTED, "NMI")
            : jitter_cause(jitter, CAUSE_OUTSIDE, EVIDENCE_INFERRED, "hardware, firmware or hypervisor"),
        gap.ns, 1);
    jitter_add_gap(jitter, &gap);
    add_count(entry, CAUSE_NMI, "NMI", values[HWLAT_NMIS]);
    jitter_add_window(jitter, &window);
}

static void read_osnoise_window(struct entry *entry)
{
    static const enum cause_kind kinds[] = {CAUSE_OUTSIDE, CAUSE_NMI, CAUSE_IRQ, CAUSE_SOFTIRQ, CAUSE_TASK};
    static const char *const names[] = {"hardware, firmware or hypervisor", "NMI", "interrupts", "softirqs",
                                        "tasks"};
    struct detector_window window = {.time = entry->time, .cpu = entry->cpu};
    uint64_t *values = window.values, *counts = values + OSNOISE_FIRST_COUNT;
    values[OSNOISE_RUNTIME] = number(entry, "", MICROSECOND);
    values[OSNOISE_NOISE] = number(entry, "", MICROSECOND);
    seconds(entry, ""); /* the percentage of the CPU that was available */
    values[OSNOISE_LONGEST] = number(entry, "", MICROSECOND);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        counts[i] = number(entry, "", 1);
    if (entry->failed)
        return;
    struct jitter_interval interval = {.watched_ns = values[OSNOISE_RUNTIME]};
    for (size_t i = 0; i < COUNT_OF(kinds) && !entry->reader->lists_gaps; i++) {
        add_count(entry, kinds[i], names[i], counts[i]);
        interval.unlisted += counts[i];
        interval.unlisted_ns = values[OSNOISE_NOISE];
        interval.longest_unlisted = values[OSNOISE_LONGEST];
    }
    cpu_of(entry)->unwatched_since = 0;
    jitter_add_window(entry->reader->jitter, &window);
    jitter_end_interval(entry->reader->jitter, entry->cpu, interval);
}

/* How often the noise events that no gap has claimed are pruned. It only bounds memory. */
enum { MARKS_BETWEEN_TRIMS = 1024 };

/* Reads "NAME:NUMBER start SECONDS duration N ns". An NMI has no name. */
static void read_noise(struct entry *entry, enum cause_kind kind)
{
    skip(entry, "");
    const char *name = entry->at;
    entry->failed |= !skip_past(entry, "start ");
    const char *colon = memrchr(name, ':', (size_t)(entry->at - name));
    struct mark mark = {.time = seconds(entry, ""), .type = MARK_DONE};
    mark.ns = number(entry, "duration", 1);
    entry->failed |= !skip(entry, "ns");
    if (entry->failed)
        return;
    AUTO_FREE char *copy = colon ? text_copy_part(name, (size_t)(colon - name)) : text_copy("NMI");
    mark.cause = jitter_cause(entry->reader->jitter, kind, EVIDENCE_TRACED, copy);
    vector_push(&cpu_of(entry)->attribution.marks, mark);
    if (cpu_of(entry)->attribution.marks.count % MARKS_BETWEEN_TRIMS == 0)
        attribution_trim(&cpu_of(entry)->attribution);
}

static void read_osnoise_gap(struct entry *entry)
{
    struct gap gap = {.time = seconds(entry, "start"), .cpu = entry->cpu};
    gap.ns = number(entry, "duration", 1);
    entry->failed |= !skip(entry, "ns");
    if (entry->failed)
        return;
    struct detector_cpu *cpu = cpu_of(entry);
    /* The tracer has already subtracted nested events, so only the durations matter, not the order. */
    vector_each(mark, &cpu->attribution.marks)
        mark->time = mark->time < gap.time ? 0 : gap.time + gap.ns;
    attribute_gap(&cpu->attribution, &gap, (struct gap_clues){0});
    attribution_trim(&cpu->attribution);
    cpu->unwatched_since = cpu->unwatched_since ?: gap.time;
    cpu->last_end = gap.time + gap.ns;
    jitter_add_gap(entry->reader->jitter, &gap);
}

static void end_wake_up(struct jitter *jitter, struct detector_cpu *cpu)
{
    const struct detector_window *window = &cpu->wake_up;
    uint64_t ns = MAX(window->values[TIMERLAT_THREAD], window->values[TIMERLAT_IRQ]);
    struct gap gap = {.time = subtract_saturating(window->time, ns), .ns = ns, .cpu = window->cpu};
    if (window->values[TIMERLAT_IRQ]) {
        gap_add_part(&gap,
                     jitter_cause(jitter, CAUSE_UNKNOWN, EVIDENCE_NONE, "until the timer's interrupt ran"),
                     window->values[TIMERLAT_IRQ], 1);
        vector_each(mark, &cpu->attribution.marks)
            gap_add_part(&gap, mark->cause, mark->ns, 1);
        if (gap_unexplained(&gap))
            gap_add_part(
                &gap, jitter_cause(jitter, CAUSE_UNKNOWN, EVIDENCE_NONE, "from the interrupt to the thread"),
                gap.ns, 1);
    }
    if (gap.ns > jitter->setup.threshold) {
        jitter_add_gap(jitter, &gap);
        jitter_add_window(jitter, window);
    }
    cpu->wake_up = (struct detector_window){0};
    cpu->is_waking = false;
    cpu->wake_ups++;
}

static void read_timerlat(struct entry *entry)
{
    uint64_t sequence = number(entry, "#", 1);
    entry->failed |= !skip(entry, "context");
    bool in_irq = skip(entry, "irq"), in_user = !in_irq && !skip(entry, "thread") && skip(entry, "user-ret");
    uint64_t latency = number(entry, "timer_latency", 1);
    entry->failed |= !skip(entry, "ns");
    if (entry->failed || in_user)
        return;
    struct detector_cpu *cpu = cpu_of(entry);
    if (cpu->is_waking && (in_irq || cpu->wake_up.values[TIMERLAT_SEQUENCE] != sequence))
        end_wake_up(entry->reader->jitter, cpu);
    cpu->is_waking = true;
    cpu->wake_up.time = entry->time;
    cpu->wake_up.cpu = entry->cpu;
    cpu->wake_up.values[TIMERLAT_SEQUENCE] = sequence;
    cpu->wake_up.values[in_irq ? TIMERLAT_IRQ : TIMERLAT_THREAD] = latency;
    if (!in_irq)
        end_wake_up(entry->reader->jitter, cpu);
    cpu->attribution.marks.count = 0;
}

bool detector_read_entry(struct entry *entry)
{
    static const char *const noises[] = {[CAUSE_IRQ] = "irq_noise:",
                                         [CAUSE_SOFTIRQ] = "softirq_noise:",
                                         [CAUSE_NMI] = "nmi_noise:",
                                         [CAUSE_TASK] = "thread_noise:"};
    enum jitter_source source = entry->reader->jitter->setup.source;
    /* trace-cmd puts the tracer's name first. */
    if (skip(entry, jitter_source_names[source]) && skip(entry, ":"))
        skip(entry, "");
    for (enum cause_kind kind = 0; kind < COUNT_OF(noises); kind++) {
        if (skip(entry, noises[kind])) {
            read_noise(entry, kind);
            return true;
        }
    }
    if (source == SOURCE_OSNOISE && skip(entry, "sample_threshold:"))
        read_osnoise_gap(entry);
    else if (source == SOURCE_OSNOISE && isdigit((unsigned char)*entry->at))
        read_osnoise_window(entry);
    else if (source != SOURCE_OSNOISE && *entry->at == '#')
        (source == SOURCE_HWLAT ? read_hwlat : read_timerlat)(entry);
    else
        return false;
    return true;
}

void detector_end_cpus(struct detector_reader *reader)
{
    struct jitter *jitter = reader->jitter;
    vector_each(cpu, &reader->cpus) {
        if (cpu->is_waking)
            end_wake_up(jitter, cpu);
        if (cpu->wake_ups)
            jitter_end_interval(jitter, (uint32_t)(cpu - reader->cpus.items),
                                (struct jitter_interval){.turns = cpu->wake_ups});
        if (cpu->unwatched_since)
            jitter_end_interval(jitter, (uint32_t)(cpu - reader->cpus.items),
                                (struct jitter_interval){
                                    .watched_ns = subtract_saturating(cpu->last_end, cpu->unwatched_since)});
        attribution_free(&cpu->attribution);
    }
    vector_free(&reader->cpus);
}
