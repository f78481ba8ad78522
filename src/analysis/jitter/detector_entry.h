/* What one entry of a kernel detector says, once its lines are joined. Private to detector_text. */
#pragma once

#include "analysis/jitter/detector_text.h"
#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>

/* The rest of one entry. */
struct entry {
    struct detector_reader *reader;
    const char *at;
    bool failed;
    uint32_t cpu;
    uint64_t time;
};

static inline bool skip(struct entry *entry, const char *word)
{
    const char *rest = text_after(entry->at + strspn(entry->at, " "), word);
    entry->at = rest ?: entry->at;
    return rest;
}

static inline bool skip_past(struct entry *entry, const char *word)
{
    const char *found = strstr(entry->at, word);
    entry->at = found ? found + strlen(word) : entry->at;
    return found;
}

/* The number after `word`, times `unit`. */
static inline uint64_t number(struct entry *entry, const char *word, uint64_t unit)
{
    char *end;
    entry->failed |= !skip(entry, word) || !skip(entry, "") || !isdigit((unsigned char)*entry->at);
    uint64_t value = strtoull(entry->at, &end, 10);
    entry->failed |= value >= LONGEST_TIME / unit;
    entry->at = end;
    return entry->failed ? 0 : value * unit;
}

static inline uint64_t seconds(struct entry *entry, const char *word)
{
    uint64_t time = number(entry, word, SECOND), unit = SECOND;
    entry->failed |= !skip(entry, ".");
    for (; isdigit((unsigned char)*entry->at); entry->at++)
        time += (uint64_t)(*entry->at - '0') * (unit /= 10);
    return time;
}

/* Takes what follows the CPU and the time. False if the entry is another event's. */
bool detector_read_entry(struct entry *entry);
/* Tells the run what each CPU still holds back, and frees that. */
void detector_end_cpus(struct detector_reader *reader);
