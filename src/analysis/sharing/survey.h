/*
 * The state that the steps of sharing_analyse have in common: a reader for each worker thread, and the files
 * whose code each process ran. It is private to this folder.
 */
#pragma once

#include "analysis/sharing/sampled_state.h"
#include "analysis/sharing/sharing.h"
#include "base/workers.h"
#include "binary/types/type_flow.h"
#include "model/names/namer.h"

struct reader {
    struct resolver *resolver;
    struct planner planner;
    struct sample_tally tally;
    struct map samples_by_location, modules;
    struct presences presences;
    /* The key in `modules` of the previous sample. */
    const struct space *last_space;
    const struct object *last_object;
    struct arena arena;
};

struct survey {
    struct sharing *sharing;
    struct recording *recording;
    const struct sharing_options *options;
    struct reader *readers[MOST_WORKERS];
    struct map modules_by_space, flows;
    struct namer namer, stack_namer; /* Only the second finds inlined calls. */
    struct presences presences;
    uint64_t malformed;
};

/* The slow path of survey_enter. */
struct reader *survey_new_reader(struct survey *survey, unsigned worker);

/* Returns the worker's reader, with its resolver set to the sample's task. */
ALWAYS_INLINE struct reader *survey_enter(struct survey *survey, unsigned worker, const struct sample *sample,
                                          uint64_t position)
{
    struct reader *reader = survey->readers[worker] ?: survey_new_reader(survey, worker);
    resolver_enter(reader->resolver, sample->pid, sample->tid,
                   recording_order_time(survey->recording, sample->time, position));
    return reader;
}

/* For the first pass: counts the sample and notes where it ran. */
void reader_count(struct reader *reader, const struct sample *sample);
/* After the first pass: sets the result's `health`, `overlap` and `objects`. */
void survey_gather(struct survey *survey);
void survey_free(struct survey *survey);

/*
 * Finds the file whose static data holds an address, and sets the link-time address. Only files that were
 * sampled are known. Returns NULL if none has it.
 */
struct binary *survey_static_data(const struct survey *survey, const struct space *space, uint64_t address,
                                  uint64_t *link_address);
/* The binary's type analysis, which is opened on first use. */
struct type_flow *survey_flow(struct survey *survey, struct binary *binary);
/* "file.c:12", or NULL. */
const char *survey_source_line(struct survey *survey, struct location code);

/* A new site in the resolver's current task, with nothing counted yet. */
struct site site_of(struct resolver *resolver, unsigned line_size, uint64_t ip, struct location code,
                    uint64_t address);
/* Sorts a line's sites, and merges those that are the same. */
void line_merge_sites(struct shared_line *line);

/* Fills `coalesced`. `fields` has bits of enum site_field. */
void line_coalesce(struct shared_line *line, unsigned fields);

void lines_drop_weightless(line_list *lines);
/* Puts the worst first, and keeps at most `most`. */
void lines_rank(line_list *lines, size_t most);

static inline bool attr_has_memory_samples(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_DATA_SRC && attr->sample_type & PERF_SAMPLE_ADDR &&
           attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
           attr->type != PERF_TYPE_BREAKPOINT;
}

static inline bool attr_has_timer_samples(const struct perf_event_attr *attr)
{
    return event_time_per_sample(attr) && sampled_state_machine(attr);
}

/* The share of all samples that a line needs, unless hardware samples prove that it is contended. */
#define SMALLEST_SHARE 0.01

void access_cost_add(struct access_cost *cost, struct access_cost part);
/* Orders the higher cost first. */
int access_cost_compare(const struct access_cost *first, const struct access_cost *second);

/* The steps, one file each. */
void find_lines_by_hardware(struct survey *survey);
void find_lines_by_timer(struct survey *survey);
void collect_pointer_hints(struct survey *survey);
void name_line(struct survey *survey, struct shared_line *line);
void judge_line(struct shared_line *line);
void advise_on_line(struct shared_line *line);
void collect_callers(struct survey *survey);
void rank_types(struct survey *survey);
void profile_accesses(struct survey *survey);
