#include "live/session/pruning.h"

#include "model/tasks/object_file.h"

/*
 * Releasing costs a walk over all mappings and the caches of names, and a program that ran once often runs
 * again. So it waits until this many open binaries or JIT images have come on top of those in use.
 */
enum { MOST_IDLE_WEIGHT = 256 };
/* A JIT image also weighs one for each this many bytes of its packed names, which bounds those at 16 MB. */
enum { PACKED_BYTES_PER_WEIGHT = 64 << 10 };

static size_t weight_of_objects(const struct machine *machine)
{
    size_t weight = 0;
    vector_each(object, &machine->objects) {
        const struct jit *jit = (*object)->jit;
        weight += jit ? 1 + jit->packed.size / PACKED_BYTES_PER_WEIGHT : (*object)->binary != NULL;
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

static void release_unused(struct pruning *pruning, struct session *session)
{
    struct machine *machine = session->machine;
    AUTO_MAP struct map released = {0};
    machine_mark_objects_in_use(machine);
    vector_each(object, &machine->objects) {
        struct jit *jit = (*object)->jit;
        if (!jit || (*object)->in_use)
            continue;
        /* Its process is gone, even if the record of that was lost. It stays until its files are read. */
        jit->ended = jit->ended ?: session->newest_time;
        (*object)->in_use = jit->followed_files;
        if (!jit->followed_files)
            map_put(&released, (uintptr_t)jit, 0)->value = 1;
    }
    if (pruning->names)
        name_store_settle(pruning->names, machine, true);
    if (pruning->tally)
        merge_unnamed_counts(pruning->tally, machine);
    jit_watch_forget(&session->jits, &released);
    machine_release_unused(machine);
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
