/*
 * Yields the records of a session's sample rings. Normally the draining thread reads the rings in place,
 * which costs least. While a program needs the deeper read (deep_stacks.h) or has an interpreter
 * (interpreters.h), ring readers empty them instead, and the records come from their queues. The records also
 * pass through those queues while guards watch the rings. A ring's records keep their order when the feed
 * changes between the rings and the queues.
 */
#pragma once

#include "live/readers/deep_stacks.h"
#include "live/readers/interpreters.h"

/* What was captured for the sample or wait that one worker is passing to the consumer. */
struct attached_memory {
    const struct interpreted_frames *frames; /* or NULL */
    struct stack_extension extension;
    struct memory_reader goroutine_reader;
};

struct sample_feed {
    struct ring *rings; /* One for each CPU, or NULL if all events overwrite. */
    size_t ring_count;
    /* For the run loop: it is readable when a ring is filling up, and -1 while readers watch the rings. */
    int wakeups;
    struct deep_stacks *deep;
    struct interpreters *interpreters; /* NULL if no interpreted frames are to be read. */
    struct attached_memory attached[MOST_WORKERS];

    const struct ring_set *ring_set;
    struct machine *machine;
    struct reader_plan plan;
    int_vector read_events;                         /* The indices of the events that suit the readers. */
    struct interpreter_reader *interpreter_readers; /* One for each ring. */
    int_vector deep_events;                         /* The indices of the events that suit the deeper read. */
    struct ring_readers *readers;                   /* NULL while the rings are read in place. */
    bool rings_fill_quickly;                        /* If so, the rings always need guards. */
    bool readers_capture;                           /* If false, `readers` runs only guard threads. */
    bool readers_have_stopped;
    uint64_t opened_at;
    uint64_t next_attempt; /* After the readers failed to start, they are not tried again before this time. */
};

/* The feed must stay at its address. A zeroed feed may be closed. */
void sample_feed_open(struct sample_feed *feed, const struct ring_set *rings, const struct event_set *set,
                      const struct sampling_options *options, const struct target *target,
                      struct machine *machine);
void sample_feed_close(struct sample_feed *feed);
/* Starts the readers, if they are wanted and do not run yet. No event may be added afterwards. */
void sample_feed_start_readers(struct sample_feed *feed);
/* The longest that the run loop may sleep before the feed needs another drain. */
uint64_t sample_feed_longest_sleep(const struct sample_feed *feed);

enum feed_urgency {
    FEED_USUAL,      /* A sample that a reader is about to get may wait for the next drain. */
    FEED_EVERYTHING, /* All records are taken from the rings, without waiting for the readers. */
    FEED_FINAL,      /* Sampling has ended, so the readers end too. */
};

/* Begins a drain: notes in `heads` how far each ring's records reach. */
void sample_feed_begin(struct sample_feed *feed, enum feed_urgency urgency, uint64_t *heads);

/* How many bytes the records up to `heads` took in the rings. */
uint64_t sample_feed_backlog(const struct sample_feed *feed, const uint64_t *heads);

struct fed_record {
    struct bytes bytes;
    bool is_after_head;                     /* It arrived after sample_feed_begin. */
    const struct captured_memory *captured; /* What a reader captured for this sample, or NULL. */
};

/* Returns false to leave the record, and those after it, for the next drain. */
typedef bool record_taker(void *context, const struct fed_record *record);

/*
 * Calls `take` for each record of one ring. Different threads may take different rings. `head` is that ring's
 * entry from sample_feed_begin.
 */
void sample_feed_take(struct sample_feed *feed, size_t ring, uint64_t head, record_taker *take,
                      void *context);
/* Ends a drain, and starts the readers if its samples have shown a need for them. */
void sample_feed_end(struct sample_feed *feed, enum feed_urgency urgency);
/*
 * Call it before work that keeps this thread from draining. Guards then empty the rings until the next drain.
 */
void sample_feed_guard(struct sample_feed *feed);

/* Attaches the captured memory to the sample that a worker is handling, until sample_feed_detach. */
void sample_feed_attach(struct sample_feed *feed, unsigned worker, struct sample *sample,
                        const struct captured_memory *memory);
void sample_feed_detach(struct sample_feed *feed, unsigned worker);
/* Hands the resolver what was captured for the current sample. Call it before each sample is unwound. */
void sample_feed_prepare(const struct sample_feed *feed, const struct sample *sample,
                         struct resolver *resolver);
/* Passes a sample and its unwound stack to deep_stacks_learn, if its event suits the deeper read. */
void sample_feed_learn(const struct sample_feed *feed, const struct sample *sample,
                       const struct resolver *resolver);
