#include "analysis/jitter/attribution.h"

#include "base/clock.h"

#define FIRST_OVERHEAD (10.0 * MICROSECOND)
#define MOST_OVERHEAD (500.0 * MICROSECOND)
#define OVERHEAD_SLACK (2.0 * MICROSECOND)
/* The scheduler's own books are off by about this much around a switch. */
#define SWITCH_SLACK (50 * MICROSECOND)
enum { OVERHEAD_FACTOR = 4, STALL_FACTOR = 20, DEEPEST = 16, MOST_PIECES = 64, KEPT_MARKS = 8192 };

/* All the time of one cause in a gap. */
struct piece {
    uint32_t cause, events, entries; /* `entries`: the events that interrupted our thread itself */
    int tid;
    uint64_t ns;
};

struct frame {
    uint32_t cause;
    int tid;
    uint64_t ns;
};

struct split {
    struct attribution *attribution;
    struct gap *gap;
    struct piece pieces[MOST_PIECES];
    struct frame stack[DEEPEST + 1]; /* the first is our thread: its time is in no handler */
    size_t piece_count, depth;
    uint64_t stolen;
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
    /* One NMI calls each of the handlers. */
    if (cause_of(split, cause)->kind != CAUSE_NMI || !piece->events) {
        piece->events++;
        piece->entries += !split->depth;
    }
    return piece;
}

static void enter(struct split *split, const struct mark *mark)
{
    if (split->depth < DEEPEST)
        split->stack[++split->depth] = (struct frame){.cause = mark->cause, .tid = mark->tid};
}

/* What a task cannot have used itself, it left to others. */
static void leave(struct split *split)
{
    const struct attribution *attribution = split->attribution;
    struct frame frame = split->stack[split->depth];
    uint64_t most = frame.tid && attribution->longest_run && frame.ns > 2 * SWITCH_SLACK
                        ? attribution->longest_run(attribution->context, frame.tid, split->gap->time)
                        : UINT64_MAX;
    if (frame.ns - frame.ns / 8 > add_saturating(most, SWITCH_SLACK)) {
        uint32_t next = attribution->successor(attribution->context, split->gap->time, frame.ns - most);
        const char *name = next ? cause_of(split, next)->name : LATER_TASKS;
        add_piece(split, jitter_cause(attribution->jitter, CAUSE_TASK, EVIDENCE_COUNTED, name),
                  frame.ns - most);
        frame.ns = most;
    }
    split->depth--;
    add_piece(split, frame.cause, frame.ns)->tid = frame.tid;
}

static void follow(struct split *split, const struct mark *mark)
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

static void follow_marks(struct split *split)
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
        follow(split, mark);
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
        *usual = (struct usual_cost){.overhead = FIRST_OVERHEAD, .inside = FIRST_OVERHEAD, .seen = 1};
    return usual;
}

/* Moves an estimate towards the value that a third of all lie below, however large the others are. */
static void learn(double *estimate, uint32_t seen, bool is_larger)
{
    double step = MAX(0.02, 2.0 / (seen + 3));
    *estimate = MAX(is_larger ? *estimate * (1 + step) : *estimate / ((1 + step) * (1 + step)), 100);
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

/* A hypervisor can stop the CPU inside a handler or a kernel thread too. No tracepoint tells the two apart.
 */
static void doubt(struct split *split, struct piece *piece)
{
    const struct cause *cause = cause_of(split, piece->cause);
    struct usual_cost *usual = usual_of(split, piece->cause);
    bool is_task = cause->kind == CAUSE_TASK;
    double expected = usual->inside * piece->events;
    learn(&usual->inside, usual->seen, (double)piece->ns > expected);
    if (!split->attribution->is_virtual || piece->ns < (is_task ? 30 : 1) * MILLISECOND ||
        (double)piece->ns < STALL_FACTOR * expected ||
        (is_task && !(piece->tid && split->attribution->is_kernel_thread(piece->tid))))
        return;
    uint64_t excess = piece->ns - (uint64_t)expected;
    piece->ns -= excess;
    if (!is_task && split->stolen > excess / 2) {
        piece->ns += excess - take_steal(split, excess);
        return;
    }
    AUTO_FREE char *name = text_format("a stall during %s, or a very long run of it", cause->name);
    gap_add_part(split->gap, jitter_cause(split->attribution->jitter, CAUSE_UNKNOWN, EVIDENCE_NONE, name),
                 excess, 1);
}

static void find_steal(struct split *split, uint64_t missing)
{
    uint64_t away = 0, handling = 0;
    for (const struct piece *piece = split->pieces; piece < split->pieces + split->piece_count; piece++) {
        if (cause_of(split, piece->cause)->kind == CAUSE_TASK)
            away += piece->ns + SWITCH_SLACK;
        else if (piece->ns < MILLISECOND) /* some kernels leave interrupts out of CPU time too */
            handling += piece->ns;
    }
    split->stolen = subtract_saturating(missing, away + handling);
}

/* Hands the time outside all handlers to those that were entered, as far as that is credible. */
static uint64_t charge_overhead(struct split *split, uint64_t loose, bool has_other_cause)
{
    struct piece *end = split->pieces + split->piece_count;
    double expected = 0;
    for (const struct piece *piece = split->pieces; piece < end; piece++)
        expected += usual_of(split, piece->cause)->overhead * piece->entries;
    bool credible = (double)loose <= OVERHEAD_FACTOR * expected + OVERHEAD_SLACK && !has_other_cause;
    double charged = credible ? (double)loose : MIN(expected, (double)loose / 2);
    uint64_t left = loose;
    for (struct piece *piece = split->pieces; piece < end; piece++) {
        struct usual_cost *usual = usual_of(split, piece->cause);
        uint64_t share = MIN((uint64_t)(charged * usual->overhead * piece->entries / expected), left);
        piece->ns += share;
        left -= share;
        if (piece->entries)
            learn(&usual->overhead, usual->seen, (double)loose > expected);
        usual->overhead = MIN(usual->overhead, MOST_OVERHEAD / OVERHEAD_FACTOR);
        usual->seen += usual->seen < 1000;
    }
    if (credible)
        split->pieces[0].ns += left;
    return credible ? 0 : left;
}

/* Where not even switch records can be had. */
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
    follow_marks(&split);
    find_steal(&split, clues.missing_ns);
    for (size_t i = 0; i < split.piece_count; i++)
        doubt(&split, &split.pieces[i]);
    uint64_t loose = split.stack[0].ns;
    bool is_stolen = loose && split.stolen >= MAX(loose / 4, 2 * MICROSECOND);
    /* Leaving the guest and coming back is part of a steal, though not counted in it. */
    if (is_stolen && !split.piece_count)
        split.stolen += MIN(3 * split.stolen, SWITCH_SLACK);
    if (is_stolen)
        loose -= take_steal(&split, loose);
    if (split.piece_count)
        loose = charge_overhead(&split, loose, clues.smis);
    for (size_t i = 0; i < split.piece_count; i++)
        gap_add_part(gap, split.pieces[i].cause, split.pieces[i].ns, split.pieces[i].events);
    if (clues.smis)
        gap_add_part(gap, jitter_cause(attribution->jitter, CAUSE_SMI, EVIDENCE_COUNTED, SMI_NAME), loose,
                     clues.smis);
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
