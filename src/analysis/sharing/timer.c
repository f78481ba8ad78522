/*
 * Finds contended cache lines in timer samples. A first pass finds the lines that several threads access, a
 * second collects the accesses to them, and a third the stalls whose address only watchpoints know. touches.h
 * decides whether those show contention.
 */
#include "analysis/sharing/sightings.h"
#include "analysis/sharing/survey.h"
#include "analysis/sharing/touches.h"
#include "analysis/sharing/watch_hits.h"

/*
 * These thresholds were chosen by judgement, with no recorded measurement behind any single one.
 * docs/accuracy.md has the accuracy that they give.
 */
enum {
    FEWEST_TOUCHES = 6,           /* for a line to be examined in the second pass */
    FEWEST_SAMPLES = 6,           /* for a line to be reported */
    SAMPLES_FOR_CONFIDENCE = 100, /* A recording with fewer gets a note. */
    UNDECODED_PERCENT_FOR_NOTE = 5,
    UNPLACED_PERCENT_FOR_NOTE = 20, /* of the samples, on one load whose address is not known */
    /* An instruction that hits a line this often in one round keeps returning to it. */
    HITS_OF_STEADY_ACCESS = 10,
};
/* A sample that merely fell near an access is weaker evidence of its cost than one that stalled on it. */
#define NEARBY_WEIGHT 0.25
/* A plain store stalls only at some later instruction, so its line shows just a fraction of its cost. */
#define SMALLEST_SHARE_OF_STORES 0.003
/* The share for all the lines on which one instruction stalls, together. */
#define SMALLEST_SHARE_OF_INSTRUCTION 0.02

struct indexed_touch {
    size_t index;
    struct touch touch;
};

/* What one worker thread has collected. */
struct part {
    struct map sightings;
    struct memory_counts totals;
    uint64_t undecoded;
    struct map unplaced; /* counts the stalls without an address, by location */
    VECTOR(struct indexed_touch) touches;
    char padding[LARGEST_LINE]; /* This keeps the workers' parts on different cache lines. */
};

struct passes {
    struct survey *survey;
    struct part parts[MOST_WORKERS];
    VECTOR(struct line_evidence) candidates;
    struct map indexes; /* of the candidates, plus one */
    struct map watched; /* maps an instruction and tid to an indexed_touch that a watchpoint saw */
    struct arena arena;
    uint64_t period;
    unsigned line_size;
};

static void count_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct passes *passes = context;
    struct part *part = &passes->parts[worker];
    struct reader *reader = survey_enter(passes->survey, worker, sample, position);
    struct sampled_state state;
    reader_count(reader, sample);
    if (!attr_has_timer_samples(&sample->event->attr))
        return;
    part->totals.of[COUNT_RECORDS]++;
    if (!sampled_state_read(&state, &reader->planner, reader->resolver, sample)) {
        part->undecoded++;
        return;
    }
    if (sampled_state_stalled_on(&state, &state.plan->previous))
        part->totals.of[state.plan->previous.writes ? COUNT_STORES : COUNT_LOADS]++;
    sampled_state_each_access(access, &state) {
        struct line_key key = line_key_of(reader->resolver, passes->line_size,
                                          linear_value(&access->address, state.registers), 0);
        sightings_add(&part->sightings, key.memory, key.line,
                      (union sighting){.tid = sample->tid, .touches = 1, .written = access->writes});
    }
}

static size_t candidate_index(struct passes *passes, struct line_key key)
{
    struct map_entry *entry = map_put(&passes->indexes, key.memory, key.line);
    if (!entry->value) {
        vector_push(&passes->candidates, (struct line_evidence){.key = key});
        entry->value = passes->candidates.count;
    }
    return entry->value - 1;
}

static void choose_candidates(struct passes *passes)
{
    struct sharing *sharing = passes->survey->sharing;
    AUTO_MAP struct map sightings = {0};
    uint64_t undecoded = 0;
    for (struct part *part = passes->parts; part < passes->parts + MOST_WORKERS; part++) {
        sightings_merge(&sightings, &part->sightings);
        memory_counts_merge(&sharing->totals, &part->totals);
        undecoded += part->undecoded;
    }
    map_each(entry, &sightings)
        if (sighting_may_contend(entry, FEWEST_TOUCHES))
            candidate_index(passes, (struct line_key){.memory = entry->first, .line = entry->second});
    uint64_t samples = sharing->totals.of[COUNT_RECORDS];
    if (percent_of((double)undecoded, (double)samples) >= UNDECODED_PERCENT_FOR_NOTE)
        health_add_note(
            &sharing->health,
            "%s sample%s (%.1f%%) fell in code that could not be decoded: the kernel, JIT code, or a "
            "file that is gone or changed. Its accesses are not seen.",
            GROUPED(undecoded), PLURAL(undecoded), percent_of((double)undecoded, (double)samples));
    if (samples < SAMPLES_FOR_CONFIDENCE && !sharing->options.skips_lines)
        health_add_note(&sharing->health, "%s %s too few to rule out contention. Record for longer.",
                        GROUPED(samples), samples == 1 ? "sample is" : "samples are");
}

static void add_hit(struct passes *passes, struct resolver *resolver, const struct watch_hit *hit,
                    enum round_outcome outcome, bool opens_round, bool is_steady)
{
    resolver_enter(resolver, hit->pid, hit->tid, hit->time);
    struct indexed_touch seen = {
        .index = candidate_index(passes, line_key_of(resolver, passes->line_size, hit->address, 0)),
        .touch = {.time = hit->time,
                  .address = hit->address,
                  .ip = hit->ip,
                  .code = resolver_locate(resolver, hit->ip, false),
                  .pid = hit->pid,
                  .tid = hit->tid,
                  .cpu = hit->cpu,
                  .size = hit->size,
                  .kind = outcome == ROUND_INTERLEAVED ? TOUCH_INTERLEAVED_HIT : TOUCH_HIT,
                  .reads = hit->reads,
                  .writes = hit->writes,
                  .vague = hit->vague}};
    struct line_evidence *evidence = &passes->candidates.items[seen.index];
    vector_push(&evidence->touches, seen.touch);
    evidence->rounds += opens_round;
    evidence->interleaved_rounds += opens_round && outcome == ROUND_INTERLEAVED;
    evidence->apart_rounds += opens_round && outcome == ROUND_APART;
    if (outcome != ROUND_INTERLEAVED && !is_steady)
        return;
    struct map_entry *entry = map_put(&passes->watched, hit->ip, (uint32_t)hit->tid);
    struct indexed_touch *known = entry->pointer;
    if (!known || (known->touch.vague && !hit->vague))
        entry->pointer = arena_copy(&passes->arena, &seen, sizeof seen);
}

static void add_watch_rounds(struct passes *passes, struct resolver *resolver)
{
    struct cursor block = recording_block(passes->survey->recording, BLOCK_WATCH);
    AUTO_VECTOR watch_round round = {0};
    while (watch_round_read(&round, &block)) {
        enum round_outcome outcome = watch_round_judge(&round);
        passes->survey->sharing->watch_rounds++;
        passes->survey->sharing->watch_hits += round.count;
        AUTO_MAP struct map repeats = {0};
        vector_each(hit, &round)
            add_hit(passes, resolver, hit, outcome, hit == round.items,
                    ++map_put(&repeats, hit->ip, (uint32_t)hit->tid)->value >= HITS_OF_STEADY_ACCESS);
    }
}

/*
 * Two kinds of stall count only if a watchpoint confirmed the access: one on a load that overwrote a
 * register of its own address, and one on an instruction that a jump may have skipped.
 */
static void collect_doubtful_stall(const struct passes *passes, struct part *part,
                                   const struct sampled_state *state, const struct sample *sample)
{
    const struct planned_access *previous = &state->plan->previous;
    const struct indexed_touch *seen =
        map_get_pointer(&passes->watched, sample->ip + (uint64_t)previous->distance, (uint32_t)sample->tid);
    if (!seen && previous->size && !previous->address.known && state->plan->previous_ran)
        map_put(&part->unplaced, (uintptr_t)state->location.object, state->location.offset)->value++;
    if (!seen || !previous->size ||
        (previous->address.known &&
         (state->plan->previous_ran ||
          linear_value(&previous->address, state->registers) != seen->touch.address)))
        return;
    struct touch *touch = &vector_push(&part->touches, *seen)->touch;
    touch->time = sample->time;
    touch->cpu = sample->cpu;
    touch->kind = TOUCH_STALLED;
}

static void collect_doubtful_sample(void *context, unsigned worker, const struct sample *sample,
                                    uint64_t position)
{
    struct passes *passes = context;
    struct reader *reader = survey_enter(passes->survey, worker, sample, position);
    struct sampled_state state;
    if (attr_has_timer_samples(&sample->event->attr) &&
        sampled_state_read(&state, &reader->planner, reader->resolver, sample))
        collect_doubtful_stall(passes, &passes->parts[worker], &state, sample);
}

static uint64_t word_key(const struct touch *touch)
{
    return hash_pair(touch->address / 8, (uint64_t)(uint32_t)touch->tid << 8 | touch->size);
}

/*
 * With many threads, watchpoints see only a few. But if a load reads what a store writes in one thread, as in
 * x += 1, it does so in the others, and samples give the store's address in each.
 */
static void extend_watched_loads(struct passes *passes)
{
    AUTO_MAP struct map loads_by_word = {0}, loads_by_store = {0};
    map_each(entry, &passes->watched) {
        struct indexed_touch *seen = entry->pointer;
        if (!seen->touch.writes)
            map_put(&loads_by_word, seen->index, word_key(&seen->touch))->pointer = seen;
    }
    for (size_t index = 0; index < passes->candidates.count; index++) {
        vector_each(store, &passes->candidates.items[index].touches) {
            struct indexed_touch *load = map_get_pointer(&loads_by_word, index, word_key(store));
            if (!load || !store->writes)
                continue;
            load->touch.precedes_store = true;
            map_put(&loads_by_store, store->ip, 0)->pointer = load;
        }
    }
    for (size_t index = 0; index < passes->candidates.count; index++) {
        vector_each(store, &passes->candidates.items[index].touches) {
            const struct indexed_touch *load = map_get_pointer(&loads_by_store, store->ip, 0);
            if (!load || store->vague || map_get(&passes->watched, load->touch.ip, (uint32_t)store->tid))
                continue;
            struct indexed_touch *copy = arena_copy(&passes->arena, load, sizeof *load);
            copy->index = index;
            copy->touch.address = store->address;
            copy->touch.pid = store->pid;
            copy->touch.tid = store->tid;
            map_put(&passes->watched, load->touch.ip, (uint32_t)store->tid)->pointer = copy;
        }
    }
}

static void collect_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct passes *passes = context;
    struct reader *reader = survey_enter(passes->survey, worker, sample, position);
    struct sampled_state state;
    if (!attr_has_timer_samples(&sample->event->attr) ||
        !sampled_state_read(&state, &reader->planner, reader->resolver, sample))
        return;
    sampled_state_each_access(access, &state) {
        uint64_t address = linear_value(&access->address, state.registers),
                 distance = (uint64_t)access->distance;
        struct line_key key = line_key_of(reader->resolver, passes->line_size, address, 0);
        size_t index = map_get(&passes->indexes, key.memory, key.line);
        if (!index)
            continue;
        struct touch touch = {
            .time = sample->time,
            .address = address,
            .ip = sample->ip + distance,
            .code = {.object = state.location.object, .offset = state.location.offset + distance},
            .pid = sample->pid,
            .tid = sample->tid,
            .cpu = sample->cpu,
            .size = access->size,
            .kind = sampled_state_stalled_on(&state, access) ? TOUCH_STALLED : TOUCH_NEARBY,
            .reads = access->reads,
            .writes = access->writes};
        vector_push(&passes->parts[worker].touches,
                    (struct indexed_touch){.index = index - 1, .touch = touch});
    }
}

static struct site *site_for(struct shared_line *line, struct map *indexes, struct resolver *resolver,
                             const struct touch *touch)
{
    struct map_entry *index = map_put(indexes, hash_pair(touch->address, (uint32_t)touch->tid), touch->ip);
    if (!index->value) {
        resolver_enter(resolver, touch->pid, touch->tid, touch->time);
        struct site *site =
            vector_push(&line->sites, site_of(resolver, line->size, touch->ip, touch->code, touch->address));
        site->size = touch->size;
        site->reads = touch->reads;
        site->writes = touch->writes;
        site->vague = touch->vague;
        index->value = line->sites.count;
    }
    return &line->sites.items[index->value - 1];
}

static struct shared_line line_from(const struct line_evidence *evidence, struct resolver *resolver,
                                    unsigned size)
{
    struct shared_line line = {.key = evidence->key,
                               .size = size,
                               .first_time = evidence->touches.items->time,
                               .last_time = vector_last(&evidence->touches)->time,
                               .confirmed = evidence->interleaved_rounds};
    AUTO_MAP struct map indexes = {0};
    uint64_t observations = 0, previous_time = 0;
    vector_each(touch, &evidence->touches) {
        struct site *site = site_for(&line, &indexes, resolver, touch);
        site->samples += touch->kind == TOUCH_STALLED;
        site->nearby += touch->kind == TOUCH_NEARBY;
        site->hits += touch->kind >= TOUCH_HIT;
        if (touch->cpu >= 0)
            number_set_add(&site->cpus, touch->cpu);
        if (touch->kind >= TOUCH_HIT)
            continue;
        line.samples += touch->kind == TOUCH_STALLED;
        observations += touch->time != previous_time;
        previous_time = touch->time;
    }
    line.nearby = subtract_saturating(observations, line.samples);
    line.weight =
        observations < FEWEST_SAMPLES ? 0 : (double)line.samples + NEARBY_WEIGHT * (double)line.nearby;
    line_merge_sites(&line);
    return line;
}

static struct location busiest_code(const struct shared_line *line)
{
    const struct site *busiest = line->sites.items;
    vector_each(site, &line->sites)
        if (site->samples > busiest->samples)
            busiest = site;
    return busiest->code;
}

static bool has_plain_stores(const struct shared_line *line)
{
    vector_each(site, &line->sites)
        if (line->confirmed && site->writes && !site->reads && site->hits)
            return true;
    return false;
}

/*
 * Drops the lines that cost little. Lines on which the same instruction stalls, such as those of short-lived
 * objects, count together.
 */
static void drop_cheap_lines(struct sharing *sharing)
{
    AUTO_MAP struct map samples_by_code = {0};
    double samples = (double)sharing->totals.of[COUNT_RECORDS];
    vector_each(line, &sharing->lines)
        if (line->samples && line->weight > 0 && !line->is_potential)
            map_put(&samples_by_code, (uintptr_t)busiest_code(line).object, busiest_code(line).offset)
                ->value += line->samples;
    vector_each(line, &sharing->lines) {
        struct location code = busiest_code(line);
        if (line->weight < samples * (has_plain_stores(line) ? SMALLEST_SHARE_OF_STORES : SMALLEST_SHARE) &&
            (line->is_potential || (double)map_get(&samples_by_code, (uintptr_t)code.object, code.offset) <
                                       SMALLEST_SHARE_OF_INSTRUCTION * samples))
            line->weight = 0;
        *(line->is_potential ? &sharing->potential_count : &sharing->line_count) += line->weight > 0;
    }
    lines_drop_weightless(&sharing->lines);
}

static void collect_touches(struct passes *passes, sample_visitor *collect)
{
    recording_visit_samples(passes->survey->recording, collect, passes);
    for (struct part *part = passes->parts; part < passes->parts + MOST_WORKERS; part++) {
        vector_each(each, &part->touches)
            vector_push(&passes->candidates.items[each->index].touches, each->touch);
        vector_free(&part->touches);
    }
}

static void note_unplaced_stalls(struct passes *passes)
{
    struct sharing *sharing = passes->survey->sharing;
    AUTO_MAP struct map stalls = {0};
    uint64_t most = 0;
    for (struct part *part = passes->parts; part < passes->parts + MOST_WORKERS; part++) {
        map_each(entry, &part->unplaced) {
            uint64_t sum = map_put(&stalls, entry->first, entry->second)->value += entry->value;
            most = MAX(most, sum);
        }
        map_free(&part->unplaced);
    }
    double percent = percent_of((double)most, (double)sharing->totals.of[COUNT_RECORDS]);
    if (percent >= UNPLACED_PERCENT_FOR_NOTE && !sharing->line_count && !sharing->options.skips_lines)
        health_add_note(
            &sharing->health,
            "%.0f%% of the samples stalled on one load that overwrites its own address, and no watchpoint "
            "saw where it reads, so contention there is not ruled out. --types shows what it reads.",
            percent);
}

void find_lines_by_timer(struct survey *survey)
{
    struct passes passes = {.survey = survey, .line_size = survey->sharing->line_size};
    struct resolver *resolver = recording_new_resolver(survey->recording);
    vector_each(event, &survey->recording->file.events.list)
        if (attr_has_timer_samples(&(*event)->attr))
            passes.period = MAX(passes.period, event_time_per_sample(&(*event)->attr));
    survey->malformed = recording_visit_samples(survey->recording, count_sample, &passes);
    survey_gather(survey);
    choose_candidates(&passes);
    add_watch_rounds(&passes, resolver);
    collect_touches(&passes, collect_sample);
    extend_watched_loads(&passes);
    collect_touches(&passes, collect_doubtful_sample);
    vector_each(evidence, &passes.candidates) {
        bool is_contended = evidence_shows_contention(evidence, &survey->presences, passes.period);
        if (is_contended ||
            evidence_shows_potential(evidence, &survey->presences, survey->sharing->overlap.is_too_small))
            vector_push(&survey->sharing->lines, line_from(evidence, resolver, passes.line_size))
                ->is_potential = !is_contended;
        vector_free(&evidence->touches);
    }
    drop_cheap_lines(survey->sharing);
    note_unplaced_stalls(&passes);
    lines_rank(&survey->sharing->lines, survey->options->most_lines);
    vector_free(&passes.candidates);
    map_free(&passes.indexes);
    map_free(&passes.watched);
    arena_free(&passes.arena);
    resolver_free(resolver);
}
