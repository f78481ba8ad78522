#include "view/script/script_printer.h"

#include "base/text.h"
#include "view/export/folded.h"

struct script_printer *script_printer_new(struct recording *recording, const struct script_options *options)
{
    struct script_printer *printer = NEW(struct script_printer);
    *printer = (struct script_printer){
        .options = options, .recording = recording, .resolver = recording_new_resolver(recording)};
    namer_init(&printer->namer, recording->machine, !options->no_inlines);
    vector_each(event, &recording->file.events.list)
        printer->name_width = MAX(printer->name_width, (unsigned)strlen((*event)->name));
    return printer;
}

void script_printer_free(struct script_printer *printer)
{
    if (!printer)
        return;
    resolver_free(printer->resolver);
    namer_free(&printer->namer);
    sample_tally_free(&printer->tally);
    output_free(&printer->out);
    output_free(&printer->scratch);
    vector_free(&printer->function_names);
    vector_free(&printer->function_files);
    map_free(&printer->prepared_texts);
    map_free(&printer->caller_texts);
    output_free(&printer->callers);
    output_free(&printer->task_text.text);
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
        output_text(scratch, use == AS_FILE ? ")" : use == AS_EVENT ? ": " : " ");
        struct prepared kept = keep_scratch(printer);
        entry->pointer = arena_copy(&printer->arena, &kept, sizeof kept);
    }
    return *(struct prepared *)entry->pointer;
}

void script_prepare_function(struct script_printer *printer, const struct function *function)
{
    vector_extend(&printer->function_names, function->id + 1);
    vector_extend(&printer->function_files, function->id + 1);
    output_char(&printer->scratch, ' ');
    output_printable(&printer->scratch, function->name);
    printer->function_names.items[function->id] = keep_scratch(printer);
    printer->function_files.items[function->id] =
        script_prepare(printer, function->inlined ? "inlined" : function->object->path, AS_FILE, 0);
}
