#include "cli/thread_reports.h"

#include "cli/console.h"
#include "view/locks/lock_view.h"
#include "view/tasks/task_view.h"

/* Returns NULL with an error if the options or the recording do not suit `mode`. */
static struct recording *open_for(const char *mode, struct input_settings *input,
                                  const struct sample_filter *filter, struct error *error)
{
    if (!sample_filter_is_by_task(filter)) {
        (void)FAIL_USAGE(error, "%s can be filtered only by --pid, --tid and --comms", mode);
        return NULL;
    }
    if (input->paths.count > 1) {
        (void)FAIL_USAGE(error, "%s reads one recording at a time", mode);
        return NULL;
    }
    struct recording *recording =
        input_open_recording(input, input_single_path(input, "perf.data", error), error);
    if (!recording || !recording->ordered_by_position)
        return recording;
    error_set(error, "%s needs the time of each record, which %s lacks", mode, recording->file.path);
    error_set_remedy(error, "Record with perfglass record, or with perf record -T.");
    recording_close(recording);
    return NULL;
}

int report_tasks(struct input_settings *input, const struct selection_settings *selection, bool as_json,
                 struct error *error)
{
    CLEANUP(recording_release)
    struct recording *recording = open_for("--tasks", input, &selection->filter, error);
    if (!recording)
        return failure_status(error);
    CLEANUP(task_times_free) struct task_times times;
    task_times_find(&times, recording, &selection->filter);
    struct console console;
    console_open(&console, as_json ? NO_PAGER : WITH_PAGER);
    if (as_json)
        task_times_to_json(&times, &(struct json){.sink = &console.sink});
    else
        task_times_print(&times, &console.sink);
    return console_close(&console, status_of_health(&times.health), error);
}

int report_locks(struct input_settings *input, const struct selection_settings *selection, bool as_json,
                 struct error *error)
{
    CLEANUP(recording_release)
    struct recording *recording = open_for("--locks", input, &selection->filter, error);
    if (!recording)
        return failure_status(error);
    if (!recording_can_show_locks(recording)) {
        error_set(error, "%s does not say which locks its threads waited for", recording->file.path);
        error_set_remedy(error, "Record with: perfglass record --wall -- COMMAND");
        return EXIT_FAILED;
    }
    CLEANUP(contention_free) struct contention contention;
    contention_find(&contention, recording, &selection->filter);
    struct console console;
    console_open(&console, as_json ? NO_PAGER : WITH_PAGER);
    if (as_json)
        contention_to_json(&contention, &(struct json){.sink = &console.sink});
    else
        contention_print(&contention, &console.sink);
    return console_close(&console, status_of_health(&contention.health), error);
}
