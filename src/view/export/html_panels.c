#include "view/export/html_panels.h"

#include "base/text.h"
#include "view/locks/lock_view.h"
#include "view/tasks/task_view.h"

/*
 * These bound the page's size, and the time that reading line tables takes. They were chosen by judgement. A
 * longer function keeps only the instructions near those that have samples.
 */
enum { MOST_ANNOTATED = 40, LONGEST_WHOLE_FUNCTION = 400, NEARBY_INSTRUCTIONS = 3 };

struct code_writer {
    const struct html_panels *panels;
    struct json *json;
    struct annotation annotations[MOST_ANNOTATED];
    text_list hottest_lines; /* the hottest line of each hot function, as "file.c:12"; or NULL */
};

/* Without the code and without lines, an annotation has only offsets. */
static bool is_worth_showing(const struct annotation *annotation)
{
    return annotation->lines.count ||
           (annotation->instructions.count && annotation->instructions.items[0].text);
}

static bool is_near_samples(const struct annotation *annotation, size_t index)
{
    size_t end = MIN(index + NEARBY_INSTRUCTIONS + 1, annotation->instructions.count);
    for (size_t i = subtract_saturating(index, NEARBY_INSTRUCTIONS); i < end; i++)
        if (annotation->instructions.items[i].weight.samples)
            return true;
    return false;
}

static void add_weight(struct weight weight, struct json *json)
{
    json_number(json, NULL, weight.samples);
    json_number(json, NULL, weight.period);
}

/*
 * Each is an array of its address, text, line, samples and period. Null stands for those that are left out.
 */
static void add_instructions(const struct annotation *annotation, struct json *json)
{
    bool is_whole = annotation->instructions.count <= LONGEST_WHOLE_FUNCTION, follows_gap = false;
    json_open_array(json, "instructions");
    for (size_t i = 0; i < annotation->instructions.count; i++) {
        const struct annotated_instruction *instruction = &annotation->instructions.items[i];
        bool is_shown = is_whole || is_near_samples(annotation, i);
        if (is_shown) {
            json_open_array(json, NULL);
            json_address(json, NULL, instruction->address);
            json_text(json, NULL, instruction->text);
            json_number(json, NULL, instruction->line);
            add_weight(instruction->weight, json);
            json_close_array(json);
        } else if (!follows_gap) {
            json_text(json, NULL, NULL);
        }
        follows_gap = !is_shown;
    }
    json_close_array(json);
}

/* Each is an array of its file's base name, number, text, samples and period. */
static void add_lines(const struct annotation *annotation, struct json *json)
{
    json_open_array(json, "lines");
    vector_each(line, &annotation->lines) {
        json_open_array(json, NULL);
        json_text(json, NULL, text_base_name(line->file));
        json_signed(json, NULL, line->number);
        json_text(json, NULL, line->text);
        add_weight(line->weight, json);
        json_close_array(json);
    }
    json_close_array(json);
}

static char *name_hottest_line(const struct annotation *annotation)
{
    const struct annotated_line *hottest = NULL;
    vector_each(line, &annotation->lines)
        if (line->weight.period > (hottest ? hottest->weight.period : 0))
            hottest = line;
    return hottest ? text_format("%s:%d", text_base_name(hottest->file), hottest->number) : NULL;
}

static void annotate_function(void *context, unsigned worker, size_t index)
{
    struct code_writer *writer = context;
    const struct hot_code *code = &writer->panels->code;
    annotation_build(&writer->annotations[index], code->recording->machine, &code->functions.items[index],
                     SYNTAX_ATT, writer->panels->with_source_text ? SOURCE_TEXT : OWN_LINE_NUMBERS);
}

static void add_function(struct code_writer *writer, size_t index)
{
    struct json *json = writer->json;
    const struct hot_function *hot = &writer->panels->code.functions.items[index];
    CLEANUP(annotation_free) struct annotation annotation = writer->annotations[index];
    vector_push(&writer->hottest_lines, name_hottest_line(&annotation));
    if (!is_worth_showing(&annotation))
        return;
    json_open_object(json, NULL);
    json_text(json, "symbol", hot->function->name);
    json_text(json, "dso", function_file_name(hot->function));
    json_number(json, "samples", hot->weight.samples);
    json_number(json, "period", hot->weight.period);
    json_texts(json, "notes", &annotation.notes);
    add_lines(&annotation, json);
    add_instructions(&annotation, json);
    json_close_object(json);
    sink_spill(json->sink);
}

static void add_frame_lines(const struct code_writer *writer, const struct profile *profile)
{
    json_open_object(writer->json, "frame_lines");
    vector_each(frame, &profile->frames) {
        for (size_t i = 0; i < writer->hottest_lines.count; i++) {
            const struct function *function = writer->panels->code.functions.items[i].function;
            if (!text_equal(frame->name, function->name) ||
                !text_equal(frame->dso, function_file_name(function)))
                continue;
            AUTO_FREE char *key = text_format("%td", frame - profile->frames.items);
            json_text(writer->json, key, writer->hottest_lines.items[i]);
            break;
        }
    }
    json_close_object(writer->json);
}

static void add_code(const struct html_panels *panels, const struct profile *profile, struct json *json)
{
    const struct hot_code *code = &panels->code;
    struct code_writer writer = {.panels = panels, .json = json};
    json_open_object(json, "code");
    json_text(json, "event", code->event->profile_name);
    json_bool(json, "is_precise", code->event->attr.precise_ip);
    json_bool(json, "has_source_text", panels->with_source_text);
    json_number(json, "period", code->total.period);
    json_open_array(json, "functions");
    size_t count = MIN(code->functions.count, MOST_ANNOTATED);
    workers_run(count, annotate_function, &writer);
    for (size_t i = 0; i < count; i++)
        add_function(&writer, i);
    json_close_array(json);
    json_close_object(json);
    add_frame_lines(&writer, profile);
    text_list_free(&writer.hottest_lines);
}

void html_add_panels(const struct html_panels *panels, const struct profile *profile, struct json *json)
{
    json_bool(json, "ignores_some_filters", panels->ignores_some_filters);
    if (panels->code.functions.count)
        add_code(panels, profile, json);
    if (panels->contention.locks.count)
        contention_to_page(&panels->contention, json, "locks");
    if (panels->tasks.tree.count)
        task_times_to_page(&panels->tasks, panels->with_command_lines, json, "tasks");
}
