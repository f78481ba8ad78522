#include "model/stacks/resolver.h"

#include "model/runtimes/jit.h"
#include "model/stacks/unwind.h"

#include <stdio.h>

struct resolver *resolver_new(struct machine *machine)
{
    struct resolver *resolver = NEW(struct resolver);
    resolver->machine = machine;
    resolver->task.from = 1;
    return resolver;
}

void resolver_reset(struct resolver *resolver, bool binaries_closed)
{
    memset(resolver->spans, 0, sizeof resolver->spans);
    memset(resolver->finer_spans, 0, sizeof resolver->finer_spans);
    memset(resolver->earlier_tasks, 0, sizeof resolver->earlier_tasks);
    resolver->kernel_span = (struct cached_span){0};
    resolver->task = (struct task){.from = 1};
    runtime_processes_refresh(&resolver->runtimes);
    if (binaries_closed) {
        map_free(&resolver->unwind_rules);
        map_free(&resolver->code_facts);
        map_free(&resolver->tail_chains);
        map_free(&resolver->unknown_names);
        arena_free(&resolver->arena);
        resolver->jit_frames = NULL;
    }
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    resolver_reset(resolver, true);
    runtime_processes_free(&resolver->runtimes);
    free(resolver);
}

static const char *name_unknown_task(struct resolver *resolver, int32_t tid)
{
    struct map_entry *entry = map_put(&resolver->unknown_names, (uint32_t)tid, 0);
    if (!entry->pointer) {
        char name[16] = "swapper";
        if (tid)
            snprintf(name, sizeof name, ":%d", tid);
        entry->pointer = (void *)machine_intern(resolver->machine, name);
    }
    return entry->pointer;
}

void resolver_find_task(struct resolver *resolver, int32_t pid, int32_t tid, uint64_t time)
{
    struct task *task = &resolver->earlier_tasks[(uint32_t)tid % COUNT_OF(resolver->earlier_tasks)];
    /* The tasks of a live machine keep changing. */
    if (resolver->machine->origin.live || !task->name || !task_matches(task, pid, tid, time)) {
        *task = tasks_find(&resolver->machine->tasks, pid, tid, time);
        task->name = task->name ?: name_unknown_task(resolver, tid);
    }
    resolver->task = *task;
}

static bool is_plain(struct resolver *resolver, const struct span *span)
{
    const struct object *object = span->owner;
    if (!object->jit)
        return object->kind != OBJECT_CUT;
    if (resolver->keep_jit_addresses ||
        ((span->first + span->bias) | (span->last + span->bias)) & LOCATION_JIT_ENTRY)
        return false;
    jit_load(&resolver->machine->origin, object->jit);
    return !object->jit->timed;
}

void resolver_fill_span(struct resolver *resolver, struct cached_span *cached, uint64_t address, bool kernel)
{
    const struct machine *machine = resolver->machine;
    const struct space *space = kernel ? NULL : resolver->task.space;
    /* Forked processes have the same addresses, and would evict each other's entries at every switch. */
    uint64_t slot = (address >> 15) + hash_pair((uintptr_t)space, 0);
    struct cached_span *finer =
        kernel ? cached : &resolver->finer_spans[slot % COUNT_OF(resolver->finer_spans)];
    if (!cached_span_holds(finer, space, address, resolver->time)) {
        *finer = (struct cached_span){
            .space = space,
            .span = kernel ? timeline_find(&machine->kernel_space, address, resolver->time)
                           : space_find(space, address, resolver->time)};
        if (!finer->span.owner)
            finer->span.owner = kernel ? machine->kernel : machine->nowhere;
        finer->is_plain = is_plain(resolver, &finer->span);
    }
    *cached = *finer;
}

struct location jit_location_at(struct origin *origin, struct location location, uint64_t time)
{
    struct jit *jit = location.object->jit;
    if (!once_done(&jit->loaded))
        jit_load(origin, jit);
    enum absence absence;
    const struct code_entry *entry = jit->timed ? jit_find(jit, location.offset, time, &absence) : NULL;
    if (entry)
        location.offset = LOCATION_JIT_ENTRY | (uint64_t)(entry - jit->entries.items) << 32 |
                          (uint32_t)(location.offset - entry->start);
    return location;
}

struct location resolver_locate_jit(struct resolver *resolver, struct location location)
{
    location.offset &= ~LOCATION_JIT_ENTRY;
    return resolver->keep_jit_addresses
               ? location
               : jit_location_at(&resolver->machine->origin, location, resolver->time);
}

struct location resolver_locate_anywhere(struct resolver *resolver, uint64_t address)
{
    struct location location = resolver_locate(resolver, address, false);
    const struct object *kernel = resolver->machine->kernel;
    bool in_kernel = address >> 63 || (kernel->anchor_address && address >= kernel->anchor_address);
    return location.object->kind == OBJECT_NOWHERE && in_kernel ? resolver_locate(resolver, address, true)
                                                                : location;
}

/*
 * The fast path: adds frames while their mappings are plain, as nearly all are. Returns the index of the
 * first entry that it did not add.
 */
ALWAYS_INLINE size_t add_plain_frames(struct resolver *resolver, struct words chain, size_t index,
                                      bool kernel)
{
    struct stack *stack = &resolver->stack;
    size_t first = stack->count, count = first, end = MIN(chain.count, index + DEEPEST_STACK - count);
    for (uint64_t address; index < end && (address = words_at(chain, index)) - 1 < PERF_CONTEXT_MAX - 1;
         index++) {
        const struct cached_span *cached = resolver_cached_span(resolver, address - !kernel, kernel);
        if (UNLIKELY(!cached->is_plain))
            break;
        stack->addresses[count] = address;
        stack->locations[count++] =
            (struct location){.object = cached->span.owner, .offset = address - !kernel + cached->span.bias};
    }
    memset(stack->behind_call + first, !kernel, count - first);
    stack->count = (uint32_t)count;
    return index;
}

/* Adds the frames of one privilege level, up to the next marker, and returns that marker's index. */
ALWAYS_INLINE size_t add_frames(struct resolver *resolver, struct words chain, size_t index, bool kernel)
{
    struct stack *stack = &resolver->stack;
    /*
     * Only user return addresses are looked up one byte earlier. The kernel's part of a chain also holds the
     * addresses of interrupted instructions, which are exact, and nothing marks them.
     */
    for (uint64_t back = 0; index < chain.count; back = !kernel) {
        uint64_t address = words_at(chain, index);
        if (address >= PERF_CONTEXT_MAX)
            break;
        struct location location = resolver_locate(resolver, address - back, kernel);
        if (UNLIKELY(location.object->kind == OBJECT_CUT))
            stack_cut(stack, address - CUT_ADDRESS < CUT_CAUSES ? (enum cut_cause)(address - CUT_ADDRESS)
                                                                : CUT_UNEXPLAINED);
        else if ((address || !back) && stack_push(stack, address, location))
            stack->behind_call[stack->count - 1] = back;
        index = add_plain_frames(resolver, chain, index + 1, kernel);
    }
    return index;
}

static void add_deferred_frames(struct resolver *resolver, uint64_t cookie)
{
    const struct words *chain = resolver->deferred_chains ? map_get_pointer(resolver->deferred_chains, cookie,
                                                                            (uint32_t)resolver->task.tid)
                                                          : NULL;
    if (!chain)
        resolver->stack.ending = STACK_CUT;
    for (size_t index = 0; chain && index < chain->count;)
        index = add_frames(resolver, *chain, index, false) + 1;
}

static void add_chain(struct resolver *resolver, const struct sample *sample, bool with_user)
{
    struct stack *stack = &resolver->stack;
    struct words chain = sample->callchain;
    uint64_t context = sample->cpu_mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    for (size_t index = 0; index < chain.count;) {
        uint64_t word = words_at(chain, index);
        /*
         * A user chain through code without frame pointers holds arbitrary words, and some may look like
         * context markers.
         */
        if (word == PERF_CONTEXT_USER && !with_user)
            return;
        if (word >= PERF_CONTEXT_MAX) {
            context = word;
            index++;
            if (context == CONTEXT_USER_DEFERRED && index < chain.count && with_user)
                add_deferred_frames(resolver, words_at(chain, index++));
        } else if (context == PERF_CONTEXT_KERNEL) {
            index = add_frames(resolver, chain, index, true);
            stack->kernel_count = stack->count;
        } else if (context == PERF_CONTEXT_USER && with_user) {
            index = add_frames(resolver, chain, index, false);
        } else if (context == PERF_CONTEXT_USER) {
            /* Without frame pointers this last part holds arbitrary words, which may look like markers. */
            return;
        } else {
            if (context != CONTEXT_USER_DEFERRED)
                stack_push(stack, word,
                           (struct location){.object = resolver->machine->nowhere, .offset = word});
            index++;
        }
    }
}

/* The LBR call stack holds the user calls; the chain adds only the innermost user address. */
static void add_branch_calls(struct resolver *resolver, const struct sample *sample)
{
    struct stack *stack = &resolver->stack;
    stack->count = MIN(stack->count, stack->kernel_count + 1);
    if (!stack->count)
        stack_push(stack, sample->ip, resolver_locate_instruction(resolver, sample));
    for (size_t i = 0; i < sample_branch_count(sample); i++) {
        uint64_t call = sample_branch(sample, i).from;
        stack_push(stack, call, resolver_locate(resolver, call, false));
    }
}

/*
 * Makes the sample's IP the leaf. With a precise event, it is more exact than the chain's first address, and
 * some chains leave out the kernel's frames.
 */
static void put_ip_first(struct resolver *resolver, const struct sample *sample)
{
    struct stack *stack = &resolver->stack;
    bool kernel = sample->cpu_mode == PERF_RECORD_MISC_KERNEL;
    if (stack->count &&
        (stack->addresses[0] == sample->ip || !(sample->event->attr.sample_type & PERF_SAMPLE_IP) ||
         (!kernel && stack_leaf_is_in_runtime(stack))))
        return;
    if (!stack->count || kernel != (stack->kernel_count > 0)) {
        stack_insert(stack, 0, (struct stack_frame){0});
        stack->kernel_count += kernel || stack->kernel_count;
    }
    stack->addresses[0] = sample->ip;
    stack->locations[0] = resolver_locate_instruction(resolver, sample);
}

void resolver_walk_all(struct resolver *resolver, const struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    struct stack *stack = &resolver->stack;
    stack_clear(stack);
    bool has_dump = attr->sample_type & PERF_SAMPLE_STACK_USER && sample->user_registers.mask;
    add_chain(resolver, sample, !has_dump || !unwind_is_possible(resolver->machine, sample));
    if (has_dump && stack->count == stack->kernel_count) {
        unwind_stack(resolver, sample);
        if (UNLIKELY(resolver->splicing.loop_callers))
            interpreted_frames_splice(resolver);
    } else if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK && sample_branch_count(sample)) {
        add_branch_calls(resolver, sample);
        stack->ending = STACK_UNJUDGED;
    } else if (stack->ending == STACK_WHOLE && attr->sample_max_stack != MAX_STACK_UNWOUND) {
        if (stack->count >= (uint32_t)(attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH))
            stack->ending = STACK_AT_LIMIT;
        else if (stack->count > stack->kernel_count)
            stack->ending = STACK_UNJUDGED;
        if (UNLIKELY(sample->user_registers.mask))
            unwind_complete_chain(resolver, sample);
    }
    put_ip_first(resolver, sample);
}
