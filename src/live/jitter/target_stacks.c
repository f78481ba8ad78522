#include "live/jitter/target_stacks.h"

static void name_frame(struct target_stacks *stacks, struct unnamed_frame frame)
{
    AUTO_VECTOR frame_names names = {0};
    const struct place *place = frame.location.object ? namer_place(&stacks->namer, frame.location) : NULL;
    for (uint32_t i = 0; place && i < place->inlined_count; i++)
        vector_push(&names, place->inlined[i]->name);
    vector_push(&names, place ? place->function->name : CUT_NAME);
    jitter_add_frame(stacks->jitter, frame.number, frame.caller, &names);
}

void target_stacks_name(struct target_stacks *stacks)
{
    vector_each(frame, &stacks->unnamed)
        name_frame(stacks, *frame);
    stacks->unnamed.count = 0;
}

static void name_before_release(void *stacks)
{
    target_stacks_name(stacks);
}

void target_stacks_init(struct target_stacks *stacks, struct session *session, struct jitter *jitter)
{
    *stacks = (struct target_stacks){.session = session,
                                     .jitter = jitter,
                                     .resolver = resolver_new(session->machine),
                                     .pruning = {.before_release = name_before_release, .context = stacks}};
    namer_init(&stacks->namer, session->machine, true);
}

/* The locations that were seen so far may stand for other code from now on. */
static void forget_locations(struct target_stacks *stacks)
{
    map_free(&stacks->numbers);
    namer_free(&stacks->namer);
    namer_init(&stacks->namer, stacks->session->machine, true);
}

void target_stacks_refresh(struct target_stacks *stacks)
{
    if (jit_watch_refresh_if_due(&stacks->session->jits, &stacks->session->machine->origin))
        forget_locations(stacks);
    resolver_reset(stacks->resolver, false);
}

void target_stacks_prune(struct target_stacks *stacks, uint64_t horizon)
{
    if (pruning_run(&stacks->pruning, stacks->session, stacks->resolver, horizon))
        forget_locations(stacks);
}

/* Returns NO_GAP_STACK if there is no room for another frame. */
static uint32_t frame_at(struct target_stacks *stacks, uint32_t caller, struct location location)
{
    uint64_t key = hash_pair((uintptr_t)location.object, caller);
    uint32_t known = (uint32_t)map_get(&stacks->numbers, key, location.offset);
    if (known || stacks->frame_count + 1 == MOST_GAP_FRAMES)
        return known;
    struct unnamed_frame frame = {.number = ++stacks->frame_count, .caller = caller, .location = location};
    map_put(&stacks->numbers, key, location.offset)->value = frame.number;
    /* A location in JIT code holds only until the JIT's entries are loaded again. */
    if (location.object && location.object->jit)
        name_frame(stacks, frame);
    else
        vector_push(&stacks->unnamed, frame);
    return frame.number;
}

uint32_t target_stacks_add(struct target_stacks *stacks, const struct sample *sample)
{
    const struct stack *stack = &stacks->resolver->stack;
    bool has_callers = sample->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
    if (!has_callers && sample->cpu_mode != PERF_RECORD_MISC_USER)
        return NO_GAP_STACK;
    resolver_enter(stacks->resolver, sample->pid, sample->tid, sample->time);
    /* session_learn_from_stack is not called, because the deeper read would preempt the thread. */
    resolver_walk(stacks->resolver, sample);
    uint32_t frame = NO_GAP_STACK;
    if (stack->count > stack->kernel_count && (!has_callers || stack_is_cut(stack, &stacks->namer)))
        frame = frame_at(stacks, NO_GAP_STACK, (struct location){0});
    for (uint32_t i = stack->count; i-- > stack->kernel_count;)
        if (!(frame = frame_at(stacks, frame, stack->locations[i])))
            break;
    return frame;
}

void target_stacks_free(struct target_stacks *stacks)
{
    if (!stacks->resolver)
        return;
    namer_free(&stacks->namer);
    resolver_free(stacks->resolver);
    map_free(&stacks->numbers);
    vector_free(&stacks->unnamed);
}
