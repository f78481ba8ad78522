#include "view/profile/annotate.h"

#include "base/text.h"
#include "view/output/table.h"

enum { HOT_LINES = 10, SHARE_WIDTH = 8 };

static int heaviest_line_first(const void *left, const void *right)
{
    const struct annotated_line *a = left, *b = right;
    return COMPARE(b->weight.period, a->weight.period) ?: strcmp(a->file, b->file) ?: COMPARE(a->number, b->number);
}

static void list_hot_lines(struct table *table, const struct annotation *annotation, double whole,
                           size_t most)
{
    AUTO_VECTOR VECTOR(struct annotated_line) lines = {0};
    vector_append(&lines, annotation->lines.items, annotation->lines.count);
    vector_sort(&lines, heaviest_line_first);
    TABLE_COLUMNS(table, {.key = "percent", .title = "Share"}, {.key = "samples", .title = "Samples"},
                  {.key = "file", .title = NULL}, {.key = "line", .title = NULL},
                  {.key = NULL, .title = "Line"}, {.key = "text", .title = "Source"});
    for (const struct annotated_line *line = lines.items;
         line < lines.items + MIN(lines.count, most) && line->weight.samples; line++) {
        table_share(table, (double)line->weight.period, whole);
        table_count(table, line->weight.samples);
        table_text(table, line->file);
        table_count(table, (uint64_t)line->number);
        table_format(table, "%s:%d", text_base_name(line->file), line->number);
        table_text(table, line->text);
    }
}

static void print_instruction(const struct annotated_instruction *instruction, double whole,
                              struct sink *sink)
{
    double share = percent_of((double)instruction->weight.period, whole);
    sink_style(sink, style_of_share(share));
    if (instruction->weight.samples)
        output_percent(&sink->out, share, SHARE_WIDTH);
    else
        output_repeat(&sink->out, ' ', SHARE_WIDTH);
    output_hex(&sink->out, instruction->address, 12);
    output_text(&sink->out, ":  ");
    output_printable(&sink->out, instruction->text ?: "");
    sink_style(sink, STYLE_PLAIN);
    output_char(&sink->out, '\n');
    sink_spill(sink);
}

static void print_source_line(const struct annotated_line *line, struct sink *sink)
{
    sink_style(sink, STYLE_DIM);
    output_repeat(&sink->out, ' ', SHARE_WIDTH + 2);
    output_printable(&sink->out, text_base_name(line->file));
    output_format(&sink->out, ":%d  ", line->number);
    output_printable(&sink->out, line->text ?: "");
    sink_style(sink, STYLE_PLAIN);
    output_char(&sink->out, '\n');
}

void annotate_print(const struct hot_code *code, const struct hot_function *function, struct sink *sink)
{
    CLEANUP(annotation_free) struct annotation annotation;
    annotation_build(&annotation, code, function);
    double whole = (double)function->weight.period;
    AUTO_FREE char *title =
        text_format("%s (%s): %s sample%s, %.2f%% of %s", function->function->name,
                    function_file_name(function->function), GROUPED(function->weight.samples),
                    PLURAL(function->weight.samples), percent_of(whole, (double)code->total.period),
                    code->event->profile_name);
    sink_heading(sink, title);
    vector_each(note, &annotation.notes)
        sink_paragraph(sink, "", *note);
    if (!code->event->attr.precise_ip)
        sink_paragraph(sink, "",
                       "Shares are of this function. A sample usually lands just after the instruction that "
                       "took the time.");
    AUTO_TABLE struct table lines = {0};
    list_hot_lines(&lines, &annotation, whole, HOT_LINES);
    output_char(&sink->out, '\n');
    if (table_rows(&lines)) {
        table_print(&lines, sink, sink->columns);
        output_char(&sink->out, '\n');
    }
    size_t shown_line = 0;
    vector_each(instruction, &annotation.instructions) {
        if (instruction->line && instruction->line != shown_line)
            print_source_line(&annotation.lines.items[(shown_line = instruction->line) - 1], sink);
        print_instruction(instruction, whole, sink);
    }
    output_char(&sink->out, '\n');
}

void annotate_to_json(const struct hot_code *code, const struct hot_function *function, struct json *json)
{
    CLEANUP(annotation_free) struct annotation annotation;
    annotation_build(&annotation, code, function);
    AUTO_TABLE struct table lines = {0};
    list_hot_lines(&lines, &annotation, (double)function->weight.period, SIZE_MAX);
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
