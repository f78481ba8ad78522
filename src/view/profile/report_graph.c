/* Prints the call graph below a row of `report`, in each style of -g. */
#include "view/profile/report.h"

enum { GRAPH_INDENT = 12, BRANCH_INDENT = 4, DEEPEST_INDENT = 160, VALUE_WIDTH = 7 };
/* perf indents each level by 11 columns, and the kernel gives it at most 127 frames. */
enum { PERF_INDENT = 11, DEEPEST_PERF_INDENT = 127 * PERF_INDENT };

struct graph_printer {
    const struct profile *profile;
    const struct rows *rows;
    const struct row *row;
    const struct report_options *options;
    struct sink *sink;
    enum direction direction;
    double whole;
    struct output *margin; /* In perf's layout, what the lines of the present branch begin with. */
};

static bool reaches_limit(const struct graph_printer *printer, struct weight weight)
{
    return percent_of((double)weight.period, printer->whole) >= printer->options->graph_limit;
}

static bool is_beyond_count(const struct graph_printer *printer, size_t index)
{
    return printer->options->most_chains && index >= printer->options->most_chains;
}

static void print_graph_value(const struct graph_printer *printer, struct weight weight, double above,
                              unsigned width)
{
    const struct report_options *options = printer->options;
    struct output *out = &printer->sink->out;
    double share =
        percent_of((double)weight.period, options->graph_style == GRAPH_FRACTAL ? above : printer->whole);
    sink_style(printer->sink, style_of_share(share));
    if (options->graph_value == VALUE_PERCENT)
        output_percent(out, share, width);
    else
        output_decimal(out, options->graph_value == VALUE_COUNT ? weight.samples : weight.period, width, ' ');
    sink_style(printer->sink, STYLE_PLAIN);
}

/* Only the first line of a branch has a `weight`. */
static void begin_line(const struct graph_printer *printer, const struct weight *weight, uint64_t above,
                       size_t indent)
{
    output_repeat(&printer->sink->out, ' ', MIN(indent, DEEPEST_INDENT) + (weight ? 0 : VALUE_WIDTH));
    if (weight)
        print_graph_value(printer, *weight, (double)above, VALUE_WIDTH);
    output_repeat(&printer->sink->out, ' ', 2);
}

static void print_margin(const struct graph_printer *printer)
{
    output_bytes(&printer->sink->out, printer->margin->data, MIN(printer->margin->size, DEEPEST_PERF_INDENT));
}

/*
 * Draws perf's lines up to the first name of a branch, and extends the margin for the rest of the branch.
 * perf gives no value for a graph's only branch.
 */
static void begin_perf_branch(const struct graph_printer *printer, struct weight weight, uint64_t above,
                              bool is_first_level, bool is_last)
{
    struct output *out = &printer->sink->out;
    bool is_whole_graph = is_first_level && weight.period == above;
    print_margin(printer);
    output_text(out, "|\n");
    print_margin(printer);
    if (is_whole_graph) {
        output_text(out, "---");
        output_text(printer->margin, "   ");
        return;
    }
    output_text(out, is_last ? " --" : "|--");
    print_graph_value(printer, weight, (double)above, 0);
    output_text(out, "--");
    output_format(printer->margin, "%-*s", PERF_INDENT, is_last ? "" : "|");
}

static size_t count_shown(const struct graph_printer *printer, const bundles *level, bool is_first)
{
    size_t count = 0;
    while (count < level->count && reaches_limit(printer, level->items[count].weight) &&
           !(is_first && is_beyond_count(printer, count)))
        count++;
    return count;
}

/*
 * Prints one level of a call graph. While a frame's whole weight goes on to a single next frame, the frames
 * are listed straight down without a value. Where the weight divides, each branch is indented.
 */
static void print_graph(const struct graph_printer *printer, bundles *level, uint64_t above, size_t indent,
                        bool is_first)
{
    struct output *out = &printer->sink->out;
    size_t shown = count_shown(printer, level, is_first), margin = printer->margin->size;
    for (size_t i = 0; i < shown; i++) {
        const struct bundle *start = &level->items[i];
        bundles next = {0};
        for (const struct bundle *bundle = start;; bundle = next.items) {
            if (!printer->options->has_perf_layout)
                begin_line(printer, bundle == start ? &start->weight : NULL, above, indent);
            else if (bundle == start)
                begin_perf_branch(printer, start->weight, above, is_first, i + 1 == shown);
            else
                print_margin(printer);
            report_frame_name(bundle->frame, out, SIZE_MAX);
            output_char(out, '\n');
            bundles after = {0};
            bundle_split(printer->profile, bundle, printer->direction, &after);
            bundles_free(&next);
            next = after;
            if (next.count != 1 || next.items[0].weight.period != start->weight.period)
                break;
        }
        sink_spill(printer->sink);
        print_graph(printer, &next, start->weight.period, indent + BRANCH_INDENT, false);
        printer->margin->size = margin;
        bundles_free(&next);
    }
    if (is_first)
        output_char(out, '\n');
}

/* A step of a call chain. Chains that begin alike share their first links. */
struct link {
    const struct frame *frame;
    size_t previous;      /* an index plus one, or 0 in the first link */
    struct weight ending; /* the weight of the chains that end here */
};
typedef VECTOR(struct link) link_list;

/* Appends the links of all of a row's chains that can reach the limit. */
static void list_links(const struct graph_printer *printer, enum direction direction, bool of_total,
                       link_list *links)
{
    AUTO_VECTOR bundles pending = {0};
    bundles_of_row(printer->profile, printer->rows, printer->row, direction, of_total, &pending);
    size_t first = links->count;
    vector_each(bundle, &pending)
        vector_push(links, (struct link){.frame = bundle->frame, .ending = bundle->weight});
    for (size_t i = 0; i < pending.count; i++) {
        AUTO_VECTOR bundles next = {0};
        if (reaches_limit(printer, pending.items[i].weight))
            bundle_split(printer->profile, &pending.items[i], direction, &next);
        vector_free(&pending.items[i].positions);
        vector_each(bundle, &next) {
            links->items[first + i].ending.samples -= bundle->weight.samples;
            links->items[first + i].ending.period -= bundle->weight.period;
            vector_push(
                links,
                (struct link){.frame = bundle->frame, .previous = first + i + 1, .ending = bundle->weight});
            vector_push(&pending, *bundle);
        }
    }
}

/*
 * In a row with callees, perf shows the callers of the function's own samples, which have no callees to show.
 */
static void give_own_samples_their_callers(const struct graph_printer *printer, link_list *links)
{
    vector_each(link, links) {
        const struct link *host = link;
        while (host->frame->inlined && host->previous)
            host = &links->items[host->previous - 1];
        if (host->frame->function_key == printer->row->frame->function_key)
            link->ending = (struct weight){0};
    }
    list_links(printer, TO_LEAF, false, links);
}

static void print_chain(const struct graph_printer *printer, const link_list *links, const struct link *last)
{
    struct output *out = &printer->sink->out;
    bool is_folded = printer->options->graph_style == GRAPH_FOLDED;
    AUTO_VECTOR VECTOR(const struct frame *) frames = {0};
    vector_push(&frames, last->frame);
    for (size_t previous = last->previous; previous; previous = links->items[previous - 1].previous)
        vector_push(&frames, links->items[previous - 1].frame);
    print_graph_value(printer, last->ending, printer->whole, is_folded ? 0 : GRAPH_INDENT);
    for (size_t i = frames.count; i--;) {
        if (is_folded)
            output_char(out, i + 1 == frames.count ? ' ' : ';');
        else
            output_format(out, "\n%*s", GRAPH_INDENT + BRANCH_INDENT, "");
        size_t start = out->size;
        report_frame_name(frames.items[i], out, SIZE_MAX);
        for (char *at = out->data + start;
             is_folded && (at = memchr(at, ';', (size_t)(out->data + out->size - at)));)
            *at = ':';
    }
    output_text(out, is_folded ? "\n" : "\n\n");
    sink_spill(printer->sink);
}

static int heaviest_chain_first(const void *left, const void *right)
{
    const struct link *a = *(const struct link *const *)left, *b = *(const struct link *const *)right;
    return COMPARE(b->ending.period, a->ending.period) ?: COMPARE(a, b);
}

/* Prints each whole chain by itself, heaviest first. */
static void print_chains(const struct graph_printer *printer)
{
    const struct report_options *options = printer->options;
    AUTO_VECTOR link_list links = {0};
    AUTO_VECTOR VECTOR(const struct link *) ends = {0};
    list_links(printer, printer->direction, options->children, &links);
    /* The self time of an inlined function, or of a wait, belongs to another frame than the last. */
    bool owns_its_leaves = sort_order_has(&options->order, SORT_SYMBOL) &&
                           !sort_order_has(&options->order, SORT_INLINE) && !printer->row->frame->inlined &&
                           !printer->profile->events.items[printer->row->context->event].is_wall;
    if (printer->direction == TO_CALLEES && owns_its_leaves)
        give_own_samples_their_callers(printer, &links);
    vector_each(link, &links)
        if ((link->ending.period || link->ending.samples) && reaches_limit(printer, link->ending))
            vector_push(&ends, link);
    vector_sort(&ends, heaviest_chain_first);
    for (size_t i = 0; i < ends.count && !is_beyond_count(printer, i); i++)
        print_chain(printer, &links, ends.items[i]);
}

void report_print_graph(const struct profile *profile, const struct rows *rows, const struct row *row,
                        const struct report_options *options, struct sink *sink)
{
    AUTO_OUTPUT struct output margin = {0};
    output_repeat(&margin, ' ', GRAPH_INDENT);
    struct graph_printer printer = {.profile = profile,
                                    .rows = rows,
                                    .row = row,
                                    .margin = &margin,
                                    .options = options,
                                    .sink = sink,
                                    .direction = TO_CALLERS,
                                    .whole = (double)profile->events.items[row->context->event].total.period};
    if (options->callers_first)
        printer.direction = options->children ? TO_CALLEES : TO_LEAF;
    struct weight weight = options->children ? row->total : row->self;
    if (!reaches_limit(&printer, weight))
        return;
    if (options->graph_style == GRAPH_FOLDED || options->graph_style == GRAPH_FLAT)
        return print_chains(&printer);
    CLEANUP(bundles_free) bundles first = {0};
    bundles_of_row(profile, rows, row, printer.direction, options->children, &first);
    print_graph(&printer, &first, weight.period, GRAPH_INDENT - VALUE_WIDTH, true);
}
