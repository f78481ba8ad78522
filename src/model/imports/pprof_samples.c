#include "model/imports/pprof_samples.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/imports/pprof.h"

enum {
    LARGEST_PPROF_MB = 1024,
    /*
     * One byte of a sample can stand for many inlined frames, in each of many events. Go's heap profiles,
     * with four events, stay below 5 frames a byte. Up to FREE_FRAMES, any ratio is harmless.
     */
    MOST_FRAMES_PER_BYTE = 50,
    FREE_FRAMES = 1 << 24,
    MOST_COMMENTS = 10, /* This many of the file's comments become remarks. */
    NO_COLUMN = -1,
};

/* Where an event's weights are among a sample's values. */
struct columns {
    int samples, period;
    uint64_t scale;         /* from the unit of its periods to that of the event */
    uint64_t sample_period; /* If no column counts samples: the period of one sample, or 0. */
    uint64_t records, total;
};

struct place {
    size_t first_frame, frame_count; /* in `frames`, innermost first */
};

struct reader {
    struct pprof_file file;
    struct named_samples *samples;
    struct error *error;
    bool is_damaged; /* It refers to a string, a function or a location that it lacks. */
    const char **strings;
    VECTOR(struct columns) events;
    struct map mappings, functions; /* by id */
    struct map places;              /* by a location's id */
    u32_vector frames;
    struct pprof_sample record;
    u32_vector stack;
    uint64_t frames_left;
};

static const char *string_at(struct reader *reader, uint64_t index)
{
    if (index >= reader->file.strings.count) {
        reader->is_damaged = true;
        return strings_add(&reader->samples->strings, "");
    }
    return reader->strings[index] =
               reader->strings[index]
                   ?: named_samples_text(reader->samples, reader->file.strings.items[index]);
}

/* 0 if it is not a unit of time. */
static uint64_t nanoseconds_in(const char *unit)
{
    static const struct {
        const char *names;
        uint64_t nanoseconds;
    } units[] = {{.names = "nanoseconds nanosecond ns", .nanoseconds = 1},
                 {.names = "microseconds microsecond us", .nanoseconds = MICROSECOND},
                 {.names = "milliseconds millisecond ms", .nanoseconds = MILLISECOND},
                 {.names = "seconds second s", .nanoseconds = SECOND}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_has_word(units[i].names, unit))
            return units[i].nanoseconds;
    return 0;
}

/*
 * Go and perfglass call a column of sample counts "samples" or "EVENT samples". perf_to_profile calls it
 * "EVENT_sample".
 */
static bool counts_samples(struct reader *reader, size_t column)
{
    const char *name = string_at(reader, reader->file.types.items[column].type);
    return text_ends_with(name, "samples") || text_ends_with(name, "sample");
}

/* Adds the event that begins at this column, and returns the last of its columns. */
static size_t add_event(struct reader *reader, size_t first)
{
    const struct pprof_file *file = &reader->file;
    bool has_samples = counts_samples(reader, first);
    /* In perfglass's export of folded stacks, the event too is called "samples". */
    bool is_pair = has_samples && first + 1 < file->types.count &&
                   (!counts_samples(reader, first + 1) ||
                    text_equal(string_at(reader, file->types.items[first + 1].type), "samples"));
    size_t last = first + is_pair;
    const char *unit = string_at(reader, file->types.items[last].unit);
    struct named_event event = {.name = string_at(reader, file->types.items[last].type),
                                .is_time = nanoseconds_in(unit),
                                .has_stacks = true};
    struct columns columns = {.samples = has_samples ? (int)first : NO_COLUMN,
                              .period = (int)last,
                              .scale = nanoseconds_in(unit) ?: 1};
    /* A function graph's export has nanoseconds in both of its columns. */
    if (has_samples && nanoseconds_in(string_at(reader, file->types.items[first].unit)))
        columns.samples = NO_COLUMN;
    else if (!has_samples && event.is_time && unit == string_at(reader, file->period_type.unit))
        columns.sample_period = file->period;
    if (columns.samples == NO_COLUMN && !columns.sample_period)
        event.unit = unit;
    vector_push(&reader->events, columns);
    vector_push(&reader->samples->events, event);
    return last;
}

/* The first event is the one that pprof shows by default, since views that show only one take the first. */
static void add_events(struct reader *reader)
{
    const struct pprof_file *file = &reader->file;
    const char *wanted = string_at(reader, file->default_type);
    size_t shown = SIZE_MAX;
    for (size_t first = 0, last; first < file->types.count; first = last + 1) {
        last = add_event(reader, first);
        if (shown == SIZE_MAX &&
            (last + 1 == file->types.count || wanted == string_at(reader, file->types.items[first].type) ||
             wanted == string_at(reader, file->types.items[last].type)))
            shown = reader->events.count - 1;
    }
    for (; shown; shown--) {
        SWAP(reader->events.items[shown], reader->events.items[shown - 1]);
        SWAP(reader->samples->events.items[shown], reader->samples->events.items[shown - 1]);
    }
}

static void add_frame(struct reader *reader, struct named_frame frame)
{
    vector_push(&reader->frames, named_samples_frame(reader->samples, frame));
}

/* As in a recording, a frame without a symbol is named after its file and its offset there. */
static void add_unnamed_frame(struct reader *reader, const struct pprof_location *location,
                              const struct pprof_mapping *mapping, const char *path)
{
    uint64_t offset = mapping ? location->address - mapping->start + mapping->offset : 0;
    AUTO_FREE char *name = *path ? text_format("%s+0x%llx", text_base_name(path), (unsigned long long)offset)
                                 : text_format("0x%llx", (unsigned long long)location->address);
    add_frame(reader, (struct named_frame){.name = strings_add(&reader->samples->strings, name),
                                           .path = path,
                                           .unnamed = true});
}

static void add_place(struct reader *reader, const struct pprof_location *location)
{
    const struct pprof_mapping *mapping = map_get_pointer(&reader->mappings, location->mapping, 0);
    const char *path = string_at(reader, mapping ? mapping->file_name : 0);
    struct place place = {.first_frame = reader->frames.count};
    for (size_t i = 0; i < location->line_count; i++) {
        const struct pprof_line *line = &reader->file.lines.items[location->first_line + i];
        const struct pprof_function *function = map_get_pointer(&reader->functions, line->function, 0);
        reader->is_damaged |= !function && line->function;
        if (!function)
            continue;
        const char *name = string_at(reader, function->name), *file = string_at(reader, function->file_name);
        add_frame(reader,
                  (struct named_frame){.name = *name ? name : string_at(reader, function->system_name),
                                       .path = path,
                                       .file = *file ? file : NULL,
                                       .line = (uint32_t)line->line,
                                       .inlined = i + 1 < location->line_count});
    }
    if (reader->frames.count == place.first_frame)
        add_unnamed_frame(reader, location, mapping, path);
    place.frame_count = reader->frames.count - place.first_frame;
    map_put(&reader->places, location->id, 0)->pointer =
        arena_copy(&reader->samples->strings.arena, &place, sizeof place);
}

static void add_places(struct reader *reader)
{
    vector_each(mapping, &reader->file.mappings)
        map_put(&reader->mappings, mapping->id, 0)->pointer = mapping;
    vector_each(function, &reader->file.functions)
        map_put(&reader->functions, function->id, 0)->pointer = function;
    vector_each(location, &reader->file.locations)
        add_place(reader, location);
}

/* The keys are those of perfglass, perf_to_profile and OpenTelemetry. */
static void take_labels(struct reader *reader, struct named_sample *sample)
{
    vector_each(label, &reader->record.labels) {
        const char *key = string_at(reader, label->key), *text = string_at(reader, label->text);
        int32_t number = (int32_t)(*text ? strtoull(text, NULL, 10) : label->number);
        if (*text && text_has_word("comm thread_comm thread.name", key))
            sample->comm = text;
        else if (text_has_word("pid process.pid", key))
            sample->pid = number;
        else if (text_has_word("tid thread.id", key))
            sample->tid = number;
        else if (text_equal(key, "cpu"))
            sample->cpu = number;
    }
}

static bool build_stack(struct reader *reader, size_t number, struct named_sample *sample)
{
    const u64_vector *locations = &reader->record.locations;
    reader->stack.count = 0;
    for (size_t i = locations->count; i--;) {
        const struct place *place = map_get_pointer(&reader->places, locations->items[i], 0);
        reader->is_damaged |= !place;
        if (!place)
            continue;
        if (reader->stack.count + place->frame_count > DEEPEST_NAMED_STACK)
            return named_samples_refuse_depth(reader->samples, "sample", number, reader->error);
        for (size_t j = place->frame_count; j--;)
            vector_push(&reader->stack, reader->frames.items[place->first_frame + j]);
    }
    if (!reader->stack.count)
        vector_push(&reader->stack, named_samples_unknown_frame(reader->samples));
    sample->frames = reader->stack.items;
    sample->depth = reader->stack.count;
    return true;
}

static bool spend_frames(struct reader *reader, size_t count)
{
    reader->frames_left = subtract_saturating(reader->frames_left, count);
    return reader->frames_left ||
           FAIL(reader->error,
                "the stacks of %s have more than %d frames for each of its bytes, which is the limit",
                reader->samples->name, MOST_FRAMES_PER_BYTE);
}

static bool take_record(struct reader *reader, size_t number)
{
    struct named_samples *samples = reader->samples;
    const uint64_t *values = reader->record.values.items;
    vector_each(value, &reader->record.values) {
        if (*value > INT64_MAX) {
            error_set(reader->error,
                      "%s: sample %zu has a negative value, as the difference of two profiles does",
                      samples->name, number);
            return REMEDY(reader->error, "Give both profiles to perfglass diff.");
        }
    }
    struct named_sample sample = {.pid = NO_TASK, .tid = NO_TASK, .cpu = NO_CPU};
    take_labels(reader, &sample);
    if (!build_stack(reader, number, &sample) || !spend_frames(reader, sample.depth))
        return false;
    uint64_t counted = 0;
    vector_each(event, &reader->events) {
        sample.event = (uint32_t)(event - reader->events.items);
        uint64_t period = values[event->period];
        if (event->samples != NO_COLUMN)
            sample.samples = values[event->samples];
        else
            sample.samples =
                event->sample_period ? (period + event->sample_period / 2) / event->sample_period : 0;
        if (__builtin_mul_overflow(period, event->scale, &sample.period))
            sample.period = UINT64_MAX;
        if (!sample.period && !sample.samples)
            continue;
        if (!spend_frames(reader, sample.depth) || !named_samples_add(samples, &sample, reader->error))
            return false;
        counted += sample.samples;
        event->records++;
        event->total += sample.period;
    }
    /* Where no value counts samples, each record is one. */
    named_samples_count(samples, &sample, counted ?: !!samples->events.items[0].unit);
    return true;
}

static void describe(struct reader *reader)
{
    struct named_samples *samples = reader->samples;
    const struct pprof_file *file = &reader->file;
    for (size_t i = 0; i < reader->events.count; i++)
        samples->events.items[i].typical_period =
            (double)reader->events.items[i].total / (double)MAX(reader->events.items[i].records, 1);
    samples->has_periods = samples->health.complete = true;
    samples->health.elapsed_time = file->duration <= INT64_MAX ? file->duration : 0;
    for (size_t i = 0; i < MIN(file->comments.count, MOST_COMMENTS); i++)
        health_add_remark(&samples->health, "The file's comment: %s",
                          string_at(reader, file->comments.items[i]));
}

static void reader_free(struct reader *reader)
{
    pprof_free(&reader->file);
    free(reader->strings);
    vector_free(&reader->events);
    map_free(&reader->mappings);
    map_free(&reader->functions);
    map_free(&reader->places);
    vector_free(&reader->frames);
    pprof_sample_free(&reader->record);
    vector_free(&reader->stack);
}

/* Writers put the names last, so nothing useful can be read from a truncated profile. */
static bool refuse_damage(const struct reader *reader, const char *cause)
{
    return FAIL(reader->error, "%s is a truncated or damaged pprof profile: %s", reader->samples->name,
                cause);
}

bool pprof_samples_read(void *source, struct named_samples *samples, struct error *error)
{
    const struct bytes *contents = source;
    if (contents->size > (size_t)LARGEST_PPROF_MB << 20)
        return FAIL(error, "%s is a pprof profile of more than 1 GB, which is the limit", samples->name);
    CLEANUP(reader_free)
    struct reader reader = {.samples = samples,
                            .error = error,
                            .frames_left = FREE_FRAMES + MOST_FRAMES_PER_BYTE * contents->size};
    if (!pprof_open(&reader.file, *contents))
        return refuse_damage(&reader, "a field is incomplete");
    if (reader.file.types.count > MOST_EVENTS)
        return named_samples_refuse_events(samples, error);
    reader.strings = memory_new(reader.file.strings.count, sizeof *reader.strings);
    if (reader.file.types.count)
        add_events(&reader);
    add_places(&reader);
    samples->wall_offset = reader.file.time;
    samples->facts |= reader.file.time ? FACT_DATE : 0;
    struct cursor rest = cursor_over(*contents, false);
    for (size_t number = 1; !reader.is_damaged && pprof_next_sample(&rest, &reader.record); number++) {
        if (!reader.file.types.count || reader.record.values.count != reader.file.types.count)
            return refuse_damage(&reader, "a sample does not have one value for each sample type");
        if (!take_record(&reader, number))
            return false;
    }
    describe(&reader);
    if (rest.failed)
        return refuse_damage(&reader, "a sample is incomplete");
    return !reader.is_damaged || refuse_damage(&reader, "it lacks a name or a location that it refers to");
}
