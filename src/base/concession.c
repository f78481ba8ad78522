#include "base/concession.h"

#include <stddef.h>

const char *concession_sentence(enum concession concession)
{
    switch (concession) {
    case GAVE_UP_KERNEL_SAMPLES:
        return "This user may not sample the kernel, so the samples are of user space alone.";
    case GAVE_UP_PHYSICAL_ADDRESSES:
        return "This user may not record physical addresses, so memory that two processes share is not "
               "recognised as the same.";
    case GAVE_UP_PRECISION:
        return "This machine cannot sample the event precisely (:P), so a sample may point some instructions "
               "after the one that caused it.";
    case GAVE_UP_INHERIT:
        return "New threads and child processes were not sampled: before Linux 6.12, they cannot inherit a "
               "group that is read with :S. Record with -a to include them.";
    case GAVE_UP_GROUP_READ:
        return "Each event of the group was sampled on its own: before Linux 6.12, new threads and child "
               "processes cannot inherit a group that is read with :S. To read the group in the leader's "
               "samples, record with --no-inherit or -a.";
    case GAVE_UP_CYCLES:
        return "This machine has no PMU that can sample cycles, so cpu-clock was sampled instead.";
    case GAVE_UP_KERNEL_CALL_CHAINS:    /* It happens only to events whose samples are all in user space. */
    case GAVE_UP_LOST_COUNTS:           /* LOST records still report the losses. */
    case GAVE_UP_BUILD_IDS:             /* The recorder reads them from the files. */
    case GAVE_UP_KERNEL_SYMBOL_RECORDS: /* /proc/kallsyms still has the names. */
    case GAVE_UP_GUESTS:                /* The code of virtual machines has no names here anyway. */
        break;
    }
    return NULL;
}
