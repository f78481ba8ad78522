/*
 * Packs a long list of numbers into one JSON string of base64 digits, to keep a page small and quick to open.
 * Each digit holds five bits of a number, lowest first. Its sixth bit is set if more digits follow. `unpack`
 * in profile/model/data.js reads such a string.
 */
#pragma once

#include "view/output/json.h"

/* 64 bits need this many digits of five bits. */
enum { LONGEST_PACKED = 13 };

static inline void packed_open(struct json *json, const char *key)
{
    json_raw(json, key, "\"", 1);
}

ALWAYS_INLINE void packed_add(struct json *json, uint64_t number)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    struct output *out = &json->sink->out;
    char *at = output_room(out, LONGEST_PACKED);
    for (; number >= 32; number >>= 5)
        *at++ = digits[32 | number % 32];
    *at++ = digits[number];
    out->size = (size_t)(at - out->data);
    sink_spill(json->sink);
}

static inline void packed_close(struct json *json)
{
    output_char(&json->sink->out, '"');
}
