#include "view/output/histogram_table.h"

#include <math.h>

static double height_of(uint64_t count, enum bar_scale scale)
{
    return scale == LOGARITHMIC_BARS ? log1p((double)count) : (double)count;
}

void table_add_octaves(struct table *table, const uint64_t octaves[OCTAVES], enum bar_scale scale)
{
    static const char bar[] = "########################################";
    size_t first = OCTAVES, end = 0;
    double tallest = 0;
    for (size_t octave = 0; octave < OCTAVES; octave++) {
        first = octaves[octave] ? MIN(first, octave) : first;
        end = octaves[octave] ? octave + 1 : end;
        tallest = MAX(tallest, height_of(octaves[octave], scale));
    }
    for (size_t octave = first; octave < end; octave++) {
        table_duration(table, histogram_floor(octave, 0));
        table_duration(table, octave + 1 < OCTAVES ? histogram_floor(octave + 1, 0) : UINT64_MAX);
        table_count(table, octaves[octave]);
        table_format(table, "%.*s",
                     (int)ceil((double)strlen(bar) * height_of(octaves[octave], scale) / tallest), bar);
    }
}
