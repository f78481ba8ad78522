/*
 * Finds pointers to the objects on a contended line. The instructions that access the line may know only a
 * part of the object: inside pthread_mutex_lock, there is only a mutex. But in other samples, the same
 * threads often have a typed pointer to the whole object in a register.
 */
#include "analysis/sharing/survey.h"

#include "base/text.h"
#include "binary/decoders/arm64.h"
#include "model/tasks/object_file.h"

/*
 * An object may start this many bytes before the contended line, and a line keeps this many hints. These
 * values are choices, not measurements.
 */
enum { BYTES_BEFORE = 512, MOST_HINTS = 512 };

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
        hint.position = (int64_t)(hint.value - (site->address - site->offset));
        if (hint.position >= -BYTES_BEFORE && hint.position < line->size && line->hints.count < MOST_HINTS)
            vector_push(&line->hints, hint);
    }
}

/*
 * For arm64, compilers turn an atomic operation into a call of a function such as __aarch64_ldadd8_relax. It
 * has no types, but leaves its pointer argument and the return address in their registers, so the call gives
 * them.
 */
static bool is_outline_atomic(struct reader *reader, const struct sampled_state *state)
{
    if (state->machine != &machine_arm64)
        return false;
    uint64_t address;
    struct binary *binary = location_binary(&reader->resolver->machine->origin, state->location, &address);
    return text_after(binary_function_at(binary, address)->name, "__aarch64_");
}

static void look_at_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct collection *collection = context;
    struct reader *reader = survey_enter(collection->survey, worker, sample, position);
    struct sampled_state state;
    if (!sampled_state_read(&state, &reader->planner, reader->resolver, sample))
        return;
    uint32_t known = UINT32_MAX;
    struct location code = state.location;
    if (is_outline_atomic(reader, &state)) {
        code = resolver_locate(reader->resolver,
                               state.registers[machine_arm64.return_address] - ARM64_INSTRUCTION_SIZE, false);
        known = machine_arm64.preserved;
        sampled_state_each_access(access, &state)
            known |= access->writes && access->base < GENERAL_REGISTERS ? 1U << access->base : 0;
    }
    unsigned line_size = collection->survey->sharing->line_size;
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
        if (known >> i & 1 &&
            map_get(&collection->lines, (uint32_t)sample->tid, state.registers[i] / line_size))
            add_hint(collection, sample,
                     (struct pointer_hint){.code = code, .value = state.registers[i], .number = i});
}

void collect_pointer_hints(struct survey *survey)
{
    struct collection collection = {.survey = survey};
    vector_each(line, &survey->sharing->lines)
        vector_each(site, &line->sites)
            for (uint64_t back = 0; back <= BYTES_BEFORE / line->size; back++)
                map_put(&collection.lines, (uint32_t)site->tid, site->address / line->size - back)->value = 1;
    recording_visit_samples(survey->recording, look_at_sample, &collection);
    map_free(&collection.lines);
    map_free(&collection.seen);
}
