#include "live/session/running_tasks.h"
#include "live/runtimes/moved_code.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/proc.h"
#include "live/this_system.h"
#include "model/names/kernel_symbols.h"

#include <sys/mman.h>

/* The kernel's text is smaller than this on every architecture. Modules in this range are mapped over it. */
#define KERNEL_EXTENT (512ULL << 20)

struct mapping_context {
    const struct record_maker *maker;
    int pid;
    struct moved_code moved_code;
};

static void describe_mapping(void *argument, const struct proc_mapping *mapping)
{
    struct mapping_context *context = argument;
    moved_code_note_mapping(&context->moved_code, mapping);
    bool is_module = context->pid == NO_TASK, is_code = is_module || mapping->protection & PROT_EXEC;
    if ((!is_code && !context->maker->with_data) || text_equal(mapping->path, "[vsyscall]"))
        return;
    struct side_band record = {
        .type = is_module ? PERF_RECORD_MMAP : PERF_RECORD_MMAP2,
        .misc = is_module ? PERF_RECORD_MISC_KERNEL
                          : PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA),
        .pid = context->pid,
        .tid = is_module ? 0 : context->pid,
        .time = context->maker->time,
        .text = *mapping->path ? mapping->path : "//anon",
        .mmap = {.start = mapping->start,
                 .size = mapping->end - mapping->start,
                 .offset = mapping->offset,
                 .inode = {.major = mapping->major, .minor = mapping->minor, .number = mapping->inode},
                 .protection = mapping->protection,
                 .flags = mapping->flags},
    };
    if (!is_module)
        moved_code_identify(&context->moved_code, &record);
    context->maker->take(context->maker->context, &record);
}

void running_kernel_describe(const struct record_maker *maker)
{
    const char *anchor = "_text";
    uint64_t start = running_kernel_anchor(&this_system, anchor);
    if (!start)
        start = running_kernel_anchor(&this_system, anchor = "_stext");
    AUTO_FREE char *name = text_format(KERNEL_NAME "%s", anchor);
    struct side_band record = {.type = PERF_RECORD_MMAP2,
                               .misc = PERF_RECORD_MISC_KERNEL,
                               .pid = NO_TASK,
                               .time = maker->time,
                               .text = name,
                               .mmap = {.start = start,
                                        .size = start ? KERNEL_EXTENT : 0,
                                        .offset = start,
                                        .build_id = running_kernel_build_id(&this_system),
                                        .protection = PROT_READ | PROT_EXEC}};
    maker->take(maker->context, &record);
    proc_visit_modules(describe_mapping, &(struct mapping_context){.maker = maker, .pid = NO_TASK});
}

static void describe_name(const struct record_maker *maker, int pid, int tid, const char *name)
{
    /* No record holds a longer name than this, though /proc shows longer ones for kernel threads. */
    AUTO_FREE char *shortened = text_format("%.15s", name);
    struct side_band record = {
        .type = PERF_RECORD_COMM, .pid = pid, .tid = tid, .time = maker->time, .text = shortened};
    maker->take(maker->context, &record);
}

void running_command_describe(const struct record_maker *maker, int pid, const char *program)
{
    describe_name(maker, pid, pid, basename(program));
}

void running_process_describe(const struct record_maker *maker, int pid)
{
    AUTO_VECTOR int_vector tids = {0};
    proc_list_threads(pid, &tids);
    vector_each(tid, &tids) {
        AUTO_FREE char *name = file_text("/proc/%d/task/%d/comm", pid, *tid);
        if (name)
            describe_name(maker, pid, *tid, name);
    }
    /* A main thread that has exited shows no mappings, but the others do. */
    AUTO_FREE char *sizes = tids.count > 1 ? file_text("/proc/%d/statm", pid) : NULL;
    int source = sizes && *sizes == '0' ? *vector_last(&tids) : pid;
    struct mapping_context context = {.maker = maker, .pid = pid, .moved_code.pid = source};
    proc_visit_mappings(source, describe_mapping, &context);
    moved_code_free(&context.moved_code);
}

void running_target_describe(const struct record_maker *maker, const struct target *target)
{
    AUTO_VECTOR int_vector pids = {0};
    if (target->system_wide)
        proc_list_processes(&pids);
    vector_each(thread, &target->threads)
        if (!target->system_wide && !int_vector_has(&pids, thread->pid))
            vector_push(&pids, thread->pid);
    vector_each(pid, &pids)
        running_process_describe(maker, *pid);
}
