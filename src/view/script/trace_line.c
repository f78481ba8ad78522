#include "view/script/trace_line.h"

#include "base/text.h"
#include "view/output/json.h"
#include "view/script/trace_words.h"

enum {
    CODE_FIELDS = FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO,
    INSTRUCTION_FIELDS = FIELD_INSN | FIELD_INSNLEN | FIELD_DISASM,
    MOST_TEXTS = 1 << 18, /* an arbitrary limit: with more, the cache of texts is emptied */
                          /* The widths of perf's columns. */
    FLAGS_WIDTH = 21,
    FILE_WIDTH = 50,
    INDENT = 4,
};

/* perf names a synthesized event with the modifiers of the traced event, as in "branches:uH". */
static char *synthetic_name(const struct perf_event_attr *attr, enum synthetic kind)
{
    static const char *const names[SYNTHETIC_COUNT] = {"instructions", "branches", "transactions", "ptwrite",
                                                       "cbr"};
    bool has_levels = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    bool has_sides = attr->exclude_host || attr->exclude_guest == has_levels;
    bool shown[] = {has_levels && !attr->exclude_kernel, has_levels && !attr->exclude_user,
                    has_levels && !attr->exclude_hv, has_sides && !attr->exclude_host,
                    has_sides && !attr->exclude_guest};
    char modifiers[COUNT_OF(shown) + 1] = "";
    for (size_t i = 0; kind <= SYNTHETIC_BRANCHES && i < COUNT_OF(shown); i++)
        modifiers[strlen(modifiers)] = shown[i] ? "kuhHG"[i] : 0;
    return text_format("%s%s%s", names[kind], *modifiers ? ":" : "", modifiers);
}

static unsigned fields_of(const struct trace_layout *layout, enum synthetic kind)
{
    const struct pt_trace *trace = layout->synthesis.trace;
    unsigned missing = (trace->info.per_cpu ? 0 : FIELD_CPU) | (kind >= SYNTHETIC_WRITE ? FIELD_PERIOD : 0) |
                       (trace->timing && trace->event->time_offset ? 0 : FIELD_TIME) |
                       (kind == SYNTHETIC_BRANCHES ? 0 : FIELD_CALLINDENT);
    /* As in perf, any -F leaves out a branch's target unless it names addr. */
    bool is_changed = layout->options->fields.classes[CLASS_HARDWARE].added ||
                      layout->options->fields.classes[CLASS_HARDWARE].removed;
    unsigned defaults = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_PERIOD | FIELD_EVENT |
                        FIELD_SYNTH | CODE_FIELDS |
                        (kind == SYNTHETIC_BRANCHES && !is_changed ? FIELD_ADDR : 0);
    return field_choice_apply(&layout->options->fields, CLASS_HARDWARE, defaults) & ~missing;
}

void trace_layout_init(struct trace_layout *layout, struct pt_trace *trace,
                       const struct script_options *options, const struct itrace_options *itrace)
{
    *layout = (struct trace_layout){.synthesis = {.trace = trace, .itrace = itrace}, .options = options};
    bool shown[SYNTHETIC_COUNT] = {itrace->instructions, itrace->branches || itrace->calls || itrace->returns,
                                   itrace->transactions, itrace->writes, itrace->frequencies};
    for (enum synthetic kind = 0; kind < SYNTHETIC_COUNT; kind++) {
        layout->synthesis.events[kind].name = synthetic_name(&trace->event->attr, kind);
        layout->fields[kind] = fields_of(layout, kind);
        layout->name_width =
            MAX(layout->name_width, shown[kind] ? (unsigned)strlen(layout->synthesis.events[kind].name) : 0);
    }
    layout->synthesis.needs_stacks =
        (itrace->stacks && !options->hide_stacks) || layout->fields[SYNTHETIC_BRANCHES] & FIELD_CALLINDENT;
    layout->synthesis.needs_cpu_mode = layout->fields[SYNTHETIC_BRANCHES] & FIELD_MISC;
}

void trace_layout_free(struct trace_layout *layout)
{
    for (enum synthetic kind = 0; kind < SYNTHETIC_COUNT; kind++)
        free(layout->synthesis.events[kind].name);
}

struct trace_printer *trace_printer_new(const struct trace_layout *layout, const struct script_plan *plan)
{
    struct trace_printer *printer = NEW(struct trace_printer);
    *printer = (struct trace_printer){.layout = layout, .script = script_printer_new(plan)};
    printer->lister =
        (struct trace_lister){.synthesis = &layout->synthesis, .samples = &printer->script->lister};
    printer->script->name_width = MAX(printer->script->name_width, layout->name_width);
    return printer;
}

void trace_printer_free(struct trace_printer *printer)
{
    if (!printer)
        return;
    script_printer_free(printer->script);
    trace_lister_free(&printer->lister);
    output_free(&printer->start);
    map_free(&printer->texts);
    arena_free(&printer->arena);
    free(printer);
}

/* Most lines begin as the one before did, so this text is kept until the lister's sample changes. */
static void prepare_start(struct trace_printer *printer, const struct synthetic_sample *line)
{
    struct script_printer *script = printer->script;
    const struct sample *sample = &printer->lister.sample;
    unsigned fields = printer->layout->fields[line->kind];
    printer->lister.sample_changed = false;
    SWAP(script->out, printer->start);
    script->out.size = 0;
    output_room(&script->out, SHORT_COPY);
    script_print_start(script, fields, sample, trace_lister_has_stack(&printer->lister, line));
    script_print_event(script, fields, sample->period, sample->event->name);
    SWAP(script->out, printer->start);
}

enum text_use { AS_CODE, AS_INSTRUCTION };

static const struct prepared *make_text(struct trace_printer *printer, unsigned fields,
                                        const struct pt_block *block, unsigned index, uint64_t address,
                                        enum text_use use)
{
    struct output *out = &printer->script->out;
    size_t start = out->size;
    if (use == AS_CODE)
        script_print_code(printer->script, fields, address,
                          trace_lister_locate(&printer->lister, block, index, address));
    else
        trace_words_instruction(fields, block ? block_instruction(block, index) : (struct bytes){0}, address,
                                out);
    size_t size = out->size - start;
    /* prepared_put may read SHORT_COPY bytes. */
    char *kept = arena_new(&printer->arena, MAX(size, SHORT_COPY));
    memcpy(kept, output_string(out) + start, size);
    struct prepared text = {.text = kept, .size = (uint32_t)size};
    out->size = start;
    return arena_copy(&printer->arena, &text, sizeof text);
}

/*
 * Prints an address or an instruction. Every kind of sample has the same fields for these, so the text is
 * cached by address and block alone.
 */
ALWAYS_INLINE void put_text(struct trace_printer *printer, unsigned fields, const struct pt_block *block,
                            unsigned index, uint64_t address, enum text_use use)
{
    const struct prepared *text = map_get_pointer(&printer->texts, address, (uintptr_t)block + use);
    if (UNLIKELY(!text)) {
        text = make_text(printer, fields, block, index, address, use);
        map_put(&printer->texts, address, (uintptr_t)block + use)->pointer = (void *)text;
    }
    prepared_put(&printer->script->out, *text);
}

static void put_branch_name(const struct synthetic_sample *line, struct output *out)
{
    if (line->kind <= SYNTHETIC_BRANCHES && line->index == line->event->last)
        trace_words_branch(line->event, out);
    else if (line->kind == SYNTHETIC_TRANSACTIONS && line->event->to == TRANSACTION_ABORT)
        output_text(out, "tx abrt");
}

static void put_flags(const struct synthetic_sample *line, struct output *out)
{
    output_text(out, "  ");
    size_t start = out->size;
    put_branch_name(line, out);
    const char *mark = line->event->flags & PT_IN_TRANSACTION ? "(x) " : " ";
    output_repeat(out, ' ', subtract_saturating(FLAGS_WIDTH + 1, out->size - start + strlen(mark)));
    output_text(out, mark);
}

/*
 * Prints the callindent column: the function that is entered or left, indented by the depth of the stack.
 */
static void put_indented(struct trace_printer *printer, unsigned fields, const struct pt_event *event)
{
    struct output *out = &printer->script->out;
    bool enters = itrace_wants_branch(&(struct itrace_options){.calls = true}, event);
    bool leaves = itrace_wants_branch(&(struct itrace_options){.returns = true}, event) && event->block;
    const struct pt_block *named = NULL;
    if (leaves)
        named = event->block;
    else if (enters || event->flags & PT_BEGINS)
        named = event->target;
    if (fields & FIELD_DSO && !(fields & (FIELD_IP | FIELD_ADDR))) {
        size_t start = out->size;
        output_char(out, '(');
        output_printable(out, trace_lister_locate(&printer->lister, event->block, 0, 0).object->path);
        output_repeat(out, ' ', subtract_saturating(FILE_WIDTH + 1, out->size - start));
        output_text(out, ")\t");
    }
    size_t start = out->size,
           depth = subtract_saturating(printer->lister.thread->frames.count, leaves || !enters);
    if (named || enters) {
        output_repeat(out, ' ', INDENT * depth);
        const char *untraced = event->branch == BRANCH_SYSCALL ? "[syscall]" : "[interrupt]";
        output_printable(out, named ? named->function->name : untraced);
    }
    size_t width = out->size - start;
    /* The column's width follows the text in coarse steps, so that the next column seldom moves. */
    if (width > printer->indent_width || width + 64 < printer->indent_width)
        printer->indent_width = round_up(width + INDENT, 32);
    output_repeat(out, ' ',
                  fields & (FIELD_IP | FIELD_ADDR | INSTRUCTION_FIELDS) ? printer->indent_width - width : 0);
}

static void members_to_json(struct trace_printer *printer, const struct synthetic_sample *line,
                            struct json *json)
{
    const struct pt_event *event = line->event;
    struct output *scratch = &printer->script->scratch;
    script_sample_members(printer->script, &printer->lister.sample,
                          trace_lister_fill_stack(&printer->lister, line), json);
    if (line->kind == SYNTHETIC_BRANCHES) {
        trace_words_branch(event, scratch);
        json_text(json, "branch", output_string(scratch));
        json_address(json, "to", event->to);
        json_text(json, "to_symbol", event->target ? event->target->function->name : NULL);
    } else if (line->kind == SYNTHETIC_INSTRUCTIONS) {
        block_disassemble(block_instruction(event->block, line->index), line->address, scratch);
        json_text(json, "instruction", output_string(scratch));
    } else if (line->kind == SYNTHETIC_TRANSACTIONS) {
        static const char *const changes[] = {"begin", "commit", "abort"};
        json_text(json, "transaction", changes[event->to]);
    } else if (line->kind == SYNTHETIC_WRITE) {
        json_address(json, "payload", event->to);
    } else {
        json_number(json, "ratio", event->to);
    }
    scratch->size = 0;
}

static void error_to_json(const struct pt_slice *slice, const struct pt_event *event, struct json *json)
{
    json_signed(json, "pid", slice->pid);
    json_signed(json, "tid", slice->tid);
    if (slice->cpu != NO_CPU)
        json_signed(json, "cpu", slice->cpu);
    json_number(json, "time", event->time);
    json_text(json, "event", "error");
    json_address(json, "address", event->ip);
    json_text(json, "error", pt_error_text(event->to));
}

/* `slice` is given for an error, and is NULL for a sample. */
static void put_json(struct trace_printer *printer, const struct synthetic_sample *line,
                     const struct pt_slice *slice)
{
    struct sink sink = {.out = printer->script->out, .descriptor = -1};
    struct json json = {.sink = &sink, .needs_comma = true};
    json_open_object(&json, NULL);
    if (slice)
        error_to_json(slice, line->event, &json);
    else
        members_to_json(printer, line, &json);
    json_close_object(&json);
    printer->script->out = sink.out;
}

static void put_rare_fields(struct trace_printer *printer, unsigned fields,
                            const struct synthetic_sample *line)
{
    struct output *out = &printer->script->out;
    if (fields & FIELD_FLAGS)
        put_flags(line, out);
    if (fields & FIELD_CALLINDENT)
        put_indented(printer, fields, line->event);
    if (fields & FIELD_SYNTH && line->kind >= SYNTHETIC_WRITE)
        trace_words_payload(printer->layout->synthesis.trace, line->event, out);
    if (fields & FIELD_ADDR && line->kind != SYNTHETIC_BRANCHES) {
        bool branches = line->event->kind == PT_BRANCH && line->index == line->event->last;
        put_text(printer, fields, branches ? line->event->target : NULL, 0, branches ? line->event->to : 0,
                 AS_CODE);
    }
}

static void put_line(void *context, const struct synthetic_sample *line)
{
    struct trace_printer *printer = context;
    struct script_printer *script = printer->script;
    const struct pt_event *event = line->event;
    unsigned fields = printer->layout->fields[line->kind];
    if (UNLIKELY(script->options->json))
        return put_json(printer, line, NULL);
    if (printer->lister.sample_changed)
        prepare_start(printer, line);
    prepared_put(&script->out,
                 (struct prepared){.text = printer->start.data, .size = (uint32_t)printer->start.size});
    if (line->kind != SYNTHETIC_BRANCHES || fields & (FIELD_FLAGS | FIELD_CALLINDENT))
        put_rare_fields(printer, fields, line);
    if (fields & FIELD_IP && trace_lister_has_stack(&printer->lister, line)) {
        script_print_stack(script, fields, trace_lister_fill_stack(&printer->lister, line));
    } else if (fields & FIELD_IP) {
        output_char(&script->out, ' ');
        put_text(printer, fields, event->block, line->index, line->address, AS_CODE);
    }
    if (line->kind == SYNTHETIC_BRANCHES && fields & FIELD_ADDR) {
        output_bytes(&script->out, " => ", 4);
        put_text(printer, fields, event->target, 0, event->to, AS_CODE);
    }
    if (UNLIKELY(fields & FIELD_SRCLINE) && !trace_lister_has_stack(&printer->lister, line)) {
        output_text(&script->out, "\n  ");
        output_printable(&script->out, namer_source_line(&script->lister.namer,
                                                         trace_lister_locate(&printer->lister, event->block,
                                                                             line->index, line->address)));
    }
    if (fields & INSTRUCTION_FIELDS)
        put_text(printer, fields, event->count ? event->block : NULL, line->index, line->address,
                 AS_INSTRUCTION);
    output_char(&script->out, '\n');
}

static void put_error(void *context, const struct pt_slice *slice, const struct pt_event *event)
{
    struct trace_printer *printer = context;
    const struct script_options *options = printer->script->options;
    if (options->json)
        put_json(printer, &(struct synthetic_sample){.event = event}, slice);
    else
        trace_words_error(slice, event,
                          printer->layout->synthesis.trace->event->time_offset ? event->time : 0,
                          &printer->script->out);
}

void trace_print_slice(struct trace_printer *printer, const struct pt_slice *slice,
                       struct listing_state state)
{
    if (printer->texts.count > MOST_TEXTS) {
        map_free(&printer->texts);
        arena_free(&printer->arena);
    }
    trace_lister_take(&printer->lister, slice, state, put_line, put_error, printer);
}
