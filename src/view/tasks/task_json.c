#include "view/tasks/task_view.h"

#include "base/command_text.h"
#include "view/output/health_view.h"

static void number_or_null(struct json *json, const char *key, bool is_known, uint64_t number)
{
    if (is_known)
        json_number(json, key, number);
    else
        json_text(json, key, NULL);
}

static void command_line_to_json(const struct lifetimes *lifetimes, const struct lifetime *thread,
                                 struct json *json)
{
    struct bytes arguments = lifetimes_execution(lifetimes, thread, thread->end - thread->has_end).arguments;
    AUTO_OUTPUT struct output line = {0};
    command_text_quote(&line, arguments);
    json_text(json, "command_line",
              arguments.size ? output_string(&line) : lifetimes->list.items[thread->leader].name);
    if (!arguments.size)
        return json_text(json, "arguments", NULL);
    json_open_array(json, "arguments");
    for (struct cursor cursor = cursor_over(arguments, false); cursor_left(&cursor);)
        json_text(json, NULL, cursor_text(&cursor));
    json_close_array(json);
}

static void thread_to_json(const struct task_times *times, uint32_t index, struct json *json)
{
    const struct lifetime *all = times->lifetimes.list.items, *thread = &all[index];
    const struct task_states *own = &times->entries.items[index].own;
    uint32_t parent = all[thread->leader].parent;
    json_open_object(json, NULL);
    json_signed(json, "pid", thread->pid);
    json_signed(json, "tid", thread->tid);
    number_or_null(json, "parent_pid", parent != NO_LIFETIME, parent != NO_LIFETIME ? all[parent].pid : 0);
    json_text(json, "name", thread->name);
    command_line_to_json(&times->lifetimes, thread, json);
    json_number(json, "start_ns", thread->start);
    json_number(json, "end_ns", thread->end);
    json_bool(json, "started", thread->has_start);
    json_bool(json, "exited", thread->has_end);
    number_or_null(json, "running_ns", times->has_cpu_time, own->running);
    json_bool(json, "running_estimated", own->is_estimated);
    number_or_null(json, "runnable_ns", times->has_states, own->runnable);
    number_or_null(json, "blocked_ns", times->has_states, own->blocked);
    json_close_object(json);
    sink_spill(json->sink);
}

void task_times_to_json(const struct task_times *times, struct json *json)
{
    json_open_object(json, NULL);
    health_to_json(&times->health, json);
    json_open_array(json, "tasks");
    vector_each(row, &times->tree)
        vector_each(thread, &times->entries.items[row->leader].threads)
            thread_to_json(times, *thread, json);
    json_close_array(json);
    json_open_array(json, "phases");
    vector_each(phase, &times->phases) {
        json_open_object(json, NULL);
        json_number(json, "start_ns", phase->start);
        json_number(json, "end_ns", phase->end);
        json_real(json, "cpus", phase_load(phase));
        number_or_null(json, "busiest_pid", phase->busiest_time,
                       phase->busiest_time ? times->lifetimes.list.items[phase->busiest].pid : 0);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    json_end_line(json);
}
