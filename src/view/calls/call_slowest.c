/* Prints the slowest calls of a function, each with the tree of calls that it made. */
#include "base/clock.h"
#include "base/text.h"
#include "view/calls/call_summary.h"

struct tree_writer {
    const struct call_source *source;
    struct json *json;
    const struct call_selection *shape;
    struct map too_short; /* The serial numbers of the calls that are below the minimum duration. */
};

/* Keeps only the filters that prune a call's tree. The others have already served to choose the call. */
static struct call_selection shape_of(const struct call_selection *selection)
{
    return (struct call_selection){.max_depth = selection->max_depth,
                                   .min_duration = selection->min_duration,
                                   .no_interrupts = selection->no_interrupts};
}

static void print_title(const struct slow_call *slow, size_t rank, const struct call_source *source,
                        struct sink *sink)
{
    const struct call *call = &slow->call;
    AUTO_OUTPUT struct output title = {0};
    output_format(&title, "# %zu. %s: %s, %s net (%s in interrupts, %s asleep), in ", rank,
                  source->names.items[call->name].text, DURATION(call->times.total),
                  DURATION(call_net_time(&call->times)), DURATION(call->times.interrupts),
                  DURATION(call->times.sleep));
    output_call_thread(&title, &source->threads.items[call->thread]);
    if (call->start != NO_TIME) {
        output_text(&title, " at ");
        output_seconds(&title, call->start, 0, 6);
    }
    if (call->lacks_start)
        output_text(&title, "; its entry is not in the trace, so earlier interrupts and sleep are unknown");
    output_char(&sink->out, '\n');
    sink_heading(sink, output_string(&title));
}

static const char *name_of_rank_time(const struct slowest_calls *slowest,
                                     const struct call_selection *selection)
{
    size_t interrupts = 0;
    vector_each(slow, &slowest->calls)
        interrupts += slow->call.interrupt != INTERRUPT_NONE;
    if (selection->no_interrupts || interrupts == slowest->calls.count)
        return "net time";
    return interrupts ? "gross time, and interrupts by net time" : "gross time";
}

void slowest_calls_print(const struct slowest_calls *slowest, const struct call_source *source,
                         const struct call_selection *selection, struct graph_columns columns,
                         struct sink *sink)
{
    struct call_selection shape = shape_of(selection);
    output_format(&sink->out, "# The slowest %zu of %s call%s, by %s\n", slowest->calls.count,
                  GROUPED(slowest->candidates), PLURAL(slowest->candidates),
                  name_of_rank_time(slowest, selection));
    call_graph_print_heading(columns, sink);
    vector_each(slow, &slowest->calls) {
        print_title(slow, (size_t)(slow - slowest->calls.items) + 1, source, sink);
        call_graph_print_events(source, slow->events.items, slow->events.count, &shape, columns, sink);
    }
}

/* The times of a call that was not measured are null. */
static void times_to_json(const struct call *call, struct json *json)
{
    static const char *const keys[] = {"total_ns", "net_ns", "self_ns", "children_ns", "irq_ns", "sleep_ns"};
    const struct call_times *times = &call->times;
    const uint64_t values[] = {times->total,    call_net_time(times), times->self,
                               times->children, times->interrupts,    times->sleep};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (call_is_measured(call))
            json_number(json, keys[i], values[i]);
        else
            json_text(json, keys[i], NULL);
}

/* A call's duration is known only at its end, so a first walk finds the calls to leave out. */
static void note_if_too_short(void *context, struct call *call, const struct call_event *event)
{
    struct tree_writer *writer = context;
    if (!selection_counts(writer->shape, call))
        map_put(&writer->too_short, call->serial, 0)->value = 1;
}

static void open_node(void *context, struct call *call, const struct call_event *event)
{
    struct tree_writer *writer = context;
    if (map_get(&writer->too_short, call->serial, 0))
        return;
    json_open_object(writer->json, call[-1].is_thread ? "tree" : NULL);
    json_text(writer->json, "name", writer->source->names.items[call->name].text);
    json_text(writer->json, "kind", call->interrupt ? interrupt_kind_name(call->interrupt) : "call");
    json_open_array(writer->json, "calls");
}

static void close_node(void *context, struct call *call, const struct call_event *event)
{
    struct tree_writer *writer = context;
    if (map_get(&writer->too_short, call->serial, 0))
        return;
    json_close_array(writer->json);
    times_to_json(call, writer->json);
    json_close_object(writer->json);
}

static void tree_to_json(const struct slow_call *slow, struct tree_writer writer)
{
    const struct call_visitor passes[] = {{.end = note_if_too_short, .context = &writer},
                                          {.begin = open_node, .end = close_node, .context = &writer}};
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        calls_walk_events(writer.source, slow->events.items, slow->events.count, writer.shape, &passes[i]);
    map_free(&writer.too_short);
}

void slowest_calls_to_json(const struct slowest_calls *slowest, const struct call_source *source,
                           const struct call_selection *selection, struct json *json)
{
    struct call_selection shape = shape_of(selection);

    json_open_array(json, "slowest");
    vector_each(slow, &slowest->calls) {
        json_open_object(json, NULL);
        json_text(json, "name", source->names.items[slow->call.name].text);
        call_thread_to_json(&source->threads.items[slow->call.thread], json);
        json_signed(json, "cpu", slow->call.cpu);
        if (slow->call.start != NO_TIME)
            json_number(json, "time_ns", slow->call.start);
        times_to_json(&slow->call, json);
        tree_to_json(slow, (struct tree_writer){.source = source, .json = json, .shape = &shape});
        json_close_object(json);
    }
    json_close_array(json);
}
