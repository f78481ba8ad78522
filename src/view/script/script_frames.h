/* Addresses and stacks in perf's script text. */
#pragma once

#include "view/script/script_printer.h"

/* An address with its symbol and file. */
void script_print_code(struct script_printer *printer, unsigned fields, uint64_t address,
                       struct location location);
/* The resolver's stack, a line for each frame. */
void script_print_stack(struct script_printer *printer, unsigned fields, bool cut);
/* The same, as a JSON array. */
void script_print_frame_array(struct script_printer *printer, bool cut);
void script_print_source_line(struct script_printer *printer, struct location location);
