/* The capabilities of this process, as the perf events subsystem judges them. The user id does not count. */
#pragma once

#include <stdbool.h>

/* Whether this is a user namespace other than the first, as in a rootless container. */
bool privileges_are_namespaced(void);
/* Whether this is the first pid namespace, whose ids are those that tracepoints give. */
bool privileges_see_all_pids(void);
/* Whether a capability such as CAP_IPC_LOCK is effective. One held only inside a user namespace is not. */
bool privileges_include(int capability);
/* Whether this process has CAP_PERFMON, or CAP_SYS_ADMIN, which implies it. */
bool privileges_allow_monitoring(void);
