#include "live/record/command_lines.h"

#include "base/clock.h"
#include "kernel/proc.h"

/*
 * The kernel sets the arguments after the last record of an exec, so the first reading can find none. Few
 * programs end within RETRY_INTERVAL, and few execs take longer than LONGEST_EXEC. Both were chosen by
 * judgement, not measured.
 */
#define RETRY_INTERVAL MILLISECOND
#define LONGEST_EXEC (5 * SECOND)

struct image_arguments {
    uint64_t executed_at; /* 0 if the process has only forked. */
    uint64_t read_at;     /* When the reading was complete. */
    struct output text;
    bool is_unread;
};

static struct image_arguments *member_of(const struct command_lines *lines, int32_t pid)
{
    return map_get_pointer(&lines->family, (uint32_t)pid, 0);
}

static void add_member(struct command_lines *lines, int32_t pid)
{
    map_put(&lines->family, (uint32_t)pid, 0)->pointer = NEW(struct image_arguments);
}

void command_lines_begin(struct command_lines *lines, int32_t pid, char *const *command)
{
    lines->command_pid = pid;
    add_member(lines, pid);
    for (; *command; command++)
        output_terminated(&lines->command, *command);
}

static void report(const struct command_lines *lines, int32_t pid, const struct image_arguments *image,
                   uint64_t time)
{
    if (image->text.size)
        lines->take(lines->context,
                    &(struct side_band){
                        .type = PERF_RECORD_READ,
                        .pid = pid,
                        .tid = pid,
                        .time = time,
                        .arguments = {.time = image->executed_at, .text = output_contents(&image->text)}});
}

static void end_image(const struct command_lines *lines, int32_t pid, struct image_arguments *image,
                      uint64_t time)
{
    if (image->read_at < time)
        report(lines, pid, image, time);
    output_free(&image->text);
    *image = (struct image_arguments){0};
}

static void remove_member(struct command_lines *lines, int32_t pid, struct image_arguments *image,
                          uint64_t time)
{
    end_image(lines, pid, image, time);
    map_remove(&lines->family, (uint32_t)pid, 0);
    free(image);
}

static void begin_image(struct command_lines *lines, struct image_arguments *image,
                        const struct side_band *exec)
{
    end_image(lines, exec->pid, image, exec->time);
    image->executed_at = exec->time;
    if (exec->pid == lines->command_pid && lines->command.size) {
        SWAP(image->text, lines->command);
        return;
    }
    image->is_unread = true;
    vector_push(&lines->unread, exec->pid);
}

void command_lines_follow(struct command_lines *lines, const struct tasks *tasks,
                          const struct side_band *record)
{
    bool is_exec = record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
    bool is_new_process = record->type == PERF_RECORD_FORK && record->pid != record->other.pid;
    if (!is_exec && !is_new_process && record->type != PERF_RECORD_EXIT)
        return;
    struct image_arguments *image = member_of(lines, record->pid);
    if (is_new_process) {
        /*
         * The EXIT record of the previous process with this pid was lost, so it is unknown which process's
         * arguments were read.
         */
        if (image)
            remove_member(lines, record->pid, image, 0);
        if (member_of(lines, record->other.pid))
            add_member(lines, record->pid);
    } else if (image && is_exec) {
        begin_image(lines, image, record);
    } else if (image && !map_get(&tasks->living_threads, (uint32_t)record->pid, 0)) {
        remove_member(lines, record->pid, image, record->time);
    }
}

static enum loop_action read_unread(void *context, const struct run_wakeup *wakeup)
{
    struct command_lines *lines = context;
    size_t kept = 0;
    vector_each(pid, &lines->unread) {
        struct image_arguments *image = member_of(lines, *pid);
        if (!image || !image->is_unread)
            continue;
        bool exists = proc_read_arguments(*pid, &image->text);
        image->read_at = sampling_clock_now(lines->options);
        image->is_unread = exists && !image->text.size && image->read_at < image->executed_at + LONGEST_EXEC;
        if (image->is_unread)
            lines->unread.items[kept++] = *pid;
    }
    lines->unread.count = kept;
    return LOOP_CONTINUE;
}

static uint64_t longest_sleep(void *context)
{
    return ((const struct command_lines *)context)->unread.count ? RETRY_INTERVAL : UINT64_MAX;
}

struct run_source command_lines_source(struct command_lines *lines)
{
    return (struct run_source){.context = lines, .service = read_unread, .longest_sleep = longest_sleep};
}

void command_lines_report_living(const struct command_lines *lines)
{
    map_each(entry, &lines->family)
        report(lines, (int32_t)entry->first, entry->pointer, 0);
}

void command_lines_free(struct command_lines *lines)
{
    map_each(entry, &lines->family) {
        struct image_arguments *image = entry->pointer;
        output_free(&image->text);
        free(image);
    }
    map_free(&lines->family);
    vector_free(&lines->unread);
    output_free(&lines->command);
}
