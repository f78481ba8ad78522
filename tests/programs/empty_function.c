/* clang gives `nothing` no instructions, and an empty FDE at the address of `spin`. */
#include "burn.h"

void nothing(void);

void nothing(void)
{
    __builtin_unreachable();
}

SEPARATE void spin(void);

void spin(void)
{
    BURN(0.15);
}

int main(void)
{
    spin();
    KEEP_FRAME();
    return 0;
}
