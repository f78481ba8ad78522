#include "kernel/events/sample_rate.h"

#include "base/text.h"
#include "kernel/proc.h"

enum { KERNEL_DEFAULT_LIMIT = 100000 };

int64_t sample_rate_limit(void)
{
    return kernel_setting("perf_event_max_sample_rate", KERNEL_DEFAULT_LIMIT);
}

char *sample_rate_describe_drop(int64_t earlier)
{
    int64_t now = sample_rate_limit();
    if (now >= earlier)
        return NULL;
    return text_format(
        "The kernel lowered this machine's highest sample rate to %s Hz, because sampling "
        "interrupts were slow. Restore it with: sudo sysctl kernel.perf_event_max_sample_rate=%lld",
        GROUPED((uint64_t)now), (long long)earlier);
}
