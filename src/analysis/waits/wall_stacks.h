/*
 * Numbers the distinct stacks of a wall-clock profile, each with what its thread waited for. It holds copies
 * of all names, because a live session may free a function's name while a wait in it is still open. It is not
 * thread-safe, and no reader may run while it is used.
 */
#pragma once

#include "analysis/waits/wait_kinds.h"
#include "analysis/waits/wall_reader.h"

struct wall_stack {
    uint32_t leaf; /* The innermost node in `tree`, or `top` if there is no stack. */
    /* The kind of wait, such as "file". NULL if it is not known, or if the thread is running. */
    const char *kind;
    const char *wait; /* The kind and the object, such as "file /etc/passwd". */
    const char *source_line, *source_file;
    enum wait_purpose purpose;
    bool is_cut; /* The stack is truncated. */
};

/* The stack of a wait that was not caught. */
enum { NO_STACK };

struct wall_stacks {
    struct profile tree; /* It has one top node and no weights. */
    uint32_t top;
    VECTOR(struct wall_stack) list;
    struct map by_key;
};

void wall_stacks_init(struct wall_stacks *stacks);
void wall_stacks_free(struct wall_stacks *stacks);
/* Finds or adds the stack of a record that `reader` has read, and returns its index in `list`. */
uint32_t wall_stacks_add(struct wall_stacks *stacks, struct wall_reader *reader,
                         const struct wall_record *record);
/* Copies a stack from another table, and returns its new index. `frames` is as for wall_stacks_insert. */
uint32_t wall_stacks_copy(struct wall_stacks *stacks, const struct wall_stacks *from, uint32_t index,
                          uint32_t *frames);
/*
 * Adds the frames of a stack below a node of `profile`, and returns the innermost node. `frames` caches the
 * profile's frame numbers. It must have an element for each frame of `tree`, and start as zeroes.
 */
uint32_t wall_stacks_insert(const struct wall_stacks *stacks, uint32_t index, struct profile *profile,
                            uint32_t node, uint32_t *frames);
/* Call this when a reader has been restarted. */
void wall_stacks_forget_readers(struct wall_stacks *stacks);
