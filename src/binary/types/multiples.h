/*
 * Notices when registers hold multiples of one unknown number. Compilers multiply an index by an element's
 * size with shifts, sums and differences, such as (8 * i - i) * 8, and only the whole sequence gives the
 * stride.
 */
#pragma once

#include "binary/code.h"

/* What is known along one path through the code. A zeroed struct knows nothing. */
struct multiples {
    struct multiple {
        uint32_t number; /* identifies the unknown number; 0 if the register has not been used yet */
        int32_t factor;
    } of[GENERAL_REGISTERS];
    uint32_t numbers_seen;
};

/* Runs one instruction. Returns a number that its result is a multiple of, which is 1 if none is known. */
uint32_t multiples_run(struct multiples *multiples, const struct step *step);
