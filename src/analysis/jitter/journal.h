/*
 * All that a source tells a run, as entries that can be stored and told again. Inference is not stored: a
 * replay repeats it, with the same result. In perf.data each entry is the raw data of one sample, so a run
 * that was killed or piped is readable as far as it got. docs/formats.md describes the bytes.
 */
#pragma once

#include "analysis/jitter/jitter.h"
#include "model/recording.h"

#define GAP_EVENT_NAME "jitter-gap"
#define FACT_EVENT_NAME "jitter-fact"
#define EVERY_CPU UINT32_MAX

struct journal {
    /* `gap` is NULL unless the entry is one. */
    void (*write)(void *context, const struct gap *gap, struct bytes entry);
    void *context;
    struct output entry;
};

/* Each does nothing if the run has no journal. */
void journal_setup(struct jitter *jitter);
void journal_gap(struct jitter *jitter, const struct gap *gap);
void journal_count(struct jitter *jitter, uint32_t cpu, const struct jitter_count *count);
void journal_interval(struct jitter *jitter, uint32_t cpu, const struct jitter_interval *interval);
void journal_window(struct jitter *jitter, const struct detector_window *window);
void journal_catch(struct jitter *jitter);
void journal_text(struct jitter *jitter, uint32_t cpu, const char *text);

bool recording_has_journal(const struct recording *recording);
/* Begins the run and tells it everything. */
bool journal_replay(struct jitter *jitter, const struct recording *recording, struct error *error);
