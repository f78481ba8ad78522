#include "format/folded_text.h"

#include "base/text.h"

#include <ctype.h>

enum { LONGEST_WEIGHT = 18 };

bool folded_line_parse(struct bytes line, struct bytes *stack, uint64_t *weight)
{
    text_skip_blanks(&line);
    text_trim_end(&line);
    size_t start = line.size;
    while (start && (isdigit(line.data[start - 1]) || line.data[start - 1] == '.'))
        start--;
    if (!start || !isblank(line.data[start - 1]) || start == line.size || !isdigit(line.data[start]))
        return false;
    size_t at = start;
    for (*weight = 0; at < line.size && at - start < LONGEST_WEIGHT && isdigit(line.data[at]); at++)
        *weight = *weight * 10 + (uint64_t)(line.data[at] - '0');
    /* Some tools write fractions, which are rounded. */
    if (at < line.size && line.data[at] != '.')
        return false;
    *weight += at + 1 < line.size && line.data[at + 1] >= '5';
    *stack = (struct bytes){line.data, start};
    text_trim_end(stack);
    return !memchr(stack->data, 0, stack->size);
}

bool folded_next_frame(struct bytes *stack, struct bytes *frame)
{
    while (stack->size) {
        const uint8_t *semicolon = memchr(stack->data, ';', stack->size);
        *frame = (struct bytes){stack->data, semicolon ? (size_t)(semicolon - stack->data) : stack->size};
        stack->data += frame->size + (semicolon != NULL);
        stack->size -= frame->size + (semicolon != NULL);
        if (frame->size)
            return true;
    }
    return false;
}
