#include "format/perf_file.h"

#include "base/decoding.h"
#include "base/input_limits.h"
#include "base/text.h"
#include "format/imports/pprof.h"

#include <stdarg.h>
#include <stdio.h>

enum { PIPE_HEADER_SIZE = 16, HEADER_SIZE = 104, SECTION_SIZE = 16, EVENT_TYPE_NAME_SIZE = 64 };

struct header {
    uint64_t attr_size, attrs_offset, attrs_size, types_offset, types_size;
    uint64_t feature_bits[FEATURE_LIMIT / 64];
};

void perf_file_note_damage(struct perf_file *file, const char *format, ...)
{
    if (file->damage)
        return;
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    file->damage = text_copy(text);
}

bool perf_file_refuse_events(const struct perf_file *file, struct error *error)
{
    return FAIL(error, "%s lists more than %s events, which is the limit", file->path, GROUPED(MOST_EVENTS));
}

static bool magic_is(struct bytes contents, const char *magic)
{
    return contents.size >= 8 && memcmp(contents.data, magic, 8) == 0;
}

bool perf_file_has_magic(struct bytes contents)
{
    return magic_is(contents, "PERFILE2") || magic_is(contents, "2ELIFREP") || magic_is(contents, "PERFFILE");
}

static bool has_feature(const struct header *header, unsigned feature)
{
    return header->feature_bits[feature / 64] >> feature % 64 & 1;
}

static void read_feature_bits(struct cursor *cursor, struct header *header)
{
    for (size_t i = 0; i < COUNT_OF(header->feature_bits); i++)
        header->feature_bits[i] = cursor_u64(cursor);
    /* The bits are an array of longs, so a 32-bit big-endian writer leaves each word's halves exchanged. */
    if (cursor->swapped && !has_feature(header, FEATURE_HOSTNAME) &&
        has_feature(header, 32 + FEATURE_HOSTNAME))
        for (size_t i = 0; i < COUNT_OF(header->feature_bits); i++)
            header->feature_bits[i] = header->feature_bits[i] << 32 | header->feature_bits[i] >> 32;
}

static bool read_events(struct perf_file *file, struct bytes contents, const struct header *header,
                        struct error *error)
{
    bool swapped = file->events.swapped;
    struct cursor attrs = cursor_at(contents, header->attrs_offset, header->attrs_size, swapped);
    if (attrs.failed || header->attr_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE ||
        header->attrs_size < header->attr_size)
        return FAIL(error, "%s is truncated or damaged: its list of events is missing", file->path);
    if (header->attrs_size / header->attr_size > MOST_EVENTS)
        return perf_file_refuse_events(file, error);
    size_t id_bytes_left = contents.size;
    while (cursor_left(&attrs) >= header->attr_size) {
        struct perf_event_attr attr = attr_read(cursor_narrow(&attrs, header->attr_size - SECTION_SIZE));
        struct event *event = events_add(&file->events, &attr);
        uint64_t offset = cursor_u64(&attrs), size = cursor_u64(&attrs);
        struct cursor ids = cursor_at(contents, offset, MIN(size, id_bytes_left), swapped);
        id_bytes_left -= cursor_left(&ids);
        while (cursor_left(&ids) >= sizeof(uint64_t))
            events_add_id(&file->events, event, cursor_u64(&ids));
    }
    return true;
}

/* The oldest files name their events in a table that is keyed by attr.config. */
static void read_event_types(struct perf_file *file, struct cursor types)
{
    for (size_t i = 0; i < file->events.list.count; i++) {
        struct event *event = file->events.list.items[i];
        uint64_t config = cursor_u64(&types);
        struct bytes name = cursor_bytes(&types, EVENT_TYPE_NAME_SIZE);
        if (config == event->attr.config)
            event_set_name(event, (const char *)name.data, name.size);
    }
}

/* Returns where the last section ends. */
static uint64_t read_features(struct perf_file *file, struct bytes contents, const struct header *header)
{
    uint64_t end = file->data_offset + file->data_size;
    struct cursor table = cursor_at(contents, end, contents.size - end, file->events.swapped);
    for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
        if (!has_feature(header, feature))
            continue;
        uint64_t offset = cursor_u64(&table), size = cursor_u64(&table);
        struct cursor section = cursor_at(contents, offset, size, file->events.swapped);
        if (table.failed || section.failed) {
            perf_file_note_damage(file, "it is truncated within the sections that follow the records");
            continue;
        }
        features_read(&file->features, &file->events, feature, section);
        end = MAX(end, offset + size);
    }
    return end;
}

/* Whether perfglass wrote the file. It puts APPENDIX_MAGIC just before the first record. */
static bool is_ours(const struct perf_file *file, struct bytes contents)
{
    struct cursor mark =
        cursor_at(contents, file->data_offset - APPENDIX_MAGIC_SIZE, APPENDIX_MAGIC_SIZE, false);
    return magic_is(cursor_rest(&mark), APPENDIX_MAGIC);
}

static void note_damaged_appendix(struct perf_file *file)
{
    perf_file_note_damage(file, "the names stored at its end are truncated or damaged");
}

void perf_file_read_appendix(struct perf_file *file, struct bytes tail)
{
    file->appendix.size = 0;
    file->appendix_state = appendix_read(tail, &file->appendix);
    if (file->appendix_state == APPENDIX_TOO_LARGE)
        perf_file_note_damage(
            file,
            "the names stored at its end unpack to more than 1 GB or %s times their size, which is the limit",
            GROUPED(LARGEST_PACKING_RATIO));
    if (file->appendix_state == APPENDIX_DAMAGED)
        note_damaged_appendix(file);
}

static void read_tail(struct perf_file *file, struct bytes contents, const struct header *header)
{
    uint64_t end = read_features(file, contents, header);
    perf_file_read_appendix(file, (struct bytes){.data = contents.data + end, .size = contents.size - end});
    if (file->appendix_state == APPENDIX_ABSENT && is_ours(file, contents))
        note_damaged_appendix(file);
}

static void locate_records(struct perf_file *file, struct bytes contents, const struct header *header)
{
    uint64_t offset = MIN(file->data_offset, contents.size), available = contents.size - offset;
    bool has_features = header->feature_bits[0] != 0;
    /* The records of a directory are in other files, so its data size may be 0 in a finished header. */
    bool unfinished = is_ours(file, contents) ? !has_features : !file->data_size;
    uint64_t size = available;
    if (unfinished) {
        perf_file_note_damage(file, "its recorder was killed, ran out of disk space, or is still running");
    } else if (file->data_size > available) {
        perf_file_note_damage(file, "it is truncated after %s of its %s bytes of records", GROUPED(available),
                              GROUPED(file->data_size));
    } else {
        size = file->data_size;
        read_tail(file, contents, header);
    }
    vector_push(&file->segments, (struct bytes){.data = contents.data + offset, .size = size});
}

static bool refuse_other_format(const struct perf_file *file, struct bytes contents, struct error *error)
{
    error_set(error, "%s is not a perf.data file", input_name(file->path));
    if (!memchr(contents.data, 0, MIN(contents.size, HEADER_SIZE)) || pprof_recognise(contents))
        error_set_remedy(error,
                         "This needs a recording. The profile in perf script text, folded stacks or pprof "
                         "can be read by report, flame, diff and export.");
    return false;
}

static bool read_header(struct perf_file *file, struct bytes contents, struct error *error)
{
    if (!contents.size)
        return FAIL(error, "%s is empty", file->path);
    if (!perf_file_has_magic(contents))
        return input_check_form(contents, file->path, error) && refuse_other_format(file, contents, error);
    struct cursor cursor = cursor_over(contents, false);
    cursor_u64(&cursor);
    uint64_t size = cursor_u64(&cursor);
    /* The old magic number is the same in both byte orders, so the header's size decides the byte order. */
    cursor.swapped = file->events.swapped = size > UINT32_MAX;
    if (cursor.swapped)
        size = __builtin_bswap64(size);
    if (size == PIPE_HEADER_SIZE) {
        file->piped = true;
        vector_push(&file->segments, cursor_rest(&cursor));
        return true;
    }
    struct header header = {.attr_size = cursor_u64(&cursor)};
    header.attrs_offset = cursor_u64(&cursor);
    header.attrs_size = cursor_u64(&cursor);
    file->data_offset = cursor_u64(&cursor);
    file->data_size = cursor_u64(&cursor);
    header.types_offset = cursor_u64(&cursor);
    header.types_size = cursor_u64(&cursor);
    if (size >= HEADER_SIZE)
        read_feature_bits(&cursor, &header);
    if (cursor.failed)
        return FAIL(error, "%s is truncated within its header, before any record", file->path);
    if (!read_events(file, contents, &header, error))
        return false;
    read_event_types(file, cursor_at(contents, header.types_offset, header.types_size, cursor.swapped));
    locate_records(file, contents, &header);
    return true;
}

static bool map_input(struct perf_file *file, const char *path, struct stat *status, struct error *error)
{
    struct bytes contents;
    if (!input_map(path, &contents, status, error))
        return false;
    vector_push(&file->mappings, contents);
    return true;
}

/* `perf record --threads` writes the header to DIRECTORY/data and each thread's records to data.N. */
static bool open_directory(struct perf_file *file, const char *path, struct error *error)
{
    CLEANUP(text_list_free) text_list names = {0};
    if (!directory_list(&names, "%s", path))
        return FAIL(error, "cannot open %s: %m", path);
    if (!text_list_has(&names, "data"))
        return FAIL(error, "%s is a directory, and not one that perf record wrote: it has no file \"data\"",
                    path);
    vector_each(name, &names) {
        bool is_header = text_equal(*name, "data");
        if (!is_header && !text_after(*name, "data."))
            continue;
        AUTO_FREE char *member = text_format("%s/%s", path, *name);
        struct stat status;
        if (stat(member, &status) == 0 && !S_ISREG(status.st_mode))
            return FAIL(error, "%s is not a regular file, so perf record did not write it", member);
        if (!map_input(file, member, is_header ? &file->status : &status, error))
            return false;
        if (is_header && !read_header(file, *vector_last(&file->mappings), error))
            return false;
        if (!is_header)
            vector_push(&file->segments, *vector_last(&file->mappings));
    }
    return true;
}

bool perf_file_open(struct perf_file *file, const char *path, struct error *error)
{
    bool from_stdin = text_equal(path, "-");
    *file = (struct perf_file){.path = text_copy(input_name(path))};
    struct stat status;
    bool opened = !from_stdin && stat(path, &status) == 0 && S_ISDIR(status.st_mode)
                      ? open_directory(file, path, error)
                      : map_input(file, path, &file->status, error) &&
                            read_header(file, file->mappings.items[0], error);
    if (!opened)
        perf_file_close(file);
    return opened;
}

bool perf_file_adopt(struct perf_file *file, const char *path, struct bytes *contents,
                     const struct stat *status, struct error *error)
{
    *file = (struct perf_file){.path = text_copy(input_name(path)), .status = *status};
    vector_push(&file->mappings, *contents);
    *contents = (struct bytes){0};
    if (read_header(file, file->mappings.items[0], error))
        return true;
    perf_file_close(file);
    return false;
}

bool perf_file_open_memory(struct perf_file *file, struct bytes contents, struct error *error)
{
    *file = (struct perf_file){.path = text_copy("the recording")};
    if (read_header(file, contents, error))
        return true;
    perf_file_close(file);
    return false;
}

void perf_file_close(struct perf_file *file)
{
    vector_each(mapping, &file->mappings)
        file_unmap(mapping);
    vector_free(&file->mappings);
    vector_free(&file->segments);
    vector_free(&file->later_samples);
    events_free(&file->events);
    features_free(&file->features);
    output_free(&file->appendix);
    free(file->damage);
    free(file->path);
    *file = (struct perf_file){0};
}
