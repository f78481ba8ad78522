/* Spends 30 ms of CPU time on CPU 1, then 270 ms on CPU 0. On a hybrid stand-in, those are its two kinds of
 * core. */
#include "burn.h"

#include <sched.h>

static void move_to(int cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
}

SEPARATE void on_small_core(void)
{
    BURN(0.03);
}

SEPARATE void on_big_core(void)
{
    BURN(0.27);
}

int main(void)
{
    move_to(1);
    on_small_core();
    move_to(0);
    on_big_core();
    return 0;
}
