/*
 * Resolves a sample to its task and to the locations on its stack. A resolver holds caches, so each thread
 * needs its own. Reset it after the machine has changed.
 */
#pragma once

#include "model/runtimes/interpreted_stacks.h"
#include "model/runtimes/runtime.h"
#include "model/stacks/stack.h"
#include "model/stacks/thread_memory.h"
#include "model/tasks/machine.h"

struct cached_span {
    const struct space *space;
    struct span span;
    bool is_plain; /* Its locations need no JIT look-up, and it does not mark a truncated stack. */
};

struct resolver {
    struct machine *machine;
    const struct map *deferred_chains; /* by cookie and tid, to `struct words`; may be NULL */
    bool keep_jit_addresses;           /* for a recorder, which looks up JIT code only at the end */
    unsigned worker;                   /* Which of a recorder's workers owns it. It is 0 everywhere else. */
    struct task task;                  /* the task of the current sample */
    uint64_t time;
    /*
     * Memory beyond the current sample's stack dump, or NULL. A caller that has such memory sets this for
     * each sample.
     */
    const struct memory_reader *beyond_dump;
    struct splicing splicing; /* A recorder sets this too for each sample. */
    struct stack stack;

    /* A cache of tasks by tid. It helps with samples in time order, where the threads alternate. */
    struct task earlier_tasks[64];
    /* Caches of mappings, indexed by address. The finer one helps where many small mappings lie together. */
    struct cached_span spans[256], finer_spans[512], kernel_span;
    struct map unwind_rules, code_facts, tail_chains, unknown_names;
    struct jit_frames *jit_frames; /* in the arena, or NULL */
    struct arena arena;
    struct runtime_processes runtimes;
};

struct resolver *resolver_new(struct machine *machine);
void resolver_free(struct resolver *resolver);
/*
 * Call this after the machine has changed. With `binaries_closed`, it also forgets what was read from
 * binaries.
 */
void resolver_reset(struct resolver *resolver, bool binaries_closed);

/* The slow path of resolver_enter. */
void resolver_find_task(struct resolver *resolver, int32_t pid, int32_t tid, uint64_t time);

ALWAYS_INLINE bool task_matches(const struct task *task, int32_t pid, int32_t tid, uint64_t time)
{
    return task->tid == tid && task->pid == pid && time >= task->from && time <= task->until;
}

/* Makes this the current task, which then always has a name. `time` comes from recording_order_time. */
ALWAYS_INLINE void resolver_enter(struct resolver *resolver, int32_t pid, int32_t tid, uint64_t time)
{
    resolver->time = time;
    if (UNLIKELY(!task_matches(&resolver->task, pid, tid, time)))
        resolver_find_task(resolver, pid, tid, time);
}

/* The slow path of resolver_cached_span. */
void resolver_fill_span(struct resolver *resolver, struct cached_span *cached, uint64_t address, bool kernel);
/*
 * If a JIT's entries have times, a location's offset names an entry instead of an address. It then has this
 * bit set, the entry's index in bits 32 to 62, and the offset into the entry's code below that.
 */
#define LOCATION_JIT_ENTRY (1ULL << 63)
/* Turns an address in JIT code into the location of the entry that covered it at `time`. */
struct location jit_location_at(struct origin *origin, struct location location, uint64_t time);
/* The same at the current time, unless the resolver keeps JIT addresses. */
struct location resolver_locate_jit(struct resolver *resolver, struct location location);

ALWAYS_INLINE bool cached_span_holds(const struct cached_span *cached, const struct space *space,
                                     uint64_t address, uint64_t time)
{
    return cached->space == space && span_holds(&cached->span, address, time) && cached->span.owner;
}

ALWAYS_INLINE const struct cached_span *resolver_cached_span(struct resolver *resolver, uint64_t address,
                                                             bool kernel)
{
    const struct space *space = kernel ? NULL : resolver->task.space;
    struct cached_span *cached =
        kernel ? &resolver->kernel_span
               : &resolver->spans[((address >> 18) ^ (address >> 26)) % COUNT_OF(resolver->spans)];
    if (UNLIKELY(!cached_span_holds(cached, space, address, resolver->time)))
        resolver_fill_span(resolver, cached, address, kernel);
    return cached;
}

/* The mapping at an address of the current task. Its owner is never NULL. */
ALWAYS_INLINE const struct span *resolver_span(struct resolver *resolver, uint64_t address, bool kernel)
{
    return &resolver_cached_span(resolver, address, kernel)->span;
}

ALWAYS_INLINE struct location resolver_locate(struct resolver *resolver, uint64_t address, bool kernel)
{
    const struct cached_span *cached = resolver_cached_span(resolver, address, kernel);
    struct location location = {.object = cached->span.owner, .offset = address + cached->span.bias};
    return UNLIKELY(!cached->is_plain) && location.object->jit ? resolver_locate_jit(resolver, location)
                                                               : location;
}

/* For an address whose privilege level is not recorded, such as a branch's. */
struct location resolver_locate_anywhere(struct resolver *resolver, uint64_t address);

/* The location of the sampled instruction. */
ALWAYS_INLINE struct location resolver_locate_instruction(struct resolver *resolver,
                                                          const struct sample *sample)
{
    if (LIKELY(sample->cpu_mode == PERF_RECORD_MISC_USER || sample->cpu_mode == PERF_RECORD_MISC_KERNEL))
        return resolver_locate(resolver, sample->ip, sample->cpu_mode == PERF_RECORD_MISC_KERNEL);
    return sample->cpu_mode ? (struct location){.object = resolver->machine->nowhere, .offset = sample->ip}
                            : resolver_locate_anywhere(resolver, sample->ip);
}

/* Fills `stack`, unwinding if the sample has a stack dump. It has at least one frame. */
void resolver_walk_all(struct resolver *resolver, const struct sample *sample);

static inline bool resolver_hides_interpreter(const struct resolver *resolver)
{
    return UNLIKELY(resolver->machine->has_interpreted_frames) &&
           !resolver->machine->origin.options.shows_interpreter;
}

/* Leaves in `stack` the frames that views show. */
static inline void resolver_hide_interpreter(struct resolver *resolver)
{
    if (resolver_hides_interpreter(resolver))
        interpreter_frames_hide(&resolver->stack);
}

/* Fills `stack` with the frames that views show. It has at least one. */
static inline void resolver_walk(struct resolver *resolver, const struct sample *sample)
{
    resolver_walk_all(resolver, sample);
    resolver_hide_interpreter(resolver);
}

/*
 * The location that gets a sample's self time. It is that of the instruction, unless that is in an
 * interpreter whose frames are hidden. Then this also fills `stack`.
 */
ALWAYS_INLINE struct location resolver_locate_ip(struct resolver *resolver, const struct sample *sample)
{
    struct location location = resolver_locate_instruction(resolver, sample);
    if (LIKELY(!location.object->is_interpreter) || !resolver_hides_interpreter(resolver) ||
        !sample->callchain.count)
        return location;
    resolver_walk(resolver, sample);
    return resolver->stack.locations[0];
}
