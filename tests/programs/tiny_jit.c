/*
 * tiny_jit STEP...: a JIT compiler that puts its one function at the same address in every process.
 *
 *   list=NAME     start /tmp/perf-PID.map afresh with a line that calls the function NAME
 *   append=NAME   append such a line
 *   dump=NAME     start ./jit-PID.dump afresh with a record that calls it NAME
 *   filler=COUNT  add that many lines for functions that never run, to a fresh map if it has written none
 *   stale=UID     leave a map that calls the function "stale", as that user's process of an hour ago would
 *   run=SECONDS   use that much CPU time in the function
 *   pause         print a line, and wait for one on standard input
 *   remove        remove the map
 *   exec          run the remaining steps after an exec
 *   fork=COUNT    run the remaining steps in that many children, one after the other
 *   rename=COUNT  give the thread that many names
 *
 * The path of each map that it writes is appended to ./maps, so that a test can remove it.
 */
#include "burn.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Counts its argument down to zero. */
#ifdef __x86_64__
static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
static const uint32_t count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

enum { ADDRESS = 0x10000000, FUNCTION_SIZE = 16, MEMORY_SIZE = 1 << 20 };

static char *compile(void)
{
    static char *code;
    if (code)
        return code;
    code = mmap((void *)ADDRESS, MEMORY_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memcpy(code, count_down, sizeof count_down);
    __builtin___clear_cache(code, code + sizeof count_down);
    return code;
}

static const char *map_path(void)
{
    static char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    return path;
}

static void note_map_path(void)
{
    FILE *paths = fopen("maps", "a");
    if (!paths)
        exit(1);
    fprintf(paths, "%s\n", map_path());
    fclose(paths);
}

static pid_t map_writer;

static FILE *open_map(const char *mode)
{
    compile();
    note_map_path();
    /* Another user's earlier process with this pid may have left a map, which even root cannot open. */
    struct stat status;
    if (stat(map_path(), &status) == 0 && status.st_uid != geteuid())
        unlink(map_path());
    map_writer = getpid();
    return fopen(map_path(), mode);
}

static void list_function(const char *mode, const char *name)
{
    FILE *map = open_map(mode);
    fprintf(map, "%x %x %s\n", ADDRESS, FUNCTION_SIZE, name);
    fclose(map);
}

static void list_filler(int count)
{
    FILE *map = open_map(map_writer == getpid() ? "a" : "w");
    for (int i = 1; i <= count; i++)
        fprintf(map, "%x %x JS:*function_%d /srv/app/node_modules/x/index.js:%d:1\n",
                ADDRESS + i * FUNCTION_SIZE, FUNCTION_SIZE, i, i);
    fclose(map);
}

/* The map gets its name last, so that a recorder never sees it with the present time. */
static void leave_stale_map(uid_t owner)
{
    char draft[48];
    snprintf(draft, sizeof draft, "%s.draft", map_path());
    note_map_path();
    FILE *map = fopen(draft, "w");
    if (!map)
        exit(1);
    fprintf(map, "%x %x stale\n", ADDRESS, FUNCTION_SIZE);
    fclose(map);
    struct timeval long_ago = {.tv_sec = time(NULL) - 3600};
    if (chown(draft, owner, -1) || utimes(draft, (struct timeval[]){long_ago, long_ago}) ||
        rename(draft, map_path()))
        exit(1);
}

static void dump_function(const char *name)
{
    char path[32];
    struct timespec now;
    compile();
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    if (!dump)
        exit(1);
    uint32_t header[10] = {0x4a695444, 1, sizeof header, 0, 0, (uint32_t)getpid()};
    struct {
        uint32_t type, size;
        uint64_t time, task, virtual_address, address, code_size, index;
        char name[64], code[FUNCTION_SIZE];
    } load = {.size = sizeof load,
              .time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
              .address = ADDRESS,
              .code_size = FUNCTION_SIZE};
    snprintf(load.name, sizeof load.name, "%s", name);
    /* This mapping tells a profiler where the file is. */
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        exit(1);
    fwrite(header, sizeof header, 1, dump);
    fwrite(&load, sizeof load, 1, dump);
    fclose(dump);
}

static void run(double seconds)
{
    void (*function)(long) = (void (*)(long))compile();
    FOR_CPU_SECONDS(seconds)
        function(300000);
}

static void pause_for_line(void)
{
    puts("paused");
    fflush(stdout);
    for (char character = 0; character != '\n' && read(STDIN_FILENO, &character, 1) == 1;)
        continue;
}

/* Returns only in the children. */
static void fork_children(int count)
{
    for (int i = 0; i < count; i++) {
        if (!fork())
            return;
        wait(NULL);
    }
    exit(0);
}

static void rename_often(int count)
{
    static int serial;
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "req-%d", serial++);
        prctl(PR_SET_NAME, name);
        for (int turn = 0; turn < 5000; turn++)
            __asm__ volatile("");
    }
}

int main(int count, char **steps)
{
    for (int i = 1; i < count; i++) {
        char *value = steps[i];
        const char *step = strsep(&value, "=");
        if (!strcmp(step, "list") || !strcmp(step, "append")) {
            list_function(*step == 'l' ? "w" : "a", value);
        } else if (!strcmp(step, "dump")) {
            dump_function(value);
        } else if (!strcmp(step, "filler")) {
            list_filler(atoi(value));
        } else if (!strcmp(step, "stale")) {
            leave_stale_map(atoi(value));
        } else if (!strcmp(step, "run")) {
            run(atof(value));
        } else if (!strcmp(step, "pause")) {
            pause_for_line();
        } else if (!strcmp(step, "remove")) {
            unlink(map_path());
        } else if (!strcmp(step, "fork")) {
            fork_children(atoi(value));
        } else if (!strcmp(step, "rename")) {
            rename_often(atoi(value));
        } else if (!strcmp(step, "exec")) {
            steps[i] = steps[0];
            execv(steps[0], steps + i);
        } else {
            return 2;
        }
    }
    return 0;
}
