/*
 * Ensures that the command receives each signal that asks perfglass to stop, and receives it only once:
 * many programs take a second SIGINT as an order to quit without saving.
 *
 * A signal sent to the whole process group, by the terminal or by killpg(), has reached the command already.
 * One sent to perfglass alone has not. The receiver cannot see which of the two it was, so an
 * idle child process, the witness, stays in the group with all signals blocked. If the signal is pending
 * there too, it was sent to the group.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Call it while the signals are captured. There is one command at a time. */
void signal_relay_begin(pid_t command);
/* Call it before the command is reaped, since its pid may then be reused. */
void signal_relay_end(void);
/*
 * Waits until the witness is gone. signals_release and the end of main call it. signal_relay_end does not
 * wait, so that the kernel can tear that process down on another CPU while the events are closed.
 */
void signal_relay_reap(void);
/*
 * Sends the signal to the command unless the command has already received it. Returns true if there is a
 * command and the signal was sent to the whole process group.
 */
bool signal_relay_pass_on(int number);
