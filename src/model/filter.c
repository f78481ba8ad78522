#include "model/filter.h"

#include "base/clock.h"
#include "base/text.h"

bool sample_filter_is_by_task(const struct sample_filter *filter)
{
    return !filter->dsos.count && !filter->symbols.count && !filter->cpus.count && !filter->time_text &&
           !filter->event;
}

bool sample_filter_is_empty(const struct sample_filter *filter)
{
    return sample_filter_is_by_task(filter) && !filter->comms.count && !filter->pids.count &&
           !filter->tids.count;
}

static bool parse_seconds(const char *text, struct time_range *range)
{
    AUTO_FREE char *start = text_copy_part(text, strcspn(text, ","));
    const char *stop = text + strlen(start) + (strchr(text, ',') != NULL);
    *range = (struct time_range){.first = 0, .last = UINT64_MAX};
    return (!*start || text_to_duration(start, SECOND, &range->first)) &&
           (!*stop || text_to_duration(stop, SECOND, &range->last)) && range->first <= range->last;
}

static bool parse_shares(const char *text, uint64_t first, uint64_t last, struct time_range *range)
{
    char *end;
    double from = 0, to = strtod(text, &end);
    if (end == text || *end++ != '%')
        return false;
    if (*end == '/') {
        double slice = (double)strtol(end + 1, &end, 10);
        from = to * (slice - 1);
        to *= slice;
    } else if (*end == '-') {
        from = to;
        to = strtod(end + 1, &end);
        if (*end++ != '%')
            return false;
    }
    if (*end || !(from >= 0 && from < to && to <= 100))
        return false;
    double length = (double)(last - first) / 100;
    *range = (struct time_range){.first = first + (uint64_t)(from * length),
                                 .last = to < 100 ? first + (uint64_t)(to * length) - 1 : last};
    return true;
}

bool sample_filter_set_times(struct sample_filter *filter, uint64_t first, uint64_t last, struct error *error)
{
    filter->times.count = 0;
    if (!filter->time_text)
        return true;
    bool shares = strchr(filter->time_text, '%');
    CLEANUP(text_list_free) text_list pieces = {0};
    text_split(filter->time_text, shares ? ", " : " ", &pieces);
    vector_each(piece, &pieces) {
        struct time_range range;
        if (shares ? parse_shares(*piece, first, last, &range) : parse_seconds(*piece, &range))
            vector_push(&filter->times, range);
    }
    if (pieces.count && filter->times.count == pieces.count)
        return true;
    return FAIL_USAGE(error,
                      "--time %s: expected START,STOP in seconds, or a share such as 10%%/2 or 0%%-10%%",
                      filter->time_text);
}

bool sample_filter_next_part(const struct sample_filter *filter, uint64_t start, uint64_t end,
                             struct time_range *part)
{
    /* Ranges may overlap and come in any order. */
    const struct time_range *next = NULL;
    vector_each(range, &filter->times)
        if (MIN(range->last, end) > MAX(range->first, start) && (!next || range->first < next->first))
            next = range;
    if (next)
        *part = (struct time_range){.first = MAX(next->first, start), .last = MIN(next->last, end)};
    return next;
}

uint64_t sample_filter_duration(const struct sample_filter *filter, uint64_t first, uint64_t last)
{
    uint64_t covered = 0;
    for (struct time_range part = {.last = first}; sample_filter_next_part(filter, part.last, last, &part);)
        covered += part.last - part.first;
    return covered;
}

static bool lets_pass(const int_vector *numbers, int32_t number)
{
    vector_each(wanted, numbers)
        if (*wanted == number)
            return true;
    return !numbers->count;
}

bool sample_filter_passes_time(const struct sample_filter *filter, uint64_t time)
{
    vector_each(range, &filter->times)
        if (time >= range->first && time <= range->last)
            return true;
    return !filter->times.count;
}

struct time_range sample_filter_times_like(const struct sample_filter *filter, uint64_t time)
{
    struct time_range like = {.first = 0, .last = UINT64_MAX};
    vector_each(range, &filter->times) {
        if (time < range->first)
            like.last = MIN(like.last, range->first - 1);
        else if (time > range->last)
            like.first = MAX(like.first, range->last + 1);
        else
            return *range;
    }
    return like;
}

bool sample_filter_passes_task(const struct sample_filter *filter, int32_t pid, int32_t tid, const char *comm)
{
    return lets_pass(&filter->pids, pid) && lets_pass(&filter->tids, tid) &&
           (!filter->comms.count || text_list_has(&filter->comms, comm));
}

bool sample_filter_passes(const struct sample_filter *filter, const struct sample *sample, const char *comm)
{
    return (!filter->event || sample->event->profile_index == filter->event->profile_index) &&
           sample_filter_passes_time(filter, sample->time) && lets_pass(&filter->cpus, sample->cpu) &&
           sample_filter_passes_task(filter, sample->pid, sample->tid, comm);
}

bool sample_filter_passes_symbol(const struct sample_filter *filter, const char *name, const char *dso,
                                 const char *path)
{
    return (!filter->symbols.count || text_list_has(&filter->symbols, name)) &&
           (!filter->dsos.count || text_list_has(&filter->dsos, dso) || text_list_has(&filter->dsos, path));
}

bool sample_filter_passes_function(const struct sample_filter *filter, const struct function *function)
{
    return sample_filter_passes_symbol(filter, function->name, function_file_name(function),
                                       function_path(function));
}

void sample_filter_free(struct sample_filter *filter)
{
    text_list_free(&filter->comms);
    text_list_free(&filter->dsos);
    text_list_free(&filter->symbols);
    vector_free(&filter->pids);
    vector_free(&filter->tids);
    vector_free(&filter->cpus);
    vector_free(&filter->times);
}
