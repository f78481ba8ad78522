/* A flame graph as an SVG picture. It contains no script; each frame has a tooltip. */
#include "view/export/exports.h"

#include "analysis/profile/merged_tree.h"
#include "analysis/waits/main_states.h"
#include "base/text.h"
#include "view/output/flame_layout.h"
#include "view/output/health_view.h"
#include "view/page/page.h"

#include <math.h>

/* In pixels. The advance of a 12 px monospace font is about 0.6 of its size. */
enum { WIDTH = 1200, MARGIN = 10, ROW = 16, TITLE_HEIGHT = 34 };
#define LETTER_WIDTH 7.25
#define NARROWEST_BOX 0.2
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
    uint64_t *now;     /* The total weight of each merged node. In a comparison, that of the later side. */
    uint64_t *before;  /* The same for the earlier side, or NULL if this is no comparison. */
    double cost_ratio; /* As in struct export_request. */
    struct state_times *states; /* Those of each merged node, or NULL unless the event is wall time. */
    int root_top, row_step;     /* Where the root's box begins, and how far below its caller a box lies. */
};

static uint64_t *totals_of_side(const struct picture *picture, bool is_comparison, bool before)
{
    const struct profile *profile = picture->profile;
    const struct call_tree *tree = &picture->merged.tree;
    uint64_t *totals = memory_new(tree->nodes.count, sizeof *totals);
    call_tree_each_child(top, &profile->tree, 0) {
        const struct context *context = profile_context_of(profile, top);
        if (&profile->events.items[context->event] != picture->event ||
            (is_comparison && (profile_side_of(profile, context) == SIDE_BEFORE) != before))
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

static void list_children(void *context, const struct flame_box *parent, flame_node_list *children)
{
    const struct picture *picture = context;
    call_tree_each_child(child, &picture->merged.tree, parent->node.id)
        vector_push(children, (struct flame_node){.id = child, .weight = picture->now[child]});
}

/*
 * How much a node grew, as a percentage of the earlier total. When shares are compared, in percentage points.
 */
static double growth_of(const struct picture *picture, uint32_t node)
{
    double whole = (double)picture->now[0] * (picture->cost_ratio > 0 ? picture->cost_ratio : 1);
    return percent_of((double)picture->now[node], whole) -
           percent_of((double)picture->before[node], (double)picture->before[0]);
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
 * In a comparison, red marks growth and blue shrinkage. In wall time, a box has the colour of the state that
 * has most of its time, and an estimate is paler. Otherwise kernel code is blue, user code orange,
 * inlined code paler and unnamed code grey. A hash of the name varies the tint, so that neighbours differ.
 */
static void put_colour(const struct picture *picture, uint32_t node, const struct frame *frame,
                       struct output *out)
{
    unsigned tint = (unsigned)(digest_of(frame->name, strlen(frame->name)).low % 70);
    if (picture->before) {
        double growth = growth_of(picture, node);
        unsigned pale = 235 - (unsigned)MIN(150, 45 * sqrt(fabs(growth)));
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

static void draw_box(const struct picture *picture, const struct flame_box *box, struct output *out)
{
    uint32_t node = box->node.id;
    const struct frame *frame =
        node ? &picture->profile->frames.items[picture->merged.tree.nodes.items[node].label]
             : &(struct frame){.name = "all"};
    uint64_t weight = box->node.weight;
    double left = MARGIN + box->left, width = box->width;
    unsigned top = (unsigned)(picture->root_top + (int)box->depth * picture->row_step);
    static const char *const measure_words[] = {
        [UNIT_EVENTS] = " event", [UNIT_NANOSECONDS] = "", [UNIT_SAMPLES] = " sample"};
    enum weight_unit measure = profile_event_measure(picture->event);
    output_text(out, "<g><title>");
    output_markup(out, frame->name);
    output_format(out, " (%s%s%s, %.2f%%", measure == UNIT_NANOSECONDS ? DURATION(weight) : GROUPED(weight),
                  measure_words[measure], measure == UNIT_NANOSECONDS ? "" : PLURAL(weight),
                  percent_of((double)weight, (double)picture->now[0]));
    if (picture->before)
        output_format(out, "; %+.2f%%", growth_of(picture, node));
    output_format(out, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"", left, top,
                  width, ROW - 1);
    put_colour(picture, node, frame, out);
    output_text(out, "\"/>");
    size_t letters = (size_t)(MAX(width - 4, 0) / LETTER_WIDTH), length = strlen(frame->name),
           fitting = text_fit(frame->name, length, letters);
    if (letters >= 3) {
        AUTO_FREE char *label = text_copy_part(
            frame->name, fitting < length ? text_fit(frame->name, length, letters - 2) : length);
        output_format(out, "<text x=\"%.1f\" y=\"%u\">", left + 3, top + ROW - 4);
        output_markup(out, label);
        output_text(out, fitting < length ? "..</text>" : "</text>");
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
    merged_tree_build(&picture.merged, profile, event);
    picture.now = totals_of_side(&picture, request->is_comparison, false);
    picture.before = request->is_comparison ? totals_of_side(&picture, true, true) : NULL;
    picture.states = picture.event->is_wall ? state_times_of_nodes(profile, &picture.merged.tree) : NULL;
    picture.cost_ratio = request->cost_ratio;
    AUTO_VECTOR flame_box_list boxes =
        flame_lay_out(&(struct flame_request){.list_children = list_children,
                                              .context = &picture,
                                              .root = {.weight = picture.now[0]},
                                              .width = WIDTH - 2 * MARGIN,
                                              .narrowest = NARROWEST_BOX,
                                              .most_levels = SIZE_MAX});
    struct sink health = {.descriptor = -1, .columns = LETTERS_IN_LINE};
    CLEANUP(text_list_free) text_list lines = {0};
    health_print(&profile->health, &health, "");
    text_split(output_string(&health.out), "\n", &lines);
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
                                        picture.before ? " (red grew, blue shrank)" : legend);
    draw_line(&sink->out, TITLE_HEIGHT / 2 + 4, title);
    vector_each(box, &boxes) {
        draw_box(&picture, box, &sink->out);
        sink_spill(sink);
    }
    vector_each(line, &lines)
        draw_line(&sink->out, y += ROW, *line);
    output_text(&sink->out, "</svg>\n");
    output_free(&health.out);
    merged_tree_free(&picture.merged);
    free(picture.now);
    free(picture.states);
    free(picture.before);
}
