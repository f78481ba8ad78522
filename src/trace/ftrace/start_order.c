#include "trace/ftrace/start_order.h"

#include "base/clock.h"
#include "base/sort.h"

enum { BATCH = 1 << 13 };

static void pass_on_until(struct start_order *order, uint64_t end)
{
    struct kernel_calls *calls = order->calls;
    while (order->next_early < order->early_entries.count &&
           order->early_entries.items[order->next_early].time < end)
        vector_push(&order->batch, order->early_entries.items[order->next_early++]);
    vector_sort_by_key(&order->batch, time);
    /* Any loss that the readers already know of comes after this batch, so it must not affect it. */
    uint32_t cpus_losing = calls->cpus_losing;
    calls->cpus_losing = 0;
    vector_each(held, &order->batch) {
        if (held->is_loss)
            kernel_calls_lost(calls, held->record.cpu, held->record.duration);
        else
            kernel_calls_add(calls, &held->record);
    }
    calls->cpus_losing = cpus_losing;
    order->batch.count = 0;
    arena_free(&order->texts);
}

static void count_record(struct start_order *order, uint64_t time)
{
    if (++order->taken % BATCH)
        return;
    if (order->calls)
        pass_on_until(order, time);
    order->batch_start = time;
}

static struct bytes keep(struct start_order *order, struct bytes text)
{
    return (struct bytes){.data = text.size ? arena_copy(&order->texts, text.data, text.size) : NULL,
                          .size = text.size};
}

static void add_entry(struct start_order *order, uint64_t exit_time, const struct dat_record *decoded)
{
    const struct kernel_record *exit = &decoded->record;
    uint64_t start = subtract_saturating(exit_time, exit->duration);
    /*
     * call_time is exact, but on the local clock. If it lies just before `start`, the trace uses that clock
     * too.
     */
    start = start - decoded->call_time < MILLISECOND ? decoded->call_time : start;
    struct held_record entry = {.time = start,
                                .record = {.kind = RECORD_ENTER,
                                           .thread = exit->thread,
                                           .name = exit->name,
                                           .caller = NO_NAME,
                                           .depth = exit->depth,
                                           .cpu = exit->cpu,
                                           .flags = exit->flags,
                                           .time = start,
                                           .duration = NO_TIME}};
    if (!order->calls && start < order->batch_start)
        vector_push(&order->early_entries, entry);
    else if (order->calls && start >= order->batch_start)
        vector_push(&order->batch, entry);
}

void start_order_add(struct start_order *order, uint64_t time, const struct dat_record *decoded)
{
    struct kernel_record record = decoded->record;
    count_record(order, time);
    if (record.kind == RECORD_EXIT && record.duration != NO_TIME)
        add_entry(order, time, decoded);
    if (!order->calls)
        return;
    record.text = keep(order, record.text);
    record.fields = keep(order, record.fields);
    vector_push(&order->batch, (struct held_record){.time = time, .record = record});
}

void start_order_add_loss(struct start_order *order, uint64_t time, int cpu, uint64_t count)
{
    count_record(order, time);
    if (order->calls)
        vector_push(&order->batch, (struct held_record){.time = time,
                                                        .record = {.cpu = (int16_t)cpu, .duration = count},
                                                        .is_loss = true});
}

void start_order_begin_second_pass(struct start_order *order, struct kernel_calls *calls)
{
    vector_sort_by_key(&order->early_entries, time);
    order->calls = calls;
    order->taken = order->batch_start = 0;
}

void start_order_end(struct start_order *order)
{
    pass_on_until(order, UINT64_MAX);
    /* The entries were synthesized, so they do not count as records of the file. */
    order->calls->records[RECORD_ENTER] = 0;
    vector_free(&order->batch);
    vector_free(&order->early_entries);
}
