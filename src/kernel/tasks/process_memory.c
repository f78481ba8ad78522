#include "kernel/tasks/process_memory.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/workers.h"
#include "kernel/name_sources.h"
#include "kernel/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* The argument of PROCMAP_QUERY, which came with Linux 6.11 (linux/fs.h). */
struct mapping_query {
    uint64_t size, query_flags, address;
    uint64_t start, end, flags, page_size, offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name_address, build_id_address;
};
#define QUERY_MAPPING _IOWR('f', 17, struct mapping_query)
enum { MAPPING_IS_WRITABLE = 2, MAPPING_IS_SHARED = 8, QUERY_COVERING_OR_NEXT = 0x10 };

/*
 * Older kernels can only list all mappings, so the list is kept for this long. The value was chosen by
 * judgement.
 */
#define LIST_LIFETIME SECOND

struct listed_mapping {
    uint64_t end, start;
    bool is_anonymous;
};

struct process_memory {
    int pid;
    int contents, mappings; /* /proc/PID/mem and /proc/PID/maps */
    pthread_mutex_t lock;   /* It guards the list. */
    VECTOR(struct listed_mapping) list;
    uint64_t listed_at;
};

static int open_in_proc(int pid, const char *name)
{
    AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

struct process_memory *process_memory_open(int pid)
{
    int contents = process_open_memory(pid);
    if (contents < 0)
        return NULL;
    struct process_memory *memory = NEW(struct process_memory);
    *memory =
        (struct process_memory){.pid = pid, .contents = contents, .mappings = open_in_proc(pid, "maps")};
    return memory;
}

void process_memory_close(struct process_memory *memory)
{
    if (!memory)
        return;
    descriptor_close(&memory->contents);
    descriptor_close(&memory->mappings);
    vector_free(&memory->list);
    free(memory);
}

static void list_mapping(void *context, const struct proc_mapping *mapping)
{
    struct process_memory *memory = context;
    bool is_anonymous = !mapping->inode && mapping->flags == MAP_PRIVATE && mapping->protection & PROT_WRITE;
    vector_push(
        &memory->list,
        (struct listed_mapping){.start = mapping->start, .end = mapping->end, .is_anonymous = is_anonymous});
}

static const struct listed_mapping *listed_from(const struct process_memory *memory, uint64_t address)
{
    size_t index = vector_count_up_to(&memory->list, end, address);
    return index < memory->list.count ? &memory->list.items[index] : NULL;
}

static struct memory_range find_in_list(struct process_memory *memory, uint64_t address)
{
    LOCKED(&memory->lock);
    const struct listed_mapping *mapping = listed_from(memory, address);
    uint64_t now = clock_now();
    if (!mapping || mapping->start > address || now > memory->listed_at + LIST_LIFETIME) {
        memory->list.count = 0;
        memory->listed_at = now;
        proc_visit_mappings(memory->pid, list_mapping, memory);
        mapping = listed_from(memory, address);
    }
    if (!mapping || !mapping->is_anonymous)
        return (struct memory_range){0};
    return (struct memory_range){.start = mapping->start, .end = mapping->end};
}

struct memory_range process_memory_find_anonymous(struct process_memory *memory, uint64_t address)
{
    struct mapping_query query = {
        .size = sizeof query, .query_flags = QUERY_COVERING_OR_NEXT, .address = address};
    if (ioctl(memory->mappings, QUERY_MAPPING, &query) != 0)
        return errno == ENOTTY ? find_in_list(memory, address) : (struct memory_range){0};
    if (query.inode || (query.flags & (MAPPING_IS_WRITABLE | MAPPING_IS_SHARED)) != MAPPING_IS_WRITABLE)
        return (struct memory_range){0};
    return (struct memory_range){.start = query.start, .end = query.end};
}

/*
 * process_vm_readv would deliver a fault to the program's userfaultfd handler and wait for it. A fault
 * through /proc/PID/mem is not allowed to wait, so handle_userfault() in the kernel fails it without telling
 * anyone.
 */
size_t process_memory_read(const struct process_memory *memory, uint64_t address, void *buffer, size_t size)
{
    ssize_t count = pread(memory->contents, buffer, size, (off_t)address);
    return (size_t)MAX(count, 0);
}

size_t process_memory_read_blocks(const struct process_memory *memory, const u64_vector *addresses,
                                  size_t block_size, void *buffer)
{
    struct iovec ranges[UIO_MAXIOV], local = {.iov_base = buffer};
    size_t count = 0;
    vector_each(address, addresses) {
        bool continues = count && *address == address[-1] + block_size;
        if (!continues && count == COUNT_OF(ranges))
            break;
        if (!continues)
            ranges[count++] =
                (struct iovec){.iov_base = (void *)*address}; // NOLINT(performance-no-int-to-ptr)
        ranges[count - 1].iov_len += block_size;
        local.iov_len += block_size;
    }
    ssize_t size = count ? process_vm_readv(memory->pid, &local, 1, ranges, count, 0) : 0;
    return (size_t)MAX(size, 0) / block_size;
}

bool process_memory_still_has(const struct process_memory *memory, uint64_t start, struct bytes copy)
{
    uint8_t again[512]; /* The size was chosen by judgement. It covers the innermost few frames. */
    size_t size = MIN(copy.size, sizeof again);
    return !size ||
           (process_memory_read(memory, start, again, size) == size && memcmp(again, copy.data, size) == 0);
}
