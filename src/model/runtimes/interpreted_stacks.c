#include "model/runtimes/interpreted_stacks.h"

#include "model/stacks/unwinding.h"

enum {
    /*
     * While the interpreter's loop sets up or removes an interpreted frame, at most this many native frames
     * lie between it and the leaf.
     */
    DEEPEST_CALL_OUTSIDE_FRAME = 2,
    /* With -X perf, each Python function has a call site of its own. The bound was chosen by judgement. */
    MOST_LOOP_CALLERS = 1 << 16,
};

struct native_frame {
    struct stack_frame frame;
    bool is_loop;
    size_t interpreted_end; /* The interpreted frames below this index come before this frame's caller. */
};

/* The user frames of a stack, innermost first. */
struct native_frames {
    VECTOR(struct native_frame) list;
    const struct interpreter_build *build; /* that of the innermost frame in an interpreter, or NULL */
    size_t loops, innermost_loop;
    bool is_whole;
};

/*
 * A compiler may move parts of the loop elsewhere, and in a stripped file nothing names them. Such a part is
 * recognised by its caller's call site, once that site has been seen to call the loop.
 */
static bool is_loop(const struct stack *stack, size_t index, struct map *callers)
{
    struct location location = stack->locations[index];
    const struct interpreter_build *build = location.object->interpreter;
    if (!build)
        return false;
    bool is_inside = location.offset - build->loop_offset < build->loop_size;
    if (index + 1 == stack->count)
        return is_inside;
    uint64_t callee = (uintptr_t)build, caller = stack->addresses[index + 1];
    if (is_inside)
        map_put(callers, callee, caller)->value = 1;
    return map_get(callers, callee, caller);
}

static void list_native_frames(const struct stack *stack, struct map *callers, struct native_frames *native)
{
    if (callers->count > MOST_LOOP_CALLERS)
        map_free(callers);
    native->is_whole = stack->ending == STACK_WHOLE;
    for (size_t i = stack->kernel_count; i < stack->count; i++) {
        struct native_frame frame = {.frame = stack_frame_at(stack, i),
                                     .is_loop = is_loop(stack, i, callers)};
        if (frame.is_loop && !native->loops++)
            native->innermost_loop = native->list.count;
        native->build = native->build ?: frame.frame.location.object->interpreter;
        vector_push(&native->list, frame);
    }
}

static bool runs_entry(const struct native_frames *native, size_t index,
                       const struct interpreted_frame *entry)
{
    const struct native_frame *frame = &native->list.items[index];
    uint64_t end = index + 1 < native->list.count ? frame[1].frame.stack_pointer : 0;
    if (!entry->anchor || !end)
        return frame->is_loop;
    return entry->anchor >= frame->frame.stack_pointer && entry->anchor < end &&
           frame->frame.location.object->interpreter;
}

/*
 * Without anchors (see struct interpreted_frame), the loop's native frames and the entry frames are paired in
 * order, from the leaf. But the innermost loop may have been sampled while its interpreted frame was not
 * linked into the thread's list, and must then be skipped.
 */
static size_t first_candidate(const struct native_frames *native, const struct interpreted_frames *frames)
{
    bool has_one_loop_more = !frames->list.items[0].anchor && frames->list.items[0].is_entry &&
                             native->is_whole && native->loops == frames->list.count + 1;
    return has_one_loop_more && native->innermost_loop <= DEEPEST_CALL_OUTSIDE_FRAME
               ? native->innermost_loop + 1
               : 0;
}

/* Sets each `interpreted_end`. Returns false if the frames cannot belong to this stack. */
static bool match(struct native_frames *native, const struct interpreted_frames *frames)
{
    if (!frames || !frames->is_captured || !frames->list.count)
        return false;
    size_t placed = 0, entry = 0;
    for (size_t i = first_candidate(native, frames); i < native->list.count; i++) {
        while (entry < frames->list.count && !frames->list.items[entry].is_entry)
            entry++;
        if (entry < frames->list.count && runs_entry(native, i, &frames->list.items[entry]))
            placed = ++entry;
        native->list.items[i].interpreted_end = placed;
    }
    if (placed == frames->list.count)
        return true;
    /* The remaining interpreted frames must belong to loops beyond the end of a truncated stack. */
    uint64_t anchor = frames->list.items[entry < frames->list.count ? entry : placed].anchor;
    struct native_frame *outermost = vector_last(&native->list);
    outermost->interpreted_end = frames->list.count;
    return !native->is_whole && (!anchor || anchor >= outermost->frame.stack_pointer);
}

static void push(struct stack *stack, struct stack_frame frame)
{
    if (unwinding_push(stack, frame.address, frame.location, frame.stack_pointer) && frame.stack_pointer)
        stack->unwound_end = stack->count;
}

/* `frames` is NULL if they were not captured. */
static void rebuild(struct resolver *resolver, const struct native_frames *native,
                    const struct interpreted_frames *frames)
{
    struct stack *stack = &resolver->stack;
    uint64_t mapping = runtime_mapping_start(native->build->runtime);
    size_t next = 0;
    stack->count = stack->unwound_end = stack->kernel_count;
    vector_each(each, &native->list) {
        push(stack, each->frame);
        for (size_t end = frames ? each->interpreted_end : next + each->is_loop; next < end; next++) {
            uint64_t address = mapping + (frames ? frames->list.items[next].offset
                                                 : runtime_offset(RUNTIME_NOT_CAPTURED, 0));
            push(stack, (struct stack_frame){.location = resolver_locate(resolver, address, false),
                                             .address = address,
                                             .stack_pointer = each->frame.stack_pointer});
        }
        if (frames && frames->is_truncated && next == frames->list.count)
            return stack_cut(stack, CUT_TOO_MANY_FRAMES);
    }
}

static bool has_interpreter(const struct stack *stack)
{
    for (size_t i = stack->kernel_count; i < stack->count; i++)
        if (stack->locations[i].object->interpreter)
            return true;
    return false;
}

void interpreted_frames_splice(struct resolver *resolver)
{
    const struct splicing *splicing = &resolver->splicing;
    if (!has_interpreter(&resolver->stack))
        return;
    AUTO_VECTOR struct native_frames native = {0};
    list_native_frames(&resolver->stack, splicing->loop_callers, &native);
    enum capture_outcome outcome = native.build->obstacle;
    uint64_t mapping = runtime_mapping_start(native.build->runtime);
    if (!outcome && resolver_locate(resolver, mapping, false).object->kind != OBJECT_RUNTIME)
        return;
    if (!outcome && match(&native, splicing->frames)) {
        rebuild(resolver, &native, splicing->frames);
    } else if (!native.loops) {
        return;
    } else if (!outcome) {
        outcome = splicing->is_refused ? CAPTURE_REFUSED : CAPTURE_MISSED;
        rebuild(resolver, &native, NULL);
    }
    if (splicing->outcomes)
        splicing->outcomes[outcome]++;
}

static bool is_hidden(const struct stack *stack, size_t index, size_t kept)
{
    struct location location = stack->locations[index];
    if (location.object->is_interpreter)
        return true;
    /* The trampoline that -X perf puts before each call of the loop only repeats the function's name. */
    if (location.object->jit)
        return index && stack->locations[index - 1].object->is_interpreted;
    /* Consecutive [not captured] frames become one, because their true number is unknown. */
    return location.object->is_interpreted && location.offset == runtime_offset(RUNTIME_NOT_CAPTURED, 0) &&
           kept && memcmp(&stack->locations[kept - 1], &location, sizeof location) == 0;
}

void interpreter_frames_hide(struct stack *stack)
{
    size_t first = stack->kernel_count;
    while (first < stack->count && !stack->locations[first].object->is_interpreted)
        first++;
    if (first == stack->count)
        return;
    uint32_t kept = stack->kernel_count, unwound_end = MIN(stack->unwound_end, kept);
    for (size_t i = kept; i < stack->count; i++) {
        if (is_hidden(stack, i, kept))
            continue;
        stack->locations[kept] = stack->locations[i];
        stack->addresses[kept] = stack->addresses[i];
        stack->behind_call[kept] = stack->behind_call[i];
        if (i < stack->unwound_end) {
            stack->stack_pointers[kept] = stack->stack_pointers[i];
            unwound_end = kept + 1;
        }
        kept++;
    }
    stack->count = kept;
    stack->unwound_end = unwound_end;
}
