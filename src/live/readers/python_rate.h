/*
 * Chooses a lower default sampling rate for Python programs, because capturing their frames makes each sample
 * cost several times as much. The rate of inherited events cannot be changed later, so it is chosen from what
 * is known at the start. Python that another program starts is sampled at the usual rate.
 */
#pragma once

#include "live/session/sampling.h"

/*
 * Sets `is_python` for a command that is Python or a script for it, and for processes of which any has Python
 * mapped. If the user has chosen no rate, it then also sets `default_frequency` and adds a note.
 */
void python_rate_choose(struct sampling_options *options, const struct target *target, char *const *command,
                        text_list *notes);
