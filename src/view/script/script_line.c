#include "view/script/script_line.h"

#include "base/clock.h"
#include "base/text.h"
#include "view/file/record_text.h"

enum { COMM_WIDTH = 16, ID_WIDTH = 7 };

static void put_mode(struct output *out, const struct sample *sample)
{
    static const char *const modes[] = {"      ", "K     ", "U     ", "H     ",
                                        "G     ", "g     ", "      ", "      "};
    output_text(out, modes[sample->cpu_mode & 7]);
}

/*
 * Whether the text was made from other values than these. If so, it is emptied, and the caller must fill
 * it again.
 */
ALWAYS_INLINE bool has_changed(struct repeated_text *repeated, uint64_t first, uint64_t second,
                               uint64_t third)
{
    if (LIKELY(repeated->made_from[0] == first && repeated->made_from[1] == second &&
               repeated->made_from[2] == third))
        return false;
    *repeated = (struct repeated_text){.made_from = {first, second, third}, .text = repeated->text};
    repeated->text.size = 0;
    output_room(&repeated->text, SHORT_COPY);
    return true;
}

ALWAYS_INLINE void put_repeated(struct output *out, const struct repeated_text *repeated)
{
    prepared_put(out, (struct prepared){.text = repeated->text.data, .size = (uint32_t)repeated->text.size});
}

static void put_task(struct script_printer *printer, unsigned fields, const struct sample *sample,
                     bool has_stack, struct output *out)
{
    if (fields & FIELD_COMM)
        prepared_put(out, script_prepare(printer, printer->lister.resolver->task.name, AS_COMM,
                                         has_stack ? 0 : COMM_WIDTH));
    if (fields & (FIELD_PID | FIELD_TID))
        output_signed(out, fields & FIELD_PID ? sample->pid : sample->tid, ID_WIDTH);
    if (fields & FIELD_PID && fields & FIELD_TID) {
        output_char(out, '/');
        size_t start = out->size;
        output_signed(out, sample->tid, 0);
        output_repeat(out, ' ', subtract_saturating(ID_WIDTH, out->size - start));
    }
    if (fields & (FIELD_PID | FIELD_TID))
        output_char(out, ' ');
}

static uint64_t relative_time(struct script_printer *printer, uint64_t time)
{
    uint64_t origin = printer->time_origin ?: time;
    printer->time_origin = printer->options->times_from_previous ? time : origin;
    return subtract_saturating(time, origin);
}

void script_print_start(struct script_printer *printer, unsigned fields, const struct sample *sample,
                        bool has_stack)
{
    struct output *out = &printer->out;
    struct repeated_text *task = &printer->task_texts[(uint32_t)sample->tid % COUNT_OF(printer->task_texts)];
    if (has_changed(task, (uintptr_t)printer->lister.resolver->task.name,
                    (uint64_t)sample->pid << 32 | (uint32_t)sample->tid, (uint64_t)fields << 1 | has_stack))
        put_task(printer, fields, sample, has_stack, &task->text);
    put_repeated(out, task);
    if (fields & FIELD_CPU) {
        output_bytes(out, "[-", sample->cpu < 0 ? 2 : 1);
        output_decimal(out, (uint64_t)llabs(sample->cpu), sample->cpu < 0 ? 2 : 3, '0');
        output_bytes(out, "] ", 2);
    }
    if (fields & FIELD_MISC)
        put_mode(out, sample);
    if (fields & FIELD_TIME) {
        bool fine = printer->options->nanoseconds;
        uint64_t time = sample->time;
        if (UNLIKELY(script_has_relative_times(printer->options)))
            time = relative_time(printer, time);
        output_decimal(out, time / SECOND, 5, ' ');
        output_char(out, '.');
        output_decimal(out, fine ? time % SECOND : time % SECOND / MICROSECOND, fine ? 9 : 6, '0');
        output_bytes(out, ": ", 2);
    }
}

void script_print_event(struct script_printer *printer, unsigned fields, uint64_t period, const char *name)
{
    struct output *text = &printer->event_text.text;
    if (has_changed(&printer->event_text, (uintptr_t)name, period, fields)) {
        if (fields & FIELD_PERIOD) {
            output_decimal(text, period, 10, ' ');
            output_char(text, ' ');
        }
        if (fields & FIELD_EVENT)
            prepared_put(text, script_prepare(printer, name, AS_EVENT, printer->name_width));
    }
    put_repeated(&printer->out, &printer->event_text);
}

static void put_branch_end(struct script_printer *printer, unsigned fields, uint64_t address)
{
    struct output *out = &printer->out;
    struct location location = resolver_locate_anywhere(printer->lister.resolver, address);
    if (fields & FIELD_BRSTACK) {
        output_text(out, "0x");
        output_hex(out, address, 0);
    } else {
        const struct function *function = namer_function(&printer->lister.namer, location);
        output_printable(out, script_function_name(printer->options, function));
        if (!function->absence)
            output_format(out, "+0x%llx", (unsigned long long)namer_offset(&printer->lister.namer, location));
    }
    if (fields & FIELD_DSO)
        prepared_put(out, script_prepare(printer, location.object->path, AS_FILE, 0));
    output_char(out, '/');
}

static void put_branches(struct script_printer *printer, unsigned fields, const struct sample *sample)
{
    for (size_t i = 0; i < sample_branch_count(sample); i++) {
        struct branch branch = sample_branch(sample, i);
        output_text(&printer->out, fields & FIELD_BRSTACK || !i ? " " : "");
        char prediction = branch.predicted ? 'P' : '-';
        put_branch_end(printer, fields, branch.from);
        put_branch_end(printer, fields, branch.to);
        char flags[] = {branch.mispredicted ? 'M' : prediction,
                        '/',
                        branch.in_transaction ? 'X' : '-',
                        '/',
                        branch.aborted ? 'A' : '-',
                        '/'};
        output_bytes(&printer->out, flags, sizeof flags);
        output_decimal(&printer->out, branch.cycles, 0, ' ');
        output_text(&printer->out, "/ ");
    }
}

static void describe_tracepoint(struct script_printer *printer, const struct sample *sample)
{
    printer->scratch.size = 0;
    if (printer->lister.recording->tracepoints && sample->event->attr.type == PERF_TYPE_TRACEPOINT)
        tracepoints_print(printer->lister.recording->tracepoints, sample->event->attr.config, sample->raw,
                          &printer->scratch);
}

static void put_data(struct script_printer *printer, unsigned fields, const struct sample *sample)
{
    struct output *out = &printer->out;
    if (fields & FIELD_TRACE) {
        describe_tracepoint(printer, sample);
        output_printable_part(out, printer->scratch.data, printer->scratch.size);
        printer->scratch.size = 0;
    }
    if (fields & FIELD_ADDR)
        output_hex(out, sample->address, ADDRESS_WIDTH);
    if (fields & FIELD_DATA_SRC) {
        output_hex(out, sample->data_source, ADDRESS_WIDTH);
        output_char(out, ' ');
        record_text_data_source(sample->data_source, out);
    }
    if (fields & FIELD_WEIGHT)
        output_decimal(out, sample->weight, ADDRESS_WIDTH, ' ');
}

static void put_extras(struct script_printer *printer, unsigned fields, const struct sample *sample)
{
    const char *arch = printer->lister.recording->file.features.arch;
    if (fields & FIELD_IREGS)
        record_text_registers(&sample->interrupt_registers, arch, &printer->out);
    if (fields & FIELD_UREGS)
        record_text_registers(&sample->user_registers, arch, &printer->out);
    if (fields & (FIELD_BRSTACK | FIELD_BRSTACKSYM))
        put_branches(printer, fields, sample);
    if (fields & FIELD_PHYS_ADDR)
        output_hex(&printer->out, sample->physical_address, ADDRESS_WIDTH);
}

void script_sample_members(struct script_printer *printer, const struct sample *sample, bool truncated,
                           struct json *json)
{
    json_text(json, "comm", printer->lister.resolver->task.name);
    json_signed(json, "pid", sample->pid);
    json_signed(json, "tid", sample->tid);
    if (sample->cpu != NO_CPU)
        json_signed(json, "cpu", sample->cpu);
    json_number(json, "time", sample->time);
    json_text(json, "event", sample->event->name);
    json_number(json, "period", sample->period);
    describe_tracepoint(printer, sample);
    if (printer->scratch.size)
        json_text(json, "trace", output_string(&printer->scratch));
    printer->scratch.size = 0;
    json_raw(json, "frames", "", 0);
    printer->out = json->sink->out;
    script_print_frame_array(printer, truncated);
    json->sink->out = printer->out;
}

/* Each sample begins with a comma. The ordered writer drops the first one. */
static void sample_to_json(struct script_printer *printer, const struct sample *sample, bool truncated)
{
    struct sink sink = {.out = printer->out, .descriptor = -1};
    struct json json = {.sink = &sink, .needs_comma = true};
    json_open_object(&json, NULL);
    script_sample_members(printer, sample, truncated, &json);
    json_close_object(&json);
    printer->out = sink.out;
}

static inline void print_sample(void *context, struct listed_sample listed)
{
    struct script_printer *printer = context;
    const struct sample *sample = listed.sample;
    if (UNLIKELY(printer->options->json))
        return sample_to_json(printer, sample, listed.is_truncated);
    unsigned fields = printer->fields[sample->event->index];
    script_print_start(printer, fields, sample, listed.has_stack);
    script_print_event(printer, fields, sample->period, sample->event->name);
    put_data(printer, fields, sample);
    if (listed.has_stack) {
        script_print_stack(printer, fields, listed.is_truncated);
    } else if (fields & FIELD_IP) {
        output_char(&printer->out, ' ');
        script_print_code(printer, fields, sample->ip, listed.location);
        if (UNLIKELY(fields & FIELD_SRCLINE))
            script_print_source_line(printer, listed.location);
    }
    if (UNLIKELY(fields >= FIELD_IREGS))
        put_extras(printer, fields, sample);
    output_char(&printer->out, '\n');
}

static void print_side_band(void *context, const struct typed_record *record, const struct sample *origin)
{
    struct script_printer *printer = context;
    script_print_start(printer, printer->fields[origin->event->index], origin,
                       attr_has_stacks(&origin->event->attr));
    record_text_side_band(record, &printer->out);
    output_char(&printer->out, '\n');
}

void script_print_record(struct script_printer *printer, const struct ordered_record *record)
{
    sample_lister_take(&printer->lister, record, print_sample, print_side_band, printer);
}
