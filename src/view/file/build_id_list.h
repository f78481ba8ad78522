/* Lists the build ids of a recording's files, as perf buildid-list does. */
#pragma once

#include "analysis/profile/profile.h"
#include "model/recording.h"

/*
 * Prints a line with the id and the path of each file. With a profile, only the files of its frames are
 * listed.
 */
void build_id_list_print(const struct recording *recording, const struct profile *profile,
                         struct output *out);
