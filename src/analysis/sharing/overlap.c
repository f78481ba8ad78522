#include "analysis/sharing/overlap.h"

#include "analysis/sharing/sharing.h"
#include "base/sort.h"

enum {
    /*
     * A thread counts as active between two of its samples that are at most this many slots apart. That
     * covers the wait for a CPU behind a dozen other tasks.
     */
    LONGEST_PAUSE = 50,
    /*
     * If the threads ran together for fewer slots than this, even a cache line that takes a fifth of the time
     * would get too few samples to be found.
     */
    FEWEST_SLOTS_TOGETHER = 30,
    /*
     * The group of all single-threaded processes, which can contend only with each other, through shared
     * memory. Every other process is a group of its own.
     */
    SINGLE_THREADED = 0,
};

struct thread_record {
    int32_t pid;
    uint64_t slots;
    uint64_t active_from, active_until;
};

struct census {
    struct map threads;         /* Maps a tid to its thread_record. */
    struct map threads_per_pid; /* Maps a pid to the number of its threads. */
    struct arena arena;
};

static void take_census(struct census *census, const struct presences *presences)
{
    vector_each(seen, &presences->list) {
        struct map_entry *entry = map_put(&census->threads, (uint32_t)seen->tid, 0);
        if (!entry->pointer) {
            entry->pointer = arena_copy(&census->arena, &(struct thread_record){.pid = seen->pid},
                                        sizeof(struct thread_record));
            map_put(&census->threads_per_pid, (uint32_t)seen->pid, 0)->value++;
        }
        ((struct thread_record *)entry->pointer)->slots++;
    }
}

static uint64_t group_of(const struct census *census, const struct thread_record *thread)
{
    bool has_several = map_get(&census->threads_per_pid, (uint32_t)thread->pid, 0) > 1;
    return has_several ? (uint64_t)(uint32_t)thread->pid + 1 : SINGLE_THREADED;
}

/* Keeps only the threads of the group that ran most, among the groups that have several threads. */
static void keep_busiest_group(struct census *census)
{
    AUTO_MAP struct map slots = {0}, members = {0};
    map_each(entry, &census->threads) {
        const struct thread_record *thread = entry->pointer;
        map_put(&slots, group_of(census, thread), 0)->value += thread->slots;
        map_put(&members, group_of(census, thread), 0)->value++;
    }
    uint64_t busiest = SINGLE_THREADED, most = 0;
    map_each(entry, &slots) {
        if (map_get(&members, entry->first, 0) > 1 && entry->value > most) {
            busiest = entry->first;
            most = entry->value;
        }
    }
    struct map kept = {0};
    map_each(entry, &census->threads)
        if (group_of(census, entry->pointer) == busiest)
            map_put(&kept, entry->first, 0)->pointer = entry->pointer;
    map_free(&census->threads);
    census->threads = kept;
}

/*
 * Adds the start and the end of the thread's active period. Each is its slot times two, plus one for a start.
 */
static void add_edges(u64_vector *edges, const struct thread_record *thread)
{
    if (!thread->active_until)
        return;
    vector_push(edges, 2 * thread->active_from + 1);
    vector_push(edges, 2 * thread->active_until);
}

static void extend_activity(u64_vector *edges, struct thread_record *thread, uint64_t slot)
{
    if (!thread->active_until || slot >= thread->active_until + LONGEST_PAUSE) {
        add_edges(edges, thread);
        thread->active_from = slot;
    }
    thread->active_until = slot + 1;
}

static uint64_t count_slots_with_two_active(u64_vector *edges)
{
    uint64_t slots = 0, active = 0, previous = 0;
    numbers_sort(edges);
    vector_each(edge, edges) {
        slots += active > 1 ? *edge / 2 - previous : 0;
        active += *edge % 2 ? 1 : -1ULL;
        previous = *edge / 2;
    }
    return slots;
}

struct overlap overlap_measure(struct presences *presences)
{
    struct census census = {0};
    AUTO_MAP struct map cpus = {0};
    AUTO_VECTOR u64_vector edges = {0};
    vector_sort_by_key(&presences->list, slot);
    take_census(&census, presences);
    keep_busiest_group(&census);
    uint64_t running = 0, together = 0;
    const struct presence *first = NULL;
    bool several_threads = false, several_cpus = false;
    vector_each(seen, &presences->list) {
        struct thread_record *thread = map_get_pointer(&census.threads, (uint32_t)seen->tid, 0);
        if (!thread)
            continue;
        if (!first || first->slot != seen->slot) {
            first = seen;
            several_threads = several_cpus = false;
            running++;
        }
        bool was_counted = several_threads && several_cpus;
        several_threads |= seen->tid != first->tid;
        several_cpus |= seen->cpu != first->cpu;
        together += several_threads && several_cpus && !was_counted;
        map_put(&cpus, (uint32_t)seen->cpu, 0)->value = 1;
        extend_activity(&edges, thread, seen->slot);
    }
    map_each(entry, &census.threads)
        add_edges(&edges, entry->pointer);
    uint64_t active = count_slots_with_two_active(&edges), length = presences->slot_length;
    struct overlap overlap = {.is_known = length,
                              .is_too_small = length && (together < FEWEST_SLOTS_TOGETHER ||
                                                         100 * together < SMALLEST_PERCENT_TOGETHER * active),
                              .threads = census.threads.count,
                              .cpus = cpus.count,
                              .running = running * length,
                              .active = active * length,
                              .together = together * length};
    map_free(&census.threads);
    map_free(&census.threads_per_pid);
    arena_free(&census.arena);
    return overlap;
}

bool presences_have_other(const struct presences *presences, uint64_t time, struct presence own,
                          const int_vector *tids)
{
    uint64_t slot = time / presences->slot_length;
    for (size_t at = vector_count_up_to(&presences->list, slot, slot); at--;) {
        const struct presence *seen = &presences->list.items[at];
        if (seen->slot != slot)
            break;
        if (seen->tid != own.tid && seen->cpu != own.cpu && number_set_has(tids, seen->tid))
            return true;
    }
    return false;
}
