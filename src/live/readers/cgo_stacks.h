/* The part of the deeper read that fetches the stack of a goroutine which is calling C. */
#pragma once

#include "kernel/tasks/process_memory.h"
#include "live/readers/ring_readers.h"
#include "model/stacks/resolver.h"

/* The return address into runtime.asmcgocall if the stack was truncated there; otherwise 0. */
uint64_t cgo_find_truncation(struct machine *machine, const struct stack *stack);
/*
 * Copies the goroutine's stack from the process, on a ring reader's thread. Returns false unless
 * `return_address` is in the sample's stack copy, which begins at `start`.
 */
bool cgo_capture(struct process_memory *process, const struct sample *sample, uint64_t start,
                 uint64_t return_address, struct captured_goroutine *captured);
/*
 * The `read` of a memory_reader. Its context points to a pointer to a `struct captured_goroutine`, or to
 * NULL.
 */
bool cgo_read_captured(void *context, uint64_t address, void *buffer, size_t size);
