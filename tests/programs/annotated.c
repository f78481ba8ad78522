/* Code with a loop, globals, an inlined call, and direct and indirect calls. Tests place samples in it. */
#include <stdio.h>

long counters[8];
volatile long turns = 100;

static inline __attribute__((always_inline)) long mix(long value)
{
    return value * turns; /* in mix */
}

__attribute__((noinline)) long leaf(long value)
{
    for (long i = 0; i < turns; i++)
        value ^= mix(value + i); /* calls mix */
    counters[3] = value;         /* stores */
    return value;
}

__attribute__((noinline)) long other(long value)
{
    return value / turns;
}

long (*volatile chosen)(long) = other;

__attribute__((noinline)) long caller(long value)
{
    value = chosen(value); /* calls other */
    value = leaf(value);   /* calls leaf */
    return value + 1;
}

int main(int count, char **arguments)
{
    fprintf(stderr, "%ld\n", caller(count)); /* calls caller */
    return 0;
}
