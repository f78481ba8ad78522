/* Keeps every CPU out of deep idle states, through the kernel's /dev/cpu_dma_latency. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct idle_limit {
    bool is_set;
    int32_t microseconds; /* The longest time that leaving an idle state may take. */
};

/* Returns a descriptor, or -1. The kernel drops the limit when that is closed, however the process ends. */
int idle_limit_hold(struct idle_limit limit, struct error *error);
