#include "analysis/waits/wait_site.h"

#include "base/text.h"

static bool begins_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_after(text, prefixes[i]))
            return true;
    return false;
}

bool frame_is_wait_wrapper(const struct frame *frame)
{
    static const char *const libraries[] = {"libc.so",   "libc-2.", "libpthread", "librt.so",  "librt-2.",
                                            "ld-linux",  "ld-2.",   "ld-musl",    "libstdc++", "libc++",
                                            "libgcc_s.", "libstd-", "[vdso]",     "libaio.so", "liburing.so"};
    /* C and C++ reserve names with two underscores for the implementation. The last three are Go's. */
    static const char *const prefixes[] = {
        "__",      "_IO_",    "_M_invoke", "pthread_",     "std::",    "<std::",   "core::",
        "<core::", "alloc::", "<alloc::",  "<&dyn core::", "runtime.", "syscall.", "runtime/internal/"};
    /* A statically linked program has these in its own file. */
    static const char system_calls[] =
        "syscall read write readv writev pread pwrite pread64 pwrite64 recv recvfrom recvmsg send sendto "
        "sendmsg accept accept4 connect poll ppoll select pselect epoll_wait epoll_pwait nanosleep "
        "clock_nanosleep usleep sleep pause wait waitpid wait4 waitid fsync fdatasync flock sem_wait "
        "sem_timedwait sigwait sigtimedwait sigsuspend futex_wait";
    if (frame->is_interpreted)
        return false;
    return frame->kernel || begins_with_any(frame->dso, libraries, COUNT_OF(libraries)) ||
           begins_with_any(frame->name, prefixes, COUNT_OF(prefixes)) ||
           text_has_word(system_calls, frame->name);
}

bool frame_is_cancellation_helper(const struct frame *frame)
{
    return text_after(frame->name, "__syscall_cancel") ||
           text_after(frame->name, "__internal_syscall_cancel");
}

uint32_t wait_site_of(const struct profile *profile, uint32_t leaf)
{
    const struct node *nodes = profile->tree.nodes.items;
    uint32_t in_user_space = 0, informative = 0;
    for (uint32_t node = nodes[leaf].parent; !profile_is_top(profile, node); node = nodes[node].parent) {
        const struct frame *frame = profile_frame_of(profile, node);
        if (frame->is_cut)
            break;
        if (!frame_is_wait_wrapper(frame))
            return node;
        if (frame->kernel)
            continue;
        in_user_space = in_user_space ?: node;
        if (!informative && !frame->unnamed && !frame_is_cancellation_helper(frame))
            informative = node;
    }
    if (informative)
        return informative;
    return in_user_space ?: leaf;
}
