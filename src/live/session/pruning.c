#include "live/session/pruning.h"

#include "model/tasks/object_file.h"

/*
 * A release walks all mappings and empties the caches of names, and a program that ran once often runs again.
 * So objects are released only once their total weight has grown by this much, which was chosen by judgement.
 * An object weighs 1, or 2 with an open binary.
 */
enum { MOST_IDLE_WEIGHT = 256 };
/*
 * A JIT image also gains a weight of 1 per this many bytes of its packed names, which limits those to 16 MB.
 */
enum { PACKED_BYTES_PER_WEIGHT = 64 << 10 };

static size_t weight_of_objects(const struct machine *machine)
{
    size_t weight = 0;
    vector_each(object, &machine->objects) {
        const struct jit *jit = (*object)->jit;
        weight += 1 + (jit ? jit->packed.size / PACKED_BYTES_PER_WEIGHT : (*object)->binary != NULL);
    }
    return weight;
}

/* Moves the counts of the JIT objects that are about to be freed to one object that stands for them all. */
static void merge_unnamed_counts(struct sample_tally *tally, struct machine *machine)
{
    struct map merged = {0};
    map_each(entry, &tally->unnamed) {
        const struct object *object = (const void *)entry->first; // NOLINT(performance-no-int-to-ptr)
        if (object->jit && !object->in_use) {
            machine->exited_jits->jit->runtime = object->jit->runtime ?: machine->exited_jits->jit->runtime;
            object = machine->exited_jits;
        }
        map_put(&merged, (uintptr_t)object, entry->second)->value += entry->value;
    }
    map_free(&tally->unnamed);
    tally->unnamed = merged;
    tally->last_unnamed = NULL;
}

/* Lists the JITs that can be freed. A JIT and its parent are kept until its files have been read. */
static void find_released_jits(struct session *session, struct map *released)
{
    AUTO_MAP struct map parents = {0};
    /* Children come after their parents, so going backwards meets them first. */
    for (size_t i = session->machine->objects.count; i--;) {
        struct object *object = session->machine->objects.items[i];
        struct jit *jit = object->jit;
        if (!jit)
            continue;
        /* Its process is gone, even if the record of that was lost. */
        if (!object->in_use && !jit->ended)
            jit->ended = session->newest_time;
        object->in_use |= jit->followed_files || map_get(&parents, (uintptr_t)jit, 0);
        if (!object->in_use)
            map_put(released, (uintptr_t)jit, 0)->value = 1;
        else if (jit->parent)
            map_put(&parents, (uintptr_t)jit->parent, 0)->value = 1;
    }
}

static void release_unused(struct pruning *pruning, struct session *session)
{
    struct machine *machine = session->machine;
    AUTO_MAP struct map released_jits = {0};
    AUTO_MAP struct map remembered = {0};
    /* Naming the samples in a large file can take longer than a ring takes to fill. */
    sample_feed_guard(&session->feed);
    if (pruning->before_release)
        pruning->before_release(pruning->context);
    machine_mark_objects_in_use(machine);
    find_released_jits(session, &released_jits);
    if (pruning->names) {
        name_store_settle(pruning->names, machine, true);
        map_each(entry, &pruning->names->listed)
            map_put(&remembered, entry->first, 0)->value = 1;
    }
    if (pruning->unsettled)
        file_tally_settle(pruning->unsettled, machine, true);
    if (pruning->tally) {
        merge_unnamed_counts(pruning->tally, machine);
        map_each(entry, &pruning->tally->unnamed)
            map_put(&remembered, entry->first, 0)->value = 1;
    }
    jit_watch_forget(&session->jits, &released_jits);
    machine_release_unused(machine, &remembered);
    /*
     * The list of build ids points to strings that were just freed. It is filled again whenever a file is
     * finished.
     */
    session->features.build_ids.count = 0;
    pruning->weight_in_use = weight_of_objects(machine);
    pruning->releases++;
}

bool pruning_run(struct pruning *pruning, struct session *session, struct resolver *resolver,
                 uint64_t horizon)
{
    tasks_forget_before(&session->machine->tasks, horizon);
    bool releases = weight_of_objects(session->machine) >= pruning->weight_in_use + MOST_IDLE_WEIGHT;
    if (releases)
        release_unused(pruning, session);
    resolver_reset(resolver, releases);
    return releases;
}
