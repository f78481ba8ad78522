/* The demo's program: makes up a text, then counts its words by sorting them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATE __attribute__((noinline))

enum { WORDS = 400000, WORD_SIZE = 8, ROUNDS = 6 };

typedef char word[WORD_SIZE];

static unsigned next_random(unsigned *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 17;
    *state ^= *state << 5;
    return *state;
}

SEPARATE static void make_up_text(word *words, unsigned *state)
{
    for (size_t i = 0; i < WORDS; i++)
        snprintf(words[i], WORD_SIZE, "w%x", next_random(state) % 50000);
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(a, b);
}

SEPARATE static size_t count_distinct(word *words)
{
    qsort(words, WORDS, sizeof *words, compare_words);
    size_t distinct = 1;
    for (size_t i = 1; i < WORDS; i++)
        distinct += compare_words(words[i - 1], words[i]) != 0;
    return distinct;
}

int main(void)
{
    static word words[WORDS];
    unsigned state = 1;
    size_t distinct = 0;
    for (int round = 0; round < ROUNDS; round++) {
        make_up_text(words, &state);
        distinct = count_distinct(words);
    }
    printf("%zu distinct words\n", distinct);
    return 0;
}
