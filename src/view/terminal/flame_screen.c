#include "view/terminal/flame_screen.h"

#include "analysis/waits/main_states.h"
#include "base/text.h"
#include "view/output/abbreviation.h"
#include "view/output/flame_layout.h"
#include "view/profile/report.h"
#include "view/terminal/terminal.h"

/* The title and the description of the cursor stand above the graph, and the hint below it. */
enum { ROWS_ABOVE = 2, ROWS_BELOW = 1 };

struct flame_screen {
    const struct profile *profile;
    struct bundle root;
    struct state_times *states; /* Those of each of the profile's nodes, or NULL unless it shows wall time. */
    u64_vector path;            /* The frame_hash of each frame from below the root down to the cursor. */
    size_t zoom;                /* How many of those frames fill the whole width. */
    size_t first_depth;         /* The depth of the top row, which is not 0 once the graph has scrolled. */
};

/* The tree as far as one drawing has needed it. */
struct drawing {
    const struct flame_screen *screen;
    bundles nodes; /* The node with id N is at index N - 1; id 0 is the screen's root. */
};

struct flame_screen *flame_screen_rebuild(struct flame_screen *screen, const struct profile *profile,
                                          const struct sort_order *order)
{
    screen = screen ?: NEW(struct flame_screen);
    screen->profile = profile;
    vector_free(&screen->root.positions);
    screen->root = (struct bundle){0};
    bool is_wall = false;
    call_tree_each_child(top, &profile->tree, 0) {
        if (order->admits(order->scope, profile_context_of(profile, top))) {
            vector_push(&screen->root.positions,
                        (struct stack_position){.node = top, .leaf = top, .weight = profile->totals[top]});
            weight_add(&screen->root.weight, profile->totals[top]);
            is_wall = profile->events.items[profile_context_of(profile, top)->event].is_wall;
        }
    }
    free(screen->states);
    screen->states = is_wall ? state_times_of_nodes(profile, &profile->tree) : NULL;
    return screen;
}

void flame_screen_free(struct flame_screen *screen)
{
    if (!screen)
        return;
    vector_free(&screen->root.positions);
    vector_free(&screen->path);
    free(screen->states);
    free(screen);
}

static const struct bundle *find_by_hash(const bundles *level, uint64_t hash)
{
    vector_each(bundle, level)
        if (frame_hash(bundle->frame) == hash)
            return bundle;
    return NULL;
}

static void shorten_path(struct flame_screen *screen, size_t depth)
{
    screen->path.count = MIN(screen->path.count, depth);
    screen->zoom = MIN(screen->zoom, depth);
}

/*
 * Sets `level` to the children of the frame that the first `depth` frames of the path lead to. If one of
 * those frames no longer exists, as can happen in `top`, the path is shortened to end above it.
 */
static void level_at(struct flame_screen *screen, size_t depth, bundles *level)
{
    bundle_split(screen->profile, &screen->root, TO_CALLEES, level);
    for (size_t i = 0; i < MIN(depth, screen->path.count); i++) {
        const struct bundle *chosen = find_by_hash(level, screen->path.items[i]);
        if (!chosen)
            return shorten_path(screen, i);
        bundles next = {0};
        bundle_split(screen->profile, chosen, TO_CALLEES, &next);
        bundles_free(level);
        *level = next;
    }
}

static const struct bundle *bundle_of(const struct drawing *drawing, const struct flame_box *box)
{
    return box->node.id ? &drawing->nodes.items[box->node.id - 1] : &drawing->screen->root;
}

static void list_children(void *context, const struct flame_box *parent, flame_node_list *children)
{
    struct drawing *drawing = context;
    const struct flame_screen *screen = drawing->screen;
    AUTO_VECTOR bundles level = {0};
    bundle_split(screen->profile, bundle_of(drawing, parent), TO_CALLEES, &level);
    bool is_above_cursor = parent->node.leads_to_cursor && parent->depth < screen->path.count;
    const struct bundle *chosen =
        is_above_cursor ? find_by_hash(&level, screen->path.items[parent->depth]) : NULL;
    vector_each(child, &level) {
        vector_push(&drawing->nodes, *child);
        vector_push(children, (struct flame_node){.id = (uint32_t)drawing->nodes.count,
                                                  .weight = child->weight.period,
                                                  .leads_to_cursor = child == chosen});
    }
}

static enum style style_of_state(const struct flame_screen *screen, const struct bundle *bundle)
{
    static const enum style styles[THREAD_STATES] = {[STATE_RUNNING] = STYLE_HOT,
                                                     [STATE_RUNNABLE] = STYLE_WARM,
                                                     [STATE_BLOCKED] = STYLE_COLD,
                                                     [STATE_UNKNOWN] = STYLE_PLAIN};
    struct state_times sum = {0};
    vector_each(position, &bundle->positions)
        for (enum thread_state state = 0; state < THREAD_STATES; state++)
            sum.of[state] += screen->states[position->node].of[state];
    return styles[state_times_longest(&sum)];
}

static void draw_box(const struct drawing *drawing, const struct flame_box *box)
{
    const struct flame_screen *screen = drawing->screen;
    const char *name = box->node.id ? bundle_of(drawing, box)->frame->name : "all";
    double share = percent_of((double)box->node.weight, (double)screen->root.weight.period);
    bool is_cursor = box->node.leads_to_cursor && box->depth == screen->path.count;
    AUTO_OUTPUT struct output text = {0};
    output_char(&text, '|');
    output_abbreviated(&text, name, subtract_saturating((size_t)box->width, 1));
    terminal_draw((unsigned)(box->depth - screen->first_depth) + ROWS_ABOVE, (unsigned)box->left,
                  (unsigned)box->width, output_string(&text),
                  screen->states ? style_of_state(screen, bundle_of(drawing, box)) : style_of_share(share),
                  is_cursor);
    if (!is_cursor)
        return;
    text.size = 0;
    output_percent(&text, share, 0);
    output_text(&text, "  ");
    output_fitted(&text, name, subtract_saturating(terminal_columns(), text.size));
    terminal_draw(1, 0, terminal_columns(), output_string(&text), STYLE_HEADING, false);
}

static void draw_graph(const struct flame_screen *screen)
{
    struct drawing drawing = {.screen = screen};
    AUTO_VECTOR flame_box_list boxes = flame_lay_out(&(struct flame_request){
        .list_children = list_children,
        .context = &drawing,
        .root = {.weight = screen->root.weight.period, .leads_to_cursor = true},
        .width = terminal_columns(),
        .narrowest = 1,
        .rounds_edges = true,
        .most_levels = subtract_saturating(screen->first_depth + terminal_rows(), ROWS_ABOVE + ROWS_BELOW),
        .zoom_depth = screen->zoom});
    vector_each(box, &boxes)
        if (box->depth >= screen->first_depth)
            draw_box(&drawing, box);
    bundles_free(&drawing.nodes);
}

void flame_screen_draw(struct flame_screen *screen, const char *header)
{
    CLEANUP(bundles_free) bundles level = {0};
    level_at(screen, SIZE_MAX, &level);
    screen->first_depth = subtract_saturating(screen->path.count, terminal_rows() / 2);
    AUTO_FREE char *title = text_copy_part(header, strcspn(header, "\n"));
    terminal_clear();
    terminal_draw(0, 0, terminal_columns(), title, STYLE_HEADING, true);
    draw_graph(screen);
    terminal_draw(terminal_rows() - 1, 0, terminal_columns() - 1,
                  screen->states
                      ? "Red running  green runnable  blue blocked  Enter zooms  f table  ? help  q quit"
                      : "Arrows move  Enter zooms  f table  ? help  q quit",
                  STYLE_DIM, false);
    terminal_show();
}

bool flame_screen_key(struct flame_screen *screen, int key)
{
    CLEANUP(bundles_free) bundles level = {0};
    size_t depth = screen->path.count;
    const struct bundle *next = NULL;
    if (key == '\n') {
        screen->zoom = depth;
    } else if (key == KEY_GO_UP) {
        shorten_path(screen, subtract_saturating(depth, 1));
    } else if (key == KEY_GO_DOWN) {
        level_at(screen, depth, &level);
        next = level.count ? level.items : NULL;
    } else if (key != KEY_GO_LEFT && key != KEY_GO_RIGHT) {
        return false;
    } else if (depth > screen->zoom) {
        level_at(screen, depth - 1, &level);
        const struct bundle *current =
            depth == screen->path.count ? find_by_hash(&level, *vector_last(&screen->path)) : NULL;
        if (current && current != (key == KEY_GO_LEFT ? level.items : vector_last(&level))) {
            next = current + (key == KEY_GO_LEFT ? -1 : 1);
            shorten_path(screen, depth - 1);
        }
    }
    if (next)
        vector_push(&screen->path, frame_hash(next->frame));
    return true;
}

const struct frame *flame_screen_function(struct flame_screen *screen)
{
    CLEANUP(bundles_free) bundles level = {0};
    level_at(screen, subtract_saturating(screen->path.count, 1), &level);
    const struct bundle *current =
        screen->path.count ? find_by_hash(&level, *vector_last(&screen->path)) : NULL;
    return current ? bundle_host(screen->profile, current) : NULL;
}
