/* The lines that recent timer samples touched, and which of their words are worth a watchpoint. */
#pragma once

#include "analysis/sharing/line_key.h"
#include "analysis/sharing/watch_hits.h"
#include "kernel/events/watchpoints.h"

enum { LINE_WORDS = LINE_SIZE / 8 };

struct line_user {
    int32_t pid, tid;
    uint64_t line_address;
};

struct suspect {
    struct line_key key;
    double heat;
    struct {
        uint64_t time, write_time;
        int32_t tid, writer;
    } words[LINE_WORDS];
    struct line_user users[MOST_WATCHED_THREADS]; /* the latest first */
    uint32_t user_count, rounds, retries, verdicts, confirmations;
    uint64_t due;
    uint8_t halved; /* the words in which only a narrower watchpoint can place some access */
};

/* All zeroes is empty. */
struct suspects {
    struct map by_key;
    double samples; /* cools as the heat does */
};

struct suspect_access {
    uint64_t time, address;
    double heat;
    bool writes;
};

/* For an access of the resolver's task. */
void suspects_note(struct suspects *suspects, struct resolver *resolver, struct suspect_access access);
/* The hottest line that is due for a round, or NULL. It stays valid until suspects_cool. */
struct suspect *suspects_pick(const struct suspects *suspects, uint64_t now);
/* Halves all heat, and forgets what is cold. */
void suspects_cool(struct suspects *suspects);
void suspects_free(struct suspects *suspects);

bool suspect_has_user(const struct suspect *suspect, int32_t tid);
/* Sets offsets into the line for the next round, and when the round after that is due. */
void suspect_plan_round(struct suspect *suspect, uint64_t now, struct watched_bytes bytes[WATCHPOINTS]);
/* Whether the line deserves a retry. A user stayed away if it had a CPU, and made no hit. */
bool suspect_end_round(struct suspect *suspect, enum round_outcome outcome, bool user_stayed_away);
/* Makes the next round due at once, and no later one less frequent. */
void suspect_retry(struct suspect *suspect);
