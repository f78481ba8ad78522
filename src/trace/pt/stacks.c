#include "trace/pt/stacks.h"

/* A stack deeper than MOST_FRAMES is dropped and rebuilt. The limit is arbitrary. */
enum { MOST_FRAMES = 1 << 16, NOT_FOUND = 0 };

static void push(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_block *block,
                 enum pt_branch by, bool partial)
{
    if (UNLIKELY(thread->frames.count == MOST_FRAMES))
        pt_stacks_forget(stacks, thread);
    vector_push(&thread->frames, (struct pt_frame){.block = block, .entered_by = by, .partial = partial});
    if (stacks->on_enter)
        stacks->on_enter(stacks->context, thread);
}

ALWAYS_INLINE void unwind_to(struct pt_stacks *stacks, struct pt_thread *thread, size_t depth, bool seen)
{
    for (; thread->frames.count > depth; thread->frames.count--)
        if (stacks->on_leave)
            stacks->on_leave(stacks->context, thread, seen);
}

void pt_stacks_forget(struct pt_stacks *stacks, struct pt_thread *thread)
{
    unwind_to(stacks, thread, 0, false);
}

/* The depth of the innermost frame that runs traced code in user space. */
static size_t find_user(const struct pt_thread *thread)
{
    size_t depth = thread->frames.count;
    while (depth && (!thread->frames.items[depth - 1].block ||
                     object_is_kernel(thread->frames.items[depth - 1].block->location.object)))
        depth--;
    return depth;
}

/*
 * Restarts the stack at a block that fits no frame. A context switch is located only by its time, which
 * can misattribute kernel frames. So for a kernel block, the user frames are kept.
 */
static void start_over(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_block *block)
{
    unwind_to(stacks, thread, object_is_kernel(block->location.object) ? find_user(thread) : 0, true);
    push(stacks, thread, block, BRANCH_NONE, true);
}

static void replace_top(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_block *block)
{
    if (!thread->frames.count)
        return push(stacks, thread, block, BRANCH_NONE, false);
    struct pt_frame *top = vector_last(&thread->frames);
    thread->in_tail_call = true;
    if (stacks->on_leave)
        stacks->on_leave(stacks->context, thread, true);
    *top = (struct pt_frame){.block = block, .user = top->user, .entered_by = top->entered_by};
    if (stacks->on_enter)
        stacks->on_enter(stacks->context, thread);
    thread->in_tail_call = false;
}

/* The depth of the innermost frame, up to `depth`, that will resume at this address. */
ALWAYS_INLINE size_t find_waiting(const struct pt_thread *thread, size_t depth, uint64_t address)
{
    while (depth && thread->frames.items[depth - 1].resume != address)
        depth--;
    return depth;
}

/* Compilers move a function's rare paths to NAME.cold. */
static bool is_same_function(const struct pt_block *a, const struct pt_block *b)
{
    if (!a || a->routine == b->routine || a->location.object != b->location.object)
        return a && a->routine == b->routine;
    const char *names[] = {a->function->name, b->function->name};
    size_t same = 0;
    while (names[0][same] && names[0][same] == names[1][same])
        same++;
    return (!names[0][same] && strstr(names[1] + same, ".cold")) ||
           (!names[1][same] && strstr(names[0] + same, ".cold"));
}

/*
 * Control arrives in the middle of a function, at an address where no frame resumes. The cause is
 * longjmp, an exception, or a switch of stacks.
 */
static void enter_mid_function(struct pt_stacks *stacks, struct pt_thread *thread,
                               const struct pt_block *block)
{
    size_t depth = thread->frames.count;
    while (depth && !is_same_function(thread->frames.items[depth - 1].block, block))
        depth--;
    if (depth == NOT_FOUND)
        return start_over(stacks, thread, block);
    unwind_to(stacks, thread, depth, true);
    if (vector_last(&thread->frames)->block->routine != block->routine)
        replace_top(stacks, thread, block);
}

static bool is_call(enum pt_branch branch)
{
    return branch == BRANCH_CALL || branch == BRANCH_INDIRECT_CALL;
}

static bool enters_kernel(enum pt_branch branch)
{
    return branch == BRANCH_SYSCALL || branch == BRANCH_INT || branch == BRANCH_INTERRUPT;
}

/*
 * Control returns from the kernel or from untraced code, either to where it left or into a signal handler
 * or callback.
 */
static void follow_reentry(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_event *event)
{
    size_t depth = find_waiting(thread, thread->frames.count, event->to);
    if (depth != NOT_FOUND)
        return unwind_to(stacks, thread, depth, true);
    if (!object_is_kernel(event->target->location.object))
        unwind_to(stacks, thread, find_user(thread), true);
    if (event->target->is_start)
        pt_stacks_forget(stacks, thread);
    if (event->target->is_entry)
        push(stacks, thread, event->target, BRANCH_NONE, false);
    else
        enter_mid_function(stacks, thread, event->target);
}

/* A return to an address that no call precedes is a retpoline, or the end of a signal handler. */
static void follow_return(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_event *event)
{
    size_t below = subtract_saturating(thread->frames.count, 1),
           depth = find_waiting(thread, below, event->to);
    if (LIKELY(depth != NOT_FOUND))
        return unwind_to(stacks, thread, depth, true);
    const struct pt_frame *top = vector_last(&thread->frames);
    bool is_retpoline =
        below && is_call(top->entered_by) && top[-1].block && top[-1].block->routine == top->block->routine;
    if (is_retpoline)
        unwind_to(stacks, thread, below, true);
    if (event->target->is_entry || (below && !is_retpoline && !top->entered_by))
        return replace_top(stacks, thread, event->target);
    unwind_to(stacks, thread, subtract_saturating(thread->frames.count, 1), true);
    enter_mid_function(stacks, thread, event->target);
}

ALWAYS_INLINE void follow_call(struct pt_stacks *stacks, struct pt_thread *thread,
                               const struct pt_event *event)
{
    struct pt_frame *top = vector_last(&thread->frames);
    top->call = block_location(event->block, event->last);
    top->call_address = event->ip;
    top->resume =
        event->branch == BRANCH_INTERRUPT ? event->ip : pt_event_address(event, event->block->count);
    push(stacks, thread, event->flags & PT_ENDS ? NULL : event->target, event->branch, false);
}

static void follow_jump(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_event *event)
{
    const struct pt_block *target = event->target;
    if (target->routine == event->block->routine)
        return;
    if (event->branch == BRANCH_INDIRECT_JUMP && !target->is_entry && block_has_bounds(target))
        enter_mid_function(stacks, thread, target);
    else
        replace_top(stacks, thread, target);
}

void pt_stacks_locate(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_event *event)
{
    if (event->kind > PT_BRANCH)
        return;
    thread->time = MAX(thread->time, event->time);
    if (!event->block)
        return;
    const struct pt_block *top = thread->frames.count ? vector_last(&thread->frames)->block : NULL;
    if (UNLIKELY(!top || top->routine != event->block->routine))
        enter_mid_function(stacks, thread, event->block);
}

void pt_stacks_follow(struct pt_stacks *stacks, struct pt_thread *thread, const struct pt_event *event)
{
    enum pt_branch branch = event->kind == PT_BRANCH ? event->branch : BRANCH_NONE;
    if (event->kind == PT_ERROR)
        pt_stacks_forget(stacks, thread);
    else if (event->flags & PT_BEGINS)
        follow_reentry(stacks, thread, event);
    else if ((is_call(branch) && (branch != BRANCH_CALL || event->block->displacement)) ||
             enters_kernel(branch))
        follow_call(stacks, thread, event);
    else if (event->flags & PT_ENDS &&
             (branch == BRANCH_RETURN || branch == BRANCH_IRET || branch == BRANCH_SYSRET))
        unwind_to(stacks, thread, branch == BRANCH_RETURN ? thread->frames.count - 1 : 0, true);
    else if (event->flags & PT_ENDS)
        replace_top(stacks, thread, NULL);
    else if (!event->target)
        return;
    else if (branch == BRANCH_RETURN)
        follow_return(stacks, thread, event);
    else if (branch == BRANCH_IRET || branch == BRANCH_SYSRET || branch == BRANCH_ABORT)
        follow_reentry(stacks, thread, event);
    else
        follow_jump(stacks, thread, event);
}

static struct pt_thread *find_thread(struct pt_stacks *stacks, const struct pt_slice *slice)
{
    /* Every CPU has an idle task of its own. */
    struct map_entry *entry =
        map_put(&stacks->threads, (uint32_t)slice->tid, slice->tid > 0 ? 0 : slice->queue);
    struct pt_thread *thread = entry->pointer = entry->pointer ?: NEW(struct pt_thread);
    thread->pid = slice->pid;
    thread->tid = slice->tid;
    return thread;
}

struct pt_thread *pt_stacks_thread(struct pt_stacks *stacks, const struct pt_trace *trace,
                                   const struct pt_slice *slice)
{
    vector_extend(&stacks->running, slice->queue + 1);
    struct pt_thread **running = &stacks->running.items[slice->queue];
    if (slice->first->kind != PT_TASK)
        return *running;
    struct pt_thread *thread = find_thread(stacks, slice);
    const struct space *space = tasks_find(&trace->recording->machine->tasks, slice->pid, slice->tid,
                                           pt_trace_order_time(trace, slice->first->time))
                                    .space;
    /*
     * A CPU's trace starts when a task first runs there. That start is not a gap, so the task keeps its stack
     * from other CPUs.
     */
    bool has_gap = slice->first->flags & PT_RESTARTS && *running;
    if (has_gap)
        pt_stacks_forget(stacks, *running);
    if (space != thread->space)
        pt_stacks_forget(stacks, thread);
    thread->space = space;
    thread->cpu = slice->cpu;
    return *running = thread;
}

void pt_stacks_free(struct pt_stacks *stacks)
{
    map_each(entry, &stacks->threads) {
        vector_free(&((struct pt_thread *)entry->pointer)->frames);
        free(entry->pointer);
    }
    map_free(&stacks->threads);
    vector_free(&stacks->running);
}

/* Nothing calls the entry point of a program or of its loader, whatever its name. */
bool pt_thread_is_cut(const struct pt_thread *thread)
{
    const struct pt_block *root = thread->frames.count ? thread->frames.items[0].block : NULL;
    return !root || !(root->function->is_root || root->is_start);
}

void pt_thread_walk(const struct pt_thread *thread, uint64_t address, struct location location,
                    struct stack *stack)
{
    stack->count = stack->kernel_count = 0;
    stack_push(stack, address, location);
    stack->ending = pt_thread_is_cut(thread) ? STACK_CUT : STACK_WHOLE;
    for (size_t i = subtract_saturating(thread->frames.count, 1); i--;) {
        const struct pt_frame *frame = &thread->frames.items[i];
        if (frame->call.object && !stack_push(stack, frame->call_address, frame->call))
            break;
    }
}
