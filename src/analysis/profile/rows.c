#include "analysis/profile/rows.h"

#include "base/sort.h"
#include "base/text.h"

static bool refuse_key(const char *name, struct error *error)
{
    AUTO_OUTPUT struct output names = {0};
    for (enum sort_key key = 0; key < SORT_KEY_COUNT; key++) {
        if (key == FIRST_BRANCH_KEY)
            output_text(&names, "; with -b also ");
        else if (key)
            output_text(&names, ", ");
        output_text(&names, sort_keys[key].name);
    }
    error_set(error, "--sort: the key \"%s\" is not supported", name);
    error->usage = true;
    return REMEDY(error, "The keys are %s.", output_string(&names));
}

void sort_order_add(struct sort_order *order, enum sort_key key)
{
    if (!sort_order_has(order, key))
        order->keys[order->count++] = key;
    order->mask |= 1U << key;
}

bool sort_order_parse(const char *text, struct sort_order *order, struct error *error)
{
    CLEANUP(text_list_free) text_list names = {0};
    text_split(text, ", ", &names);
    *order = (struct sort_order){0};
    vector_each(name, &names) {
        /* perf takes any beginning of a key, as in "sym". */
        int key = 0;
        while (key < SORT_KEY_COUNT && !text_after(sort_keys[key].name, *name))
            key++;
        if (text_equal(*name, "overhead"))
            continue;
        if (key == SORT_KEY_COUNT)
            return refuse_key(*name, error);
        order->is_chronological |= key == SORT_TIME && name == names.items;
        sort_order_add(order, key);
    }
    return order->count || FAIL_USAGE(error, "--sort needs at least one key");
}

void sort_order_fit(struct sort_order *order, const struct profile *profile)
{
    size_t kept = 0;
    for (size_t i = 0; i < order->count; i++)
        if (!(profile->lacked_sort_keys >> order->keys[i] & 1))
            order->keys[kept++] = order->keys[i];
    order->count = kept;
    order->mask &= ~profile->lacked_sort_keys;
}

unsigned sort_order_context_fields(const struct sort_order *order)
{
    unsigned needed = 0;
    for (size_t i = 0; i < order->count; i++)
        needed |= sort_keys[order->keys[i]].fields;
    return needed;
}

enum frame_detail sort_order_frame_detail(const struct sort_order *order, bool of_branch_source)
{
    enum frame_detail detail = FRAME_IGNORED;
    for (size_t i = 0; i < order->count; i++) {
        const struct sort_key_description *key = &sort_keys[order->keys[i]];
        if (key->value >= KEY_IS_DSO && key->is_branch_source == of_branch_source)
            detail =
                key->value == KEY_IS_DSO && detail != FRAME_BY_FUNCTION ? FRAME_BY_DSO : FRAME_BY_FUNCTION;
    }
    return detail;
}

bool sort_order_needs_branches(const struct sort_order *order)
{
    return order->mask >> FIRST_BRANCH_KEY;
}

bool sort_order_allows_totals(const struct sort_order *order)
{
    return !sort_order_needs_branches(order) && !(sort_order_context_fields(order) & SOURCE_FIELDS);
}

struct building {
    struct rows *rows;
    const struct profile *profile;
    const struct sort_order *order;
    enum frame_detail detail, source_detail;
    struct map by_key;
    uint64_t context_key;
    const struct context *context;
    /* Caches each frame's latest row, as its index plus one, together with the key of that row's context. */
    struct cached_row {
        uint64_t context_key;
        uint32_t row;
    } * cache;
    uint64_t *estimated; /* the estimated part of each node's total; NULL if nothing is estimated */
};

static uint64_t key_of_context(const struct context *context, unsigned fields)
{
    struct context kept = context_restrict(context, fields);
    return digest_of(&kept, sizeof kept).low;
}

static uint64_t key_of_frame(const struct frame *frame, enum frame_detail detail)
{
    if (detail == FRAME_IGNORED)
        return 0;
    return detail == FRAME_BY_FUNCTION ? frame->function_key : (uintptr_t)frame->dso;
}

static uint32_t find_row(struct building *building, uint32_t node)
{
    const struct profile *profile = building->profile;
    struct row row = {.context = building->context, .frame = profile_frame_of(profile, node)};
    uint64_t key = key_of_frame(row.frame, building->detail);
    uint32_t parent = profile->tree.nodes.items[node].parent;
    if (sort_order_needs_branches(building->order) && !profile_is_top(profile, parent)) {
        row.source_frame = profile_frame_of(profile, parent);
        key = hash_pair(key, key_of_frame(row.source_frame, building->source_detail));
    }
    struct map_entry *entry = map_put(&building->by_key, building->context_key, key);
    if (!entry->value) {
        vector_push(&building->rows->list, row);
        entry->value = building->rows->list.count;
    }
    return (uint32_t)entry->value - 1;
}

ALWAYS_INLINE struct row *row_of(struct building *building, uint32_t node)
{
    struct cached_row *cached = &building->cache[building->profile->tree.nodes.items[node].label];
    if (!cached->row || cached->context_key != building->context_key ||
        sort_order_needs_branches(building->order))
        *cached =
            (struct cached_row){.context_key = building->context_key, .row = find_row(building, node) + 1};
    return &building->rows->list.items[cached->row - 1];
}

static void add_self(struct building *building, uint32_t leaf, bool with_totals)
{
    const struct profile *profile = building->profile;
    const struct node *nodes = profile->tree.nodes.items;
    struct row *row =
        row_of(building, profile_owner_of(profile, leaf, sort_order_has(building->order, SORT_INLINE)));
    row->estimated_self += profile_frame_of(profile, leaf)->is_estimate ? nodes[leaf].self.period : 0;
    weight_add(&row->self, nodes[leaf].self);
    if (!with_totals) {
        row->total = row->self;
        row->estimated_total = row->estimated_self;
    }
    building->rows->next_leaf[leaf] = row->first_leaf;
    row->first_leaf = leaf;
}

static void add_context(struct building *building, uint32_t top)
{
    const struct profile *profile = building->profile;
    bool with_totals = sort_order_allows_totals(building->order);
    building->context = profile_context_of(profile, top);
    building->context_key = key_of_context(building->context, sort_order_context_fields(building->order));
    for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);) {
        struct weight self = profile->tree.nodes.items[walk.node].self;
        if (!walk.leaving && (self.samples || self.period))
            add_self(building, walk.node, with_totals);
        if (!with_totals)
            continue;
        /* A recursive function counts once in each stack. */
        struct row *row = row_of(building, walk.node);
        if (walk.leaving) {
            row->depth--;
        } else if (row->depth++ == 0) {
            weight_add(&row->total, profile->totals[walk.node]);
            row->estimated_total += building->estimated ? building->estimated[walk.node] : 0;
            building->rows->next_outermost[walk.node] = row->first_outermost;
            row->first_outermost = walk.node;
        }
    }
}

struct ordering {
    const struct sort_order *order;
    bool by_total;
};

static int compare_by_key(const struct row *a, const struct row *b, const struct sort_key_description *key)
{
    if (key->value < KEY_IS_DSO)
        return a->context == b->context ? 0 : context_compare(a->context, b->context);
    const struct frame *left = row_frame(a, key), *right = row_frame(b, key);
    if (key->value == KEY_IS_DSO)
        return left->dso == right->dso ? 0 : strcmp(left->dso, right->dso);
    return frame_compare(left, right);
}

static int compare_rows(const void *left, const void *right, void *argument)
{
    const struct ordering *ordering = argument;
    const struct row *a = left, *b = right;
    int by_self = COMPARE(b->self.period, a->self.period),
        by_total = COMPARE(b->total.period, a->total.period);
    /* Of two rows with the same total, the caller comes first. It has less weight of its own. */
    int by_weight = by_self ?: by_total;
    if (ordering->by_total)
        by_weight = by_total ?: -by_self;
    int by_time =
        ordering->order->is_chronological ? COMPARE(context_time(a->context), context_time(b->context)) : 0;
    int result = COMPARE(a->context->event, b->context->event) ?: by_time ?: by_weight;
    for (size_t i = 0; !result && i < ordering->order->count; i++)
        result = compare_by_key(a, b, &sort_keys[ordering->order->keys[i]]);
    return result;
}

static uint64_t *estimated_totals(const struct profile *profile)
{
    bool has_estimates = false;
    vector_each(frame, &profile->frames)
        has_estimates |= frame->is_estimate;
    if (!has_estimates)
        return NULL;
    const struct node *nodes = profile->tree.nodes.items;
    uint64_t *totals = memory_new(profile->tree.nodes.count, sizeof *totals);
    for (uint32_t i = (uint32_t)profile->tree.nodes.count; --i;) {
        if (!profile_is_top(profile, i) && profile_frame_of(profile, i)->is_estimate)
            totals[i] += nodes[i].self.period;
        totals[nodes[i].parent] += totals[i];
    }
    return totals;
}

static void round_samples(struct rows *rows)
{
    vector_each(row, &rows->list) {
        row->self.samples = (row->self.samples + COUNT_FRACTIONS / 2) / COUNT_FRACTIONS;
        row->total.samples = (row->total.samples + COUNT_FRACTIONS / 2) / COUNT_FRACTIONS;
    }
}

void rows_build(struct rows *rows, const struct profile *profile, const struct sort_order *order,
                bool by_total)
{
    *rows = (struct rows){.next_leaf = memory_new(profile->tree.nodes.count, sizeof(uint32_t)),
                          .next_outermost = memory_new(profile->tree.nodes.count, sizeof(uint32_t))};
    struct building building = {.rows = rows,
                                .profile = profile,
                                .order = order,
                                .detail = sort_order_frame_detail(order, false),
                                .source_detail = sort_order_frame_detail(order, true)};
    building.estimated = estimated_totals(profile);
    building.cache = memory_new(profile->frames.count, sizeof *building.cache);
    call_tree_each_child(top, &profile->tree, 0)
        if (!order->admits || order->admits(order->scope, profile_context_of(profile, top)))
            add_context(&building, top);
    if (profile->has_fractions)
        round_samples(rows);
    free(building.cache);
    free(building.estimated);
    map_free(&building.by_key);
    if (rows->list.count)
        qsort_r(rows->list.items, rows->list.count, sizeof(struct row), compare_rows,
                &(struct ordering){.order = order, .by_total = by_total});
}

/* Finds or adds the entry of the row's group. Rows are in one group if they agree in all keys of `order`. */
static struct map_entry *entry_of_group(struct map *groups, const struct row *row,
                                        const struct sort_order *order)
{
    uint64_t key = key_of_frame(row->frame, sort_order_frame_detail(order, false));
    if (row->source_frame)
        key = hash_pair(key, key_of_frame(row->source_frame, sort_order_frame_detail(order, true)));
    return map_put(groups, key_of_context(row->context, sort_order_context_fields(order)), key);
}

struct map_entry *row_entry_across_events(struct map *entries, const struct row *row,
                                          const struct sort_order *order)
{
    struct context context = *row->context;
    context.event = 0;
    return entry_of_group(
        entries, &(struct row){.context = &context, .frame = row->frame, .source_frame = row->source_frame},
        order);
}

struct placed_row {
    uint64_t place; /* The index of its group's row in the upper half, and its rank in the lower half. */
    struct row row;
};

/*
 * Inserts each row of `level` into `tree`, after the row of its group. The rows of a group agree in all keys
 * of `above`.
 */
static void add_level(struct rows *tree, const struct rows *level, const struct sort_order *above,
                      uint32_t keys_below, bool by_total)
{
    AUTO_MAP struct map groups = {0};
    AUTO_VECTOR VECTOR(struct placed_row) placed = {0};
    vector_each(row, &tree->list) {
        uint64_t place = (uint64_t)placed.count << 32;
        if (row->keys_below == keys_below + 1)
            entry_of_group(&groups, row, above)->value = place;
        vector_push(&placed, (struct placed_row){.place = place, .row = *row});
    }
    vector_each(row, &level->list) {
        struct weight weight = by_total ? row->total : row->self;
        if (!weight.period && !weight.samples)
            continue;
        struct placed_row member = {.place = entry_of_group(&groups, row, above)->value + placed.count,
                                    .row = *row};
        member.row.keys_below = keys_below;
        if (keys_below)
            member.row.first_leaf = member.row.first_outermost = 0;
        vector_push(&placed, member);
    }
    vector_sort_by_key(&placed, place);
    tree->list.count = 0;
    vector_each(each, &placed)
        vector_push(&tree->list, each->row);
}

void rows_make_hierarchy(struct rows *rows, const struct profile *profile, const struct sort_order *order,
                         bool by_total)
{
    CLEANUP(rows_free) struct rows tree = {0};
    /* These keep the mask of all keys, so that every level assigns a sample to the same frame. */
    struct sort_order above = *order, leading = *order;
    for (above.count = 0; above.count + 1 < order->count; above.count++) {
        CLEANUP(rows_free) struct rows groups;
        leading.count = above.count + 1;
        rows_build(&groups, profile, &leading, by_total);
        add_level(&tree, &groups, &above, (uint32_t)(order->count - leading.count), by_total);
    }
    add_level(&tree, rows, &above, 0, by_total);
    SWAP(rows->list, tree.list);
}

void rows_drop_light(struct rows *rows, const struct profile *profile, double percent, bool by_total)
{
    size_t kept = 0;
    vector_each(row, &rows->list) {
        struct weight weight = by_total ? row->total : row->self;
        double whole = (double)profile->events.items[row->context->event].total.period;
        if ((weight.period || weight.samples) && percent_of((double)weight.period, whole) >= percent)
            rows->list.items[kept++] = *row;
    }
    rows->list.count = kept;
}

void rows_free(struct rows *rows)
{
    vector_free(&rows->list);
    free(rows->next_leaf);
    free(rows->next_outermost);
    *rows = (struct rows){0};
}

const struct row *rows_of_event(const struct rows *rows, uint32_t event, size_t *count)
{
    const struct row *first = NULL;
    *count = 0;
    vector_each(row, &rows->list) {
        if (row->context->event == event) {
            first = first ?: row;
            ++*count;
        }
    }
    return first;
}
