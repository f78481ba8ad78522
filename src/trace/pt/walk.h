/* The half of a flow that moves through code. A walk that fails reports why, and sets `failed`. */
#pragma once

#include "trace/pt/flow.h"

/* An event without instructions, at the current address. */
void walk_note(struct pt_flow *flow, enum pt_event_kind kind, uint64_t value, unsigned flags);
/* Gives the instructions that were counted so far an event. */
void walk_flush(struct pt_flow *flow);
void walk_fail(struct pt_flow *flow, enum pt_error error);
/* Finds the task that runs at the flow's time, and says so. */
void walk_enter_task(struct pt_flow *flow, unsigned flags);
/* Takes over the clock's time. */
void walk_settle(struct pt_flow *flow);
/* Goes on at an address, without an event; 0 stops following. */
void walk_resume_at(struct pt_flow *flow, uint64_t address);

/* Uses up the TNT bits, or as many as come before an indirect branch. */
void walk_bits(struct pt_flow *flow);
/* To the branch that a TIP packet belongs to, and across it. */
void walk_to_tip(struct pt_flow *flow, uint64_t target, bool ends);
/* Up to the instruction at an address, which does not run yet. */
void walk_to_address(struct pt_flow *flow, uint64_t address);
/* A transfer between instructions. `flags` may say that tracing begins or ends. */
void walk_leap(struct pt_flow *flow, enum pt_branch branch, uint64_t target, unsigned flags);
