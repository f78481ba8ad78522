/* Reads ftrace text as a source of calls. */
#include "base/file.h"
#include "base/text.h"
#include "base/workers.h"
#include "format/ftrace_text.h"
#include "trace/ftrace/function_graph.h"
#include "trace/ftrace/kernel_calls.h"

/*
 * Except for the tab stop, these were chosen by judgement, not measured. PROBED_LINES is how many records
 * decide the text's traits.
 */
enum { PROBED_LINES = 400, LONGEST_LINE = 1 << 14, TAB_STOP = 8, RECENT_NAMES = 1 << 13 };

/* What the first lines say about the rest. */
struct text_traits {
    size_t records;   /* how many of them are records */
    bool has_heading; /* There is a "# tracer:" line. */
    bool has_columns; /* The records have leading columns, such as the CPU. */
    bool is_indented; /* The lines without a "|" have kept their indentation. */
};

struct graph_text {
    struct call_source source;
    struct bytes contents;
    bool are_mapped;
    struct text_traits traits;
};

struct line_reader {
    struct bytes rest;
    char line_end;
    struct output plain;
    struct ftrace_parser parser;
    uint64_t unreadable; /* the number of lines that resemble ftrace output but cannot be parsed */
    struct bytes first_unreadable;
};

struct recent_name {
    uint64_t words[4];
    uint32_t length, name;
};

struct text_run {
    struct graph_text *text;
    struct call_source *source;
    struct kernel_calls calls;
    struct line_reader reader;
    u32_vector threads;      /* at index CPU + 1: the running thread plus one */
    u32_vector first_tasks;  /* likewise: the thread that ran before the CPU's first task switch */
    struct bytes unsearched; /* the text that has not been searched for `first_tasks` yet */
    struct recent_name *recent;
    int switch_cpu;
    bool lacks_cpu, switches_on_several_cpus, after_prose;
    bool had_task_column; /* The previous record named its task. */
};

/* Mail programs and web pages turn spaces into tabs and no-break spaces, and terminals add colours. */
static struct bytes with_plain_spaces(struct bytes line, struct output *plain)
{
    plain->size = 0;
    for (size_t i = 0; i < line.size; i++) {
        bool no_break = line.data[i] == 0xc2 && i + 1 < line.size && line.data[i + 1] == 0xa0;
        i += no_break;
        const uint8_t *colour_end =
            line.data[i] == '\033' ? memchr(line.data + i, 'm', MIN(line.size - i, 16)) : NULL;
        if (colour_end)
            i = (size_t)(colour_end - line.data);
        else if (line.data[i] == '\t')
            output_repeat(plain, ' ', TAB_STOP - plain->size % TAB_STOP);
        else
            output_char(plain, line.data[i] == 0xa0 || line.data[i] == '\r' ? ' ' : (char)line.data[i]);
    }
    return output_contents(plain);
}

/* Retries a line that was not understood, with its spacing and colours cleaned up. */
static void parse_again(struct line_reader *reader, struct bytes text, struct ftrace_line *line)
{
    struct bytes plain = with_plain_spaces(text, &reader->plain);
    ftrace_line_parse(&reader->parser, plain.size ? plain : text, line);
    bool has_figures = line->cpu >= 0 || line->time != FTRACE_UNKNOWN || line->duration != FTRACE_UNKNOWN;
    bool resembles_trace =
        has_figures && (line->has_bar || ftrace_field_rest(text, " us").size ||
                        ftrace_field_rest(text, "(").size || memchr(text.data, '|', text.size));
    if (line->kind == LINE_PROSE && resembles_trace && !reader->unreadable++)
        reader->first_unreadable = text;
}

ALWAYS_INLINE bool next_line(struct line_reader *reader, struct ftrace_line *line)
{
    struct bytes *rest = &reader->rest;
    if (!rest->size)
        return false;
    __builtin_prefetch(rest->data + MIN(rest->size, 1024));
    const uint8_t *end = memchr(rest->data, reader->line_end, rest->size);
    size_t length = end ? (size_t)(end - rest->data) : rest->size, taken = length + (end != NULL);
    struct bytes text = {.data = rest->data,
                         .size = MIN(length - (length && rest->data[length - 1] == '\r'), LONGEST_LINE)};
    *rest = (struct bytes){.data = rest->data + taken, .size = rest->size - taken};
    ftrace_line_parse(&reader->parser, text, line);
    if (UNLIKELY(line->kind == LINE_PROSE))
        parse_again(reader, text, line);
    return true;
}

static struct line_reader reader_of(struct bytes text)
{
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = (struct bytes){.data = text.data + 3, .size = text.size - 3};
    bool has_newlines = !text.size || memchr(text.data, '\n', MIN(text.size, RELEASE_STEP));
    return (struct line_reader){.rest = text, .line_end = has_newlines ? '\n' : '\r'};
}

static bool is_call(const struct ftrace_line *line)
{
    return line->kind >= LINE_ENTER && line->kind <= LINE_LEAF;
}

static struct text_traits probe(struct bytes contents, size_t searched)
{
    struct line_reader reader =
        reader_of((struct bytes){.data = contents.data, .size = MIN(contents.size, searched)});
    struct text_traits traits = {.has_heading = ftrace_field_rest(reader.rest, "# tracer: ").size};
    size_t bare_calls = 0, bare_exits = 0;
    int entered_at = INT32_MAX;
    for (struct ftrace_line line; traits.records < PROBED_LINES && next_line(&reader, &line);) {
        if (line.kind < LINE_ENTER)
            continue;
        traits.records += line.has_columns;
        bare_calls += !line.has_columns && line.kind == LINE_ENTER;
        bare_exits += !line.has_columns && line.kind == LINE_EXIT;
        if (is_call(&line) && !line.has_bar) {
            traits.is_indented |= line.depth > entered_at;
            entered_at = line.kind == LINE_ENTER ? line.depth : INT32_MAX;
        }
        if (bare_calls > PROBED_LINES)
            break;
    }
    output_free(&reader.plain);
    traits.has_columns = traits.records;
    traits.records = traits.records ?: MIN(bare_calls, bare_exits);
    return traits;
}

bool graph_text_recognise(struct bytes contents, size_t searched)
{
    struct text_traits traits = probe(contents, searched);
    return traits.records || traits.has_heading;
}

static uint32_t thread_of_task(struct call_source *source, const struct ftrace_task *task, int cpu)
{
    uint32_t thread = call_source_thread(source, task->tid, cpu);
    const char *known = source->threads.items[thread].comm, *comm = (const char *)task->comm.data;
    bool is_new = !known || strncmp(known, comm, task->comm.size) != 0;
    if (is_new && task->tid && !(task->comm.size == 5 && memcmp(comm, "<...>", 5) == 0))
        call_source_name_thread(source, thread, comm, task->comm.size);
    return thread;
}

/* Searches ahead for the next "=>". If it is a CPU's first task switch, notes the task that leaves. */
static void search_switch(struct text_run *run)
{
    struct bytes *rest = &run->unsearched;
    const uint8_t *start = rest->data, *arrow = memchr(start, '>', MIN(rest->size, RELEASE_STEP));
    const uint8_t *stop = arrow ? arrow + 1 : start + MIN(rest->size, RELEASE_STEP);
    if (arrow && arrow > start && arrow[-1] == '=') {
        const uint8_t *text_start = run->text->contents.data;
        size_t behind = MIN((size_t)(arrow - text_start), 256);
        const uint8_t *line_end = memrchr(arrow - behind, run->reader.line_end, behind);
        const uint8_t *line_start = line_end ? line_end + 1 : arrow - behind;
        struct line_reader reader = {
            .rest = {.data = line_start, .size = MIN((size_t)(start + rest->size - line_start), 512)},
            .line_end = run->reader.line_end};
        struct ftrace_line line;
        if (next_line(&reader, &line) && line.kind == LINE_SWITCH) {
            vector_extend(&run->first_tasks, (size_t)line.cpu + 2);
            uint32_t *first = &run->first_tasks.items[line.cpu + 1];
            *first = *first ?: thread_of_task(run->source, &line.task, line.cpu) + 1;
            run->first_tasks.items[0] = run->first_tasks.items[0] ?: *first;
        }
        output_free(&reader.plain);
    }
    if (run->text->are_mapped && (uintptr_t)start / RELEASE_STEP != (uintptr_t)stop / RELEASE_STEP)
        file_release(stop - MIN((size_t)(stop - run->text->contents.data), 2 * RELEASE_STEP), stop);
    *rest = (struct bytes){.data = stop, .size = rest->size - (size_t)(stop - start)};
}

/*
 * Without a task column, a CPU's first task is named only when it is switched out. If it never is, it may be
 * the one task that was traced, which went to sleep on another CPU.
 */
static uint32_t first_thread_on(struct text_run *run, const struct ftrace_line *line)
{
    vector_extend(&run->first_tasks, (size_t)line->cpu + 2);
    while (!run->first_tasks.items[line->cpu + 1] && run->unsearched.size)
        search_switch(run);
    if (run->first_tasks.items[line->cpu + 1])
        return run->first_tasks.items[line->cpu + 1] - 1;
    int64_t sleeper =
        kernel_calls_find_sleeper(&run->calls, (uint32_t)line->depth + (line->kind == LINE_EXIT));
    return sleeper >= 0 ? (uint32_t)sleeper : call_source_thread(run->source, NO_TID, line->cpu);
}

ALWAYS_INLINE uint32_t thread_of_line(struct text_run *run, const struct ftrace_line *line)
{
    vector_extend(&run->threads, (size_t)line->cpu + 2);
    uint32_t *thread = &run->threads.items[line->cpu + 1];
    if (line->task.tid >= 0) {
        /* A task that changes its name changes the line's prefix. */
        if (!*thread || run->source->threads.items[*thread - 1].tid != line->task.tid || line->is_new_prefix)
            *thread = thread_of_task(run->source, &line->task, line->cpu) + 1;
        return *thread - 1;
    }
    if (UNLIKELY(!*thread))
        *thread = first_thread_on(run, line) + 1;
    run->lacks_cpu |= line->cpu < 0;
    return *thread - 1;
}

static void take_switch(struct text_run *run, const struct ftrace_line *line)
{
    int cpu = run->lacks_cpu ? NO_CPU : line->cpu;
    run->switches_on_several_cpus |= run->switch_cpu != NO_CPU && run->switch_cpu != line->cpu;
    run->switch_cpu = line->cpu;
    vector_extend(&run->threads, (size_t)cpu + 2);
    run->threads.items[cpu + 1] = thread_of_task(run->source, &line->next, line->cpu) + 1;
}

/*
 * A name of 8 to 32 bytes is covered by four overlapping words, which compare without a loop or a hash table.
 */
ALWAYS_INLINE uint32_t name_of(struct text_run *run, struct bytes name)
{
    if (name.size - 8 > 24)
        return name.size ? call_source_name(run->source, (const char *)name.data, name.size) : NO_NAME;
    size_t last = name.size - 8;
    uint64_t words[] = {load_u64(name.data, false), load_u64(name.data + MIN(last, 8), false),
                        load_u64(name.data + MIN(last, 16), false), load_u64(name.data + last, false)};
    struct recent_name *recent =
        &run->recent[hash_pair(words[0] + words[2] * 3, words[3] + words[1] * 5) % RECENT_NAMES];
    if (UNLIKELY((recent->words[0] ^ words[0]) | (recent->words[1] ^ words[1]) |
                 (recent->words[2] ^ words[2]) | (recent->words[3] ^ words[3]) |
                 (recent->length ^ name.size)))
        *recent =
            (struct recent_name){.words = {words[0], words[1], words[2], words[3]},
                                 .length = (uint32_t)name.size,
                                 .name = call_source_name(run->source, (const char *)name.data, name.size)};
    return recent->name;
}

ALWAYS_INLINE void take_record(struct text_run *run, const struct ftrace_line *line)
{
    struct call_source *source = run->source;
    bool has_depth = (line->has_bar || run->text->traits.is_indented) && line->depth < DEEPEST_RECORD;
    /* The task of one excerpt says nothing about the next, if that has no task column. */
    if (UNLIKELY(run->after_prose) && run->had_task_column && line->task.tid < 0)
        run->threads.count = 0;
    run->had_task_column = line->task.tid >= 0;
    struct kernel_record record = {.kind = (enum kernel_record_kind)(line->kind - LINE_ENTER),
                                   .thread = thread_of_line(run, line),
                                   .name = name_of(run, line->name),
                                   .depth = has_depth && is_call(line) ? line->depth : -1,
                                   .cpu = (int16_t)line->cpu,
                                   .flags = line->flags,
                                   .time = line->time,
                                   .duration = line->duration,
                                   .text = line->text};
    if (UNLIKELY(line->module.size) && record.name && !source->names.items[record.name].module)
        source->names.items[record.name].module =
            arena_text(&source->texts, (const char *)line->module.data, line->module.size);
    if (line->kind == LINE_FUNCTION) {
        record.caller = name_of(run, line->text);
    } else if (line->kind == LINE_EVENT) {
        record.name = record.name ?: call_source_name(source, "other", strlen("other"));
        record.fields = line->fields;
        record.next_tid = NO_TASK;
    }
    if (UNLIKELY(run->after_prose))
        kernel_calls_interrupted_by_prose(&run->calls);
    run->after_prose = false;
    kernel_calls_add(&run->calls, &record);
}

static void take_other(struct text_run *run, const struct ftrace_line *line)
{
    if (line->kind == LINE_SWITCH)
        take_switch(run, line);
    else if (line->kind == LINE_LOST)
        kernel_calls_lost(&run->calls, run->lacks_cpu ? NO_CPU : line->cpu, line->count);
    else if (line->kind == LINE_OVERWRITTEN)
        run->source->account.lost += line->count;
    else if (line->kind == LINE_ELISION)
        kernel_calls_elided(&run->calls);
    else if (line->kind != LINE_IGNORED)
        run->after_prose = true;
}

static void fill_account(const struct text_run *run)
{
    struct call_source *source = run->source;
    if (run->lacks_cpu && (run->calls.mismatches || run->switches_on_several_cpus)) {
        source->account.ambiguous = true;
        call_source_note(source,
                         "This text is ambiguous: it has no CPU column, yet its lines come from more than "
                         "one CPU, so calls and interrupts may be nested wrongly. Print the trace again "
                         "after: echo funcgraph-cpu > trace_options");
    }
    if (run->reader.unreadable)
        call_source_note(source,
                         "Skipped lines that begin like ftrace output but cannot be read, perhaps wrapped or "
                         "truncated: %s. The first is \"%.*s\".",
                         GROUPED(run->reader.unreadable), (int)MIN(run->reader.first_unreadable.size, 100),
                         run->reader.first_unreadable.data);
    if (run->calls.elisions)
        call_source_note(
            source,
            "Lines were left out of this text in %s place%s. The time of the calls in them counts "
            "as self time of the call around them.",
            GROUPED(run->calls.elisions), PLURAL(run->calls.elisions));
    if (run->calls.guesses) {
        source->account.ambiguous = true;
        call_source_note(source,
                         "This text is ambiguous: where lines were left out, closing braces have neither "
                         "indentation nor names. Each was taken to close the innermost open call.");
    }
}

static void run_text(struct call_source *source, const struct call_consumer *consumer)
{
    struct graph_text *text = (struct graph_text *)source;
    struct text_run run = {.text = text,
                           .source = source,
                           .reader = reader_of(text->contents),
                           .unsearched = text->contents,
                           .recent = memory_new(RECENT_NAMES, sizeof(struct recent_name)),
                           .switch_cpu = NO_CPU};
    const uint8_t *released = text->contents.data;
    kernel_calls_begin(&run.calls, source, consumer);
    for (struct ftrace_line line; next_line(&run.reader, &line) && !kernel_calls_stopped(&run.calls);) {
        if (LIKELY(line.kind >= LINE_ENTER && (line.has_columns || !text->traits.has_columns)))
            take_record(&run, &line);
        else
            take_other(&run, &line);
        if (UNLIKELY(run.reader.rest.data - released > RELEASE_STEP) && text->are_mapped) {
            file_release(released, run.reader.rest.data);
            released = run.reader.rest.data;
            progress_set((size_t)(released - text->contents.data), text->contents.size);
        }
    }
    kernel_calls_end(&run.calls);
    fill_account(&run);
    output_free(&run.reader.plain);
    free(run.recent);
    vector_free(&run.threads);
    vector_free(&run.first_tasks);
}

struct call_source *graph_text_open(struct bytes contents, bool are_mapped)
{
    struct graph_text *text = call_source_new(sizeof *text);
    text->source.run = run_text;
    text->contents = contents;
    text->are_mapped = are_mapped;
    text->traits = probe(contents, 4 * RELEASE_STEP);
    return &text->source;
}
