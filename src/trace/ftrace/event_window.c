#include "trace/ftrace/event_window.h"

void window_open(struct event_window *window, const struct call_consumer *consumer)
{
    *window = (struct event_window){.consumer = consumer,
                                    .events = memory_new(WINDOW_SIZE, sizeof(struct call_event)),
                                    .first = 1,
                                    .next = 1};
}

void window_deliver(struct event_window *window)
{
    struct call_event *batch = window_at(window, window->first);
    size_t count = MIN(WINDOW_BATCH, window->next - window->first);
    for (size_t i = 0; i < count && !window->saw_entries; i++)
        if (batch[i].kind == CALL_ENTER && batch[i].name != NO_NAME)
            batch[i].truncated = false;
    if (!window->stopped)
        window->stopped = !window->consumer->take(window->consumer->context, batch, count);
    for (size_t i = 0; i < count && window->texts; i++) {
        if (batch[i].text) {
            free((char *)batch[i].text);
            window->texts--;
        }
    }
    window->first += count;
}

void window_close(struct event_window *window)
{
    while (window->first < window->next)
        window_deliver(window);
    free(window->events);
}

void window_set_text(struct event_window *window, struct call_event *event, struct bytes text)
{
    enum { LONGEST_TEXT = 2048 };
    if (!window->consumer->wants_text || !text.size)
        return;
    event->text = text_copy_part((const char *)text.data, MIN(text.size, LONGEST_TEXT));
    window->texts++;
}
