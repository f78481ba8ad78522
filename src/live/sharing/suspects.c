#include "live/sharing/suspects.h"

#include "base/clock.h"

/*
 * These values were chosen by judgement, not measured. A line is watched once it has this score, and this
 * share of the samples.
 */
#define LEAST_SCORE 2.0
#define LEAST_SHARE 0.002
/* After a line's first ROUNDS_PER_LINE rounds, the pause before its next one doubles each time. */
#define FIRST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE SECOND
enum {
    MOST_SUSPECTS = 1 << 14,
    ROUNDS_PER_LINE = 3,  /* This many rounds with evidence confirm or refute contention. */
    PRIORITY_FACTOR = 16, /* Likely lines are preferred by this factor, and so are unconfirmed ones. */
};

static size_t find_user(const struct suspect *suspect, int32_t tid)
{
    size_t at = 0;
    while (at < suspect->user_count && suspect->users[at].tid != tid)
        at++;
    return at;
}

bool suspect_has_user(const struct suspect *suspect, int32_t tid)
{
    return find_user(suspect, tid) < suspect->user_count;
}

static void note_user(struct suspect *suspect, struct line_user user)
{
    size_t at = MIN(find_user(suspect, user.tid), MOST_WATCHED_THREADS - 1);
    suspect->user_count = MAX(suspect->user_count, (uint32_t)at + 1);
    memmove(suspect->users + 1, suspect->users, at * sizeof user);
    suspect->users[0] = user;
}

void suspects_note(struct suspects *suspects, struct resolver *resolver, struct suspect_access access)
{
    struct line_key key = line_key_of(resolver, suspects->line_size, access.address, 0);
    struct suspect *suspect = map_get_pointer(&suspects->by_key, key.memory, key.line);
    if (!suspect && (suspects->by_key.count >= MOST_SUSPECTS || (int64_t)access.address < 0))
        return;
    if (!suspect) {
        suspect = map_put(&suspects->by_key, key.memory, key.line)->pointer = NEW(struct suspect);
        suspect->key = key;
        suspect->word_count = suspects->line_size / 8;
    }
    const struct task *task = &resolver->task;
    __typeof__(*suspect->words) *word = &suspect->words[access.address % suspects->line_size / 8];
    suspect->score += access.score;
    if (access.time >= word->time) {
        word->time = access.time;
        word->tid = task->tid;
    }
    if (access.writes && access.time >= word->write_time) {
        word->write_time = access.time;
        word->writer = task->tid;
    }
    note_user(suspect,
              (struct line_user){.pid = task->pid,
                                 .tid = task->tid,
                                 .line_address = access.address / suspects->line_size * suspects->line_size});
}

/* Whether the samples show several threads on the line, and a write. */
static bool is_likely(const struct suspect *suspect)
{
    bool is_written = false;
    for (size_t i = 0; i < suspect->word_count; i++)
        is_written |= suspect->words[i].write_time;
    return suspect->user_count > 1 && is_written;
}

/*
 * Samples may miss either of two contending threads, so a line with one known user, or no known write, is
 * still a suspect.
 */
static double urgency_of(const struct suspect *suspect)
{
    return suspect->score * (is_likely(suspect) ? PRIORITY_FACTOR : 1) / (1 + suspect->rounds) /
           (suspect->confirmations >= ROUNDS_PER_LINE ? PRIORITY_FACTOR : 1);
}

struct suspect *suspects_pick(const struct suspects *suspects, uint64_t now)
{
    struct suspect *best = NULL;
    map_each(entry, &suspects->by_key) {
        struct suspect *suspect = entry->pointer;
        if (suspect->due <= now && suspect->score >= MAX(LEAST_SCORE, LEAST_SHARE * suspects->samples) &&
            (!best || urgency_of(suspect) > urgency_of(best)))
            best = suspect;
    }
    return best;
}

void suspects_decay(struct suspects *suspects)
{
    struct map kept = {0};
    suspects->samples /= 2;
    map_each(entry, &suspects->by_key) {
        struct suspect *suspect = entry->pointer;
        suspect->score /= 2;
        if (suspect->score > LEAST_SCORE / 4)
            map_put(&kept, entry->first, entry->second)->pointer = suspect;
        else
            free(suspect);
    }
    map_free(&suspects->by_key);
    suspects->by_key = kept;
}

void suspects_free(struct suspects *suspects)
{
    map_each(entry, &suspects->by_key)
        free(entry->pointer);
    map_free(&suspects->by_key);
}

static size_t latest_written_word(const struct suspect *suspect)
{
    size_t best = 0;
    for (size_t i = 1; i < suspect->word_count; i++)
        if ((COMPARE(suspect->words[i].write_time, suspect->words[best].write_time)
                 ?: COMPARE(suspect->words[i].time, suspect->words[best].time)) > 0)
            best = i;
    return best;
}

/* The count of words if no other thread has been seen on another word. */
static size_t latest_word_of_other_thread(const struct suspect *suspect, size_t written)
{
    size_t best = suspect->word_count;
    int32_t owner = suspect->words[written].writer ?: suspect->words[written].tid;
    for (size_t i = 0; i < suspect->word_count; i++)
        if (i != written && suspect->words[i].time && suspect->words[i].tid != owner &&
            (best == suspect->word_count || suspect->words[i].time > suspect->words[best].time))
            best = i;
    return best;
}

/*
 * Two watchpoints stay on the words that are most likely contended. The others rotate through the rest of the
 * line.
 */
void suspect_plan_round(struct suspect *suspect, uint64_t now, struct watched_bytes bytes[WATCHPOINTS])
{
    size_t written = latest_written_word(suspect), contended = latest_word_of_other_thread(suspect, written);
    size_t words[WATCHPOINTS] = {written, contended}, count = contended < suspect->word_count ? 2 : 1,
           others[MOST_WORDS] = {0}, other_count = 0;
    for (size_t step = 1; step < suspect->word_count; step++)
        if ((written + step) % suspect->word_count != contended)
            others[other_count++] = (written + step) % suspect->word_count;
    for (size_t turn = suspect->rounds * (WATCHPOINTS - count); count < WATCHPOINTS; turn++)
        words[count++] = others[turn % MAX(other_count, 1)];
    for (size_t i = 0; i < WATCHPOINTS; i++) {
        bool is_halved = suspect->halved >> words[i] & 1;
        bytes[i] = (struct watched_bytes){
            .address = 8 * words[i] + (is_halved ? 4 * (suspect->rounds % 2) : 0), .size = is_halved ? 4 : 8};
    }
    suspect->rounds++;
    uint32_t doublings =
        MIN((uint32_t)subtract_saturating(suspect->rounds - suspect->retries, ROUNDS_PER_LINE), 16);
    suspect->due = now + MIN(FIRST_PAUSE << doublings, LONGEST_PAUSE);
}

bool suspect_end_round(struct suspect *suspect, enum round_outcome outcome, bool user_stayed_away)
{
    suspect->confirmations += outcome == ROUND_INTERLEAVED;
    suspect->verdicts += outcome != ROUND_QUIET || user_stayed_away;
    /*
     * A round without hits says nothing if the users did not run. It takes several rounds to refute
     * contention, and several to confirm it, because a round can make threads interleave that otherwise take
     * turns.
     */
    bool is_open = suspect->confirmations
                       ? suspect->confirmations < ROUNDS_PER_LINE && suspect->verdicts < 2 * ROUNDS_PER_LINE
                       : suspect->verdicts < ROUNDS_PER_LINE && (outcome == ROUND_APART || !user_stayed_away);
    return is_open && is_likely(suspect);
}

void suspect_retry(struct suspect *suspect)
{
    suspect->retries++;
    suspect->due = 0;
}
