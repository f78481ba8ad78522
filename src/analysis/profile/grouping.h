/*
 * What samples can be grouped by: the members of a context, and the sort keys that users name. To add a key,
 * follow "Adding a sort key" in docs/architecture.md: it needs rows in the tables of grouping.c, and the
 * collector must set it. Rows, text, JSON and the browser follow from the tables.
 */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

/* What a profile distinguishes, besides stacks and events. */
enum context_field {
    BY_COMM = 1 << 0,
    BY_PID = 1 << 1,
    BY_TID = 1 << 2,
    BY_CPU = 1 << 3,
    BY_SOURCE_LINE = 1 << 4,
    BY_MISPREDICTION = 1 << 5,
    BY_HOST = 1 << 6,
    BY_PMU = 1 << 7,
    /* Only wall time has these. */
    BY_STATE = 1 << 8,
    BY_WAIT = 1 << 9,
    BY_WAKER = 1 << 10,
    BY_IDLENESS = 1 << 11,
    WALL_FIELDS = BY_STATE | BY_WAIT | BY_WAKER | BY_IDLENESS,
    BY_SOURCE_FILE = 1 << 12,
    SOURCE_FIELDS = BY_SOURCE_LINE | BY_SOURCE_FILE,
    BY_TIME = 1 << 13,   /* profile_split_by_time sets this, not a collector. */
    BY_PARENT = 1 << 14, /* profile_regroup sets this, not a collector. */
};

/*
 * Who and where a sample came from. Members that the profile does not distinguish are zero. Each member is a
 * string or a 32-bit number. A profile interns the strings and hashes the struct as bytes, so the compiler
 * checks here that it has no padding.
 */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"
struct context {
    const char *comm, *source_line, *source_file, *host, *pmu;
    const char *state, *wait; /* such as "blocked" and "pipe" */
    const char *waker;        /* the name of the thread that ended the wait */
    const char *parent;       /* the function of the stack that --parent matches */
    uint32_t event;
    int32_t pid, tid, cpu;
    uint32_t mispredicted;
    uint32_t is_idle;              /* The thread waited for work all along. */
    uint32_t waits_for_work;       /* This wait is for work, and so does not hold the thread up. */
    uint32_t seconds, nanoseconds; /* when its slice of time begins */
    uint32_t run;                  /* in a comparison, its index in the profile's `runs` */
};
#pragma GCC diagnostic pop

static inline uint64_t context_time(const struct context *context)
{
    return context->seconds * SECOND + context->nanoseconds;
}

struct strings;

/* A copy with only the members that `fields` names, and `event` and `run`. */
struct context context_restrict(const struct context *context, unsigned fields);
/* Replaces each text by its copy in `strings`. */
void context_intern(struct context *context, struct strings *strings);
/* Unlike a hash of the bytes, this is the same for equal contexts of different profiles. */
uint64_t context_hash(const struct context *context);
int context_compare(const struct context *a, const struct context *b);

enum sort_key {
    SORT_COMM,
    SORT_PID, /* as in perf, this is the thread */
    SORT_TID,
    SORT_TGID,
    SORT_CPU,
    SORT_DSO,
    SORT_SYMBOL,
    SORT_INLINE, /* as SORT_SYMBOL, but an inlined function keeps its own samples */
    SORT_SOURCE_LINE,
    SORT_SOURCE_FILE,
    SORT_TIME,
    SORT_HOST,
    SORT_PMU,
    SORT_STATE,
    SORT_WAIT,
    SORT_WAKER,
    SORT_PARENT,
    FIRST_BRANCH_KEY, /* This key and all after it need recorded branches. */
    SORT_DSO_FROM = FIRST_BRANCH_KEY,
    SORT_SYMBOL_FROM,
    SORT_DSO_TO,
    SORT_SYMBOL_TO,
    SORT_MISPREDICT,
    SORT_KEY_COUNT
};

/* What a key's value is. Those before KEY_IS_DSO come from the context, and the others from a frame. */
enum key_value {
    KEY_IS_TEXT,
    KEY_IS_NUMBER,
    KEY_IS_FLAG,
    KEY_IS_CPU,
    KEY_IS_THREAD,
    KEY_IS_TIME,
    KEY_IS_DSO,
    KEY_IS_FUNCTION,
    KEY_IS_MARKED_FUNCTION, /* shown with [k] or [.], and "(inlined)" */
};

struct sort_key_description {
    const char *name;     /* in --sort */
    const char *title;    /* the heading of its column */
    const char *json_key; /* NULL if the members that every JSON row has already give this value */
    enum key_value value;
    unsigned fields;       /* the context fields that the profile must distinguish for it */
    size_t offset;         /* in the context, of a text, number or flag */
    bool is_branch_source; /* its frame is where the branch came from */
};

extern const struct sort_key_description sort_keys[SORT_KEY_COUNT];

static inline const char *context_text_at(const struct context *context, size_t offset)
{
    return *(const char *const *)((const char *)context + offset);
}

static inline int32_t context_number_at(const struct context *context, size_t offset)
{
    return *(const int32_t *)((const char *)context + offset);
}
