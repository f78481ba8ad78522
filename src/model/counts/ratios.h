/* The figure that is shown beside a count, such as instructions per cycle or a top-down share. */
#pragma once

#include "model/counts/counts.h"

struct ratio {
    double value;
    const char *unit; /* NULL if there is no ratio. The unit of a percentage begins with "% ". */
    bool is_scaled;   /* One of the counts that it comes from was scaled up for multiplexing. */
};

struct ratio counts_ratio(const struct counts *counts, struct count_row row);
