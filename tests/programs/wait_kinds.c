/*
 * wait_kinds MILLISECONDS: one thread for each kind of wait, all at once. With 0, they wait until standard
 * input is closed, and timers wait until the exit.
 *
 * It first prints a line for each: "expect", the function that waits, the kind and the object, with tabs
 * between them. Then it prints "ready". At the end come lines of "waited", the function and the nanoseconds.
 * The exit status is 1 if a wait was interrupted. Each function is called by `measure`, on a stack that is
 * full of stale return addresses from `leave_stale_frames`.
 */
#include <alloca.h>
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP(pointer) __asm__ volatile("" ::"r"(pointer) : "memory")

enum { AN_HOUR_IN_MS = 3600 * 1000, USER_MODE_ONLY = 1, DEEP_FRAMES = 200 };

pthread_mutex_t config_lock = PTHREAD_MUTEX_INITIALIZER, queue_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t queue_ready = PTHREAD_COND_INITIALIZER;
pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
sem_t tickets;

static int timer_ms, gate[2], fifo, tcp_client, tcp_listener, unix_client, terminal, flocked, range_locked;
static int child, faults;
static char *missing_page;
static bool is_queued;
static pthread_t joined;
static atomic_bool was_interrupted;

/* `gate` is a pipe that is closed at the end. */
static long pass_gate(void)
{
    return read(gate[0], &(char){0}, 1);
}

#define SLEEP()                                                                                              \
    nanosleep(&(struct timespec){.tv_sec = timer_ms / 1000, .tv_nsec = timer_ms % 1000 * 1000000L}, NULL)

/* KEEP prevents a tail call, so that the function stays on the stack. */
#define WAIT(name, ...)                                                                                      \
    __attribute__((noinline)) long name(void);                                                               \
    long name(void)                                                                                          \
    {                                                                                                        \
        long result = 0;                                                                                     \
        char byte = 0;                                                                                       \
        __VA_ARGS__;                                                                                         \
        KEEP(&byte);                                                                                         \
        return result;                                                                                       \
    }

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static long descend(int frames)
{
    char room[1000];
    KEEP(room);
    long result = frames ? descend(frames - 1) : read(gate[0], room, 1);
    KEEP(room);
    return result;
}

static void handle_signal(int number)
{
    char byte;
    (void)!read(gate[0], &byte, 1);
    KEEP(&byte);
}

// clang-format off
WAIT(wait_timer, result = SLEEP())
WAIT(wait_pipe, result = read(gate[0], &byte, 1))
WAIT(wait_fifo, result = read(fifo, &byte, 1))
WAIT(wait_open, result = open("unopened-fifo", O_RDONLY))
WAIT(wait_terminal, result = read(terminal, &byte, 1))
WAIT(wait_tcp, result = recv(tcp_client, &byte, 1, 0))
WAIT(wait_accept, result = accept(tcp_listener, NULL, NULL))
WAIT(wait_unix, result = recv(unix_client, &byte, 1, 0))
WAIT(wait_epoll, struct epoll_event event; result = epoll_wait(epoll_create1(0), &event, 1, timer_ms))
WAIT(wait_poll_one, result = poll(&(struct pollfd){.fd = tcp_client, .events = POLLIN}, 1, -1))
WAIT(wait_poll_many, result = poll((struct pollfd[]){{.fd = gate[0]}, {.fd = gate[0]}}, 2, -1))
WAIT(wait_select, fd_set set = {0}; FD_SET(gate[0], &set); result = select(gate[0] + 1, &set, NULL, NULL, NULL))
WAIT(wait_child, result = waitpid(child, NULL, 0))
WAIT(wait_flock, result = flock(flocked, LOCK_EX))
WAIT(wait_range_lock, result = fcntl(range_locked, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}))
WAIT(wait_mutex, pthread_mutex_lock(&config_lock))
WAIT(wait_rwlock, pthread_rwlock_rdlock(&index_lock))
WAIT(wait_condition, pthread_mutex_lock(&queue_lock); while (!is_queued) pthread_cond_wait(&queue_ready, &queue_lock))
WAIT(wait_semaphore, result = sem_wait(&tickets))
WAIT(wait_thread, pthread_join(joined, NULL))
WAIT(wait_alloca, KEEP(alloca(3000 + (size_t)timer_ms % 7)); result = read(gate[0], &byte, 1))
WAIT(wait_aligned, _Alignas(256) char room[700]; KEEP(room); result = read(gate[0], &byte, 1))
WAIT(wait_big_frame, char room[30000]; KEEP(room); result = read(gate[0], &byte, 1))
WAIT(wait_deep, result = descend(DEEP_FRAMES))
WAIT(wait_in_handler, result = raise(SIGUSR1))
WAIT(wait_forever, result = pause())
WAIT(wait_page_fault, byte = *(volatile char *)missing_page)
// clang-format on

struct wait {
    const char *function, *kind;
    long (*call)(void);
    char object[256];
    bool is_timer;
    pthread_t thread;
    _Atomic long began, waited;
};

static long nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static int leave_stale_frames(int count)
{
    int result = count ? leave_stale_frames(count - 1) : 0;
    KEEP(&result);
    return result;
}

static void *measure(void *argument)
{
    struct wait *wait = argument;
    pthread_setname_np(pthread_self(), wait->function);
    leave_stale_frames(1500);
    long cpu_time = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    wait->began = nanoseconds(CLOCK_MONOTONIC);
    if (wait->call() < 0 && errno == EINTR)
        was_interrupted = true;
    long elapsed = nanoseconds(CLOCK_MONOTONIC) - wait->began;
    wait->waited = elapsed - (nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu_time);
    return NULL;
}

static struct wait waits[32];
static size_t wait_count;

static struct wait *add(const char *function, long (*call)(void), const char *kind, const char *object)
{
    struct wait *wait = &waits[wait_count++];
    *wait = (struct wait){.function = function, .call = call, .kind = kind};
    snprintf(wait->object, sizeof wait->object, "%s", object);
    return wait;
}
#define ADD(function, kind, object) add(#function, function, kind, object)

static int must(long result)
{
    if (result >= 0)
        return (int)result;
    perror("wait_kinds");
    exit(2);
}

static const char *absolute(const char *name)
{
    static char path[4096];
    return realpath(name, path);
}

static void *wait_for_gate(void *unused)
{
    pass_gate();
    return unused;
}

static int tcp_server, unix_server, terminal_master, lock_holder;
static struct sockaddr_in tcp_address = {.sin_family = AF_INET};

static void prepare_sockets(void)
{
    char text[128];
    tcp_address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    tcp_listener = must(socket(AF_INET, SOCK_STREAM, 0));
    must(bind(tcp_listener, (struct sockaddr *)&tcp_address, sizeof tcp_address));
    must(listen(tcp_listener, 1));
    must(getsockname(tcp_listener, (struct sockaddr *)&tcp_address, &(socklen_t){sizeof tcp_address}));
    must(connect(tcp_client = must(socket(AF_INET, SOCK_STREAM, 0)), (struct sockaddr *)&tcp_address,
                 sizeof tcp_address));
    tcp_server = must(accept(tcp_listener, NULL, NULL));
    snprintf(text, sizeof text, "tcp 127.0.0.1:%d", ntohs(tcp_address.sin_port));
    ADD(wait_tcp, "socket", text);
    ADD(wait_poll_one, "socket", text);
    snprintf(text, sizeof text, "tcp listening on 127.0.0.1:%d", ntohs(tcp_address.sin_port));
    ADD(wait_accept, "socket", text);

    /* An abstract name needs no file, which not every file system can hold. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "wait kinds %d", getpid());
    socklen_t size = (socklen_t)(sizeof address.sun_family + 1 + (size_t)length);
    int listener = must(socket(AF_UNIX, SOCK_STREAM, 0));
    must(bind(listener, (struct sockaddr *)&address, size));
    must(listen(listener, 1));
    must(connect(unix_client = must(socket(AF_UNIX, SOCK_STREAM, 0)), (struct sockaddr *)&address, size));
    unix_server = must(accept(listener, NULL, NULL));
    snprintf(text, sizeof text, "unix @%s", address.sun_path + 1);
    ADD(wait_unix, "socket", text);
}

static void prepare_files(void)
{
    must(mkfifo("fifo", 0600));
    must(mkfifo("unopened-fifo", 0600));
    fifo = must(open("fifo", O_RDWR));
    ADD(wait_fifo, "pipe", absolute("fifo"));
    ADD(wait_open, "file", "unopened-fifo");
    lock_holder = must(open("locked", O_RDWR | O_CREAT, 0600));
    must(flock(lock_holder, LOCK_EX));
    must(fcntl(lock_holder, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}));
    flocked = must(open("locked", O_RDWR));
    range_locked = must(open("locked", O_RDWR));
    ADD(wait_flock, "file lock", absolute("locked"));
    ADD(wait_range_lock, "file lock", absolute("locked"));
    terminal_master = posix_openpt(O_RDWR | O_NOCTTY);
    if (terminal_master >= 0 && unlockpt(terminal_master) == 0 &&
        (terminal = open(ptsname(terminal_master), O_RDWR | O_NOCTTY)) >= 0)
        ADD(wait_terminal, "file", ptsname(terminal_master));
}

/* A page fault waits for certain only under userfaultfd, which not every kernel allows. */
static void prepare_page_fault(void)
{
    size_t size = (size_t)getpagesize();
    missing_page = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    faults = (int)syscall(SYS_userfaultfd, USER_MODE_ONLY);
    struct uffdio_register page = {.range = {.start = (unsigned long)missing_page, .len = size},
                                   .mode = UFFDIO_REGISTER_MODE_MISSING};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0 &&
        ioctl(faults, UFFDIO_REGISTER, &page) == 0)
        ADD(wait_page_fault, "page fault", "");
}

static void prepare(void)
{
    must(pipe(gate));
    if (!(child = must(fork()))) {
        close(gate[1]);
        _exit((int)pass_gate());
    }
    pthread_create(&joined, NULL, wait_for_gate, NULL);
    signal(SIGUSR1, handle_signal);
    sem_init(&tickets, 0, 0);
    pthread_mutex_lock(&config_lock);
    pthread_rwlock_wrlock(&index_lock);
    prepare_sockets();
    prepare_files();
    prepare_page_fault();
    ADD(wait_timer, "timer", "")->is_timer = true;
    ADD(wait_epoll, "poll", "epoll")->is_timer = true;
    ADD(wait_forever, "signal", "");
    ADD(wait_poll_many, "poll", "");
    ADD(wait_child, "child", "");
    ADD(wait_thread, "thread", "");
    ADD(wait_mutex, "lock", "config_lock");
    ADD(wait_rwlock, "futex", "index_lock");
    ADD(wait_condition, "futex", "queue_ready");
    ADD(wait_semaphore, "futex", "tickets");
    ADD(wait_pipe, "pipe", "");
    ADD(wait_select, "pipe", "");
    ADD(wait_alloca, "pipe", "");
    ADD(wait_aligned, "pipe", "");
    ADD(wait_big_frame, "pipe", "");
    ADD(wait_deep, "pipe", "");
    ADD(wait_in_handler, "pipe", "");
}

static void release(void)
{
    int descriptors[] = {gate[1], tcp_server, unix_server, lock_holder, terminal_master, faults};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++)
        close(descriptors[i]);
    must(write(fifo, "", 1));
    must(open("unopened-fifo", O_RDWR));
    must(connect(must(socket(AF_INET, SOCK_STREAM, 0)), (struct sockaddr *)&tcp_address, sizeof tcp_address));
    pthread_mutex_unlock(&config_lock);
    pthread_rwlock_unlock(&index_lock);
    sem_post(&tickets);
    pthread_mutex_lock(&queue_lock);
    is_queued = true;
    pthread_cond_signal(&queue_ready);
    pthread_mutex_unlock(&queue_lock);
}

int main(int count, char **arguments)
{
    int milliseconds = count > 1 ? atoi(arguments[1]) : 0;
    timer_ms = milliseconds ?: AN_HOUR_IN_MS;
    prepare();
    for (struct wait *wait = waits; wait < waits + wait_count; wait++) {
        printf("expect\t%s\t%s\t%s\n", wait->function, wait->kind, wait->object);
        pthread_create(&wait->thread, NULL, measure, wait);
        while (!wait->began)
            sched_yield();
    }
    printf("ready\n");
    fflush(stdout);
    if (milliseconds)
        SLEEP();
    else
        getchar();
    release();
    for (struct wait *wait = waits; wait < waits + wait_count; wait++)
        if (wait->call != wait_forever && (milliseconds || !wait->is_timer))
            pthread_join(wait->thread, NULL);
    unlink("fifo");
    unlink("unopened-fifo");
    unlink("locked");
    for (struct wait *wait = waits; wait < waits + wait_count; wait++)
        printf("waited\t%s\t%ld\n", wait->function,
               wait->waited ?: nanoseconds(CLOCK_MONOTONIC) - wait->began);
    return was_interrupted;
}
