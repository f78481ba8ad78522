/* A flame graph as an SVG picture. It contains no script; each frame has a tooltip. */
#include "view/export/exports.h"

#include "analysis/comparison/path_verdicts.h"
#include "analysis/profile/merged_tree.h"
#include "analysis/waits/main_states.h"
#include "base/text.h"
#include "view/output/abbreviation.h"
#include "view/output/flame_layout.h"
#include "view/output/health_view.h"
#include "view/page/page.h"
#include "view/profile/comparison_view.h"

#include <math.h>

/* In pixels. The advance of a 12 px monospace font is about 0.6 of its size. */
enum { WIDTH = 1200, MARGIN = 10, ROW = 16, TITLE_HEIGHT = 34 };
#define LETTER_WIDTH 7.25
#define NARROWEST_BOX 0.2
/* The layout takes whole numbers. This one is large enough to make their rounding invisible. */
#define COMPARED_ROOT_WEIGHT 1e12
/* The notes are wrapped to this many letters, which just fit the width. */
enum { LETTERS_IN_LINE = 160 };
/*
 * A browser opens a picture at its top, where a deep flame graph is nearly empty. So one with more rows than
 * fit a laptop's window hangs from its root instead, below its notes.
 */
enum { MOST_UPRIGHT_ROWS = 36 };

struct picture {
    const struct profile *profile;
    const struct profile_event *event;
    struct merged_tree merged;
    /* The total weight of each merged node, by side. Without a comparison, all of it is on the later side. */
    uint64_t *totals[SIDE_COUNT];
    struct path_verdicts *verdicts; /* NULL unless this is a comparison. */
    struct state_times *states;     /* Those of each merged node, or NULL unless the event is wall time. */
    int root_top, row_step; /* Where the root's box begins, and how far below its caller a box lies. */
};

static uint64_t *totals_of_side(const struct picture *picture, enum side side)
{
    const struct profile *profile = picture->profile;
    const struct call_tree *tree = &picture->merged.tree;
    uint64_t *totals = memory_new(tree->nodes.count, sizeof *totals);
    call_tree_each_child(top, &profile->tree, 0) {
        const struct context *context = profile_context_of(profile, top);
        if (&profile->events.items[context->event] != picture->event ||
            (picture->verdicts && profile_side_of(profile, context) != side))
            continue;
        for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);)
            totals[picture->merged.moved[walk.node]] +=
                walk.leaving ? 0
                             : profile_event_weigh(picture->event, profile->tree.nodes.items[walk.node].self);
    }
    for (size_t i = tree->nodes.count; --i;)
        totals[tree->nodes.items[i].parent] += totals[i];
    return totals;
}

/* The part of its side's total weight that a node has. */
static double fraction_of(const struct picture *picture, uint32_t node, enum side side)
{
    return (double)picture->totals[side][node] / (double)MAX(picture->totals[side][0], 1);
}

static double cost_of(const struct picture *picture, uint32_t node, enum side side)
{
    return fraction_of(picture, node, side) * picture->verdicts->total.costs[side];
}

/* In a comparison, a box is as wide as its mean cost on the two sides, so that code that vanished has one. */
static struct flame_node flame_node_of(const struct picture *picture, uint32_t node)
{
    if (!picture->verdicts)
        return (struct flame_node){.id = node, .weight = picture->totals[SIDE_AFTER][node]};
    const double *whole = picture->verdicts->total.costs;
    double share = (cost_of(picture, node, SIDE_BEFORE) + cost_of(picture, node, SIDE_AFTER)) /
                   (whole[SIDE_BEFORE] + whole[SIDE_AFTER]);
    return (struct flame_node){.id = node, .weight = (uint64_t)(share * COMPARED_ROOT_WEIGHT)};
}

static void list_children(void *context, const struct flame_box *parent, flame_node_list *children)
{
    const struct picture *picture = context;
    call_tree_each_child(child, &picture->merged.tree, parent->node.id)
        vector_push(children, flame_node_of(picture, child));
}

/*
 * How much a node grew, as a percentage of the earlier total. When shares are compared, in percentage points.
 */
static double growth_of(const struct picture *picture, uint32_t node)
{
    return percent_of(cost_of(picture, node, SIDE_AFTER) - cost_of(picture, node, SIDE_BEFORE),
                      picture->verdicts->total.costs[SIDE_BEFORE]);
}

static bool is_significant(const struct picture *picture, uint32_t node)
{
    const double costs[SIDE_COUNT] = {[SIDE_BEFORE] = cost_of(picture, node, SIDE_BEFORE),
                                      [SIDE_AFTER] = cost_of(picture, node, SIDE_AFTER)};
    return path_verdicts_is_significant(picture->verdicts, picture->merged.tree.nodes.items[node].label,
                                        costs);
}

static void put_state_colour(enum thread_state state, const struct frame *frame, unsigned tint,
                             struct output *out)
{
    if (state == STATE_BLOCKED)
        output_format(out, frame->is_estimate ? "#c8%02xf5" : "#8c%02xf0",
                      frame->is_estimate ? 220 : 150 + tint);
    else if (state == STATE_RUNNABLE)
        output_text(out, frame->is_estimate ? "#c8ebc8" : "#82d282");
    else if (state == STATE_RUNNING && !frame->unseen)
        output_format(out, "#fa%02x6e", 150 + tint);
    else
        output_text(out, "#cfcac6");
}

/*
 * In a comparison, red marks growth, blue shrinkage and grey noise. In wall time, a box has the colour of the
 * state that has most of its time, and an estimate is paler. Otherwise kernel code is blue, user code orange,
 * inlined code paler and unnamed code grey. A hash of the name varies the tint, so that neighbours differ.
 */
static void put_colour(const struct picture *picture, uint32_t node, const struct frame *frame,
                       struct output *out)
{
    unsigned tint = (unsigned)(digest_of(frame->name, strlen(frame->name)).low % 70);
    if (picture->verdicts && !is_significant(picture, node)) {
        unsigned grey = 190 + tint / 2;
        output_format(out, "#%02x%02x%02x", grey, grey, grey);
    } else if (picture->verdicts) {
        double growth = growth_of(picture, node);
        unsigned pale = 200 - (unsigned)MIN(90, 20 * sqrt(fabs(growth)));
        output_format(out, "#%02x%02x%02x", growth > 0 ? 245 : pale, pale, growth > 0 ? pale : 245);
    } else if (picture->states && node) {
        put_state_colour(state_times_longest(&picture->states[node]), frame, tint, out);
    } else if (frame->unnamed || frame->unseen || !node) {
        output_text(out, "#cfcac6");
    } else if (frame->kernel) {
        output_format(out, "#8c%02xf0", 150 + tint);
    } else {
        output_format(out, frame->inlined ? "#e6%02xaa" : "#fa%02x6e", 150 + tint);
    }
}

static void put_label(const char *name, size_t letters, struct output *out)
{
    AUTO_OUTPUT struct output label = {0};
    output_abbreviated(&label, name, letters);
    if (text_fit(output_string(&label), label.size, letters) < label.size) {
        label.size = text_fit(label.data, label.size, letters - strlen(".."));
        output_text(&label, "..");
    }
    output_markup(out, output_string(&label));
}

static void draw_box(const struct picture *picture, const struct flame_box *box, struct output *out)
{
    uint32_t node = box->node.id;
    const struct frame *frame =
        node ? &picture->profile->frames.items[picture->merged.tree.nodes.items[node].label]
             : &(struct frame){.name = "all"};
    uint64_t weight = picture->totals[SIDE_AFTER][node];
    double left = MARGIN + box->left, width = box->width;
    unsigned top = (unsigned)(picture->root_top + (int)box->depth * picture->row_step);
    static const char *const measure_words[] = {
        [UNIT_EVENTS] = " event", [UNIT_NANOSECONDS] = "", [UNIT_SAMPLES] = " sample"};
    enum weight_unit measure = profile_event_measure(picture->event);
    output_text(out, "<g><title>");
    output_markup(out, frame->name);
    output_format(out, " (%s%s%s, %.2f%%", measure == UNIT_NANOSECONDS ? DURATION(weight) : GROUPED(weight),
                  measure_words[measure], measure == UNIT_NANOSECONDS ? "" : PLURAL(weight),
                  100 * fraction_of(picture, node, SIDE_AFTER));
    if (picture->verdicts)
        output_format(out, "%s; %+.2f%%", is_significant(picture, node) ? "" : "; noise",
                      growth_of(picture, node));
    output_format(out, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"", left, top,
                  width, ROW - 1);
    put_colour(picture, node, frame, out);
    output_text(out, "\"/>");
    size_t letters = (size_t)(MAX(width - 4, 0) / LETTER_WIDTH);
    if (letters >= 3) {
        output_format(out, "<text x=\"%.1f\" y=\"%u\">", left + 3, top + ROW - 4);
        put_label(frame->name, letters, out);
        output_text(out, "</text>");
    }
    output_text(out, "</g>\n");
}

static void draw_line(struct output *out, unsigned y, const char *text)
{
    output_format(out, "<text x=\"%d\" y=\"%u\">", MARGIN, y);
    output_markup(out, text);
    output_text(out, "</text>\n");
}

void export_svg(const struct export_request *request, struct sink *sink)
{
    struct profile *profile = request->profile;
    uint32_t event = profile_first_used_event(profile);
    struct picture picture = {.profile = profile, .event = &profile->events.items[event]};
    CLEANUP(path_verdicts_free) struct path_verdicts verdicts = {0};
    struct sink notes = {.descriptor = -1, .columns = LETTERS_IN_LINE};
    const struct comparison_report *report = request->comparison;
    if (report) {
        verdicts = path_verdicts_build(profile, *report->options, event);
        picture.verdicts = &verdicts;
        comparison_describe_totals(&report->comparisons->items[event], report->options->basis, &notes.out);
    }
    merged_tree_build(&picture.merged, profile, event);
    for (enum side side = report ? SIDE_BEFORE : SIDE_AFTER; side < SIDE_COUNT; side++)
        picture.totals[side] = totals_of_side(&picture, side);
    picture.states = picture.event->is_wall ? state_times_of_nodes(profile, &picture.merged.tree) : NULL;
    AUTO_VECTOR flame_box_list boxes =
        flame_lay_out(&(struct flame_request){.list_children = list_children,
                                              .context = &picture,
                                              .root = flame_node_of(&picture, 0),
                                              .width = WIDTH - 2 * MARGIN,
                                              .narrowest = NARROWEST_BOX,
                                              .most_levels = SIZE_MAX});
    CLEANUP(text_list_free) text_list lines = {0};
    health_print(&profile->health, &notes, "");
    text_split(output_string(&notes.out), "\n", &lines);
    unsigned rows = vector_last(&boxes)->depth + 1, notes_height = ((unsigned)lines.count + 1) * ROW;
    unsigned height = TITLE_HEIGHT + rows * ROW + notes_height;
    bool hangs = rows > MOST_UPRIGHT_ROWS;
    unsigned y = hangs ? TITLE_HEIGHT - ROW / 2 : TITLE_HEIGHT + rows * ROW;
    picture.root_top = (int)(hangs ? y + notes_height : y - ROW);
    picture.row_step = hangs ? ROW : -ROW;
    output_format(&sink->out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\" "
                  "width=\"%d\" height=\"%u\" "
                  "viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"12\">\n<rect width=\"100%%\" "
                  "height=\"100%%\" fill=\"#fff\"/>\n",
                  WIDTH, height, WIDTH, height);
    const char *legend = picture.states ? " (orange is running, green is runnable, blue is blocked)" : "";
    AUTO_FREE char *title = text_format("%s: %s%s", request->title, picture.event->name,
                                        report ? " (red grew, blue shrank, grey is noise)" : legend);
    draw_line(&sink->out, TITLE_HEIGHT / 2 + 4, title);
    vector_each(box, &boxes) {
        draw_box(&picture, box, &sink->out);
        sink_spill(sink);
    }
    vector_each(line, &lines)
        draw_line(&sink->out, y += ROW, *line);
    output_text(&sink->out, "</svg>\n");
    output_free(&notes.out);
    merged_tree_free(&picture.merged);
    free(picture.totals[SIDE_BEFORE]);
    free(picture.totals[SIDE_AFTER]);
    free(picture.states);
}
