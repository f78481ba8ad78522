/*
 * Decides from the first lines of a text whether it is the output of `perf script`, and which fields its
 * samples have. A single line often cannot show that: "worker 3" may be a command, or a command and a tid.
 */
#pragma once

#include "base/output.h"
#include "format/imports/script_text.h"

struct script_survey {
    enum script_anchor anchor; /* the anchor of the samples' headers; ANCHOR_NONE if there are only frames */
    bool has_ids;
    bool has_frames;      /* Some sample names a function or an address. */
    bool has_stacks;      /* Frames begin with a tab, or blank lines separate groups of them. */
    bool has_tracepoints; /* There are headers with a tid, a time and an event, even if they lack frames. */
};

struct script_survey script_survey_of(struct bytes text);

/* What a line is, as far as that can be seen without its neighbours. */
enum script_line_kind { LINE_BLANK, LINE_DECORATION, LINE_FRAME, LINE_HEADER };

struct script_line {
    struct bytes text; /* without what pasting added */
    struct script_header header;
    struct script_frame frame;
    struct output cleaned; /* Holds `text` if that is not a part of the input. Free it after the last line. */
};

/* A line of no other kind is a LINE_HEADER. Its anchor says how likely it is to be a real header. */
enum script_line_kind script_line_classify(struct bytes text, bool has_ids, struct script_line *line);
/* Whether the name has the form of a tracepoint's: "sched:sched_switch", but not "cycles:u". */
bool script_event_is_tracepoint(struct bytes name);
