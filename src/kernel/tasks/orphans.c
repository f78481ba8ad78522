#include "kernel/tasks/orphans.h"

#include "base/clock.h"
#include "kernel/events/privileges.h"
#include "kernel/proc.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void orphans_adopt(struct orphans *orphans)
{
    if (kernel_setting("yama/ptrace_scope", 0) != 1 || privileges_include(CAP_SYS_PTRACE))
        return;
    proc_list_children(getpid(), &orphans->own_children);
    /* Without that list, which a kernel may lack, the orphans could not be found to be reaped. */
    orphans->are_adopted = orphans->own_children.count && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

/* The kernel's list of children can skip one while it changes, so the signal alone is not enough. */
void orphans_reap(struct orphans *orphans, bool was_signalled)
{
    if (!orphans->are_adopted || (!was_signalled && clock_now() < orphans->reaped_at + SECOND))
        return;
    orphans->reaped_at = clock_now();
    AUTO_VECTOR int_vector children = {0};
    proc_list_children(getpid(), &children);
    vector_each(child, &children)
        if (!int_vector_has(&orphans->own_children, *child))
            waitpid(*child, NULL, WNOHANG);
}

void orphans_free(struct orphans *orphans)
{
    if (orphans->are_adopted)
        prctl(PR_SET_CHILD_SUBREAPER, 0);
    vector_free(&orphans->own_children);
}
