#include "analysis/jitter/trace_jumps.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"

/* A CBR packet gives the core's frequency as a multiple of the bus clock. */
enum { BUS_MHZ = 100 };

enum phase {
    PHASE_UNSEEN, /* Nothing is known of the thread yet, or it runs code that is not traced. */
    PHASE_RUNNING,
    PHASE_INTERRUPTED,
    PHASE_ENDED, /* The jump is over, but the instructions after it are still being collected. */
};

struct watched_thread {
    enum phase phase;
    struct trace_jump jump;
    uint32_t queue;
    const char *handler;                  /* NULL if the kernel is not traced */
    unsigned depth;                       /* the number of nested interrupts */
    struct pt_event recent[JUMP_CONTEXT]; /* the latest events with instructions, as a ring */
    size_t recent_count;
};

/* The state of one trace buffer, which belongs to a CPU or a thread. */
struct watched_queue {
    uint64_t time, watched_ns;
    bool has_instructions;
    uint64_t ratio, old_ratio, changed_at; /* the last change of the core-to-bus ratio */
    /* The rest is for traces whose only times are TSC packets. */
    uint64_t retired;                 /* instructions since the last TSC packet */
    uint64_t usual_ns, usual_retired; /* sums over the steps that were not jumps */
    uint64_t usual_step;              /* the length of the latest such step */
    bool interrupted;                 /* An interrupt came since the last TSC packet. */
    bool left;                        /* Untraced code may have run since then. */
};

struct search {
    struct jitter *jitter;
    struct pt_trace *trace;
    uint64_t resolution;
    struct watched_queue *queues;
    struct map threads;
    struct blind_spots blind;
};

static int compare_lengths(const void *first, const void *second)
{
    const struct trace_jump *a = first, *b = second;
    return COMPARE(b->ns, a->ns) ?: COMPARE(a->time, b->time) ?: COMPARE(a->tid, b->tid);
}

static void keep_longest(struct jitter *jitter)
{
    vector_sort(&jitter->jumps, compare_lengths);
    jitter->jumps.count = MIN(jitter->jumps.count, MOST_JUMPS);
}

static enum cause_kind kind_of_handler(const char *handler)
{
    if (handler && strstr(handler, "nmi"))
        return CAUSE_NMI;
    return handler && pt_is_exception_handler(handler) ? CAUSE_FAULT : CAUSE_IRQ;
}

static uint32_t cause_of(struct jitter *jitter, const struct watched_thread *thread)
{
    const char *handler = thread->handler ?: "interrupt or fault (kernel not traced)";
    switch (thread->jump.verdict) {
    case JUMP_INTERRUPT:
        return jitter_cause(jitter, kind_of_handler(thread->handler), EVIDENCE_TRACED, handler);
    case JUMP_SWITCH:
        return jitter_cause(jitter, CAUSE_TASK, EVIDENCE_TRACED, "switched out");
    case JUMP_FREQUENCY:
        return jitter_cause(jitter, CAUSE_FREQUENCY, EVIDENCE_TRACED, "core frequency changed");
    case JUMP_STALL:
        return jitter_cause(jitter, CAUSE_UNKNOWN, EVIDENCE_TRACED, "no instruction retired");
    default:
        return jitter_cause(jitter, CAUSE_UNKNOWN, EVIDENCE_NONE, "timing too coarse to tell");
    }
}

/* A per-thread trace does not say which CPU ran, so the queue's number is used instead. */
static uint32_t cpu_number(const struct search *search, uint32_t queue)
{
    int32_t cpu = search->trace->queues.items[queue].cpu;
    return MIN(cpu == NO_CPU ? queue : (uint32_t)cpu, MOST_JITTER_CPUS - 1);
}

/*
 * Adds a finished jump to the run. A frequency change halts the core, and its CBR packet may come before or
 * after that halt.
 */
static void add_jump(struct search *search, struct watched_thread *thread)
{
    struct trace_jump *jump = &thread->jump;
    const struct watched_queue *queue = &search->queues[thread->queue];
    thread->phase = PHASE_RUNNING;
    if (jump->ns < search->jitter->setup.threshold || jump->time >= LONGEST_TIME || jump->ns >= LONGEST_TIME)
        return;
    if (queue->changed_at && queue->changed_at + jump->resolution >= jump->time) {
        jump->resolution = MAX(jump->resolution, pt_trace_mtc_period(search->trace));
        jump->old_mhz = (unsigned)queue->old_ratio * BUS_MHZ;
        jump->new_mhz = (unsigned)queue->ratio * BUS_MHZ;
        jump->verdict = jump->verdict >= JUMP_STALL ? JUMP_FREQUENCY : jump->verdict;
    }
    struct gap gap = {.time = jump->time, .ns = jump->ns, .cpu = cpu_number(search, thread->queue)};
    gap_add_part(&gap, jump->cause = cause_of(search->jitter, thread), gap.ns, 1);
    jitter_add_gap(search->jitter, &gap);
    vector_push(&search->jitter->jumps, *jump);
    if (search->jitter->jumps.count == 2 * MOST_JUMPS)
        keep_longest(search->jitter);
}

static struct jump_instruction instruction_of(const struct pt_event *event, unsigned index)
{
    return (struct jump_instruction){.address = pt_event_address(event, index),
                                     .time = event->time,
                                     .block = event->block,
                                     .index = index};
}

static void open_jump(struct search *search, struct watched_thread *thread, const struct pt_slice *slice,
                      uint64_t time, enum jump_verdict verdict)
{
    if (thread->phase == PHASE_ENDED)
        add_jump(search, thread);
    struct trace_jump *jump = &thread->jump;
    *jump = (struct trace_jump){.time = time,
                                .resolution = search->resolution ?: search->queues[slice->queue].usual_step,
                                .cpu = slice->cpu,
                                .tid = slice->tid,
                                .verdict = verdict};
    thread->queue = slice->queue;
    thread->handler = NULL;
    size_t room = JUMP_CONTEXT;
    for (size_t back = 1; back <= MIN(thread->recent_count, JUMP_CONTEXT); back++) {
        const struct pt_event *event = &thread->recent[(thread->recent_count - back) % JUMP_CONTEXT];
        for (unsigned i = 0; i < event->count && room; i++)
            jump->before[--room] = instruction_of(event, event->last - i);
    }
    jump->before_count = (unsigned)(JUMP_CONTEXT - room);
    memmove(jump->before, jump->before + room, jump->before_count * sizeof *jump->before);
}

static void end_jump(struct watched_thread *thread, uint64_t time)
{
    thread->jump.ns = subtract_saturating(time, thread->jump.time);
    thread->phase = PHASE_ENDED;
}

/* Whether a stall has just ended, with no instruction after it yet. */
static bool is_stalled(const struct watched_thread *thread)
{
    return thread->phase == PHASE_ENDED && thread->jump.verdict == JUMP_STALL && !thread->jump.after_count;
}

/* With TSC packets alone, a step is a jump only if it took over twice as long as its instructions should. */
static void take_coarse_step(struct search *search, struct watched_thread *thread,
                             const struct pt_slice *slice, const struct pt_event *event)
{
    struct watched_queue *queue = &search->queues[slice->queue], before = *queue;
    uint64_t step = event->time - event->ip;
    uint64_t expected =
        (uint64_t)((double)queue->retired *
                   (queue->usual_retired ? (double)queue->usual_ns / (double)queue->usual_retired : 1));
    queue->retired = queue->interrupted = queue->left = 0;
    if (before.left || thread->phase == PHASE_UNSEEN || thread->phase == PHASE_INTERRUPTED)
        return;
    if (step < search->jitter->setup.threshold + expected || step < 2 * expected) {
        queue->usual_ns += step;
        queue->usual_retired += before.retired;
        queue->usual_step = step;
        search->blind.resolution = MAX(search->blind.resolution, step);
        return;
    }
    bool is_quiet = !before.retired || event->to >= step / 2;
    enum jump_verdict busy_verdict = before.interrupted ? JUMP_INTERRUPT : JUMP_UNRESOLVED;
    open_jump(search, thread, slice, event->ip + expected, is_quiet ? JUMP_STALL : busy_verdict);
    thread->jump.retired = is_quiet ? 0 : before.retired;
    thread->jump.resolution = is_quiet ? thread->jump.resolution : step;
    end_jump(thread, event->time);
}

/*
 * Handles an advance of the trace's time. It is not a stall in the idle task, which halts on purpose, or if
 * it is just the one period that passes between any two MTC packets.
 */
static void take_step(struct search *search, struct watched_thread *thread, const struct pt_slice *slice,
                      const struct pt_event *event)
{
    if (search->trace->timing == TIMING_TSC)
        return take_coarse_step(search, thread, slice, event);
    if (thread->phase == PHASE_UNSEEN || thread->phase == PHASE_INTERRUPTED || !slice->tid ||
        (search->trace->timing == TIMING_MTC && !event->to))
        return;
    if (!is_stalled(thread))
        open_jump(search, thread, slice, event->ip, JUMP_STALL);
    end_jump(thread, event->time);
}

static void take_instructions(struct search *search, struct watched_thread *thread,
                              const struct pt_event *event)
{
    struct trace_jump *jump = &thread->jump;
    if (thread->phase == PHASE_INTERRUPTED) {
        jump->retired += event->count;
        return;
    }
    for (unsigned i = pt_event_first(event); thread->phase == PHASE_ENDED && i <= event->last; i++) {
        jump->after[jump->after_count++] = instruction_of(event, i);
        if (jump->after_count == JUMP_CONTEXT)
            add_jump(search, thread);
    }
    thread->phase = thread->phase ?: PHASE_RUNNING;
    thread->recent[thread->recent_count++ % JUMP_CONTEXT] = *event;
}

/* A stall directly before an interrupt is the time that its delivery took. */
static void enter_interrupt(struct search *search, struct watched_thread *thread,
                            const struct pt_slice *slice, const struct pt_event *event)
{
    if (!is_stalled(thread))
        open_jump(search, thread, slice, event->time, JUMP_INTERRUPT);
    thread->jump.verdict = JUMP_INTERRUPT;
    thread->handler = event->target && !(event->flags & PT_ENDS) ? event->target->function->name : NULL;
    thread->phase = PHASE_INTERRUPTED;
    thread->depth = 1;
}

static void leave_interrupt(struct search *search, struct watched_thread *thread,
                            const struct pt_slice *slice, uint64_t time)
{
    const struct pt_queue *queue = &search->trace->queues.items[slice->queue];
    const struct pt_switch *last = vector_floor(&queue->switches, time, time);
    if (slice->queue != thread->queue || (last && last->time > thread->jump.time))
        thread->jump.verdict = JUMP_SWITCH;
    search->queues[slice->queue].interrupted |= time == thread->jump.time;
    end_jump(thread, time);
}

static void forget_position(struct search *search, struct watched_thread *thread,
                            const struct pt_slice *slice)
{
    if (thread->phase == PHASE_ENDED)
        add_jump(search, thread);
    thread->phase = PHASE_UNSEEN;
    thread->recent_count = 0;
    search->queues[slice->queue].left = true;
}

static void take_branch(struct search *search, struct watched_thread *thread, const struct pt_slice *slice,
                        const struct pt_event *event)
{
    if (thread->phase == PHASE_INTERRUPTED) {
        thread->depth += (event->branch == BRANCH_INTERRUPT) - (event->branch == BRANCH_IRET);
        bool is_back = event->flags & PT_BEGINS ? !thread->handler : !thread->depth;
        if (is_back || (event->to && !(event->to >> 63) && event->branch != BRANCH_INTERRUPT))
            leave_interrupt(search, thread, slice, event->time);
    } else if (event->branch == BRANCH_INTERRUPT) {
        enter_interrupt(search, thread, slice, event);
    } else if (event->flags & PT_ENDS) {
        forget_position(search, thread, slice);
    }
}

static void take_ratio(struct watched_queue *queue, const struct pt_event *event)
{
    if (queue->ratio && queue->ratio != event->to) {
        queue->old_ratio = queue->ratio;
        queue->changed_at = event->time;
    }
    queue->ratio = event->to;
}

static void take_slice(struct search *search, const struct pt_slice *slice)
{
    struct map_entry *entry =
        map_put(&search->threads, (uint32_t)slice->tid, slice->tid > 0 ? 0 : slice->queue);
    struct watched_thread *thread = entry->pointer = entry->pointer ?: NEW(struct watched_thread);
    struct watched_queue *queue = &search->queues[slice->queue];
    bool restarts = slice->first->flags & PT_RESTARTS;
    if (restarts && queue->time)
        forget_position(search, thread, slice);
    queue->watched_ns += slice->end[-1].time - (restarts ? slice->first->time : queue->time);
    queue->time = slice->end[-1].time;
    for (const struct pt_event *event = slice->first; event < slice->end; event++) {
        queue->retired += event->count;
        queue->has_instructions |= event->count > 0;
        search->blind.holes += event->kind == PT_ERROR;
        if (event->count)
            take_instructions(search, thread, event);
        if (event->kind == PT_BRANCH)
            take_branch(search, thread, slice, event);
        else if (event->kind == PT_TICK)
            take_step(search, thread, slice, event);
        else if (event->kind == PT_FREQUENCY)
            take_ratio(queue, event);
        else if (event->kind == PT_ERROR)
            forget_position(search, thread, slice);
    }
}

/* Turns instructions into text, while their blocks are still valid. */
static void disassemble(struct jitter *jitter, struct jump_instruction *instructions, size_t count)
{
    AUTO_OUTPUT struct output text = {0};
    for (struct jump_instruction *each = instructions; each < instructions + count; each++) {
        const struct function *function = each->block->function;
        text.size = 0;
        output_text(&text, function->name);
        if (!function->absence)
            output_format(
                &text, "+0x%llx",
                (unsigned long long)(block_location(each->block, each->index).offset - function->start));
        each->symbol = strings_add(&jitter->names, output_string(&text));
        text.size = 0;
        block_disassemble(block_instruction(each->block, each->index), each->address, &text);
        each->text = strings_add(&jitter->names, output_string(&text));
        each->block = NULL;
    }
}

static void finish(struct search *search)
{
    struct jitter *jitter = search->jitter;
    map_each(entry, &search->threads) {
        if (((struct watched_thread *)entry->pointer)->phase == PHASE_ENDED)
            add_jump(search, entry->pointer);
        free(entry->pointer);
    }
    map_free(&search->threads);
    for (uint32_t i = 0; i < search->trace->queues.count; i++)
        if (search->queues[i].has_instructions && search->queues[i].watched_ns)
            jitter_end_interval(jitter, cpu_number(search, i),
                                (struct jitter_interval){.watched_ns = search->queues[i].watched_ns});
    keep_longest(jitter);
    vector_each(jump, &jitter->jumps) {
        disassemble(jitter, jump->before, jump->before_count);
        disassemble(jitter, jump->after, jump->after_count);
    }
}

static void add_notes(const struct search *search, const struct pt_reader *reader)
{
    struct jitter *jitter = search->jitter;
    struct health_facts facts = recording_facts(search->trace->recording, &(struct sample_tally){0});
    struct health health = health_assess(&facts);
    pt_reader_add_notes(reader, &health);
    /* Only what jitter_add_note adds is saved with the run. The merge skips the notes that are there. */
    vector_each(note, &health.notes)
        jitter_add_note(jitter, "%s", *note);
    health_merge(&jitter->health, &health, NULL);
    jitter_add_blind_spots(jitter, search->blind);
    if (!search->trace->info.per_cpu)
        jitter_add_note(
            jitter, "This trace was recorded per thread and does not say which CPU ran, so each CPU number "
                    "stands for a thread.");
    if (search->trace->timing == TIMING_TSC)
        jitter_add_note(
            jitter,
            "This trace has timestamps only at TSC packets, so a gap shows only if it is longer than the "
            "time between two. From Skylake on, record with cyc=1.");
}

bool jitter_add_trace(struct jitter *jitter, struct pt_trace *trace, struct gap_length least,
                      const struct sample_filter *filter, struct error *error)
{
    if (!trace->timing || !trace->has_branches) {
        error_set(error, "the trace in %s has no %s, so it cannot show gaps", trace->recording->file.path,
                  trace->timing ? "branches" : "times");
        return REMEDY(error, "Record with -e intel_pt// as it is; give a raw stream --tsc-mhz.");
    }
    double ns_per_cycle = pt_trace_ns_per_tick(trace);
    uint64_t threshold = gap_length_ns(least, ns_per_cycle) ?: MICROSECOND;
    jitter_begin(jitter, (struct jitter_setup){
                             .source = SOURCE_TRACE, .threshold = threshold, .ns_per_cycle = ns_per_cycle});
    AUTO_FREE struct watched_queue *queues = memory_new(trace->queues.count + 1, sizeof *queues);
    struct search search = {
        .jitter = jitter, .trace = trace, .resolution = pt_trace_resolution(trace), .queues = queues};
    search.blind.resolution = search.resolution;
    CLEANUP(pt_reader_release)
    struct pt_reader *reader =
        pt_reader_new(trace, (struct pt_reading){.detail = DETAIL_BLOCKS,
                                                 .least_tick = trace->timing == TIMING_TSC ? 1 : threshold,
                                                 .filter = filter});
    for (const pt_slices *slices; (slices = pt_reader_next(reader));)
        vector_each(slice, slices)
            take_slice(&search, slice);
    finish(&search);
    add_notes(&search, reader);
    return true;
}
