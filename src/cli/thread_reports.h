/* Runs the modes of `report` that read one recording and show something other than a profile. */
#pragma once

#include "cli/inputs/input.h"
#include "cli/inputs/selection.h"

/* Runs `report --tasks`, and returns the exit status. */
int report_tasks(struct input_settings *input, const struct selection_settings *selection, bool as_json,
                 struct error *error);
/* Runs `report --locks`, and returns the exit status. */
int report_locks(struct input_settings *input, const struct selection_settings *selection, bool as_json,
                 struct error *error);
