#include "analysis/waits/wait_kinds.h"

#include "analysis/waits/wait_site.h"
#include "base/text.h"

/*
 * A lock that a program implements itself is recognised by name, in this many of the program's innermost
 * functions. The value was chosen by judgement, not measured.
 */
enum { CALLERS_SEARCHED_FOR_LOCK = 5 };

/* A rule that recognises a kind of wait by the kernel and library functions on its stack. */
struct sign {
    const char *parts; /* Substrings of function names, separated by spaces. */
    enum wait_kind kind;
    enum wait_purpose purpose;
    const char *detailed_kind; /* The text to show, or NULL to use wait_kind_name. */
};

/* The first that matches wins. For example, a page fault can wait for a disk, and a join is a futex wait. */
static const struct sign signs[] = {
    {.parts = "handle_mm_fault page_fault do_mem_abort", .kind = WAIT_PAGE_FAULT, .purpose = PURPOSE_HELD_UP},
    {.parts = "do_signal_stop ptrace_stop", .kind = WAIT_STOPPED, .purpose = PURPOSE_HELD_UP},
    {.parts = "pthread_join pthread_clockjoin pthread_timedjoin thread::join",
     .kind = WAIT_THREAD,
     .purpose = PURPOSE_FOR_WORK},
    {.parts = "lll_lock_wait lll_clocklock_wait mutex_cond_lock pthread_mutex_ pthread_rwlock_ "
              "::lock_contended ::read_contended ::write_contended futex_lock_pi",
     .kind = WAIT_LOCK,
     .purpose = PURPOSE_HELD_UP},
    {.parts = "pthread_cond_ condition_variable Condvar",
     .kind = WAIT_FUTEX,
     .purpose = PURPOSE_FOR_WORK,
     .detailed_kind = "futex (condition variable)"},
    {.parts = "_sem_wait sem_timedwait sem_clockwait",
     .kind = WAIT_FUTEX,
     .purpose = PURPOSE_FOR_WORK,
     .detailed_kind = "futex (semaphore)"},
    {.parts = "pthread_barrier_",
     .kind = WAIT_FUTEX,
     .purpose = PURPOSE_AMBIGUOUS,
     .detailed_kind = "futex (barrier)"},
    {.parts = "futex", .kind = WAIT_FUTEX, .purpose = PURPOSE_FOR_WORK},
    {.parts = "nanosleep", .kind = WAIT_TIMER, .purpose = PURPOSE_AMBIGUOUS},
    {.parts = "do_wait wait_for_vfork_done waitpid wait4 waitid",
     .kind = WAIT_CHILD,
     .purpose = PURPOSE_FOR_WORK},
    {.parts = "sigtimedwait sigsuspend sigwait sys_pause libc_pause",
     .kind = WAIT_SIGNAL,
     .purpose = PURPOSE_FOR_WORK},
    {.parts = "flock fcntl_setlk", .kind = WAIT_FILE_LOCK, .purpose = PURPOSE_HELD_UP},
    {.parts = "pipe_read pipe_write pipe_wait fifo_open", .kind = WAIT_PIPE, .purpose = PURPOSE_AMBIGUOUS},
    {.parts = "accept", .kind = WAIT_SOCKET, .purpose = PURPOSE_FOR_WORK},
    {.parts = "recv sendmsg sendto sock_read_iter sock_write_iter connect",
     .kind = WAIT_SOCKET,
     .purpose = PURPOSE_AMBIGUOUS},
    {.parts = "ep_poll epoll_ sys_poll sys_ppoll __poll ppoll do_select __select pselect io_cqring_wait",
     .kind = WAIT_POLL,
     .purpose = PURPOSE_POLLING},
    {.parts = "fsync fdatasync io_schedule filemap_ submit_bio_wait",
     .kind = WAIT_FILE,
     .purpose = PURPOSE_HELD_UP},
};

static bool contains_any(const char *name, const char *parts)
{
    for (size_t length = strlen(name); *parts;) {
        size_t size = strcspn(parts, " ");
        if (memmem(name, length, parts, size))
            return true;
        parts += size + (parts[size] == ' ');
    }
    return false;
}

/* The stack may only add detail to the kind that the recorder has read from the kernel. */
static bool may_describe(const struct sign *sign, enum wait_kind recorded)
{
    return recorded == WAIT_UNKNOWN || recorded == sign->kind ||
           (recorded == WAIT_FUTEX && (sign->kind == WAIT_LOCK || sign->kind == WAIT_THREAD));
}

/* Finds the best rule for the innermost kernel and library frames, and moves `node` to their caller. */
static const struct sign *find_sign(const struct profile *stacks, uint32_t *node, enum wait_kind recorded)
{
    const struct sign *end = signs + COUNT_OF(signs), *best = end;
    for (; !profile_is_top(stacks, *node); *node = stacks->tree.nodes.items[*node].parent) {
        const struct frame *frame = profile_frame_of(stacks, *node);
        if (!frame_is_wait_wrapper(frame))
            break;
        for (const struct sign *sign = signs; sign < best; sign++)
            if (may_describe(sign, recorded) && contains_any(frame->name, sign->parts))
                best = sign;
    }
    return best == end ? NULL : best;
}

/* Matches "LWLockAcquire" and "take_lock", but not "clock" or "read_block". */
static bool names_lock(const char *name)
{
    /* Java and Python use these for every kind of wait, so they do not indicate a lock. */
    if (contains_any(name,
                     "LockSupport PyThread_acquire_lock lock_PyThread acquire_timed _wait_for_tstate_lock"))
        return false;
    return text_after(name, "lock") || contains_any(name, "Lock _lock :lock mutex Mutex");
}

static bool is_below_lock(const struct profile *stacks, uint32_t node)
{
    for (int i = 0; i < CALLERS_SEARCHED_FOR_LOCK && !profile_is_top(stacks, node); i++) {
        if (names_lock(profile_frame_of(stacks, node)->name))
            return true;
        node = stacks->tree.nodes.items[node].parent;
    }
    return false;
}

static bool is_kernel_thread(const struct profile *stacks, uint32_t node)
{
    for (; !profile_is_top(stacks, node); node = stacks->tree.nodes.items[node].parent)
        if (profile_frame_of(stacks, node)->kernel &&
            text_equal(profile_frame_of(stacks, node)->name, "kthread"))
            return true;
    return false;
}

/* Reading a terminal, an eventfd or the like is not a disk access. */
static bool is_storage(const char *path)
{
    return !path || (*path == '/' && !text_after(path, "/dev/tty") && !text_after(path, "/dev/pt") &&
                     !text_after(path, "/dev/input/") && !text_equal(path, "/dev/kmsg"));
}

static enum wait_purpose purpose_of(struct wait_facts facts)
{
    switch (facts.kind) {
    case WAIT_FILE:
        return is_storage(facts.object) ? PURPOSE_HELD_UP : PURPOSE_AMBIGUOUS;
    case WAIT_PAGE_FAULT:
    case WAIT_LOCK:
    case WAIT_FILE_LOCK:
    case WAIT_STOPPED:
        return PURPOSE_HELD_UP;
    case WAIT_SOCKET:
    case WAIT_PIPE:
    case WAIT_TIMER:
        return PURPOSE_AMBIGUOUS;
    case WAIT_POLL:
        return PURPOSE_POLLING;
    case WAIT_UNKNOWN:
        return facts.is_uninterruptible ? PURPOSE_HELD_UP : PURPOSE_UNKNOWN;
    default:
        return PURPOSE_FOR_WORK;
    }
}

struct wait_description wait_describe(const struct profile *stacks, uint32_t leaf, struct wait_facts facts)
{
    uint32_t caller = leaf;
    const struct sign *sign = find_sign(stacks, &caller, facts.kind);
    enum wait_kind kind = sign ? sign->kind : facts.kind;
    struct wait_description description = {.kind = wait_kind_name(kind), .purpose = purpose_of(facts)};
    if (sign) {
        description.kind = sign->detailed_kind ?: description.kind;
        description.purpose = sign->purpose;
        description.hides_address = sign->detailed_kind || kind == WAIT_THREAD;
    } else if (kind == WAIT_UNKNOWN && !facts.object) {
        description.kind = facts.is_uninterruptible ? "uninterruptible" : NULL;
    }
    if (!facts.is_uninterruptible && is_kernel_thread(stacks, leaf))
        description.purpose = PURPOSE_FOR_WORK;
    /* A condition variable is a wait for work even inside a function that has taken a lock. */
    bool is_condition = sign && strstr(sign->parts, "pthread_cond_");
    bool can_implement_lock = kind == WAIT_FUTEX || kind == WAIT_POLL || kind == WAIT_TIMER;
    if (can_implement_lock && !is_condition && is_below_lock(stacks, caller))
        description.purpose = PURPOSE_HELD_UP;
    return description;
}
