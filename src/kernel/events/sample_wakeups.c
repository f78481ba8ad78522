#include "kernel/events/sample_wakeups.h"

#include "base/workers.h"
#include "kernel/events/event_open.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

struct opening {
    struct sample_wakeups *wakeups;
    const int_vector *cpus, *members;
    const struct perf_event_attr *model;
    bool has_failed;
};

static bool watch(int epoll, int descriptor, uint32_t events)
{
    return epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){.events = events, .data.fd = descriptor}) == 0;
}

static bool open_for_ring(const struct opening *opening, size_t ring)
{
    struct sample_wakeups *wakeups = opening->wakeups;
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .disabled = true,
                                   .exclude_kernel = true,
                                   .exclude_hv = true,
                                   .use_clockid = opening->model->use_clockid,
                                   .clockid = opening->model->clockid};
    int epoll = *vector_push(&wakeups->waits, epoll_create1(EPOLL_CLOEXEC));
    int member = opening->members->items[ring];
    if (!watch(epoll, wakeups->stop, EPOLLIN))
        return false;
    if (member < 0)
        return true;
    int event = *vector_push(&wakeups->events, event_open(&attr, 0, opening->cpus->items[ring], -1, 0));
    return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, member) == 0 && watch(epoll, event, EPOLLET);
}

static void *open_and_exit(void *context)
{
    struct opening *opening = context;
    for (size_t ring = 0; ring < opening->cpus->count && !opening->has_failed; ring++)
        opening->has_failed = !open_for_ring(opening, ring);
    return NULL;
}

bool sample_wakeups_open(struct sample_wakeups *wakeups, const int_vector *cpus, const int_vector *members,
                         const struct perf_event_attr *model)
{
    *wakeups = (struct sample_wakeups){.stop = eventfd(0, EFD_CLOEXEC)};
    struct opening opening = {.wakeups = wakeups, .cpus = cpus, .members = members, .model = model};
    pthread_t thread;
    if (!thread_start(&thread, open_and_exit, &opening))
        return false;
    pthread_join(thread, NULL);
    return !opening.has_failed;
}

void sample_wakeups_close(struct sample_wakeups *wakeups)
{
    descriptors_close(&wakeups->waits);
    descriptors_close(&wakeups->events);
    if (wakeups->stop)
        descriptor_close(&wakeups->stop);
}

void sample_wakeups_request(const int_vector *descriptors, bool at_each_sample)
{
    vector_each(descriptor, descriptors)
        if (*descriptor >= 0)
            fcntl(*descriptor, F_SETFL, at_each_sample ? O_ASYNC : 0);
}

bool sample_wakeups_wait(const struct sample_wakeups *wakeups, size_t ring)
{
    struct epoll_event ready[2];
    int count = epoll_wait(wakeups->waits.items[ring], ready, COUNT_OF(ready), -1);
    for (int i = 0; i < count; i++)
        if (ready[i].data.fd == wakeups->stop)
            return false;
    return true;
}

void sample_wakeups_stop(const struct sample_wakeups *wakeups)
{
    eventfd_write(wakeups->stop, 1);
}
