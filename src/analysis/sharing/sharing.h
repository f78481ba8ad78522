/*
 * The analysis behind `c2c`: which cache lines threads contend for, and through which struct members.
 * Hardware memory samples report contention directly. Without them, timer samples are decoded into memory
 * accesses, and combined with the hits of watchpoints.
 */
#pragma once

#include "analysis/sharing/latency.h"
#include "analysis/sharing/line_key.h"
#include "analysis/sharing/memory_source.h"
#include "analysis/sharing/overlap.h"
#include "binary/types/declaration.h"
#include "binary/types/members.h"
#include "model/recording.h"

/* The accesses that one instruction of one thread made to one address. */
struct site {
    uint64_t address, ip;
    struct location code;
    const struct space *space;
    uint16_t offset; /* of the address in its line */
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
    struct byte_range bytes; /* the line's bytes in all the members that it touches */
};

/* An object of a known type, at a known place. The types last only as long as the analysis runs. */
struct placement {
    struct type_table *table;
    struct type *type;    /* NULL if no object is known */
    const char *variable; /* its name if it is a static variable, or NULL */
    int64_t position;     /* from the start of the line */
    bool is_indexed;      /* An array index is not known, and `position` takes it to be 0. */
};

/* The group of a member that is used too rarely to matter. */
enum { NO_GROUP = INT32_MAX };

struct line_member {
    const char *name; /* NULL if neither a type nor a symbol is known */
    int64_t offset;   /* from the start of the line */
    uint64_t size;
    uint64_t samples;
    bool lacks_type;             /* No type is known, so `name` is a symbol with an offset, or NULL. */
    bool is_sized;               /* The size is known. Otherwise `size` is 1. */
    int_vector readers, writers; /* sorted tids; a thread that writes is not listed as a reader */
    struct placement object;     /* the object that contains the member */
    bool is_only_read;           /* Watchpoints have proven that its readers do not write it. */
    bool is_truly_shared;        /* One thread writes it, and another uses it. */
    bool is_incidental;          /* Only threads that hardly use the line accessed it. */
    uint32_t group;              /* Members of different groups should be on different lines. */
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

/* The samples of one member that had one call stack. */
struct caller {
    const struct site *site;    /* one of those that accessed the member */
    VECTOR(const char *) stack; /* outermost first */
    uint64_t samples;
};

typedef VECTOR(struct site) site_list;

enum sharing_kind { SHARING_FALSE, SHARING_TRUE, SHARING_MIXED };

struct shared_line {
    struct line_key key;
    uint64_t address;
    unsigned size;
    /* It was not contended, but would be if the threads that use it ran at the same time. */
    bool is_potential;
    uint64_t physical; /* 0 if it is not known */
    double weight;     /* by which lines are ranked */
    struct memory_counts counts;
    uint64_t samples, nearby, first_time, last_time; /* only with timer samples */
    bool confirmed;                                  /* Watchpoints saw the contention too. */
    site_list sites;                                 /* by offset, pid, tid and instruction */
    site_list coalesced; /* the same, merged as sharing_options.coalesces says; empty if that is 0 */
    VECTOR(struct pointer_hint) hints;
    VECTOR(struct caller) callers; /* the most samples first */
    enum sharing_kind kind;
    bool has_several_threads;
    uint32_t group_count;
    VECTOR(struct line_member) members; /* by offset */
    VECTOR(struct layout_row) layout;
    text_list advice;
    text_list fix;          /* lines of source code that end the false sharing; none if types are missing */
    enum language language; /* of the fix */
};

typedef VECTOR(struct shared_line) line_list;

struct access_cost {
    uint64_t samples, misses, contended, latency;
};

/*
 * The cost of one member of a type or variable. If `member` is NULL, it is the total of that type or
 * variable, and is listed before the members.
 */
struct ranked_member {
    const char *owner, *member;
    struct access_cost cost, owner_cost;
};

struct ranked_instruction {
    struct access_cost cost;
    uint64_t address; /* link-time */
    const char *object, *function, *source, *member, *owner;
    const char *level; /* where the access was served; NULL without sharing_options.access_keys */
    bool through_pointer;
};

/* What `mem report` can sort by. */
enum access_key {
    ACCESS_LEVEL,
    ACCESS_FUNCTION,
    ACCESS_OBJECT,
    ACCESS_SOURCE,
    ACCESS_MEMBER,
    ACCESS_TYPE,
    ACCESS_KEYS
};

struct access_row {
    const char *values[ACCESS_KEYS]; /* NULL if a key was not chosen, or its value is not known */
    struct access_cost cost;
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

/*
 * Three sets of the loads on lines that are not shared: all of them, the outliers among those by latency, and
 * the outliers among the outliers.
 */
enum { LATENCY_OVERALL, LATENCY_EXTREMES, LATENCY_SELECTED, LATENCY_TIERS };

/* The fields by which a line's accesses can be grouped, besides their offset. */
enum site_field { SITE_PID = 1, SITE_TID = 2, SITE_INSTRUCTION = 4, SITE_OBJECT = 8 };

struct sharing_options {
    size_t most_lines;
    bool with_latencies, with_types, without_callers;
    unsigned coalesces; /* bits of enum site_field, or 0 */
    /* A COUNT_BIT for each kind of load that makes a line contended. 0 means all of CONTENDED_BITS. */
    uint32_t contended_bits;
    int_vector access_keys;         /* of enum access_key, for `accesses`; borrowed */
    bool skips_loads, skips_stores; /* in `types`, `instructions` and `accesses` */
    bool skips_lines;               /* The caller does not ask about contention. */
};

/* The result. It points into its recording, which must outlive it. */
struct sharing {
    struct sharing_options options;
    bool is_hardware, has_latencies, has_stacks;
    unsigned line_size;
    struct overlap overlap;
    /* The samples could not have shown contention. A note in `health` says why. */
    bool lacks_evidence;
    struct health health;
    /* With timer samples, this counts only the records, and the loads and stores that stalled. */
    struct memory_counts totals;
    struct memory_counts on_shared_lines;
    line_list lines;                    /* the contended ones and then the potential ones, each worst first */
    size_t line_count, potential_count; /* of all such lines, while `lines` may hold only the worst */
    line_list slow_lines;               /* lines that are not shared, but have loads in LATENCY_SELECTED */
    struct latency_summary unshared[LATENCY_TIERS], by_source[LOAD_SOURCES];
    uint64_t watch_rounds, watch_hits;
    VECTOR(struct object_use) objects;
    VECTOR(struct node_use) nodes;
    VECTOR(struct ranked_member) types;
    VECTOR(struct ranked_instruction) instructions;
    VECTOR(struct access_row) accesses; /* the most costly first */
    struct strings texts;
};

/* Free the result even if this fails. */
bool sharing_analyse(struct sharing *sharing, struct recording *recording,
                     const struct sharing_options *options, struct error *error);
void sharing_free(struct sharing *sharing);

/* The loads that count as contended in this report. */
static inline uint64_t sharing_contended(const struct sharing *sharing, const struct memory_counts *counts)
{
    return memory_counts_sum(counts, sharing->options.contended_bits ?: CONTENDED_BITS);
}

/* The bytes that a row covers. There are none for a hole, or for a row whose parts follow. */
static inline struct byte_range layout_row_bytes(const struct layout_row *row)
{
    return range_of(row->position, row->is_opened || row->kind > ROW_MEMBER ? 0 : row->size);
}

static inline struct byte_range member_bytes(const struct line_member *member)
{
    return range_of(member->offset, member->size);
}

/* A set of numbers, kept as a sorted vector. */
void number_set_add(int_vector *set, int number);
bool number_set_has(const int_vector *set, int number);
/* Collects the threads that were seen to write these bytes, and the others that were seen to read them. */
void line_users(const struct shared_line *line, struct byte_range bytes, int_vector *readers,
                int_vector *writers);
/* Whether these bytes were read, and are proven not to be written. */
bool line_only_reads(const struct shared_line *line, struct byte_range bytes);

/* Appends the distinct names of a line's members, except the incidental ones. They are borrowed. */
typedef VECTOR(const char *) name_list;
void line_member_names(const struct shared_line *line, name_list *names);
