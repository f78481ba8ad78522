/* The modes of `report` that read one recording and show no profile. */
#pragma once

#include "cli/input.h"
#include "cli/selection.h"

/* report --tasks. Returns the exit status. */
int report_tasks(struct input_settings *input, const struct selection_settings *selection, bool as_json,
                 struct error *error);
/* report --locks. */
int report_locks(struct input_settings *input, const struct selection_settings *selection, bool as_json,
                 struct error *error);
