/* Prints addresses and stacks as perf script does, or as JSON. */
#pragma once

#include "view/script/script_printer.h"

/* Prints an address with its symbol and file. */
void script_print_code(struct script_printer *printer, unsigned fields, uint64_t address,
                       struct location location);
/*
 * Prints the resolver's stack, with a line for each frame. If it is `truncated`, a [cut] frame ends it.
 */
void script_print_stack(struct script_printer *printer, unsigned fields, bool truncated);
/* Prints the same as a JSON array. */
void script_print_frame_array(struct script_printer *printer, bool truncated);
void script_print_source_line(struct script_printer *printer, struct location location);
