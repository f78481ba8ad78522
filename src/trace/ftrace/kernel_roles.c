#include "trace/ftrace/kernel_roles.h"

#include "base/text.h"
#include "format/ftrace_text.h"
#include "format/softirqs.h"

#include <fnmatch.h>
#include <stdio.h>

enum { LONGEST_NAME = 96 };

/* Names and globs, with a space after each. */
struct role_rule {
    enum kernel_role role;
    const char *patterns;
};

static const struct role_rule function_rules[] = {
    {.role = ROLE_IRQ_ENTER, .patterns = "irq_enter irq_enter_rcu "},
    {.role = ROLE_IRQ_EXIT, .patterns = "irq_exit irq_exit_rcu "},
    {.role = ROLE_HANDLER,
     .patterns = "do_IRQ common_interrupt __common_interrupt smp_*_interrupt smp_*_ipi sysvec_* __sysvec_* "
                 "xen_*_interrupt xen_evtchn_do_upcall *xen_pv_evtchn_do_upcall hyperv_vector_handler "
                 "hv_stimer0_vector_handler gic_handle_irq aic_handle_irq aic_handle_fiq "
                 "bcm2836_arm_irqchip_handle_irq do_interrupt_handler handle_IPI __handle_domain_irq "
                 "asm_do_IRQ "},
    {.role = ROLE_SOFTIRQ, .patterns = "__do_softirq handle_softirqs "},
    {.role = ROLE_NMI, .patterns = "do_nmi exc_nmi default_do_nmi nmi_handle perf_event_nmi_handler "},
    {.role = ROLE_DISPATCH,
     .patterns = "handle_irq_event_percpu __handle_irq_event_percpu handle_percpu_devid_irq "},
    {.role = ROLE_SOFTIRQ_TAIL,
     .patterns = "wake_up_process wakeup_softirqd rcu_softirq_qs rcu_bh_qs ksoftirqd_running "},
    {.role = ROLE_IDLE_CHECK, .patterns = "idle_cpu tick_nohz_irq_exit "},
    {.role = ROLE_RESUMES, .patterns = "finish_task_switch "},
    {.role = ROLE_SLEEPS,
     .patterns = "schedule __schedule schedule_idle schedule_rtlock preempt_schedule preempt_schedule_irq "
                 "preempt_schedule_common preempt_schedule_notrace __switch_to "},
};

static const struct role_rule tracepoint_rules[] = {
    {.role = ROLE_SWITCH, .patterns = "sched_switch "},
    {.role = ROLE_NMI_DONE, .patterns = "nmi_handler "},
};

/* Each has an _entry and an _exit tracepoint. */
static const char hard_tracepoints[] =
    "irq_handler ipi local_timer reschedule call_function call_function_single irq_work x86_platform_ipi "
    "spurious_apic error_apic thermal_apic threshold_apic deferred_error_apic ";

/* The kernel functions that run each softirq, under the names that they have had. */
static const char *const softirq_actions[SOFTIRQ_COUNT] = {
    [SOFTIRQ_HI] = "tasklet_hi_action ",
    [SOFTIRQ_TIMER] = "run_timer_softirq ",
    [SOFTIRQ_NET_TX] = "net_tx_action ",
    [SOFTIRQ_NET_RX] = "net_rx_action ",
    [SOFTIRQ_BLOCK] = "blk_done_softirq ",
    [SOFTIRQ_IRQ_POLL] = "irq_poll_softirq blk_iopoll_softirq ",
    [SOFTIRQ_TASKLET] = "tasklet_action ",
    [SOFTIRQ_SCHED] = "run_rebalance_domains sched_balance_softirq ",
    [SOFTIRQ_HRTIMER] = "hrtimer_run_softirq run_hrtimer_softirq ",
    [SOFTIRQ_RCU] = "rcu_core_si rcu_process_callbacks ",
};

static bool is_listed(const char *name, size_t length, const char *patterns)
{
    char subject[LONGEST_NAME], pattern[LONGEST_NAME];
    snprintf(subject, sizeof subject, "%.*s", (int)MIN(length, LONGEST_NAME), name);
    for (size_t size; (size = strcspn(patterns, " ")); patterns += size + 1) {
        if (*patterns != *subject && *patterns != '*')
            continue;
        snprintf(pattern, sizeof pattern, "%.*s", (int)size, patterns);
        if (fnmatch(pattern, subject, 0) == 0)
            return true;
    }
    return false;
}

/* The compiler's clones, such as finish_task_switch.isra.0, count as the function. */
static enum kernel_role role_by_rules(const char *name, const struct role_rule *rules, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_listed(name, strcspn(name, "."), rules[i].patterns))
            return rules[i].role;
    return ROLE_NONE;
}

enum kernel_role function_role_examine(struct call_name *name)
{
    enum kernel_role role = softirq_vector_bit(name->text, (struct bytes){0})
                                ? ROLE_ACTION
                                : role_by_rules(name->text, function_rules, COUNT_OF(function_rules));
    name->tag |= role;
    return role;
}

static enum kernel_role tracepoint_role_examine(const char *name)
{
    bool is_entry = text_ends_with(name, "_entry");
    if (!is_entry && !text_ends_with(name, "_exit"))
        return role_by_rules(name, tracepoint_rules, COUNT_OF(tracepoint_rules));
    size_t stem = (size_t)(strrchr(name, '_') - name);
    if (is_listed(name, stem, "softirq "))
        return is_entry ? ROLE_SOFT_ENTRY : ROLE_SOFT_EXIT;
    if (!is_listed(name, stem, hard_tracepoints))
        return ROLE_NONE;
    return is_entry ? ROLE_HARD_ENTRY : ROLE_HARD_EXIT;
}

enum kernel_role tracepoint_role(struct call_name *name)
{
    if (!(name->tag >> 8))
        name->tag |= tracepoint_role_examine(name->text) << 8;
    return name->tag >> 8;
}

uint32_t handler_label(struct call_source *source, uint32_t handler)
{
    static const char *const prefixes[] = {"__sysvec_", "sysvec_", "smp_trace_", "smp_"};
    const char *name = source->names.items[handler].text, *stem = NULL;
    for (size_t i = 0; i < COUNT_OF(prefixes) && !stem; i++)
        stem = text_after(name, prefixes[i]);
    if (!stem)
        return handler;
    if (text_after(stem, "apic_timer"))
        stem = "local_timer";
    return call_source_name(source, stem, strlen(stem) - (text_ends_with(stem, "_interrupt") ? 10 : 0));
}

uint32_t tracepoint_label(struct call_source *source, uint32_t tracepoint, struct bytes fields)
{
    const char *name = source->names.items[tracepoint].text;
    struct bytes device = ftrace_field_rest(fields, "name=");
    const uint8_t *bracket = fields.size ? memchr(fields.data, '(', fields.size) : NULL;
    char label[LONGEST_NAME];
    if (text_after(name, "irq_handler"))
        snprintf(label, sizeof label, "irq %d%s%.*s", (int)ftrace_field_number(fields, "irq="),
                 device.size ? " " : "", (int)device.size, device.size ? (const char *)device.data : "");
    else if (text_after(name, "ipi_") && bracket)
        snprintf(label, sizeof label, "IPI %.*s", (int)fields.size, fields.data);
    else if (text_after(name, "nmi_") && bracket)
        snprintf(label, sizeof label, "%.*s", (int)(bracket - fields.data), fields.data);
    else
        return call_source_name(source, name, (size_t)(strrchr(name, '_') - name));
    return call_source_name(source, label, strlen(label));
}

uint32_t softirq_vector_bit(const char *name, struct bytes fields)
{
    uint64_t vector = ftrace_field_number(fields, "vec=");
    for (size_t i = 0; i < SOFTIRQ_COUNT && vector == FTRACE_UNKNOWN; i++) {
        const char *listed = strstr(softirq_actions[i], name);
        if (listed && listed[strlen(name)] == ' ' && (listed == softirq_actions[i] || listed[-1] == ' '))
            vector = i;
    }
    return vector < SOFTIRQ_COUNT ? 1U << vector : 0;
}

uint32_t softirq_label(struct call_source *source, uint32_t vector_bits)
{
    char label[LONGEST_NAME], *end = label;
    for (size_t i = 0; i < SOFTIRQ_COUNT; i++)
        if (vector_bits >> i & 1)
            end = stpcpy(stpcpy(end, end > label ? "+" : ""), softirq_name(i));
    return end > label ? call_source_name(source, label, (size_t)(end - label)) : NO_NAME;
}
