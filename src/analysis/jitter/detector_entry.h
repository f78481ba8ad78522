/*
 * Parses one entry of the hwlat, osnoise or timerlat tracer, after its lines have been joined. Only
 * detector_text.c uses this.
 */
#pragma once

#include "analysis/jitter/detector_text.h"
#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>

/* A parser's position in one entry. */
struct entry {
    struct detector_reader *reader;
    const char *at;
    bool failed; /* Something expected was missing. This stays set. */
    uint32_t cpu;
    uint64_t time;
};

/* Skips blanks and `word`, if that comes next, and returns whether it did. */
static inline bool skip(struct entry *entry, const char *word)
{
    const char *rest = text_after(entry->at + strspn(entry->at, " "), word);
    entry->at = rest ?: entry->at;
    return rest;
}

/* Skips to the end of the next occurrence of `word`, and returns whether there was one. */
static inline bool skip_past(struct entry *entry, const char *word)
{
    const char *found = strstr(entry->at, word);
    entry->at = found ? found + strlen(word) : entry->at;
    return found;
}

/* Reads `word` and then a number, which it multiplies by `unit`. */
static inline uint64_t number(struct entry *entry, const char *word, uint64_t unit)
{
    char *end;
    entry->failed |= !skip(entry, word) || !skip(entry, "") || !isdigit((unsigned char)*entry->at);
    uint64_t value = strtoull(entry->at, &end, 10);
    entry->failed |= value >= LONGEST_TIME / unit;
    entry->at = end;
    return entry->failed ? 0 : value * unit;
}

/* Reads `word` and then seconds with a fraction. Returns nanoseconds. */
static inline uint64_t seconds(struct entry *entry, const char *word)
{
    uint64_t time = number(entry, word, SECOND), unit = SECOND;
    entry->failed |= !skip(entry, ".");
    for (; isdigit((unsigned char)*entry->at); entry->at++)
        time += (uint64_t)(*entry->at - '0') * (unit /= 10);
    return time;
}

/* Reads the text after the entry's CPU and time. Returns false if the entry belongs to some other event. */
bool detector_read_entry(struct entry *entry);
/* Adds each CPU's unfinished wake-up or interval to the run, and frees the state of the CPUs. */
void detector_end_cpus(struct detector_reader *reader);
