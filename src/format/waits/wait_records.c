#include "format/waits/wait_records.h"

#include "base/text.h"

static bool is_own_event(const struct event *event, const char *name)
{
    return attr_is_dummy(&event->attr) && event->attr.sample_type & PERF_SAMPLE_RAW && event->name &&
           text_equal(event->name, name);
}

bool event_is_wait(const struct event *event)
{
    return is_own_event(event, WAIT_EVENT_NAME);
}

bool event_is_wait_fact(const struct event *event)
{
    return is_own_event(event, WAIT_FACT_EVENT_NAME) || is_own_event(event, LOCK_FACT_EVENT_NAME);
}

const char *wait_kind_name(enum wait_kind kind)
{
    static const char *const names[WAIT_KINDS] = {[WAIT_UNKNOWN] = "other",
                                                  [WAIT_FILE] = "file",
                                                  [WAIT_SOCKET] = "socket",
                                                  [WAIT_PIPE] = "pipe",
                                                  [WAIT_TIMER] = "timer",
                                                  [WAIT_CHILD] = "child",
                                                  [WAIT_PAGE_FAULT] = "page fault",
                                                  [WAIT_FUTEX] = "futex",
                                                  [WAIT_LOCK] = "lock",
                                                  [WAIT_FILE_LOCK] = "file lock",
                                                  [WAIT_POLL] = "poll",
                                                  [WAIT_SIGNAL] = "signal",
                                                  [WAIT_THREAD] = "thread",
                                                  [WAIT_STOPPED] = "stopped"};
    return names[kind];
}

/* The numbers are preceded by their count, so that later versions can add some. */
static void write_numbers(struct output *out, const uint64_t *numbers, size_t count)
{
    while (count && !numbers[count - 1])
        count--;
    output_varint(out, count);
    for (size_t i = 0; i < count; i++)
        output_varint(out, numbers[i]);
}

/* `numbers` must be zeroed. Any beyond `room` are skipped. */
static void read_numbers(struct cursor *cursor, uint64_t *numbers, size_t room)
{
    size_t count = cursor_bound(cursor, cursor_varint(cursor), 1);
    for (size_t i = 0; i < count; i++) {
        uint64_t number = cursor_varint(cursor);
        if (i < room)
            numbers[i] = number;
    }
}

enum wait_field {
    FIELD_KIND,
    FIELD_POLL_INTERVAL,
    FIELD_RUN_DELAY,
    FIELD_FUTEX_ADDRESS,
    FIELD_FUTEX_OPERATION,
    FIELD_FUTEX_VALUE,
    FIELD_OTHER_TID,
    WAIT_FIELDS
};

void caught_wait_write(struct output *out, const struct caught_wait *wait)
{
    uint64_t numbers[WAIT_FIELDS] = {[FIELD_KIND] = wait->kind,
                                     [FIELD_POLL_INTERVAL] = wait->poll_interval,
                                     [FIELD_RUN_DELAY] = wait->run_delay_plus_one,
                                     [FIELD_FUTEX_ADDRESS] = wait->futex_address,
                                     [FIELD_FUTEX_OPERATION] = wait->futex_operation,
                                     [FIELD_FUTEX_VALUE] = wait->futex_value,
                                     [FIELD_OTHER_TID] = (uint32_t)wait->other_tid};
    write_numbers(out, numbers, WAIT_FIELDS);
    output_terminated(out, wait->object);
}

bool caught_wait_read(struct bytes raw, struct caught_wait *wait)
{
    struct cursor cursor = cursor_over(raw, false);
    uint64_t numbers[WAIT_FIELDS] = {0};
    read_numbers(&cursor, numbers, WAIT_FIELDS);
    *wait = (struct caught_wait){
        .kind = numbers[FIELD_KIND] < WAIT_KINDS ? (enum wait_kind)numbers[FIELD_KIND] : WAIT_UNKNOWN,
        .poll_interval = numbers[FIELD_POLL_INTERVAL],
        .run_delay_plus_one = numbers[FIELD_RUN_DELAY],
        .futex_address = numbers[FIELD_FUTEX_ADDRESS],
        .futex_operation = (uint32_t)numbers[FIELD_FUTEX_OPERATION],
        .futex_value = (uint32_t)numbers[FIELD_FUTEX_VALUE],
        .other_tid = (int32_t)numbers[FIELD_OTHER_TID],
        .object = cursor_text(&cursor)};
    return !cursor.failed;
}

enum { MOST_FACT_NUMBERS = 5 }; /* The type, and up to four values. */

void wait_fact_write(struct output *out, const struct wait_fact *fact)
{
    uint64_t numbers[MOST_FACT_NUMBERS] = {fact->type}, *values = numbers + 1;
    switch (fact->type) {
    case FACT_STATE:
        values[0] = fact->state;
        break;
    case FACT_RUN_DELAY:
        values[0] = fact->run_delay;
        break;
    case FACT_WAKE_UP:
        values[0] = (uint32_t)fact->waker.pid;
        values[1] = (uint32_t)fact->waker.tid;
        break;
    case FACT_LOST:
        values[0] = fact->lost.since;
        break;
    case FACT_POLLING:
        values[0] = fact->polling.polls;
        values[1] = fact->polling.planned_time;
        values[2] = fact->polling.late_time;
        values[3] = fact->polling.limits;
        break;
    case FACT_FUTEX_WAIT:
    case FACT_FUTEX_WAKE:
        values[0] = fact->futex.address;
        values[1] = fact->futex.operation;
        values[2] = fact->futex.value;
        values[3] = fact->futex.is_mutex;
        break;
    case FACT_UNTRACED:
        values[0] = fact->untraced;
        break;
    default:
        break;
    }
    write_numbers(out, numbers, MOST_FACT_NUMBERS);
}

bool wait_fact_read(struct bytes raw, struct wait_fact *fact)
{
    struct cursor cursor = cursor_over(raw, false);
    uint64_t numbers[MOST_FACT_NUMBERS] = {0}, *values = numbers + 1;
    read_numbers(&cursor, numbers, MOST_FACT_NUMBERS);
    if (cursor.failed || numbers[0] < FACT_BEGIN || numbers[0] > FACT_TRACING)
        return false;
    *fact = (struct wait_fact){.type = (enum wait_fact_type)numbers[0]};
    switch (fact->type) {
    case FACT_STATE:
        if (values[0] >= INITIAL_STATES)
            return false;
        fact->state = (enum initial_state)values[0];
        break;
    case FACT_RUN_DELAY:
        fact->run_delay = values[0];
        break;
    case FACT_WAKE_UP:
        fact->waker.pid = (int32_t)values[0];
        fact->waker.tid = (int32_t)values[1];
        break;
    case FACT_LOST:
        fact->lost.since = values[0];
        break;
    case FACT_POLLING:
        fact->polling.polls = values[0];
        fact->polling.planned_time = values[1];
        fact->polling.late_time = values[2];
        fact->polling.limits = values[3];
        break;
    case FACT_FUTEX_WAIT:
    case FACT_FUTEX_WAKE:
        fact->futex.address = values[0];
        fact->futex.operation = (uint32_t)values[1];
        fact->futex.value = (uint32_t)values[2];
        fact->futex.is_mutex = values[3];
        break;
    case FACT_UNTRACED:
        if (values[0] >= UNTRACED_CAUSES)
            return false;
        fact->untraced = (enum untraced_cause)values[0];
        break;
    default:
        break;
    }
    return true;
}

void wait_sample_write(struct output *out, const struct sample *sample)
{
    uint64_t type = sample->event->attr.sample_type;
    size_t begin = record_begin(out, PERF_RECORD_SAMPLE, sample->cpu_mode);
    output_u64(out, sample->event->ids.items[0]);
    output_u64(out, sample->ip);
    output_u32(out, (uint32_t)sample->pid);
    output_u32(out, (uint32_t)sample->tid);
    output_u64(out, sample->time);
    if (type & PERF_SAMPLE_CPU) {
        output_u32(out, (uint32_t)sample->cpu);
        output_u32(out, 0);
    }
    if (type & PERF_SAMPLE_CALLCHAIN) {
        output_u64(out, sample->callchain.count);
        output_bytes(out, sample->callchain.data, sample->callchain.count * sizeof(uint64_t));
    }
    size_t padded = round_up(sizeof(uint32_t) + sample->raw.size, sizeof(uint64_t)) - sizeof(uint32_t);
    output_u32(out, (uint32_t)padded);
    output_bytes(out, sample->raw.data, sample->raw.size);
    output_repeat(out, 0, padded - sample->raw.size);
    if (type & PERF_SAMPLE_REGS_USER)
        output_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
    if (type & PERF_SAMPLE_STACK_USER)
        output_u64(out, 0);
    record_end(out, begin);
}
