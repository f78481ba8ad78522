/*
 * Parses single lines of the text that `perf script` prints. A sample is a header line, such as
 *
 *     V8 Worker 24636/25607 [000] 94564.109216:     250000 cycles:u:
 *
 * followed by one line for each frame, innermost first, such as "4005b1 main+0x1c (/usr/bin/app)". A sample
 * without a stack has its frame at the end of the header line. -F can leave out any field, old versions have
 * other column widths, and pasting changes the blanks. So the fields are found by their shapes and their
 * order, and column widths are used only where that is ambiguous.
 */
#pragma once

#include "base/memory.h"

/*
 * The anchor is the field that the parser recognised first, and from which it found the others. The values go
 * from the weakest evidence of a header to the strongest.
 */
enum script_anchor { ANCHOR_NONE, ANCHOR_LINE_END, ANCHOR_EVENT, ANCHOR_TIME };

struct script_header {
    enum script_anchor anchor;
    struct bytes comm, event; /* empty if the line has none */
    struct bytes rest;        /* what follows the event: a tracepoint's payload, addresses, a frame */
    bool has_pid, has_tid, has_cpu, has_period;
    int32_t pid, tid, cpu;
    uint64_t time, period;
};

struct script_frame {
    uint64_t address;
    struct bytes symbol; /* without its offset; empty if the line has none */
    struct bytes offset; /* such as "+0x1c", directly after `symbol`; or empty */
    struct bytes path;   /* empty if the line has none */
    bool is_inlined;
    bool is_certain; /* It has a full-width address, an offset or a path, so it cannot be prose. */
};

/*
 * Returns true for any line that is not blank; its anchor is then at least ANCHOR_LINE_END. Unless `has_ids`,
 * a number after the command is part of its name.
 */
bool script_header_parse(struct bytes line, bool has_ids, struct script_header *header);
bool script_frame_parse(struct bytes line, struct script_frame *frame);
/* Whether the line begins with a tab and an address of full width, as only perf's frames do. */
bool script_frame_is_as_printed(struct bytes line);
/* Whether the line begins with registers, branches or an instruction, which perf prints below a stack. */
bool script_line_is_trailer(struct bytes line);
/*
 * The width of the address at the start of `rest`. It is 0 unless the address has perf's column alignment and
 * more text follows.
 */
size_t script_leading_address(struct bytes rest);
/*
 * Finds the sampled function in a header's `rest`. A tracepoint's payload may hold any text, so with
 * `has_payload` more evidence is needed.
 */
bool script_frame_find(struct bytes rest, bool has_payload, struct script_frame *frame);

struct script_source_line {
    struct bytes file; /* empty for "??:0" and "libc.so.6[27b25]", which stand for no line */
    uint32_t line;
    bool is_inlined; /* With source lines, perf prints "(inlined)" here and not on the frame above. */
};

/* Parses what -F +srcline adds below a frame, such as "file.c:12". */
bool script_source_line_parse(struct bytes line, struct script_source_line *parsed);
