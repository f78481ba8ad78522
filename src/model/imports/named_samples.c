#include "model/imports/named_samples.h"

#include "base/text.h"
#include "model/names/functions.h"
#include "model/tasks/module_name.h"

#include <fnmatch.h>

/* What is derived from a file's path. */
struct named_file {
    const char *dso;
    const char *unknown_name; /* the name for code in this file that has no symbol */
    bool is_kernel;
};

struct bytes named_samples_bytes(struct named_samples *samples, struct bytes text)
{
    size_t size = text.size ? strnlen((const char *)text.data, MIN(text.size, LONGEST_IMPORTED_NAME)) : 0;
    const char *kept = strings_add_part(&samples->strings, size ? (const char *)text.data : "", size);
    return (struct bytes){.data = (const uint8_t *)kept, .size = size};
}

const char *named_samples_text(struct named_samples *samples, struct bytes text)
{
    return (const char *)named_samples_bytes(samples, text).data;
}

/* Gives a file the short name that it has in a recording. The caller frees it. */
static char *short_name_of(const char *path, bool *is_kernel)
{
    const char *base = text_base_name(path);
    *is_kernel = true;
    if (text_after(path, KERNEL_NAME) || text_equal(base, "vmlinux") || text_after(base, "vmlinux-"))
        return text_copy(KERNEL_NAME);
    if (text_ends_with(base, ".ko") || strstr(base, ".ko."))
        return module_name_of(path);
    *is_kernel = text_after(path, "[guest.kernel.kallsyms");
    if (fnmatch("perf-[0-9]*.map", base, 0) == 0)
        return text_format(JIT_NAME_FORMAT, (int)strtol(base + strlen("perf-"), NULL, 10));
    return text_copy(script_short_name(path));
}

static const struct named_file *file_at(struct named_samples *samples, const char *path)
{
    struct map_entry *entry = map_put(&samples->files, (uintptr_t)path, 0);
    if (entry->pointer)
        return entry->pointer;
    struct named_file *file = entry->pointer = ARENA_NEW(&samples->strings.arena, struct named_file);
    AUTO_FREE char *dso = short_name_of(path, &file->is_kernel);
    /* FlameGraph's scripts write "[libc.so.6]" too. */
    AUTO_FREE char *unknown_name = *dso == '[' ? text_copy_part(dso, strcspn(dso, "]") + !!strchr(dso, ']'))
                                               : text_format("[%s]", *dso ? dso : "unknown");
    file->dso = strings_add(&samples->strings, dso);
    file->unknown_name = strings_add(&samples->strings, unknown_name);
    return file;
}

uint32_t named_samples_frame(struct named_samples *samples, struct named_frame model)
{
    /* The top bit of an address is free. */
    uint64_t details = (uintptr_t)model.path | (uint64_t)model.inlined << 63;
    if (model.file)
        details = hash_pair(details, hash_pair((uintptr_t)model.file, model.line));
    struct map_entry *entry = map_put(&samples->frame_numbers, (uintptr_t)model.name, details);
    if (entry->value)
        return (uint32_t)entry->value - 1;
    const struct named_file *file = file_at(samples, model.path);
    model.dso = file->dso;
    model.kernel = file->is_kernel || (model.kernel && !text_equal(model.path, UNKNOWN_NAME));
    model.is_cut = text_equal(model.name, CUT_NAME);
    if (!*model.name || text_equal(model.name, UNKNOWN_NAME)) {
        model.name = file->unknown_name;
        model.unnamed = true;
    }
    if (*model.path && !text_equal(model.path, UNKNOWN_NAME))
        samples->facts |= FACT_FILE;
    if (model.file)
        samples->facts |= FACT_SOURCE_LINE;
    vector_push(&samples->frames, model);
    entry->value = samples->frames.count;
    return (uint32_t)entry->value - 1;
}

uint32_t named_samples_unknown_frame(struct named_samples *samples)
{
    const char *none = strings_add(&samples->strings, "");
    return named_samples_frame(samples, (struct named_frame){.name = none, .path = none});
}

void named_samples_count(struct named_samples *samples, const struct named_sample *sample, uint64_t count)
{
    const struct named_frame *frames = samples->frames.items;
    samples->health.samples += count;
    samples->health.cut_stacks += frames[sample->frames[0]].is_cut ? count : 0;
    samples->health.unnamed +=
        frames[sample->frames[named_sample_owner(samples, sample)]].unnamed ? count : 0;
}

bool named_samples_add(struct named_samples *samples, const struct named_sample *sample, struct error *error)
{
    samples->total_samples = add_saturating(samples->total_samples, sample->samples);
    samples->total_period = add_saturating(samples->total_period, sample->period);
    if (UNLIKELY(MAX(samples->total_samples, samples->total_period) > INT64_MAX))
        return FAIL(error, "the weights in %s add up to more than 2^63, which is the limit", samples->name);
    if (sample->has_time) {
        samples->first_time =
            samples->facts & FACT_TIME ? MIN(samples->first_time, sample->time) : sample->time;
        samples->last_time = MAX(samples->last_time, sample->time);
        samples->facts |= FACT_TIME;
    }
    samples->facts |= (sample->comm ? FACT_COMM : 0) | (sample->pid != NO_TASK ? FACT_PID : 0) |
                      (sample->tid != NO_TASK ? FACT_TID : 0) | (sample->cpu != NO_CPU ? FACT_CPU : 0) |
                      (sample->pmu ? FACT_PMU : 0);
    return !samples->take || samples->take(samples->context, sample, error);
}

bool named_samples_refuse_depth(const struct named_samples *samples, const char *part, size_t number,
                                struct error *error)
{
    return FAIL(error, "%s: %s %zu has a stack of more than %s frames, which is the limit", samples->name,
                part, number, GROUPED(DEEPEST_NAMED_STACK));
}

bool named_samples_refuse_events(const struct named_samples *samples, struct error *error)
{
    return FAIL(error, "%s has more than %s events, which is the limit", samples->name, GROUPED(MOST_EVENTS));
}

static void note_share(struct health *health, uint64_t count, const char *singular, const char *plural)
{
    double share = percent_of((double)count, (double)health->samples);
    if (share >= NOTABLE_PERCENT)
        health_add_note(health, "%s sample%s (%.1f%%) %s.", GROUPED(count), PLURAL(count), share,
                        count == 1 ? singular : plural);
}

#define NO_NAME " no name in this input. Names can be found only from the recording that it was made from"
#define CUT_STACK " a stack that ends in [cut]. The recording that this input was made from says why"

void named_samples_finish(struct named_samples *samples)
{
    struct health *health = &samples->health;
    health->lacks_totals = health->is_imported = true;
    health->elapsed_time = health->elapsed_time ?: samples->last_time - samples->first_time;
    samples->facts |= samples->host ? FACT_HOST : 0;
    note_share(health, health->unnamed, "has" NO_NAME, "have" NO_NAME);
    note_share(health, health->cut_stacks, "has" CUT_STACK, "have" CUT_STACK);
    health_note_shrinking(health);
}

void named_samples_free(struct named_samples *samples)
{
    vector_free(&samples->events);
    vector_free(&samples->frames);
    health_free(&samples->health);
    strings_free(&samples->strings);
    map_free(&samples->frame_numbers);
    map_free(&samples->files);
}
