#include "model/stacks/jit_frames.h"

#include "base/clock.h"

/* These affect only how often a frame's layout is found, and how fast. They were chosen by judgement. */
enum { BYTES_BEFORE = 256, BYTES_AFTER = 768, CACHED_FRAMES = 4096 };
/*
 * A runtime may reuse an address for other code, so the code is read again after this long. The value was
 * chosen by judgement.
 */
#define FRAME_LIFETIME (SECOND / 4)

struct jit_frame {
    const struct object *object;
    uint64_t address, time;
    uint64_t code_digest;
    enum frame_ahead ahead;
    struct frame_layout layout;
};

struct jit_frames {
    const struct object
        *unreadable; /* The kernel may log each refusal, so this process is not asked again. */
    struct jit_frame frames[CACHED_FRAMES];
};

/* If the process has exited since the sample, the cached answer is kept. */
static void refresh(struct resolver *resolver, const struct span *span, struct jit_frame *frame)
{
    uint8_t code[BYTES_BEFORE + BYTES_AFTER];
    size_t before = MIN(frame->address - span->first, BYTES_BEFORE);
    size_t size = before + MIN(span->last - frame->address, BYTES_AFTER - 1) + 1;
    ssize_t count = resolver->machine->origin.options.system->read_process_memory(
        resolver->task.tid, frame->address - before, code, size);
    if (count < 0)
        resolver->jit_frames->unreadable = frame->object;
    frame->time = resolver->time;
    if (count <= (ssize_t)before)
        return;
    uint64_t digest = digest_of(code, (size_t)count).low;
    if (digest != frame->code_digest)
        frame->ahead =
            frame_look_ahead((struct bytes){.data = code, .size = (size_t)count}, before, &frame->layout);
    frame->code_digest = digest;
}

enum frame_ahead jit_frame_at(struct resolver *resolver, uint64_t address, struct frame_layout *layout)
{
    if (!resolver->machine->origin.live || !instructions_available())
        return AHEAD_UNKNOWN;
    if (!resolver->jit_frames)
        resolver->jit_frames = ARENA_NEW(&resolver->arena, struct jit_frames);
    const struct span *span = resolver_span(resolver, address, false);
    const struct object *object = span->owner;
    if (!object->jit || object == resolver->jit_frames->unreadable)
        return AHEAD_UNKNOWN;
    struct jit_frame *frame =
        &resolver->jit_frames->frames[hash_pair((uintptr_t)object, address) % CACHED_FRAMES];
    bool is_new = frame->object != object || frame->address != address;
    if (is_new)
        *frame = (struct jit_frame){.object = object, .address = address};
    if (is_new || resolver->time > frame->time + FRAME_LIFETIME)
        refresh(resolver, span, frame);
    *layout = frame->layout;
    return frame->ahead;
}
