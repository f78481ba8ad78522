/* The signals that end or steer a measurement. They are blocked, and read from a descriptor. */
#pragma once

#include "base/memory.h"

#include <signal.h>

/* All zeroes is not yet captured. */
struct signals {
    int descriptor;
    int stop;           /* the first that asked us to stop, or 0; the owner may set it too */
    bool from_terminal; /* so the workload has received it as well */
};

#define SIGNAL_BIT(number) (1U << (number))

/* Call it before starting threads or workloads. */
struct signals signals_capture(void);
void signals_close(struct signals *signals);
/* Takes those that have arrived, and returns them as bits. */
unsigned signals_take(struct signals *signals);
/* Sleeps until one arrives, for at most `longest` nanoseconds. False once we are to stop. */
bool signals_wait(struct signals *signals, uint64_t longest);

/* For a child before its exec: the mask that this process began with. */
void signals_restore_first_mask(void);
/* Lets the signals that ask to stop end this process. Returns the mask from before. */
sigset_t signals_unblock_stopping(void);
