/* Three functions, of which one can be made faster. Usage: three_costs ROUNDS IN_MEMORY_ORDER */
#include <stdlib.h>

enum { SIZE = 2048 };
static volatile int matrix[SIZE][SIZE];

__attribute__((noinline)) static unsigned sum_matrix(int in_memory_order)
{
    unsigned sum = 0;
    for (int i = 0; i < SIZE; i++)
        for (int j = 0; j < SIZE; j++)
            sum += in_memory_order ? matrix[i][j] : matrix[j][i];
    return sum;
}

__attribute__((noinline)) static unsigned hash(unsigned value)
{
    for (int i = 0; i < 8000000; i++)
        value = value * 31 + (value >> 7);
    return value;
}

__attribute__((noinline)) static unsigned mix(unsigned value)
{
    for (int i = 0; i < 4000000; i++)
        value = value * 33 + (value >> 5);
    return value;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    for (int i = 0; i < SIZE; i++)
        for (int j = 0; j < SIZE; j++)
            matrix[i][j] = i ^ j;
    for (int round = atoi(arguments[1]); round > 0; round--)
        matrix[0][0] = (int)mix(hash(sum_matrix(atoi(arguments[2]))));
    return 0;
}
