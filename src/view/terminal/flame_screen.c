#include "view/terminal/flame_screen.h"

#include "base/text.h"
#include "view/profile/report.h"
#include "view/terminal/terminal.h"

struct flame_screen {
    const struct profile *profile;
    struct bundle root;
    text_list path;     /* the names from the root down to the cursor */
    size_t zoom;        /* how many of them fill the whole width */
    size_t first_depth; /* on the screen */
};

struct flame_screen *flame_screen_rebuild(struct flame_screen *screen, const struct profile *profile,
                                          const struct sort_order *order)
{
    screen = screen ?: NEW(struct flame_screen);
    screen->profile = profile;
    vector_free(&screen->root.strands);
    screen->root = (struct bundle){0};
    call_tree_each_child(top, &profile->tree, 0) {
        if (order->admits(order->scope, profile_context_of(profile, top))) {
            vector_push(&screen->root.strands,
                        (struct strand){.node = top, .leaf = top, .weight = profile->totals[top]});
            weight_add(&screen->root.weight, profile->totals[top]);
        }
    }
    return screen;
}

void flame_screen_free(struct flame_screen *screen)
{
    if (!screen)
        return;
    vector_free(&screen->root.strands);
    text_list_free(&screen->path);
    free(screen);
}

static const struct bundle *named(const bundles *level, const char *name)
{
    vector_each(bundle, level)
        if (text_equal(bundle->frame->name, name))
            return bundle;
    return NULL;
}

static void shorten_path(struct flame_screen *screen, size_t depth)
{
    while (screen->path.count > depth)
        free(screen->path.items[--screen->path.count]);
    screen->zoom = MIN(screen->zoom, depth);
}

/* The children of the frame that the first `depth` names lead to. Names that lead nowhere are dropped. */
static void level_at(struct flame_screen *screen, size_t depth, bundles *level)
{
    bundle_split(screen->profile, &screen->root, TO_CALLEES, level);
    for (size_t i = 0; i < MIN(depth, screen->path.count); i++) {
        const struct bundle *chosen = named(level, screen->path.items[i]);
        if (!chosen)
            return shorten_path(screen, i);
        bundles next = {0};
        bundle_split(screen->profile, chosen, TO_CALLEES, &next);
        bundles_free(level);
        *level = next;
    }
}

static void draw_box(const struct flame_screen *screen, const struct bundle *bundle, size_t depth,
                     unsigned left, unsigned width, bool is_cursor)
{
    AUTO_OUTPUT struct output text = {0};
    double share = percent_of((double)bundle->weight.period, (double)screen->root.weight.period);
    output_char(&text, '|');
    output_printable(&text, bundle->frame ? bundle->frame->name : "all");
    if (depth >= screen->first_depth)
        terminal_draw((unsigned)(depth - screen->first_depth) + 2, left, width, output_string(&text),
                      style_of_share(share), is_cursor);
    if (!is_cursor)
        return;
    text.size = 0;
    output_percent(&text, share, 0);
    output_text(&text, "  ");
    output_printable(&text, bundle->frame ? bundle->frame->name : "all");
    terminal_draw(1, 0, terminal_columns(), output_string(&text), STYLE_HEADING, false);
}

static void draw_below(const struct flame_screen *screen, const struct bundle *bundle, size_t depth,
                       double left, double width, bool on_path)
{
    unsigned first = (unsigned)(left + 0.5), columns = (unsigned)(left + width + 0.5) - first;
    if ((!columns && !on_path) || depth + 3 >= screen->first_depth + terminal_rows())
        return;
    draw_box(screen, bundle, depth, first, MAX(columns, 1), on_path && depth == screen->path.count);
    CLEANUP(bundles_free) bundles children = {0};
    bundle_split(screen->profile, bundle, TO_CALLEES, &children);
    const struct bundle *chosen =
        on_path && depth < screen->path.count ? named(&children, screen->path.items[depth]) : NULL;
    if (chosen && depth < screen->zoom)
        return draw_below(screen, chosen, depth + 1, left, width, true);
    vector_each(child, &children) {
        double part = width * (double)child->weight.period / (double)MAX(bundle->weight.period, 1);
        draw_below(screen, child, depth + 1, left, part, child == chosen);
        left += part;
    }
}

void flame_screen_draw(struct flame_screen *screen, const char *header)
{
    CLEANUP(bundles_free) bundles level = {0};
    level_at(screen, SIZE_MAX, &level);
    screen->first_depth = subtract_saturating(screen->path.count, terminal_rows() / 2);
    AUTO_FREE char *title = text_copy_part(header, strcspn(header, "\n"));
    terminal_clear();
    terminal_draw(0, 0, terminal_columns(), title, STYLE_HEADING, true);
    draw_below(screen, &screen->root, 0, 0, terminal_columns(), true);
    terminal_draw(terminal_rows() - 1, 0, terminal_columns() - 1,
                  "Arrows move  Enter zooms  f table  ? help  q quit", STYLE_DIM, false);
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
            depth == screen->path.count ? named(&level, *vector_last(&screen->path)) : NULL;
        if (current && current != (key == KEY_GO_LEFT ? level.items : vector_last(&level))) {
            next = current + (key == KEY_GO_LEFT ? -1 : 1);
            shorten_path(screen, depth - 1);
        }
    }
    if (next)
        vector_push(&screen->path, text_copy(next->frame->name));
    return true;
}
