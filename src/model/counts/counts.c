#include "model/counts/counts.h"

#include "base/sort.h"

bool counts_next_row(const struct counts *counts, size_t *position, struct count_row *row)
{
    size_t scopes = counts->scopes.count, events = scopes ? counts->scopes.items[0].list.count : 0;
    bool is_scope_by_scope = split_groups_cpus(counts->split);
    while (*position < scopes * events) {
        size_t index = (*position)++;
        row->scope = &counts->scopes.items[is_scope_by_scope ? index / events : index % scopes];
        row->count = &row->scope->list.items[is_scope_by_scope ? index % events : index / scopes];
        if (row->count->state != COUNT_ABSENT)
            return true;
    }
    return false;
}

struct run_time_range counts_time_range(const struct counts *counts)
{
    AUTO_VECTOR u64_vector times = {0};
    vector_append(&times, counts->run_times.items, counts->run_times.count);
    numbers_sort(&times);
    return (struct run_time_range){
        .least = times.items[0],
        .median = (times.items[(times.count - 1) / 2] + times.items[times.count / 2]) / 2,
        .most = *vector_last(&times)};
}

void counts_free(struct counts *counts)
{
    vector_each(scope, &counts->scopes) {
        vector_each(count, &scope->list)
            free(count->name);
        vector_free(&scope->list);
        free(scope->name);
    }
    vector_free(&counts->scopes);
    vector_free(&counts->run_times);
}
