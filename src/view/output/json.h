/*
 * A streaming JSON writer. Inside an object, pass each value's name as `key`. Inside an array and at the top
 * level, pass NULL. Keys are not escaped, so they must not come from a recording.
 */
#pragma once

#include "base/vector.h"
#include "view/output/sink.h"

struct json {
    struct sink *sink;
    bool needs_comma;
};

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);
/* Ends the line after a top-level value. */
void json_end_line(struct json *json);

/*
 * Writes a string, or null if `text` is NULL. Invalid UTF-8 is replaced. The result is also safe inside an
 * HTML script element.
 */
void json_text(struct json *json, const char *key, const char *text);
void json_texts(struct json *json, const char *key, const text_list *texts);
void json_number(struct json *json, const char *key, uint64_t number);
void json_signed(struct json *json, const char *key, int64_t number);
/* Writes null if the number is not finite. */
void json_real(struct json *json, const char *key, double number);
void json_bool(struct json *json, const char *key, bool value);
/* Writes a string such as "0x7f00", because JavaScript's numbers cannot hold 64 bits. */
void json_address(struct json *json, const char *key, uint64_t address);
/* Writes a value that the caller has already encoded as JSON. */
void json_raw(struct json *json, const char *key, const char *value, size_t size);

/* Appends text as a quoted and escaped JSON string. */
void output_json_string(struct output *out, const char *text, size_t length);
