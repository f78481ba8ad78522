/*
 * Recognises the extra lines that are included when people copy a profile's text from a terminal, a page or a
 * spreadsheet.
 */
#pragma once

#include "base/memory.h"

/* Whether the line is blank, a horizontal rule, a comment, a shell prompt or a code fence. */
bool pasted_line_is_decoration(struct bytes line);
