/*
 * Samples that another tool has already unwound and named: `perf script` text, folded stacks and pprof. The
 * reader of each format numbers its events and frames here, and passes on one sample at a time. So filters,
 * sort keys and views need no code for any of these formats.
 */
#pragma once

#include "base/intern.h"
#include "model/health/health.h"

/* A stack with more frames is refused, and a longer name is shortened. */
enum { DEEPEST_NAMED_STACK = 100000, LONGEST_IMPORTED_NAME = 1 << 16 };

/* What an input may say about its samples, besides their stacks and weights. */
enum sample_fact {
    FACT_COMM = 1 << 0,
    FACT_PID = 1 << 1,
    FACT_TID = 1 << 2,
    FACT_CPU = 1 << 3,
    FACT_TIME = 1 << 4,
    /* `wall_offset` converts the samples' times to the wall clock. They may all have the same time. */
    FACT_DATE = 1 << 5,
    FACT_FILE = 1 << 6,
    FACT_SOURCE_LINE = 1 << 7,
    FACT_HOST = 1 << 8,
    FACT_PMU = 1 << 9,
};

/* Its strings belong to `named_samples`. */
struct named_frame {
    const char *name;
    const char *dso, *path; /* the short name and the path of its file; "" if the input has none */
    const char *file;       /* its source file, or NULL. Each line of a function is a frame of its own. */
    uint32_t line;
    bool inlined, kernel, unnamed, is_cut;
};

struct named_event {
    const char *name;
    const char *unit; /* If the input has totals but no numbers of samples: their unit, such as "bytes". */
    double typical_period; /* With `unit`, an estimate of what one sample added to those totals. */
    bool is_time;          /* Its periods are nanoseconds. */
    bool has_stacks;
};

struct named_sample {
    uint32_t event;
    const char *comm, *pmu; /* from named_samples_text, or NULL */
    int32_t pid, tid, cpu;  /* NO_TASK and NO_CPU if they are not known */
    bool has_time;
    uint64_t time, samples, period;
    const uint32_t *frames; /* outermost first; there is at least one */
    size_t depth;
};

/* Set `name`, `take` and `context`, and leave the rest zero. */
struct named_samples {
    const char *name; /* stands for the input in errors */
    bool (*take)(void *context, const struct named_sample *sample, struct error *error); /* may be NULL */
    void *context;

    VECTOR(struct named_event) events;
    VECTOR(struct named_frame) frames;
    unsigned facts; /* bits of enum sample_fact: what any sample has */
    const char *host;
    uint64_t first_time, last_time, wall_offset;
    bool has_periods, lacks_periods; /* Whether text shows the periods of its samples, or leaves them out. */
    struct health health;

    uint64_t total_samples, total_period;
    struct strings strings;
    struct map frame_numbers, files;
};

/* Reads one input. `source` is whatever its format needs. */
typedef bool named_samples_reader(void *source, struct named_samples *samples, struct error *error);

/* Both intern a text. It is truncated at its first NUL, or after LONGEST_IMPORTED_NAME bytes. */
struct bytes named_samples_bytes(struct named_samples *samples, struct bytes text);
NEVER_NULL const char *named_samples_text(struct named_samples *samples, struct bytes text);
/*
 * The number of a frame, which is added if it is new. `model` gives the name, the path and any file, all from
 * named_samples_text, and the flags that the format knows. If the name is empty or "[unknown]", the frame is
 * called after its file.
 */
uint32_t named_samples_frame(struct named_samples *samples, struct named_frame model);
/* The frame "[unknown]", for a sample without any. */
uint32_t named_samples_unknown_frame(struct named_samples *samples);
/* Counts `count` samples for the health line. */
void named_samples_count(struct named_samples *samples, const struct named_sample *sample, uint64_t count);
/* Passes a sample on. It fails if the totals grow too large, or if `take` fails. */
bool named_samples_add(struct named_samples *samples, const struct named_sample *sample, struct error *error);
/* Both set the error for a limit, and return false. `part` is what `number` counts, such as "line". */
bool named_samples_refuse_depth(const struct named_samples *samples, const char *part, size_t number,
                                struct error *error);
bool named_samples_refuse_events(const struct named_samples *samples, struct error *error);
/* Completes `health`, once all samples are in. */
void named_samples_finish(struct named_samples *samples);
void named_samples_free(struct named_samples *samples);

/* The index of the frame that gets a sample's self time: the innermost that was not inlined. */
static inline size_t named_sample_owner(const struct named_samples *samples,
                                        const struct named_sample *sample)
{
    size_t owner = sample->depth - 1;
    while (owner && samples->frames.items[sample->frames[owner]].inlined)
        owner--;
    return owner;
}
