#include "live/waits/wait_catch.h"

bool wait_catch_read(struct wait_catch *caught, struct blocked_reader *reader, struct blocked_thread *thread,
                     bool with_kernel_stack)
{
    enum blocked_result result = blocked_thread_read_call(reader, thread, &caught->call);
    if (result == BLOCKED_NO_MORE)
        return false;
    if (result != BLOCKED_READ) {
        caught->limit = result == BLOCKED_DENIED_BY_YAMA ? LIMIT_YAMA : LIMIT_UNREADABLE;
        wait_object_from_kernel_function(&caught->object, thread);
        return true;
    }
    if (with_kernel_stack)
        caught->kernel_stack = blocked_thread_kernel_stack(thread);
    blocked_thread_read_stack(thread, caught->call.stack_pointer, &caught->stack);
    wait_object_from_call(&caught->object, thread, &caught->call);
    return true;
}

struct wait_extras wait_extras_read(struct blocked_reader *reader, struct blocked_thread *thread)
{
    uint64_t run_delay;
    bool has_run_delay = blocked_thread_read_run_delay(reader, thread, &run_delay);
    return (struct wait_extras){.run_delay_plus_one = has_run_delay ? run_delay + 1 : 0,
                                .is_stopped = blocked_thread_is_stopped(reader, thread)};
}

void wait_catch_add_extras(struct wait_catch *caught, struct wait_extras extras)
{
    struct wait_object *object = &caught->object;
    /* A stopped thread still shows the system call that the signal interrupted. */
    if (extras.is_stopped) {
        object->wait =
            (struct caught_wait){.kind = WAIT_STOPPED, .poll_interval = object->wait.poll_interval};
        object->text.size = object->socket_inode = 0;
    }
    object->wait.run_delay_plus_one = extras.run_delay_plus_one;
}

bool wait_catch_read_frames(struct wait_catch *caught, struct interpreters *interpreters,
                            struct interpreter_reader *reader)
{
    return !caught->limit && interpreters_capture(interpreters, reader,
                                                  (struct task_id){.pid = caught->pid, .tid = caught->tid}, 0,
                                                  (struct bytes){0}, &caught->frames);
}

void wait_catch_free(struct wait_catch *caught)
{
    output_free(&caught->object.text);
    output_free(&caught->stack);
    vector_free(&caught->frames.list);
    free(caught->kernel_stack);
}
