/*
 * The health of a result says how far it can be trusted. It has counts and, for each shortcoming, a note with
 * the cause and the remedy. A result is good only if it has no such note and its samples were checked against
 * the kernel's totals.
 */
#pragma once

#include "format/perf_file.h"
#include "model/health/time_balance.h"
#include "model/tasks/machine.h"

/* The state that the targets were in for most of the elapsed time. */
enum waiting { MOSTLY_RUNNING, MOSTLY_RUNNABLE, MOSTLY_WAITING };

struct health {
    uint64_t samples, lost, throttles, cut_stacks, unnamed;
    const char *counted_thing; /* What `samples` counts if it is not samples, such as "gap"; or NULL. */
    uint64_t not_captured;     /* samples that lack their Python frames */
    uint64_t expected_samples; /* what the CPU time should have given; 0 if that is not known */
    uint64_t cpu_time;
    uint64_t elapsed_time;           /* the time that the recording covers; 0 if that is not known */
    uint64_t unseen[UNSEEN_REASONS]; /* the time of each row of unseen time, for the first event with any */
    bool ran_to_end;                 /* it covers a launched command from its start to its exit */
    enum waiting waiting;
    bool lacks_totals;        /* the input has no totals to check its samples against */
    bool is_imported;         /* it is text or pprof, which need not show lost samples or truncated stacks */
    bool cpu_time_is_partial; /* some of the merged inputs have no CPU time, so none is given */
    bool complete;            /* the input was neither truncated nor damaged */
    bool stacks_unread;       /* Stacks were not unwound, so `cut_stacks` means nothing. */
    text_list notes;          /* each says why the result may mislead */
    text_list remarks;        /* each helps to read a result that is right */
};

/* The input of health_assess. */
struct health_facts {
    const struct machine *machine;
    const struct events *events;
    const struct record_tally *records;
    const struct sample_tally *samples;
    const struct account *account;
    const struct perf_file *file; /* NULL for live data */
    uint64_t duration;            /* from the first record to the last */
    uint64_t overwritten;         /* samples that an overwriting ring dropped before they were read */
    /* The wall time of the threads that were not idle, if the result is wall time; else 0. */
    uint64_t wall_time;
    bool periods_unread; /* the samples were only counted, so their time cannot be checked */
    bool decoded_aux;
    bool is_being_written; /* There is no `file` yet, but `events` are as its reader will see them. */
};

static inline struct balance_facts balance_facts_of(const struct health_facts *facts)
{
    return (struct balance_facts){.events = facts->events,
                                  .account = facts->account,
                                  .records = facts->records,
                                  .samples = facts->samples,
                                  .overwritten = facts->overwritten};
}

struct health health_assess(const struct health_facts *facts);
/* Marks the result as incomplete if a mapped file has shrunk or lacked its end. Call it after reading. */
void health_note_shrinking(struct health *health);
void health_add_note(struct health *health, const char *format, ...) PRINTF_LIKE(2);
void health_add_remark(struct health *health, const char *format, ...) PRINTF_LIKE(2);
/* Says what it means that an event was opened without these attributes, which are bits of enum concession. */
void health_note_concessions(struct health *health, uint64_t given_up);
/*
 * Adds `part` to the combined health of several recordings, and frees it. The notes from `part` are headed by
 * `label`.
 */
void health_merge(struct health *health, struct health *part, const char *label);
void health_free(struct health *health);

/* Below this share of the samples, a shortcoming is counted but gets no note. */
#define NOTABLE_PERCENT 1.0

/* The parts of health_assess that have files of their own. */
void health_check_time(struct health *health, const struct health_facts *facts);
void health_check_stacks(struct health *health, const struct health_facts *facts);
void health_check_names(struct health *health, const struct health_facts *facts);
void health_check_python(struct health *health, const struct health_facts *facts);
