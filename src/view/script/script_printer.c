#include "view/script/script_printer.h"

#include "base/text.h"
#include "view/export/folded.h"

static enum sample_detail detail_for(const struct script_options *options, unsigned fields,
                                     const struct event *event)
{
    if (options->json || (fields & FIELD_IP && !options->hide_stacks && attr_has_stacks(&event->attr)))
        return SAMPLE_STACK;
    return fields & FIELD_SYM ? SAMPLE_FUNCTION : SAMPLE_ADDRESS;
}

void script_plan_init(struct script_plan *plan, struct recording *recording,
                      const struct script_options *options)
{
    const struct events *events = &recording->file.events;
    *plan = (struct script_plan){.recording = recording,
                                 .options = options,
                                 .fields = memory_new(events->list.count, sizeof *plan->fields),
                                 .details = memory_new(events->list.count, sizeof *plan->details)};
    for (size_t i = 0; i < events->list.count; i++) {
        plan->fields[i] = field_choice_for(&options->fields, &events->list.items[i]->attr);
        plan->details[i] = detail_for(options, plan->fields[i], events->list.items[i]);
    }
}

void script_plan_free(struct script_plan *plan)
{
    free(plan->fields);
    free(plan->details);
}

struct script_printer *script_printer_new(const struct script_plan *plan)
{
    const struct script_options *options = plan->options;
    struct recording *recording = plan->recording;
    struct script_printer *printer = NEW(struct script_printer);
    *printer = (struct script_printer){.options = options, .fields = plan->fields};
    sample_lister_init(&printer->lister, recording,
                       (struct listing_options){.filter = options->filter,
                                                .details = plan->details,
                                                .side_band_types = options->shown_records,
                                                .no_inlines = options->no_inlines});
    vector_each(event, &recording->file.events.list)
        printer->name_width = MAX(printer->name_width, (unsigned)strlen((*event)->name));
    return printer;
}

void script_printer_free(struct script_printer *printer)
{
    if (!printer)
        return;
    sample_lister_free(&printer->lister);
    output_free(&printer->out);
    output_free(&printer->scratch);
    vector_free(&printer->functions);
    map_free(&printer->prepared_texts);
    map_free(&printer->caller_texts);
    output_free(&printer->callers);
    for (size_t i = 0; i < COUNT_OF(printer->task_texts); i++)
        output_free(&printer->task_texts[i].text);
    output_free(&printer->event_text.text);
    arena_free(&printer->arena);
    free(printer);
}

/* Keeps what is in `scratch`, with room behind it so that a short text can be copied at a fixed size. */
static struct prepared keep_scratch(struct script_printer *printer)
{
    size_t size = printer->scratch.size;
    char *text = arena_new(&printer->arena, MAX(size, SHORT_COPY));
    if (size)
        memcpy(text, printer->scratch.data, size);
    printer->scratch.size = 0;
    return (struct prepared){.text = text, .size = (uint32_t)size};
}

struct prepared script_prepare(struct script_printer *printer, const char *text, enum text_role use,
                               unsigned width)
{
    struct map_entry *entry = map_put(&printer->prepared_texts, (uintptr_t)text, (uint64_t)width << 8 | use);
    if (!entry->pointer) {
        struct output *scratch = &printer->scratch;
        output_repeat(scratch, ' ', subtract_saturating(width, strlen(text)));
        output_text(scratch, use == AS_FILE ? " (" : "");
        (use == AS_COMM ? output_folded_name : output_printable)(scratch, text);
        static const char *const endings[] = {[AS_COMM] = " ", [AS_EVENT] = ": ", [AS_FILE] = ")"};
        output_text(scratch, endings[use]);
        struct prepared kept = keep_scratch(printer);
        entry->pointer = arena_copy(&printer->arena, &kept, sizeof kept);
    }
    return *(struct prepared *)entry->pointer;
}

void script_prepare_function(struct script_printer *printer, const struct function *function)
{
    vector_extend(&printer->functions, function->id + 1);
    output_char(&printer->scratch, ' ');
    output_printable(&printer->scratch, script_function_name(printer->options, function));
    printer->functions.items[function->id].name = keep_scratch(printer);
    printer->functions.items[function->id].file =
        script_prepare(printer, function->inlined ? "inlined" : function_path(function), AS_FILE, 0);
}
