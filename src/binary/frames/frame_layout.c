/*
 * A pass starts at one instruction with assumed values, and follows every direct branch from there. The first
 * pass starts at the function's entry. Code that it does not reach is a case of a switch, a landing pad or,
 * in a stripped file, another function. Each of these is tried in turn, and a pass is kept only if it is
 * consistent: it returns with an empty frame, has the same frame height as an earlier pass wherever it joins
 * one, and calls with the alignment that the ABI demands.
 *
 * Nothing in the code says that a call never returns. That shows as an inconsistency after the call, so the
 * pass is then repeated, and this time stops at that call.
 */
#include "binary/frames/frame_layout.h"

#include "binary/frames/frame_values.h"
#include "binary/unwind_rule.h"

enum {
    /*
     * This bounds the time for hostile code. The value was chosen by judgement: compiled code needs fewer
     * than 10 visits.
     */
    VISITS_PER_INSTRUCTION = 100,
    /*
     * If code accesses the stack more than this many bytes above its frame, the assumed frame is taken to be
     * too small. The value was chosen by judgement.
     */
    LARGEST_ARGUMENTS = 128,
    NO_STEP = -1,
};

/* What is known at one instruction. */
struct point {
    struct frame_values values; /* before it runs */
    uint32_t pass;              /* the pass that reached it, or 0 */
    int32_t last_call;          /* the index of the last aligned call on a path to it, or NO_STEP */
    bool is_called;             /* It is the target of a direct call, or the program's entry point. */
    bool never_returns;         /* It is a call that is not followed further. */
};

struct pass {
    bool has_evidence;     /* It reached a return or joined an earlier pass, with the right frame height. */
    bool has_aligned_call; /* An indirect jump with an aligned stack counts too, since it leads to calls. */
    bool has_misaligned_call;
    bool is_inconsistent;
    int32_t suspect_call; /* if it is inconsistent: the call that may never return, or NO_STEP */
    /* The last indirect jump inside a frame, and the last call, that the pass has visited; or NO_STEP. */
    int32_t indirect_jump, latest_call;
};

struct analysis {
    const struct elf_image *image;
    const struct step *steps;
    const function_code *code;
    struct point *points;
    bool is_one_function;
    uint32_t pass_number;
    struct pass pass;
    int_vector pending, reached;
    size_t visits_left;
    int32_t indirect_jump, latest_call; /* as in `struct pass`, for the passes of the current function */
};

static const uint8_t *bytes_of(const struct analysis *analysis, int32_t index)
{
    return elf_image_bytes_at(analysis->image, analysis->steps[index].address).data;
}

static bool is_padding(const struct step *step)
{
    return step->effects.effect == EFFECT_NOTHING;
}

static bool can_fall_through(const struct analysis *analysis, int32_t index)
{
    const struct step *step = &analysis->steps[index];
    enum flow flow = step->instruction.flow;
    return flow != FLOW_JUMP && flow != FLOW_INDIRECT_JUMP && flow != FLOW_RETURN &&
           !analysis->points[index].never_returns && (size_t)index + 1 < analysis->code->count &&
           step[1].address == step->address + step->instruction.size &&
           !code_is_trap(bytes_of(analysis, index));
}

/*
 * The call just before the instruction, apart from padding, if this pass has visited that call and assumes
 * that it returns. Otherwise NO_STEP.
 */
static int32_t call_before(const struct analysis *analysis, int32_t index)
{
    enum { MOST_PADDING = 64 }; /* Functions are aligned to a cache line at most. */
    int32_t before = index - 1;
    while (before > 0 && index - before < MOST_PADDING && is_padding(&analysis->steps[before]))
        before--;
    bool is_followed_call = before >= 0 && step_is_call(&analysis->steps[before]) &&
                            analysis->points[before].pass == analysis->pass_number &&
                            !analysis->points[before].never_returns;
    return is_followed_call ? before : NO_STEP;
}

/* Marks the pass as inconsistent. If `suspect_call` never returns, that explains the inconsistency. */
static void contradict(struct analysis *analysis, int32_t suspect_call)
{
    if (!analysis->pass.is_inconsistent)
        analysis->pass.suspect_call = suspect_call;
    analysis->pass.is_inconsistent = true;
}

static bool heights_conflict(const struct frame_values *a, const struct frame_values *b)
{
    int32_t first = a->registers[REGISTER_RSP], second = b->registers[REGISTER_RSP];
    return value_is_offset(first) && value_is_offset(second) && first != second &&
           !(frame_values_have_record(a) && frame_values_have_record(b));
}

static void flow_into(struct analysis *analysis, int32_t index, const struct frame_values *values,
                      int32_t last_call)
{
    struct point *point = &analysis->points[index];
    if (!point->pass) {
        point->values = *values;
        point->last_call = last_call;
        point->pass = analysis->pass_number;
        vector_push(&analysis->reached, index);
        vector_push(&analysis->pending, index);
        return;
    }
    bool conflicts = heights_conflict(&point->values, values);
    int32_t call = conflicts ? call_before(analysis, index) : NO_STEP;
    if (call != NO_STEP) {
        contradict(analysis, call);
    } else if (point->pass == analysis->pass_number) {
        if (frame_values_merge(&point->values, values))
            vector_push(&analysis->pending, index);
    } else if (conflicts) {
        contradict(analysis, last_call);
    } else {
        analysis->pass.has_evidence |=
            value_is_offset(values->registers[REGISTER_RSP]) || frame_values_have_record(values);
    }
}

/*
 * A loop that probes a large frame page by page ends in "cmp %r11, %rsp; jne". The stack pointer varies in
 * the loop, but equals r11 after it.
 */
static bool leaves_probing_loop(const struct analysis *analysis, int32_t index)
{
    static const uint8_t ending[] = {0x4c, 0x39, 0xdc, 0x75};
    if (!index || analysis->steps[index].instruction.flow != FLOW_CONDITIONAL)
        return false;
    struct bytes code = elf_image_bytes_at(analysis->image, analysis->steps[index - 1].address);
    return code.size >= sizeof ending && memcmp(code.data, ending, sizeof ending) == 0;
}

/* A run of int3 fills only the gap between two functions. Inside a function, compilers align with nop. */
static bool follows_gap(const struct analysis *analysis, int32_t index)
{
    enum { INT3 = 0xcc };
    return !analysis->is_one_function && index >= 2 &&
           analysis->steps[index].address % FUNCTION_ALIGNMENT == 0 && !analysis->steps[index].jumped_to &&
           *bytes_of(analysis, index) != INT3 && *bytes_of(analysis, index - 1) == INT3 &&
           *bytes_of(analysis, index - 2) == INT3;
}

/* Compilers align only functions and the targets of jumps. */
static bool begins_function(const struct analysis *analysis, int32_t index)
{
    const struct step *step = &analysis->steps[index];
    return analysis->points[index].is_called ||
           (!analysis->is_one_function && step->address % FUNCTION_ALIGNMENT == 0 && index &&
            is_padding(step - 1) && !is_padding(step) && !step->jumped_to);
}

/* Compares the height before an instruction with what the ABI demands there. */
static void check_height(struct analysis *analysis, int32_t index)
{
    const struct step *step = &analysis->steps[index];
    const struct point *point = &analysis->points[index];
    struct pass *pass = &analysis->pass;
    int32_t offset = point->values.registers[REGISTER_RSP];
    if (!value_is_offset(offset) || frame_values_mark_root(&point->values))
        return;
    bool returns = step->instruction.flow == FLOW_RETURN;
    const struct memory_operand *memory = &step->effects.memory;
    if (!analysis->is_one_function && memory->base == REGISTER_RSP &&
        memory->displacement > LARGEST_ARGUMENTS - (int64_t)offset) {
        contradict(analysis, NO_STEP);
    } else if (offset > ENTRY_OFFSET || (returns && offset != ENTRY_OFFSET)) {
        contradict(analysis, point->last_call);
    } else if (returns) {
        pass->has_evidence = true;
    } else if ((step_is_call(step) || step->instruction.flow == FLOW_INDIRECT_JUMP) &&
               offset % CALL_ALIGNMENT == 0) {
        pass->has_aligned_call = true;
    } else if (step_is_call(step) && !analysis->is_one_function && point->last_call != NO_STEP &&
               !frame_values_have_record(&point->values)) {
        /*
         * A function may call local functions with a misaligned stack. But an earlier call on this path was
         * aligned, so it probably never returned, and this code belongs to another function.
         */
        contradict(analysis, point->last_call);
    }
}

static void visit(struct analysis *analysis, int32_t index)
{
    enum { REGISTER_R11 = 11 };
    const struct step *step = &analysis->steps[index];
    const struct point *point = &analysis->points[index];
    struct frame_values values = point->values;
    int32_t last_call = point->last_call, offset = values.registers[REGISTER_RSP];
    check_height(analysis, index);
    if (step_is_call(step)) {
        analysis->pass.latest_call = index;
        analysis->pass.has_misaligned_call |= value_is_offset(offset) && offset % CALL_ALIGNMENT;
        analysis->pass.has_evidence |= frame_values_mark_root(&values);
        last_call = offset % CALL_ALIGNMENT == 0 || !value_is_offset(offset) ? index : last_call;
    } else if (step->instruction.flow == FLOW_INDIRECT_JUMP && offset != ENTRY_OFFSET) {
        analysis->pass.indirect_jump = index;
    }
    /*
     * A function may pop its own return address. V8's functions do that to drop a varying number of
     * arguments.
     */
    if (step->effects.effect == EFFECT_POP && offset == ENTRY_OFFSET &&
        (analysis->is_one_function || follows_gap(analysis, analysis->reached.items[0])) &&
        !(machine_x86_64.preserved >> step->effects.target % X86_REGISTERS & 1))
        return;
    frame_values_apply(&values, step, bytes_of(analysis, index));
    const struct step *target = code_jump_target(analysis->code, step);
    if (target && analysis->points[target - analysis->steps].is_called && !analysis->is_one_function &&
        value_is_offset(offset) && offset != ENTRY_OFFSET)
        contradict(analysis, last_call);
    else if (target)
        flow_into(analysis, (int32_t)(target - analysis->steps), &values, last_call);
    if (!can_fall_through(analysis, index))
        return;
    if (leaves_probing_loop(analysis, index))
        values.registers[REGISTER_RSP] = values.registers[REGISTER_R11];
    int32_t call = begins_function(analysis, index + 1) ? call_before(analysis, index + 1) : NO_STEP;
    if (call != NO_STEP)
        analysis->points[call].never_returns = true;
    else
        flow_into(analysis, index + 1, &values, last_call);
}

static void undo_pass(struct analysis *analysis)
{
    vector_each(index, &analysis->reached)
        analysis->points[*index].pass = 0;
}

static void run_pass(struct analysis *analysis, int32_t start, const struct frame_values *values)
{
    analysis->pass_number++;
    analysis->pass = (struct pass){.suspect_call = NO_STEP, .indirect_jump = NO_STEP, .latest_call = NO_STEP};
    analysis->pending.count = analysis->reached.count = 0;
    flow_into(analysis, start, values, NO_STEP);
    while (analysis->pending.count && !analysis->pass.is_inconsistent) {
        if (!analysis->visits_left)
            return contradict(analysis, NO_STEP);
        analysis->visits_left--;
        visit(analysis, analysis->pending.items[--analysis->pending.count]);
    }
}

/* The evidence that a pass needs before its results are kept. */
enum proof {
    PROOF_NONE,   /* It starts at a known entry. */
    PROOF_CALLS,  /* It starts where no instruction falls through, so aligned calls are enough. */
    PROOF_RETURN, /* It may start in the middle of a function, so it must return or join another pass. */
};

static bool is_proven(const struct pass *pass, enum proof proof)
{
    bool has_calls = proof == PROOF_CALLS && pass->has_aligned_call && !pass->has_misaligned_call;
    return !pass->is_inconsistent && (proof == PROOF_NONE || pass->has_evidence || has_calls);
}

/* Keeps a consistent pass from `start` and returns true, or changes nothing. */
static bool try_start(struct analysis *analysis, int32_t start, struct frame_values values, enum proof proof)
{
    const struct pass *pass = &analysis->pass;
    AUTO_VECTOR int_vector suspects = {0};
    for (run_pass(analysis, start, &values); pass->suspect_call != NO_STEP && proof != PROOF_RETURN;
         run_pass(analysis, start, &values)) {
        analysis->points[*vector_push(&suspects, pass->suspect_call)].never_returns = true;
        undo_pass(analysis);
    }
    if (!is_proven(pass, proof)) {
        undo_pass(analysis);
        vector_each(call, &suspects)
            analysis->points[*call].never_returns = false;
        return false;
    }
    analysis->indirect_jump = pass->indirect_jump != NO_STEP ? pass->indirect_jump : analysis->indirect_jump;
    analysis->latest_call = pass->latest_call != NO_STEP ? pass->latest_call : analysis->latest_call;
    return true;
}

/* Tries a pass from `start` with the frame that the instruction `model` has. */
static bool try_start_as_after(struct analysis *analysis, int32_t start, int32_t model)
{
    return model != NO_STEP && try_start(analysis, start, analysis->points[model].values, PROOF_CALLS);
}

static void try_unreached_code(struct analysis *analysis, int32_t start)
{
    /*
     * V8's bytecode handlers are never called directly and never return, so only the int3 padding before them
     * shows where they begin.
     */
    bool is_entry = analysis->points[start].is_called || follows_gap(analysis, start);
    if (!is_entry && try_start_as_after(analysis, start, analysis->indirect_jump))
        return;
    if (!is_entry && analysis->is_one_function && try_start_as_after(analysis, start, analysis->latest_call))
        return;
    if (try_start(analysis, start, frame_values_at_entry(), is_entry ? PROOF_NONE : PROOF_CALLS) &&
        !analysis->is_one_function)
        analysis->indirect_jump = analysis->pass.indirect_jump;
}

static void try_all_unreached_code(struct analysis *analysis)
{
    /* A stretch of a stripped file begins in the middle of a function. */
    bool is_fallen_into = !analysis->is_one_function;
    for (int32_t index = 0; (size_t)index < analysis->code->count; index++) {
        const struct step *step = &analysis->steps[index];
        if (is_padding(step) && !is_fallen_into)
            continue;
        if (!analysis->points[index].pass && (!is_fallen_into || begins_function(analysis, index)))
            try_unreached_code(analysis, index);
        else if (!analysis->points[index].pass && index && step_is_call(step - 1) &&
                 step->effects.effect == EFFECT_PUSH)
            try_start(analysis, index, frame_values_at_entry(), PROOF_RETURN);
        is_fallen_into = can_fall_through(analysis, index);
    }
}

static void mark_called_steps(struct analysis *analysis)
{
    const struct step *entry_point = code_step_at(analysis->code, analysis->image->header.e_entry);
    if (entry_point)
        analysis->points[entry_point - analysis->steps].is_called = true;
    vector_each(step, analysis->code) {
        const struct instruction *call = &step->instruction;
        bool calls_function = call->flow == FLOW_CALL && call->target != step->address + call->size;
        const struct step *target = calls_function ? code_step_at(analysis->code, call->target) : NULL;
        if (target)
            analysis->points[target - analysis->steps].is_called = true;
    }
}

static void add_row(layout_rows *rows, struct layout_row row)
{
    const struct layout_row *last = rows->count ? vector_last(rows) : NULL;
    if (!last || last->is_known != row.is_known || memcmp(&last->layout, &row.layout, sizeof row.layout) != 0)
        vector_push(rows, row);
}

static void add_rows(const struct analysis *analysis, layout_rows *rows)
{
    vector_each(step, analysis->code) {
        const struct point *point = &analysis->points[step - analysis->steps];
        struct layout_row row = {.address = step->address, .is_known = point->pass != 0};
        if (row.is_known) {
            /* A caller is unwound while its callee runs, when the scratch registers are already lost. */
            struct frame_values values = point->values;
            if (step_is_call(step))
                frame_values_lose_scratch(&values);
            row.layout = frame_values_layout(&values);
            row.layout.is_root = step_is_call(step) && frame_values_mark_root(&point->values);
        }
        add_row(rows, row);
        uint64_t end = step->address + step->instruction.size;
        if (step == vector_last(analysis->code) || step[1].address != end)
            add_row(rows, (struct layout_row){.address = end});
    }
}

void frame_layouts_find(const struct elf_image *image, const function_code *code, uint64_t entry,
                        layout_rows *rows)
{
    AUTO_FREE struct point *points = memory_new(code->count + 1, sizeof *points);
    struct analysis analysis = {.image = image,
                                .steps = code->items,
                                .code = code,
                                .points = points,
                                .is_one_function = entry != 0,
                                .visits_left = code->count * VISITS_PER_INSTRUCTION,
                                .indirect_jump = NO_STEP,
                                .latest_call = NO_STEP};
    mark_called_steps(&analysis);
    const struct step *first = entry ? code_step_at(code, entry) : NULL;
    if (!entry || (first && try_start(&analysis, (int32_t)(first - code->items), frame_values_at_entry(),
                                      PROOF_NONE))) {
        try_all_unreached_code(&analysis);
        add_rows(&analysis, rows);
    }
    vector_free(&analysis.pending);
    vector_free(&analysis.reached);
}
