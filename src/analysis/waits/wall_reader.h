/*
 * Reduces records to what a wall-clock profile needs of them. This includes unwinding and naming, which are
 * the slow part, so each worker thread has a reader of its own and the records may come in any order.
 */
#pragma once

#include "analysis/locks/lock_names.h"
#include "analysis/profile/collector.h"
#include "model/tasks/schedule_events.h"

/* A stack, and what its thread waited for there. It is valid only together with the reader that made it. */
struct read_stack {
    const char *object;         /* What was waited for, or NULL. The reader owns the string. */
    struct source_names source; /* Zeroed unless the profile distinguishes source lines or files. */
    uint32_t node;              /* A node in the reader's collector, or 0 if there is no stack. */
    uint8_t kind;               /* It holds an `enum wait_kind`. */
    bool object_is_address;     /* `object` is only the address of a futex. */
};

/* What a wall-clock profile needs of one record. */
struct wall_record {
    struct schedule_event event;
    struct read_stack stack;
    uint64_t period;         /* The sample's period. For ROLE_WAIT, the time since the previous poll. */
    enum schedule_role role; /* ROLE_OTHER if the record has no useful stack. */
};

struct polling_totals {
    /* The number of polls, the sum of their planned intervals, and by how much they were late in all. */
    uint64_t polls, planned_time, late_time;
    uint64_t limits; /* It holds bits of `enum wait_limit`. */
};

struct wall_reader {
    const struct schedule_decoder *decoder;
    const struct event *cpu_event; /* The event whose samples show the running time, or NULL. */
    bool wants_source_lines;
    struct profile_options options;
    struct collector *collector;
    struct strings objects;
    struct lock_namer locks;
    struct polling_totals polling;
    /*
     * Maps each node of the collector's tree to the matching node in the tree of wall_stacks.c, or to 0 if
     * there is none yet.
     */
    u32_vector stored_nodes;
};

/* Takes ownership of the resolver. */
struct wall_reader *wall_reader_new(struct resolver *resolver, const struct schedule_decoder *decoder,
                                    const struct event *cpu_event, const struct profile_options *options);
void wall_reader_free(struct wall_reader *reader);
/* Drops the stacks and names. No wall_record from before may be used afterwards. */
void wall_reader_restart(struct wall_reader *reader);
/*
 * Returns false if the record says nothing about wall time. If `counted`, a sample goes into the tally of the
 * reader's collector.
 */
bool wall_reader_read(struct wall_reader *reader, const struct typed_record *typed, bool counted,
                      struct wall_record *record);
