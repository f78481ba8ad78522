/* Builds the annotation of one hot function: its instructions and source lines, with their weights. */
#include "analysis/profile/hot_code.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"
#include "binary/code.h"
#include "binary/decoders/operand_names.h"
#include "binary/demangle.h"
#include "model/tasks/object_file.h"

#include <fcntl.h>

struct source_file {
    struct bytes contents;
    VECTOR(struct bytes) lines;
};

struct annotating {
    struct annotation *annotation;
    struct machine *machine;
    enum syntax syntax;
    function_code code; /* It ends at the first bytes that are not an instruction. */
    struct binary *binary;
    bool skips_text, skips_lines;
    struct map line_numbers, files;
    struct output text;
};

/* A source file that changed after the recording no longer has the lines that were compiled. */
static struct source_file *read_source(struct annotating *state, const char *path)
{
    const struct origin *origin = &state->machine->origin;
    struct source_file *file = NEW(struct source_file);
    struct stat status;
    AUTO_CLOSE int descriptor = file_open_regular(AT_FDCWD, path, 0, &status);
    if (descriptor >= 0 && nanoseconds_of(status.st_mtim) > origin->finished_at)
        vector_push(&state->annotation->notes,
                    text_format("%s was changed after the recording, so its text is not shown.", path));
    else if (descriptor >= 0)
        file_map(descriptor, (size_t)status.st_size, &file->contents);
    for (struct bytes rest = file->contents, line; text_next_line(&rest, &line);)
        vector_push(&file->lines, line);
    return file;
}

static const char *source_text(struct annotating *state, const char *path, int number)
{
    if (state->skips_text)
        return NULL;
    struct digest key = digest_of(path, strlen(path));
    struct map_entry *entry = map_put(&state->files, key.low, key.high);
    const struct source_file *file = entry->pointer = entry->pointer ?: read_source(state, path);
    if (number < 1 || (size_t)number > file->lines.count)
        return NULL;
    struct bytes line = file->lines.items[number - 1];
    text_skip_blanks(&line);
    char *text = arena_text(&state->annotation->texts, (const char *)line.data, line.size);
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return text;
}

static size_t line_at(struct annotating *state, struct location location)
{
    struct source_line line;
    if (state->skips_lines || !location_source_line(state->machine, location, &line))
        return 0;
    AUTO_FREE char *path = source_line_path(&line);
    struct map_entry *entry =
        map_put(&state->line_numbers, digest_of(path, strlen(path)).low, (uint64_t)line.line);
    if (!entry->value) {
        const char *kept = arena_text(&state->annotation->texts, path, strlen(path));
        vector_push(&state->annotation->lines,
                    (struct annotated_line){
                        .file = kept, .number = line.line, .text = source_text(state, kept, line.line)});
        entry->value = state->annotation->lines.count;
    }
    return entry->value;
}

/* Disassembles the instruction at `described->address`. Returns its size, or 0 if it cannot be decoded. */
static size_t describe(struct annotating *state, const struct symbol *within,
                       struct annotated_instruction *described)
{
    struct instruction instruction;
    state->text.size = 0;
    if (!code_format(binary_image(state->binary), described->address, state->syntax, &instruction,
                     &state->text))
        return 0;
    const struct symbol *target =
        instruction.target ? binary_function_at(state->binary, instruction.target) : NULL;
    const struct step *step = code_step_at(&state->code, described->address);
    if (target && (target != within || instruction.flow == FLOW_CALL) && *target->name) {
        output_text(&state->text, " <");
        demangle(target->name, &state->text);
        output_char(&state->text, '>');
    } else if (step) {
        operand_name_write(state->binary, &state->code, step, &state->text);
    }
    described->text = arena_text(&state->annotation->texts, state->text.data, state->text.size);
    described->flow = instruction.flow;
    described->target = instruction.target;
    return instruction.size;
}

static const char *why_no_instructions(const struct binary *binary)
{
    if (!binary)
        return "The code is not available (a missing or changed file, JIT code, or a kernel without "
               "--vmlinux): only offsets are shown.";
    uint16_t machine = binary_image(binary)->header.e_machine;
    if (machine != EM_X86_64 && machine != EM_AARCH64)
        return "Only x86-64 and arm64 are disassembled.";
    if (code_can_format(machine))
        return NULL;
    return machine == EM_X86_64 ? "This build has no disassembler for x86-64: it needs Zydis."
                                : "This build has no disassembler for arm64: it needs Capstone.";
}

static void add_to_line(struct annotation *annotation, size_t line, const struct hot_spot *spot)
{
    if (!line)
        return;
    weight_add(&annotation->lines.items[line - 1].weight, spot->weight);
    calls_made_add(&annotation->lines.items[line - 1].calls, spot->calls);
}

static void link_jumps(struct annotation *annotation)
{
    vector_each(jump, &annotation->instructions) {
        if (jump->flow != FLOW_JUMP && jump->flow != FLOW_CONDITIONAL)
            continue;
        struct annotated_instruction *target = vector_floor(&annotation->instructions, address, jump->target);
        if (!target || target->address != jump->target)
            continue;
        target->is_jump_target = true;
        jump->jumps_to = (size_t)(target - annotation->instructions.items) + 1;
    }
}

static void list_instructions(struct annotating *state, const struct hot_function *function, uint64_t start)
{
    struct annotation *annotation = state->annotation;
    const char *obstacle = why_no_instructions(state->binary);
    const struct symbol *symbol = obstacle ? NULL : binary_function_at(state->binary, start);
    const struct hot_spot *spot = function->spots.items, *end = spot + function->spots.count;
    if (obstacle)
        vector_push(&annotation->notes, text_copy(obstacle));
    /* A damaged symbol may claim more code than the file holds. */
    uint64_t size =
        symbol ? MIN(symbol->size, elf_image_bytes_at(binary_image(state->binary), start).size) : 0;
    annotation->start = start;
    if (size)
        code_add_range(&state->code, binary_image(state->binary), start, start + size);
    code_finish(&state->code);
    for (uint64_t offset = 0; offset < size || spot < end;) {
        if (offset >= size)
            offset = spot->offset;
        struct location location = {.object = function->start.object,
                                    .offset = function->start.offset + offset};
        struct annotated_instruction instruction = {.address = start + offset,
                                                    .line = line_at(state, location)};
        offset += MAX(obstacle ? 0 : describe(state, symbol, &instruction), 1);
        for (; spot < end && spot->offset < offset; spot++) {
            weight_add(&instruction.weight, spot->weight);
            calls_made_add(&instruction.calls, spot->calls);
            add_to_line(annotation, instruction.line, spot);
        }
        vector_push(&annotation->instructions, instruction);
    }
    link_jumps(annotation);
}

/*
 * A function of a language runtime has no fixed machine code to show, so the offsets of its spots stand for
 * source lines.
 */
static void list_runtime_lines(struct annotating *state, const struct hot_function *function)
{
    struct annotation *annotation = state->annotation;
    vector_each(spot, &function->spots) {
        size_t line = line_at(state, (struct location){.object = function->start.object,
                                                       .offset = function->start.offset + spot->offset});
        add_to_line(annotation, line, spot);
        if (!spot->offset)
            vector_push(&annotation->notes,
                        text_copy("Line 0 stands for samples whose line the runtime does not record."));
    }
}

void annotation_build(struct annotation *annotation, struct machine *machine,
                      const struct hot_function *function, enum syntax syntax, enum source_detail detail)
{
    uint64_t start = 0;
    *annotation = (struct annotation){.weight = function->weight};
    struct annotating state = {.annotation = annotation,
                               .machine = machine,
                               .syntax = syntax,
                               .binary = location_binary(&machine->origin, function->start, &start)};
    state.skips_text = detail == OWN_LINE_NUMBERS;
    state.skips_lines =
        detail == OWN_LINE_NUMBERS && state.binary && binary_has_system_debug_file(state.binary);
    if (function->start.object->kind == OBJECT_RUNTIME)
        list_runtime_lines(&state, function);
    else
        list_instructions(&state, function, state.binary ? start : 0);
    if (state.skips_lines)
        vector_push(&annotation->notes, text_copy("Its lines are in a debug package, which --source reads."));
    else if (state.binary && !annotation->lines.count)
        vector_push(&annotation->notes,
                    text_copy("There is no line information: build with -g, or install the debug package."));
    map_each(entry, &state.files) {
        struct source_file *file = entry->pointer;
        file_unmap(&file->contents);
        vector_free(&file->lines);
        free(file);
    }
    vector_free(&state.code);
    map_free(&state.files);
    map_free(&state.line_numbers);
    output_free(&state.text);
}

void annotation_free(struct annotation *annotation)
{
    vector_free(&annotation->instructions);
    vector_free(&annotation->lines);
    text_list_free(&annotation->notes);
    arena_free(&annotation->texts);
}
