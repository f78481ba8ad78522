/* The data of the profile page's panel of tasks, which page/profile/panels/tasks.js draws. */
#include "view/tasks/task_view.h"

#include "base/command_text.h"
#include "base/sort.h"
#include "view/tasks/task_rows.h"

/*
 * This bounds the page's size, and was chosen by judgement. Beyond it, the rows with the least CPU time are
 * left out.
 */
enum { MOST_TASK_ROWS = 5000 };

static void keep_busiest(const struct task_times *times, task_rows *rows)
{
    if (rows->count <= MOST_TASK_ROWS)
        return;
    AUTO_VECTOR u64_vector running = {0};
    for (size_t i = 0; i < rows->count; i++)
        vector_push(&running, task_row_times(times, rows->items[i]).states.running);
    numbers_sort(&running);
    const uint64_t *least = running.items + running.count - MOST_TASK_ROWS;
    size_t kept = 0, ties = 0;
    while (ties < MOST_TASK_ROWS && least[ties] == *least)
        ties++;
    vector_each(row, rows) {
        uint64_t time = task_row_times(times, *row).states.running;
        if (time < *least || (time == *least && !ties))
            continue;
        ties -= time == *least;
        rows->items[kept++] = *row;
    }
    rows->count = kept;
}

static void add_command(const struct task_times *times, struct task_row row, bool with_command_lines,
                        struct json *json)
{
    const struct lifetime *task = &times->lifetimes.list.items[row.task];
    struct execution execution = lifetimes_execution(&times->lifetimes, task, UINT64_MAX);
    AUTO_OUTPUT struct output text = {0};
    if (row.is_thread) {
        output_format(&text, "thread %s", task->name ?: "");
    } else if (with_command_lines && execution.arguments.size) {
        output_text(&text, execution.is_inherited ? "forked: " : "");
        command_text_quote(&text, execution.arguments);
    } else {
        output_text(&text, task->name ?: "[unknown]");
    }
    json_text(json, "command", output_string(&text));
}

/* Its times count from the start of the recording. One that is not known is left out. */
static void add_row(const struct task_times *times, struct task_row row, bool with_command_lines,
                    struct json *json)
{
    const struct lifetime *all = times->lifetimes.list.items, *task = &all[row.task];
    struct task_row_times spent = task_row_times(times, row);
    json_open_object(json, NULL);
    json_signed(json, "id", task->tid);
    json_number(json, "depth", row.depth);
    add_command(times, row, with_command_lines, json);
    json_bool(json, "started", task->has_start);
    json_bool(json, "is_whole", spent.is_whole);
    json_number(json, "start_ns", subtract_saturating(task->start, times->lifetimes.first));
    json_number(json, "duration_ns", subtract_saturating(spent.end, task->start));
    if (times->has_cpu_time) {
        json_number(json, "running_ns", spent.states.running);
        json_bool(json, "is_estimated", spent.states.is_estimated);
    }
    if (times->has_states) {
        json_number(json, "runnable_ns", spent.states.runnable);
        json_number(json, "blocked_ns", spent.states.blocked);
    }
    json_open_array(json, "tids");
    if (row.is_thread)
        json_signed(json, NULL, task->tid);
    else
        vector_each(thread, &times->entries.items[row.task].threads)
            json_signed(json, NULL, all[*thread].tid);
    json_close_array(json);
    json_close_object(json);
    sink_spill(json->sink);
}

void task_times_to_page(const struct task_times *times, bool with_command_lines, struct json *json,
                        const char *key)
{
    AUTO_VECTOR task_rows rows = {0};
    AUTO_OUTPUT struct output summary = {0};
    task_rows_list(times, &rows);
    task_times_summarise(times, &summary);
    json_open_object(json, key);
    json_text(json, "summary", output_string(&summary));
    json_bool(json, "has_command_lines", with_command_lines);
    json_number(json, "first_ns", times->lifetimes.first);
    json_number(json, "elapsed_ns", times->lifetimes.last - times->lifetimes.first);
    json_number(json, "row_count", rows.count);
    keep_busiest(times, &rows);
    json_open_array(json, "rows");
    vector_each(row, &rows)
        add_row(times, *row, with_command_lines, json);
    json_close_array(json);
    json_close_object(json);
}
