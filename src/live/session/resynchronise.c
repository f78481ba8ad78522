/* Reads the tasks and mappings from /proc again after side-band records were lost. */
#include "base/clock.h"
#include "base/text.h"
#include "kernel/proc.h"
#include "live/session/running_tasks.h"
#include "live/session/session.h"

#define UNCERTAIN_NAME "[lost mapping]"

struct resynchronising {
    struct session *session;
    uint64_t now;
};

/*
 * A mapping in /proc is assumed to date from the start of the loss. If another file was known at the same
 * address, the time of the change is unknown, so until now the address belongs to UNCERTAIN_NAME.
 */
static void take_record(void *context, struct side_band *record)
{
    const struct resynchronising *state = context;
    struct task task = tasks_find(&state->session->machine->tasks, record->pid, record->tid, UINT64_MAX);
    if (record->type == PERF_RECORD_COMM && task.name && text_equal(task.name, record->text))
        return;
    struct span known = record->type == PERF_RECORD_MMAP2
                            ? space_find(task.space, record->mmap.start, UINT64_MAX)
                            : (struct span){0};
    const struct object *object = known.owner;
    if (object && object->kind == OBJECT_FILE && !text_equal(object->path, record->text)) {
        struct side_band uncertain = *record;
        uncertain.text = UNCERTAIN_NAME;
        uncertain.mmap.inode = (struct inode_identity){0};
        session_emit(state->session, &uncertain);
        record->time = state->now;
    }
    session_emit(state->session, record);
}

static void add_family(int pid, int_vector *pids)
{
    if (int_vector_has(pids, pid))
        return;
    AUTO_VECTOR int_vector children = {0};
    vector_push(pids, pid);
    proc_list_children(pid, &children);
    vector_each(child, &children)
        add_family(*child, pids);
}

void session_resynchronise(struct session *session)
{
    uint64_t since = session->overflowed_at;
    uint64_t now = sampling_clock_now(session->options);
    struct record_maker maker = {.take = take_record,
                                 .context =
                                     &(struct resynchronising){.session = session, .now = MAX(now, since)},
                                 .time = since,
                                 .with_data = sampling_maps_data(session->options)};
    AUTO_VECTOR task_list living = {0};
    AUTO_VECTOR int_vector pids = {0};
    session->overflowed_at = 0;
    session->resynchronisations++;
    tasks_list_living(&session->machine->tasks, &living);
    if (session->target.system_wide)
        proc_list_processes(&pids);
    vector_each(task, &living) {
        if (proc_status_number(task->tid, "Tgid") != task->pid)
            tasks_exit(&session->machine->tasks, now, task->pid, task->tid);
        else if (!session->target.system_wide)
            add_family(task->pid, &pids);
    }
    vector_each(pid, &pids)
        running_process_describe(&maker, *pid);
}
