/* A streaming JSON writer. Each value takes a key inside an object, and NULL inside an array or at the top.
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

/* NULL is null. Invalid UTF-8 is replaced. The result is also safe inside an HTML script element. */
void json_text(struct json *json, const char *key, const char *text);
void json_texts(struct json *json, const char *key, const text_list *texts);
void json_number(struct json *json, const char *key, uint64_t number);
void json_signed(struct json *json, const char *key, int64_t number);
void json_real(struct json *json, const char *key, double number);
void json_bool(struct json *json, const char *key, bool value);
void json_address(struct json *json, const char *key, uint64_t address);
/* A value that is JSON already. */
void json_raw(struct json *json, const char *key, const char *value, size_t size);

/* Appends a quoted string. */
void output_json_string(struct output *out, const char *text, size_t length);
