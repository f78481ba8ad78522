/*
 * Holds back the latest events of a stream, so that they can still be changed: an interrupt's name, the true
 * extent of one, and the name of a call that began before the trace are all learnt late. A slot is an event's
 * position in the stream, counted from 1.
 */
#pragma once

#include "trace/ftrace/call_stream.h"

enum { WINDOW_SIZE = 1 << 15, WINDOW_BATCH = 1 << 9 };

struct event_window {
    const struct call_consumer *consumer;
    struct call_event *events;
    uint64_t first, next;
    size_t texts;
    bool stopped;     /* the consumer wants no more */
    bool saw_entries; /* if not, the trace has only exits, and a call is whole without its entry */
};

void window_open(struct event_window *window, const struct call_consumer *consumer);
void window_deliver(struct event_window *window);
/* Delivers the rest. */
void window_close(struct event_window *window);
/* Gives an event a copy of this text, if the consumer wants texts. */
void window_set_text(struct event_window *window, struct call_event *event, struct bytes text);

/* The event in a slot; NULL if the slot is 0 or has been delivered. */
ALWAYS_INLINE struct call_event *window_at(struct event_window *window, uint64_t slot)
{
    return slot >= window->first ? &window->events[(slot - 1) % WINDOW_SIZE] : NULL;
}

/* Room for the event of slot `next`. */
ALWAYS_INLINE struct call_event *window_add(struct event_window *window)
{
    if (UNLIKELY(window->next - window->first == WINDOW_SIZE))
        window_deliver(window);
    return &window->events[(window->next++ - 1) % WINDOW_SIZE];
}
