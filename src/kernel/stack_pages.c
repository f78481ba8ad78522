#include "kernel/stack_pages.h"

#include "kernel/proc.h"

#include <sys/uio.h>
#include <unistd.h>

enum { MOST_PAGES = 24 };

void stack_pages_touch(int pid, uint64_t first, uint64_t last)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE),
             distance = MAX(first, last) / page - MIN(first, last) / page;
    struct iovec pages[MOST_PAGES];
    char bytes[MOST_PAGES];
    size_t count = MIN(distance + 1, MOST_PAGES);
    for (size_t i = 0; i < count; i++) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        pages[i] = (struct iovec){(void *)(first < last ? first + i * page : first - i * page), 1};
    process_vm_readv(pid, &(struct iovec){bytes, count}, 1, pages, count, 0);
}

void stack_pages_touch_initial(int pid)
{
    int64_t start = proc_stat_number(pid, STAT_STACK_START);
    if (start > 0)
        stack_pages_touch(pid, (uint64_t)start, 0);
}
