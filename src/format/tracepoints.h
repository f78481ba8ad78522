/*
 * The "tracing data" that describes tracepoints in perf.data, and the parts of it that trace.dat shares. Once
 * it is read, threads may share it.
 */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "base/vector.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"
enum { TRACING_MAGIC_SIZE = 10 };

/* Where a field lies in an event's data. */
struct tracepoint_field {
    uint32_t offset, size; /* size 0: there is no such field */
    bool is_signed;
    bool indirect; /* the field holds the offset and length of its data */
    bool relative; /* that offset counts from the field's end */
};

struct tracing_preamble {
    const char *version;
    uint32_t long_size, page_size;
};

struct tracepoints;

/* Reads the start of tracing data or of trace.dat, and sets the cursor's byte order. */
bool tracing_preamble_read(struct cursor *cursor, struct tracing_preamble *preamble);

/* The bytes that are read must outlive the result: formats are parsed when first needed. */
struct tracepoints *tracepoints_new(const struct tracing_preamble *preamble, bool swapped);
/* Each reads one part. Returns the header_page text. */
struct bytes tracepoints_read_headers(struct cursor *cursor);
void tracepoints_read_system(struct tracepoints *tracepoints, const char *system, struct cursor *cursor);
void tracepoints_read_systems(struct tracepoints *tracepoints, struct cursor *cursor);
void tracepoints_read_printk(struct tracepoints *tracepoints, struct bytes text);
void tracepoints_read_symbols(struct tracepoints *tracepoints, struct bytes kallsyms);
/* All parts of perf's tracing data; NULL if it is something else. */
struct tracepoints *tracepoints_read(struct bytes tracing_data);
/* For the running kernel's formats: printing then starts no process, which would disturb a measurement. */
void tracepoints_trust(struct tracepoints *tracepoints);
void tracepoints_free(struct tracepoints *tracepoints);

/* "system:name", or NULL if the id is not described. */
const char *tracepoints_name(const struct tracepoints *tracepoints, uint64_t id);
struct tracepoint_field tracepoints_field(struct tracepoints *tracepoints, uint64_t id, const char *name);
/* Appends the fields as the kernel would print them. The text may hold any byte. */
void tracepoints_print(struct tracepoints *tracepoints, uint64_t id, struct bytes data, struct output *out);

int64_t tracepoint_number(struct tracepoint_field field, struct bytes data, bool swapped);
/* A text field, up to its terminator. */
struct bytes tracepoint_text(struct tracepoint_field field, struct bytes data, bool swapped);

/* What a writer collects from tracefs. Formats of one system are adjacent. */
struct tracing_source {
    char *header_page, *header_event, *printk_formats;
    text_list systems, formats;
};

/* Appends the parts up to the event formats, which are alike in perf.data and trace.dat. */
void tracing_write_formats(struct output *out, const char *version, const struct tracing_source *source);
/* Appends all of perf's tracing data. */
void tracing_write(struct output *out, const struct tracing_source *source);
void tracing_source_free(struct tracing_source *source);
