/*
 * Finds contended cache lines in hardware memory samples. It reads the samples several times, so that no
 * pass has to keep many of them: to find the shared lines, to see who uses those, and to list the slowest
 * other loads.
 */
#include "analysis/sharing/sightings.h"
#include "analysis/sharing/survey.h"

#include "base/text.h"

/*
 * A CPU number beyond MOST_CPUS counts as unknown. REMEMBERED_SOURCES is the size of each worker's cache of
 * data sources.
 */
enum { MOST_CPUS = 1 << 15, REMEMBERED_SOURCES = 64 };

struct placed_site {
    struct line_key key;
    uint64_t physical;
    struct site site;
};

/* What one worker thread has collected. */
struct part {
    struct memory_counts on_shared_lines;
    /* Indexed by CPU plus one. The first item is for samples without a CPU. */
    VECTOR(struct memory_counts) by_cpu;
    struct map contended, sightings, site_indexes;
    VECTOR(struct placed_site) sites;
    struct load_latencies unshared, by_source[LOAD_SOURCES];
    /* A small cache for memory_classify. */
    struct {
        uint64_t source;
        struct memory_class class;
    } classes[REMEMBERED_SOURCES];
};

/* Only the worst shared lines are listed with their sites. The others are just counted. */
enum { LINE_COUNTED = 1, LINE_LISTED };

struct passes {
    struct survey *survey;
    struct part *parts;
    struct map shared;    /* maps each shared line to LINE_COUNTED or LINE_LISTED */
    struct map potential; /* the lines that would be shared if their threads ran at the same time */
    unsigned line_size;
    uint32_t contended_bits;
};

ALWAYS_INLINE struct memory_class class_of(struct part *part, const struct sample *sample)
{
    if (UNLIKELY(!sample->address))
        return memory_classify(sample->data_source, false);
    __typeof__(*part->classes) *known =
        &part->classes[hash_pair(sample->data_source, 0) % REMEMBERED_SOURCES];
    if (UNLIKELY(known->source != sample->data_source || !known->class.counts)) {
        known->source = sample->data_source;
        known->class = memory_classify(sample->data_source, true);
    }
    return known->class;
}

static void count_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct passes *passes = context;
    struct part *part = &passes->parts[worker];
    struct reader *reader = survey_enter(passes->survey, worker, sample, position);
    reader_count(reader, sample);
    if (!attr_has_memory_samples(&sample->event->attr))
        return;
    uint32_t bits = class_of(part, sample).counts;
    if (sample->address && !(bits & COUNT_BIT(UNPARSED))) {
        struct line_key key =
            line_key_of(reader->resolver, passes->line_size, sample->address, sample->physical_address);
        bits |= key.mapped ? 0 : COUNT_BIT(UNMAPPED);
        if (bits & passes->contended_bits)
            map_put(&part->contended, key.memory, key.line)->value++;
    }
    size_t cpu = sample->cpu >= 0 && sample->cpu < MOST_CPUS ? (size_t)sample->cpu + 1 : 0;
    vector_extend(&part->by_cpu, cpu + 1);
    memory_counts_add(&part->by_cpu.items[cpu], bits);
}

static void add_to_site(const struct passes *passes, struct part *part, struct resolver *resolver,
                        struct line_key key, const struct sample *sample, uint32_t bits)
{
    struct map_entry *index = map_put(&part->site_indexes, hash_pair(key.memory, sample->address),
                                      hash_pair(sample->ip, (uint32_t)sample->tid));
    if (!index->value) {
        struct site site = site_of(resolver, passes->line_size, sample->ip,
                                   resolver_locate_ip(resolver, sample), sample->address);
        vector_push(&part->sites,
                    (struct placed_site){.key = key, .physical = sample->physical_address, .site = site});
        index->value = part->sites.count;
    }
    struct site *site = &part->sites.items[index->value - 1].site;
    site->samples++;
    site->reads |= bits & COUNT_BIT(LOADS);
    site->writes |= bits & (COUNT_BIT(STORES) | COUNT_BIT(LOCKED));
    memory_counts_add(&site->counts, bits);
    if (bits & COUNT_BIT(LOADS))
        load_latencies_add(&site->latencies, sample->weight);
    if (sample->cpu >= 0)
        number_set_add(&site->cpus, sample->cpu);
}

static void collect_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct passes *passes = context;
    struct part *part = &passes->parts[worker];
    struct memory_class class = class_of(part, sample);
    if (!sample->address || class.counts & COUNT_BIT(UNPARSED) ||
        !attr_has_memory_samples(&sample->event->attr))
        return;
    struct resolver *resolver = survey_enter(passes->survey, worker, sample, position)->resolver;
    struct line_key key = line_key_of(resolver, passes->line_size, sample->address, sample->physical_address);
    uint64_t standing = map_get(&passes->shared, key.memory, key.line);
    if (standing)
        memory_counts_add(&part->on_shared_lines, class.counts);
    if (standing == LINE_LISTED || map_get(&passes->potential, key.memory, key.line))
        add_to_site(passes, part, resolver, key, sample, class.counts);
    if (!passes->survey->options->with_latencies || !(class.counts & COUNT_BIT(LOADS)))
        return;
    load_latencies_add(&part->by_source[class.source], sample->weight);
    if (!standing)
        load_latencies_add(&part->unshared, sample->weight);
}

static void find_slow_load(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct passes *passes = context;
    struct part *part = &passes->parts[worker];
    if (sample->weight <= passes->survey->sharing->unshared[LATENCY_SELECTED].threshold || !sample->address ||
        !attr_has_memory_samples(&sample->event->attr))
        return;
    uint32_t bits = class_of(part, sample).counts;
    struct resolver *resolver = survey_enter(passes->survey, worker, sample, position)->resolver;
    struct line_key key = line_key_of(resolver, passes->line_size, sample->address, sample->physical_address);
    if (bits & COUNT_BIT(LOADS) && !map_get(&passes->shared, key.memory, key.line))
        add_to_site(passes, part, resolver, key, sample, bits);
}

static void note_sighting(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct passes *passes = context;
    struct part *part = &passes->parts[worker];
    uint32_t bits = class_of(part, sample).counts;
    if (!sample->address || bits & COUNT_BIT(UNPARSED) || !attr_has_memory_samples(&sample->event->attr))
        return;
    struct resolver *resolver = survey_enter(passes->survey, worker, sample, position)->resolver;
    struct line_key key = line_key_of(resolver, passes->line_size, sample->address, sample->physical_address);
    sightings_add(
        &part->sightings, key.memory, key.line,
        (union sighting){.tid = sample->tid, .touches = 1, .written = (bits & COUNT_BIT(STORES)) != 0});
}

#define each_part(part, passes)                                                                              \
    for (struct part *part = (passes)->parts; part < (passes)->parts + workers_available(); part++)

static void total_by_node(struct passes *passes)
{
    struct sharing *sharing = passes->survey->sharing;
    each_part(part, passes)
        vector_each(counts, &part->by_cpu)
            memory_counts_merge(&sharing->totals, counts);
    vector_each(listed, &passes->survey->recording->file.features.numa_nodes) {
        struct node_use *node = vector_push(
            &sharing->nodes, (struct node_use){.number = listed->number, .cpu_list = listed->cpus});
        AUTO_VECTOR int_vector cpus = {0};
        text_to_list(listed->cpus, MOST_CPUS - 1, &cpus);
        vector_each(cpu, &cpus)
            number_set_add(&node->cpus, *cpu);
        each_part(part, passes)
            vector_each(cpu, &node->cpus)
                if ((size_t)*cpu + 1 < part->by_cpu.count)
                    memory_counts_merge(&node->counts, &part->by_cpu.items[*cpu + 1]);
    }
}

static int compare_contended(const void *a, const void *b)
{
    const struct map_entry *first = a, *second = b;
    return COMPARE(second->value, first->value) ?: COMPARE(first->second, second->second);
}

static void choose_lines(struct passes *passes)
{
    AUTO_VECTOR VECTOR(struct map_entry) ranking = {0};
    each_part(part, passes)
        map_each(entry, &part->contended)
            map_put(&passes->shared, entry->first, entry->second)->value += entry->value;
    map_each(entry, &passes->shared)
        vector_push(&ranking, *entry);
    vector_sort(&ranking, compare_contended);
    for (size_t i = 0; i < ranking.count; i++)
        map_put(&passes->shared, ranking.items[i].first, ranking.items[i].second)->value =
            i < passes->survey->options->most_lines ? LINE_LISTED : LINE_COUNTED;
    passes->survey->sharing->line_count = ranking.count;
}

static void choose_potential_lines(struct passes *passes)
{
    struct sharing *sharing = passes->survey->sharing;
    AUTO_MAP struct map sightings = {0};
    recording_visit_samples(passes->survey->recording, note_sighting, passes);
    each_part(part, passes)
        sightings_merge(&sightings, &part->sightings);
    uint64_t fewest = (uint64_t)(SMALLEST_SHARE * (double)sharing->totals.of[COUNT_RECORDS]);
    map_each(entry, &sightings)
        if (sighting_may_contend(entry, fewest) && !map_get(&passes->shared, entry->first, entry->second))
            map_put(&passes->potential, entry->first, entry->second)->value = 1;
    sharing->potential_count = passes->potential.count;
}

static void merge_sites(void *lines, unsigned worker, size_t index)
{
    line_merge_sites(&((line_list *)lines)->items[index]);
}

/* Moves the workers' sites into lines. */
static void gather_lines(struct passes *passes, line_list *lines)
{
    AUTO_MAP struct map indexes = {0};
    each_part(part, passes) {
        vector_each(placed, &part->sites) {
            struct map_entry *index = map_put(&indexes, placed->key.memory, placed->key.line);
            if (!index->value)
                index->value = (size_t)(vector_push(lines, (struct shared_line){.key = placed->key,
                                                                                .size = passes->line_size}) -
                                        lines->items) +
                               1;
            struct shared_line *line = &lines->items[index->value - 1];
            line->physical = MAX(line->physical, placed->physical / line->size * line->size);
            memory_counts_merge(&line->counts, &placed->site.counts);
            vector_push(&line->sites, placed->site);
        }
        vector_free(&part->sites);
        map_free(&part->site_indexes);
    }
    workers_run(lines->count, merge_sites, lines);
    vector_each(line, lines) {
        line->is_potential = lines != &passes->survey->sharing->slow_lines &&
                             map_get(&passes->potential, line->key.memory, line->key.line);
        line->weight = (double)(memory_counts_sum(&line->counts, passes->contended_bits)
                                    ?: line->counts.of[line->is_potential ? COUNT_RECORDS : COUNT_LOADS]);
    }
    lines_rank(lines, SIZE_MAX);
}

static void summarise_latencies(struct passes *passes)
{
    struct sharing *sharing = passes->survey->sharing;
    struct part *all = passes->parts;
    for (struct part *part = all + 1; part < all + workers_available(); part++) {
        load_latencies_merge(&all->unshared, &part->unshared);
        for (size_t i = 0; i < LOAD_SOURCES; i++)
            load_latencies_merge(&all->by_source[i], &part->by_source[i]);
    }
    for (size_t i = 0; i < LOAD_SOURCES; i++) {
        sharing->by_source[i] = load_latencies_summarise(&all->by_source[i], 0);
        map_free(&all->by_source[i].counts);
    }
    sharing->unshared[LATENCY_OVERALL] = load_latencies_summarise(&all->unshared, 0);
    for (size_t tier = LATENCY_EXTREMES; tier < LATENCY_TIERS; tier++)
        sharing->unshared[tier] = load_latencies_beyond(&all->unshared, &sharing->unshared[tier - 1]);
    map_free(&all->unshared.counts);
}

/* Finding no HITM means nothing unless the samples could have shown one. */
static void check_evidence(const struct survey *survey)
{
    struct sharing *sharing = survey->sharing;
    if (memory_counts_sum(&sharing->totals, CONTENDED_BITS) || survey->options->skips_lines)
        return;
    const char *cause = NULL;
    if (!memory_counts_decoded_loads(&sharing->totals))
        cause = "No sample is a load with an address and a data source";
    else if (!cpu_reports_hitm(survey->recording->file.features.cpu_id))
        cause = "The recorded CPU (AMD Zen 3) never reports a HITM";
    sharing->lacks_evidence = cause;
    if (cause)
        health_add_note(
            &sharing->health,
            "%s, so this recording cannot show contention. Record again with: perfglass c2c --source timer",
            cause);
}

void find_lines_by_hardware(struct survey *survey)
{
    struct sharing *sharing = survey->sharing;
    struct passes passes = {.survey = survey,
                            .parts = memory_new(workers_available(), sizeof *passes.parts),
                            .line_size = sharing->line_size,
                            .contended_bits = survey->options->contended_bits ?: CONTENDED_BITS};
    survey->malformed = recording_visit_samples(survey->recording, count_sample, &passes);
    survey_gather(survey);
    total_by_node(&passes);
    check_evidence(survey);
    choose_lines(&passes);
    if (sharing->overlap.is_too_small)
        choose_potential_lines(&passes);
    recording_visit_samples(survey->recording, collect_sample, &passes);
    gather_lines(&passes, &sharing->lines);
    lines_rank(&sharing->lines, survey->options->most_lines);
    summarise_latencies(&passes);
    if (sharing->unshared[LATENCY_SELECTED].count) {
        recording_visit_samples(survey->recording, find_slow_load, &passes);
        gather_lines(&passes, &sharing->slow_lines);
    }
    each_part(part, &passes) {
        memory_counts_merge(&sharing->on_shared_lines, &part->on_shared_lines);
        vector_free(&part->by_cpu);
        map_free(&part->contended);
    }
    map_free(&passes.shared);
    map_free(&passes.potential);
    free(passes.parts);
}
