#include "view/profile/annotate.h"

#include "base/text.h"
#include "view/output/table.h"

#include <inttypes.h>

enum { HOT_LINES = 10, SHARE_WIDTH = 8, ADDRESS_WIDTH = 12, LABEL_WIDTH = 6, COMMENT_COLUMN = 54 };

static const char *file_of(const struct annotated_line *line, const struct annotate_style *style)
{
    return style->full_paths ? line->file : text_base_name(line->file);
}

static int heaviest_line_first(const void *left, const void *right)
{
    const struct annotated_line *a = left, *b = right;
    int order = COMPARE(b->weight.period, a->weight.period);
    return order ?: strcmp(a->file, b->file) ?: COMPARE(a->number, b->number);
}

static void list_hot_lines(struct table *table, const struct annotation *annotation,
                           const struct annotate_style *style, size_t most)
{
    double whole = (double)annotation->weight.period;
    AUTO_VECTOR VECTOR(struct annotated_line) lines = {0};
    vector_append(&lines, annotation->lines.items, annotation->lines.count);
    vector_sort(&lines, heaviest_line_first);
    TABLE_COLUMNS(table, {.key = "percent", .title = "Share"}, {.key = "samples", .title = "Samples"},
                  {.key = "file", .title = NULL}, {.key = "line", .title = NULL},
                  {.key = NULL, .title = "Line"}, {.key = "text", .title = "Source"});
    for (const struct annotated_line *line = lines.items;
         line < lines.items + MIN(lines.count, most) && (line->weight.samples || line->weight.period);
         line++) {
        table_share(table, (double)line->weight.period, whole);
        table_count(table, line->weight.samples);
        table_text(table, line->file);
        table_count(table, (uint64_t)line->number);
        table_format(table, "%s:%d", file_of(line, style), line->number);
        table_text(table, line->text);
    }
}

bool annotate_print_hot_lines(const struct annotation *annotation, const struct annotate_style *style,
                              struct sink *sink)
{
    AUTO_TABLE struct table lines = {0};
    list_hot_lines(&lines, annotation, style, style->names_lines ? SIZE_MAX : HOT_LINES);
    if (table_rows(&lines))
        table_print(&lines, sink, sink->columns);
    return table_rows(&lines);
}

char *annotate_title(const struct hot_function *function, uint64_t total, const struct event *event)
{
    return text_format("%s (%s): %s sample%s, %.2f%% of %s", function->function->name,
                       function_file_name(function->function), GROUPED(function->weight.samples),
                       PLURAL(function->weight.samples),
                       percent_of((double)function->weight.period, (double)total),
                       event->profile_name ?: event->name);
}

static void write_share(uint64_t part, uint64_t whole, struct output *out)
{
    if (part)
        output_percent(out, percent_of((double)part, (double)whole), SHARE_WIDTH);
    else
        output_repeat(out, ' ', SHARE_WIDTH);
}

static void write_shares(const struct annotation *annotation, uint64_t self, uint64_t calls,
                         const struct annotate_style *style, struct output *out)
{
    write_share(self, annotation->weight.period, out);
    if (style->whole_of_calls)
        write_share(calls, style->whole_of_calls, out);
}

void annotate_write_heading(const struct annotate_style *style, struct output *out)
{
    output_format(out, "%*s", SHARE_WIDTH, "Self");
    if (style->whole_of_calls)
        output_format(out, "%*s  (Self is of this function; Callees is of all samples)", SHARE_WIDTH,
                      "Callees");
    else
        output_text(out, "  (of this function)");
}

static char arrow_of(const struct annotated_instruction *instruction)
{
    if (instruction->jumps_to)
        return instruction->target > instruction->address ? 'v' : '^';
    if (instruction->flow == FLOW_RETURN)
        return '<';
    return instruction->target || instruction->flow == FLOW_INDIRECT_CALL ? '>' : ' ';
}

static void write_with_labels(const struct annotation *annotation,
                              const struct annotated_instruction *instruction, struct output *out)
{
    if (instruction->is_jump_target || !instruction->text)
        output_format(out, " %*" PRIx64 ":", LABEL_WIDTH - 1, instruction->address - annotation->start);
    else
        output_repeat(out, ' ', LABEL_WIDTH + 1);
    if (!instruction->text)
        return;
    output_format(out, " %c ", arrow_of(instruction));
    /* The target is a jump's last operand. */
    const char *operand = instruction->jumps_to ? strrchr(instruction->text, ' ') : NULL;
    output_printable_part(out, instruction->text,
                          operand ? (size_t)(operand - instruction->text) : strlen(instruction->text));
    if (operand)
        output_format(out, " %" PRIx64, instruction->target - annotation->start);
}

static void write_line_name(const struct annotated_line *line, const struct annotate_style *style,
                            struct output *out)
{
    output_printable(out, file_of(line, style));
    output_format(out, ":%d", line->number);
}

void annotate_write_instruction(const struct annotation *annotation,
                                const struct annotated_instruction *instruction, bool names_line,
                                const struct annotate_style *style, struct output *out)
{
    size_t start = out->size;
    write_shares(annotation, instruction->weight.period, instruction->calls.period, style, out);
    if (style->labels_jumps) {
        write_with_labels(annotation, instruction, out);
    } else {
        output_hex(out, instruction->address, ADDRESS_WIDTH);
        output_text(out, ":  ");
        output_printable(out, instruction->text ?: "");
    }
    if (instruction->line && (names_line || (style->names_lines && instruction->weight.samples))) {
        output_repeat(out, ' ', subtract_saturating(start + COMMENT_COLUMN, out->size));
        output_text(out, "  // ");
        write_line_name(&annotation->lines.items[instruction->line - 1], style, out);
    }
}

void annotate_write_source_line(const struct annotation *annotation, const struct annotated_line *line,
                                const struct annotate_style *style, struct output *out)
{
    bool stands_alone = !annotation->instructions.count;
    write_shares(annotation, stands_alone ? line->weight.period : 0, stands_alone ? line->calls.period : 0,
                 style, out);
    output_text(out, "  ");
    write_line_name(line, style, out);
    output_text(out, "  ");
    output_printable(out, line->text ?: "");
}

static void end_line(struct sink *sink)
{
    sink_style(sink, STYLE_PLAIN);
    output_char(&sink->out, '\n');
    sink_spill(sink);
}

void annotate_print(const struct hot_code *code, const struct hot_function *function,
                    const struct annotate_style *style, struct sink *sink)
{
    CLEANUP(annotation_free) struct annotation annotation;
    annotation_build(&annotation, code->recording->machine, function, style->syntax, SOURCE_TEXT);
    AUTO_FREE char *title = annotate_title(function, code->total.period, code->event);
    sink_heading(sink, title);
    vector_each(note, &annotation.notes)
        sink_paragraph(sink, "", *note);
    if (!code->event->attr.precise_ip)
        sink_paragraph(sink, "",
                       "Shares are of this function. A sample usually lands just after the instruction that "
                       "took the time.");
    output_char(&sink->out, '\n');
    if (annotate_print_hot_lines(&annotation, style, sink))
        output_char(&sink->out, '\n');
    size_t shown_line = 0;
    vector_each(instruction, &annotation.instructions) {
        if (instruction->line && instruction->line != shown_line) {
            shown_line = instruction->line;
            sink_style(sink, STYLE_DIM);
            annotate_write_source_line(&annotation, &annotation.lines.items[shown_line - 1], style,
                                       &sink->out);
            end_line(sink);
        }
        sink_style(sink, style_of_share(percent_of((double)instruction->weight.period,
                                                   (double)annotation.weight.period)));
        annotate_write_instruction(&annotation, instruction, false, style, &sink->out);
        end_line(sink);
    }
    output_char(&sink->out, '\n');
}

void annotate_to_json(const struct hot_code *code, const struct hot_function *function,
                      const struct annotate_style *style, struct json *json)
{
    CLEANUP(annotation_free) struct annotation annotation;
    annotation_build(&annotation, code->recording->machine, function, style->syntax, SOURCE_TEXT);
    AUTO_TABLE struct table lines = {0};
    list_hot_lines(&lines, &annotation, style, SIZE_MAX);
    json_open_object(json, NULL);
    json_text(json, "symbol", function->function->name);
    json_text(json, "dso", function_file_name(function->function));
    json_number(json, "samples", function->weight.samples);
    table_to_json(&lines, json, "lines");
    json_open_array(json, "instructions");
    vector_each(instruction, &annotation.instructions) {
        json_open_object(json, NULL);
        json_address(json, "address", instruction->address);
        json_text(json, "text", instruction->text);
        json_number(json, "samples", instruction->weight.samples);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}
