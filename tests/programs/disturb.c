/*
 * Disturbs a spinning thread at random times, and prints when: "disturb HOW COUNT [TARGET]".
 *   task      runs for 100 us; start it on the thread's CPU
 *   ipi TID   reads a counter of that thread, which takes a function-call IPI
 *   read FILE reads a block past the page cache, which takes a device interrupt
 *   load      runs for 4 ms in every 20
 *   hog       never sleeps, and prints each time that it gets the CPU back
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static int open_target(const char *how, const char *target)
{
    struct perf_event_attr attr = {PERF_TYPE_SOFTWARE, sizeof attr, PERF_COUNT_SW_TASK_CLOCK,
                                   .exclude_kernel = 1};
    if (strcmp(how, "ipi") == 0)
        return (int)syscall(SYS_perf_event_open, &attr, strtol(target, NULL, 10), -1, -1, 0);
    return open(target, O_RDONLY | O_DIRECT);
}

static int hog(long turns)
{
    for (uint64_t last = now(), time; turns; last = time) {
        time = now();
        if (time - last > 1000000 && turns--)
            printf("%llu %llu\n", (unsigned long long)time, (unsigned long long)time);
    }
    return 0;
}

int main(int count, char **arguments)
{
    static char block[4096] __attribute__((aligned(4096)));
    if (strcmp(arguments[1], "hog") == 0)
        return hog(strtol(arguments[2], NULL, 10));
    int is_load = strcmp(arguments[1], "load") == 0, is_read = strcmp(arguments[1], "read") == 0;
    int target = count > 3 ? open_target(arguments[1], arguments[3]) : 0;
    uint64_t random = 1;
    for (long left = strtol(arguments[2], NULL, 10); left; left--) {
        random = random * 6364136223846793005 + 1442695040888963407;
        usleep(is_load ? 16000 : 500 + (random >> 33) % 2000);
        uint64_t start = now();
        if (target && (is_read ? pread(target, block, sizeof block, 0) : read(target, block, 8)) <= 0)
            return 1;
        while (!target && now() < start + (is_load ? 4000000 : 100000))
            continue;
        printf("%llu %llu\n", (unsigned long long)start, (unsigned long long)now());
    }
    return 0;
}
