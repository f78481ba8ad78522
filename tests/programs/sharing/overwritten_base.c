/* A load that overwrites its own base register, beside a counter.
 * Expect false: node.next node.visits
 */
#include "harness.h"

struct node {
    long key;
    struct node *next;
    APART long visits;
};

static SEPARATE struct node *walk(struct node *node)
{
    for (int i = 0; i < ROUND; i++)
        node = *(struct node *volatile *)&node->next;
    return node;
}

static void work(void *object, int thread)
{
    struct node *node = object;
    if (thread % 2) {
        REPEAT BUMP(node->visits);
    } else if (!walk(node)) {
        abort();
    }
}

int main(int count, char **arguments)
{
    struct node *node = new_lines(sizeof *node);
    node->next = node;
    return run_threads(arguments, work, node);
}
