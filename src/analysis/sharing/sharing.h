/*
 * Which cache lines threads fight over, and through which members. Hardware samples say so themselves. Timer
 * samples are decoded into accesses, and weighed together with watchpoint hits.
 */
#pragma once

#include "analysis/sharing/latency.h"
#include "analysis/sharing/line_key.h"
#include "analysis/sharing/memory_source.h"
#include "model/recording.h"

/* One thread's instruction, at one address. */
struct site {
    uint64_t address, ip;
    struct location code;
    const struct space *space;

    int32_t pid, tid;
    uint8_t size; /* 0 if it is not known */
    bool reads, writes, vague;
    uint64_t samples;      /* of a timer: those that stalled on it */
    uint64_t nearby, hits; /* timer samples that fell close to it; watchpoint hits */
    struct memory_counts counts;
    struct load_latencies latencies;
    int_vector cpus;
    /* Set by naming; each may be NULL. */
    const char *function, *source, *member;
    uint64_t bytes; /* of the line, as bits: the whole of each member that it touches */
};

struct line_member {
    const char *name; /* NULL if neither a type nor a symbol is known */
    int64_t offset;   /* from the start of the line */
    uint64_t size;
    uint64_t samples;
    bool lacks_type;             /* No type is known, so `name` is a symbol with an offset, or NULL. */
    bool is_sized;               /* or else `size` is 1 for want of better */
    int_vector readers, writers; /* sorted tids; a thread that writes is not listed as a reader */
};

enum row_kind { ROW_OBJECT, ROW_MEMBER, ROW_HOLE, ROW_SKIPPED };

/* A row of the drawing of the objects that lie on a line. */
struct layout_row {
    enum row_kind kind;
    unsigned depth, bits;
    const char *type, *name;
    uint64_t offset, size; /* in the object */
    int64_t position;      /* from the start of the line */
    bool is_opened;        /* its parts follow */
};

/* A register that pointed near a line, which may tell what object lies there. */
struct pointer_hint {
    struct location code;
    uint64_t value;
    int64_t position; /* of `value`, from the start of the line */
    uint8_t number;
};

enum sharing_kind { SHARING_FALSE, SHARING_TRUE, SHARING_MIXED };

struct shared_line {
    struct line_key key;
    uint64_t address, physical; /* the second is 0 if it is not known */
    double weight;
    struct memory_counts counts;
    uint64_t samples, nearby, first_time, last_time; /* of a timer */
    bool confirmed;                                  /* by watchpoints */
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

/* A type or variable if `member` is NULL; else one of the members that follow it. */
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

enum { LATENCY_OVERALL, LATENCY_EXTREMES, LATENCY_SELECTED, LATENCY_TIERS };

/* Borrows from its recording. */
struct sharing {
    bool is_hardware, has_latencies, has_types;
    bool lacks_evidence; /* the samples could not have shown contention; a note in `health` says why */
    struct health health;
    struct memory_counts totals; /* of a timer: only records, and the loads and stores that stalled */
    struct memory_counts on_shared_lines;
    line_list lines;   /* worst first */
    size_t line_count; /* `lines` may hold only the worst */
    line_list slow_lines;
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

/* The bytes of the line that a row stands for by itself, as bits. */
static inline uint64_t layout_row_bytes(const struct layout_row *row)
{
    return row->is_opened || row->kind > ROW_MEMBER ? 0 : line_bytes(row->position, row->size);
}

/* For sorted sets. */
void number_set_add(int_vector *set, int number);
bool number_set_has(const int_vector *set, int number);
/* Sets who only reads, and who writes, some bytes of a line. */
void line_users(const struct shared_line *line, uint64_t bytes, int_vector *readers, int_vector *writers);

/* Appends the distinct names of a line's members. They are borrowed. */
typedef VECTOR(const char *) name_list;
void line_member_names(const struct shared_line *line, name_list *names);
