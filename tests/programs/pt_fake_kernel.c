/*
 * Preloaded, it stands in for the kernel's Intel PT driver. An event of FAKE_TYPE is opened as a dummy event,
 * its buffers are the files ring-0, ring-1 and so on, and each request is a line in the file "requests".
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
enum { FAKE_TYPE = 4242, MOST_DESCRIPTORS = 4096 };

static char is_fake[MOST_DESCRIPTORS];
static int ring_of[MOST_DESCRIPTORS], ring_count;

static void note(const char *format, ...)
{
    FILE *file = fopen("requests", "a");
    if (!file)
        abort();
    va_list values;
    va_start(values, format);
    vfprintf(file, format, values);
    fclose(file);
    va_end(values);
}

long syscall(long number, ...)
{
    va_list values;
    long a[6];
    va_start(values, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(values, long);
    va_end(values);
    struct perf_event_attr attr;
    int fake = number == SYS_perf_event_open && (attr = *(struct perf_event_attr *)a[0]).type == FAKE_TYPE;
    if (fake) {
        note("open %#llx %d %d %d%d %d\n", attr.config, (int)a[1], (int)a[2], !attr.exclude_user,
             !attr.exclude_kernel, attr.use_clockid);
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_DUMMY;
        attr.exclude_kernel = 1;
        a[0] = (long)&attr;
    }
    long result = REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (number == SYS_perf_event_open && result >= 0 && result < MOST_DESCRIPTORS)
        is_fake[result] = (char)fake;
    return result;
}

static int fakes(int descriptor)
{
    return descriptor >= 0 && descriptor < MOST_DESCRIPTORS && is_fake[descriptor];
}

int close(int descriptor)
{
    if (fakes(descriptor))
        is_fake[descriptor] = 0;
    return REAL(close)(descriptor);
}

void *mmap64(void *address, size_t size, int protection, int flags, int descriptor, off64_t offset)
{
    if (!fakes(descriptor))
        return REAL(mmap64)(address, size, protection, flags, descriptor, offset);
    char name[32];
    ring_of[descriptor] = offset ? ring_of[descriptor] : ring_count++;
    snprintf(name, sizeof name, "ring-%d", ring_of[descriptor]);
    int file = open(name, O_RDWR | O_CREAT, 0600);
    struct perf_event_mmap_page *page = ftruncate(file, offset + (off64_t)size)
                                            ? MAP_FAILED
                                            : REAL(mmap64)(address, size, protection, flags, file, offset);
    close(file);
    if (offset)
        note("aux %zu %s\n", size, protection & PROT_WRITE ? "waits" : "overwrites");
    else
        *page = (struct perf_event_mmap_page){
            .cap_user_time_zero = 1, .time_shift = 31, .time_mult = 1 << 30, .time_zero = 5000000000};
    return page;
}

int ioctl(int descriptor, unsigned long request, ...)
{
    va_list values;
    va_start(values, request);
    void *argument = va_arg(values, void *);
    va_end(values);
    if (!fakes(descriptor) || request == PERF_EVENT_IOC_ID)
        return REAL(ioctl)(descriptor, request, argument);
    if (request == PERF_EVENT_IOC_SET_FILTER)
        note("filter %s\n", (char *)argument);
    else
        note("%s\n", request == PERF_EVENT_IOC_ENABLE    ? "enable"
                     : request == PERF_EVENT_IOC_DISABLE ? "disable"
                                                         : "join");
    return 0;
}
