/* Computes the rows of `mem report`: the sampled accesses, added up by the keys that the user chose. */
#include "analysis/sharing/survey.h"

static const char *value_of(const struct ranked_instruction *row, enum access_key key)
{
    const char *const values[ACCESS_KEYS] = {
        [ACCESS_LEVEL] = row->level,   [ACCESS_FUNCTION] = row->function, [ACCESS_OBJECT] = row->object,
        [ACCESS_SOURCE] = row->source, [ACCESS_MEMBER] = row->member,     [ACCESS_TYPE] = row->owner};
    return values[key];
}

static int compare_rows(const void *a, const void *b)
{
    const struct access_row *first = a, *second = b;
    int order = access_cost_compare(&first->cost, &second->cost);
    for (size_t key = 0; key < ACCESS_KEYS && !order; key++)
        order = strcmp(first->values[key] ?: "", second->values[key] ?: "");
    return order;
}

void profile_accesses(struct survey *survey)
{
    struct sharing *sharing = survey->sharing;
    AUTO_MAP struct map indexes = {0};
    vector_each(instruction, &sharing->instructions) {
        struct access_row row = {0};
        vector_each(key, &survey->options->access_keys) {
            const char *value = value_of(instruction, (enum access_key) * key);
            row.values[*key] = value ? strings_add(&sharing->texts, value) : NULL;
        }
        struct digest digest = digest_of(row.values, sizeof row.values);
        struct map_entry *index = map_put(&indexes, digest.low, digest.high);
        if (!index->value) {
            vector_push(&sharing->accesses, row);
            index->value = sharing->accesses.count;
        }
        access_cost_add(&sharing->accesses.items[index->value - 1].cost, instruction->cost);
    }
    vector_sort(&sharing->accesses, compare_rows);
}
