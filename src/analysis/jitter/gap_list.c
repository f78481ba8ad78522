#include "analysis/jitter/gap_list.h"

#include "base/sort.h"

#include "base/input.h"

enum { MOST_IN_MEMORY = 8 << 20 }; /* bytes */

_Static_assert(offsetof(struct gap, parts) + GAP_PARTS * sizeof(struct gap_part) == sizeof(struct gap),
               "a gap is stored only up to its last used part, so `parts` must be the last member");

static size_t stored_size(const struct gap *gap)
{
    return offsetof(struct gap, parts) + gap->part_count * sizeof(struct gap_part);
}

static void spill(struct gap_list *list)
{
    list->spool = list->spool ?: spool_create(&list->failure);
    if (!*list->failure.message)
        spool_write(list->spool, list->pending.data, list->pending.size, &list->failure);
    list->pending.size = 0;
}

void gap_list_add(void *context, const struct gap *gap)
{
    struct gap_list *list = context;
    output_bytes(&list->pending, gap, stored_size(gap));
    if (list->pending.size >= MOST_IN_MEMORY)
        spill(list);
}

static struct gap gap_at(const struct gap_list *list, size_t offset)
{
    struct gap gap;
    memcpy(&gap, list->stored.data + offset, offsetof(struct gap, parts));
    memcpy(&gap, list->stored.data + offset, stored_size(&gap));
    return gap;
}

bool gap_list_finish(struct gap_list *list, const struct jitter *jitter, struct error *error)
{
    if (list->spool)
        spill(list);
    else
        list->stored = output_contents(&list->pending);
    if (*list->failure.message || (list->spool && !spool_map(list->spool, &list->stored, &list->failure))) {
        *error = list->failure;
        return false;
    }
    for (size_t offset = 0; offset < list->stored.size;) {
        struct gap gap = gap_at(list, offset);
        if (map_get(&jitter->cpus_by_number, gap.cpu, 0))
            vector_push(&list->order, (struct listed_gap){.time = gap.time, .offset = offset});
        offset += stored_size(&gap);
    }
    vector_sort_by_key(&list->order, time);
    return true;
}

struct gap gap_list_at(const struct gap_list *list, size_t index)
{
    return gap_at(list, list->order.items[index].offset);
}

void gap_list_free(struct gap_list *list)
{
    if (list->spool > 0) {
        file_unmap(&list->stored);
        descriptor_close(&list->spool);
    }
    vector_free(&list->order);
    output_free(&list->pending);
}
