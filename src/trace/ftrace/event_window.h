/*
 * Holds back the latest events of a stream, so that they can still be changed. Later records may reveal
 * an interrupt's name, where it really began, or the name of a call that began before the trace. A slot
 * is an event's position in the stream, counted from 1.
 */
#pragma once

#include "trace/ftrace/call_stream.h"

/*
 * How many events are held back, and how many are delivered at once. These values were chosen by judgement,
 * not measured.
 */
enum { WINDOW_SIZE = 1 << 15, WINDOW_BATCH = 1 << 9 };

struct event_window {
    const struct call_consumer *consumer;
    struct call_event *events;
    uint64_t first; /* the oldest slot that has not been delivered */
    uint64_t next;  /* the slot of the next event */
    size_t texts;   /* how many of the held events own a text */
    bool stopped;   /* The consumer wants no more events. */
    /* If not, the trace has only exits, so a missing entry does not mean that it is truncated. */
    bool saw_entries;
};

void window_open(struct event_window *window, const struct call_consumer *consumer);
/* Delivers the oldest batch to the consumer. */
void window_deliver(struct event_window *window);
/* Delivers the remaining events, and frees the window. */
void window_close(struct event_window *window);
/* Gives an event a copy of this text, if the consumer wants texts. */
void window_set_text(struct event_window *window, struct call_event *event, struct bytes text);

/* The event in a slot; NULL if the slot is 0 or has been delivered. */
ALWAYS_INLINE struct call_event *window_at(struct event_window *window, uint64_t slot)
{
    return slot >= window->first ? &window->events[(slot - 1) % WINDOW_SIZE] : NULL;
}

/* Adds the event of slot `next`, for the caller to fill in. */
ALWAYS_INLINE struct call_event *window_add(struct event_window *window)
{
    if (UNLIKELY(window->next - window->first == WINDOW_SIZE))
        window_deliver(window);
    return &window->events[(window->next++ - 1) % WINDOW_SIZE];
}
