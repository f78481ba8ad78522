#include "model/runtimes/python/frames.h"

#include "model/runtimes/python/code_objects.h"

enum {
    /*
     * From 3.12 on, each call of the interpreter's loop adds a marker frame to the chain. That frame lies on
     * the C stack, and its `owner` is at least this value.
     */
    OWNED_BY_LOOP = 3,
    /*
     * These bound the walk. The first counts interpreters and threads together. They were chosen by
     * judgement.
     */
    MOST_STATES = 16384,
    MOST_LINKS = 3 * MOST_INTERPRETED_FRAMES,
};

/* Returns 0 if it cannot be read. */
static uint64_t word_at(const struct interpreter_walk *walk, uint64_t address)
{
    uint64_t word;
    return python_read(walk, address, &word, sizeof word) ? word : 0;
}

static bool is_state_of_thread(const struct interpreter_walk *walk, uint64_t state)
{
    const struct python_build *python = python_build_of(walk);
    if (python->layout.tid)
        return word_at(walk, state + python->layout.tid) == (uint32_t)walk->tid;
    uint64_t pthread = word_at(walk, state + python->layout.pthread);
    for (size_t i = 0; i < COUNT_OF(python->pthread_tid); i++)
        if ((int32_t)word_at(walk, pthread + python->pthread_tid[i]) == walk->tid)
            return true;
    return false;
}

struct position {
    uint64_t frame;
    uint64_t cframe; /* In 3.11 and 3.12, the _PyCFrame on the stack of the loop that runs the frame. */
};

/* The result's frame is 0 if the state is another thread's, or has no frames. */
static struct position innermost_frame(const struct interpreter_walk *walk, uint64_t state)
{
    const struct python_layout *layout = &python_build_of(walk)->layout;
    if (!state || !is_state_of_thread(walk, state))
        return (struct position){0};
    uint64_t cframe = layout->cframe ? word_at(walk, state + layout->cframe) : 0;
    return (struct position){
        .frame = word_at(walk, (layout->cframe ? cframe : state) + layout->current_frame), .cframe = cframe};
}

/*
 * A state without frames is passed over. It may have been freed, or may be that of a new thread, which has
 * its creator's id until it starts.
 */
static struct position find_thread(struct interpreter_walk *walk)
{
    const struct python_build *python = python_build_of(walk);
    const struct python_layout *layout = &python->layout;
    struct position position = innermost_frame(walk, walk->thread_state);
    size_t states = 0;
    uint64_t link = python->runtime_state + walk->bias + layout->first_interpreter;
    for (uint64_t interpreter;
         !position.frame && states++ < MOST_STATES && (interpreter = word_at(walk, link));
         link = interpreter + layout->next_interpreter) {
        uint64_t thread_link = interpreter + layout->first_thread;
        while (!position.frame && states++ < MOST_STATES &&
               (walk->thread_state = word_at(walk, thread_link))) {
            position = innermost_frame(walk, walk->thread_state);
            thread_link = walk->thread_state + layout->next_thread;
        }
    }
    return position;
}

/*
 * Marks the last frame as an entry, which says that one call of the loop runs all frames since the previous
 * entry. It does nothing if there are no such frames.
 */
static void end_run(struct interpreted_frames *frames, uint64_t anchor)
{
    struct interpreted_frame *last = frames->list.count ? vector_last(&frames->list) : NULL;
    if (last && !last->is_entry)
        *last = (struct interpreted_frame){.offset = last->offset, .is_entry = true, .anchor = anchor};
}

/* Appends the frame at `position`, and moves on to its caller. Returns false if it is not consistent. */
static bool take_frame(const struct interpreter_walk *walk, struct position *position)
{
    const struct python_layout *layout = &python_build_of(walk)->layout;
    uint64_t address = position->frame, offset;
    uint8_t frame[PYTHON_LARGEST_STRUCT];
    if (!python_read(walk, address, frame, layout->frame_size))
        return false;
    position->frame = load_u64(frame + layout->previous_frame, false);
    if (layout->minor_version >= 12 && frame[layout->owner] >= OWNED_BY_LOOP) {
        end_run(walk->frames, address);
        return true;
    }
    enum python_place place = python_place_of(walk, frame, &offset);
    if (place == PLACE_INVALID)
        return false;
    /* Before 3.11, each frame is run by a separate call of the loop. */
    if (place == PLACE_FOUND)
        vector_push(&walk->frames->list,
                    (struct interpreted_frame){.offset = offset, .is_entry = layout->minor_version < 11});
    if (!layout->is_entry || !frame[layout->is_entry])
        return true;
    end_run(walk->frames, position->cframe);
    position->cframe = word_at(walk, position->cframe + layout->previous_cframe);
    return word_at(walk, position->cframe + layout->current_frame) == position->frame;
}

bool python_walk(struct interpreter_walk *walk)
{
    struct interpreted_frames *frames = walk->frames;
    struct position position = find_thread(walk);
    /* Brent's method finds a cycle: one frame is remembered at each power of two. */
    for (uint64_t links = 1, remembered = 0; position.frame; links++) {
        if (position.frame == remembered || links > MOST_LINKS)
            return false;
        remembered = links & (links - 1) ? remembered : position.frame;
        if (frames->list.count == MOST_INTERPRETED_FRAMES) {
            frames->is_truncated = true;
            end_run(frames, 0);
            return true;
        }
        if (!take_frame(walk, &position))
            return false;
    }
    return !frames->list.count || vector_last(&frames->list)->is_entry;
}
