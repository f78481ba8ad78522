/* The part of wall.h that only a live session needs. Its memory must stay bounded however long it runs. */
#include "analysis/waits/wall_ledger.h"

/*
 * The stacks that are no longer needed are dropped once there are this many. The value was chosen by
 * judgement.
 */
enum { MOST_STACKS = 1 << 15 };

static struct wall_reader *live_reader(struct wall *wall)
{
    if (!wall->readers[0])
        wall->readers[0] = wall_reader_new(resolver_new(wall->setup.machine), &wall->decoder, wall->cpu_event,
                                           wall->setup.options);
    return wall->readers[0];
}

void wall_add(struct wall *wall, const struct typed_record *typed)
{
    struct wall_record record;
    if (wall_reader_read(live_reader(wall), typed, true, &record))
        wall_apply(wall, wall->readers[0], &record);
}

struct collector *wall_collector(struct wall *wall)
{
    return live_reader(wall)->collector;
}

void wall_forget_names(struct wall *wall)
{
    wall_reader_restart(live_reader(wall));
    wall_stacks_forget_readers(&wall->stacks);
}

static void drop_exited_threads(struct wall *wall)
{
    size_t kept = 0;
    vector_each(each, &wall->threads) {
        if (!(*each)->scheduled || !(*each)->scheduled->end) {
            wall->threads.items[kept++] = *each;
            continue;
        }
        free(*each);
    }
    wall->threads.count = kept;
    vector_each(each, &wall->schedule.threads)
        (*each)->data = (*each)->end ? NULL : (*each)->data;
    schedule_forget_exited(&wall->schedule);
}

/* Keeps only the stacks of the waits that are still open. */
static void drop_old_stacks(struct wall *wall)
{
    struct wall_stacks kept;
    wall_stacks_init(&kept);
    AUTO_FREE uint32_t *frames = memory_new(wall->stacks.tree.frames.count, sizeof *frames);
    vector_each(each, &wall->threads) {
        (*each)->stack = wall_stacks_copy(&kept, &wall->stacks, (*each)->stack, frames);
        (*each)->name = NULL;
    }
    wall_stacks_free(&wall->stacks);
    wall->stacks = kept;
    wall_forget_names(wall);
}

void wall_drain(struct wall *wall, struct profile *profile, uint64_t until, double periods_per_ns)
{
    schedule_advance(&wall->schedule, until);
    wall_settle(wall, profile, periods_per_ns, NULL);
    drop_exited_threads(wall);
    if (wall->stacks.list.count > MOST_STACKS + wall->threads.count)
        drop_old_stacks(wall);
}
