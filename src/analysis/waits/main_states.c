#include "analysis/waits/main_states.h"

struct state_times *state_times_of_nodes(const struct profile *profile, const struct call_tree *tree)
{
    struct state_times *times = memory_new(tree->nodes.count, sizeof *times);
    for (size_t i = tree->nodes.count; --i;) {
        const struct node *node = &tree->nodes.items[i];
        /* Only frames have weight of their own, and contexts do not. */
        if (node->self.period)
            times[i].of[frame_state(&profile->frames.items[node->label])] += node->self.period;
        for (enum thread_state state = 0; state < THREAD_STATES; state++)
            times[node->parent].of[state] += times[i].of[state];
    }
    return times;
}

enum thread_state state_times_longest(const struct state_times *times)
{
    enum thread_state longest = STATE_RUNNING;
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        longest = times->of[state] > times->of[longest] ? state : longest;
    return longest;
}
