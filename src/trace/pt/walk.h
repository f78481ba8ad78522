/*
 * The part of a pt_flow that moves through the code, while flow.c reads the packets. A walk that fails
 * adds a PT_ERROR event and sets `failed`.
 */
#pragma once

#include "trace/pt/flow.h"

/* Adds an event that has no instructions, at the current address. */
void walk_note(struct pt_flow *flow, enum pt_event_kind kind, uint64_t value, unsigned flags);
/* Adds an event for the instructions that are in no event yet. */
void walk_flush(struct pt_flow *flow);
void walk_fail(struct pt_flow *flow, enum pt_error error);
/* Finds the task that runs at the flow's time, and adds a PT_TASK event for it. */
void walk_enter_task(struct pt_flow *flow, unsigned flags);
/* Sets the flow's time from its clock, and changes the task if a context switch has passed. */
void walk_update_time(struct pt_flow *flow);
/* Continues at an address without adding an event. With 0, the flow stops following the code. */
void walk_resume_at(struct pt_flow *flow, uint64_t address);

/* Consumes the TNT bits, or as many as come before an indirect branch. */
void walk_bits(struct pt_flow *flow);
/* Walks to the branch that a TIP packet belongs to, and takes it. */
void walk_to_tip(struct pt_flow *flow, uint64_t target, bool ends);
/* Walks up to the instruction at an address, but does not run it. */
void walk_to_address(struct pt_flow *flow, uint64_t address);
/*
 * Adds a transfer that no instruction caused, such as an interrupt. `flags` may say that tracing begins
 * or ends.
 */
void walk_transfer(struct pt_flow *flow, enum pt_branch branch, uint64_t target, unsigned flags);
