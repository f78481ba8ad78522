/*
 * Runs on a stack whose untouched pages must stay untouched, and prints how many were not. With the argument
 * "userfaultfd" the pages are registered with one; with "shared" they are shared memory, which a read would
 * allocate. Exits with 77 if the kernel refuses userfaultfd.
 */
#include "burn.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, UNUSED_PAGES = 4, STACK_SIZE = 1 << 20, REFUSED = 77 };
/* The pages lie this far below the top of the stack, which is well inside the large local. */
enum { UNUSED_DEPTH = 9 * PAGE, LOCAL_SIZE = 12 * PAGE };

static int faults = -1;
static atomic_int disturbed;

static void *serve_faults(void *unused)
{
    for (struct uffd_msg message; read(faults, &message, sizeof message) > 0; disturbed++) {
        struct uffdio_zeropage fill = {
            .range = {.start = message.arg.pagefault.address & -PAGE, .len = PAGE}};
        ioctl(faults, UFFDIO_ZEROPAGE, &fill);
    }
    return NULL;
}

SEPARATE static void leaf(void)
{
    BURN(0.3);
}

SEPARATE static void *large_local(void *unused)
{
    char local[LOCAL_SIZE];
    leaf();
    __asm__ volatile("" : : "r"(local));
    return NULL;
}

int main(int count, char **arguments)
{
    int sharing = strcmp(arguments[count - 1], "shared") == 0 ? MAP_SHARED : MAP_PRIVATE;
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    char *pages = stack + STACK_SIZE - UNUSED_DEPTH;
    size_t size = (size_t)UNUSED_PAGES * PAGE;
    madvise(stack, STACK_SIZE, MADV_NOHUGEPAGE);
    pthread_t thread;
    if (sharing == MAP_PRIVATE) {
        faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
        if (faults < 0 || ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0)
            return REFUSED;
        struct uffdio_register range = {.range = {.start = (uintptr_t)pages, .len = size},
                                        .mode = UFFDIO_REGISTER_MODE_MISSING};
        if (ioctl(faults, UFFDIO_REGISTER, &range) != 0)
            return 1;
        pthread_create(&thread, NULL, serve_faults, NULL);
    }
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_SIZE);
    pthread_create(&thread, &attributes, large_local, NULL);
    pthread_join(thread, NULL);
    unsigned char resident[UNUSED_PAGES];
    if (mincore(pages, size, resident) != 0)
        return 1;
    for (int i = 0; i < UNUSED_PAGES; i++)
        disturbed += resident[i] & 1;
    printf("%d\n", disturbed);
    return 0;
}
