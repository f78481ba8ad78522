#include "format/event_printer.h"

#include "base/guard.h"
#include "base/text.h"
#include "base/workers.h"
#include "format/code_lists.h"

#include <event-parse.h>
#include <sys/mman.h>

/* The library follows 16-bit offsets and lengths in the data unchecked. Longer ones end at the fence. */
enum { PADDED_SIZE = 4 * LARGEST_EVENT, FENCE_SIZE = 1 << 16 };

struct event_printer {
    struct tep_handle *tep;
    struct trace_seq line;
    struct tep_record record;
    struct event_format *format; /* the one in hand */
};

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

/* Lines of `0xADDRESS : "TEXT"`. The library reads before the start of a shorter text than "\n". */
static void add_printk_formats(struct tep_handle *tep, struct bytes text)
{
    uint64_t address;
    for (struct bytes line; text_next_line(&text, &line);) {
        if (!text_take_hex(&line, &address) || line.size < 3)
            continue;
        AUTO_FREE char *format = text_copy_part((const char *)line.data + 3, line.size - 3);
        if (strlen(format) >= strlen("\"\\n\""))
            tep_register_print_string(tep, format, address);
    }
}

static void add_functions(struct tep_handle *tep, struct bytes kallsyms)
{
    for (struct kallsyms_line symbol; kallsyms_next(&kallsyms, &symbol);) {
        AUTO_FREE char *name = text_copy_part((const char *)symbol.name.data, symbol.name.size);
        if (symbol.type != 'A' && symbol.type != 'a')
            tep_register_function(tep, name, symbol.address, NULL);
    }
}

struct event_printer *event_printer_new(bool big_endian, uint32_t long_size, struct bytes printk,
                                        struct bytes kallsyms)
{
    LOCKED(&library_lock);
    struct event_printer *printer = NEW(struct event_printer);
    printer->tep = tep_alloc();
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_file_bigendian(printer->tep, big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(printer->tep, (int)long_size);
    add_printk_formats(printer->tep, printk);
    add_functions(printer->tep, kallsyms);
    trace_seq_init(&printer->line);
    printer->record.data = pages_new_fenced(PADDED_SIZE, FENCE_SIZE);
    return printer;
}

void event_printer_free(struct event_printer *printer)
{
    if (!printer)
        return;
    LOCKED(&library_lock);
    trace_seq_destroy(&printer->line);
    tep_free(printer->tep);
    munmap(printer->record.data, PADDED_SIZE + FENCE_SIZE);
    free(printer);
}

static void parse(void *context)
{
    struct event_printer *printer = context;
    struct event_format *format = printer->format;
    tep_parse_format(printer->tep, &format->parsed, (const char *)format->text.data, format->text.size,
                     format->system);
}

/* Freeing shows what a failed parse has left listed twice. */
static void parse_and_free(void *context)
{
    struct event_printer trial = {.tep = tep_alloc(), .format = ((struct event_printer *)context)->format};
    tep_set_long_size(trial.tep, tep_get_long_size(((struct event_printer *)context)->tep));
    parse(&trial);
    tep_free(trial.tep);
}

static bool fields_fit(const struct tep_format_field *field)
{
    while (field && (unsigned)field->offset <= LARGEST_EVENT && (unsigned)field->size <= LARGEST_EVENT)
        field = field->next;
    return !field;
}

static void prepare_format(struct event_printer *printer)
{
    struct event_format *format = printer->format;
    format->parse_tried = true;
    if (format->is_trusted || guard_try_in_copy(parse_and_free, printer))
        parse(printer);
    if (format->parsed &&
        !(fields_fit(format->parsed->format.common_fields) && fields_fit(format->parsed->format.fields)))
        format->parsed = NULL;
}

static void print(void *context)
{
    struct event_printer *printer = context;
    /* The library finds the format anew, by a field that a damaged one may put elsewhere. */
    if (tep_find_event_by_record(printer->tep, &printer->record) == printer->format->parsed)
        tep_print_event(printer->tep, &printer->line, &printer->record, "%s", TEP_PRINT_INFO);
}

bool event_printer_print(struct event_printer *printer, struct event_format *format, struct bytes data,
                         struct output *out)
{
    LOCKED(&library_lock);
    printer->format = format;
    if (!format->parse_tried)
        prepare_format(printer);
    if (!format->parsed)
        return false;
    memcpy(printer->record.data, data.data, data.size);
    printer->record.size = (int)data.size;
    trace_seq_reset(&printer->line);
    bool printed = guard_call(print, printer);
    memset(printer->record.data, 0, data.size);
    size_t length = printed ? strnlen(printer->line.buffer, printer->line.len) : 0;
    while (length && printer->line.buffer[length - 1] == '\n')
        length--;
    output_bytes(out, printer->line.buffer, length);
    return printed;
}
