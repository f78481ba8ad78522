/* The part of health that reports truncated stacks, with a note for each cause. */
#include "model/health/health.h"

#include "base/text.h"

/*
 * If NOTABLE_PERCENT of all stacks are truncated, each cause that explains at least this percentage of them
 * gets a note. The value was chosen by judgement.
 */
#define NOTABLE_CAUSE_PERCENT 2.0
/* The most that the kernel copies: a record has at most 65,535 bytes, and the copy is a number of words. */
enum { LARGEST_COPY = 65528 };

#define WITH_FRAME_POINTERS "with -fno-omit-frame-pointer (for Rust, -C force-frame-pointers=yes)"

static const char *const cause_texts[CUT_CAUSES] = {
    [CUT_UNEXPLAINED] = "the input does not say why. To learn the cause, record again with perfglass record",
    [CUT_OTHER_STACK] =
        "the caller is on another stack, which only frame pointers lead to. Build the code on both "
        "stacks with -fno-omit-frame-pointer (for cgo, in CGO_CFLAGS)",
    [CUT_NO_TABLE] = "the code has no unwind table, and its instructions do not show where its caller is. "
                     "Build C or C++ with -fasynchronous-unwind-tables, and add .cfi directives to assembly. "
                     "A language with a stack of its own, such as Haskell, cannot be unwound",
    [CUT_JIT_CODE] =
        "it is JIT code without a frame pointer. Have the runtime keep frame pointers (for Java, "
        "-XX:+PreserveFramePointer)",
    [CUT_JIT_STUB] = "the sample fell in a stub or a prologue of JIT code, before it had a frame. No option "
                     "prevents this, and the time belongs to the call that was being made",
    [CUT_NO_FILE] =
        "its file could not be read, so there is no unwind table. Record as a user who can read it or, for "
        "stored stack dumps, point --symfs at a copy",
    [CUT_WRONG_TABLE] =
        "its unwind table leads to no return address. If it is assembly, correct its .cfi directives",
    [CUT_UNKNOWN_REGISTER] =
        "its frame can be found only through a register that was not recorded, and a blocked thread "
        "shows only two. Replace any alloca or variable-length array there with a fixed size",
    [CUT_TOO_MANY_FRAMES] =
        "they have more frames than perfglass keeps, which is 7,000 when recording. The innermost "
        "frames are right",
    [CUT_CHAIN_LIMIT] = "the kernel's frame pointer chain hit its depth limit. Raise it with "
                        "`sysctl kernel.perf_event_max_stack=2048`",
    [CUT_CHAIN_BROKEN] =
        "only the frame pointer chain was recorded, and the code lacks frame pointers. perfglass record "
        "unwinds whole stacks by default",
    [CUT_RUNTIME_FRAME] =
        "the runtime was building or removing that frame, or keeps its callers on the heap, as for a virtual "
        "thread. The frames that are shown are right",
    [CUT_ARCHITECTURE] =
        "perfglass unwinds only x86-64, 32-bit x86 and arm64 programs. Record with --call-graph fp",
};

/* Says why the deeper read did not supply what the copy lacks. Returns false if it was not in use. */
static bool explain_deeper_read(struct output *out, const struct account_totals *totals)
{
    if (totals->deep_stacks_refused > totals->deep_stacks_missed)
        output_text(
            out, "The rest is read from the process, but this user may not trace it. Record as root or, if "
                 "kernel.yama.ptrace_scope is the reason, let perfglass launch the program");
    else if (totals->deep_stacks_missed)
        output_format(
            out,
            "The rest was read from the process for %s other stack%s, but for these the read had not begun, "
            "or the thread ran on first. Record for longer, with an idle CPU or as root",
            GROUPED(totals->deep_stacks_read), PLURAL(totals->deep_stacks_read));
    return totals->deep_stacks_refused || totals->deep_stacks_missed;
}

static void explain_untouched_page(struct output *out, const struct health_facts *facts)
{
    output_text(out, "the kernel's copy of the stack stopped at a page that the program had not touched. ");
    output_text(out, explain_deeper_read(out, &facts->account->totals) ? ". Or build" : "Build");
    output_text(out,
                " the function with -fstack-clash-protection, which touches every page of a large frame");
}

static void explain_short_copy(struct output *out, const struct health_facts *facts)
{
    const struct account_totals *totals = &facts->account->totals;
    uint64_t copied = totals->stack_size;
    bool has_dumps = false;
    vector_each(event, &facts->events->list) {
        copied = MAX(copied, (*event)->attr.sample_stack_user);
        has_dumps |= (facts->file || facts->is_being_written) && (*event)->attr.sample_stack_user;
    }
    if (copied)
        output_format(out, "they are deeper than the %s bytes copied. ", GROUPED(copied));
    else
        output_text(out, "they are deeper than the bytes copied. ");
    if (explain_deeper_read(out, totals)) {
        output_text(out, ". Or build that function and its callers " WITH_FRAME_POINTERS);
    } else if (has_dumps && copied < LARGEST_COPY) {
        output_format(out, "Record with --call-graph dwarf,%d", LARGEST_COPY);
    } else if (has_dumps) {
        output_text(out, "Use perfglass record without --keep-stacks, which goes beyond the copy");
    } else {
        output_text(
            out,
            "perfglass reads the rest if --call-graph has no size, and the event is sampled by time or "
            "by frequency, at up to 5,000 Hz. Or build that function and its callers " WITH_FRAME_POINTERS);
    }
}

struct cause_total {
    uint64_t samples;
    size_t functions;
    const struct cut_tally *commonest; /* NULL if no function is known */
};

static void note_cause(struct health *health, const struct health_facts *facts, enum cut_cause cause,
                       const struct cause_total *total)
{
    AUTO_OUTPUT struct output text = {0};
    if (total->commonest)
        output_format(&text, " at %s", total->commonest->function);
    if (total->commonest && total->functions > 1)
        output_format(&text, " (%s of them) and %s other function%s", GROUPED(total->commonest->samples),
                      GROUPED(total->functions - 1), PLURAL(total->functions - 1));
    output_text(&text, ": ");
    if (cause == CUT_BEYOND_COPY)
        explain_short_copy(&text, facts);
    else if (cause == CUT_UNTOUCHED_PAGE)
        explain_untouched_page(&text, facts);
    else
        output_text(&text, cause_texts[cause]);
    health_add_note(health, "%s stack%s (%.1f%%) %s in [cut]%s.", GROUPED(total->samples),
                    PLURAL(total->samples), percent_of((double)total->samples, (double)health->samples),
                    total->samples == 1 ? "ends" : "end", output_string(&text));
}

static bool is_commoner(const struct cut_tally *a, const struct cut_tally *b)
{
    return !b || (COMPARE(a->samples, b->samples) ?: strcmp(b->function, a->function)) > 0;
}

void health_check_stacks(struct health *health, const struct health_facts *facts)
{
    if (percent_of((double)health->cut_stacks, (double)health->samples) < NOTABLE_PERCENT)
        return;
    struct cause_total totals[CUT_CAUSES] = {0};
    uint64_t unexplained = health->cut_stacks;
    map_each(entry, &facts->samples->cuts) {
        const struct cut_tally *cut = entry->pointer;
        struct cause_total *total = &totals[entry->second];
        total->samples += cut->samples;
        total->functions++;
        total->commonest = is_commoner(cut, total->commonest) ? cut : total->commonest;
        unexplained = subtract_saturating(unexplained, cut->samples);
    }
    totals[CUT_UNEXPLAINED].samples += unexplained;
    for (;;) {
        enum cut_cause largest = CUT_UNEXPLAINED;
        for (enum cut_cause cause = 0; cause < CUT_CAUSES; cause++)
            largest = totals[cause].samples > totals[largest].samples ? cause : largest;
        if (percent_of((double)totals[largest].samples, (double)health->cut_stacks) < NOTABLE_CAUSE_PERCENT)
            return;
        note_cause(health, facts, largest, &totals[largest]);
        totals[largest].samples = 0;
    }
}
