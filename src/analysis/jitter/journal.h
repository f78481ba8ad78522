/*
 * Saves and replays a jitter run. Everything that the source adds to the run is written as a journal entry.
 * Inferred causes are not saved: a replay infers them again, with the same result.
 *
 * In perf.data each entry is the raw data of one sample, so a run that was killed or piped can be read as far
 * as it got. docs/formats.md describes the bytes.
 */
#pragma once

#include "analysis/jitter/jitter.h"
#include "model/recording.h"

#define GAP_EVENT_NAME "jitter-gap"
#define FACT_EVENT_NAME "jitter-fact"
#define EVERY_CPU UINT32_MAX

struct journal {
    /* Stores one encoded entry. If the entry describes a gap, `gap` is that gap, and otherwise NULL. */
    void (*write)(void *context, const struct gap *gap, struct bytes entry);
    void *context;
    struct output entry; /* the entry that is being encoded */
};

/* Each writes one entry, or does nothing if the run has no journal. */
void journal_setup(struct jitter *jitter);
void journal_gap(struct jitter *jitter, const struct gap *gap);
void journal_count(struct jitter *jitter, uint32_t cpu, const struct jitter_count *count);
void journal_interval(struct jitter *jitter, uint32_t cpu, const struct jitter_interval *interval);
void journal_window(struct jitter *jitter, const struct detector_window *window);
void journal_catch(struct jitter *jitter);
void journal_blind_spots(struct jitter *jitter, struct blind_spots blind);
void journal_thread(struct jitter *jitter, const struct jitter_thread *thread);
void journal_frame(struct jitter *jitter, uint32_t number);
/* Writes advice for one CPU, or a note on the whole run if `cpu` is EVERY_CPU. */
void journal_text(struct jitter *jitter, uint32_t cpu, const char *text);

bool recording_has_journal(const struct recording *recording);
/* Calls jitter_begin, and adds every entry of the recording to the run. */
bool journal_replay(struct jitter *jitter, const struct recording *recording, struct error *error);
