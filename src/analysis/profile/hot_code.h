/*
 * Where in each function the samples fell, by instruction and by source line. This is the analysis behind
 * `annotate`.
 */
#pragma once

#include "analysis/profile/leaf_counts.h"
#include "binary/instruction.h"
#include "model/filter.h"
#include "model/names/namer.h"
#include "model/recording.h"

/* The samples in what an instruction or a line called. Only code_source_find fills this in. */
struct calls_made {
    uint64_t period;
    uint64_t callee, callee_period; /* the identity of the heaviest function that was called, and its part */
};

static inline void calls_made_add(struct calls_made *sum, struct calls_made part)
{
    sum->period += part.period;
    if (part.callee_period > sum->callee_period) {
        sum->callee = part.callee;
        sum->callee_period = part.callee_period;
    }
}

struct hot_spot {
    uint64_t offset; /* into the function */
    struct weight weight;
    struct calls_made calls;
};

struct hot_function {
    const struct function *function;
    struct location start; /* in one of the objects that hold it */
    struct weight weight;
    VECTOR(struct hot_spot) spots; /* sorted */
};

static inline struct location function_location(const struct function *function)
{
    return (struct location){.object = (struct object *)function->object, .offset = function->start};
}

struct hot_code {
    struct recording *recording;
    const struct event *event;
    struct weight total;
    VECTOR(struct hot_function) functions; /* heaviest first */
    /* The name of the heaviest function whose name contains the chosen symbol; or NULL. */
    const char *similar_name;
    struct health health;
};

/* The first event that has samples. */
const struct event *hot_code_default_event(const struct recording *recording);

/* Which samples are counted, and which functions are listed. */
struct hot_code_choice {
    const struct event *event; /* NULL for the default event */
    const char *symbol;        /* If set, only the functions of this name are listed. */
    /* Without `symbol`, the heaviest function is listed, and so is each that has at least this share. */
    double least_percent;
};

/* Uses the counts that were made with a profile of the recording. It leaves `health` empty. */
void hot_code_build(struct hot_code *code, struct recording *recording, const struct leaf_counts *counts,
                    struct hot_code_choice choice);
/* The same for a recording of which there is no profile. */
void hot_code_collect(struct hot_code *code, struct recording *recording, const struct sample_filter *filter,
                      struct hot_code_choice choice);
/*
 * Whether the function has this name. "parse" also matches the compiler's "parse.constprop.0" and
 * "parse.cold".
 */
bool hot_function_is_called(const struct hot_function *hot, const char *symbol);
void hot_code_free(struct hot_code *code);

struct annotated_instruction {
    uint64_t address;
    const char *text; /* NULL if it could not be decoded */
    size_t line;      /* an index into `lines` plus one; 0 if it has no line */
    struct weight weight;
    struct calls_made calls;
    enum flow flow;
    uint64_t target; /* the destination of a direct jump or call */
    size_t jumps_to; /* an index into `instructions` plus one; 0 unless it jumps to one of them */
    bool is_jump_target;
};

struct annotated_line {
    const char *file;
    int number;
    const char *text; /* NULL if the source file is not available */
    struct weight weight;
    struct calls_made calls;
};

struct annotation {
    uint64_t start;       /* the function's address, or 0 if its file is not available */
    struct weight weight; /* the weight of the function's own samples */
    /* All of the function's instructions. If the code cannot be disassembled, only the sampled ones. */
    VECTOR(struct annotated_instruction) instructions;
    VECTOR(struct annotated_line) lines;
    text_list notes; /* about what is missing */
    struct arena texts;
};

enum source_detail {
    SOURCE_TEXT,
    /*
     * Only line numbers, and no source text. It also skips a debug package, because unpacking one can take
     * longer than the whole report.
     */
    OWN_LINE_NUMBERS,
};

/* The annotation holds copies of all texts, so it can outlive the machine. */
void annotation_build(struct annotation *annotation, struct machine *machine,
                      const struct hot_function *function, enum syntax syntax, enum source_detail detail);
void annotation_free(struct annotation *annotation);
