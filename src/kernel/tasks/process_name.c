#include "kernel/tasks/process_name.h"

#include "base/file.h"

#include <errno.h>
#include <sys/prctl.h>

void process_rename(const char *name)
{
    AUTO_OUTPUT struct output command_line = {0};
    prctl(PR_SET_NAME, name);
    if (file_read("/proc/self/cmdline", &command_line) && command_line.size)
        strncpy(program_invocation_name, name, command_line.size - 1);
}
