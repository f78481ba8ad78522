#include "kernel/jitter/idle_limit.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int idle_limit_hold(struct idle_limit limit, struct error *error)
{
    int descriptor = open("/dev/cpu_dma_latency", O_WRONLY | O_CLOEXEC);
    if (descriptor >= 0 && write(descriptor, &limit.microseconds, sizeof limit.microseconds) > 0)
        return descriptor;
    bool needs_root = errno == EACCES;
    error_set(error, "--dma-latency cannot write to /dev/cpu_dma_latency: %m");
    if (needs_root)
        (void)REMEDY(error, "Run it with sudo.");
    descriptor_close(&descriptor);
    return -1;
}
