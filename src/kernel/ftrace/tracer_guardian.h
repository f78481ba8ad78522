/* The guardian is a small process that restores tracefs as soon as perfglass dies without having done so. */
#pragma once

#include <sys/types.h>

/*
 * Forks the guardian. It keeps the descriptor `lock` open, waits until this process has ended, and then calls
 * `restore` with a descriptor of its own for the directory `tracefs`. Returns its pid, or -1.
 */
pid_t guardian_start(int tracefs, int lock, void (*restore)(int tracefs));
/* Ends the guardian without its restoring anything. It is safe in a signal handler. */
void guardian_stop(pid_t guardian);
