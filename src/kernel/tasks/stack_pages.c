#include "kernel/tasks/stack_pages.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/workers.h"
#include "kernel/name_sources.h"
#include "kernel/proc.h"

#include <sys/mman.h>
#include <unistd.h>

/* The largest copy that the kernel makes (64 KB), and room for the frames above main. */
enum { INITIAL_DEPTH = 96 << 10 };
/*
 * The samples that wait in a ring all end at the same page, so a page is not tried again for this long. The
 * time and the size of the table were chosen by judgement.
 */
#define RETRY_TIME (20 * MILLISECOND)
enum { REMEMBERED_ATTEMPTS = 64 };

static bool was_just_tried(int pid, uint64_t page)
{
    static struct attempt {
        uint64_t key, time;
    } attempts[REMEMBERED_ATTEMPTS];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    LOCKED(&lock);
    uint64_t key = hash_pair(page, (uint64_t)pid), now = clock_now();
    struct attempt *attempt = &attempts[key % REMEMBERED_ATTEMPTS];
    if (attempt->key == key && now < attempt->time + RETRY_TIME)
        return true;
    *attempt = (struct attempt){.key = key, .time = now};
    return false;
}

struct stack_search {
    uint64_t address;
    uint64_t start; /* The start of the private anonymous mapping at that address, or UINT64_MAX. */
};

static void consider_mapping(void *context, const struct proc_mapping *mapping)
{
    struct stack_search *search = context;
    if (mapping->start <= search->address && search->address < mapping->end && !mapping->inode &&
        mapping->flags == MAP_PRIVATE && mapping->protection & PROT_WRITE)
        search->start = mapping->start;
}

/*
 * process_vm_readv would deliver a fault to the program's userfaultfd handler and wait for it. A fault
 * through /proc/PID/mem is not allowed to wait, so handle_userfault() in the kernel fails it without telling
 * anyone.
 */
static void read_pages(int pid, uint64_t first, uint64_t last)
{
    AUTO_CLOSE int memory = process_open_memory(pid);
    if (memory < 0)
        return;
    struct stack_search search = {.address = last, .start = UINT64_MAX};
    proc_visit_mappings(pid, consider_mapping, &search);
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    for (uint64_t page = MAX(first, search.start) / page_size; page <= last / page_size; page++)
        if (pread(memory, &(char){0}, 1, (off_t)(page * page_size)) != 1)
            return;
}

void stack_pages_touch(int pid, uint64_t first, uint64_t last)
{
    if (!was_just_tried(pid, first / (uint64_t)sysconf(_SC_PAGESIZE)))
        read_pages(pid, first, last);
}

void stack_pages_touch_initial(int pid)
{
    int64_t start = proc_stat_number(pid, STAT_STACK_START);
    if (start > INITIAL_DEPTH)
        read_pages(pid, (uint64_t)start - INITIAL_DEPTH, (uint64_t)start);
}
