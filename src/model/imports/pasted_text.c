#include "model/imports/pasted_text.h"

#include "base/text.h"

/* A row of dashes, or what a spreadsheet saves for an empty row. An empty line is one too. */
static bool is_rule(struct bytes line)
{
    for (size_t i = 0; i < line.size; i++)
        if (!line.data[i] || !strchr("-=;, \t", line.data[i]))
            return false;
    return true;
}

bool pasted_line_is_decoration(struct bytes line)
{
    text_skip_blanks(&line);
    struct bytes start = {.data = line.data, .size = MIN(line.size, 2)};
    return is_rule(line) || *line.data == '#' || bytes_equal_text(start, "``") ||
           bytes_equal_text(start, "$") || bytes_equal_text(start, "$ ");
}
