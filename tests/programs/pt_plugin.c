/* Built twice, with another NAME and TURNS, so that different code lies at one address in turn. */
static volatile int sink;

__attribute__((noipa)) static void NAME(void)
{
#pragma GCC unroll 16
    for (int i = 0; i < TURNS; i++)
        sink = i;
}

void plugin(void)
{
    NAME();
    sink = 0;
}
