#include "live/jitter/jitter_probes.h"

#include "base/text.h"
#include "format/softirqs.h"
#include "kernel/events/event_open.h"
#include "kernel/events/refusal.h"
#include "kernel/ftrace/tracing.h"
#include "live/session/host_features.h"

#include <ctype.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CALL_NAME "IPI: function call"
#define TLB_NAME "IPI: TLB shootdown"
/* The size of one thread's ring, and of all together. These values were chosen by judgement, not measured. */
enum { LARGEST_RING = 4 << 20, SMALLEST_RING = 16 << 10, ALL_RINGS = 256 << 20 };
/* This is from the kernel's enum tlb_flush_reason. */
enum { TLB_REMOTE_SHOOTDOWN = 1 };

/* Where the name of a cause comes from: the table below, or a field of the tracepoint. */
enum naming { BY_TABLE, BY_DEVICE, BY_SOFTIRQ, BY_TASK, BY_TEXT, BY_FLUSH, BY_TABLE_WITH_LENGTH };

struct probe_kind {
    const char *tracepoint;
    enum mark_type type;
    enum cause_kind kind;
    const char *name;
    const char *label; /* The label of its line in /proc/interrupts, or NULL. */
    enum naming naming;
    const char *number_field, *text_field;
    /* For the user's threads: the kernel's filter, and the exit that gives a MARK_DONE a length. */
    const char *filter, *exit;
};

/* Each tracepoint takes time to close, so the exit of a handler that does almost nothing is not traced. */
static const struct probe_kind kinds[] = {
    {.tracepoint = "irq_vectors:local_timer_entry",
     .type = MARK_ENTER,
     .kind = CAUSE_IRQ,
     .name = TIMER_NAME,
     .label = "LOC"},
    {.tracepoint = "irq_vectors:local_timer_exit", .type = MARK_EXIT},
    {.tracepoint = "irq_vectors:call_function_entry",
     .type = MARK_ENTER,
     .kind = CAUSE_IRQ,
     .name = CALL_NAME,
     .label = "CAL"},
    {.tracepoint = "irq_vectors:call_function_exit", .type = MARK_EXIT},
    {.tracepoint = "irq_vectors:call_function_single_entry",
     .type = MARK_ENTER,
     .kind = CAUSE_IRQ,
     .name = CALL_NAME},
    {.tracepoint = "irq_vectors:call_function_single_exit", .type = MARK_EXIT},
    {.tracepoint = "tlb:tlb_flush",
     .type = MARK_RENAME,
     .kind = CAUSE_IRQ,
     .name = TLB_NAME,
     .label = "TLB",
     .naming = BY_FLUSH,
     .number_field = "reason",
     .filter = "reason == 1"},
    {.tracepoint = "irq_vectors:reschedule_entry",
     .type = MARK_DONE,
     .kind = CAUSE_IRQ,
     .name = "IPI: reschedule",
     .label = "RES",
     .exit = "irq_vectors:reschedule_exit"},
    {.tracepoint = "irq_vectors:irq_work_entry",
     .type = MARK_DONE,
     .kind = CAUSE_IRQ,
     .name = "IPI: irq work",
     .label = "IWI"},
    {.tracepoint = "irq_vectors:x86_platform_ipi_entry",
     .type = MARK_DONE,
     .kind = CAUSE_IRQ,
     .name = "IPI: platform",
     .label = "PLT"},
    {.tracepoint = "irq_vectors:thermal_apic_entry",
     .type = MARK_DONE,
     .kind = CAUSE_IRQ,
     .name = "thermal interrupt",
     .label = "TRM"},
    {.tracepoint = "irq_vectors:threshold_apic_entry",
     .type = MARK_DONE,
     .kind = CAUSE_IRQ,
     .name = "corrected machine check",
     .label = "THR"},
    {.tracepoint = "ipi:ipi_entry",
     .type = MARK_RENAME,
     .kind = CAUSE_IRQ,
     .naming = BY_TEXT,
     .number_field = "reason"},
    {.tracepoint = "irq:irq_handler_entry",
     .type = MARK_ENTER,
     .kind = CAUSE_IRQ,
     .naming = BY_DEVICE,
     .number_field = "irq",
     .text_field = "name"},
    {.tracepoint = "irq:irq_handler_exit", .type = MARK_EXIT},
    {.tracepoint = "irq:softirq_entry",
     .type = MARK_ENTER,
     .kind = CAUSE_SOFTIRQ,
     .naming = BY_SOFTIRQ,
     .number_field = "vec"},
    {.tracepoint = "irq:softirq_exit", .type = MARK_EXIT},
    {.tracepoint = "nmi:nmi_handler",
     .type = MARK_DONE,
     .kind = CAUSE_NMI,
     .name = "NMI",
     .label = "NMI",
     .naming = BY_TABLE_WITH_LENGTH,
     .number_field = "delta_ns"},
    {.tracepoint = "exceptions:page_fault_user",
     .type = MARK_DONE,
     .kind = CAUSE_FAULT,
     .name = "page fault"},
    {.tracepoint = "sched:sched_switch",
     .type = MARK_TASK,
     .kind = CAUSE_TASK,
     .naming = BY_TASK,
     /* The task is still runnable. The kernel gives TASK_REPORT_MAX if it was preempted inside the kernel. */
     .filter = "prev_state == 0 || prev_state == 256"},
};
static const struct probe_kind exit_kind = {.type = MARK_EXIT};

struct probe {
    const struct probe_kind *kind;
    uint64_t id;
    enum mark_type type;
    struct tracepoint_field number, text;
    struct sched_switch_layout sched_switch;
};

static struct perf_event_attr probe_attr(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){.type = type,
                                    .config = config,
                                    .sample_period = 1,
                                    .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
                                    .sample_id_all = true,
                                    .use_clockid = true,
                                    .clockid = CLOCK_MONOTONIC};
}

static void describe(struct probe_set *set)
{
    CLEANUP(tracing_source_free) struct tracing_source source = {0};
    host_tracing_source(&source, &set->names);
    tracing_write(&set->descriptions, &source);
    set->tracepoints = tracepoints_read(output_contents(&set->descriptions));
    vector_each(probe, &set->probes) {
        if (probe->kind->number_field)
            probe->number = tracepoints_field(set->tracepoints, probe->id, probe->kind->number_field);
        if (probe->kind->text_field)
            probe->text = tracepoints_field(set->tracepoints, probe->id, probe->kind->text_field);
        if (probe->kind->naming == BY_TASK)
            probe->sched_switch = sched_switch_layout_find(set->tracepoints, probe->id);
        map_put(&set->by_id, probe->id, 0)->pointer = probe;
    }
}

/* Returns false if this kernel lacks the tracepoint. */
static bool add_probe(struct probe_set *set, const char *tracepoint, const struct probe_kind *kind)
{
    int64_t id = tracing_event_id(tracepoint);
    if (id < 0)
        return false;
    vector_push(&set->names, text_copy(tracepoint));
    vector_push(&set->probes, (struct probe){.kind = kind, .id = (uint64_t)id, .type = kind->type});
    return true;
}

void probe_set_open(struct probe_set *set, struct jitter *jitter, bool all_tasks)
{
    *set = (struct probe_set){.jitter = jitter, .all_tasks = all_tasks};
    bool is_for_spinners = jitter->setup.source == SOURCE_SPIN;
    struct perf_event_attr layout = probe_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    events_add(&set->ring_layout, &layout);
    if (!tracing_directory(&set->refusal))
        return;
    for (const struct probe_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        /* x86 kernels list the IPI tracepoint that arm64 uses, but it never fires there. */
        if (kind->naming == BY_TEXT && text_list_has(&set->names, kinds[0].tracepoint))
            continue;
        /* The faults of the user's threads are timed with software events, which need no privilege. */
        if (kind->kind == CAUSE_FAULT && !is_for_spinners)
            continue;
        bool has_exit = !is_for_spinners && kind->exit && add_probe(set, kind->exit, &exit_kind);
        if (add_probe(set, kind->tracepoint, kind) && has_exit)
            vector_last(&set->probes)->type = MARK_ENTER;
    }
    error_set(&set->refusal, "this kernel has no tracepoints for interrupts");
    describe(set);
}

static void explain_refusal(struct probe_set *set, int cause)
{
    if (events_check_allowed(&set->refusal) && set->names.count)
        event_explain_failure(
            &(struct event_spec){.attr = probe_attr(PERF_TYPE_TRACEPOINT, 0), .name = set->names.items[0]},
            &(struct target){.cgroup = -1}, 0, cause, &set->refusal);
}

int probe_set_try(struct probe_set *set)
{
    if (!set->probes.count)
        return -1;
    struct perf_event_attr attr = probe_attr(PERF_TYPE_TRACEPOINT, set->probes.items[0].id);
    attr.disabled = true;
    int descriptor = event_open(&attr, 0, -1, -1, 0);
    if (descriptor < 0) {
        explain_refusal(set, errno);
        text_list_free(&set->names);
    }
    return descriptor;
}

bool probe_set_refuse_all_tasks(const struct probe_set *set, struct error *error)
{
    error_set(error, "--all-tasks needs tracepoints: %s", set->refusal.message);
    return REMEDY(error, "%s", *set->refusal.remedy ? set->refusal.remedy : "Leave out --all-tasks.");
}

struct probe_use probe_set_use(const struct probe_set *set, size_t index)
{
    const struct probe *probe = &set->probes.items[index];
    return (struct probe_use){.begins_gap = probe->type != MARK_EXIT && probe->type != MARK_RENAME,
                              .filter = probe->kind->filter};
}

void probe_set_free(struct probe_set *set)
{
    if (set->tracepoints)
        tracepoints_free(set->tracepoints);
    events_free(&set->ring_layout);
    vector_free(&set->own);
    text_list_free(&set->names);
    vector_free(&set->probes);
    output_free(&set->descriptions);
    map_free(&set->by_id);
    map_free(&set->known_causes);
}

bool probe_ring_open(struct ring *ring, int tid, int cpu, size_t rings)
{
    struct perf_event_attr attr = probe_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.exclude_kernel = attr.exclude_hv = true;
    attr.context_switch = tid >= 0;
    /* Waking a reader would take an interrupt on the measured CPU. */
    attr.watermark = true;
    attr.wakeup_watermark = UINT32_MAX;
    ring->descriptor = event_open(&attr, tid, cpu, -1, 0);
    size_t share = MIN(ring_budget() / 2, ALL_RINGS) / rings;
    for (size_t size = LARGEST_RING; ring->descriptor >= 0 && size >= SMALLEST_RING; size /= 2)
        if ((size <= share || size == SMALLEST_RING) && ring_map(ring, size, false))
            return true;
    return false;
}

bool probe_open(const struct ring *ring, uint64_t id, int tid, int cpu, int_vector *descriptors)
{
    struct perf_event_attr attr = probe_attr(PERF_TYPE_TRACEPOINT, id);
    int descriptor = event_open(&attr, tid, cpu, -1, 0);
    if (descriptor < 0)
        return false;
    vector_push(descriptors, descriptor);
    return ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) == 0;
}

static bool open_tracepoints(struct thread_probes *probes, const struct probe_set *set, int cpu)
{
    vector_each(probe, &set->probes) {
        int tid = set->all_tasks && probe->kind->type == MARK_TASK ? -1 : probes->tid;
        if (!probe_open(&probes->ring, probe->id, tid, cpu, &probes->descriptors))
            return false;
    }
    return true;
}

void thread_probes_open(struct thread_probes *probes, struct probe_set *set, int tid, int cpu, size_t threads)
{
    *probes = (struct thread_probes){.tid = tid};
    if (probe_ring_open(&probes->ring, tid, cpu, threads) && open_tracepoints(probes, set, cpu))
        return;
    explain_refusal(set, errno);
    descriptors_close(&probes->descriptors);
}

void thread_probes_close(struct thread_probes *probes)
{
    descriptors_close(&probes->descriptors);
    ring_close(&probes->ring);
}

static char *device_name(const char *number, struct bytes device)
{
    return text_format("IRQ %s: %.*s", number, (int)device.size, (const char *)device.data);
}

static void mark_as_device(struct jitter *jitter, uint32_t cause, uint32_t irq)
{
    /* Once the table of causes is full, all new ones share a single entry, which is not a device. */
    jitter->causes.items[cause].is_device = jitter->causes.items[cause].kind == CAUSE_IRQ;
    jitter->causes.items[cause].irq = irq;
}

static char *name_of(struct probe_set *set, const struct probe *probe, int64_t number, struct bytes text,
                     struct bytes data)
{
    AUTO_OUTPUT struct output printed = {0};
    switch (probe->kind->naming) {
    case BY_DEVICE:
        output_signed(&printed, number, 0);
        return device_name(output_string(&printed), text);
    case BY_SOFTIRQ:
        return text_copy(softirq_name((uint64_t)number) ?: "softirq");
    case BY_TASK:
        if (!number || int_vector_has(&set->own, (int)number))
            return text_copy(number ? OWN_THREAD_NAME : IDLE_NAME);
        return text_copy_part((const char *)text.data, text.size);
    case BY_TEXT:
        tracepoints_print(set->tracepoints, probe->id, data, &printed);
        return text_format("IPI %s", output_string(&printed));
    default:
        return text_copy(probe->kind->name);
    }
}

static uint32_t cause_of(struct probe_set *set, const struct probe *probe, int64_t number, struct bytes text,
                         struct bytes data)
{
    uint64_t key = probe->kind->name ? 0 : (uint64_t)number;
    uint64_t known = map_get(&set->known_causes, probe->id, key);
    if (known)
        return (uint32_t)known - 1;
    AUTO_FREE char *name = name_of(set, probe, number, text, data);
    uint32_t cause = jitter_cause(set->jitter, probe->kind->kind, EVIDENCE_TRACED, name);
    if (probe->kind->naming == BY_DEVICE)
        mark_as_device(set->jitter, cause, (uint32_t)number);
    /*
     * A name from a text field is not cached, since tasks change their names and devices share interrupt
     * lines.
     */
    if (!probe->text.size && probe->kind->naming != BY_TASK)
        map_put(&set->known_causes, probe->id, key)->value = cause + 1;
    return cause;
}

int probe_running_task(struct bytes data)
{
    /* The data begin with the tracepoint's id, its flags, the preemption count and the tid. */
    struct cursor fields = cursor_over(data, false);
    cursor_u32(&fields);
    return (int)cursor_u32(&fields);
}

bool probe_set_decode(struct probe_set *set, struct bytes data, struct mark *mark)
{
    struct cursor fields = cursor_over(data, false);
    const struct probe *probe = map_get_pointer(&set->by_id, cursor_u16(&fields), 0);
    if (!probe)
        return false;
    const struct probe_kind *kind = probe->kind;
    int64_t number = probe->number.size ? tracepoint_number(probe->number, data, false) : 0;
    struct bytes text = tracepoint_text(probe->text, data, false);
    if (kind->naming == BY_TASK) {
        struct context_switch change = context_switch_from_tracepoint(&probe->sched_switch, data, false);
        number = change.next.tid;
        text = change.next_name;
    }
    if (kind->naming == BY_FLUSH && number != TLB_REMOTE_SHOOTDOWN)
        return false;
    *mark = (struct mark){.type = probe->type,
                          .cause = kind->type == MARK_EXIT ? 0 : cause_of(set, probe, number, text, data),
                          .ns = kind->naming == BY_TABLE_WITH_LENGTH ? (uint64_t)number : 0,
                          .tid = kind->naming == BY_TASK ? (int)number : 0};
    return true;
}

static void read_sample(struct thread_probes *probes, struct probe_set *set, const struct sample *sample,
                        mark_vector *marks)
{
    struct mark mark;
    if (!probe_set_decode(set, sample->raw, &mark) || mark.tid == probes->tid)
        return;
    probes->shares_numbers |= probe_running_task(sample->raw) == probes->tid;
    mark.time = sample->time;
    mark.tid = probes->shares_numbers ? mark.tid : 0;
    vector_push(marks, mark);
}

void thread_probes_read(struct thread_probes *probes, struct probe_set *set, mark_vector *marks)
{
    if (!probes->ring.control)
        return;
    uint64_t head = ring_head(&probes->ring);
    struct typed_record record = {0};
    for (struct bytes bytes; ring_next(&probes->ring, head, &bytes);) {
        typed_record_decode(&set->ring_layout, record_at(bytes.data, false), &record);
        if (record.kind == KIND_SAMPLE)
            read_sample(probes, set, &record.sample, marks);
        else if (record.kind == KIND_SWITCH)
            vector_push(
                marks,
                (struct mark){.time = record.side_band.time,
                              .type = record.context_switch.is_switch_out ? MARK_AWAY : MARK_BACK,
                              .cause = jitter_cause(set->jitter, CAUSE_TASK, EVIDENCE_TRACED, UNNAMED_TASK)});
        else if (record.kind == KIND_SIDE_BAND && record.side_band.type == PERF_RECORD_LOST)
            probes->lost += record.side_band.lost;
    }
    ring_commit(&probes->ring);
}

uint32_t probe_set_interrupt_cause(struct probe_set *set, const char *label, const char *name, bool *traced)
{
    for (const struct probe_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (kind->label && text_equal(kind->label, label)) {
            *traced = text_list_has(&set->names, kind->tracepoint);
            return jitter_cause(set->jitter, kind->kind, EVIDENCE_COUNTED, kind->name);
        }
    }
    bool is_device = isdigit((unsigned char)*label);
    /* Performance interrupts are NMIs, and arm64's IPIs pass the tracepoints of devices. */
    *traced = is_device || text_equal(label, "PMI") || text_after(label, "IPI");
    AUTO_FREE char *full =
        is_device ? device_name(label, (struct bytes){.data = (const uint8_t *)name, .size = strlen(name)})
                  : text_copy(name);
    uint32_t cause = jitter_cause(set->jitter, CAUSE_IRQ, EVIDENCE_COUNTED, full);
    if (is_device)
        mark_as_device(set->jitter, cause, (uint32_t)strtoul(label, NULL, 10));
    return cause;
}
