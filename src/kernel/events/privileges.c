#include "kernel/events/privileges.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel gives the first namespaces these fixed inode numbers (PROC_USER_INIT_INO, PROC_PID_INIT_INO). */
#define FIRST_USER_NAMESPACE 0xEFFFFFFDU
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

bool privileges_are_namespaced(void)
{
    struct stat status;
    return stat("/proc/self/ns/user", &status) == 0 && status.st_ino != FIRST_USER_NAMESPACE;
}

bool privileges_see_all_pids(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == FIRST_PID_NAMESPACE;
}

bool privileges_include(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability) && !privileges_are_namespaced();
}

bool privileges_allow_monitoring(void)
{
    return privileges_include(CAP_PERFMON) || privileges_include(CAP_SYS_ADMIN);
}
