/*
 * Turns the frame sizes in Go's tables into unwind rules. These are better than the .debug_frame that Go's
 * linker writes, which omits the saved frame pointer and ignores that the runtime switches stacks.
 */
#pragma once

#include "binary/go/go_tables.h"
#include "binary/unwind_rule.h"

/*
 * Returns the rule at `address`, whose frame is `frame`. It is RULE_MISSING where the function may have moved
 * the stack pointer by an amount that the tables do not record.
 */
const struct unwind_rule *go_unwind_rule(const struct elf_image *image, const struct go_frame *frame,
                                         uint64_t address, struct arena *arena);
