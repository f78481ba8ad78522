/* Stands in for arm64_capstone.c in builds without Capstone. */
#include "binary/decoders/arm64.h"

bool arm64_text_available(void)
{
    return false;
}

bool arm64_format(uint32_t word, uint64_t address, struct output *out)
{
    return false;
}
