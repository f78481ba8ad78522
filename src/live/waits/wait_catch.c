#include "live/waits/wait_catch.h"

bool wait_catch_read(struct wait_catch *caught, struct blocked_reader *reader, struct blocked_thread *thread,
                     bool with_kernel_stack)
{
    enum blocked_result result = blocked_thread_read_call(reader, thread, &caught->call);
    if (result == BLOCKED_NO_MORE)
        return false;
    if (result == BLOCKED_READ)
        blocked_thread_read_stack(thread, caught->call.stack_pointer, &caught->stack);
    else
        caught->limit = result == BLOCKED_DENIED_BY_YAMA ? LIMIT_YAMA : LIMIT_UNREADABLE;

    if (caught->call.is_stopped)
        caught->object.wait.kind = WAIT_STOPPED;
    else if (result == BLOCKED_READ)
        wait_object_from_call(&caught->object, thread, &caught->call);
    else
        wait_object_from_kernel_function(&caught->object, thread);

    if (with_kernel_stack && result == BLOCKED_READ)
        caught->kernel_stack = blocked_thread_kernel_stack(thread);
    uint64_t run_delay;
    if (blocked_thread_read_run_delay(reader, thread, &run_delay))
        caught->object.wait.run_delay_plus_one = run_delay + 1;
    return true;
}

void wait_catch_free(struct wait_catch *caught)
{
    output_free(&caught->object.text);
    output_free(&caught->stack);
    free(caught->kernel_stack);
}
