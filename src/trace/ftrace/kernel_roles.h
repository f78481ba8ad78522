/*
 * Classifies kernel functions and tracepoints by name, for what they show about interrupts and sleep. It
 * knows the names on x86 and arm64.
 */
#pragma once

#include "trace/ftrace/call_stream.h"

/* The order matters: from ROLE_IRQ_ENTER on, the roles are grouped by the kind of interrupt. */
enum kernel_role {
    ROLE_UNEXAMINED,
    ROLE_NONE,
    ROLE_SLEEPS,       /* the scheduler switches tasks inside it */
    ROLE_RESUMES,      /* the first call after a switch */
    ROLE_DISPATCH,     /* calls a device's handler */
    ROLE_SOFTIRQ_TAIL, /* may follow the last action of a softirq */
    ROLE_IDLE_CHECK,   /* the last function that irq_exit calls */
    ROLE_SWITCH,       /* sched_switch */
    ROLE_IRQ_ENTER,    /* irq_enter */
    ROLE_HANDLER,      /* a hard interrupt's entry point, around or between irq_enter and irq_exit */
    ROLE_IRQ_EXIT,     /* irq_exit */
    ROLE_HARD_ENTRY,   /* a hard interrupt's entry tracepoint */
    ROLE_HARD_EXIT,
    ROLE_SOFTIRQ, /* runs the pending actions */
    ROLE_ACTION,  /* the handler of one softirq vector */
    ROLE_SOFT_ENTRY,
    ROLE_SOFT_EXIT,
    ROLE_NMI,
    ROLE_NMI_DONE, /* the nmi_handler tracepoint */
};

/*
 * A name's role is found once and cached in its `tag`: in the low byte for a function, and in the next
 * for a tracepoint.
 */
enum kernel_role function_role_examine(struct call_name *name);
enum kernel_role tracepoint_role(struct call_name *name);

ALWAYS_INLINE enum kernel_role function_role(struct call_name *name)
{
    return LIKELY(name->tag & 0xff) ? name->tag & 0xff : function_role_examine(name);
}

static inline enum interrupt_kind role_interrupt(enum kernel_role role)
{
    if (role >= ROLE_NMI)
        return INTERRUPT_NMI;
    if (role >= ROLE_SOFTIRQ)
        return INTERRUPT_SOFT;
    return role >= ROLE_IRQ_ENTER ? INTERRUPT_HARD : INTERRUPT_NONE;
}

/* The name of the interrupt that this handler serves, as its tracepoint would have it. */
uint32_t handler_label(struct call_source *source, uint32_t handler);
/* The name of the interrupt that a hard entry or exit tracepoint, or nmi_handler, reports. */
uint32_t tracepoint_label(struct call_source *source, uint32_t tracepoint, struct bytes fields);
/* A bit for the softirq vector that this action or tracepoint runs. */
uint32_t softirq_vector_bit(const char *name, struct bytes fields);
/* Names a set of softirq vectors, as in "TIMER+SCHED". */
uint32_t softirq_label(struct call_source *source, uint32_t vector_bits);
