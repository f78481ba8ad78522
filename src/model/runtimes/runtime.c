#include "model/runtimes/runtime.h"

#include "base/clock.h"
#include "base/text.h"
#include "binary/elf_symbols.h"
#include "model/runtimes/hotspot/hotspot.h"
#include "model/runtimes/python/python.h"
#include "model/stacks/unwinding.h"
#include "model/tasks/object_file.h"

static const struct runtime *const runtimes[] = {&hotspot_runtime, &python_runtime};

/* This lies above the user addresses of x86-64 with five-level paging, and of arm64. */
#define FIRST_MAPPING (1ULL << 57)
/*
 * A process that gave no sample for this long is forgotten, as it has most likely exited. The value was
 * chosen by judgement.
 */
#define LONGEST_IDLE_TIME (10 * SECOND)
/*
 * We hold a descriptor for each process. With more processes than this, an idle one is forgotten after a
 * tenth of LONGEST_IDLE_TIME.
 */
enum { MANY_PROCESSES = 64 };

const struct runtime *runtime_of_library(const struct object *object)
{
    for (size_t i = 0; object->kind == OBJECT_FILE && i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->is_library(object))
            return runtimes[i];
    return NULL;
}

const struct runtime *runtime_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (text_equal(runtimes[i]->name, name))
            return runtimes[i];
    return NULL;
}

uint64_t runtime_mapping_start(const struct runtime *runtime)
{
    size_t index = 0;
    while (index + 1 < COUNT_OF(runtimes) && runtimes[index] != runtime)
        index++;
    return FIRST_MAPPING + index * RUNTIME_MAPPING_SIZE;
}

const struct interpreter_build *runtime_examine_interpreter(const struct elf_image *image,
                                                            struct arena *arena)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        struct interpreter_build build;
        if (runtimes[i]->interpreter && runtimes[i]->interpreter->examine(image, arena, &build)) {
            build.runtime = runtimes[i];
            return arena_copy(arena, &build, sizeof build);
        }
    }
    return NULL;
}

bool runtime_interpreter_owns(const char *file_name)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->interpreter && runtimes[i]->interpreter->owns_file(file_name))
            return true;
    return false;
}

const char *runtime_global_lock_in(const char *variable)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->interpreter && text_equal(runtimes[i]->interpreter->lock_variable, variable))
            return runtimes[i]->interpreter->lock_name;
    return NULL;
}

static uint64_t find_symbol(const struct runtime_process *process, const char *name)
{
    struct resolver *resolver = process->resolver;
    for (const struct space *space = resolver->task.space; space; space = space->parent) {
        vector_each(segment, &space->timeline.segments) {
            struct location location = resolver_locate(resolver, segment->start, false);
            if (runtime_of_library(location.object) != process->runtime)
                continue;
            uint64_t linked_at, value;
            const struct binary *binary = location_binary(&resolver->machine->origin, location, &linked_at);
            if (binary && elf_symbol_value(binary_image(binary), name, &value))
                return value + segment->start - linked_at;
        }
    }
    return 0;
}

static struct runtime_process *process_of(struct resolver *resolver, const struct runtime *runtime)
{
    struct runtime_processes *processes = &resolver->runtimes;
    const struct task *task = &resolver->task;
    struct map_entry *entry = map_put(
        &processes->by_image, runtime_mapping_start(runtime) | (uint32_t)task->pid, task->space->born);
    if (!entry->pointer) {
        struct runtime_process *process = entry->pointer = NEW(struct runtime_process);
        *process = (struct runtime_process){
            .runtime = runtime,
            .memory = {.cache = &processes->cache,
                       .serial = ++processes->last_serial,
                       .descriptor =
                           resolver->machine->origin.options.system->open_process_memory(task->pid)},
            .functions = &resolver->machine->runtime_functions,
            .find_symbol = find_symbol,
            .resolver = resolver,
            .state = memory_new(1, runtime->state_size)};
    }
    struct runtime_process *process = entry->pointer;
    process->last_used = processes->cache.time;
    return process;
}

enum runtime_step runtime_unwind_frame(struct unwinding *unwinding, uint64_t ip, bool is_leaf)
{
    struct resolver *resolver = unwinding->resolver;
    enum runtime_step step = RUNTIME_DECLINED;
    for (size_t i = 0; step == RUNTIME_DECLINED && i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->step &&
            resolver_locate(resolver, runtime_mapping_start(runtimes[i]), false).object->kind ==
                OBJECT_RUNTIME)
            step = runtimes[i]->step(process_of(resolver, runtimes[i]), unwinding, ip, is_leaf);
    return step;
}

bool runtime_push_frame(const struct runtime_process *process, uint64_t offset, uint64_t stack_pointer)
{
    uint64_t address = runtime_mapping_start(process->runtime) + offset;
    return unwinding_push(&process->resolver->stack, address,
                          resolver_locate(process->resolver, address, false), stack_pointer);
}

static void free_process(struct runtime_process *process)
{
    process->runtime->free_state(process->state);
    descriptor_close(&process->memory.descriptor);
    free(process->state);
    free(process);
}

void runtime_processes_refresh(struct runtime_processes *processes)
{
    processes->cache.generation++;
    processes->cache.time = clock_now();
    uint64_t longest = LONGEST_IDLE_TIME / (processes->by_image.count > MANY_PROCESSES ? 10 : 1);
    AUTO_VECTOR VECTOR(struct map_entry) idle = {0};
    map_each(entry, &processes->by_image)
        if (processes->cache.time - ((struct runtime_process *)entry->pointer)->last_used > longest)
            vector_push(&idle, *entry);
    vector_each(entry, &idle) {
        map_remove(&processes->by_image, entry->first, entry->second);
        free_process(entry->pointer);
    }
}

void runtime_processes_free(struct runtime_processes *processes)
{
    map_each(entry, &processes->by_image)
        free_process(entry->pointer);
    map_free(&processes->by_image);
    memory_cache_free(&processes->cache);
}
