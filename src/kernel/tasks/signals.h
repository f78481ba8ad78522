/*
 * Receives the signals that end or control a measurement. They are blocked, and read from a signalfd.
 *
 * SIGINT, SIGQUIT, SIGTERM and SIGHUP are the stopping signals. A command that is being measured receives
 * each of them once (see signal_relay.h). Ctrl-C and Ctrl-\ belong to that command: it may exit, save its
 * work first, or carry on as a REPL does, and the measurement lasts until it exits. In all other cases a
 * stopping signal ends the measurement at once.
 */
#pragma once

#include "base/memory.h"

#include <signal.h>

/* A zeroed struct means that the signals have not been captured. */
struct signals {
    int descriptor;
    int stop; /* The first signal that ended the measurement, or 0. */
};

#define SIGNAL_BIT(number) (1U << (number))

/* Blocks the signals and opens the descriptor. Call it before starting threads or commands. */
struct signals signals_capture(void);
/* Closes the descriptor. The signals stay blocked until signals_release. */
void signals_close(struct signals *signals);
/* Handles the signals that have arrived, and returns them as a set of SIGNAL_BIT. */
unsigned signals_take(struct signals *signals);
/* Sleeps until a signal arrives, for at most `longest` nanoseconds. Returns false once `stop` is set. */
bool signals_wait(struct signals *signals, uint64_t longest);
/* Whether any stopping signal has been taken, even one that was left to the command. */
bool signals_interrupted(void);
/*
 * Lets a stopping signal end this process again, including one that has arrived since the last
 * signals_take. Call it once the data is safe and the command has exited, before reporting.
 */
void signals_release(void);
