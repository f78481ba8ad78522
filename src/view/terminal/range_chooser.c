#include "view/terminal/range_chooser.h"

#include "view/terminal/terminal.h"

enum { LONG_STEP = 8 };

void range_chooser_open(struct range_chooser *chooser, const struct timeline_strip *strip)
{
    *chooser = (struct range_chooser){.is_open = true};
    for (size_t i = 0; i < strip->bars.count; i++)
        chooser->cursor = strip->bars.items[i] > strip->bars.items[chooser->cursor] ? i : chooser->cursor;
}

struct bar_range {
    size_t first, end;
    double percent; /* the percentage of the weight of all bars */
};

static struct bar_range chosen_bars(const struct range_chooser *chooser, const struct timeline_strip *strip)
{
    size_t other = chooser->has_anchor ? chooser->anchor : chooser->cursor;
    struct bar_range range = {.first = MIN(chooser->cursor, other), .end = MAX(chooser->cursor, other) + 1};
    double part = 0, whole = 0;
    for (size_t i = 0; i < strip->bars.count; i++) {
        whole += (double)strip->bars.items[i];
        part += i >= range.first && i < range.end ? (double)strip->bars.items[i] : 0;
    }
    range.percent = percent_of(part, whole);
    return range;
}

void range_chooser_write(const struct range_chooser *chooser, const struct timeline_strip *strip,
                         struct output *out)
{
    struct bar_range range = chosen_bars(chooser, strip);
    output_repeat(out, ' ', STRIP_MARGIN + range.first);
    output_repeat(out, '^', range.end - range.first);
    output_format(out, "\n%s from %s on, with %.2f%% of the %s\n",
                  DURATION((range.end - range.first) * strip->step), DURATION(range.first * strip->step),
                  range.percent, strip->is_of_wall ? "CPU time" : "samples");
}

const char *range_chooser_hint(const struct range_chooser *chooser)
{
    return chooser->has_anchor ? "Left, Right move the other end  Enter show this range  Esc cancel"
                               : "Left, Right move  Space begin a range here  Enter show it  Esc cancel";
}

bool range_chooser_key(struct range_chooser *chooser, const struct timeline_strip *strip, int key,
                       struct time_range *range)
{
    size_t last = strip->bars.count - 1;
    if (key == KEY_GO_LEFT || key == KEY_PAGE_UP)
        chooser->cursor = subtract_saturating(chooser->cursor, key == KEY_GO_LEFT ? 1 : LONG_STEP);
    else if (key == KEY_GO_RIGHT || key == KEY_PAGE_DOWN)
        chooser->cursor = MIN(chooser->cursor + (key == KEY_GO_RIGHT ? 1 : LONG_STEP), last);
    else if (key == KEY_FIRST || key == KEY_LAST)
        chooser->cursor = key == KEY_FIRST ? 0 : last;
    if (key == ' ') {
        chooser->has_anchor = true;
        chooser->anchor = chooser->cursor;
    }
    struct bar_range bars = chosen_bars(chooser, strip);
    *range = (struct time_range){.first = strip->start + bars.first * strip->step,
                                 .last = strip->start + bars.end * strip->step};
    /* A range without samples has nothing to show, except in wall time. */
    bool is_chosen = key == '\n' && (bars.percent > 0 || strip->is_of_wall);
    chooser->is_open = !is_chosen && key != KEY_ESCAPE && key != 'q' && key != 'T';
    return is_chosen;
}
