/* Spends argv[1] seconds in a function called NAME, which main calls through `outer` and an inlined one. */
#include "burn.h"

#include <stdlib.h>
#include <sys/prctl.h>

#ifndef NAME
#define NAME work
#endif

SEPARATE static void NAME(double seconds)
{
    BURN(seconds);
}

__attribute__((always_inline)) static inline void inlined_middle(double seconds)
{
    NAME(seconds);
    KEEP_FRAME();
}

void outer(double seconds);
SEPARATE void outer(double seconds)
{
    inlined_middle(seconds);
    KEEP_FRAME();
}

int main(int count, char **arguments)
{
    volatile char secret[] = {'s', 'e', 'c', 'r', 'e', 't', (char)('0' + count)};
    if (count > 2)
        prctl(PR_SET_NAME, arguments[2]);
    outer(count > 1 ? strtod(arguments[1], NULL) : 0.1);
    return secret[0] != 's';
}
