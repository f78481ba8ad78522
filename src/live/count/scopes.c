#include "live/count/scopes.h"

#include "base/file.h"
#include "kernel/events/pmu.h"
#include "kernel/proc.h"
#include "kernel/tasks/cpu_time.h"

/* Where a CPU is. The members that the split does not distinguish are 0. */
struct cpu_place {
    int socket, die, core;
    int index; /* in the target's CPUs */
};

/* An architecture that has no such level gives -1, or lacks the file. */
static int topology_number(int cpu, const char *name)
{
    int64_t number = file_number(0, "%s/devices/system/cpu/cpu%d/topology/%s", sysfs_root(), cpu, name);
    return (int)MAX(number, 0);
}

static int compare_groups(const struct cpu_place *a, const struct cpu_place *b)
{
    if (a->socket != b->socket)
        return a->socket - b->socket;
    return a->die != b->die ? a->die - b->die : a->core - b->core;
}

static int compare_places(const void *first, const void *second)
{
    const struct cpu_place *a = first, *b = second;
    return compare_groups(a, b) ?: a->index - b->index;
}

static char *group_name(const struct cpu_place *place, enum count_split split)
{
    if (split == SPLIT_BY_CORE)
        return text_format("S%d-D%d-C%d", place->socket, place->die, place->core);
    return split == SPLIT_BY_DIE ? text_format("S%d-D%d", place->socket, place->die)
                                 : text_format("S%d", place->socket);
}

static void add_cpu(struct scope *scope, const struct target *target, int index)
{
    vector_push(&scope->parts, index);
    vector_push(&scope->cpus, target->cpus.items[index]);
}

static void split_by_topology(struct scopes *scopes)
{
    const struct target *target = scopes->target;
    AUTO_VECTOR VECTOR(struct cpu_place) places = {0};
    vector_each(cpu, &target->cpus)
        vector_push(
            &places,
            (struct cpu_place){.socket = topology_number(*cpu, "physical_package_id"),
                               .die = scopes->split != SPLIT_BY_SOCKET ? topology_number(*cpu, "die_id") : 0,
                               .core = scopes->split == SPLIT_BY_CORE ? topology_number(*cpu, "core_id") : 0,
                               .index = (int)(cpu - target->cpus.items)});
    vector_sort(&places, compare_places);
    vector_each(place, &places) {
        if (place == places.items || compare_groups(place - 1, place) != 0)
            vector_push(&scopes->list, (struct scope){.name = group_name(place, scopes->split)});
        add_cpu(vector_last(&scopes->list), target, place->index);
    }
}

static void split_by_thread(struct scopes *scopes, size_t parts_per_thread)
{
    int part = 0;
    vector_each(thread, &scopes->target->threads) {
        char *name = file_text("/proc/%d/comm", thread->tid) ?: text_copy("");
        struct scope *scope = vector_push(&scopes->list, (struct scope){.name = name, .number = thread->tid});
        while (scope->parts.count < parts_per_thread)
            vector_push(&scope->parts, part++);
    }
}

/* The scheduler keeps CPU time for each task and for each CPU, but not for a task on one CPU. */
static bool has_cpu_time(const struct target *target)
{
    return target->system_wide ? target->cgroup < 0 : !target->cpus_chosen;
}

void scopes_open(struct scopes *scopes, const struct counters *counters, enum count_split split)
{
    const struct target *target = counters->target;
    size_t parts_per_thread = counters_parts_per_thread(counters);
    *scopes = (struct scopes){.target = target, .split = split};
    vector_each(counter, &counters->list)
        scopes->reads_cpu_time |= counter->spec->tool > TOOL_DURATION && has_cpu_time(target);
    if (split == SPLIT_BY_THREAD) {
        split_by_thread(scopes, parts_per_thread);
    } else if (split_groups_cpus(split)) {
        split_by_topology(scopes);
    } else if (split == SPLIT_BY_CPU) {
        for (int i = 0; i < (int)target->cpus.count; i++)
            add_cpu(vector_push(&scopes->list, (struct scope){.number = target->cpus.items[i]}), target, i);
    } else {
        struct scope *whole = vector_push(&scopes->list, (struct scope){0});
        for (int part = 0; part < (int)(target->threads.count * parts_per_thread); part++)
            vector_push(&whole->parts, part);
        if (target->system_wide)
            vector_append(&whole->cpus, target->cpus.items, target->cpus.count);
    }
}

/* False if the thread is gone. */
static bool add_thread_time(int tid, struct cpu_time *time)
{
    int64_t user = proc_stat_number(tid, STAT_USER_TIME), kernel = proc_stat_number(tid, STAT_KERNEL_TIME);
    time->user += (uint64_t)user * proc_tick_length();
    time->kernel += (uint64_t)kernel * proc_tick_length();
    return user >= 0 && kernel >= 0;
}

/* False if a part of the scope is gone, and its time with it. */
static bool read_cpu_time(const struct scopes *scopes, const struct scope *scope, struct cpu_time *time)
{
    const struct target *target = scopes->target;
    bool is_whole = true;
    if (target->system_wide) {
        struct cpu_usage ticks = proc_cpu_usage(&scope->cpus);
        time->user = ticks.user * proc_tick_length();
        time->kernel = ticks.kernel * proc_tick_length();
    } else if (scopes->split == SPLIT_BY_THREAD) {
        is_whole = add_thread_time(scope->number, time);
    } else if (!target->has_whole_processes) {
        vector_each(thread, &target->threads)
            is_whole &= add_thread_time(thread->tid, time);
    } else {
        AUTO_VECTOR int_vector pids = {0};
        target_list_processes(target, &pids);
        vector_each(pid, &pids)
            is_whole &= proc_thread_state(*pid) != 'X';
        *time = target->inherit ? cpu_time_of_families(&pids) : cpu_time_of_processes(&pids);
    }
    return is_whole;
}

static void advance(struct tool_meter *meter, uint64_t clock, bool is_readable, bool was_counting)
{
    if (was_counting) {
        meter->is_lost |= !is_readable || clock < meter->mark;
        meter->total += subtract_saturating(clock, meter->mark);
    }
    meter->mark = clock;
}

void scopes_advance_tools(struct scopes *scopes, uint64_t now, bool was_counting)
{
    vector_each(scope, &scopes->list) {
        struct cpu_time time = {0};
        bool is_readable = scopes->reads_cpu_time && read_cpu_time(scopes, scope, &time);
        advance(&scope->tools[TOOL_DURATION], now, true, was_counting);
        advance(&scope->tools[TOOL_USER_TIME], time.user, is_readable, was_counting);
        advance(&scope->tools[TOOL_SYSTEM_TIME], time.kernel, is_readable, was_counting);
    }
}

void scopes_read_tools(struct scopes *scopes)
{
    vector_each(scope, &scopes->list) {
        for (struct tool_meter *meter = scope->tools; meter < scope->tools + TOOL_EVENT_END; meter++) {
            meter->previous = meter->latest;
            meter->latest = meter->total;
        }
    }
}

uint64_t tool_meter_growth(const struct tool_meter *meter, enum counter_span span)
{
    return meter->latest - (span == SINCE_START ? 0 : meter->previous);
}

uint64_t scopes_counted_time(const struct scopes *scopes, enum counter_span span)
{
    return scopes->list.count ? tool_meter_growth(&scopes->list.items[0].tools[TOOL_DURATION], span) : 0;
}

void scopes_close(struct scopes *scopes)
{
    vector_each(scope, &scopes->list) {
        free(scope->name);
        vector_free(&scope->parts);
        vector_free(&scope->cpus);
    }
    vector_free(&scopes->list);
}
