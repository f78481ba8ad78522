#include "live/record/name_store.h"

#include "base/sort.h"
#include "model/runtimes/jit.h"
#include "model/tasks/object_file.h"

/*
 * A large object is named by several threads, in parts of this size. The size was chosen by judgement, not
 * measured.
 */
enum { PLACES_PER_JOB = 2048 };

/* Part of one object's locations, for one thread to name. */
struct naming_job {
    struct object *object;
    const uint64_t *offsets;
    size_t count;
    struct output stored;
};

struct naming {
    struct machine *machine;
    VECTOR(struct naming_job) jobs;
};

/*
 * A reader looks up JIT code by address and time, so every entry that covers a sampled address is stored.
 * `storage` must outlive the result.
 */
static void collect_code(const struct naming_job *job, struct stored_object *stored, struct output *storage)
{
    const struct jit *jit = job->object->jit;
    AUTO_VECTOR code_list entries = {0};
    AUTO_FREE bool *is_covered = memory_new(job->count, sizeof *is_covered);
    size_t covered = 0;
    jit_copy_entries(jit, &entries, storage);
    vector_each(entry, &entries) {
        size_t index = numbers_count_up_to(job->offsets, job->count, entry->start + entry->size - 1);
        if (index && job->offsets[index - 1] >= entry->start)
            vector_push(&stored->code, *entry);
        for (; index && job->offsets[index - 1] >= entry->start; index--) {
            covered += !is_covered[index - 1];
            is_covered[index - 1] = true;
        }
    }
    bool may_write_more = !jit->ended && !jit->is_contested;
    stored->code_is_timed = jit->timed;
    stored->code_is_incomplete = may_write_more && (covered < job->count || jit->timed);
    stored->code_is_older = may_write_more && jit->map_is_older;
    stored->code_absence = (uint8_t)jit->absence;
}

static void collect_places(struct namer *namer, const struct naming_job *job, struct stored_object *stored)
{
    for (size_t i = 0; i < job->count; i++) {
        const struct place *place =
            namer_describe(namer, (struct location){.object = job->object, .offset = job->offsets[i]});
        const char **inlined = arena_new(&namer->arena, place->inlined_count * sizeof *inlined);
        for (size_t j = 0; j < place->inlined_count; j++)
            inlined[j] = place->inlined[j]->name;
        vector_push(&stored->places, (struct stored_place){.offset = job->offsets[i],
                                                           .function_start = job->offsets[i] - place->offset,
                                                           .name = place->function->name,
                                                           .inlined = inlined,
                                                           .inlined_count = place->inlined_count,
                                                           .absence = place->function->absence});
    }
}

static void run_job(void *context, unsigned worker, size_t index)
{
    struct naming *naming = context;
    struct naming_job *job = &naming->jobs.items[index];
    struct stored_object stored = {.unverified = job->object->binary && job->object->unverified};
    AUTO_OUTPUT struct output code_names = {0};
    CLEANUP(namer_free) struct namer namer;
    namer_init(&namer, naming->machine, true);
    if (job->object->jit)
        collect_code(job, &stored, &code_names);
    else
        collect_places(&namer, job, &stored);
    stored_object_write(&job->stored, job->object, &stored);
    vector_free(&stored.places);
    vector_free(&stored.code);
}

void close_if_overwritten(struct object *object)
{
    if (object_was_overwritten(object)) {
        object_close(object);
        object->outdated = true;
    }
}

static void add_jobs(struct naming *naming, struct object *object, u64_vector *offsets)
{
    close_if_overwritten(object);
    numbers_sort(offsets);
    size_t step = object->jit ? offsets->count : PLACES_PER_JOB;
    for (size_t first = 0; first < offsets->count; first += step)
        vector_push(&naming->jobs, (struct naming_job){.object = object,
                                                       .offsets = offsets->items + first,
                                                       .count = MIN(step, offsets->count - first)});
}

void name_store_merge(struct name_store *store, struct name_store *part)
{
    map_move_counts(&store->locations, &part->locations);
    map_move_counts(&store->runtime_offsets, &part->runtime_offsets);
}

void name_store_settle(struct name_store *store, struct machine *machine, bool only_unused)
{
    AUTO_MAP struct map offsets_by_object = {0};
    struct map left = {0};
    map_each(location, &store->locations) {
        const struct object *object = (const void *)location->first; // NOLINT(performance-no-int-to-ptr)
        if (only_unused && object->in_use) {
            map_put(&left, location->first, location->second)->value = 1;
            continue;
        }
        struct map_entry *entry = map_put(&offsets_by_object, location->first, 0);
        u64_vector *offsets = entry->pointer = entry->pointer ?: NEW(u64_vector);
        vector_push(offsets, location->second);
    }
    map_free(&store->locations);
    store->locations = left;
    struct naming naming = {.machine = machine};
    vector_each(object, &machine->objects) {
        u64_vector *offsets = map_get_pointer(&offsets_by_object, (uintptr_t)*object, 0);
        if (offsets)
            add_jobs(&naming, *object, offsets);
        if (offsets && !(*object)->jit)
            map_put(&store->listed, (uintptr_t)*object, 0)->pointer = *object;
    }
    workers_run(naming.jobs.count, run_job, &naming);
    vector_each(job, &naming.jobs) {
        output_bytes(&store->block, job->stored.data, job->stored.size);
        output_free(&job->stored);
    }
    vector_free(&naming.jobs);
    map_each(entry, &offsets_by_object) {
        vector_free((u64_vector *)entry->pointer);
        free(entry->pointer);
    }
}

void name_store_list_build_ids(const struct name_store *store, struct features *features)
{
    AUTO_MAP struct map builds_by_path = {0};
    features->build_ids.count = 0;
    map_each(entry, &store->listed)
        map_put(&builds_by_path, (uintptr_t)((struct object *)entry->pointer)->path, 0)->value++;
    map_each(entry, &store->listed) {
        const struct object *object = entry->pointer;
        /* Readers look up build ids by path, so a path that held two builds is left out. */
        if (object->build_id.size && map_get(&builds_by_path, (uintptr_t)object->path, 0) == 1)
            vector_push(&features->build_ids, (struct listed_build_id){.path = object->path,
                                                                       .id = object->build_id,
                                                                       .kernel = object_is_kernel(object)});
    }
}

void name_store_free(struct name_store *store)
{
    map_free(&store->locations);
    map_free(&store->listed);
    map_free(&store->runtime_offsets);
    output_free(&store->block);
}
