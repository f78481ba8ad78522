#include "format/trace_dat.h"

#include "base/input_limits.h"
#include "base/text.h"
#include "format/ftrace_text.h"

#include <unistd.h>

enum option_id {
    OPTION_DONE = 0,
    OPTION_CPU_STATS = 2,
    OPTION_BUFFER = 3,
    OPTION_CLOCK = 4,
    OPTION_UNAME = 5,
    OPTION_TSC_TO_NS = 14,
    OPTION_HEADERS = 16,
    OPTION_FTRACE_FORMATS = 17,
    OPTION_FORMATS = 18,
    OPTION_KALLSYMS = 19,
    OPTION_PRINTK = 20,
    OPTION_COMMAND_NAMES = 21,
    OPTION_TEXT_BUFFER = 22,
};
enum { LABEL_SIZE = 10, SECTION_COMPRESSED = 1 };
/* These limits are arbitrary. They bound the time and memory that a damaged file can take. */
enum {
    MOST_SECTIONS = 256,
    MOST_BUFFERS = 1 << 15,
    SMALLEST_PAGE = 64,
    MOST_UNPACKED_MB = 512,
    MOST_UNPACKED = MOST_UNPACKED_MB << 20
};

struct reading {
    struct trace_dat *file;
    struct bytes contents;
    struct tracing_preamble preamble;
    enum trace_compression compression;
    uint32_t commit_size, cpu_count;
    size_t unpacked, buffered;
    bool is_version_7, holds_text, too_large;
};

bool trace_dat_recognise(struct bytes contents)
{
    return contents.size >= TRACING_MAGIC_SIZE &&
           memcmp(contents.data, TRACING_MAGIC, TRACING_MAGIC_SIZE) == 0;
}

uint64_t trace_stats_lost(struct bytes stats)
{
    static const char *const labels[] = {"\noverrun: ", "\ncommit overrun: ", "\ndropped events: "};
    uint64_t lost = 0;
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        uint64_t count = ftrace_field_number(stats, labels[i]);
        lost += count == FTRACE_UNKNOWN ? 0 : count;
    }
    return lost;
}

static struct cursor cursor_from(const struct reading *reading, uint64_t offset)
{
    return cursor_at(reading->contents, offset, subtract_saturating(reading->contents.size, offset),
                     reading->file->swapped);
}

/* The contents of a section of version 7. */
static struct cursor section_at(struct reading *reading, uint64_t offset)
{
    struct cursor cursor = cursor_from(reading, offset);
    cursor_u16(&cursor);
    uint16_t flags = cursor_u16(&cursor);
    cursor_u32(&cursor);
    struct cursor section = cursor_narrow(&cursor, cursor_u64(&cursor));
    if (!(flags & SECTION_COMPRESSED))
        return section;
    struct output *unpacked = vector_push(&reading->file->sections, (struct output){0});
    reading->too_large |= trace_block_exceeds(section, MOST_UNPACKED - reading->unpacked);
    if (!trace_decompress(reading->compression, &section, MOST_UNPACKED - reading->unpacked, unpacked))
        return (struct cursor){.failed = true};
    reading->unpacked += unpacked->size;
    return cursor_over(output_contents(unpacked), section.swapped);
}

/* Reads one of the parts that version 6 stores consecutively and version 7 stores in sections. */
static void read_part(struct reading *reading, enum option_id id, struct cursor *cursor)
{
    struct trace_dat *file = reading->file;
    if (id == OPTION_HEADERS) {
        struct bytes commit = ftrace_field_rest(tracepoints_read_headers(cursor), " commit;");
        uint64_t size = ftrace_field_number(commit, "size:");
        reading->commit_size = size == 4 || size == 8 ? (uint32_t)size : reading->commit_size;
    } else if (id == OPTION_FTRACE_FORMATS) {
        tracepoints_read_system(file->tracepoints, "ftrace", cursor);
    } else if (id == OPTION_FORMATS) {
        tracepoints_read_systems(file->tracepoints, cursor);
    } else if (id == OPTION_KALLSYMS) {
        file->kallsyms = cursor_bytes(cursor, cursor_u32(cursor));
        tracepoints_read_symbols(file->tracepoints, file->kallsyms);
    } else if (id == OPTION_PRINTK) {
        tracepoints_read_printk(file->tracepoints, cursor_bytes(cursor, cursor_u32(cursor)));
    } else {
        file->command_names = cursor_bytes(cursor, cursor_u64(cursor));
    }
    file->truncated |= cursor->failed;
}

static void add_buffer(struct reading *reading, struct trace_buffer buffer, struct cursor *place)
{
    uint64_t offset = cursor_u64(place), size = cursor_u64(place);
    struct cursor data = cursor_from(reading, offset);
    struct trace_dat *file = reading->file;
    if (!size)
        return;
    bool is_usable = buffer.cpu < FTRACE_MOST_CPUS && buffer.page_size >= SMALLEST_PAGE &&
                     cursor_left(&data) && file->buffers.count < MOST_BUFFERS &&
                     reading->buffered < reading->contents.size;
    file->truncated |= size > cursor_left(&data) || !is_usable;
    /*
     * Writers disagree on whether the size includes the field that counts the chunks. That count ends the
     * reading anyway.
     */
    buffer.data =
        cursor_bytes(&data, MIN(add_saturating(size, buffer.compression ? 4 : 0), cursor_left(&data)));
    buffer.swapped = file->swapped;
    if (!is_usable)
        return;
    vector_push(&file->buffers, buffer);
    /*
     * Real buffers do not overlap. Limiting their total size keeps a small file from listing one many times.
     */
    reading->buffered += buffer.data.size;
}

static bool take_label(struct cursor *cursor, const char *label)
{
    bool found = cursor_left(cursor) >= LABEL_SIZE && memcmp(cursor->at, label, LABEL_SIZE) == 0;
    cursor_bytes(cursor, found ? LABEL_SIZE : 0);
    return found;
}

static void read_buffers_6(struct reading *reading, struct cursor cursor)
{
    reading->holds_text |= take_label(&cursor, "latency  ");
    if (!take_label(&cursor, "flyrecord"))
        cursor_fail(&cursor);
    for (uint32_t cpu = 0; cpu < MIN(reading->cpu_count, FTRACE_MOST_CPUS) && !cursor.failed; cpu++)
        add_buffer(reading, (struct trace_buffer){.cpu = cpu, .page_size = reading->preamble.page_size},
                   &cursor);
    reading->file->truncated |= cursor.failed;
}

static void note_clock(struct trace_dat *file, const char *text)
{
    static const char *const counting[] = {"counter", "uptime", "x86-tsc", "ppc-tb"};
    const char *chosen = strchr(text, '[');
    for (size_t i = 0; i < COUNT_OF(counting); i++)
        file->clock_counts |= text_after(chosen ? chosen + 1 : text, counting[i]) != NULL;
}

static void read_buffers_7(struct reading *reading, struct cursor *option)
{
    struct cursor section = cursor_from(reading, cursor_u64(option));
    cursor_u16(&section);
    struct trace_buffer buffer = {
        .compression = cursor_u16(&section) & SECTION_COMPRESSED ? reading->compression : TRACE_PLAIN};
    cursor_text(option);
    note_clock(reading->file, cursor_text(option));
    buffer.page_size = cursor_u32(option);
    for (size_t count = cursor_bound(option, cursor_u32(option), 20); count; count--) {
        buffer.cpu = cursor_u32(option);
        add_buffer(reading, buffer, option);
    }
    reading->file->truncated |= option->failed;
}

static void read_option(struct reading *reading, uint16_t id, struct cursor option)
{
    struct trace_dat *file = reading->file;
    if (id == OPTION_CPU_STATS) {
        file->overruns += trace_stats_lost(cursor_rest(&option));
    } else if (id == OPTION_BUFFER && reading->is_version_7) {
        read_buffers_7(reading, &option);
    } else if (id == OPTION_BUFFER) {
        read_buffers_6(reading, cursor_from(reading, cursor_u64(&option)));
    } else if (id == OPTION_CLOCK) {
        note_clock(file, cursor_text(&option));
    } else if (id == OPTION_TSC_TO_NS) {
        file->time_multiplier = cursor_u32(&option);
        file->time_shift = cursor_u32(&option) % 64;
    } else if (id >= OPTION_HEADERS && id <= OPTION_COMMAND_NAMES && reading->is_version_7) {
        struct cursor section = section_at(reading, cursor_u64(&option));
        read_part(reading, id, &section);
    }
    reading->holds_text |= id == OPTION_TEXT_BUFFER;
}

/* Reads the options, up to and including the id OPTION_DONE. */
static void read_options(struct reading *reading, struct cursor *cursor)
{
    for (uint16_t id; (id = cursor_u16(cursor)) != OPTION_DONE;)
        read_option(reading, id, cursor_narrow(cursor, cursor_u32(cursor)));
    reading->file->truncated |= cursor->failed;
}

static void read_version_6(struct reading *reading, struct cursor *cursor)
{
    for (enum option_id id = OPTION_HEADERS; id <= OPTION_COMMAND_NAMES; id++)
        read_part(reading, id, cursor);
    reading->cpu_count = cursor_u32(cursor);
    if (take_label(cursor, "options  "))
        read_options(reading, cursor);
    read_buffers_6(reading, *cursor);
}

static bool read_version_7(struct reading *reading, struct cursor *cursor, struct error *error)
{
    static const char *const compressions[] = {"none", "zlib", "zstd"};
    const char *name = cursor_text(cursor);
    int compression = TEXT_INDEX(name, compressions);
    cursor_text(cursor);
    uint64_t offset = cursor_u64(cursor);
    if (compression < 0 && !cursor->failed)
        return FAIL(error, "it is compressed with \"%.20s\"; perfglass reads zlib and zstd", name);
    reading->compression = MAX(compression, TRACE_PLAIN);
    reading->file->truncated |= !offset;
    AUTO_VECTOR u64_vector seen = {0};
    while (offset && seen.count < MOST_SECTIONS &&
           !memmem(seen.items ?: &offset, seen.count * 8, &offset, 8)) {
        struct cursor options = section_at(reading, *vector_push(&seen, offset));
        read_options(reading, &options);
        cursor_u32(&options);
        offset = cursor_u64(&options);
    }
    reading->file->truncated |= offset != 0;
    return true;
}

/*
 * One chunk of each buffer is in memory at a time, which limits a chunk's size. Writers make all chunks
 * the same size, so only the first is checked here.
 */
static void complete_buffers(struct reading *reading)
{
    vector_each(buffer, &reading->file->buffers) {
        buffer->commit_size = reading->commit_size;
        buffer->largest_chunk = MOST_UNPACKED / reading->file->buffers.count;
        struct cursor chunks = cursor_over(buffer->data, buffer->swapped);
        reading->too_large |=
            buffer->compression && cursor_u32(&chunks) && trace_block_exceeds(chunks, buffer->largest_chunk);
    }
}

bool trace_dat_open(struct trace_dat *file, struct bytes contents, struct error *error)
{
    struct reading reading = {.file = file, .contents = contents};
    struct cursor cursor = cursor_over(contents, false);
    *file = (struct trace_dat){0};
    if (!tracing_preamble_read(&cursor, &reading.preamble))
        return FAIL(error, "its trace.dat header is truncated or damaged");
    reading.is_version_7 = text_equal(reading.preamble.version, "7");
    if (!reading.is_version_7 && !text_equal(reading.preamble.version, "6"))
        return FAIL(error, "it is a trace.dat of version %.20s; perfglass reads versions 6 and 7",
                    reading.preamble.version);
    reading.commit_size = reading.preamble.long_size;
    file->swapped = cursor.swapped;
    file->tracepoints = tracepoints_new(&reading.preamble, cursor.swapped);
    if (!reading.is_version_7)
        read_version_6(&reading, &cursor);
    else if (!read_version_7(&reading, &cursor, error))
        return false;
    complete_buffers(&reading);
    if (reading.too_large)
        return FAIL(error, "it unpacks to more than %d MB at a time or %s times its size, which is the limit",
                    MOST_UNPACKED_MB, GROUPED(LARGEST_PACKING_RATIO));
    if (reading.holds_text && !file->buffers.count) {
        error_set(error, "it holds a latency tracer's text, not records");
        return REMEDY(error, "Read that with: trace-cmd report -i FILE | perfglass graph report -i -");
    }
    return file->buffers.count || !file->truncated ||
           FAIL(error, "it is truncated or damaged, and its records cannot be found");
}

void trace_dat_close(struct trace_dat *file)
{
    tracepoints_free(file->tracepoints);
    vector_each(section, &file->sections)
        output_free(section);
    vector_free(&file->sections);
    vector_free(&file->buffers);
}

static void write_option(struct output *out, enum option_id id, const char *text)
{
    output_u16(out, id);
    output_u32(out, (uint32_t)strlen(text) + 1);
    output_terminated(out, text);
}

static void write_options(struct output *out, const struct trace_dat_parts *parts)
{
    output_terminated(out, "options  ");
    write_option(out, OPTION_UNAME, parts->uname);
    for (uint32_t cpu = 0; cpu < parts->cpu_count; cpu++) {
        AUTO_FREE char *stats = text_format("CPU: %u\n%s\n", cpu, parts->cpus[cpu].stats ?: "");
        write_option(out, OPTION_CPU_STATS, stats);
    }
    output_u16(out, OPTION_DONE);
}

void trace_dat_write_head(struct output *out, const struct trace_dat_parts *parts)
{
    const char *printk = parts->formats->printk_formats ?: "";
    tracing_write_formats(out, "6", parts->formats);
    output_u32(out, (uint32_t)parts->kallsyms.size);
    output_bytes(out, parts->kallsyms.data, parts->kallsyms.size);
    output_u32(out, (uint32_t)strlen(printk));
    output_text(out, printk);
    output_u64(out, strlen(parts->command_names));
    output_text(out, parts->command_names);
    output_u32(out, parts->cpu_count);
    write_options(out, parts);
    output_terminated(out, "flyrecord");
    uint64_t start =
        round_up(out->size + parts->cpu_count * 2 * sizeof(uint64_t), (uint64_t)sysconf(_SC_PAGESIZE));
    for (uint64_t cpu = 0, offset = start; cpu < parts->cpu_count; offset += parts->cpus[cpu++].size) {
        output_u64(out, offset);
        output_u64(out, parts->cpus[cpu].size);
    }
    output_repeat(out, 0, start - out->size);
}
