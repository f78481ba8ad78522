#include "analysis/profile/hot_code.h"

#include "analysis/profile/from_recording.h"
#include "base/sort.h"
#include "base/text.h"

bool hot_function_is_called(const struct hot_function *hot, const char *symbol)
{
    const char *rest = text_after(hot->function->name, symbol);
    return rest && (!*rest || *rest == '.');
}

static int heaviest_first(const void *left, const void *right)
{
    const struct hot_function *a = left, *b = right;
    if (a->weight.period != b->weight.period)
        return COMPARE(b->weight.period, a->weight.period);
    int by_name =
        strcmp(a->function->name, b->function->name) ?: strcmp(a->start.object->path, b->start.object->path);
    return by_name ?: COMPARE(a->start.offset, b->start.offset);
}

static void add_up_functions(struct hot_code *code, const struct leaf_counts *counts)
{
    AUTO_FREE uint32_t *indexes = /* by function id, plus one */
        memory_new(code->recording->machine->functions.by_id.count, sizeof *indexes);
    for (size_t worker = 0; worker < MOST_WORKERS; worker++) {
        vector_each(spot, &counts->counters[worker].leaves) {
            if (spot->event != code->event->profile_index)
                continue;
            uint32_t *index = &indexes[spot->function_id];
            if (!*index) {
                const struct function *function =
                    code->recording->machine->functions.by_id.items[spot->function_id];
                vector_push(&code->functions, (struct hot_function){.function = function,
                                                                    .start = function_location(function)});
                *index = (uint32_t)code->functions.count;
            }
            weight_add(&code->functions.items[*index - 1].weight, spot->weight);
            weight_add(&code->total, spot->weight);
        }
    }
}

static const char *find_similar_name(const struct hot_code *code, const char *symbol)
{
    const struct hot_function *best = NULL;
    vector_each(hot, &code->functions)
        if (strcasestr(hot->function->name, symbol) && (!best || heaviest_first(hot, best) < 0))
            best = hot;
    return best ? best->function->name : NULL;
}

/* Keeps the functions of this name or, without one, those that reach a share of the total. */
static void keep_wanted(struct hot_code *code, struct hot_code_choice choice)
{
    uint64_t heaviest = 0;
    vector_each(hot, &code->functions)
        heaviest = MAX(heaviest, hot->weight.period);
    size_t kept = 0;
    vector_each(hot, &code->functions) {
        bool is_heavy =
            hot->weight.period == heaviest ||
            percent_of((double)hot->weight.period, (double)code->total.period) >= choice.least_percent;
        if (choice.symbol ? hot_function_is_called(hot, choice.symbol) : is_heavy)
            code->functions.items[kept++] = *hot;
    }
    code->functions.count = kept;
}

static void add_spots(struct hot_code *code, const struct leaf_counts *counts)
{
    AUTO_FREE struct hot_function **by_id =
        memory_new(code->recording->machine->functions.by_id.count, sizeof *by_id);
    vector_each(hot, &code->functions)
        by_id[hot->function->id] = hot;
    for (size_t worker = 0; worker < MOST_WORKERS; worker++)
        vector_each(spot, &counts->counters[worker].leaves)
            if (spot->event == code->event->profile_index && by_id[spot->function_id])
                vector_push(&by_id[spot->function_id]->spots,
                            (struct hot_spot){.offset = spot->offset, .weight = spot->weight});
    vector_each(hot, &code->functions)
        vector_sort_by_key(&hot->spots, offset);
}

const struct event *hot_code_default_event(const struct recording *recording)
{
    const struct perf_file *file = &recording->file;
    for (size_t i = 0; i < file->events.list.count; i++)
        if (perf_file_samples_of(file, i) && !file->events.list.items[i]->describes_waits)
            return file->events.list.items[i];
    return file->events.list.items[0];
}

void hot_code_build(struct hot_code *code, struct recording *recording, const struct leaf_counts *counts,
                    struct hot_code_choice choice)
{
    *code =
        (struct hot_code){.recording = recording, .event = choice.event ?: hot_code_default_event(recording)};
    add_up_functions(code, counts);
    /* As in a report, the total includes the unseen time, so that a function's share is not overstated. */
    if (code->event->profile_index < counts->unseen_periods.count)
        code->total.period += counts->unseen_periods.items[code->event->profile_index];
    code->similar_name = choice.symbol ? find_similar_name(code, choice.symbol) : NULL;
    keep_wanted(code, choice);
    vector_sort(&code->functions, heaviest_first);
    add_spots(code, counts);
}

void hot_code_collect(struct hot_code *code, struct recording *recording, const struct sample_filter *filter,
                      struct hot_code_choice choice)
{
    CLEANUP(leaf_counts_free) struct leaf_counts counts = {0};
    CLEANUP(profile_free) struct profile profile;
    profile_init(&profile, SAME_FUNCTION);
    choice.event = choice.event ?: hot_code_default_event(recording);
    profile_add_recording(&profile, recording,
                          &(struct profile_options){.filter = filter,
                                                    .no_inlines = true,
                                                    .leaf_only = true,
                                                    .skips_stacks = true,
                                                    .leaves = &counts,
                                                    .event = choice.event->name},
                          NULL);
    hot_code_build(code, recording, &counts, choice);
    SWAP(code->health, profile.health);
}

void hot_code_free(struct hot_code *code)
{
    vector_each(function, &code->functions)
        vector_free(&function->spots);
    vector_free(&code->functions);
    health_free(&code->health);
}
