#include "model/imports/folded_stacks.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>

enum {
    THOUSAND = 1000,
    GROUP_DIGITS = 3,
    KEPT_DIGITS = 6,    /* the significant digits that the smallest count keeps after rounding */
    MAGNITUDES = 128,   /* the histogram of counts has a bucket for each power of two, centred on 1 */
    LONGEST_QUOTE = 60, /* the longest quote of a line's end, in a message */
    /*
     * A sampled profile has many stacks with one sample. So the counts are taken for periods, not samples, if
     * their common factor or their lower quartile is at least SMALLEST_PERIOD. The next two constants say how
     * many stacks each of those tests needs.
     */
    SMALLEST_PERIOD = 10000,
    FEWEST_FOR_FACTOR = 5,
    FEWEST_FOR_QUARTILE = 20,
    /*
     * If the counts are fractions, and too few to estimate the weight of one sample, that weight is taken to
     * be 0.1% of their total.
     */
    SAMPLES_BEHIND_FRACTIONS = 1000,
};

/* How many lines have some property, and where they are. */
struct finding {
    size_t count, first_number, last_number;
    struct bytes first_text; /* the end of the first of them */
};

/* What a first pass over all lines finds out about how their counts are written. */
struct survey {
    struct finding stacks, titles, malformed, negative, too_large;
    struct finding two_numbers, split_thousands, certain_split;
    struct finding ambiguous, ambiguous_points, decimal_points, decimal_commas;
    size_t plain_below_thousand, plain_from_thousand;
    long double total, smallest;
    unsigned places;
    uint64_t common_factor;
    size_t magnitudes[MAGNITUDES];
};

static void find(struct finding *finding, const struct folded_stacks *stacks, const struct folded_line *line)
{
    finding->last_number = stacks->lines.position.number;
    if (finding->count++)
        return;
    finding->first_number = stacks->lines.position.number;
    if (!line)
        return;
    const uint8_t *end = line->count_text.data + line->count_text.size;
    size_t size = MIN((size_t)(end - line->stack.data), LONGEST_QUOTE);
    finding->first_text = (struct bytes){.data = end - size, .size = size};
}

/* LINE is a printf format that quotes a finding's first line, and LINE_OF gives its arguments. */
#define LINE "line %zu (\"%.*s\")"
#define LINE_OF(finding)                                                                                     \
    (finding).first_number, (int)(finding).first_text.size, (const char *)(finding).first_text.data

static long double value_of(const struct folded_stacks *stacks, const struct folded_count *count)
{
    return count->ambiguous_mark == stacks->decimal_mark ? count->value / THOUSAND : count->value;
}

/*
 * Notes a line that ends in two numbers. The first may be part of a name ("worker 3 500"), a second count, or
 * the thousands of a count that is written with a space ("3 500").
 */
static void survey_last_frame(struct survey *survey, const struct folded_stacks *stacks,
                              const struct folded_line *line)
{
    struct folded_line inner;
    if (!line->stack.size || !isdigit(line->stack.data[line->stack.size - 1]) ||
        !folded_line_parse(line->stack, &inner))
        return;
    /* If only the last number follows a tab, it is the count, and the line is not ambiguous. */
    if (line->separator == '\t' && inner.separator != '\t')
        return;
    find(&survey->two_numbers, stacks, line);
    struct bytes last = line->count_text;
    bool has_group =
        last.size == GROUP_DIGITS || (last.size > GROUP_DIGITS && strchr(".,", last.data[GROUP_DIGITS]));
    if (line->separator == ' ' && has_group && inner.count_text.size <= GROUP_DIGITS)
        find(*last.data == '0' ? &survey->certain_split : &survey->split_thousands, stacks, line);
}

static void survey_notation(struct survey *survey, const struct folded_stacks *stacks,
                            const struct folded_line *line)
{
    const struct folded_count *count = &line->count;
    if (count->decimal_mark)
        find(count->decimal_mark == '.' ? &survey->decimal_points : &survey->decimal_commas, stacks, line);
    else if (count->ambiguous_mark)
        find(&survey->ambiguous, stacks, line);
    else if (count->value >= THOUSAND)
        survey->plain_from_thousand++;
    else if (count->value > 0)
        survey->plain_below_thousand++;
    if (count->ambiguous_mark == '.')
        find(&survey->ambiguous_points, stacks, line);
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        a %= b;
        SWAP(a, b);
    }
    return a;
}

static void survey_value(struct survey *survey, const struct folded_stacks *stacks,
                         const struct folded_line *line)
{
    long double value = value_of(stacks, &line->count);
    survey->total += value;
    if (value < 0)
        find(&survey->negative, stacks, line);
    if (survey->total > INT64_MAX)
        find(&survey->too_large, stacks, line);
    if (value <= 0 || value > INT64_MAX)
        return;
    bool has_thousandths = line->count.ambiguous_mark == stacks->decimal_mark && value != floorl(value);
    survey->places = MAX(survey->places, has_thousandths ? GROUP_DIGITS : line->count.places);
    if (survey->smallest == 0 || value < survey->smallest)
        survey->smallest = value;
    if (survey->common_factor != 1)
        survey->common_factor = greatest_common_divisor(survey->common_factor, (uint64_t)value);
    survey->magnitudes[MAX(ilogb((double)value), -MAGNITUDES / 2) + MAGNITUDES / 2]++;
}

static struct survey survey_lines(struct folded_stacks *stacks)
{
    struct survey survey = {0};
    struct folded_line line;
    for (enum folded_line_kind kind; folded_lines_next(&stacks->lines, &kind, &line);) {
        if (kind == FOLDED_MALFORMED) {
            find(&survey.malformed, stacks, NULL);
        } else if (kind == FOLDED_TITLE) {
            find(&survey.titles, stacks, &line);
        } else {
            find(&survey.stacks, stacks, &line);
            survey_last_frame(&survey, stacks, &line);
            survey_notation(&survey, stacks, &line);
            survey_value(&survey, stacks, &line);
        }
    }
    stacks->lines.position = (struct folded_position){0};
    return survey;
}

static bool check_one_count(const struct survey *survey, const char *name, struct error *error)
{
    bool groups_by_space = survey->split_thousands.count &&
                           survey->split_thousands.count == survey->two_numbers.count &&
                           !survey->plain_from_thousand;
    bool mostly_two = 2 * survey->two_numbers.count > survey->stacks.count;
    if (survey->certain_split.count || (groups_by_space && !mostly_two)) {
        const struct finding *split =
            survey->certain_split.count ? &survey->certain_split : &survey->split_thousands;
        error_set(error, "%s: " LINE " may have a space inside its count", name, LINE_OF(*split));
        return REMEDY(error, "Write counts without spaces. If the first number belongs to the name, put a "
                             "tab before the count.");
    }
    if (!mostly_two)
        return true;
    error_set(error,
              "%s: " LINE " ends in two numbers, as a differential profile does, but a stack has one count",
              name, LINE_OF(survey->two_numbers));
    return REMEDY(error,
                  "To keep the first count: sed -E 's/\\s+\\S+\\s*$//'. To keep the second: sed -E "
                  "'s/\\s+\\S+(\\s+\\S+)\\s*$/\\1/'. "
                  "perfglass diff compares the two results. If a space separates thousands, remove it. "
                  "If the first number belongs to the name, put a tab before the count.");
}

/* 12,000 is twelve thousand unless another count has a decimal comma. 12.000 beside 300 could be either. */
static bool check_notation(const struct survey *survey, const char *name, struct error *error)
{
    const struct finding *doubtful = NULL;
    if (survey->decimal_points.count && survey->decimal_commas.count && survey->ambiguous.count)
        doubtful = &survey->ambiguous;
    else if (!survey->decimal_points.count && !survey->decimal_commas.count &&
             survey->ambiguous_points.count && survey->plain_below_thousand && !survey->plain_from_thousand)
        doubtful = &survey->ambiguous_points;
    if (!doubtful)
        return true;
    error_set(error, "%s: the count in " LINE " may have a fraction or a thousands separator", name,
              LINE_OF(*doubtful));
    return REMEDY(error, "Remove the separators, or add a fourth decimal place to a fraction.");
}

static bool check_values(const struct survey *survey, const char *name, struct error *error)
{
    if (survey->negative.count)
        return FAIL(error, "%s: " LINE " has a negative count, which no profile can hold", name,
                    LINE_OF(survey->negative));
    if (survey->too_large.count)
        return FAIL(error, "%s: with " LINE ", the counts add up to more than 2^63, which is the limit", name,
                    LINE_OF(survey->too_large));
    if (!survey->stacks.count && survey->titles.count)
        return FAIL(error, "%s has no stacks: " LINE " reads as a title or a total", name,
                    LINE_OF(survey->titles));
    return true;
}

#define TITLE_REMEDY "To count such a line as a stack, put a semicolon after its name."

static void note_doubtful_lines(const struct survey *survey, struct health *health)
{
    const struct finding *malformed = &survey->malformed, *titles = &survey->titles,
                         *two_numbers = &survey->two_numbers;
    health->complete = !malformed->count;
    if (malformed->count == 1)
        health_add_note(health, "1 line does not end in a count and was skipped: line %zu.",
                        malformed->first_number);
    else if (malformed->count)
        health_add_note(health, "%s lines do not end in a count and were skipped; the first is line %zu.",
                        GROUPED(malformed->count), malformed->first_number);
    if (titles->count == 1)
        health_add_note(health,
                        "1 line was taken for a title or a total and left out: " LINE ". " TITLE_REMEDY,
                        LINE_OF(*titles));
    else if (titles->count)
        health_add_note(health,
                        "%s lines were taken for titles or totals and left out; the first is " LINE
                        ", and the last is line %zu. " TITLE_REMEDY,
                        GROUPED(titles->count), LINE_OF(*titles), titles->last_number);
    if (two_numbers->count)
        health_add_note(
            health, "Where a line ends in two numbers, the first was read as part of the name; see " LINE ".",
            LINE_OF(*two_numbers));
}

static double estimate_count_per_sample(const struct survey *survey)
{
    size_t stacks = survey->stacks.count, magnitude = 0;
    if (!survey->places && stacks >= FEWEST_FOR_FACTOR && survey->common_factor >= SMALLEST_PERIOD)
        return (double)survey->common_factor;
    for (size_t lighter = 0;
         magnitude < MAGNITUDES && (lighter += survey->magnitudes[magnitude]) <= stacks / 4;)
        magnitude++;
    double lower_quartile = ldexp(M_SQRT2, (int)magnitude - MAGNITUDES / 2);
    if (stacks >= FEWEST_FOR_QUARTILE && magnitude < MAGNITUDES &&
        (survey->places || lower_quartile >= SMALLEST_PERIOD))
        return lower_quartile;
    return survey->places ? (double)survey->total / SAMPLES_BEHIND_FRACTIONS : 1;
}

bool folded_stacks_open(struct folded_stacks *stacks, struct bytes text, const char *name,
                        struct error *error)
{
    *stacks = (struct folded_stacks){.lines.text = text, .decimal_mark = '.'};
    struct survey survey = survey_lines(stacks);
    if (survey.decimal_commas.count && survey.ambiguous.count) {
        stacks->decimal_mark = ',';
        survey = survey_lines(stacks);
    }
    if (!check_one_count(&survey, name, error) || !check_notation(&survey, name, error) ||
        !check_values(&survey, name, error))
        return false;
    if (survey.places) {
        long enough = KEPT_DIGITS - 1 - lroundl(floorl(log10l(survey.smallest)));
        stacks->places = (unsigned)MIN(survey.places, MAX(enough, 0));
    }
    stacks->total = survey.total;
    stacks->count_per_sample = estimate_count_per_sample(&survey);
    note_doubtful_lines(&survey, &stacks->health);
    return true;
}

/* The previous stack. */
struct folded_path {
    struct bytes text;
    u32_vector frames;
    u32_vector ends; /* the end of each frame in the text, after its semicolon */
};

/*
 * Folded text is usually sorted, so a stack shares its first frames with the previous one. This keeps those
 * frames in `path`, and returns the rest of the stack.
 */
static struct bytes resume_from_previous(struct folded_path *path, struct bytes stack)
{
    size_t kept = 0, shared = 0;
    for (; kept < path->ends.count; shared = path->ends.items[kept++]) {
        size_t end = path->ends.items[kept];
        if (end > stack.size || path->text.data[end - 1] != ';' ||
            memcmp(path->text.data + shared, stack.data + shared, end - shared) != 0)
            break;
    }
    path->frames.count = path->ends.count = kept;
    path->text = stack;
    return (struct bytes){.data = stack.data + shared, .size = stack.size - shared};
}

/* False if the stack is too deep. */
static bool follow_stack(struct folded_path *path, struct bytes stack, struct named_samples *samples)
{
    const char *no_path = strings_add(&samples->strings, "");
    for (struct bytes rest = resume_from_previous(path, stack), name; folded_next_frame(&rest, &name);) {
        if (path->frames.count == DEEPEST_NAMED_STACK)
            return false;
        struct named_frame frame = {.name = named_samples_text(samples, name), .path = no_path};
        vector_push(&path->frames, named_samples_frame(samples, frame));
        vector_push(&path->ends, (uint32_t)(stack.size - rest.size));
    }
    if (!path->frames.count)
        vector_push(&path->frames, named_samples_unknown_frame(samples));
    return true;
}

static void folded_path_free(struct folded_path *path)
{
    vector_free(&path->frames);
    vector_free(&path->ends);
}

bool folded_stacks_read(void *source, struct named_samples *samples, struct error *error)
{
    struct folded_stacks *stacks = source;
    CLEANUP(folded_path_free) struct folded_path path = {0};
    SWAP(samples->health, stacks->health);
    vector_push(&samples->events, (struct named_event){.name = stacks->event, .has_stacks = true});
    struct folded_line line;
    for (enum folded_line_kind kind; folded_lines_next(&stacks->lines, &kind, &line);) {
        if (kind != FOLDED_STACK)
            continue;
        if (!follow_stack(&path, line.stack, samples))
            return named_samples_refuse_depth(samples, "line", stacks->lines.position.number, error);
        uint64_t weight = (uint64_t)llrintl(value_of(stacks, &line.count) * stacks->scale);
        struct named_sample sample = {.pid = NO_TASK,
                                      .tid = NO_TASK,
                                      .cpu = NO_CPU,
                                      .samples = weight,
                                      .period = weight,
                                      .frames = path.frames.items,
                                      .depth = path.frames.count};
        named_samples_count(samples, &sample, weight);
        if (!named_samples_add(samples, &sample, error))
            return false;
    }
    return true;
}

void folded_stacks_free(struct folded_stacks *stacks)
{
    folded_lines_free(&stacks->lines);
    health_free(&stacks->health);
}
