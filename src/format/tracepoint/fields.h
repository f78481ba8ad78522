/*
 * The fields of a tracepoint: their descriptions in a tracefs "format" file, and their values in an event's
 * data. Neither is trusted. Bytes that lie outside the data read as zero or as empty.
 */
#pragma once

#include "base/cursor.h"

/* The kernel stores the offsets and lengths within an event in 16 bits. */
enum { LARGEST_EVENT = 1 << 16 };

/* Where a field lies in an event's data. */
struct tracepoint_field {
    uint32_t offset;
    uint32_t size; /* 0 if there is no such field; LARGEST_EVENT if it fills the rest of the event */
    bool is_signed;
    bool indirect; /* The field holds the offset and length of its data (__data_loc or __rel_loc). */
    bool relative; /* That offset counts from the field's end (__rel_loc). */
};

/* One line such as "field:char comm[16]; offset:8; size:16; signed:1;". The texts point into the line. */
struct field_declaration {
    struct bytes type; /* what precedes the name, such as "const char *" or "__data_loc char[]" */
    struct bytes name;
    bool is_array;
    uint32_t array_length; /* 0 if the declaration does not give it as a number */
    struct tracepoint_field place;
};

/* Takes the next field from the text of a format. False if none follows. */
bool field_declaration_next(struct bytes *format, struct field_declaration *field);
/* Whether `part`, such as "long", occurs in the field's type. */
bool field_type_contains(const struct field_declaration *field, const char *part);

/* The value of an integer field, sign-extended if the field is signed. */
int64_t tracepoint_number(struct tracepoint_field field, struct bytes data, bool swapped);
/* The bytes of a field, or those that an indirect field refers to. */
struct bytes tracepoint_bytes(struct tracepoint_field field, struct bytes data, bool swapped);
/* The same bytes, up to the first zero. */
struct bytes tracepoint_text(struct tracepoint_field field, struct bytes data, bool swapped);
