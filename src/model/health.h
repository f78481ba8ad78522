/* How far a result can be trusted: the counts, and for each shortcoming its cause and its cure. */
#pragma once

#include "format/perf_file.h"
#include "model/account.h"
#include "model/machine.h"
#include "model/tally.h"

struct health {
    uint64_t samples, lost, throttles, cut_stacks, unnamed;
    uint64_t expected_samples; /* what the CPU time should have given; 0 if that is not known */
    uint64_t cpu_time;
    uint64_t elapsed_time; /* that the recording covers; 0 if that is not known */
    bool ran_to_end;       /* it covers a launched command from its start to its exit */
    bool complete;
    bool stacks_unread; /* so `cut_stacks` says nothing */
    text_list notes;    /* empty when all is well */
};

struct health_facts {
    const struct machine *machine;
    const struct events *events;
    const struct record_tally *records;
    const struct sample_tally *samples;
    const struct account *account;
    const struct perf_file *file; /* NULL for live data */
    uint64_t duration;
    uint64_t short_task_time, short_tasks; /* what tasks that were too short to sample used */
    bool decoded_aux;
};

struct health health_assess(const struct health_facts *facts);
/* Marks the result as incomplete if any mapped file has shrunk. Call it after reading. */
void health_note_shrinking(struct health *health);
void health_add_note(struct health *health, const char *format, ...) PRINTF_LIKE(2);
/* Adds `part`, which it frees, to the account of several recordings. Its notes are headed by `label`. */
void health_merge(struct health *health, struct health *part, const char *label);
void health_free(struct health *health);

/* The CPU time that one sample stands for; 0 if the event does not sample by time. */
uint64_t event_time_per_sample(const struct perf_event_attr *attr);
