/*
 * Reads and writes the "tracing data" that describe tracepoints in perf.data: their formats, kernel symbols
 * and printk strings. A trace.dat file has the same parts. Once all parts are read, threads may share the
 * result.
 */
#pragma once

#include "base/output.h"
#include "base/vector.h"
#include "format/tracepoint/fields.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"
enum { TRACING_MAGIC_SIZE = 10 };

struct tracing_preamble {
    const char *version;
    uint32_t long_size; /* sizeof(long) on the traced machine */
    uint32_t page_size;
};

struct tracepoints;

/* Reads the start of tracing data or of trace.dat, and sets the cursor's byte order. */
bool tracing_preamble_read(struct cursor *cursor, struct tracing_preamble *preamble);

/*
 * The bytes given to the functions below must outlive the result, because formats are parsed when first
 * needed.
 */
struct tracepoints *tracepoints_new(const struct tracing_preamble *preamble, bool swapped);
/* Each of these five reads one part of the tracing data. The first returns the text of header_page. */
struct bytes tracepoints_read_headers(struct cursor *cursor);
void tracepoints_read_system(struct tracepoints *tracepoints, const char *system, struct cursor *cursor);
void tracepoints_read_systems(struct tracepoints *tracepoints, struct cursor *cursor);
void tracepoints_read_printk(struct tracepoints *tracepoints, struct bytes text);
void tracepoints_read_symbols(struct tracepoints *tracepoints, struct bytes kallsyms);
/* Reads all parts of perf's tracing data. NULL if the bytes are something else. */
struct tracepoints *tracepoints_read(struct bytes tracing_data);
void tracepoints_free(struct tracepoints *tracepoints);

/* Returns the name in the form "system:name", or NULL if the id is not described. */
const char *tracepoints_name(const struct tracepoints *tracepoints, uint64_t id);
/* The size of the result is 0 if the id or the field is not described. */
struct tracepoint_field tracepoints_field(struct tracepoints *tracepoints, uint64_t id, const char *name);
/* Appends the fields as the kernel would print them. The text may hold any byte. */
void tracepoints_print(struct tracepoints *tracepoints, uint64_t id, struct bytes data, struct output *out);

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
