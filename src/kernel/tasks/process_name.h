/* Gives a helper process that perfglass has forked a name of its own. */
#pragma once

/*
 * Sets the calling process's name and command line. pkill and killall choose processes by name, and must not
 * signal a helper along with perfglass.
 */
void process_rename(const char *name);
