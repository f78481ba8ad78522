/* Implements perf's --control channel: commands arrive one to a line, and each is acknowledged. */
#pragma once

#include "base/error.h"
#include "base/output.h"

enum control_command {
    CONTROL_NONE,
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_SNAPSHOT,
    CONTROL_STOP,
    CONTROL_PING,
    CONTROL_UNKNOWN
};

struct control {
    int commands, acknowledgements; /* The two descriptors. Each is -1 if it is not open. */
    struct output pending;          /* The bytes that were received and not yet parsed. */
};

/* `text` is "fifo:CTL[,ACK]" or "fd:CTL[,ACK]", or NULL for no channel. */
bool control_open(struct control *control, const char *text, struct error *error);
void control_close(struct control *control);
/* Reads what has arrived, once the descriptor is ready. */
void control_receive(struct control *control);
/* Returns the next command that was received, or CONTROL_NONE. */
enum control_command control_next(struct control *control);
void control_acknowledge(const struct control *control);
