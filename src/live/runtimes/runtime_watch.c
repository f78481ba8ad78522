#include "live/runtimes/runtime_watch.h"

#include "base/clock.h"
#include "model/runtimes/runtime.h"

#include <sys/mman.h>

/*
 * The longest time between drains while a process in `living` exists. Samples from within this time of its
 * exit can be named only from what was cached. The value was chosen by judgement.
 */
#define LONGEST_DELAY (10 * MILLISECOND)

void runtime_watch_follow(struct runtime_watch *watch, const struct side_band *record)
{
    bool is_exec = record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
    bool has_ended = record->type == PERF_RECORD_EXIT && record->pid == record->tid;
    if (record->type == PERF_RECORD_MMAP2 && mapping_kind(record) == OBJECT_RUNTIME &&
        runtime_named(record->text)->step)
        map_put(&watch->living, (uint32_t)record->pid, 0)->value = 1;
    else if ((is_exec || has_ended) && map_get(&watch->living, (uint32_t)record->pid, 0))
        map_remove(&watch->living, (uint32_t)record->pid, 0);
}

bool runtime_watch_find_mapping(struct machine *machine, const struct side_band *record,
                                struct side_band *mapping)
{
    if (record->type != PERF_RECORD_MMAP2 || record->pid == NO_TASK || !(record->mmap.protection & PROT_EXEC))
        return false;
    const struct space *space = tasks_find(&machine->tasks, record->pid, record->pid, UINT64_MAX).space;
    const struct object *library = space_find(space, record->mmap.start, UINT64_MAX).owner;
    const struct runtime *runtime = library ? runtime_of_library(library) : NULL;
    if (!runtime || space_find(space, runtime_mapping_start(runtime), UINT64_MAX).owner)
        return false;
    *mapping = side_band_synthetic_mapping(record, runtime->name, runtime_mapping_start(runtime),
                                           RUNTIME_MAPPING_SIZE);
    return true;
}

uint64_t runtime_watch_longest_sleep(const struct runtime_watch *watch)
{
    return watch->living.count ? LONGEST_DELAY : UINT64_MAX;
}

void runtime_watch_free(struct runtime_watch *watch)
{
    map_free(&watch->living);
}
