/*
 * The state that perfglass was started with. It raises its own limits, blocks signals and sets environment
 * variables, but a command that it runs must start exactly as it would have without perfglass.
 */
#pragma once

#include <signal.h>

/*
 * Call this first in main. It also fills a closed standard descriptor with a placeholder, because the next
 * file to be opened would otherwise get that number and receive the messages.
 */
void inheritance_save(void);
/* For a child process before its exec: puts back the limits, signal dispositions, mask and environment. */
void inheritance_restore(void);
const sigset_t *inherited_signal_mask(void);
/* Gives commands one variable that perfglass did not inherit in this form. A further call replaces it. */
void inheritance_set_variable(const char *name, const char *value);
