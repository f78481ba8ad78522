/*
 * The demo's program: makes up a text, then counts its words by sorting them. It leaves no work to libc,
 * whose inner functions have no names on most machines.
 */
#include <stdio.h>

#define SEPARATE __attribute__((noinline))

enum { WORDS = 400000, WORD_SIZE = 8, VOCABULARY = 50000, ROUNDS = 8 };

struct word {
    char letters[WORD_SIZE];
};

static struct word buffers[2][WORDS], *words = buffers[0], *merged = buffers[1];

static unsigned next_random(void)
{
    static unsigned state = 1;
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return state;
}

SEPARATE static struct word spell(unsigned number)
{
    struct word word = {{0}};
    for (char *letter = word.letters; number; number /= 26)
        *letter++ = (char)('a' + number % 26);
    return word;
}

SEPARATE static void make_up_text(void)
{
    for (size_t i = 0; i < WORDS; i++)
        words[i] = spell(next_random() % VOCABULARY);
}

SEPARATE static int compare_words(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a - *b;
}

SEPARATE static void merge(size_t start, size_t middle, size_t end)
{
    for (size_t left = start, right = middle, to = start; to < end; to++) {
        int takes_left =
            right == end || (left < middle && compare_words(words[left].letters, words[right].letters) <= 0);
        merged[to] = words[takes_left ? left++ : right++];
    }
}

SEPARATE static void sort_words(void)
{
    for (size_t run = 1; run < WORDS; run *= 2) {
        for (size_t start = 0; start < WORDS; start += 2 * run)
            merge(start, start + run < WORDS ? start + run : WORDS,
                  start + 2 * run < WORDS ? start + 2 * run : WORDS);
        struct word *spare = words;
        words = merged;
        merged = spare;
    }
}

SEPARATE static size_t count_distinct(void)
{
    sort_words();
    size_t distinct = 1;
    for (size_t i = 1; i < WORDS; i++)
        distinct += compare_words(words[i - 1].letters, words[i].letters) != 0;
    return distinct;
}

int main(void)
{
    size_t distinct = 0;
    for (int round = 0; round < ROUNDS; round++) {
        make_up_text();
        distinct = count_distinct();
    }
    printf("%zu distinct words\n", distinct);
    return 0;
}
