#include "analysis/jitter/thread_gaps.h"

#include "base/clock.h"
#include "base/sort.h"

/*
 * The limits here were chosen by judgement, not measured.
 *
 * A softirq or a preemption joins the gap of an interrupt or a fault that ended at most this long before. The
 * kernel runs in between, and the thread does not.
 */
#define JOINING_TIME (20 * MICROSECOND)
/* A softirq joins another only if it follows at once, since a system call can run softirqs too. */
#define SOFTIRQ_JOINING_TIME (2 * MICROSECOND)
/* A fault is taken to have ended in a signal once its thread has run this long, or had this many events. */
#define LONGEST_FAULT_ON_CPU SECOND
enum { MOST_EVENTS_IN_FAULT = 1 << 14 };
/* If a gap has more marks than this, the exit of a handler was lost. The gap is dropped, to bound memory. */
enum { MOST_MARKS_IN_GAP = 1 << 16 };

enum thread_state {
    STATE_UNKNOWN,
    STATE_FOUND_RUNNABLE, /* It was runnable when the run began, and may or may not have had a CPU. */
    STATE_RUNNING,
    STATE_PREEMPTED,
    STATE_ASLEEP,
    STATE_WOKEN,
};

/* A gap that may still grow. The other members mean something only while `is_open` is set. */
struct open_gap {
    uint64_t start, end;
    uint32_t cpu, stack;
    unsigned depth;      /* How many handlers and faults have not ended yet. */
    uint32_t last_entry; /* The cause of the latest outermost handler. */
    bool is_open;
    mark_vector marks;
};

struct watched_thread {
    int32_t pid, tid;
    const char *name;
    enum thread_state state;
    uint32_t cpu;
    uint64_t waits_since; /* When its current wait for a CPU began. */
    /* Its time up to `charged_until` has been counted. `watched_ns` is the measured time not yet reported. */
    uint64_t charged_until, watched_ns;
    struct open_gap gap;
    /* The events since a page fault began. They are held back until it is known whether the fault ends. */
    thread_events held;
    uint64_t held_switch; /* The time of the latest switch among them, or of the fault. */
    bool held_off_cpu;    /* That switch took the thread off the CPU. */
    bool is_in_fault;     /* The held events of a completed fault are being applied. */
};

static struct watched_cpu *cpu_of(struct thread_gaps *gaps, uint32_t cpu)
{
    vector_extend(&gaps->cpus, cpu + 1);
    return &gaps->cpus.items[cpu];
}

static enum cause_kind kind_of(const struct thread_gaps *gaps, uint32_t cause)
{
    return gaps->attribution.jitter->causes.items[cause].kind;
}

static bool waits_for_cpu(const struct watched_thread *thread)
{
    return thread->state == STATE_PREEMPTED || thread->state == STATE_WOKEN;
}

/* Counts the thread's time up to `time`. Only time in which it ran or was in a gap counts as measured. */
static void charge(struct thread_gaps *gaps, struct watched_thread *thread, uint64_t time)
{
    if (thread->state == STATE_FOUND_RUNNABLE)
        return;
    if (thread->state == STATE_RUNNING || waits_for_cpu(thread) || thread->is_in_fault) {
        uint64_t ns = subtract_saturating(time, thread->charged_until);
        thread->watched_ns += ns;
        cpu_of(gaps, thread->cpu)->watched_ns += ns;
        gaps->off_cpu_ns += thread->state == STATE_ASLEEP ? ns : 0;
    }
    thread->charged_until = MAX(thread->charged_until, time);
}

static void report_time(struct thread_gaps *gaps, struct watched_thread *thread)
{
    jitter_add_thread(gaps->attribution.jitter, (struct jitter_thread){.pid = thread->pid,
                                                                       .tid = thread->tid,
                                                                       .name = thread->name,
                                                                       .watched_ns = thread->watched_ns});
    thread->watched_ns = 0;
}

static void drop_gap(struct watched_thread *thread)
{
    thread->gap.marks.count = 0;
    thread->gap = (struct open_gap){.marks = thread->gap.marks};
}

/* Counts an interruption whose length is not known. */
static void count_untimed(struct thread_gaps *gaps, uint32_t cpu, uint32_t cause)
{
    jitter_add_count(gaps->attribution.jitter, cpu,
                     (struct jitter_count){.cause = cause, .matched = true, .events = 1});
}

static void close_gap(struct thread_gaps *gaps, struct watched_thread *thread)
{
    struct open_gap *open = &thread->gap;
    if (!open->is_open)
        return;
    struct gap gap = {.time = open->start,
                      .ns = open->end - open->start,
                      .cpu = open->cpu,
                      .pid = thread->pid,
                      .tid = thread->tid,
                      .stack = open->stack};
    if (gap.ns && !open->depth) {
        SWAP(gaps->attribution.marks, open->marks);
        gaps->attribution.used = 0;
        attribute_gap(&gaps->attribution, &gap, (struct gap_clues){0});
        SWAP(gaps->attribution.marks, open->marks);
        /* The unexplained time lies between the parts, when the kernel was still handling the first one. */
        gap.parts[0].ns += gap_unexplained(&gap);
        jitter_add_thread(
            gaps->attribution.jitter,
            (struct jitter_thread){.pid = thread->pid, .tid = thread->tid, .name = thread->name});
        gaps->on_gap(gaps->context, &gap);
    } else if (open->marks.count) {
        count_untimed(gaps, open->cpu, open->marks.items[0].cause);
    }
    drop_gap(thread);
}

static bool joins_gap(const struct thread_gaps *gaps, const struct open_gap *open, uint64_t time,
                      enum cause_kind kind)
{
    if (!open->is_open || open->depth)
        return open->is_open;
    enum cause_kind last = kind_of(gaps, open->last_entry);
    if (last == CAUSE_TASK || (kind != CAUSE_TASK && kind != CAUSE_SOFTIRQ))
        return false;
    bool repeats_softirq = kind == CAUSE_SOFTIRQ && last == CAUSE_SOFTIRQ;
    return time <= open->end + (repeats_softirq ? SOFTIRQ_JOINING_TIME : JOINING_TIME);
}

/* Makes sure that a gap is open for something of this kind that begins at `time`. */
static void begin_part(struct thread_gaps *gaps, struct watched_thread *thread, uint64_t time,
                       enum cause_kind kind, uint32_t stack)
{
    struct open_gap *open = &thread->gap;
    if (!joins_gap(gaps, open, time, kind)) {
        close_gap(gaps, thread);
        open->is_open = true;
        open->start = open->end = time;
        open->cpu = thread->cpu;
    }
    open->stack = open->stack ?: stack;
}

static void apply_handler(struct thread_gaps *gaps, struct watched_thread *thread,
                          const struct thread_event *event)
{
    struct open_gap *open = &thread->gap;
    struct mark mark = event->mark;
    mark.time = event->time;
    if (mark.type == MARK_ENTER || mark.type == MARK_DONE) {
        begin_part(gaps, thread, subtract_saturating(mark.time, mark.ns), kind_of(gaps, mark.cause),
                   event->stack);
        if (!open->depth)
            open->last_entry = mark.cause;
        open->depth += mark.type == MARK_ENTER;
    } else if (open->depth) {
        open->depth -= mark.type == MARK_EXIT;
    } else {
        return;
    }
    open->end = MAX(open->end, mark.time);
    vector_push(&open->marks, mark);
    if (open->marks.count > MOST_MARKS_IN_GAP) {
        jitter_add_blind_spots(gaps->attribution.jitter, (struct blind_spots){.holes = 1});
        drop_gap(thread);
    }
}

static void begin_wait(struct thread_gaps *gaps, struct watched_thread *thread, uint64_t time,
                       enum thread_state state, uint32_t stack)
{
    begin_part(gaps, thread, time, CAUSE_TASK, stack);
    thread->state = state;
    thread->waits_since = time;
}

/*
 * `cpu` is where the thread gets to run. A preempted thread is taken to have waited where it was preempted.
 */
static void end_wait(struct thread_gaps *gaps, struct watched_thread *thread, uint64_t time, uint32_t cpu)
{
    struct jitter *jitter = gaps->attribution.jitter;
    struct open_gap *open = &thread->gap;
    struct cpu_wait wait = {.tid = thread->tid, .start = thread->waits_since, .end = time};
    if (thread->state == STATE_WOKEN) {
        wait.idle_cause = jitter_cause(jitter, CAUSE_TASK, EVIDENCE_TRACED, IDLE_WAKE_UP_NAME);
        open->cpu = cpu;
    } else {
        gaps->off_cpu_ns += time - wait.start;
        cpu = thread->cpu;
    }
    size_t first = open->marks.count;
    switch_log_mark(&cpu_of(gaps, cpu)->log, jitter, wait, &open->marks);
    if (!open->depth)
        open->last_entry = open->marks.items[first].cause;
    vector_push(&open->marks, (struct mark){.time = time, .type = MARK_BACK});
    for (const struct mark *task = &open->marks.items[first]; task->type == MARK_TASK; task++)
        if (task->tid && gaps->on_task)
            gaps->on_task(gaps->context, cpu, task, task[1].time - task->time);
    open->end = time;
    if (!open->depth)
        close_gap(gaps, thread);
}

/* The first event of a thread that was found runnable shows whether it had a CPU. */
static void settle_state(struct thread_gaps *gaps, struct watched_thread *thread, bool had_cpu)
{
    if (thread->state == STATE_FOUND_RUNNABLE && !had_cpu)
        begin_wait(gaps, thread, thread->charged_until, STATE_PREEMPTED, NO_GAP_STACK);
    else if (thread->state == STATE_FOUND_RUNNABLE)
        thread->state = STATE_RUNNING;
}

static void apply_to_thread(struct thread_gaps *gaps, struct watched_thread *thread,
                            const struct thread_event *event)
{
    if (event->type == THREAD_WOKEN) {
        if (thread->state == STATE_ASLEEP && !thread->is_in_fault) {
            charge(gaps, thread, event->time);
            begin_wait(gaps, thread, event->time, STATE_WOKEN, NO_GAP_STACK);
        }
        return;
    }
    settle_state(gaps, thread, event->type != THREAD_SWITCHED_IN);
    charge(gaps, thread, event->time);
    thread->name = event->name ?: thread->name;
    bool is_switch_out = event->type == THREAD_PREEMPTED || event->type == THREAD_SLEEPS;
    if (event->type == THREAD_HAS_RUN || (is_switch_out && thread->state == STATE_PREEMPTED))
        return;
    if (waits_for_cpu(thread) && event->type == THREAD_SWITCHED_IN)
        end_wait(gaps, thread, event->time, event->cpu);
    else if (waits_for_cpu(thread)) /* The record of its switch-in is missing. */
        drop_gap(thread);
    gaps->has_wake_ups |= thread->state == STATE_ASLEEP && !thread->is_in_fault;
    thread->state = STATE_RUNNING;
    thread->cpu = event->cpu;
    if (event->type == THREAD_HANDLER) {
        apply_handler(gaps, thread, event);
    } else if (event->type == THREAD_PREEMPTED) {
        begin_wait(gaps, thread, event->time, STATE_PREEMPTED, event->stack);
    } else if (event->type == THREAD_SLEEPS) {
        thread->state = STATE_ASLEEP;
        if (!thread->is_in_fault)
            close_gap(gaps, thread);
    }
}

/* Applies the held events. `end` is the event that ends their fault, or NULL if the fault never completed. */
static void release_held(struct thread_gaps *gaps, struct watched_thread *thread,
                         const struct thread_event *end)
{
    if (!thread->held.count)
        return;
    struct thread_event *begin = thread->held.items;
    if (end) {
        begin->type = THREAD_HANDLER;
        begin->mark = (struct mark){.type = MARK_ENTER, .cause = end->mark.cause};
        begin->stack = begin->stack ?: end->stack;
    } else {
        count_untimed(gaps, begin->cpu,
                      jitter_cause(gaps->attribution.jitter, CAUSE_FAULT, EVIDENCE_TRACED,
                                   "page fault that did not complete"));
    }
    vector_each(event, &thread->held) {
        apply_to_thread(gaps, thread, event);
        thread->is_in_fault = end;
    }
    if (end)
        apply_to_thread(
            gaps, thread,
            &(struct thread_event){
                .time = end->time, .type = THREAD_HANDLER, .cpu = end->cpu, .mark.type = MARK_EXIT});
    thread->is_in_fault = false;
    thread->held.count = 0;
}

static void hold(struct watched_thread *thread, const struct thread_event *event)
{
    bool is_switch_out = event->type == THREAD_PREEMPTED || event->type == THREAD_SLEEPS;
    if (is_switch_out || event->type == THREAD_SWITCHED_IN || event->type == THREAD_FAULT_BEGIN) {
        thread->held_switch = event->time;
        thread->held_off_cpu = is_switch_out;
    }
    vector_push(&thread->held, *event);
}

static void replace_fault_stack(struct thread_gaps *gaps, struct watched_thread *thread, uint32_t stack)
{
    if (thread->held.count)
        thread->held.items[0].stack = stack;
    else if (thread->gap.is_open && kind_of(gaps, thread->gap.last_entry) == CAUSE_FAULT)
        thread->gap.stack = stack;
}

static void thread_free(struct watched_thread *thread)
{
    vector_free(&thread->gap.marks);
    vector_free(&thread->held);
    free(thread);
}

static void end_thread(struct thread_gaps *gaps, struct watched_thread *thread, uint64_t time)
{
    release_held(gaps, thread, NULL);
    settle_state(gaps, thread, false);
    charge(gaps, thread, time);
    if (waits_for_cpu(thread))
        end_wait(gaps, thread, time, thread->cpu);
    close_gap(gaps, thread);
    if (thread->watched_ns)
        report_time(gaps, thread);
    thread_free(thread);
}

/*
 * Call this when records were lost. They may include any thread's next event, so the length of an
 * interruption that is in progress cannot be known.
 */
static void forget_states(struct thread_gaps *gaps, uint64_t time)
{
    map_each(entry, &gaps->threads) {
        struct watched_thread *thread = entry->pointer;
        release_held(gaps, thread, NULL);
        charge(gaps, thread, time);
        if (waits_for_cpu(thread) || thread->gap.depth)
            drop_gap(thread);
        thread->state = STATE_UNKNOWN;
    }
}

static void log_switch(struct thread_gaps *gaps, const struct thread_event *event)
{
    struct jitter *jitter = gaps->attribution.jitter;
    struct watched_cpu *cpu = cpu_of(gaps, event->cpu);
    struct logged_switch next = {.time = event->time};
    bool is_named = cpu->named_by == event->tid;
    cpu->named_by = 0;
    if (event->mark.type == MARK_TASK) {
        next.cause = event->mark.cause;
        next.tid = event->mark.tid;
        next.is_named = true;
        next.is_idle = event->next_is_idle;
        next.is_exact = gaps->sees_all_switches;
        cpu->named_by = event->tid;
    } else if (event->type == THREAD_SWITCHED_IN) {
        next.cause = jitter_cause(jitter, CAUSE_TASK, EVIDENCE_TRACED, event->name ?: UNNAMED_TASK);
        next.tid = event->tid;
        next.is_named = next.is_exact = true;
        jitter->causes.items[next.cause].is_measured_thread = event->name;
    } else if (is_named) {
        return;
    }
    switch_log_add(&cpu->log, next);
}

/* Finds or creates the event's thread. Returns NULL if the event needs no further handling. */
static struct watched_thread *thread_for(struct thread_gaps *gaps, const struct thread_event *event)
{
    struct watched_thread *thread = map_get_pointer(&gaps->threads, (uint32_t)event->tid, 0);
    bool is_found = event->type == THREAD_FOUND_ASLEEP || event->type == THREAD_FOUND_RUNNABLE;
    if (thread || event->type == THREAD_WOKEN || event->type == THREAD_EXITS || event->type == THREAD_HAS_RUN)
        return is_found ? NULL : thread;
    thread = map_put(&gaps->threads, (uint32_t)event->tid, 0)->pointer = NEW(struct watched_thread);
    *thread = (struct watched_thread){.pid = event->pid,
                                      .tid = event->tid,
                                      .name = event->name,
                                      .cpu = event->cpu,
                                      .charged_until = event->time};
    if (is_found)
        thread->state = event->type == THREAD_FOUND_ASLEEP ? STATE_ASLEEP : STATE_FOUND_RUNNABLE;
    return is_found ? NULL : thread;
}

static void apply(struct thread_gaps *gaps, const struct thread_event *event)
{
    enum thread_event_type type = event->type;
    bool is_own_switch = type == THREAD_PREEMPTED || type == THREAD_SLEEPS || type == THREAD_SWITCHED_IN ||
                         type == THREAD_EXITS;
    if (gaps->sees_all_switches ? type == CPU_SWITCHES : is_own_switch)
        log_switch(gaps, event);
    if (type == RECORDS_LOST)
        forget_states(gaps, event->time);
    struct watched_thread *thread =
        type == CPU_SWITCHES || type == RECORDS_LOST ? NULL : thread_for(gaps, event);
    if (!thread)
        return;
    if (type == THREAD_EXITS) {
        map_remove(&gaps->threads, (uint32_t)event->tid, 0);
        release_held(gaps, thread, NULL);
        apply_to_thread(gaps, thread, event);
        end_thread(gaps, thread, event->time);
    } else if (type == THREAD_FAULT_END) {
        release_held(gaps, thread, event);
    } else if (type == THREAD_FAULT_STACK) {
        replace_fault_stack(gaps, thread, event->stack);
    } else if (type == THREAD_FAULT_BEGIN) {
        release_held(gaps, thread, NULL);
        hold(thread, event);
    } else if (thread->held.count && thread->held.count < MOST_EVENTS_IN_FAULT) {
        hold(thread, event);
    } else {
        release_held(gaps, thread, NULL);
        apply_to_thread(gaps, thread, event);
    }
}

void thread_gaps_advance(struct thread_gaps *gaps, uint64_t horizon)
{
    vector_sort_by_key(&gaps->pending, time);
    size_t ready = vector_count_up_to(&gaps->pending, time, horizon);
    for (size_t i = 0; i < ready; i++)
        apply(gaps, &gaps->pending.items[i]);
    vector_splice(&gaps->pending, 0, ready, 0);
    gaps->now = horizon;
    map_each(entry, &gaps->threads) {
        struct watched_thread *thread = entry->pointer;
        if (!thread->held_off_cpu && horizon > thread->held_switch + LONGEST_FAULT_ON_CPU)
            release_held(gaps, thread, NULL);
        if (!waits_for_cpu(thread) && !joins_gap(gaps, &thread->gap, horizon, CAUSE_TASK))
            close_gap(gaps, thread);
    }
}

void thread_gaps_list_cpus(const struct thread_gaps *gaps, u32_vector *cpus)
{
    map_each(entry, &gaps->threads) {
        const struct watched_thread *thread = entry->pointer;
        if (thread->state != STATE_ASLEEP)
            vector_push(cpus, thread->cpu);
    }
}

void thread_gaps_end_interval(struct thread_gaps *gaps, uint64_t lost_records)
{
    map_each(entry, &gaps->threads) {
        struct watched_thread *thread = entry->pointer;
        if (!thread->held.count)
            charge(gaps, thread, gaps->now);
        if (thread->watched_ns)
            report_time(gaps, thread);
    }
    vector_each(cpu, &gaps->cpus) {
        if (!cpu->watched_ns)
            continue;
        jitter_end_interval(
            gaps->attribution.jitter, (uint32_t)(cpu - gaps->cpus.items),
            (struct jitter_interval){.watched_ns = cpu->watched_ns, .lost_records = lost_records});
        cpu->watched_ns = lost_records = 0;
    }
    if (lost_records)
        jitter_add_blind_spots(gaps->attribution.jitter, (struct blind_spots){.holes = 1});
}

void thread_gaps_finish(struct thread_gaps *gaps)
{
    map_each(entry, &gaps->threads)
        end_thread(gaps, entry->pointer, gaps->now);
    map_free(&gaps->threads);
}

void thread_gaps_free(struct thread_gaps *gaps)
{
    map_each(entry, &gaps->threads)
        thread_free(entry->pointer);
    map_free(&gaps->threads);
    vector_each(cpu, &gaps->cpus)
        switch_log_free(&cpu->log);
    vector_free(&gaps->cpus);
    vector_free(&gaps->pending);
    attribution_free(&gaps->attribution);
}
