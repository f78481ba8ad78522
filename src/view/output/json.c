#include "view/output/json.h"

#include "base/text.h"

#include <math.h>

static bool is_plain(char character)
{
    return character >= ' ' && character < 0x7f && character != '"' && character != '\\' && character != '<';
}

void output_json_string(struct output *out, const char *text, size_t length)
{
    output_char(out, '"');
    for (const char *end = text + length; text < end;) {
        size_t size = 0;
        while (text + size < end && is_plain(text[size]))
            size++;
        output_bytes(out, text, size);
        if ((text += size) == end)
            break;
        uint32_t point;
        size = text_decode(text, (size_t)(end - text), &point);
        /* "<" is common in names, and harmful only where it could end a script element or open a comment. */
        bool harmless_bracket = point == '<' && (text + 1 == end || (text[1] != '/' && text[1] != '!'));
        if (!size)
            output_text(out, "\\ufffd");
        else if (point == '"' || point == '\\')
            output_bytes(out, (char[]){'\\', *text}, 2);
        else if (!harmless_bracket && (point < 0xa0 || (point >= 0x2028 && point <= 0x202e)))
            output_format(out, "\\u%04x", point);
        else
            output_bytes(out, text, size);
        text += MAX(size, 1);
    }
    output_char(out, '"');
}

static struct output *begin_value(struct json *json, const char *key)
{
    struct output *out = &json->sink->out;
    if (json->needs_comma)
        output_char(out, ',');
    json->needs_comma = true;
    if (key) {
        output_char(out, '"');
        output_text(out, key);
        output_text(out, "\":");
    }
    return out;
}

static void open_container(struct json *json, const char *key, char bracket)
{
    output_char(begin_value(json, key), bracket);
    json->needs_comma = false;
}

static void close_container(struct json *json, char bracket)
{
    output_char(&json->sink->out, bracket);
    json->needs_comma = true;
    sink_spill(json->sink);
}

void json_open_object(struct json *json, const char *key)
{
    open_container(json, key, '{');
}

void json_close_object(struct json *json)
{
    close_container(json, '}');
}

void json_open_array(struct json *json, const char *key)
{
    open_container(json, key, '[');
}

void json_close_array(struct json *json)
{
    close_container(json, ']');
}

void json_end_line(struct json *json)
{
    output_char(&json->sink->out, '\n');
    json->needs_comma = false;
}

void json_text(struct json *json, const char *key, const char *text)
{
    if (text)
        output_json_string(begin_value(json, key), text, strlen(text));
    else
        output_text(begin_value(json, key), "null");
}

void json_texts(struct json *json, const char *key, const text_list *texts)
{
    json_open_array(json, key);
    vector_each(text, texts)
        json_text(json, NULL, *text);
    json_close_array(json);
}

void json_number(struct json *json, const char *key, uint64_t number)
{
    output_decimal(begin_value(json, key), number, 0, ' ');
}

void json_signed(struct json *json, const char *key, int64_t number)
{
    output_signed(begin_value(json, key), number, 0);
}

void json_real(struct json *json, const char *key, double number)
{
    if (isfinite(number))
        output_format(begin_value(json, key), "%.10g", number);
    else
        json_text(json, key, NULL);
}

void json_bool(struct json *json, const char *key, bool value)
{
    output_text(begin_value(json, key), value ? "true" : "false");
}

void json_address(struct json *json, const char *key, uint64_t address)
{
    struct output *out = begin_value(json, key);
    output_text(out, "\"0x");
    output_hex(out, address, 0);
    output_char(out, '"');
}

void json_raw(struct json *json, const char *key, const char *value, size_t size)
{
    output_bytes(begin_value(json, key), value, size);
}
