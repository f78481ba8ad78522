#include "view/page/page.h"

#include "base/text.h"
#include "view/output/health_view.h"

#include <page_style.h>

void output_markup(struct output *out, const char *text)
{
    AUTO_OUTPUT struct output printable = {0};
    output_printable(&printable, text);
    for (const char *at = output_string(&printable); *at; at++) {
        /* XML has no U+FFFE or U+FFFF. */
        bool is_forbidden = text_after(at, "\xef\xbf\xbe") || text_after(at, "\xef\xbf\xbf");
        if (strchr("<>&\"'", *at) || is_forbidden)
            output_format(out, "&#%d;", is_forbidden ? 0xfffd : *at);
        else
            output_char(out, *at);
        at += is_forbidden ? 2 : 0;
    }
}

struct json page_begin(struct sink *sink, const char *title, const struct health *health)
{
    output_text(&sink->out,
                "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
                "'unsafe-inline'; "
                "script-src 'unsafe-inline'; img-src data:\">\n<link rel=\"icon\" href=\"data:,\">\n<title>");
    output_markup(&sink->out, title);
    output_format(&sink->out, "</title>\n<style>\n%s</style></head>\n", page_style);
    output_text(&sink->out, "<body><noscript>This page needs JavaScript.</noscript>\n<script "
                            "type=\"application/json\" id=\"data\">");
    struct json json = {.sink = sink};
    AUTO_OUTPUT struct output summary = {0};
    health_summarise(health, &summary);
    json_open_object(&json, NULL);
    json_text(&json, "title", title);
    json_text(&json, "health_summary", output_string(&summary));
    health_to_json(health, &json);
    return json;
}

void page_describe_table(struct json *json, const char *key, const struct table *table)
{
    static const char *const type_names[] = {
        [CELL_TEXT] = "text",         [CELL_FIGURE] = "text",     [CELL_COUNT] = "count",
        [CELL_SIGNED] = "integer",    [CELL_PERCENT] = "percent", [CELL_REAL] = "real",
        [CELL_DURATION] = "duration", [CELL_ADDRESS] = "text",    [CELL_BOOL] = "bool"};
    json_open_array(json, key);
    vector_each(column, &table->columns) {
        if (column->on_page == CELL_EMPTY)
            continue;
        json_open_object(json, NULL);
        json_text(json, "key", column->key);
        json_text(json, "title", column->title);
        json_text(json, "type", type_names[column->on_page]);
        json_close_object(json);
    }
    json_close_array(json);
}

void page_describe_columns(struct json *json, const char *key, void (*add_columns)(struct table *table))
{
    AUTO_TABLE struct table table = {0};
    add_columns(&table);
    page_describe_table(json, key, &table);
}

uint64_t page_add_epoch(struct json *json, uint64_t first_time)
{
    json_number(json, "epoch_seconds", first_time / SECOND);
    return first_time / SECOND * SECOND;
}

void page_end(struct json *json, const char *script)
{
    json_close_object(json);
    output_format(&json->sink->out, "</script>\n<script type=\"module\">\n%s</script></body></html>\n",
                  script);
}
