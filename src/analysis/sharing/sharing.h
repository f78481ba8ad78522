/*
 * The analysis behind `c2c`: which cache lines threads contend for, and through which struct members.
 * Hardware memory samples report contention directly. Without them, timer samples are decoded into memory
 * accesses, and combined with the hits of watchpoints.
 */
#pragma once

#include "analysis/sharing/latency.h"
#include "analysis/sharing/line_key.h"
#include "analysis/sharing/memory_source.h"
#include "model/recording.h"

/* The accesses that one instruction of one thread made to one address. */
struct site {
    uint64_t address, ip;
    struct location code;
    const struct space *space;

    int32_t pid, tid;
    const char *comm; /* the name of the thread */
    uint8_t size;     /* 0 if it is not known */
    bool reads, writes;
    bool vague;       /* The address is known only to within a watchpoint's bytes. */
    uint64_t samples; /* hardware samples, or the timer samples that stalled on it */
    uint64_t nearby;  /* timer samples that fell on an instruction close to it */
    uint64_t hits;    /* of watchpoints */
    struct memory_counts counts;
    struct load_latencies latencies;
    int_vector cpus;
    /* These are set by name_line, and each may be NULL. */
    const char *function, *source, *member;
    uint64_t bytes; /* a mask of the line's bytes, covering all of each member that it touches */
};

struct line_member {
    const char *name; /* NULL if neither a type nor a symbol is known */
    int64_t offset;   /* from the start of the line */
    uint64_t size;
    uint64_t samples;
    bool lacks_type;             /* No type is known, so `name` is a symbol with an offset, or NULL. */
    bool is_sized;               /* The size is known. Otherwise `size` is 1. */
    int_vector readers, writers; /* sorted tids; a thread that writes is not listed as a reader */
};

enum row_kind { ROW_OBJECT, ROW_MEMBER, ROW_HOLE, ROW_SKIPPED };

/* One row in the layout of the objects that lie on a line. */
struct layout_row {
    enum row_kind kind;
    unsigned depth;
    unsigned bits; /* the width of a bit-field, or 0 */
    const char *type, *name;
    uint64_t offset, size; /* in the object */
    int64_t position;      /* from the start of the line */
    bool is_opened;        /* Rows for its parts follow. */
};

/* A register that pointed near a line. Its type at `code` may show which object lies there. */
struct pointer_hint {
    struct location code;
    uint64_t value;
    int64_t position; /* of `value`, from the start of the line */
    uint8_t number;   /* of the register */
};

enum sharing_kind { SHARING_FALSE, SHARING_TRUE, SHARING_MIXED };

struct shared_line {
    struct line_key key;
    uint64_t address;
    uint64_t physical; /* 0 if it is not known */
    double weight;     /* by which lines are ranked */
    struct memory_counts counts;
    uint64_t samples, nearby, first_time, last_time; /* only with timer samples */
    bool confirmed;                                  /* Watchpoints saw the contention too. */
    VECTOR(struct site) sites;                       /* by offset, pid, tid and instruction */
    VECTOR(struct pointer_hint) hints;
    enum sharing_kind kind;
    VECTOR(struct line_member) members; /* by offset */
    VECTOR(struct layout_row) layout;
    text_list advice;
};

typedef VECTOR(struct shared_line) line_list;

struct access_cost {
    uint64_t samples, misses, contended, latency;
};

/*
 * The total of a type or variable if `member` is NULL, and otherwise one of its members. The total comes
 * first.
 */
struct ranked_member {
    const char *owner, *member;
    struct access_cost cost, owner_cost;
};

struct ranked_instruction {
    struct access_cost cost;
    uint64_t address; /* link-time */
    const char *object, *function, *source, *member;
    bool through_pointer;
};

struct object_use {
    const struct object *object;
    uint64_t samples;
};

struct node_use {
    uint32_t number;
    const char *cpu_list;
    int_vector cpus;
    struct memory_counts counts;
};

/* Three sets of the loads on lines that are not shared: all of them, the outliers among those by latency, and
 * the outliers among the outliers. */
enum { LATENCY_OVERALL, LATENCY_EXTREMES, LATENCY_SELECTED, LATENCY_TIERS };

/* The result. It points into its recording, which must outlive it. */
struct sharing {
    bool is_hardware, has_latencies, has_types;
    /* The samples could not have shown contention. A note in `health` says why. */
    bool lacks_evidence;
    struct health health;
    /* With timer samples, it has only the records, and the loads and stores that stalled. */
    struct memory_counts totals;
    struct memory_counts on_shared_lines;
    line_list lines;      /* worst first */
    size_t line_count;    /* of all shared lines, while `lines` may hold only the worst */
    line_list slow_lines; /* lines that are not shared, but have loads in LATENCY_SELECTED */
    struct latency_summary unshared[LATENCY_TIERS], by_source[LOAD_SOURCES];
    uint64_t watch_rounds, watch_hits;
    VECTOR(struct object_use) objects;
    VECTOR(struct node_use) nodes;
    VECTOR(struct ranked_member) types;
    VECTOR(struct ranked_instruction) instructions;
    struct strings texts;
};

struct sharing_options {
    size_t most_lines;
    bool with_latencies, with_types;
};

/* Free the result even if this fails. */
bool sharing_analyse(struct sharing *sharing, struct recording *recording,
                     const struct sharing_options *options, struct error *error);
void sharing_free(struct sharing *sharing);

/* A mask of the line's bytes that a row covers. It is 0 for a hole, and for a row whose parts follow. */
static inline uint64_t layout_row_bytes(const struct layout_row *row)
{
    return row->is_opened || row->kind > ROW_MEMBER ? 0 : line_bytes(row->position, row->size);
}

/* A set of numbers, kept as a sorted vector. */
void number_set_add(int_vector *set, int number);
bool number_set_has(const int_vector *set, int number);
/* Collects the threads that only read, and those that write, the bytes in a mask. */
void line_users(const struct shared_line *line, uint64_t bytes, int_vector *readers, int_vector *writers);

/* Appends the distinct names of a line's members. They are borrowed. */
typedef VECTOR(const char *) name_list;
void line_member_names(const struct shared_line *line, name_list *names);
