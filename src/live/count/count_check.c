#include "live/count/count_check.h"

#include "base/clock.h"

#include <math.h>

/*
 * Starting and ending a command leaves a little time uncounted, so less than either of these in a run gets no
 * note. These values were chosen by judgement, not measured.
 */
#define NOTABLE_UNCOUNTED_PERCENT 2.0
#define NOTABLE_UNCOUNTED_TIME (20 * MILLISECOND)

/*
 * Kernel time that was not counted spoils the result from this share on. The value was chosen by judgement
 * too.
 */
#define HARMFUL_KERNEL_PERCENT 5.0

/* The scheduler's figure is for whole processes on all CPUs. */
static bool can_check(const struct target *target)
{
    return target->inherit && target->has_whole_processes && !target->cpus_chosen;
}

static struct cpu_time read_target(const struct count_check *check, const struct target *target)
{
    AUTO_VECTOR int_vector pids = {0};
    target_list_processes(target, &pids);
    return check->includes_children ? cpu_time_of_families(&pids) : cpu_time_of_processes(&pids);
}

void count_check_begin_run(struct count_check *check, const struct target *target)
{
    if (!can_check(target))
        return;
    check->includes_children = target_follows_all_children(target);
    descendant_watch_open(&check->descendants, target);
}

void count_check_start(struct count_check *check, const struct target *target, bool is_late)
{
    check->late_starts += is_late;
    /* A command that is held before its exec has used only microseconds. */
    if (can_check(target) && (is_late || !target->is_command))
        cpu_time_add(&check->at_starts, read_target(check, target));
}

void count_check_stop(struct count_check *check, const struct target *target)
{
    if (can_check(target))
        cpu_time_add(&check->at_stops, read_target(check, target));
}

void count_check_end_run(struct count_check *check, const struct counters *counters, uint64_t elapsed,
                         bool command_has_exited)
{
    check->elapsed += elapsed;
    vector_each(counter, &counters->list)
        check->given_up |= counter->spec->given_up;
    if (!counters_any_open(counters) || !can_check(counters->target))
        return;
    uint64_t counted = counters_enabled_time(counters);
    check->runs++;
    check->counted += counted;
    check->left_children |= command_has_exited && descendant_watch_has_survivors(&check->descendants);
    /* Once the command has exited, only a child that is on a CPU can add to the enabled time. */
    check->left_children_running |=
        command_has_exited && counters->target->is_command && counters_enabled_time(counters) > counted;
}

void count_check_close_run(struct count_check *check)
{
    descendant_watch_close(&check->descendants);
}

struct health count_check_health(const struct count_check *check)
{
    struct cpu_time scheduled = {.total = subtract_saturating(check->at_stops.total, check->at_starts.total),
                                 .kernel =
                                     subtract_saturating(check->at_stops.kernel, check->at_starts.kernel)};
    uint64_t total = check->runs ? MAX(scheduled.total, check->counted) : 0, missing = total - check->counted;
    struct health health = {
        .cpu_time = total, .elapsed_time = check->elapsed, .lacks_totals = !check->runs, .complete = true};
    health_note_concessions(&health, check->given_up);
    if (check->left_children || check->left_children_running)
        (check->left_children_running ? health_add_note : health_add_remark)(
            &health, "Child processes were still running when the command ended, and were counted "
                     "only until then. Make the command wait for its children to include the rest.");
    double share = percent_of((double)missing, (double)total);
    /* For a running process, /proc gives whole ticks. So each late start adds an error, of either sign. */
    uint64_t tolerance =
        (uint64_t)(NOTABLE_UNCOUNTED_TIME * ((double)check->runs + sqrt((double)check->late_starts)));
    if (share < NOTABLE_UNCOUNTED_PERCENT || missing < tolerance)
        return health;
    /* A task's counters are off for part of each exit and context switch, but that is all kernel time. */
    bool is_detached = missing > scheduled.kernel + tolerance;
    health.unseen[is_detached ? UNSEEN_DETACHED : UNSEEN_KERNEL] = missing;
    (is_detached || share >= HARMFUL_KERNEL_PERCENT ? health_add_note : health_add_remark)(
        &health,
        "%s (%.0f%% of the CPU time) was not counted: %s. To count it, measure the whole system as "
        "root, with -a.",
        DURATION(missing), share,
        is_detached ? "a process executed a setuid or unreadable file, and the kernel does not let "
                      "counters follow such a process or its children"
                    : "the kernel used it for tasks whose counters were off, as they are while a task "
                      "exits or is switched");
    return health;
}
