/* The part of health that reports samples that have no name or an unverified one. */
#include "model/health/health.h"

#include "base/text.h"
#include "model/runtimes/jit.h"

enum { MOST_FILES_NAMED = 3 };

struct unnamed_object {
    uint64_t samples;
    const struct object *object;
};
typedef VECTOR(struct unnamed_object) unnamed_list;

static int by_samples_then_path(const void *left, const void *right)
{
    const struct unnamed_object *a = left, *b = right;
    return COMPARE(b->samples, a->samples) ?: strcmp(a->object->path, b->object->path);
}

static void append_paths(struct output *out, unnamed_list *objects)
{
    vector_sort(objects, by_samples_then_path);
    for (size_t i = 0; i < MIN(objects->count, MOST_FILES_NAMED); i++)
        output_format(out, "%s%s", i ? ", " : "", objects->items[i].object->path);
    if (objects->count > MOST_FILES_NAMED)
        output_format(out, " and %zu more", objects->count - MOST_FILES_NAMED);
}

static const char *const absence_texts[ABSENCE_COUNT] = {
    [ABSENCE_UNMAPPED] = "no recorded mapping covers their address",
    [ABSENCE_FILE_MISSING] =
        "the file is missing or unreadable. Point --symfs at a copy, or try --debuginfod",
    [ABSENCE_FILE_DIFFERS] =
        "the file on disk is not the one that was mapped (rebuilt, replaced, or in a container). "
        "Point --symfs at the right one",
    [ABSENCE_NO_SYMBOL] =
        "the file is stripped, or no symbol covers them. Install its debug package, or try --debuginfod",
    [ABSENCE_OTHER_KERNEL] =
        "they are from another kernel or boot. Give its symbols with --kallsyms or --vmlinux",
    [ABSENCE_KERNEL_HIDDEN] =
        "kernel addresses are hidden by kernel.kptr_restrict. Record and report as root",
    [ABSENCE_NO_JIT_MAP] = "they are in JIT code, and no perf map or jitdump of their process was found",
    [ABSENCE_JIT_SHARED] = "another program wrote to the same perf map or jitdump: before or after an exec, "
                           "with a reused pid, or "
                           "in another pid namespace. `perfglass record` can tell them apart unless they run "
                           "at the same time; then give each a /tmp and a working directory of its own",
    [ABSENCE_NOT_CAPTURED] =
        "their frames could not be read from the process, which had exited or had replaced "
        "the code. Record a longer run",
    [ABSENCE_RUNTIME_UNLISTED] =
        "those names are stored at the end of a recording, and this one has not been finished",
    [ABSENCE_JIT_UNLISTED] = "the JIT's map does not list their address",
    [ABSENCE_JIT_AMBIGUOUS] =
        "the JIT's map is ambiguous: it lists several functions at their address. A jitdump "
        "(node --perf-prof; for perf record, -k mono) has times that tell them apart",
    [ABSENCE_JIT_UNTRUSTED] = "the JIT's map belongs to another user. Use -f to trust it",
    [ABSENCE_JIT_UNREADABLE] =
        "the JIT's map has no line of the form START SIZE NAME. If it is UTF-16 or compressed, convert it",
    [ABSENCE_KALLSYMS_UNREADABLE] = "the --kallsyms file lists no address. If it is compressed with xz or "
                                    "bzip2, unpack it; if its addresses "
                                    "are all 0, copy /proc/kallsyms again as root",
};

static void note_unnamed(struct health *health, const struct health_facts *facts, enum absence absence)
{
    AUTO_VECTOR unnamed_list objects = {0};
    uint64_t samples = 0;
    map_each(entry, &facts->samples->unnamed) {
        if (entry->second != absence)
            continue;
        const struct object *object = (const void *)entry->first; // NOLINT(performance-no-int-to-ptr)
        health->unnamed += entry->value;
        /* health_check_python explains these. */
        if (object->is_interpreted && absence == ABSENCE_NOT_CAPTURED)
            continue;
        vector_push(&objects, (struct unnamed_object){.samples = entry->value, .object = object});
        samples += entry->value;
    }
    double share = percent_of((double)samples, (double)health->samples);
    /* A rebuilt file or an ambiguous JIT map gets a note however few samples it has. */
    if (!samples ||
        (share < NOTABLE_PERCENT && absence != ABSENCE_FILE_DIFFERS && absence != ABSENCE_JIT_AMBIGUOUS))
        return;
    AUTO_OUTPUT struct output where = {0};
    append_paths(&where, &objects);
    const struct jit *jit = objects.items[0].object->jit;
    const char *advice =
        absence == ABSENCE_NO_JIT_MAP && jit && jit->runtime ? jit_runtime_advice(jit->runtime) : NULL;
    health_add_note(health, "%s sample%s (%.1f%%) in %s %s no name: %s%s%s.", GROUPED(samples),
                    PLURAL(samples), share, output_string(&where), samples == 1 ? "has" : "have",
                    absence_texts[absence], advice ? "; " : "", advice ?: "");
}

static void note_unverified(struct health *health, const struct machine *machine)
{
    AUTO_VECTOR unnamed_list objects = {0};
    vector_each(object, &machine->objects)
        if (((*object)->binary && (*object)->unverified) ||
            ((*object)->stored && (*object)->stored->unverified))
            vector_push(&objects, (struct unnamed_object){.samples = 0, .object = *object});
    if (!objects.count)
        return;
    AUTO_OUTPUT struct output where = {0};
    append_paths(&where, &objects);
    health_add_note(
        health, "Names in %s are unverified: no build id proves that these are the files that were mapped.",
        output_string(&where));
}

/*
 * node runs all interpreted functions in one builtin, unless a flag gives each function a copy of it. Even
 * then a few stacks have it, so it counts only if no JavaScript function at all has an interpreted entry.
 * Debian's node is stripped of the builtins' names, so there any unnamed code may be that builtin.
 */
static void note_hidden_javascript(struct health *health, const struct machine *machine)
{
    bool has_trampoline = false, has_named_builtin = false, has_unnamed_code = false;
    vector_each(each, &machine->functions.by_id) {
        const struct function *function = *each;
        if (function->object->jit && strstr(function->name, ":~"))
            return;
        const char *builtin =
            text_after(function->name, "Builtins_") ?: text_after(function->name, "Builtin:");
        has_trampoline |= builtin && text_equal(builtin, "InterpreterEntryTrampoline");
        has_named_builtin |= builtin != NULL;
        has_unnamed_code |= function->absence && jit_runtime_is_node(function->object->name);
    }
    if (has_trampoline || (has_unnamed_code && !has_named_builtin))
        health_add_note(
            health,
            "Interpreted JavaScript functions %s. To name them, run node with " NODE_INTERPRETER_FLAG ".",
            has_trampoline ? "are missing from the stacks, which show InterpreterEntryTrampoline instead"
                           : "may be missing from the stacks");
}

void health_check_names(struct health *health, const struct health_facts *facts)
{
    for (enum absence absence = ABSENCE_UNMAPPED; absence < ABSENCE_COUNT; absence++)
        note_unnamed(health, facts, absence);
    note_unverified(health, facts->machine);
    note_hidden_javascript(health, facts->machine);
}
