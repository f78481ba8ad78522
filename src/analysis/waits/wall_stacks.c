#include "analysis/waits/wall_stacks.h"

void wall_stacks_init(struct wall_stacks *stacks)
{
    *stacks = (struct wall_stacks){0};
    profile_init(&stacks->tree, SAME_FUNCTION);
    stacks->top = call_tree_add_child(&stacks->tree.tree, 0, 0);
    vector_push(&stacks->list, (struct wall_stack){.leaf = stacks->top, .purpose = PURPOSE_UNKNOWN});
}

void wall_stacks_free(struct wall_stacks *stacks)
{
    profile_free(&stacks->tree);
    vector_free(&stacks->list);
    map_free(&stacks->by_key);
}

void wall_stacks_forget_readers(struct wall_stacks *stacks)
{
    map_free(&stacks->by_key);
}

/* Copies those frames of a reader's stack that are new, and returns the node of the innermost. */
static uint32_t store_frames(struct wall_stacks *stacks, struct wall_reader *reader, uint32_t leaf)
{
    const struct node *nodes = reader->collector->tree.nodes.items;
    const struct functions *functions = &reader->collector->resolver->machine->functions;
    vector_extend(&reader->stored_nodes, reader->collector->tree.nodes.count);
    uint32_t *stored = reader->stored_nodes.items;
    AUTO_VECTOR u32_vector missing = {0};
    uint32_t node = leaf;
    for (; nodes[node].parent && !stored[node]; node = nodes[node].parent)
        vector_push(&missing, node);
    uint32_t parent = stored[node] ?: stacks->top;
    for (size_t i = missing.count; i--;) {
        struct frame frame = frame_of_function(functions->by_id.items[nodes[missing.items[i]].label]);
        parent = stored[missing.items[i]] =
            call_tree_child(&stacks->tree.tree, parent, profile_add_frame(&stacks->tree, &frame));
    }
    return parent;
}

static const char *keep(struct wall_stacks *stacks, const char *text)
{
    return text ? strings_add(&stacks->tree.strings, text) : NULL;
}

static bool is_cut(const struct wall_stacks *stacks, uint32_t node)
{
    const struct profile *tree = &stacks->tree;
    if (node == stacks->top)
        return false;
    while (tree->tree.nodes.items[node].parent != stacks->top)
        node = tree->tree.nodes.items[node].parent;
    return profile_frame_of(tree, node)->is_cut;
}

static void describe_wait(struct wall_stacks *stacks, const struct wall_record *record,
                          struct wall_stack *stack)
{
    const char *object = record->stack.object;
    struct wait_description description =
        wait_describe(&stacks->tree, stack->leaf,
                      (struct wait_facts){.kind = record->stack.kind,
                                          .object = object,
                                          .is_uninterruptible = record->event.is_uninterruptible});
    stack->kind = stack->wait = description.kind;
    stack->purpose = description.purpose;
    if (object && !(record->stack.object_is_address && description.hides_address)) {
        AUTO_FREE char *text = text_format("%s %s", description.kind, object);
        stack->wait = keep(stacks, text);
    }
}

uint32_t wall_stacks_add(struct wall_stacks *stacks, struct wall_reader *reader,
                         const struct wall_record *record)
{
    const struct read_stack *read = &record->stack;
    bool is_wait = record->role != ROLE_CPU_TIME;
    uint64_t details = (uint64_t)read->node << 32 | (uint64_t)read->kind << 2 |
                       (uint64_t)record->event.is_uninterruptible << 1 | is_wait;
    uint64_t texts =
        hash_pair(hash_pair((uintptr_t)reader, (uintptr_t)read->object), (uintptr_t)read->source.line);
    uint64_t known = map_get(&stacks->by_key, details, texts);
    if (LIKELY(known))
        return (uint32_t)known;
    struct wall_stack stack = {.leaf = store_frames(stacks, reader, read->node),
                               .source_line = keep(stacks, read->source.line),
                               .source_file = keep(stacks, read->source.file)};
    stack.is_cut = is_cut(stacks, stack.leaf);
    if (is_wait)
        describe_wait(stacks, record, &stack);
    /* Several readers can have seen the same stack. It must get one index, whichever of them saw it first. */
    uint64_t same[] = {stack.leaf, (uintptr_t)stack.wait, (uintptr_t)stack.source_line, stack.purpose,
                       is_wait};
    struct digest digest = digest_of(same, sizeof same);
    struct map_entry *entry = map_put(&stacks->by_key, digest.low, digest.high);
    if (!entry->value) {
        entry->value = stacks->list.count;
        vector_push(&stacks->list, stack);
    }
    uint64_t index = entry->value;
    map_put(&stacks->by_key, details, texts)->value = index;
    return (uint32_t)index;
}

uint32_t wall_stacks_insert(const struct wall_stacks *stacks, uint32_t index, struct profile *profile,
                            uint32_t node, uint32_t *frames)
{
    AUTO_VECTOR u32_vector path = {0};
    profile_path(&stacks->tree, stacks->list.items[index].leaf, &path);
    for (size_t i = path.count - 1; i--;) {
        uint32_t label = stacks->tree.tree.nodes.items[path.items[i]].label;
        frames[label] = frames[label] ?: profile_add_frame(profile, &stacks->tree.frames.items[label]) + 1;
        node = call_tree_child(&profile->tree, node, frames[label] - 1);
    }
    return node;
}

uint32_t wall_stacks_copy(struct wall_stacks *stacks, const struct wall_stacks *from, uint32_t index,
                          uint32_t *frames)
{
    if (index == NO_STACK)
        return NO_STACK;
    struct wall_stack stack = from->list.items[index];
    stack.leaf = wall_stacks_insert(from, index, &stacks->tree, stacks->top, frames);
    stack.wait = keep(stacks, stack.wait);
    stack.source_line = keep(stacks, stack.source_line);
    stack.source_file = keep(stacks, stack.source_file);
    vector_push(&stacks->list, stack);
    return (uint32_t)stacks->list.count - 1;
}
