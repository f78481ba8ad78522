/*
 * Where in each function the samples fell, by instruction and by source line. This is the analysis behind
 * `annotate`.
 */
#pragma once

#include "analysis/profile/call_tree.h"
#include "model/filter.h"
#include "model/names/namer.h"
#include "model/recording.h"

struct hot_spot {
    uint64_t offset; /* into the function */
    struct weight weight;
};

struct hot_function {
    const struct function *function;
    struct location start; /* in one of the objects that hold it */
    struct weight weight;
    VECTOR(struct hot_spot) spots; /* sorted */
};

struct hot_code {
    struct recording *recording;
    const struct event *event;
    struct weight total;
    VECTOR(struct hot_function) functions; /* heaviest first */
    struct health health;
};

/*
 * Collects the samples of `event` or, if that is NULL, of the first event that has any. If `symbol` is set,
 * `spots` is filled in only for functions of that name.
 */
void hot_code_collect(struct hot_code *code, struct recording *recording, const struct event *event,
                      const struct sample_filter *filter, const char *symbol);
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
};

struct annotated_line {
    const char *file;
    int number;
    const char *text; /* NULL if the source file is not available */
    struct weight weight;
};

struct annotation {
    /* All of the function's instructions. If the code cannot be disassembled, only the sampled ones. */
    VECTOR(struct annotated_instruction) instructions;
    VECTOR(struct annotated_line) lines;
    text_list notes; /* about what is missing */
    struct arena texts;
};

void annotation_build(struct annotation *annotation, const struct hot_code *code,
                      const struct hot_function *function);
void annotation_free(struct annotation *annotation);
