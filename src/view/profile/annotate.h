/* Prints a function's source lines and disassembly, each with its share of the function's samples. */
#pragma once

#include "analysis/profile/hot_code.h"
#include "view/output/json.h"

struct annotate_style {
    enum syntax syntax;
    /*
     * As in perf's browser, only the targets of jumps are labelled, by their offsets, and jumps have arrows.
     */
    bool labels_jumps;
    bool names_lines; /* Each sampled instruction names its line, and all sampled lines are listed first. */
    bool full_paths;
    /*
     * If not 0, a second column has the samples in what each instruction called, as a share of this period.
     */
    uint64_t whole_of_calls;
};

/* A text such as "main (program): 12 samples, 3.45% of cycles". The caller frees it. */
char *annotate_title(const struct hot_function *function, uint64_t total, const struct event *event);
/* Prints the table of the lines with the most samples, and returns false if no line has any. */
bool annotate_print_hot_lines(const struct annotation *annotation, const struct annotate_style *style,
                              struct sink *sink);
/* Each of these appends one line of the listing, without its end. */
void annotate_write_heading(const struct annotate_style *style, struct output *out);
void annotate_write_instruction(const struct annotation *annotation,
                                const struct annotated_instruction *instruction, bool names_line,
                                const struct annotate_style *style, struct output *out);
/* The line's own shares are shown only if the function has no instructions. */
void annotate_write_source_line(const struct annotation *annotation, const struct annotated_line *line,
                                const struct annotate_style *style, struct output *out);

void annotate_print(const struct hot_code *code, const struct hot_function *function,
                    const struct annotate_style *style, struct sink *sink);
void annotate_to_json(const struct hot_code *code, const struct hot_function *function,
                      const struct annotate_style *style, struct json *json);
