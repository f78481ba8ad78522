#include "analysis/locks/contention.h"

#include "analysis/locks/blame.h"
#include "analysis/locks/lock_names.h"
#include "analysis/profile/from_recording.h"
#include "analysis/waits/wait_site.h"
#include "base/text.h"

/*
 * These values were chosen by judgement, not measured. A lock's name is sought in STACKS_TRIED_FOR_NAME of
 * its waiters' stacks. is_lock explains FEWEST_WAITS_LIKE_MUTEX. A lock is marked as sampled if more than
 * NOTABLE_UNTRACED_SHARE of its waiting was not traced.
 */
enum { STACKS_TRIED_FOR_NAME = 8, FEWEST_WAITS_LIKE_MUTEX = 8 };
#define NOTABLE_UNTRACED_SHARE 0.05

/* The running totals of one lock, which can have several futexes. */
struct lock_sum {
    const struct futex_log *futex; /* The first of its futexes. */
    uint64_t address;
    struct blame blame;
    stack_times waiters;
};

struct finding {
    struct contention *contention;
    struct lock_log log;
    struct lock_namer namer;
    VECTOR(struct lock_sum) sums;
    /* Indexed by a stack's number in the log. NULL until it is named. */
    const struct named_stack **named;
    struct map named_by_digest;
};

bool recording_can_show_locks(const struct recording *recording)
{
    CLEANUP(schedule_decoder_free) struct schedule_decoder decoder;
    schedule_decoder_init(&decoder, &recording->file.events, recording->tracepoints);
    return decoder.has_role[ROLE_WAIT];
}

/*
 * Decides whether a futex belongs to a lock. In a stripped program, a futex is still LOCK_UNDECIDED only if
 * all its waits expected the value FUTEX_CONTENDED, as those of Rust's mutex do. It could also be a condition
 * variable, whose futex is a counter that can stay at this value. The difference is that only a mutex is
 * released by the thread that waited for it. Without breakpoints no releases are seen, so the number of waits
 * decides instead.
 */
static bool is_lock(const struct lock_log *log, const struct futex_log *futex)
{
    if (!futex->waits.count || futex->kind != LOCK_UNDECIDED)
        return futex->waits.count && futex->kind != LOCK_NONE;
    return log->has_tracing ? futex->was_released_by_waiter : futex->waits.count >= FEWEST_WAITS_LIKE_MUTEX;
}

static void sum_futexes(struct finding *finding)
{
    AUTO_MAP struct map places = {0};
    vector_each(each, &finding->log.futexes) {
        const struct futex_log *futex = *each;
        if (!is_lock(&finding->log, futex))
            continue;
        uint64_t address = lock_address_of(futex->kind, futex->address, futex->value);
        struct map_entry *place = map_put(&places, futex->memory, address);
        if (!place->value) {
            vector_push(&finding->sums, (struct lock_sum){.futex = futex, .address = address});
            place->value = finding->sums.count;
        }
        struct lock_sum *sum = &finding->sums.items[place->value - 1];
        blame_futex(&sum->blame, &finding->log, futex);
        vector_each(wait, &futex->waits)
            vector_push(&sum->waiters, (struct stack_time){.stack = wait->stack, .time = wait->weight});
    }
}

typedef VECTOR(const char *) name_list;

/*
 * Whether this is a C library function, such as malloc or fprintf, that shows what an internal lock is for.
 */
static bool explains_lock(const struct frame *frame)
{
    return text_after(frame->dso, "libc.so") && !frame->unnamed && !strstr(frame->name, "lock") &&
           !strstr(frame->name, "pthread_") && !strstr(frame->name, "futex") &&
           !text_equal(frame->name, "syscall");
}

static void add_name(struct finding *finding, const struct function *function, name_list *names,
                     struct named_stack *named)
{
    struct frame frame = frame_of_function(function);
    bool follows_own = named->own_count && named->own_count == names->count;
    vector_push(names, strings_add(&finding->contention->texts, frame.name));
    if (!frame_is_wait_wrapper(&frame))
        named->own_count = named->telling_count = (uint32_t)names->count;
    else if (follows_own && explains_lock(&frame))
        named->telling_count++;
}

/* Stacks that differ only in their addresses get the same result. */
static const struct named_stack *name_stack(struct finding *finding, uint32_t number)
{
    if (finding->named[number])
        return finding->named[number];
    const struct lock_stack *stack = &finding->log.stacks.items[number];
    struct namer *namer = &finding->log.namer;
    struct arena *arena = &finding->contention->arena;
    AUTO_VECTOR name_list names = {0};
    struct named_stack named = {0};
    vector_reserve(&names, stack->count);
    if (stack->is_cut)
        vector_push(&names, strings_add(&finding->contention->texts, namer->cut->name));
    for (size_t i = stack->count; i--;) {
        const struct place *place = namer_place(namer, stack->frames[i]);
        add_name(finding, place->function, &names, &named);
        for (size_t inner = place->inlined_count; inner--;)
            add_name(finding, place->inlined[inner], &names, &named);
    }
    size_t size = names.count * sizeof *names.items;
    struct digest digest = digest_of(names.items, size);
    struct map_entry *known = map_put(&finding->named_by_digest, digest.low, digest.high);
    if (!known->pointer) {
        named.names = arena_copy(arena, names.items, size);
        named.count = (uint32_t)names.count;
        if (!named.own_count)
            named.own_count = named.telling_count = named.count;
        known->pointer = arena_copy(arena, &named, sizeof named);
    }
    return finding->named[number] = known->pointer;
}

static int compare_times(const void *a, const void *b)
{
    const struct stack_time *first = a, *second = b;
    return COMPARE(second->time, first->time) ?: COMPARE(first->stack, second->stack);
}

/* Merges the items whose stacks have the same function names, and sorts them with the largest time first. */
static void merge_stacks(struct finding *finding, stack_times *times)
{
    AUTO_MAP struct map places = {0};
    size_t kept = 0;
    vector_each(item, times) {
        struct map_entry *place = map_put(&places, (uintptr_t)name_stack(finding, item->stack), 0);
        if (place->value) {
            times->items[place->value - 1].time += item->time;
        } else {
            times->items[kept++] = *item;
            place->value = kept;
        }
    }
    times->count = kept;
    vector_sort(times, compare_times);
}

static uint64_t rounded(double time)
{
    return (uint64_t)MIN(MAX(time + 0.5, 0), 0x1p62);
}

/* Appends the times to `shares`, rounded to nanoseconds, and returns their sum. */
static uint64_t list_shares(struct finding *finding, const stack_times *times, stack_shares *shares)
{
    uint64_t sum = 0;
    vector_each(item, times) {
        sum += rounded(item->time);
        if (rounded(item->time))
            vector_push(shares, (struct stack_share){.stack = finding->named[item->stack],
                                                     .time = rounded(item->time)});
    }
    return sum;
}

/*
 * Tries the debug information at the lock's address, then the variable name that the recorder stored, and
 * then the waiters' calls. The stored name lacks the struct member, but is still valid after a rebuild.
 */
static const char *name_lock(struct finding *finding, const struct lock_sum *sum)
{
    const struct futex_log *futex = sum->futex;
    const char *name =
        lock_name_by_address(&finding->namer, futex->space, sum->address, futex->time) ?: futex->variable;
    for (size_t i = 0; !name && i < MIN(sum->waiters.count, STACKS_TRIED_FOR_NAME); i++) {
        const struct lock_stack *stack = &finding->log.stacks.items[sum->waiters.items[i].stack];
        name = lock_name_by_callers(&finding->namer, stack->frames, stack->count);
    }
    return name ? strings_add(&finding->contention->texts, name) : NULL;
}

static void add_lock(struct finding *finding, struct lock_sum *sum)
{
    merge_stacks(finding, &sum->waiters);
    merge_stacks(finding, &sum->blame.holders);
    struct contended_lock lock = {.name = name_lock(finding, sum),
                                  .kind = sum->futex->kind,
                                  .pid = sum->futex->pid,
                                  .address = sum->address,
                                  .handoff_time = rounded(sum->blame.handoff),
                                  .unknown_time = rounded(sum->blame.unknown)};
    lock.wait_time = list_shares(finding, &sum->waiters, &lock.waiters);
    list_shares(finding, &sum->blame.holders, &lock.holders);
    lock.traced_time = MIN(rounded(sum->blame.traced), lock.wait_time);
    lock.is_sampled =
        (double)(lock.wait_time - lock.traced_time) > NOTABLE_UNTRACED_SHARE * (double)lock.wait_time;
    finding->contention->wait_time = add_saturating(finding->contention->wait_time, lock.wait_time);
    vector_push(&finding->contention->locks, lock);
    vector_free(&sum->waiters);
    vector_free(&sum->blame.holders);
}

static int compare_locks(const void *a, const void *b)
{
    const struct contended_lock *first = a, *second = b;
    int order = COMPARE(second->wait_time, first->wait_time);
    return order ?: COMPARE(first->pid, second->pid) ?: COMPARE(first->address, second->address);
}

static void explain_tracing(struct contention *contention, const struct lock_log *log,
                            const struct events *events)
{
    static const char *const causes[UNTRACED_CAUSES] = {
        [UNTRACED_LOST] = "the ring for their breakpoints overflowed. Record on a less busy machine",
        [UNTRACED_ELSEWHERE] = "the breakpoints were in use for another process or another kind of lock. To "
                               "trace one process, record it with -p",
        [UNTRACED_UNKNOWN_LIBRARY] =
            "the slow paths of a process's mutexes were not found. That needs glibc, "
            "and the symbols of a statically linked program",
        [UNTRACED_ARCHITECTURE] = "that needs x86-64, and a build of perfglass with Zydis",
        [UNTRACED_OLD_KERNEL] = "that needs Linux 5.13 or later",
        [UNTRACED_REGISTERS_TAKEN] = "a debugger or another tool held the debug registers. Record without it",
        [UNTRACED_NO_DESCRIPTORS] = "the breakpoints need three descriptors for each thread and CPU. Raise "
                                    "ulimit -Hn, or launch the program with perfglass",
        [UNTRACED_NO_LOCKED_MEMORY] = "there was no locked memory left for the breakpoints. Raise ulimit -Hl",
        [UNTRACED_REFUSED] = "the kernel or the hypervisor gave no hardware breakpoints"};
    const char *consequence =
        "Short waits are then estimates, and holders are known only where a poll saw them.";
    bool has_event = false, has_sampled = false;
    vector_each(event, &events->list)
        has_event |= text_equal((*event)->name, LOCK_FACT_EVENT_NAME);
    vector_each(lock, &contention->locks)
        has_sampled |= lock->is_sampled;
    if (!has_event)
        health_add_note(&contention->health, "Locks were not traced, because of --no-locks. %s", consequence);
    /*
     * An untraced lock whose waits no poll caught is missing from the list altogether. So the causes that
     * prevent all tracing are reported even if no listed lock is marked as sampled.
     */
    for (enum untraced_cause cause = UNTRACED_LOST; cause < UNTRACED_CAUSES; cause++)
        if (log->has_cause[cause] && (has_sampled || cause > UNTRACED_UNKNOWN_LIBRARY))
            health_add_note(&contention->health, "Some locks were not traced: %s. %s", causes[cause],
                            consequence);
    if (log->has_cause[UNTRACED_BUDGET] && has_sampled)
        health_add_remark(
            &contention->health,
            "Hot locks were sampled instead of traced, so as not to slow the program. The times of "
            "a lock that is marked as sampled are estimates.");
}

static struct health health_of(struct recording *recording)
{
    CLEANUP(profile_free) struct profile profile;
    profile_init(&profile, SAME_FUNCTION);
    profile_add_recording(&profile, recording, &(struct profile_options){.no_inlines = true}, NULL);
    struct health health = {0};
    SWAP(health, profile.health);
    return health;
}

void contention_find(struct contention *contention, struct recording *recording,
                     const struct sample_filter *filter)
{
    *contention = (struct contention){.health = health_of(recording)};
    struct finding finding = {.contention = contention};
    lock_log_read(&finding.log, recording, filter);
    finding.namer.functions = &finding.log.namer;
    finding.named = memory_new(finding.log.stacks.count, sizeof(struct named_stack *));
    sum_futexes(&finding);
    vector_each(sum, &finding.sums)
        add_lock(&finding, sum);
    vector_sort(&contention->locks, compare_locks);
    explain_tracing(contention, &finding.log, &recording->file.events);
    free(finding.named);
    map_free(&finding.named_by_digest);
    vector_free(&finding.sums);
    lock_namer_free(&finding.namer);
    lock_log_free(&finding.log);
}

void contention_free(struct contention *contention)
{
    vector_each(lock, &contention->locks) {
        vector_free(&lock->waiters);
        vector_free(&lock->holders);
    }
    vector_free(&contention->locks);
    health_free(&contention->health);
    strings_free(&contention->texts);
    arena_free(&contention->arena);
}
