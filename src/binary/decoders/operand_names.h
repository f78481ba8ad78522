/* Names the global variable or the function whose address an instruction uses. */
#pragma once

#include "binary/binary.h"
#include "binary/code.h"

/* Appends a text such as " <counters+0x8>", or nothing. `step` is one of the steps of the finished `code`. */
void operand_name_write(struct binary *binary, const function_code *code, const struct step *step,
                        struct output *out);
