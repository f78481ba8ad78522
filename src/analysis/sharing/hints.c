/*
 * Finds pointers to the objects on a contended line. The instructions that access the line may know only a
 * part of the object: inside pthread_mutex_lock, there is only a mutex. But in other samples, the same
 * threads often have a typed pointer to the whole object in a register.
 */
#include "analysis/sharing/survey.h"

/*
 * An object may start this many lines before the contended one, and a line keeps this many hints. These
 * values are choices, not measurements.
 */
enum { LINES_BEFORE = 8, MOST_HINTS = 512 };

struct collection {
    struct survey *survey;
    struct map lines; /* the threads and line numbers at which such an object may start */
    struct map seen;
    pthread_mutex_t lock;
};

static const struct site *site_of_thread(const struct shared_line *line, int32_t tid)
{
    vector_each(site, &line->sites)
        if (site->tid == tid)
            return site;
    return NULL;
}

static void add_hint(struct collection *collection, const struct sample *sample, struct pointer_hint hint)
{
    LOCKED(&collection->lock);
    if (map_put(&collection->seen, hash_pair(sample->ip, hint.number), hint.value)->value++)
        return;
    vector_each(line, &collection->survey->sharing->lines) {
        const struct site *site = site_of_thread(line, sample->tid);
        if (!site || sample->time < line->first_time || sample->time > line->last_time)
            continue;
        hint.position = (int64_t)(hint.value - site->address / LINE_SIZE * LINE_SIZE);
        if (hint.position >= -LINES_BEFORE * LINE_SIZE && hint.position < LINE_SIZE &&
            line->hints.count < MOST_HINTS)
            vector_push(&line->hints, hint);
    }
}

static void look_at_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct collection *collection = context;
    struct reader *reader = survey_enter(collection->survey, worker, sample, position);
    struct sampled_state state;
    if (!sampled_state_read(&state, &reader->planner, reader->resolver, sample))
        return;
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
        if (map_get(&collection->lines, (uint32_t)sample->tid, state.registers[i] / LINE_SIZE))
            add_hint(collection, sample,
                     (struct pointer_hint){.code = state.location, .value = state.registers[i], .number = i});
}

void collect_pointer_hints(struct survey *survey)
{
    struct collection collection = {.survey = survey};
    vector_each(line, &survey->sharing->lines)
        vector_each(site, &line->sites)
            for (uint64_t back = 0; back <= LINES_BEFORE; back++)
                map_put(&collection.lines, (uint32_t)site->tid, site->address / LINE_SIZE - back)->value = 1;
    recording_visit_samples(survey->recording, look_at_sample, &collection);
    map_free(&collection.lines);
    map_free(&collection.seen);
}
