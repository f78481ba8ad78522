/* Runs briefly through each kind of stack frame that compilers make, for stack_step to follow. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

static volatile long sink;

SEPARATE static long leaf(long value)
{
    return value * 3 + sink;
}

SEPARATE static long saves_registers(long a, long b, long c, long d)
{
    long sum = leaf(a);
    sum += leaf(b) * a;
    sum += leaf(c) * b;
    return sum + leaf(d) * c + d;
}

SEPARATE static long returns_early(long value)
{
    if (value < 2)
        return sink;
    return leaf(value) + leaf(value + 1);
}

SEPARATE static long calls_last(long value)
{
    sink = leaf(value);
    return returns_early(value);
}

SEPARATE static long sums(int count, ...)
{
    va_list arguments;
    long sum = 0;
    va_start(arguments, count);
    while (count--)
        sum += leaf(va_arg(arguments, long));
    va_end(arguments);
    return sum;
}

SEPARATE static long pushes_arguments(long value)
{
    return sums(9, value, 1L, 2L, 3L, 4L, 5L, value, 7L, sink) + 1;
}

/* Its unused parts keep the return addresses of earlier, deeper calls. */
SEPARATE static long has_large_array(long value)
{
    volatile char array[20000];
    array[value] = 1;
    return leaf(array[value]) + array[value];
}

SEPARATE static long allocates(long size)
{
    volatile char *bytes = __builtin_alloca((size_t)size * 100 + 1);
    bytes[0] = 1;
    return saves_registers(bytes[0], 2, 3, size) + bytes[0];
}

SEPARATE static long realigns(long value)
{
    _Alignas(64) volatile long aligned[8];
    aligned[0] = value;
    return leaf((long)aligned & 63) + aligned[0];
}

SEPARATE static long recurses(long depth)
{
    long result = depth ? recurses(depth - 1) : pushes_arguments(depth);
    sink = result;
    return result + leaf(depth);
}

SEPARATE static int compare(const void *a, const void *b)
{
    return (int)(leaf(*(const long *)a) - leaf(*(const long *)b));
}

SEPARATE static long sorts(long value)
{
    long numbers[] = {5, value, 9, 1};
    qsort(numbers, 4, sizeof *numbers, compare);
    return numbers[0];
}

SEPARATE static long switches(long kind)
{
    switch (kind) {
    case 0:
        return recurses(kind + 3) + kind;
    case 1:
        return calls_last(kind) * calls_last(kind + 2);
    case 2:
        return has_large_array(kind) - kind;
    case 3:
        return allocates(kind) ^ kind;
    case 4:
        return realigns(kind) + 7;
    case 5:
        return sorts(kind) * 9;
    default:
        abort();
    }
}

SEPARATE __attribute__((noreturn)) static void finishes(long value)
{
    sink = saves_registers(value, 1, 2, 3);
    _exit(0);
}

static long (*volatile chosen)(long) = switches;

int main(int count, char **arguments)
{
    for (long kind = 0; kind < 5 + count; kind++)
        sink = chosen(kind);
    finishes(sink);
}
