#include "analysis/waits/thread_groups.h"

#include "analysis/waits/wait_kinds.h"
#include "analysis/waits/wait_site.h"
#include "base/sort.h"
#include "base/text.h"

/* These values were chosen by judgement, not measured. */
/*
 * Waits are one activity if this many of their innermost functions agree. A program often has its own wrapper
 * or two around the wait.
 */
enum { FRAMES_OF_PLACE = 3 };
/* An activity's path includes a caller only if this share of the activity's time has that caller. */
#define AGREEING_PERCENT 90.0

/* One stack of one thread. */
struct leaf {
    uint64_t place; /* the group in the upper half, and the activity in the lower */
    const struct context *context;
    uint32_t node, thread;
};
typedef VECTOR(struct leaf) leaf_list;
typedef VECTOR(const struct frame *) frame_path;

/*
 * One thread. It can have several contexts, because it can change its name. It is grouped by the context and
 * the stack in which it spent the most time.
 */
struct thread {
    const struct context *context;
    uint64_t context_time;
    uint32_t stack;
    uint64_t stack_time;
    uint32_t group;
};

struct building {
    const struct profile *profile;
    bool *is_own_code; /* Indexed by frame: whether it is the program's own code. */
    leaf_list leaves;
    VECTOR(struct thread) threads;
    thread_groups groups;
};

static uint64_t time_of(const struct profile *profile, uint32_t node)
{
    return profile->tree.nodes.items[node].self.period;
}

static enum thread_state state_of(const struct profile *profile, uint32_t node)
{
    return frame_state(profile_frame_of(profile, node));
}

static bool *find_own_code(const struct profile *profile)
{
    bool *is_own_code = memory_new(profile->frames.count, sizeof *is_own_code);
    vector_each(frame, &profile->frames) {
        bool is_start_up = frame->is_root && !text_equal(frame->name, "main");
        is_own_code[frame - profile->frames.items] =
            !is_start_up && !frame->unnamed && !frame->marks_state && !frame_is_wait_wrapper(frame);
    }
    return is_own_code;
}

/*
 * Sets `path` to the function whose self time this stack is, followed by its callers in the program's own
 * code, up to `most` frames in all. A name that repeats directly is listed once.
 */
static void find_path(const struct building *building, uint32_t leaf, size_t most, frame_path *path)
{
    const struct profile *profile = building->profile;
    const struct node *nodes = profile->tree.nodes.items;
    uint32_t owner = profile_owner_of(profile, leaf, state_of(profile, leaf) != STATE_RUNNING);
    path->count = 0;
    if (!profile_frame_of(profile, owner)->marks_state || state_of(profile, leaf) == STATE_RUNNING)
        vector_push(path, profile_frame_of(profile, owner));
    for (uint32_t node = nodes[owner].parent; !profile_is_top(profile, node) && path->count < most;
         node = nodes[node].parent)
        if (building->is_own_code[nodes[node].label] &&
            !(path->count && (*vector_last(path))->name == profile_frame_of(profile, node)->name))
            vector_push(path, profile_frame_of(profile, node));
}

static void list_leaves(struct building *building, uint32_t event)
{
    const struct profile *profile = building->profile;
    AUTO_MAP struct map by_id = {0};
    call_tree_each_child(top, &profile->tree, 0) {
        const struct context *context = profile_context_of(profile, top);
        if (context->event != event || !profile->totals[top].period)
            continue;
        struct map_entry *entry = map_put(&by_id, (uint32_t)context->pid, (uint32_t)context->tid);
        if (!entry->value) {
            vector_push(&building->threads, (struct thread){.context = context});
            entry->value = building->threads.count;
        }
        struct thread *thread = &building->threads.items[entry->value - 1];
        if (profile->totals[top].period > thread->context_time) {
            thread->context = context;
            thread->context_time = profile->totals[top].period;
        }
        for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);) {
            uint64_t time = walk.leaving ? 0 : time_of(profile, walk.node);
            if (!time)
                continue;
            vector_push(
                &building->leaves,
                (struct leaf){.context = context, .node = walk.node, .thread = (uint32_t)entry->value - 1});
            if (time > thread->stack_time && profile->tree.nodes.items[walk.node].parent != top) {
                thread->stack = walk.node;
                thread->stack_time = time;
            }
        }
    }
}

static size_t length_without_number(const char *name)
{
    size_t length = strlen(name);
    while (length && strchr("0123456789", name[length - 1]))
        length--;
    return length;
}

static void form_groups(struct building *building)
{
    AUTO_MAP struct map by_key = {0};
    AUTO_VECTOR frame_path path = {0};
    vector_each(thread, &building->threads) {
        const struct context *context = thread->context;
        path.count = 0;
        if (thread->stack)
            find_path(building, thread->stack, SIZE_MAX, &path);
        const struct frame *entry = path.count && !(*vector_last(&path))->is_cut ? *vector_last(&path) : NULL;
        size_t stem = length_without_number(context->comm);
        bool is_main = context->pid == context->tid;
        uint64_t details = digest_of(context->comm, stem).low ^ (uint64_t)context->is_idle << 1 ^ is_main;
        /* An idle group is shown as one wait, so its threads must wait in the same function. */
        const struct frame *job = is_main ? NULL : entry;
        if (context->is_idle && path.count)
            job = path.items[0];
        struct map_entry *known = map_put(&by_key, details, (uintptr_t)job);
        if (!known->value) {
            vector_push(&building->groups, (struct thread_group){.name = text_copy(context->comm),
                                                                 .entry = is_main ? NULL : entry,
                                                                 .is_idle = context->is_idle,
                                                                 .tid = context->tid});
            known->value = building->groups.count;
        }
        thread->group = (uint32_t)known->value - 1;
        struct thread_group *group = &building->groups.items[thread->group];
        group->threads++;
        group->tid = MIN(group->tid, context->tid);
        if (!text_equal(group->name, context->comm)) {
            free(group->name);
            group->name = text_format("%.*s*", (int)stem, context->comm);
        }
    }
}

/* Assigns each leaf to an activity of its group, and sorts the leaves by group and activity. */
static void place_leaves(struct building *building)
{
    AUTO_MAP struct map by_key = {0};
    AUTO_VECTOR frame_path path = {0};
    vector_each(leaf, &building->leaves) {
        enum thread_state state = state_of(building->profile, leaf->node);
        uint64_t group = building->threads.items[leaf->thread].group, key = state;
        path.count = 0;
        /* It matters little where a thread was when it had to wait for a CPU. */
        if (state == STATE_RUNNING || state == STATE_BLOCKED)
            find_path(building, leaf->node, state == STATE_BLOCKED ? FRAMES_OF_PLACE : 1, &path);
        vector_each(frame, &path)
            key = hash_pair(key, (uintptr_t)*frame);
        const char *wait = state == STATE_BLOCKED ? leaf->context->wait : NULL;
        if (wait)
            key = hash_pair(key, digest_of(wait, strcspn(wait, " ")).low);
        struct map_entry *entry = map_put(&by_key, group, key);
        entry->value = entry->value ?: by_key.count;
        leaf->place = group << 32 | entry->value;
    }
    vector_sort_by_key(&building->leaves, place);
}

struct text_time {
    const char *text;
    uint64_t time;
};

/* Adds up time by interned text, and keeps the text that has the most. */
static void add_to_text(struct map *times, struct text_time added, struct text_time *longest)
{
    added.time = map_put(times, (uintptr_t)added.text, 0)->value += added.time;
    if (!longest->text || added.time > longest->time ||
        (added.time == longest->time && strcmp(added.text, longest->text) < 0))
        *longest = added;
}

static void find_common_path(const struct building *building, const struct leaf *first,
                             const struct leaf *end, struct activity *activity)
{
    const struct profile *profile = building->profile;
    const struct leaf *longest = first;
    for (const struct leaf *leaf = first; leaf < end; leaf++)
        longest = time_of(profile, leaf->node) > time_of(profile, longest->node) ? leaf : longest;
    AUTO_VECTOR frame_path chosen = {0}, other = {0};
    find_path(building, longest->node, SIZE_MAX, &chosen);
    /* The time of the stacks that share exactly this many frames with the chosen one. */
    AUTO_FREE uint64_t *sharing = memory_new(chosen.count + 1, sizeof *sharing);
    for (const struct leaf *leaf = first; leaf < end; leaf++) {
        find_path(building, leaf->node, chosen.count, &other);
        size_t shared = 0;
        while (shared < MIN(chosen.count, other.count) && chosen.items[shared] == other.items[shared])
            shared++;
        sharing[shared] += time_of(profile, leaf->node);
    }
    uint64_t agreeing = activity->time;
    for (size_t i = 0; i < chosen.count; i++) {
        agreeing -= sharing[i];
        if (percent_of((double)agreeing, (double)activity->time) < AGREEING_PERCENT)
            break;
        vector_push(&activity->path, chosen.items[i]);
    }
}

static void add_activity(struct building *building, const struct leaf *first, const struct leaf *end)
{
    const struct profile *profile = building->profile;
    struct thread_group *group = &building->groups.items[first->place >> 32];
    struct activity activity = {.state = state_of(profile, first->node)};
    AUTO_MAP struct map waits = {0}, wakers = {0};
    struct text_time wait = {0}, waker = {0};
    for (const struct leaf *leaf = first; leaf < end; leaf++) {
        const struct context *context = leaf->context;
        uint64_t time = time_of(profile, leaf->node);
        activity.time += time;
        activity.estimated += profile_frame_of(profile, leaf->node)->is_estimate ? time : 0;
        group->working_time += context->waits_for_work ? 0 : time;
        if (context->wait && activity.state == STATE_BLOCKED && !text_equal(context->wait, UNKNOWN_WAIT))
            add_to_text(&waits, (struct text_time){.text = context->wait, .time = time}, &wait);
        if (context->waker)
            add_to_text(&wakers, (struct text_time){.text = context->waker, .time = time}, &waker);
    }
    activity.wait = wait.text;
    activity.waker = waker.time > activity.time / 2 ? waker.text : NULL;
    activity.other_waits = subtract_saturating(waits.count, 1);
    if (activity.state != STATE_RUNNABLE)
        find_common_path(building, first, end, &activity);
    group->time += activity.time;
    group->times[activity.state] += activity.time;
    vector_push(&group->activities, activity);
}

static int longest_first(const void *left, const void *right)
{
    const struct activity *a = left, *b = right;
    int by_time = COMPARE(b->time, a->time) ?: COMPARE(a->state, b->state);
    return by_time || !a->path.count || !b->path.count ? by_time
                                                       : frame_compare(a->path.items[0], b->path.items[0]);
}

static int most_work_first(const void *left, const void *right)
{
    const struct thread_group *a = left, *b = right;
    int by_time = a->is_idle ? COMPARE(b->time, a->time) : COMPARE(b->working_time, a->working_time);
    return COMPARE(a->is_idle, b->is_idle) ?: by_time ?: COMPARE(a->tid, b->tid);
}

thread_groups thread_groups_build(const struct profile *profile, uint32_t event)
{
    AUTO_FREE bool *is_own_code = find_own_code(profile);
    struct building building = {.profile = profile, .is_own_code = is_own_code};
    list_leaves(&building, event);
    form_groups(&building);
    place_leaves(&building);
    const struct leaf *leaves = building.leaves.items;
    for (size_t first = 0, end = 0; first < building.leaves.count; first = end) {
        while (end < building.leaves.count && leaves[end].place == leaves[first].place)
            end++;
        add_activity(&building, leaves + first, leaves + end);
    }
    vector_each(group, &building.groups)
        vector_sort(&group->activities, longest_first);
    vector_sort(&building.groups, most_work_first);
    vector_free(&building.leaves);
    vector_free(&building.threads);
    return building.groups;
}

void thread_groups_free(thread_groups *groups)
{
    vector_each(group, groups) {
        vector_each(activity, &group->activities)
            vector_free(&activity->path);
        vector_free(&group->activities);
        free(group->name);
    }
    vector_free(groups);
}
