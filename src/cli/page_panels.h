/* Runs the analyses whose results the profile page shows beside the stacks. */
#pragma once

#include "cli/inputs/selection.h"
#include "view/export/html_panels.h"

/*
 * Fills in `panels` from the recording that `profile` and `leaves` were made of, with the same selection. The
 * recording must outlive them.
 */
void page_panels_find(struct html_panels *panels, struct recording *recording, const struct profile *profile,
                      const struct leaf_counts *leaves, const struct selection_settings *selection);
/* A zeroed struct may be freed too. */
void page_panels_free(struct html_panels *panels);
