#include "view/output/sink.h"

#include "base/text.h"
#include "base/workers.h"
#include "view/output/abbreviation.h"

#include <errno.h>

/* perf report colours a share red and green from the same percentages. */
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
/*
 * With less room than this, wrapping or shortening a text would make it unreadable. These values are choices,
 * not measurements.
 */
enum { NARROWEST_WRAPPED = 20, NARROWEST_SHORTENED = 8 };

void sink_flush(struct sink *sink)
{
    if (sink->descriptor < 0)
        return;
    if (!sink->failure && !output_drain(&sink->out, sink->descriptor))
        sink->failure = errno;
    sink->out.size = 0;
}

/* The items of one batch, which bounds the text that is held in memory. The size is a choice. */
enum { ITEMS_IN_BATCH = 256 };

struct item_batch {
    item_printer *print;
    const void *context;
    size_t first;
    struct sink sinks[ITEMS_IN_BATCH];
};

static void print_item(void *context, unsigned worker, size_t job)
{
    struct item_batch *batch = context;
    /* Neighbouring sinks share cache lines, so the text is made in a copy. */
    struct sink sink = batch->sinks[job];
    batch->print(batch->context, batch->first + job, &sink);
    batch->sinks[job] = sink;
}

void sink_print_items(struct sink *sink, size_t count, item_printer *print, const void *context)
{
    struct item_batch batch = {.print = print, .context = context};
    for (size_t i = 0; i < ITEMS_IN_BATCH; i++)
        batch.sinks[i] = (struct sink){
            .descriptor = -1, .colour = sink->colour, .columns = sink->columns, .rows = sink->rows};
    for (; batch.first < count && !sink->failure; batch.first += ITEMS_IN_BATCH) {
        size_t size = MIN(count - batch.first, ITEMS_IN_BATCH);
        workers_run(size, print_item, &batch);
        for (struct sink *item = batch.sinks; item < batch.sinks + size; item++) {
            output_bytes(&sink->out, item->out.data, item->out.size);
            item->out.size = 0;
            sink_spill(sink);
        }
    }
    for (size_t i = 0; i < ITEMS_IN_BATCH; i++)
        output_free(&batch.sinks[i].out);
}

void sink_style(struct sink *sink, enum style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[m",    [STYLE_HEADING] = "\033[1m", [STYLE_HOT] = "\033[31m",
        [STYLE_WARM] = "\033[32m",   [STYLE_COLD] = "\033[34m",   [STYLE_DIM] = "\033[2m",
        [STYLE_WARNING] = "\033[33m"};
    if (sink->colour)
        output_text(&sink->out, codes[style]);
}

enum style style_of_share(double percent)
{
    if (percent >= HOT_PERCENT)
        return STYLE_HOT;
    return percent >= WARM_PERCENT ? STYLE_WARM : STYLE_PLAIN;
}

void sink_paragraph(struct sink *sink, const char *prefix, const char *text)
{
    AUTO_OUTPUT struct output printable = {0};
    output_printable(&printable, text);
    const char *rest = output_string(&printable);
    size_t room =
        sink->columns > NARROWEST_WRAPPED + strlen(prefix) ? sink->columns - strlen(prefix) : SIZE_MAX;
    do {
        size_t length = text_fit(rest, strlen(rest), room);
        const char *space = rest[length] ? memrchr(rest, ' ', length + 1) : NULL;
        length = space && space > rest ? (size_t)(space - rest) : length;
        output_text(&sink->out, prefix);
        output_bytes(&sink->out, rest, length);
        output_char(&sink->out, '\n');
        rest += length + (rest[length] == ' ');
    } while (*rest);
}

void sink_heading(struct sink *sink, const char *text)
{
    sink_style(sink, STYLE_HEADING);
    sink_paragraph(sink, "", text);
    sink->out.size--; /* The style must end before the newline does. */
    sink_style(sink, STYLE_PLAIN);
    output_char(&sink->out, '\n');
}

void output_fitted(struct output *out, const char *text, size_t columns)
{
    size_t start = out->size;
    output_abbreviated(out, text, columns < NARROWEST_SHORTENED ? SIZE_MAX : columns);
    size_t length = out->size - start, width = length > columns ? text_width(out->data + start, length) : 0;
    if (width <= columns || columns < NARROWEST_SHORTENED)
        return;
    char *whole = out->data + start;
    size_t tail_columns = (columns - 3) / 2, head = text_fit(whole, length, columns - 3 - tail_columns);
    size_t tail = MAX(text_fit(whole, length, width - tail_columns), head + 3);
    memmove(whole + head + 3, whole + tail, length - tail);
    memset(whole + head, '.', 3);
    out->size = start + head + 3 + length - tail;
}

void output_percent(struct output *out, double percent, unsigned width)
{
    uint64_t hundredths = (uint64_t)(MIN(MAX(percent, 0), 1e15) * 100 + 0.5);
    output_decimal(out, hundredths / 100, width > 4 ? width - 4 : 0, ' ');
    output_char(out, '.');
    output_decimal(out, hundredths % 100, 2, '0');
    output_char(out, '%');
}

static void output_short_seconds(struct output *out, uint64_t time)
{
    output_seconds(out, time, 0, 9);
    while (out->data[out->size - 1] == '0')
        out->size--;
    out->size -= out->data[out->size - 1] == '.';
}

void output_time_range(struct output *out, uint64_t first, uint64_t last)
{
    output_short_seconds(out, first);
    output_char(out, ',');
    output_short_seconds(out, last);
}

size_t output_count_lines(const struct output *out)
{
    size_t count = 0;
    for (struct bytes rest = output_contents(out), line; text_next_line(&rest, &line);)
        count++;
    return count;
}
