/*
 * Chooses a lower default sampling rate for Python programs, because capturing their frames makes each sample
 * cost several times as much. The rate of inherited events cannot be changed later, so it is chosen from what
 * is known at the start. If another program starts Python later, it is sampled at the usual rate.
 */
#pragma once

#include "live/session/sampling.h"

/*
 * Sets `is_python` if the command is Python or a Python script, or if any process of the target has Python
 * mapped. If the user has chosen no rate, it then also sets `default_frequency` and adds a note.
 */
void python_rate_choose(struct sampling_options *options, const struct target *target, char *const *command,
                        text_list *notes);
