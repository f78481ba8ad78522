#include "analysis/jitter/attribution.h"

#include "base/clock.h"

/*
 * The thresholds in this file were chosen by judgement, with no recorded measurement behind any single one.
 * `scripts/bench jitter-causes` measures the accuracy that they give together: see docs/accuracy.md.
 */

/* The estimate of a cause's cost starts at INITIAL_COST, and never falls below LEAST_COST_NS. */
#define INITIAL_COST (10.0 * MICROSECOND)
#define LEAST_COST_NS 100
/* Time outside the handlers is their overhead up to this multiple of the usual overhead, plus the slack. */
#define OVERHEAD_FACTOR 4
#define OVERHEAD_SLACK (2.0 * MICROSECOND)
/* The estimate is capped so that one interrupt is never charged much more overhead than this. */
#define MOST_OVERHEAD (500.0 * MICROSECOND)
/* The scheduler's CPU time accounting is off by about this much around a context switch. */
#define SWITCH_SLACK (50 * MICROSECOND)
/* Another task is assumed to have run if a task's CPU time is over an eighth short of its traced time. */
#define CPU_TIME_TOLERANCE_DIVISOR 8
/*
 * In a VM, a handler or a kernel thread may have been stalled by the hypervisor if it ran for this long, and
 * for STALL_FACTOR times its usual time.
 */
#define LONG_HANDLER MILLISECOND
#define LONG_KERNEL_THREAD (30 * MILLISECOND)
#define STALL_FACTOR 20
/* Steal is ignored as noise below this, or below a quarter of the time outside handlers. */
#define LEAST_STEAL (2 * MICROSECOND)
#define LEAST_STEAL_DIVISOR 4
/* Leaving and re-entering the guest is taken to cost at most this multiple of the steal that was counted. */
#define GUEST_EXIT_FACTOR 3
/*
 * An estimate moves by the fraction 2 / (seen + 3) for each gap, but by at least this, so it keeps adapting.
 */
#define LEAST_LEARNING_STEP 0.02

/* These only bound memory and counters. */
enum {
    DEEPEST_NESTING = 16,
    MOST_PIECES = 64,
    KEPT_MARKS = 8192, /* how many marks may wait for their gap */
    MOST_SEEN = 1000,  /* by which the learning step has long reached its minimum */
};

/* All the time of one cause in a gap. */
struct piece {
    uint32_t cause;
    uint32_t events;
    uint32_t entries; /* the events that interrupted our thread, not another handler or task */
    int tid;
    uint64_t ns;
};

/* A handler or task that is running, and its own time so far. */
struct frame {
    uint32_t cause;
    int tid;
    uint64_t ns;
};

/* The state while one gap is attributed. */
struct split {
    struct attribution *attribution;
    struct gap *gap;
    struct piece pieces[MOST_PIECES];
    /* The first frame is our thread. It collects the time that lies outside every handler and task. */
    struct frame stack[DEEPEST_NESTING + 1];
    size_t piece_count, depth;
    uint64_t stolen; /* hypervisor steal that has not been added to the gap yet */
};

static const struct cause *cause_of(const struct split *split, uint32_t cause)
{
    return &split->attribution->jitter->causes.items[cause];
}

static struct piece *add_piece(struct split *split, uint32_t cause, uint64_t ns)
{
    size_t i = 0;
    while (i < split->piece_count && split->pieces[i].cause != cause)
        i++;
    if (i == MOST_PIECES)
        split->pieces[--i].cause = FURTHER_CAUSES;
    else if (i == split->piece_count)
        split->pieces[split->piece_count++] = (struct piece){.cause = cause};
    struct piece *piece = &split->pieces[i];
    piece->ns += ns;
    /* The kernel calls every NMI handler for one NMI, so together they count as one event. */
    if (cause_of(split, cause)->kind != CAUSE_NMI || !piece->events) {
        piece->events++;
        piece->entries += !split->depth;
    }
    return piece;
}

static void enter(struct split *split, const struct mark *mark)
{
    if (split->depth < DEEPEST_NESTING)
        split->stack[++split->depth] = (struct frame){.cause = mark->cause, .tid = mark->tid};
}

/*
 * Ends the innermost handler or task. Only the first task in a gap may have been traced, so time beyond what
 * its CPU time allows is charged to the tasks that ran after it.
 */
static void leave(struct split *split)
{
    const struct attribution *attribution = split->attribution;
    struct frame frame = split->stack[split->depth];
    uint64_t most = frame.tid && attribution->longest_run && frame.ns > 2 * SWITCH_SLACK
                        ? attribution->longest_run(attribution->context, frame.tid, split->gap->time)
                        : UINT64_MAX;
    if (frame.ns - frame.ns / CPU_TIME_TOLERANCE_DIVISOR > add_saturating(most, SWITCH_SLACK)) {
        uint32_t next = attribution->successor(attribution->context, split->gap->time, frame.ns - most);
        const char *name = next ? cause_of(split, next)->name : LATER_TASKS;
        add_piece(split, jitter_cause(attribution->jitter, CAUSE_TASK, EVIDENCE_COUNTED, name),
                  frame.ns - most);
        frame.ns = most;
    }
    split->depth--;
    add_piece(split, frame.cause, frame.ns)->tid = frame.tid;
}

static void apply_mark(struct split *split, const struct mark *mark)
{
    struct frame *top = &split->stack[split->depth];
    bool away = split->depth && cause_of(split, top->cause)->kind == CAUSE_TASK;
    if ((away && (mark->type == MARK_TASK || mark->type == MARK_BACK)) ||
        (!away && split->depth && mark->type == MARK_EXIT))
        leave(split);
    if (mark->type == MARK_ENTER || mark->type == MARK_TASK || (mark->type == MARK_AWAY && !away))
        enter(split, mark);
    if (mark->type == MARK_RENAME && split->depth && cause_of(split, top->cause)->kind == CAUSE_IRQ)
        top->cause = mark->cause;
    if (mark->type == MARK_DONE) {
        uint64_t ns = MIN(mark->ns, top->ns);
        top->ns -= ns;
        add_piece(split, mark->cause, ns);
    }
}

static void apply_marks(struct split *split)
{
    struct attribution *attribution = split->attribution;
    uint64_t now = split->gap->time, end = now + split->gap->ns;
    for (; attribution->used < attribution->marks.count; attribution->used++) {
        const struct mark *mark = &attribution->marks.items[attribution->used];
        if (mark->time > end)
            break;
        if (mark->time < split->gap->time)
            continue;
        split->stack[split->depth].ns += subtract_saturating(mark->time, now);
        now = MAX(now, mark->time);
        apply_mark(split, mark);
    }
    split->stack[0].ns += end - now;
    while (split->depth)
        leave(split);
}

static struct usual_cost *usual_of(struct split *split, uint32_t cause)
{
    vector_extend(&split->attribution->usual, cause + 1);
    struct usual_cost *usual = &split->attribution->usual.items[cause];
    if (!usual->seen)
        *usual = (struct usual_cost){.overhead = INITIAL_COST, .inside = INITIAL_COST, .seen = 1};
    return usual;
}

/*
 * Moves an estimate one step up or two steps down. It thus settles where a third of the values lie below it,
 * however large the others are.
 */
static void update_estimate(double *estimate, uint32_t seen, bool is_larger)
{
    double step = MAX(LEAST_LEARNING_STEP, 2.0 / (seen + 3));
    *estimate =
        MAX(is_larger ? *estimate * (1 + step) : *estimate / ((1 + step) * (1 + step)), LEAST_COST_NS);
}

static uint64_t take_steal(struct split *split, uint64_t most)
{
    uint64_t ns = MIN(split->stolen, most);
    gap_add_part(split->gap,
                 jitter_cause(split->attribution->jitter, CAUSE_STEAL, EVIDENCE_COUNTED, "hypervisor steal"),
                 ns, 1);
    split->stolen -= ns;
    return ns;
}

/*
 * A hypervisor can also stop the CPU inside a handler or a kernel thread, and the tracepoints then show just
 * a long run. This moves the excess of an unusually long run to steal, or to a cause that states the doubt.
 */
static void separate_stall(struct split *split, struct piece *piece)
{
    const struct cause *cause = cause_of(split, piece->cause);
    struct usual_cost *usual = usual_of(split, piece->cause);
    bool is_task = cause->kind == CAUSE_TASK;
    double expected = usual->inside * piece->events;
    update_estimate(&usual->inside, usual->seen, (double)piece->ns > expected);
    /* A fault can wait for a disk or a lock, so a long one is no sign of a stall. */
    if (!split->attribution->is_virtual || cause->kind == CAUSE_FAULT ||
        piece->ns < (is_task ? LONG_KERNEL_THREAD : LONG_HANDLER) ||
        (double)piece->ns < STALL_FACTOR * expected ||
        (is_task && !(piece->tid && split->attribution->is_kernel_thread(piece->tid))))
        return;
    uint64_t excess = piece->ns - (uint64_t)expected;
    piece->ns -= excess;
    /* Steal is the explanation if it covers most of the excess. */
    if (!is_task && split->stolen > excess / 2) {
        piece->ns += excess - take_steal(split, excess);
        return;
    }
    AUTO_FREE char *name = text_format("a stall during %s, or a very long run of it", cause->name);
    gap_add_part(split->gap, jitter_cause(split->attribution->jitter, CAUSE_UNKNOWN, EVIDENCE_NONE, name),
                 excess, 1);
}

/* Steal is the CPU time that our thread is missing, minus the time that other tasks and handlers took. */
static void find_steal(struct split *split, uint64_t missing)
{
    uint64_t away = 0, handling = 0;
    for (const struct piece *piece = split->pieces; piece < split->pieces + split->piece_count; piece++) {
        if (cause_of(split, piece->cause)->kind == CAUSE_TASK)
            away += piece->ns + SWITCH_SLACK;
        else if (piece->ns < LONG_HANDLER) /* Some kernels leave interrupts out of CPU time too. */
            handling += piece->ns;
    }
    split->stolen = subtract_saturating(missing, away + handling);
}

/*
 * Shares the time outside all handlers among those that interrupted our thread, as their entry and exit
 * overhead. If it is too long for that, they get their usual overhead, up to half of it. Returns the rest.
 */
static uint64_t charge_overhead(struct split *split, uint64_t outside_handlers, bool has_other_cause)
{
    struct piece *end = split->pieces + split->piece_count;
    double expected = 0;
    for (const struct piece *piece = split->pieces; piece < end; piece++)
        expected += usual_of(split, piece->cause)->overhead * piece->entries;
    bool credible =
        (double)outside_handlers <= OVERHEAD_FACTOR * expected + OVERHEAD_SLACK && !has_other_cause;
    double charged = credible ? (double)outside_handlers : MIN(expected, (double)outside_handlers / 2);
    uint64_t left = outside_handlers;
    for (struct piece *piece = split->pieces; piece < end; piece++) {
        struct usual_cost *usual = usual_of(split, piece->cause);
        uint64_t share = MIN((uint64_t)(charged * usual->overhead * piece->entries / expected), left);
        piece->ns += share;
        left -= share;
        if (piece->entries)
            update_estimate(&usual->overhead, usual->seen, (double)outside_handlers > expected);
        usual->overhead = MIN(usual->overhead, MOST_OVERHEAD / OVERHEAD_FACTOR);
        usual->seen += usual->seen < MOST_SEEN;
    }
    if (credible)
        split->pieces[0].ns += left;
    return credible ? 0 : left;
}

/* Without even context switch records, the thread's counts of switches and faults are the only evidence. */
static bool explain_by_usage(struct jitter *jitter, struct gap *gap, struct gap_clues clues)
{
    if (clues.switches)
        gap_add_part(gap, jitter_cause(jitter, CAUSE_TASK, EVIDENCE_COUNTED, UNNAMED_TASK), gap->ns, 1);
    else if (clues.faults)
        gap_add_part(gap, jitter_cause(jitter, CAUSE_FAULT, EVIDENCE_COUNTED, "page fault"), gap->ns, 1);
    return clues.switches || clues.faults;
}

void attribute_gap(struct attribution *attribution, struct gap *gap, struct gap_clues clues)
{
    struct split split = {.attribution = attribution, .gap = gap};
    if (explain_by_usage(attribution->jitter, gap, clues))
        return;
    apply_marks(&split);
    find_steal(&split, clues.missing_ns);
    for (size_t i = 0; i < split.piece_count; i++)
        separate_stall(&split, &split.pieces[i]);
    uint64_t outside_handlers = split.stack[0].ns;
    bool is_stolen =
        outside_handlers && split.stolen >= MAX(outside_handlers / LEAST_STEAL_DIVISOR, LEAST_STEAL);
    /* Leaving and re-entering the guest is caused by the hypervisor too, but is not counted as steal. */
    if (is_stolen && !split.piece_count)
        split.stolen += MIN(GUEST_EXIT_FACTOR * split.stolen, SWITCH_SLACK);
    if (is_stolen)
        outside_handlers -= take_steal(&split, outside_handlers);
    if (split.piece_count)
        outside_handlers = charge_overhead(&split, outside_handlers, clues.smis);
    for (size_t i = 0; i < split.piece_count; i++)
        gap_add_part(gap, split.pieces[i].cause, split.pieces[i].ns, split.pieces[i].events);
    if (clues.smis)
        gap_add_part(gap, jitter_cause(attribution->jitter, CAUSE_SMI, EVIDENCE_COUNTED, SMI_NAME),
                     outside_handlers, clues.smis);
}

void attribution_trim(struct attribution *attribution)
{
    mark_vector *marks = &attribution->marks;
    vector_splice(marks, 0, MAX(attribution->used, subtract_saturating(marks->count, KEPT_MARKS)), 0);
    attribution->used = 0;
}

void attribution_free(struct attribution *attribution)
{
    vector_free(&attribution->marks);
    vector_free(&attribution->usual);
}
