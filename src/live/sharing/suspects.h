/*
 * Keeps a score for each cache line that recent timer samples accessed, and chooses which of these suspects,
 * and which of its 8-byte words, the watchpoints cover in the next round. A round is one short period of
 * watching one line.
 */
#pragma once

#include "analysis/sharing/line_key.h"
#include "analysis/sharing/watch_hits.h"
#include "kernel/events/watchpoints.h"

enum { MOST_WORDS = LARGEST_LINE / 8 };

/* A thread that accessed a line, and the line's address in its process. */
struct line_user {
    int32_t pid, tid;
    uint64_t line_address;
};

struct suspect {
    struct line_key key;
    uint32_t word_count;
    double score; /* A weighted count of its recent accesses. */
    struct {
        /* The times of the word's latest access and latest write, or 0. */
        uint64_t time, write_time;
        int32_t tid, writer; /* The threads that made them. */
    } words[MOST_WORDS];
    struct line_user users[MOST_WATCHED_THREADS]; /* The most recent comes first. */
    uint32_t user_count;
    uint32_t rounds;        /* How often it has been watched. */
    uint32_t retries;       /* How many of those rounds were repetitions. */
    uint32_t verdicts;      /* How many gave evidence for or against contention. */
    uint32_t confirmations; /* How many showed contention. */
    uint64_t due;           /* The earliest time for its next round. */
    /* A bit for each word that is watched four bytes at a time, because a hit's address was ambiguous. */
    uint32_t halved;
};

/* A zeroed struct with a line size is empty. */
struct suspects {
    unsigned line_size;
    struct map by_key;
    double samples; /* The number of recent samples. It decays as the scores do. */
};

struct suspect_access {
    uint64_t time, address;
    double score;
    bool writes;
};

/* Adds to a line's score for an access by the task whose sample `resolver` is working on. */
void suspects_note(struct suspects *suspects, struct resolver *resolver, struct suspect_access access);
/* Returns the most promising line that is due for a round, or NULL. It stays valid until suspects_decay. */
struct suspect *suspects_pick(const struct suspects *suspects, uint64_t now);
/* Halves all scores, and forgets the lines whose score is then negligible. */
void suspects_decay(struct suspects *suspects);
void suspects_free(struct suspects *suspects);

bool suspect_has_user(const struct suspect *suspect, int32_t tid);
/* Chooses the next round's ranges, as offsets into the line, and sets when the round after it is due. */
void suspect_plan_round(struct suspect *suspect, uint64_t now, struct watched_bytes bytes[WATCHPOINTS]);
/*
 * Counts a round's outcome, and returns whether to repeat the round. `user_stayed_away` means that a known
 * user of the line ran during the round but had no hit.
 */
bool suspect_end_round(struct suspect *suspect, enum round_outcome outcome, bool user_stayed_away);
/* Makes the next round due at once, without lengthening the pauses before later ones. */
void suspect_retry(struct suspect *suspect);
