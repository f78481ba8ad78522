/*
 * Does three quarters of its work in one function and a quarter in another, for argv[1] rounds. The work is
 * counted, not timed, so the split also holds in a guest whose clocks run on while its host is busy.
 */
#include "burn.h"

#include <stdlib.h>

/* Both loops are aligned alike, since an emulator is slower on a loop that crosses a page boundary. */
#define ALIGNED __attribute__((aligned(256)))
#define WORK(parts)                                                                                          \
    for (long turn = 0; turn < (parts)*3000000L; turn++)                                                     \
    __asm__ volatile("")

SEPARATE ALIGNED static void three_quarters(void)
{
    WORK(3);
}

SEPARATE ALIGNED static void one_quarter(void)
{
    WORK(1);
}

int main(int count, char **arguments)
{
    for (int round = atoi(arguments[count - 1]); round > 0; round--) {
        three_quarters();
        one_quarter();
    }
    return 0;
}
