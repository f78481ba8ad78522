#include "kernel/tasks/target.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/proc.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

bool target_options_name_anything(const struct target_options *options)
{
    return options->pids.count || options->tids.count || options->cpus.count || options->all_cpus ||
           options->user || options->cgroup;
}

static bool names_tasks(const struct target_options *options)
{
    return options->pids.count || options->tids.count || options->user;
}

bool target_options_are_system_wide(const struct target_options *options)
{
    return target_options_name_anything(options) && !names_tasks(options) &&
           !target_options_cover_all_threads(options);
}

bool target_options_cover_all_threads(const struct target_options *options)
{
    return options->all_cpus && options->by_thread && !options->cgroup;
}

void target_options_free(struct target_options *options)
{
    vector_free(&options->pids);
    vector_free(&options->tids);
    vector_free(&options->cpus);
}

static bool choose_cpus(struct target *target, const int_vector *chosen, struct error *error)
{
    AUTO_VECTOR int_vector online = {0};
    proc_online_cpus(&online);
    vector_each(cpu, chosen) {
        AUTO_FREE char *list =
            int_vector_has(&online, *cpu) ? NULL : file_text("/sys/devices/system/cpu/online");
        if (list)
            return FAIL(error, "CPU %d is offline or does not exist: the online CPUs are %s", *cpu, list);
    }
    vector_each(cpu, &online)
        if (!chosen->count || int_vector_has(chosen, *cpu))
            vector_push(&target->cpus, *cpu);
    target->cpus_chosen = target->cpus.count < online.count;
    return true;
}

static void add_thread(struct target *target, int pid, int tid)
{
    vector_each(thread, &target->threads)
        if (thread->tid == tid)
            return;
    vector_push(&target->threads, (struct target_thread){.pid = pid, .tid = tid});
}

static bool add_process(struct target *target, int pid)
{
    AUTO_VECTOR int_vector tids = {0};
    pid = (int)proc_status_number(pid, "Tgid");
    proc_list_threads(pid, &tids);
    vector_each(tid, &tids)
        add_thread(target, pid, *tid);
    return tids.count;
}

enum { ANY_USER = -1 };

static void add_processes_of(struct target *target, int64_t uid)
{
    AUTO_VECTOR int_vector pids = {0};
    proc_list_processes(&pids);
    vector_each(pid, &pids)
        if (*pid != getpid() && (uid == ANY_USER || proc_status_number(*pid, "Uid") == uid))
            add_process(target, *pid);
}

static bool add_user(struct target *target, const char *user, struct error *error)
{
    uint64_t uid;
    if (!text_to_number(user, &uid)) {
        FILE *users = fopen("/etc/passwd", "re");
        const struct passwd *entry = NULL;
        while (users && (entry = fgetpwent(users)) && !text_equal(entry->pw_name, user))
            continue;
        if (users)
            fclose(users);
        if (!entry)
            return FAIL(error, "there is no user \"%s\" in /etc/passwd; a numeric id works too", user);
        uid = entry->pw_uid;
    }
    add_processes_of(target, (int64_t)uid);
    return target->threads.count || FAIL(error, "the user %s has no processes", user);
}

static bool open_cgroup(struct target *target, const char *name, struct error *error)
{
    static const char *const mounts[] = {"/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified",
                                         "/sys/fs/cgroup"};
    if (strchr(name, ','))
        return FAIL_USAGE(error, "-G takes one cgroup, which holds for all events");
    for (size_t i = 0; i < COUNT_OF(mounts); i++) {
        AUTO_FREE char *path = text_format("%s/%s", mounts[i], text_after(name, mounts[i]) ?: name);
        if ((target->cgroup = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0)
            return true;
    }
    return FAIL(error, "there is no cgroup \"%s\" below /sys/fs/cgroup", name);
}

static bool add_tasks(struct target *target, const struct target_options *options, struct error *error)
{
    vector_each(pid, &options->pids)
        if (!add_process(target, *pid))
            return FAIL(error, "there is no process %d", *pid);
    vector_each(tid, &options->tids) {
        int pid = (int)proc_status_number(*tid, "Tgid");
        if (pid < 0)
            return FAIL(error, "there is no thread %d", *tid);
        add_thread(target, pid, *tid);
    }
    return !options->user || add_user(target, options->user, error);
}

bool target_resolve(struct target *target, const struct target_options *options, int workload,
                    struct error *error)
{
    *target = (struct target){.cgroup = -1};
    if (names_tasks(options) && (options->all_cpus || options->cgroup))
        return FAIL_USAGE(error,
                          "-a and -G measure whole CPUs, so they cannot be combined with -p, -t or -u");
    if (!choose_cpus(target, &options->cpus, error) || !add_tasks(target, options, error) ||
        (options->cgroup && !open_cgroup(target, options->cgroup, error)))
        return false;
    if (target_options_cover_all_threads(options))
        add_processes_of(target, ANY_USER);
    target->is_command = workload && !target_options_name_anything(options);
    target->has_whole_processes = !options->tids.count;
    target->system_wide =
        target_options_are_system_wide(options) || (!workload && !target_options_name_anything(options));
    /* As in perf, -t means those threads and no others. */
    target->inherit =
        !target->system_wide && !options->no_inherit && (!options->tids.count || options->pids.count);
    if (target->system_wide || target->is_command)
        add_thread(target, target->is_command ? workload : -1, target->is_command ? workload : -1);
    return true;
}

void target_free(struct target *target)
{
    vector_free(&target->threads);
    vector_free(&target->cpus);
    if (target->cgroup > 0)
        descriptor_close(&target->cgroup);
}

bool target_lives(const struct target *target)
{
    vector_each(thread, &target->threads)
        if (target->system_wide || proc_thread_lives(thread->tid) ||
            (target->inherit && proc_thread_lives(thread->pid)))
            return true;
    return false;
}

void target_list_processes(const struct target *target, int_vector *pids)
{
    vector_each(thread, &target->threads)
        if (!pids->count || *vector_last(pids) != thread->pid)
            vector_push(pids, thread->pid);
}

bool target_follows_all_children(const struct target *target)
{
    if (!target->inherit || target->is_command)
        return target->inherit;
    AUTO_VECTOR int_vector pids = {0};
    AUTO_VECTOR int_vector children = {0};
    target_list_processes(target, &pids);
    vector_each(pid, &pids)
        if (!proc_list_children_quickly(*pid, &children))
            return false;
    return !children.count;
}
