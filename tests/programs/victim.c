/*
 * A thread for jitter to measure: "victim HOW AMOUNT [FILE]". It prints how many nanoseconds it took, and
 * when it began. spin MS           computes until it has used this much CPU time work MILLIONS     does this
 * many million steps of arithmetic sleep COUNT       sleeps this often, for 20 ms each time touch PAGES
 * writes to this many fresh pages, each of which takes one minor fault major PAGES FILE  reads this many
 * pages of a file that it has dropped from the page cache segv COUNT        takes this many faults that end
 * in a signal, and sleeps for 20 ms after each pingpong COUNT    passes a byte to a child and back this often
 */
#include <err.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define NOT_INLINED __attribute__((noinline, noclone))

static volatile uint64_t sink;
static sigjmp_buf after_fault;

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

NOT_INLINED static void compute(long steps)
{
    uint64_t value = sink;
    while (steps--)
        value = value * 6364136223846793005 + 1442695040888963407;
    sink = value;
}

NOT_INLINED static void touch_pages(long pages)
{
    size_t page = (size_t)getpagesize(), size = (size_t)pages * page;
    volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((char *)memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page)
        memory[offset] = 1;
    munmap((char *)memory, size);
}

NOT_INLINED static void read_pages(long pages, const char *path)
{
    size_t page = (size_t)getpagesize(), size = (size_t)pages * page;
    int file = open(path, O_RDONLY);
    if (file < 0)
        err(1, "%s", path);
    fsync(file);
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    volatile char *memory = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    madvise((char *)memory, size, MADV_RANDOM);
    for (size_t offset = 0; offset < size; offset += page)
        sink += (uint64_t)memory[offset];
}

static void recover(int number)
{
    siglongjmp(after_fault, number);
}

static void fault_and_sleep(void)
{
    volatile char *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, recover);
    if (!sigsetjmp(after_fault, 1))
        *forbidden = 1;
    usleep(20000);
}

static void play_pingpong(long count)
{
    int there[2], back[2];
    char byte = 0;
    if (pipe(there) != 0 || pipe(back) != 0)
        exit(1);
    int is_child = fork() == 0;
    while (count-- && write(is_child ? back[1] : there[1], &byte, 1) == 1 &&
           read(is_child ? there[0] : back[0], &byte, 1) == 1)
        continue;
    if (is_child)
        _exit(0);
}

int main(int count, char **arguments)
{
    const char *how = arguments[1];
    long amount = strtol(arguments[2], NULL, 10);
    uint64_t start = read_clock(CLOCK_MONOTONIC);
    while (strcmp(how, "spin") == 0 && read_clock(CLOCK_THREAD_CPUTIME_ID) < (uint64_t)amount * 1000000)
        compute(1000000);
    for (long i = 0; i < amount && strcmp(how, "sleep") == 0; i++)
        usleep(20000);
    for (long i = 0; i < amount && strcmp(how, "segv") == 0; i++)
        fault_and_sleep();
    if (strcmp(how, "work") == 0)
        compute(amount * 1000000);
    if (strcmp(how, "touch") == 0)
        touch_pages(amount);
    if (strcmp(how, "major") == 0 && count > 3)
        read_pages(amount, arguments[3]);
    if (strcmp(how, "pingpong") == 0)
        play_pingpong(amount);
    printf("%llu %llu\n", (unsigned long long)(read_clock(CLOCK_MONOTONIC) - start),
           (unsigned long long)start);
    return 0;
}
