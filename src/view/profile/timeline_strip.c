#include "view/profile/timeline_strip.h"

#include <locale.h>

enum {
    ROOM_AFTER_BARS = 11, /* for the frame and a duration such as "1.23 ms" */
    /*
     * With fewer samples in a bar, steady work would look uneven. These two values were chosen by judgement.
     */
    FEWEST_SAMPLES_IN_BAR = 4,
    FEWEST_BARS = 8,
    HEIGHTS = 8,
};

struct timeline_strip timeline_strip_make(const struct profile *profile, uint32_t event, size_t columns)
{
    const struct time_axis *axis = &profile->histogram.axis;
    const struct profile_event *about = &profile->events.items[event];
    const uint64_t *sums = time_histogram_of_event(&profile->histogram, event);
    size_t room = subtract_saturating(columns, STRIP_MARGIN + ROOM_AFTER_BARS);
    if (!sums || room < FEWEST_BARS)
        return (struct timeline_strip){0};
    uint64_t shortest = FEWEST_SAMPLES_IN_BAR * (about->is_wall ? MILLISECOND : about->sample_interval);
    size_t steps = MAX((axis->steps + room - 1) / room, shortest / axis->step);
    struct timeline_strip strip = {.start = axis->start,
                                   .step = steps * axis->step,
                                   .length = axis->length,
                                   .is_of_wall = about->is_wall};
    if (axis->steps / steps < FEWEST_BARS)
        return strip;
    vector_extend(&strip.bars, (axis->steps + steps - 1) / steps);
    for (size_t i = 0; i < axis->steps; i++)
        strip.bars.items[i / steps] += sums[i];
    return strip;
}

void timeline_strip_write(const struct timeline_strip *strip, struct output *out)
{
    static const char *const blocks[HEIGHTS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[HEIGHTS + 1] = {" ", ".", ":", "-", "=", "+", "*", "%", "#"};
    if (!strip->bars.count)
        return;
    uint64_t highest = 1;
    vector_each(bar, &strip->bars)
        highest = MAX(highest, *bar);
    output_text(out, strip->is_of_wall ? "CPU  |" : "Time |");
    vector_each(bar, &strip->bars) {
        size_t height = (size_t)((double)*bar / (double)highest * HEIGHTS + 0.5);
        /* Only a column without any sample is blank. */
        output_text(out, (MB_CUR_MAX > 1 ? blocks : plain)[*bar ? MAX(height, 1) : 0]);
    }
    output_format(out, "| %s\n", DURATION(strip->length));
}

size_t timeline_print(const struct profile *profile, uint32_t event, size_t columns, struct sink *sink)
{
    CLEANUP(timeline_strip_free) struct timeline_strip strip = timeline_strip_make(profile, event, columns);
    if (sink->columns)
        setlocale(LC_CTYPE, "");
    timeline_strip_write(&strip, &sink->out);
    return strip.bars.count != 0;
}
