/*
 * Decides which threads were idle, which means that they waited for work all along instead of being held up.
 * A wrong "idle" would let --no-idle hide the cause of a slow run, so a thread is idle only if its waits give
 * evidence of that.
 */
#include "analysis/waits/wall_ledger.h"

/* These values were chosen by judgement, not measured. */
/* An idle thread spends less than this share of its time on anything but waiting for work. */
#define BUSY_PERCENT 2.0
/*
 * On a loaded machine, even a thread with nothing to do waits for a CPU now and then. So runnable time counts
 * as busy only if it is at least this share of the thread's time.
 */
#define STARVED_PERCENT 50.0
/*
 * An ambiguous wait counts as a wait for work if it alone covers this share of the thread's time, and either
 * it never ended, or FEWEST_IN_POOL threads have such a wait with the same stack, as in a thread pool.
 */
#define ALL_ALONG_PERCENT 90.0
enum { FEWEST_IN_POOL = 3 };

bool wall_waits_for_work(const struct wall *wall, const struct wall_thread *thread, uint32_t stack)
{
    bool has_exited = !thread->scheduled || thread->scheduled->end;
    switch (wall->stacks.list.items[stack].purpose) {
    case PURPOSE_FOR_WORK:
        return true;
    case PURPOSE_POLLING:
        return !has_exited || thread->tid != thread->pid;
    case PURPOSE_UNKNOWN:
        return !has_exited;
    default:
        return false;
    }
}

/* The time of CPU samples is already part of the running intervals, so it counts only without a schedule. */
static double time_of(const struct wall *wall, const struct wall_entry *entry)
{
    if (entry->key.kind != ENTRY_SAMPLED)
        return (double)entry->amount;
    uint64_t per_sample = event_time_per_sample(&wall->cpu_event->attr) ?: MILLISECOND;
    return wall->has_schedule ? 0 : (double)entry->samples * (double)per_sample;
}

static double whole_time(const struct wall *wall, const struct wall_thread *thread)
{
    double time = 0;
    wall_each_entry(entry, wall, thread)
        time += time_of(wall, entry);
    return time;
}

static bool has_one_ambiguous_wait(const struct wall *wall, const struct wall_thread *thread)
{
    uint32_t stack = thread->longest_wait_stack;
    return percent_of((double)thread->longest_wait, whole_time(wall, thread)) >= ALL_ALONG_PERCENT &&
           wall->stacks.list.items[stack].purpose != PURPOSE_HELD_UP && stack != NO_STACK &&
           !wall_waits_for_work(wall, thread, stack);
}

static double busy_time(const struct wall *wall, const struct wall_thread *thread)
{
    double time = 0, runnable = 0;
    wall_each_entry(entry, wall, thread) {
        enum entry_kind kind = entry->key.kind;
        bool is_blocked = kind == ENTRY_BLOCKED || kind == ENTRY_AT_MOST || kind == ENTRY_POOLED;
        if (kind == ENTRY_RUNNABLE)
            runnable += time_of(wall, entry);
        else if (!is_blocked || !wall_waits_for_work(wall, thread, entry->key.stack))
            time += time_of(wall, entry);
    }
    return time + (percent_of(runnable, whole_time(wall, thread)) >= STARVED_PERCENT ? runnable : 0);
}

void wall_find_idle_threads(struct wall *wall)
{
    AUTO_MAP struct map pool_sizes = {0};
    vector_each(each, &wall->threads)
        if (has_one_ambiguous_wait(wall, *each))
            map_put(&pool_sizes, wall->stacks.list.items[(*each)->longest_wait_stack].leaf, 0)->value++;
    vector_each(each, &wall->threads) {
        struct wall_thread *thread = *each;
        uint32_t leaf = wall->stacks.list.items[thread->longest_wait_stack].leaf;
        bool is_in_pool = leaf != wall->stacks.top && map_get(&pool_sizes, leaf, 0) >= FEWEST_IN_POOL;
        double busy = busy_time(wall, thread);
        if (has_one_ambiguous_wait(wall, thread) && (thread->longest_wait_is_unfinished || is_in_pool))
            busy -= (double)thread->longest_wait;
        thread->is_idle = percent_of(busy, whole_time(wall, thread)) < BUSY_PERCENT;
    }
}
