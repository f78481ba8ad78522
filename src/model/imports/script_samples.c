#include "model/imports/script_samples.h"

#include "base/file.h"
#include "base/generic_events.h"
#include "base/text.h"
#include "format/waits/wait_records.h"
#include "model/imports/script_stack.h"

/* The pages of the text are released in steps of this size. It affects only speed and memory. */
enum { RELEASED_AT_ONCE = 16 << 20 };
/* The CPU's own prefetching stops at the end of each page, so the reader asks for the text this far ahead. */
enum { FETCHED_AHEAD = 2048 };

/* An event as the text spells it. Its copies on a hybrid CPU's PMUs share one number, as in a recording. */
struct spelled_event {
    struct bytes name;
    uint32_t number; /* UINT32_MAX until its first sample */
    const char *pmu;
    bool is_tracepoint;
};

enum reader_state {
    BETWEEN_SAMPLES,
    IN_SAMPLE,
    IN_OTHER_RECORD, /* such as PERF_RECORD_MMAP, which may go on for several lines */
};

struct reader {
    struct named_samples *samples;
    struct script_survey survey;
    bool is_one_frame_each; /* There are no headers and no stacks, as with -F ip,sym. */
    struct error *error;
    size_t line_number;
    struct script_line line;
    enum reader_state state;
    /* How many blank lines precede this line, and how many preceded the previous line with content. */
    size_t gap, previous_gap;

    /* The sample that is being read. */
    struct named_sample sample;
    struct spelled_event *event;
    bool has_period, has_stack;
    /*
     * A line that is not clearly a header begins a sample only if frames follow. If the current header is
     * such a line, this is its line number, and otherwise 0.
     */
    size_t doubtful_line;
    struct output kept_rest; /* Holds the sample's header, if what pasting added had to be removed from it. */
    struct script_stack stack;

    struct bytes comm; /* the command name of the previous sample, in `samples->strings` */
    struct map events, event_numbers;
    uint64_t samples_with_period, samples_without_period; /* apart from tracepoints, which print none */
    size_t skipped_lines, first_skipped_line;
    uint64_t frameless_samples;
};

static bool take_prefix(struct bytes *text, const char *prefix)
{
    size_t length = strlen(prefix);
    text_skip_blanks(text);
    if (text->size < length || memcmp(text->data, prefix, length) != 0)
        return false;
    *text = (struct bytes){.data = text->data + length, .size = text->size - length};
    return true;
}

static void skip_line(struct reader *reader, size_t number)
{
    if (!reader->skipped_lines++)
        reader->first_skipped_line = number;
}

static bool is_clock(const char *event)
{
    return text_after(event, "cpu-clock") || text_after(event, "task-clock") ||
           text_after(event, "offcpu-time");
}

/* The event gets its number with its first sample, since a doubtful line may turn out not to be a sample. */
static struct spelled_event *find_event(struct reader *reader, struct bytes name)
{
    if (LIKELY(reader->event && bytes_equal(reader->event->name, name)))
        return reader->event;
    struct named_samples *samples = reader->samples;
    name = named_samples_bytes(reader->samples, name);
    struct map_entry *entry = map_put(&reader->events, (uintptr_t)name.data, 0);
    if (!entry->pointer) {
        AUTO_FREE char *pmu = event_name_pmu((const char *)name.data);
        struct spelled_event event = {.name = name,
                                      .number = UINT32_MAX,
                                      .pmu = pmu ? strings_add(&samples->strings, pmu) : NULL,
                                      .is_tracepoint = script_event_is_tracepoint(name)};
        entry->pointer = arena_copy(&samples->strings.arena, &event, sizeof event);
    }
    return entry->pointer;
}

static bool number_event(struct reader *reader)
{
    struct named_samples *samples = reader->samples;
    struct spelled_event *event = reader->event;
    AUTO_FREE char *common_name = event_name_without_core_pmu((const char *)event->name.data);
    const char *name = strings_add(&samples->strings, *common_name ? common_name : "samples");
    struct map_entry *entry = map_put(&reader->event_numbers, (uintptr_t)name, 0);
    if (!entry->value) {
        vector_push(&samples->events,
                    (struct named_event){.name = name, .is_time = reader->has_period && is_clock(name)});
        entry->value = samples->events.count;
    }
    event->number = (uint32_t)entry->value - 1;
    return samples->events.count <= MOST_EVENTS || named_samples_refuse_events(samples, reader->error);
}

/* If no frame lines have followed the header, the header itself may end in a frame. */
static bool has_frame(struct reader *reader)
{
    return reader->stack.lines.count || script_stack_add_from_header(&reader->stack);
}

static bool finish_sample(struct reader *reader)
{
    struct named_samples *samples = reader->samples;
    struct named_sample *sample = &reader->sample;
    struct script_stack *stack = &reader->stack;
    bool is_open = reader->state == IN_SAMPLE;
    reader->state = BETWEEN_SAMPLES;
    if (!is_open)
        return true;
    if (!has_frame(reader)) {
        if (reader->doubtful_line) {
            /* Before the first sample, such a line is a title, and is not reported as skipped. */
            if (samples->health.samples)
                skip_line(reader, reader->doubtful_line);
            return true;
        }
        reader->frameless_samples++;
    }
    if (UNLIKELY(reader->event->number == UINT32_MAX) && !number_event(reader))
        return false;
    script_stack_finish(stack, sample);
    sample->event = reader->event->number;
    sample->pmu = reader->event->pmu;
    samples->events.items[sample->event].has_stacks |= reader->has_stack && !reader->is_one_frame_each;
    reader->samples_without_period += !reader->has_period && !reader->event->is_tracepoint;
    reader->samples_with_period += reader->has_period && !reader->event->is_tracepoint;
    named_samples_count(samples, sample, 1);
    return named_samples_add(samples, sample, reader->error);
}

static void begin_sample(struct reader *reader, const struct script_header *header)
{
    if (!bytes_equal(reader->comm, header->comm))
        reader->comm = named_samples_bytes(reader->samples, header->comm);
    reader->sample = (struct named_sample){.comm = header->comm.size ? (const char *)reader->comm.data : NULL,
                                           .pid = header->has_pid ? header->pid : NO_TASK,
                                           .tid = header->has_tid ? header->tid : NO_TASK,
                                           .cpu = header->has_cpu ? header->cpu : NO_CPU,
                                           .has_time = header->anchor == ANCHOR_TIME,
                                           .time = header->time,
                                           .samples = 1,
                                           .period = header->has_period ? header->period : 1};
    reader->has_period = header->has_period;
    reader->has_stack = false;
    reader->event = find_event(reader, header->event);
    if (UNLIKELY(reader->line.text.data == (const uint8_t *)reader->line.cleaned.data))
        SWAP(reader->line.cleaned, reader->kept_rest);
    reader->doubtful_line = 0;
    reader->state = IN_SAMPLE;
    script_stack_begin(&reader->stack, header->rest, reader->event->is_tracepoint);
}

/*
 * Whether the event column shows that the line is no ordinary sample. It may be a metric, another kind of
 * record, or one of the events that --wall stores.
 */
static bool is_other_event(struct bytes event)
{
    return bytes_equal_text(event, "metric") || bytes_equal_text(event, WAIT_EVENT_NAME) ||
           bytes_equal_text(event, WAIT_FACT_EVENT_NAME) || bytes_equal_text(event, LOCK_FACT_EVENT_NAME) ||
           (*event.data == 'P' && take_prefix(&event, "PERF_RECORD_"));
}

/* Handles the lines that are not samples, such as those of --show-lost-events. False for any other. */
static bool take_other_record(struct reader *reader, const struct script_header *header)
{
    struct bytes text = header->anchor == ANCHOR_TIME ? header->rest : reader->line.text,
                 event = header->event;
    if (event.size && is_other_event(event))
        return true;
    if (LIKELY(header->anchor == ANCHOR_TIME && event.size))
        return false;
    const uint8_t *record = memmem(text.data, text.size, "PERF_RECORD_", strlen("PERF_RECORD_"));
    if (!record)
        return false;
    text = (struct bytes){.data = record, .size = text.size - (size_t)(record - text.data)};
    uint64_t lost;
    if (take_prefix(&text, "PERF_RECORD_LOST") && take_prefix(&text, "lost") && text_skip_blanks(&text)) {
        AUTO_FREE char *number = text_copy_part((const char *)text.data, text.size);
        if (text_to_number(number, &lost))
            reader->samples->health.lost = add_saturating(reader->samples->health.lost, lost);
    }
    return true;
}

/* Whether a line that is not clearly a header belongs to the record above it. */
static bool take_continuation(struct reader *reader)
{
    struct bytes text = reader->line.text;
    /* Without a time or an event, the headers "app [003]" and "kworker/0:1" look like source lines. */
    bool begins_sample = reader->survey.anchor == ANCHOR_LINE_END &&
                         (reader->line.header.has_cpu || reader->gap > reader->previous_gap);
    bool in_sample = reader->state == IN_SAMPLE && !reader->doubtful_line && !begins_sample;
    /* -F +srccode begins its lines with a bar. */
    if (in_sample && (take_prefix(&text, "|") ||
                      (script_source_line_parse(text, &(struct script_source_line){0}) && has_frame(reader) &&
                       script_stack_take_source_line(&reader->stack, text))))
        return true;
    bool in_payload =
        reader->state == IN_SAMPLE && reader->event->is_tracepoint && !reader->stack.lines.count;
    return !reader->gap && reader->survey.anchor == ANCHOR_TIME &&
           (in_payload || reader->state == IN_OTHER_RECORD);
}

static bool take_header(struct reader *reader)
{
    const struct script_header *header = &reader->line.header;
    if (take_other_record(reader, header)) {
        bool finished = finish_sample(reader);
        reader->state = IN_OTHER_RECORD;
        return finished;
    }
    bool is_certain = header->anchor == ANCHOR_TIME;
    bool ends_in_frame =
        !is_certain && header->rest.size && script_frame_find(header->rest, false, &(struct script_frame){0});
    if (!is_certain && !ends_in_frame && take_continuation(reader))
        return true;
    /* A line whose shape differs from the other headers counts as a header only with a tid and an event. */
    bool may_be_header = is_certain || header->anchor == reader->survey.anchor ||
                         (header->anchor == ANCHOR_EVENT && header->has_tid && header->comm.size);
    bool interrupts_stack = reader->state == IN_SAMPLE && !reader->gap && !reader->doubtful_line;
    if (may_be_header && (header->anchor > ANCHOR_LINE_END || ends_in_frame || !interrupts_stack)) {
        if (!finish_sample(reader))
            return false;
        begin_sample(reader, header);
        bool is_tracepoint = reader->event->is_tracepoint && header->has_tid;
        reader->doubtful_line = is_certain || ends_in_frame || is_tracepoint ? 0 : reader->line_number;
        return true;
    }
    if (reader->state == IN_SAMPLE || reader->samples->health.samples)
        skip_line(reader, reader->line_number);
    /* It may be a damaged header, and then the frames below it are not those of the sample above. */
    return interrupts_stack || finish_sample(reader);
}

/* Gets ready for a frame. Afterwards the state is IN_SAMPLE, unless the frame has no sample. */
ALWAYS_INLINE bool prepare_for_frame(struct reader *reader)
{
    if (UNLIKELY(!reader->survey.anchor) &&
        (reader->state != IN_SAMPLE || reader->gap || reader->is_one_frame_each)) {
        if (!finish_sample(reader))
            return false;
        begin_sample(reader, &(struct script_header){0});
    }
    if (UNLIKELY(reader->state == BETWEEN_SAMPLES))
        skip_line(reader, reader->line_number);
    reader->doubtful_line = 0;
    reader->has_stack = true;
    return LIKELY(reader->stack.lines.count < DEEPEST_NAMED_STACK) ||
           named_samples_refuse_depth(reader->samples, "line", reader->line_number, reader->error);
}

static void take_comment(struct reader *reader)
{
    struct bytes text = reader->line.text;
    if (!take_prefix(&text, "# hostname") || !take_prefix(&text, ":"))
        return;
    text_skip_blanks(&text);
    text_trim_end(&text);
    reader->samples->host = named_samples_text(reader->samples, text);
}

/* `is_unfinished` says that the line lacks its line end, so that it may have been truncated. */
ALWAYS_INLINE bool take_line(struct reader *reader, struct bytes text, bool is_unfinished)
{
    if (!text.size) {
        reader->gap++;
        return true;
    }
    struct script_stack *stack = &reader->stack;
    bool expects_frame = reader->state == IN_SAMPLE &&
                         (stack->lines.count ? !reader->gap : !stack->rest.size || *text.data == '\t');
    union frame_line frame = expects_frame ? script_stack_recall(stack, text) : (union frame_line){0};
    enum script_line_kind kind =
        frame.is_known ? LINE_FRAME : script_line_classify(text, reader->survey.has_ids, &reader->line);
    bool taken = true;
    bool lacks_path =
        kind == LINE_FRAME && !frame.is_known && script_stack_lacks_path(stack, &reader->line.frame);
    if (lacks_path && is_unfinished) {
        skip_line(reader, reader->line_number);
    } else if (lacks_path && !reader->line.frame.symbol.size) {
        kind = LINE_BLANK; /* It is the field phys_addr, which follows the stack. */
    } else if (kind == LINE_FRAME) {
        frame = frame.is_known ? frame : script_stack_learn(stack, text, &reader->line.frame);
        if ((taken = prepare_for_frame(reader)) && reader->state == IN_SAMPLE)
            script_stack_add(stack, frame);
    } else if (kind == LINE_HEADER) {
        taken = take_header(reader);
    } else if (kind == LINE_DECORATION) {
        take_comment(reader);
        return true;
    }
    if (kind != LINE_BLANK)
        reader->previous_gap = reader->gap;
    reader->gap = kind == LINE_BLANK ? reader->gap + 1 : 0;
    return taken;
}

static bool assess(const struct reader *reader)
{
    struct named_samples *samples = reader->samples;
    struct health *health = &samples->health;
    if (!health->samples)
        return FAIL(reader->error, "%s looks like the text of perf script, but it has no samples",
                    samples->name);
    if (reader->samples_with_period && reader->samples_without_period)
        health_add_note(health,
                        "%s of the samples show no period and count as 1 each, but the others show one.",
                        GROUPED(reader->samples_without_period));
    else if ((samples->lacks_periods = reader->samples_without_period))
        health_add_remark(health, "The text has no periods, so all samples weigh the same.");
    samples->has_periods = reader->samples_with_period;
    health->complete = !reader->skipped_lines;
    if (reader->skipped_lines == 1)
        health_add_note(health, "1 line is not part of a whole sample and was skipped: line %zu.",
                        reader->first_skipped_line);
    else if (reader->skipped_lines)
        health_add_note(health,
                        "%s lines are not part of a whole sample and were skipped; the first is line %zu.",
                        GROUPED(reader->skipped_lines), reader->first_skipped_line);
    if (health->lost)
        health_add_note(health, "The text reports %s lost record%s.", GROUPED(health->lost),
                        PLURAL(health->lost));
    if (percent_of((double)reader->frameless_samples, (double)health->samples) >= NOTABLE_PERCENT)
        health_add_remark(health,
                          "Samples that show no address count as [unknown]. For tracepoints, perf script "
                          "prints the address with -F +ip,+sym,+dso.");
    return true;
}

static void reader_free(struct reader *reader)
{
    output_free(&reader->line.cleaned);
    output_free(&reader->kept_rest);
    script_stack_free(&reader->stack);
    map_free(&reader->events);
    map_free(&reader->event_numbers);
}

bool script_samples_read(void *source, struct named_samples *samples, struct error *error)
{
    const struct script_source *script = source;
    CLEANUP(reader_free)
    struct reader reader = {.samples = samples,
                            .survey = script->survey,
                            .is_one_frame_each = !script->survey.anchor && !script->survey.has_stacks,
                            .error = error,
                            .stack.samples = samples};
    const uint8_t *released = script->text.data;
    for (struct bytes rest = script->text, line; text_next_line(&rest, &line);) {
        __builtin_prefetch(rest.data + MIN(rest.size, FETCHED_AHEAD));
        reader.line_number++;
        if (!take_line(&reader, line, line.data + line.size == rest.data))
            return false;
        if (UNLIKELY(line.data - released > RELEASED_AT_ONCE)) {
            file_release(released, line.data);
            released = line.data;
            progress_set(script->text.size - rest.size, script->text.size);
        }
    }
    if (!finish_sample(&reader))
        return false;
    /*
     * As for a recording without a reference time, we assume that the file was written just after its last
     * sample.
     */
    samples->wall_offset = script->written_at - samples->last_time;
    samples->facts |= samples->facts & FACT_TIME ? FACT_DATE : 0;
    return assess(&reader);
}
