#include "live/waits/wait_objects.h"

#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/syscall.h>

/* Debian 11's headers lack these. System calls since Linux 5.1 have the same numbers on all architectures. */
enum { CALL_EPOLL_PWAIT2 = 441, CALL_FUTEX_WAITV = 449, CALL_FUTEX_WAIT = 455, OPERATION_LOCK_PI2 = 13 };

/* The kernel's PID_MAX_LIMIT. */
enum { LARGEST_TID = 1 << 22 };

enum call_form {
    FORM_UNLISTED,
    FORM_FIXED,      /* The call alone gives the kind, and perhaps a text. */
    FORM_DESCRIPTOR, /* `argument` is a descriptor. */
    FORM_PATH,       /* `argument` points to a path. */
    FORM_FILE_LOCK,
    FORM_FCNTL,
    FORM_FUTEX,
    FORM_POLL,
    FORM_SELECT,
};

struct call_meaning {
    enum call_form form;
    enum wait_kind kind;
    unsigned argument;
    const char *text;
};

// clang-format off
#define FIXED(wait_kind, words) {.form = FORM_FIXED, .kind = (wait_kind), .text = (words)}
#define DESCRIPTOR(index) {.form = FORM_DESCRIPTOR, .argument = (index)}
#define PATH(index) {.form = FORM_PATH, .argument = (index)}
static const struct call_meaning meanings[] = {
    [SYS_read] = DESCRIPTOR(0), [SYS_readv] = DESCRIPTOR(0), [SYS_pread64] = DESCRIPTOR(0),
    [SYS_preadv] = DESCRIPTOR(0), [SYS_preadv2] = DESCRIPTOR(0), [SYS_readahead] = DESCRIPTOR(0),
    [SYS_write] = DESCRIPTOR(0), [SYS_writev] = DESCRIPTOR(0), [SYS_pwrite64] = DESCRIPTOR(0),
    [SYS_pwritev] = DESCRIPTOR(0), [SYS_pwritev2] = DESCRIPTOR(0), [SYS_vmsplice] = DESCRIPTOR(0),
    [SYS_fsync] = DESCRIPTOR(0), [SYS_fdatasync] = DESCRIPTOR(0), [SYS_sync_file_range] = DESCRIPTOR(0),
    [SYS_syncfs] = DESCRIPTOR(0), [SYS_fallocate] = DESCRIPTOR(0), [SYS_ftruncate] = DESCRIPTOR(0),
    [SYS_fadvise64] = DESCRIPTOR(0), [SYS_getdents64] = DESCRIPTOR(0), [SYS_fstat] = DESCRIPTOR(0),
    [SYS_lseek] = DESCRIPTOR(0), [SYS_ioctl] = DESCRIPTOR(0),
    [SYS_accept] = DESCRIPTOR(0), [SYS_accept4] = DESCRIPTOR(0), [SYS_connect] = DESCRIPTOR(0),
    [SYS_recvfrom] = DESCRIPTOR(0), [SYS_recvmsg] = DESCRIPTOR(0), [SYS_recvmmsg] = DESCRIPTOR(0),
    [SYS_sendto] = DESCRIPTOR(0), [SYS_sendmsg] = DESCRIPTOR(0), [SYS_sendmmsg] = DESCRIPTOR(0),

    [SYS_openat] = PATH(1), [SYS_newfstatat] = PATH(1), [SYS_statx] = PATH(1), [SYS_faccessat] = PATH(1),
    [SYS_unlinkat] = PATH(1), [SYS_mkdirat] = PATH(1), [SYS_renameat] = PATH(1), [SYS_renameat2] = PATH(1),
    [SYS_readlinkat] = PATH(1), [SYS_truncate] = PATH(0), [SYS_statfs] = PATH(0),

    [SYS_flock] = {.form = FORM_FILE_LOCK}, [SYS_fcntl] = {.form = FORM_FCNTL},
    [SYS_futex] = {.form = FORM_FUTEX},
    [CALL_FUTEX_WAITV] = FIXED(WAIT_FUTEX, ""), [CALL_FUTEX_WAIT] = FIXED(WAIT_FUTEX, ""),
    [SYS_ppoll] = {.form = FORM_POLL}, [SYS_pselect6] = {.form = FORM_SELECT},
    [SYS_epoll_pwait] = FIXED(WAIT_POLL, "epoll"), [CALL_EPOLL_PWAIT2] = FIXED(WAIT_POLL, "epoll"),
    [SYS_io_uring_enter] = FIXED(WAIT_POLL, "io_uring"),
    [SYS_io_getevents] = FIXED(WAIT_POLL, "aio"), [SYS_io_pgetevents] = FIXED(WAIT_POLL, "aio"),
    [SYS_nanosleep] = FIXED(WAIT_TIMER, ""), [SYS_clock_nanosleep] = FIXED(WAIT_TIMER, ""),
    [SYS_wait4] = FIXED(WAIT_CHILD, ""), [SYS_waitid] = FIXED(WAIT_CHILD, ""),
    [SYS_rt_sigsuspend] = FIXED(WAIT_SIGNAL, ""), [SYS_rt_sigtimedwait] = FIXED(WAIT_SIGNAL, ""),

    /*
     * These involve two files, or none that can be named, and the call's name says more than the kernel
     * function would.
     */
    [SYS_sendfile] = FIXED(WAIT_UNKNOWN, "sendfile"), [SYS_splice] = FIXED(WAIT_UNKNOWN, "splice"),
    [SYS_copy_file_range] = FIXED(WAIT_UNKNOWN, "copy_file_range"), [SYS_sync] = FIXED(WAIT_UNKNOWN, "sync"),
    [SYS_msync] = FIXED(WAIT_UNKNOWN, "msync"), [SYS_close] = FIXED(WAIT_UNKNOWN, "close"),
    [SYS_mmap] = FIXED(WAIT_UNKNOWN, "mmap"), [SYS_munmap] = FIXED(WAIT_UNKNOWN, "munmap"),
    [SYS_mprotect] = FIXED(WAIT_UNKNOWN, "mprotect"), [SYS_madvise] = FIXED(WAIT_UNKNOWN, "madvise"),
    [SYS_semop] = FIXED(WAIT_UNKNOWN, "semop"), [SYS_semtimedop] = FIXED(WAIT_UNKNOWN, "semop"),
    [SYS_msgrcv] = FIXED(WAIT_UNKNOWN, "msgrcv"), [SYS_execve] = FIXED(WAIT_UNKNOWN, "execve"),

#if defined(__x86_64__)
    [SYS_open] = PATH(0), [SYS_creat] = PATH(0), [SYS_stat] = PATH(0), [SYS_lstat] = PATH(0),
    [SYS_access] = PATH(0), [SYS_unlink] = PATH(0), [SYS_mkdir] = PATH(0), [SYS_rmdir] = PATH(0),
    [SYS_rename] = PATH(0), [SYS_readlink] = PATH(0),
    [SYS_poll] = {.form = FORM_POLL}, [SYS_select] = {.form = FORM_SELECT},
    [SYS_epoll_wait] = FIXED(WAIT_POLL, "epoll"), [SYS_pause] = FIXED(WAIT_SIGNAL, ""),
    [SYS_vfork] = FIXED(WAIT_CHILD, ""),
#endif
};
// clang-format on

/*
 * Kernels and compilers differ in which function they show, so each kind has several. The first match counts.
 */
static const struct kernel_function {
    const char *part;
    enum wait_kind kind;
    const char *text;
} kernel_functions[] = {
    {.part = "nanosleep", .kind = WAIT_TIMER},
    {.part = "timerfd", .kind = WAIT_TIMER},
    {.part = "futex", .kind = WAIT_FUTEX},
    {.part = "pipe", .kind = WAIT_PIPE},
    {.part = "ep_poll", .kind = WAIT_POLL, .text = "epoll"},
    {.part = "epoll", .kind = WAIT_POLL, .text = "epoll"},
    {.part = "poll", .kind = WAIT_POLL},
    {.part = "select", .kind = WAIT_POLL, .text = "select"},
    {.part = "io_cqring", .kind = WAIT_POLL, .text = "io_uring"},
    {.part = "unix_", .kind = WAIT_SOCKET, .text = "unix"},
    {.part = "sk_wait", .kind = WAIT_SOCKET},
    {.part = "sk_stream_wait", .kind = WAIT_SOCKET},
    {.part = "skb_wait", .kind = WAIT_SOCKET},
    {.part = "inet_csk_", .kind = WAIT_SOCKET},
    {.part = "do_wait", .kind = WAIT_CHILD},
    {.part = "kernel_clone", .kind = WAIT_CHILD},
    {.part = "vfork", .kind = WAIT_CHILD},
    {.part = "locks_lock", .kind = WAIT_FILE_LOCK},
    {.part = "_setlk", .kind = WAIT_FILE_LOCK},
    {.part = "do_lock_file_wait", .kind = WAIT_FILE_LOCK},
    {.part = "sys_pause", .kind = WAIT_SIGNAL},
    {.part = "sigsuspend", .kind = WAIT_SIGNAL},
    {.part = "sigtimedwait", .kind = WAIT_SIGNAL},
    {.part = "handle_userfault", .kind = WAIT_PAGE_FAULT},
    {.part = "jbd2_", .kind = WAIT_FILE},
};

static void set_object(struct wait_object *object, enum wait_kind kind, const char *text)
{
    object->wait.kind = kind;
    object->text.size = 0;
    output_text(&object->text, text);
}

void wait_object_from_kernel_function(struct wait_object *object, const struct blocked_thread *thread)
{
    AUTO_FREE char *name = blocked_thread_kernel_function(thread);
    set_object(object, WAIT_UNKNOWN, name ?: "");
    for (const struct kernel_function *known = kernel_functions;
         name && known < kernel_functions + COUNT_OF(kernel_functions); known++)
        if (strstr(name, known->part))
            return set_object(object, known->kind, known->text ?: "");
}

static void describe_descriptor(struct wait_object *object, const struct blocked_thread *thread,
                                int descriptor)
{
    AUTO_OUTPUT struct output target = {0};
    blocked_thread_read_descriptor(thread, descriptor, &target);
    const char *text = output_string(&target), *rest;
    if ((rest = text_after(text, "socket:["))) {
        set_object(object, WAIT_SOCKET, "");
        object->descriptor = descriptor;
        object->socket_inode = strtoull(rest, NULL, 10);
    } else if (text_after(text, "pipe:[")) {
        set_object(object, WAIT_PIPE, "");
    } else if (text_equal(text, "anon_inode:[timerfd]")) {
        set_object(object, WAIT_TIMER, "");
    } else if (text_equal(text, "anon_inode:[signalfd]")) {
        set_object(object, WAIT_SIGNAL, "");
    } else if (text_equal(text, "anon_inode:[pidfd]")) {
        set_object(object, WAIT_CHILD, "");
    } else if (text_equal(text, "anon_inode:[eventpoll]")) {
        set_object(object, WAIT_POLL, "epoll");
    } else if ((rest = text_after(text, "anon_inode:"))) {
        rest += *rest == '[';
        output_bytes(&object->text, rest, strcspn(rest, "]"));
    } else if (*text) {
        set_object(object, blocked_thread_has_fifo(thread, descriptor) ? WAIT_PIPE : WAIT_FILE, text);
    } else {
        wait_object_from_kernel_function(object, thread);
    }
}

static void describe_path(struct wait_object *object, const struct blocked_thread *thread, uint64_t address)
{
    /* The path is read piece by piece, so as not to touch the pages beyond its end. */
    enum { PIECE = 256 };
    char path[PATH_MAX + 1] = {0};
    for (size_t size = 0, got = 1; got && strlen(path) == size && size + PIECE <= PATH_MAX; size += got)
        got =
            blocked_thread_read_memory(thread, address + size, path + size, PIECE - (address + size) % PIECE);
    set_object(object, WAIT_FILE, path);
}

static void describe_file_lock(struct wait_object *object, const struct blocked_thread *thread,
                               int descriptor)
{
    object->wait.kind = WAIT_FILE_LOCK;
    blocked_thread_read_descriptor(thread, descriptor, &object->text);
}

static int32_t plausible_tid(uint32_t number)
{
    return number <= LARGEST_TID ? (int32_t)number : 0;
}

/*
 * Any futex can have the value FUTEX_CONTENDED by chance. So the futex counts as a mutex only if the owner
 * field after it holds the tid of a thread of this process, or if the futex has just been released.
 */
static void describe_possible_mutex(struct caught_wait *wait, const struct blocked_thread *thread)
{
    struct {
        uint32_t futex, recursions, owner;
    } mutex = {.futex = FUTEX_CONTENDED};
    blocked_thread_read_memory(thread, wait->futex_address, &mutex, sizeof mutex);
    if (plausible_tid(mutex.owner) && blocked_thread_has_sibling(thread, (int)mutex.owner))
        wait->other_tid = (int32_t)mutex.owner;
    if (wait->other_tid || mutex.futex < FUTEX_CONTENDED)
        wait->kind = WAIT_LOCK;
}

/*
 * While a writer holds glibc's rwlock, other threads wait with the value WRITER_HAS_WAITERS on the word at
 * offset 8 or 12. The member __cur_writer is 16 bytes after the first of these words. In a mutex, __owner is
 * 8 bytes after the futex.
 */
enum { WRITER_HAS_WAITERS = 3, OFFSET_OF_WRITER = 16, OFFSET_OF_OWNER = 8 };

/*
 * Notes the owner that the futex would have if it belonged to a rwlock, or to a mutex that is being locked
 * with a timeout. Only the stack shows whether it does, so that is decided when the recording is read.
 */
static void read_possible_owner(struct caught_wait *wait, const struct blocked_thread *thread,
                                uint64_t address)
{
    uint32_t owner = 0;
    blocked_thread_read_memory(thread, address, &owner, sizeof owner);
    if (plausible_tid(owner) && blocked_thread_has_sibling(thread, (int)owner))
        wait->other_tid = (int32_t)owner;
}

static void describe_futex(struct wait_object *object, const struct blocked_thread *thread,
                           const uint64_t *arguments)
{
    struct caught_wait *wait = &object->wait;
    wait->kind = WAIT_FUTEX;
    wait->futex_address = arguments[0];
    wait->futex_operation = (uint32_t)arguments[1];
    wait->futex_value = (uint32_t)arguments[2];
    uint32_t command = wait->futex_operation & (uint32_t)FUTEX_CMD_MASK, word = 0;
    if (command == FUTEX_LOCK_PI || command == OPERATION_LOCK_PI2) {
        blocked_thread_read_memory(thread, wait->futex_address, &word, sizeof word);
        wait->kind = WAIT_LOCK;
        wait->other_tid = plausible_tid(word & FUTEX_TID_MASK);
    } else if (command == FUTEX_WAIT && wait->futex_value == FUTEX_CONTENDED) {
        describe_possible_mutex(wait, thread);
    } else if (command == FUTEX_WAIT_BITSET && wait->futex_value == FUTEX_CONTENDED) {
        read_possible_owner(wait, thread, wait->futex_address + OFFSET_OF_OWNER);
    } else if (command == FUTEX_WAIT_BITSET && wait->futex_value == WRITER_HAS_WAITERS) {
        read_possible_owner(wait, thread, wait->futex_address / 8 * 8 + OFFSET_OF_WRITER);
    } else if (wait->futex_value & FUTEX_WAITERS && plausible_tid(wait->futex_value & FUTEX_TID_MASK) &&
               blocked_thread_has_sibling(thread, (int)(wait->futex_value & FUTEX_TID_MASK))) {
        /* The futex of a robust mutex holds its owner. */
        wait->other_tid = (int32_t)(wait->futex_value & FUTEX_TID_MASK);
    } else if (!(wait->futex_operation & FUTEX_PRIVATE_FLAG) && plausible_tid(wait->futex_value) &&
               blocked_thread_has_sibling(thread, (int)wait->futex_value)) {
        /*
         * This is a join. When a thread exits, the kernel clears the word that holds its tid, and wakes that
         * word as a shared futex.
         */
        wait->kind = WAIT_THREAD;
        wait->other_tid = (int32_t)wait->futex_value;
    }
}

static void describe_poll(struct wait_object *object, const struct blocked_thread *thread,
                          const struct blocked_call *call)
{
    struct pollfd only;
    uint32_t count = (uint32_t)call->arguments[1];
    /* arm64 has no pause call, and uses ppoll without descriptors or a timeout. */
    if (!count)
        set_object(object, call->number == SYS_ppoll && !call->arguments[2] ? WAIT_SIGNAL : WAIT_TIMER, "");
    else if (count == 1 &&
             blocked_thread_read_memory(thread, call->arguments[0], &only, sizeof only) == sizeof only)
        describe_descriptor(object, thread, only.fd);
    else
        set_object(object, WAIT_POLL, "");
}

static void describe_select(struct wait_object *object, const struct blocked_thread *thread,
                            const uint64_t *arguments)
{
    enum { FIRST_SET = 1, SETS = 3 };
    size_t limit = (uint32_t)arguments[0], found = 0;
    int last = -1;
    for (size_t i = FIRST_SET; limit && limit <= FD_SETSIZE && i < FIRST_SET + SETS; i++) {
        fd_set set = {0};
        if (arguments[i])
            blocked_thread_read_memory(thread, arguments[i], &set, round_up(limit, CHAR_BIT) / CHAR_BIT);
        for (int descriptor = 0; descriptor < (int)limit; descriptor++) {
            found += FD_ISSET(descriptor, &set) && descriptor != last;
            last = FD_ISSET(descriptor, &set) ? descriptor : last;
        }
    }
    if (found == 1)
        describe_descriptor(object, thread, last);
    else if (found || limit > FD_SETSIZE)
        set_object(object, WAIT_POLL, "select");
    else
        set_object(object, WAIT_TIMER, "");
}

void wait_object_from_call(struct wait_object *object, const struct blocked_thread *thread,
                           const struct blocked_call *call)
{
    const uint64_t *arguments = call->arguments;
    if (call->number == NO_SYSTEM_CALL)
        return set_object(object, WAIT_PAGE_FAULT, "");
    bool is_listed = !call->is_32_bit && (uint64_t)call->number < COUNT_OF(meanings);
    struct call_meaning meaning = is_listed ? meanings[call->number] : (struct call_meaning){0};
    bool sets_lock = (int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW;
    switch (meaning.form) {
    case FORM_FIXED:
        return set_object(object, meaning.kind, meaning.text);
    case FORM_DESCRIPTOR:
        return describe_descriptor(object, thread, (int)arguments[meaning.argument]);
    case FORM_PATH:
        return describe_path(object, thread, arguments[meaning.argument]);
    case FORM_FCNTL:
        return (sets_lock ? describe_file_lock : describe_descriptor)(object, thread, (int)arguments[0]);
    case FORM_FILE_LOCK:
        return describe_file_lock(object, thread, (int)arguments[0]);
    case FORM_FUTEX:
        return describe_futex(object, thread, arguments);
    case FORM_POLL:
        return describe_poll(object, thread, call);
    case FORM_SELECT:
        return describe_select(object, thread, arguments);
    default:
        return wait_object_from_kernel_function(object, thread);
    }
}
