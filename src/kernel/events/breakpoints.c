#include "kernel/events/breakpoints.h"

#include "kernel/events/event_open.h"
#include "kernel/events/keeper.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

/*
 * These values were chosen by judgement, not measured. A ring should hold HITS_IN_RING samples, so the stack
 * copy shrinks with the ring, down to SMALLEST_STACK.
 */
enum {
    WANTED_RING = 1 << 20,
    SMALLEST_RING = 32 << 10,
    HITS_IN_RING = 128,
    SMALLEST_STACK = 2 << 10,
    UNUSED_ADDRESS = 4096,
};
/* This is inherit_thread, which the headers of kernels before 5.13 lack. */
#define INHERIT_THREAD_BIT (1ULL << 35)

size_t breakpoints_locked_size(size_t cpu_count)
{
    return cpu_count * (WANTED_RING + (size_t)sysconf(_SC_PAGESIZE));
}

static struct perf_event_attr dummy_like(const struct perf_event_attr *model)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .disabled = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .use_clockid = model->use_clockid,
                                    .clockid = model->clockid};
}

/*
 * A change of address reaches the inherited copies of a breakpoint only from Linux 5.13 on. That cannot be
 * probed, but inherit_thread came with the same release.
 */
static bool can_aim_inherited(const struct perf_event_attr *model)
{
    struct perf_event_attr probe = dummy_like(model);
    probe.inherit = true;
    uint64_t flags;
    char *bit_fields = (char *)&probe + offsetof(struct perf_event_attr, read_format) + sizeof flags;
    memcpy(&flags, bit_fields, sizeof flags);
    flags |= INHERIT_THREAD_BIT;
    memcpy(bit_fields, &flags, sizeof flags);
    AUTO_CLOSE int descriptor = event_open(&probe, 0, -1, -1, 0);
    return descriptor >= 0;
}

static void close_rings(struct breakpoints *set)
{
    vector_each(ring, &set->rings)
        ring_close(ring);
    vector_free(&set->rings);
}

/* The rings belong to dummy events on this thread, so that they outlive the target's threads. */
static bool open_rings(struct breakpoints *set, const struct target *target, size_t size, size_t watermark)
{
    struct perf_event_attr owner = dummy_like(&set->attr);
    owner.watermark = true;
    owner.wakeup_watermark = (uint32_t)MIN(watermark, size / 4);
    vector_each(cpu, &target->cpus) {
        struct ring *ring =
            vector_push(&set->rings, (struct ring){.descriptor = event_open(&owner, 0, *cpu, -1, 0)});
        if (ring->descriptor < 0 || !ring_map(ring, size, false)) {
            close_rings(set);
            return false;
        }
    }
    return true;
}

/* A thread may have exited, or belong to a process that this user may not measure. */
static int open_on_threads(struct breakpoints *set, const struct target *target, int_vector *descriptors)
{
    int skipped_for = 0;
    vector_each(thread, &target->threads) {
        for (size_t i = 0; i < target->cpus.count; i++) {
            struct perf_event_attr attr = set->attr;
            int descriptor = event_open(&attr, thread->tid, target->cpus.items[i], -1, 0);
            if (descriptor < 0 && (errno == ESRCH || errno == EACCES)) {
                skipped_for = errno;
                break;
            }
            if (descriptor >= 0)
                vector_push(descriptors, descriptor);
            if (descriptor < 0 ||
                ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, set->rings.items[i].descriptor) != 0)
                return errno;
        }
    }
    return descriptors->count ? 0 : skipped_for;
}

static int open_all(struct breakpoints *set, const struct target *target, unsigned hits_per_wakeup)
{
    if (target->inherit && !can_aim_inherited(&set->attr))
        return ENOSYS;
    if (!descriptors_fit((BREAKPOINTS * target->threads.count + 1) * target->cpus.count))
        return EMFILE;
    for (size_t size = WANTED_RING; !set->rings.count; size /= 2) {
        if (size < SMALLEST_RING)
            return ENOMEM;
        set->attr.sample_stack_user = (uint32_t)MAX(size / HITS_IN_RING, SMALLEST_STACK);
        open_rings(set, target, size, (size_t)hits_per_wakeup * set->attr.sample_stack_user);
    }
    int failure = 0;
    for (size_t i = 0; i < BREAKPOINTS && !failure; i++)
        failure = open_on_threads(set, target, &set->descriptors[i]);
    return failure;
}

int breakpoints_open(struct breakpoints *set, const struct perf_event_attr *model,
                     const struct target *target, unsigned hits_per_wakeup)
{
    *set = (struct breakpoints){.attr = *model};
    struct perf_event_attr *attr = &set->attr;
    attr->type = PERF_TYPE_BREAKPOINT;
    attr->size = sizeof *attr;
    attr->bp_type = HW_BREAKPOINT_X;
    attr->bp_addr = UNUSED_ADDRESS;
    attr->bp_len = sizeof(long);
    attr->sample_period = 1;
    attr->inherit = target->inherit;
    attr->disabled = attr->exclude_kernel = attr->exclude_hv = true;
    int failure = open_all(set, target, hits_per_wakeup);
    if (failure)
        breakpoints_close(set);
    return failure;
}

void breakpoints_aim(struct breakpoints *set, size_t index, uint64_t address)
{
    struct perf_event_attr attr = set->attr;
    attr.bp_addr = address ?: UNUSED_ADDRESS;
    set->addresses[index] = address;
    vector_each(descriptor, &set->descriptors[index])
        ioctl(*descriptor, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr);
}

void breakpoints_enable(const struct breakpoints *set, bool enabled)
{
    for (size_t i = 0; i < BREAKPOINTS; i++)
        if (set->addresses[i])
            descriptors_enable(&set->descriptors[i], enabled);
}

void breakpoints_close(struct breakpoints *set)
{
    for (size_t i = 0; i < BREAKPOINTS; i++)
        descriptors_close(&set->descriptors[i]);
    close_rings(set);
}
