#include "kernel/ftrace/tracing.h"

#include "base/file.h"
#include "base/text.h"

#include <fnmatch.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <tracefs.h>
#include <unistd.h>

/* A mount that is attached nowhere ends with this process, and so leaves the machine as it was. */
static char *mount_privately(void)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return NULL;
    int mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    return mount < 0 ? NULL : text_format("/proc/self/fd/%d", mount);
}

static const char *find_directory(void)
{
    static const char *directory, *mounted;
    /*
     * The result is cached, because a second call makes libtracefs leak memory if this user cannot read
     * tracefs.
     */
    if (directory)
        return directory;
    tracefs_set_loglevel(TEP_LOG_NONE);
    if (tracefs_tracing_dir_is_mounted(false, &mounted) != 1) {
        AUTO_FREE char *private = mount_privately();
        if (private)
            tracefs_set_tracing_dir(private);
    }
    return directory = tracefs_tracing_dir();
}

const char *tracing_directory(struct error *error)
{
    const char *directory = find_directory();
    AUTO_FREE char *events = directory ? text_format("%s/events", directory) : NULL;
    if (events && access(events, R_OK | X_OK) == 0)
        return directory;
    if (geteuid() == 0) {
        error_set(error, "this kernel offers no tracefs, or it cannot be mounted here");
        error_set_remedy(error,
                         "It needs CONFIG_FTRACE; in a container, bind /sys/kernel/tracing from the host.");
    } else {
        error_set(error, "no permission to read tracefs (%s)", directory ?: "/sys/kernel/tracing");
        error_set_remedy(error, "Tracepoints and tracers need root: run this with sudo.");
    }
    return NULL;
}

char *tracing_event_text(const char *tracepoint, const char *file)
{
    const char *directory = tracing_directory(&(struct error){0}), *colon = strchr(tracepoint, ':');
    AUTO_OUTPUT struct output text = {0};
    if (!directory || !colon)
        return NULL;
    AUTO_FREE char *path = text_format("%s/events/%.*s/%s/%s", directory, (int)(colon - tracepoint),
                                       tracepoint, colon + 1, file);
    return file_read(path, &text) ? text_copy(output_string(&text)) : NULL;
}

int64_t tracing_event_id(const char *tracepoint)
{
    AUTO_FREE char *id = tracing_event_text(tracepoint, "id");
    return id ? strtoll(id, NULL, 10) : -1;
}

bool tracing_list(const char *system_pattern, const char *name_pattern, text_list *names, struct error *error)
{
    const char *directory = tracing_directory(error);
    CLEANUP(text_list_free) text_list systems = {0};
    if (!directory)
        return false;
    directory_list(&systems, "%s/events", directory);
    vector_each(system, &systems) {
        CLEANUP(text_list_free) text_list events = {0};
        if (fnmatch(system_pattern, *system, 0) == 0)
            directory_list(&events, "%s/events/%s", directory, *system);
        vector_each(event, &events)
            if (!text_equal(*event, "enable") && !text_equal(*event, "filter") &&
                fnmatch(name_pattern, *event, 0) == 0)
                vector_push(names, text_format("%s:%s", *system, *event));
    }
    return true;
}
