/* What comes along when people copy a profile's text from a terminal, a page or a spreadsheet. */
#pragma once

#include "base/memory.h"

/* Blank lines, rules, comments, shell prompts and code fences. */
bool pasted_line_is_decoration(struct bytes line);
