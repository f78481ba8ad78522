#include "model/folded_stacks.h"

#include "base/text.h"

enum { LINES_JUDGED = 200, MOST_TITLE_LINES = 5 };

/* Blank lines, comments, and the prompts and code fences that come along with pasted text. */
static bool is_furniture(struct bytes line)
{
    text_skip_blanks(&line);
    struct bytes start = {line.data, MIN(line.size, 2)};
    return !line.size || *line.data == '#' || bytes_equal_text(start, "``") || bytes_equal_text(start, "$") ||
           bytes_equal_text(start, "$ ");
}

bool folded_text_is_plausible(struct bytes text)
{
    size_t stacks = 0, others = 0, nested = 0;
    struct bytes stack;
    uint64_t weight;
    for (struct bytes line; stacks + others < LINES_JUDGED && text_next_line(&text, &line);) {
        if (is_furniture(line))
            continue;
        bool is_stack = folded_line_parse(line, &stack, &weight);
        *(is_stack ? &stacks : &others) += 1;
        nested += is_stack && memchr(stack.data, ';', stack.size);
    }
    return stacks > others || (nested && others <= MOST_TITLE_LINES);
}

struct health folded_text_visit(struct bytes text, folded_visitor *visit, void *context)
{
    struct health health = {.complete = true};
    size_t skipped = 0, first_skipped = 0, number = 0;
    struct bytes stack;
    uint64_t weight;
    /* Above the first line with a semicolon, "Profile of run 3" is a title, if an empty line sets it apart.
     */
    struct bytes rest = text, line;
    for (size_t i = 1;
         i <= MOST_TITLE_LINES && text_next_line(&rest, &line) && !memchr(line.data, ';', line.size); i++) {
        if (!line.size && rest.size && memchr(rest.data, ';', rest.size)) {
            text = rest;
            number = i;
        }
    }
    for (bool any = false; text_next_line(&text, &line);) {
        number++;
        if (is_furniture(line))
            continue;
        if (folded_line_parse(line, &stack, &weight)) {
            if (!visit(context, stack, weight))
                break;
            health.samples += weight;
            any = true;
        } else if (any && !skipped++) {
            first_skipped = number;
        }
    }
    health.complete = !skipped;
    if (skipped)
        health_add_note(&health, "%s lines do not end in a count and were skipped; the first is line %zu.",
                        GROUPED(skipped), first_skipped);
    health_note_shrinking(&health);
    return health;
}
