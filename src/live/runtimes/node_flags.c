#include "live/runtimes/node_flags.h"

#include "kernel/name_sources.h"
#include "kernel/tasks/inheritance.h"
#include "model/runtimes/jit.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_node_command(const char *path)
{
    const char *name = text_base_name(path);
    return text_equal(name, "node") || text_equal(name, "nodejs") || text_equal(name, "npm") ||
           text_equal(name, "npx");
}

/* This covers --perf-prof and --perf-basic-prof, which node also accepts with underscores. */
static bool asks_for_map(const char *text)
{
    return fnmatch("*--perf[-_]*prof*", text, 0) == 0;
}

void node_flags_add(struct node_flags *flags, char *const *command, text_list *notes)
{
    if (!command || !*command || !is_node_command(*command))
        return;
    const char *given = getenv("NODE_OPTIONS") ?: "";
    bool has_own_map = asks_for_map(given);
    for (char *const *argument = command; *argument; argument++)
        has_own_map |= asks_for_map(*argument);
    /* A map that the user asked for is the user's to keep. And node aborts if it cannot create its map. */
    if (has_own_map || access("/tmp", W_OK) != 0)
        return;
    AUTO_FREE char *options = text_format("%s%s%s", given, *given ? " " : "", NODE_MAP_FLAGS);
    inheritance_set_variable("NODE_OPTIONS", options);
    flags->are_added = true;
    vector_push(notes, text_copy("Adding " NODE_MAP_FLAGS " to NODE_OPTIONS, to name JavaScript functions. "
                                 "--no-node-flags turns this off."));
}

static char *map_path(int pid)
{
    return text_format("/tmp/perf-%d.map", pid);
}

/*
 * node opens its map some milliseconds after its exec, and does not change the mode if the file exists by
 * then. So the file is created here first, with a private mode. If node has already created the file, the
 * mode is changed instead.
 */
static bool make_private_map(int pid)
{
    int inner_pid = pid;
    uid_t owner = geteuid();
    process_identity(pid, &inner_pid, &owner);
    if (inner_pid != pid)
        return false;
    AUTO_FREE char *path = map_path(pid);
    AUTO_CLOSE int created = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (created >= 0) {
        /* A process of another user could not open a file of ours, and would abort. */
        bool is_usable = fchown(created, owner, (gid_t)-1) == 0;
        if (!is_usable)
            unlink(path);
        return is_usable;
    }
    struct stat status;
    AUTO_CLOSE int existing = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return existing >= 0 && fstat(existing, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_nlink == 1 && status.st_uid == owner && fchmod(existing, S_IRUSR | S_IWUSR) == 0;
}

void node_flags_follow(struct node_flags *flags, const struct side_band *record)
{
    if (flags->are_added && record->type == PERF_RECORD_MMAP2 &&
        jit_runtime_is_node(text_base_name(record->text)) &&
        !map_get(&flags->pids, (uint32_t)record->pid, 0) && make_private_map(record->pid))
        map_put(&flags->pids, (uint32_t)record->pid, 0)->value = 1;
}

void node_flags_close(struct node_flags *flags)
{
    map_each(entry, &flags->pids) {
        AUTO_FREE char *path = map_path((int)entry->first);
        unlink(path);
    }
    map_free(&flags->pids);
}
