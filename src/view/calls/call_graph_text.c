#include "view/calls/call_graph_text.h"

#include "base/clock.h"
#include "base/text.h"

/*
 * The values of a call's `mark`. Its opening line is held back at first, because the call may turn out to be
 * a leaf, which takes a single line, or to be too short to show.
 */
enum print_state { WAITING, OPENED };
enum { TASK_WIDTH = 14, DURATION_WIDTH = 14, DEEPEST_INDENT = 200 };

struct printer {
    const struct call_source *source;
    const struct call_selection *selection;
    struct graph_columns columns;
    struct sink *sink;
    u64_vector name_places; /* For each name, its offset in `names` << 32 | its length. 0 until it is used. */
    struct output names;    /* The names, each made printable once. */
    struct output scratch;
    u32_vector running; /* At index CPU + 1, the last thread printed on that CPU, plus 1. */
    /*
     * Without --min-duration, only the latest call is held back. waiting[1] is a copy of it, and waiting[0]
     * stands for its caller.
     */
    struct call waiting[2];
    bool is_waiting; /* Whether `waiting` holds a call. */
};

void output_call_thread(struct output *out, const struct call_thread *thread)
{
    output_text(out, thread->comm ?: "<...>");
    if (thread->tid != NO_TID) {
        output_char(out, '-');
        output_signed(out, thread->tid, 0);
    }
}

static void print_task(struct printer *printer, uint32_t thread)
{
    struct output *out = &printer->sink->out;
    printer->scratch.size = 0;
    output_call_thread(&printer->scratch, &printer->source->threads.items[thread]);
    size_t padding = subtract_saturating(TASK_WIDTH, printer->scratch.size);
    output_repeat(out, ' ', padding / 2);
    output_printable_part(out, printer->scratch.data, printer->scratch.size);
    output_repeat(out, ' ', padding - padding / 2);
}

ALWAYS_INLINE void print_cpu(struct output *out, int cpu)
{
    if (LIKELY(cpu >= 0 && cpu < 10)) {
        output_bytes(out, (char[]){' ', (char)('0' + cpu), ')', ' '}, 4);
    } else if (cpu < 0) {
        output_text(out, "    ");
    } else {
        output_decimal(out, (uint64_t)cpu, 2, ' ');
        output_text(out, ") ");
    }
}

static void print_switch(struct printer *printer, int cpu, uint32_t thread)
{
    static const char rule[] = " ------------------------------------------\n";
    struct output *out = &printer->sink->out;
    vector_extend(&printer->running, (size_t)cpu + 2);
    uint32_t previous = printer->running.items[cpu + 1];
    printer->running.items[cpu + 1] = thread + 1;
    if (!previous || printer->columns.task)
        return;
    output_text(out, rule);
    print_cpu(out, cpu);
    print_task(printer, previous - 1);
    output_text(out, " => ");
    print_task(printer, thread);
    output_char(out, '\n');
    output_text(out, rule);
    output_char(out, '\n');
}

static void print_time(struct output *out, uint64_t time)
{
    if (time == NO_TIME) {
        output_text(out, "             |  ");
        return;
    }
    output_seconds(out, time, 5, 6);
    output_text(out, " |  ");
}

/* Prints the columns before the durations. Returns false, and prints nothing, if the CPU is filtered out. */
ALWAYS_INLINE bool begin_line(struct printer *printer, int cpu, uint32_t thread, uint64_t time)
{
    if (UNLIKELY(printer->selection->cpus.count) && !selection_has_cpu(printer->selection, cpu))
        return false;
    if (UNLIKELY((size_t)cpu + 1 >= printer->running.count || printer->running.items[cpu + 1] != thread + 1))
        print_switch(printer, cpu, thread);
    if (printer->columns.time)
        print_time(&printer->sink->out, time);
    print_cpu(&printer->sink->out, cpu);
    if (printer->columns.task) {
        print_task(printer, thread);
        output_text(&printer->sink->out, " | ");
    }
    return true;
}

/* The kernel's mark for a long call: + above 10 us, ! above 100 us, and so on up to $ above 1 s. */
static char mark_of(uint64_t time)
{
    static const char marks[] = " +!#*@$";
    size_t mark = 0;
    for (uint64_t limit = 10 * MICROSECOND; time > limit && limit <= SECOND; limit *= 10)
        mark++;
    return marks[mark];
}

/*
 * Prints a column such as "+ 15.589 us   |". Like the kernel, it drops decimals to stay within seven digits.
 */
ALWAYS_INLINE void print_duration(struct output *out, uint64_t time)
{
    char *column = output_room(out, 48), *at = column + 2, digits[24], *digit = digits + 20;
    memset(column, ' ', 32);
    if (time != NO_TIME) {
        column[0] = mark_of(time);
        for (uint64_t rest = time; rest || digit > digits + 16; rest /= 10)
            *--digit = (char)('0' + rest % 10);
        size_t whole = (size_t)(digits + 17 - digit), places = whole < 7 ? MIN(7 - whole, 3) : 0;
        while (digit < digits + 17)
            *at++ = *digit++;
        *at = '.';
        memcpy(at + 1, digit, 3);
        at += places + (places > 0);
        at = mempcpy(at, " us ", 4);
    }
    at = MAX(at, column + DURATION_WIDTH);
    *at++ = '|';
    out->size += (size_t)(at - column);
}

ALWAYS_INLINE void print_indent(struct output *out, unsigned depth)
{
    output_repeat(out, ' ', 2 + 2 * MIN(depth, DEEPEST_INDENT));
}

ALWAYS_INLINE void print_no_durations(struct output *out, unsigned depth)
{
    output_text(out, "              |              |");
    print_indent(out, depth);
}

static void prepare_name(struct printer *printer, uint32_t name)
{
    const struct call_name *known = &printer->source->names.items[name];
    size_t start = printer->names.size;
    output_room(&printer->names, 1); /* Allocates the buffer even if the first name is empty. */
    output_printable(&printer->names, known->text);
    if (known->module) {
        output_text(&printer->names, " [");
        output_printable(&printer->names, known->module);
        output_char(&printer->names, ']');
    }
    vector_extend(&printer->name_places, (size_t)name + 1);
    printer->name_places.items[name] = (uint64_t)start << 32 | (printer->names.size - start);
}

ALWAYS_INLINE void print_name(struct printer *printer, uint32_t name)
{
    if (UNLIKELY(name >= printer->name_places.count || !printer->name_places.items[name]))
        prepare_name(printer, name);
    uint64_t place = printer->name_places.items[name];
    output_bytes(&printer->sink->out, printer->names.data + (place >> 32), (uint32_t)place);
}

static void print_comment(struct output *out, const char *before, const char *text)
{
    output_text(out, before);
    output_printable(out, text);
    output_text(out, " */");
}

static void print_arrow(struct printer *printer, const struct call *interrupt, bool is_end)
{
    struct output *out = &printer->sink->out;
    sink_style(printer->sink, STYLE_WARNING);
    output_text(out, is_end ? "  <========== |              |" : "  ==========> |              |");
    print_indent(out, call_depth(interrupt));
    output_text(out, "/* ");
    output_text(out, interrupt_kind_name(interrupt->interrupt));
    if (interrupt->name) {
        output_char(out, ' ');
        print_name(printer, interrupt->name);
    }
    if (is_end ? interrupt->lacks_end : interrupt->lacks_start) {
        output_text(out, is_end ? ", partial: its end is not in the trace" : ", partial: already under way");
    }
    if (is_end && interrupt->times.total) {
        output_text(out, call_is_measured(interrupt) ? ", " : ", at least ");
        output_duration(out, (double)interrupt->times.total);
    }
    output_text(out, " */");
    sink_style(printer->sink, STYLE_PLAIN);
    output_char(out, '\n');
}

ALWAYS_INLINE void print_opening(struct printer *printer, const struct call *call, const char *remark)
{
    struct output *out = &printer->sink->out;
    if ((call->lacks_start && !call->interrupt) || !begin_line(printer, call->cpu, call->thread, call->start))
        return;
    if (UNLIKELY(call->interrupt)) {
        print_arrow(printer, call, false);
        return;
    }
    print_no_durations(out, call_depth(call));
    print_name(printer, call->name);
    output_text(out, "() {");
    if (UNLIKELY(remark))
        print_comment(out, " /* ", remark);
    output_char(out, '\n');
}

ALWAYS_INLINE void flush_waiting(struct printer *printer)
{
    if (printer->is_waiting)
        print_opening(printer, &printer->waiting[1], NULL);
    printer->is_waiting = false;
}

/* A call is long enough to show, so its callers are too. Prints their opening lines that were held back. */
static void open_callers(struct printer *printer, struct call *call)
{
    struct call *outermost = call;
    while (outermost[-1].selected && outermost[-1].mark == WAITING)
        outermost--;
    for (; outermost < call; outermost++) {
        print_opening(printer, outermost, NULL);
        outermost->mark = OPENED;
    }
}

static void on_begin(void *context, struct call *call, const struct call_event *event)
{
    struct printer *printer = context;
    if (UNLIKELY(printer->selection->min_duration))
        return;
    flush_waiting(printer);
    if (event->kind == CALL_LEAF)
        return;
    call->mark = OPENED;
    if (UNLIKELY(call->interrupt || event->text)) {
        print_opening(printer, call, event->kind == CALL_ENTER ? event->text : NULL);
        return;
    }
    printer->waiting[0].level = call[-1].level;
    printer->waiting[1] = *call;
    printer->is_waiting = true;
}

ALWAYS_INLINE void print_ending(struct printer *printer, const struct call *call, const char *remark,
                                bool as_leaf)
{
    struct output *out = &printer->sink->out;
    bool is_timed = call->is_timed && !call->lacks_end;
    print_duration(out, is_timed ? call->times.total : NO_TIME);
    print_duration(out, is_timed && call->times.interrupts ? call_net_time(&call->times) : NO_TIME);
    print_indent(out, call_depth(call));
    if (as_leaf) {
        print_name(printer, call->name);
        output_text(out, "();");
        if (UNLIKELY(remark))
            print_comment(out, " /* ", remark);
    } else if (call->name || remark) {
        output_text(out, "} /* ");
        print_name(printer, call->name);
        print_comment(out, remark ? " " : "", remark ?: "");
    } else {
        output_char(out, '}');
    }
    output_char(out, '\n');
}

static void on_end(void *context, struct call *call, const struct call_event *event)
{
    struct printer *printer = context;
    bool as_leaf = call->mark == WAITING;
    if (printer->is_waiting && printer->waiting[1].serial == call->serial && !call->lacks_end) {
        printer->is_waiting = false;
        as_leaf = true;
    }
    flush_waiting(printer);
    if (UNLIKELY(printer->selection->min_duration) && as_leaf) {
        if (call->times.total < printer->selection->min_duration || (call->lacks_end && !call->interrupt))
            return;
        open_callers(printer, call + (call->interrupt != INTERRUPT_NONE));
    }
    as_leaf &= !call->lacks_start && !call->interrupt;
    if ((call->lacks_end && !call->interrupt) ||
        !begin_line(printer, event->cpu, call->thread, as_leaf ? call->start : event->time))
        return;
    if (UNLIKELY(call->interrupt))
        print_arrow(printer, call, true);
    else
        print_ending(printer, call, event->text, as_leaf);
    sink_spill(printer->sink);
}

static void on_remark(void *context, struct call *inside, const struct call_event *event)
{
    struct printer *printer = context;
    struct output *out = &printer->sink->out;
    if (!event->text || (event->kind == CALL_NOTE && printer->selection->min_duration))
        return;
    flush_waiting(printer);
    if (event->kind == CALL_GAP && selection_has_cpu(printer->selection, event->cpu)) {
        print_cpu(out, event->cpu);
        print_comment(out, "... /* ", event->text);
    } else if (begin_line(printer, event->cpu, event->thread, event->time)) {
        print_no_durations(out, inside->level);
        print_comment(out, "/* ", event->text);
    } else {
        return;
    }
    output_char(out, '\n');
    sink_spill(printer->sink);
}

static struct call_visitor visitor_of(struct printer *printer)
{
    return (struct call_visitor){.begin = on_begin,
                                 .end = on_end,
                                 .remark = on_remark,
                                 .context = printer,
                                 .stop = &printer->sink->failure,
                                 .wants_text = true};
}

static void printer_finish(struct printer *printer)
{
    flush_waiting(printer);
    vector_free(&printer->name_places);
    vector_free(&printer->running);
    output_free(&printer->names);
    output_free(&printer->scratch);
}

void call_graph_print_heading(struct graph_columns columns, struct sink *sink)
{
    sink_style(sink, STYLE_HEADING);
    output_format(&sink->out, "#%s CPU%s  DURATION      NET OF IRQS    FUNCTION CALLS",
                  columns.time ? "     TIME       " : "", columns.task ? "  TASK/PID       " : "");
    sink_style(sink, STYLE_PLAIN);
    output_char(&sink->out, '\n');
}

void call_graph_print(struct call_source *source, const struct call_selection *selection,
                      struct graph_columns columns, struct sink *sink)
{
    struct printer printer = {.source = source, .selection = selection, .columns = columns, .sink = sink};
    struct call_visitor visitor = visitor_of(&printer);
    call_graph_print_heading(columns, sink);
    calls_walk(source, selection, &visitor);
    printer_finish(&printer);
}

void call_graph_print_events(const struct call_source *source, const struct call_event *events, size_t count,
                             const struct call_selection *selection, struct graph_columns columns,
                             struct sink *sink)
{
    struct printer printer = {.source = source, .selection = selection, .columns = columns, .sink = sink};
    struct call_visitor visitor = visitor_of(&printer);
    calls_walk_events(source, events, count, selection, &visitor);
    printer_finish(&printer);
}
