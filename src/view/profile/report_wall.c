/* Prints the default report of wall time: one screen that shows how each group of threads spent its time. */
#include "view/profile/report.h"

#include "analysis/waits/thread_groups.h"
#include "base/text.h"

/* These values were chosen by judgement, not measured. */
/*
 * An activity is left out if it has less than SMALLEST_PERCENT of its group's time. It is marked with ~ if at
 * least MARKED_ESTIMATE_PERCENT of it is estimated.
 */
#define SMALLEST_PERCENT 1.0
#define MARKED_ESTIMATE_PERCENT 10.0
enum {
    MOST_IDLE_GROUPS = 4,
    FEWEST_ACTIVITIES = 2, /* Each group that is shown gets at least this many, if it has them. */
    LINES_AROUND_GROUP = 2,
    WIDEST_ALIGNED_WAIT = 26, /* A longer description shortens only the path on its own line. */
    WIDEST_NAME = 48,
    SHARE_WIDTH = 8,
    TIME_WIDTH = 9,
};

struct screen {
    const thread_groups *groups;
    struct sink *sink;
    size_t columns;
    size_t wait_width;
    bool has_marks;
};

static void print_states(const uint64_t *times, uint64_t whole, struct output *out)
{
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        if (state != STATE_UNKNOWN || percent_of((double)times[state], (double)whole) >= SMALLEST_PERCENT)
            output_format(out, "%s %.0f%% %s", state ? "," : ":",
                          percent_of((double)times[state], (double)whole), thread_state_name(state));
}

static bool shares_name(const thread_groups *groups, const struct thread_group *group)
{
    vector_each(other, groups)
        if (other != group && text_equal(other->name, group->name))
            return true;
    return false;
}

static void name_group(const struct screen *screen, const struct thread_group *group, struct output *out)
{
    output_printable(out, group->name);
    if (group->entry && !group->is_idle && shares_name(screen->groups, group)) {
        output_text(out, " in ");
        output_fitted(out, group->entry->name, WIDEST_NAME);
    }
    if (group->threads == 1)
        output_format(out, " (tid %d)", group->tid);
    else
        output_format(out, " (%s threads)", GROUPED(group->threads));
}

static void describe_state(const struct activity *activity, size_t columns, struct output *out)
{
    AUTO_OUTPUT struct output rest = {0};
    if (activity->other_waits)
        output_format(&rest, " and %s more", GROUPED(activity->other_waits));
    if (activity->wait)
        output_fitted(out, activity->wait, subtract_saturating(columns, rest.size));
    else
        output_text(out, activity->state == STATE_RUNNABLE ? "waiting for a CPU"
                                                           : thread_state_name(activity->state));
    output_text(out, output_string(&rest));
}

/* Appends as many frames as fit. The first is shortened if necessary. */
static void print_path(const struct activity *activity, size_t columns, struct output *out)
{
    AUTO_OUTPUT struct output waker = {0}, name = {0};
    if (activity->waker) {
        output_text(&waker, ", woken by ");
        output_printable(&waker, activity->waker);
    }
    columns = subtract_saturating(columns, text_width(waker.data, waker.size));
    vector_each(frame, &activity->path) {
        bool is_first = frame == activity->path.items;
        name.size = 0;
        output_text(&name, is_first ? "" : " < ");
        output_fitted(&name, (*frame)->name, is_first ? columns : WIDEST_NAME);
        size_t width = text_width(name.data, name.size);
        if (!is_first && width > columns)
            break;
        output_bytes(out, name.data, name.size);
        columns = subtract_saturating(columns, width);
    }
    if (activity->waker)
        output_text(out, output_string(&waker) + (activity->path.count ? 0 : strlen(", ")));
}

static size_t widest_wait(const struct screen *screen)
{
    return MAX(screen->columns / 3, WIDEST_ALIGNED_WAIT);
}

/* Prints the rest of a line, of which `used` columns are taken. */
static void print_place(const struct screen *screen, const struct activity *activity, size_t used)
{
    struct output *out = &screen->sink->out;
    size_t start = out->size;
    describe_state(activity, widest_wait(screen), out);
    size_t width = text_width(out->data + start, out->size - start);
    if (activity->path.count || activity->waker) {
        output_repeat(out, ' ', subtract_saturating(screen->wait_width, width) + 2);
        print_path(activity, subtract_saturating(screen->columns, used + MAX(screen->wait_width, width) + 3),
                   out);
    }
    output_char(out, '\n');
}

static void print_activity(struct screen *screen, const struct thread_group *group,
                           const struct activity *activity)
{
    struct output *out = &screen->sink->out;
    double share = percent_of((double)activity->time, (double)group->time);
    bool is_marked =
        percent_of((double)activity->estimated, (double)activity->time) >= MARKED_ESTIMATE_PERCENT;
    screen->has_marks |= is_marked;
    AUTO_FREE char *figure = text_format("%s%.1f%%", is_marked ? "~" : "", share);
    sink_style(screen->sink, style_of_share(share));
    output_format(out, "%*s", SHARE_WIDTH, figure);
    sink_style(screen->sink, STYLE_PLAIN);
    output_format(out, " %*s  ", TIME_WIDTH, DURATION(activity->time));
    print_place(screen, activity, SHARE_WIDTH + TIME_WIDTH + 3);
}

static size_t notable_activities(const struct thread_group *group)
{
    size_t count = 0;
    vector_each(activity, &group->activities)
        count += percent_of((double)activity->time, (double)group->time) >= SMALLEST_PERCENT;
    return MAX(count, 1);
}

static void print_group(struct screen *screen, const struct thread_group *group, size_t activities)
{
    struct output *out = &screen->sink->out;
    sink_style(screen->sink, STYLE_HEADING);
    name_group(screen, group, out);
    sink_style(screen->sink, STYLE_PLAIN);
    output_format(out, ", %s", DURATION(group->time));
    print_states(group->times, group->time, out);
    output_char(out, '\n');
    for (size_t i = 0; i < activities; i++)
        print_activity(screen, group, &group->activities.items[i]);
    output_char(out, '\n');
}

static size_t count_threads(const struct thread_group *first, const struct thread_group *end)
{
    size_t threads = 0;
    for (; first < end; first++)
        threads += first->threads;
    return threads;
}

static void print_idle_groups(const struct screen *screen, const struct thread_group *first, size_t shown)
{
    struct output *out = &screen->sink->out;
    const struct thread_group *end = screen->groups->items + screen->groups->count;
    size_t threads = count_threads(first, end), width = 0;
    sink_style(screen->sink, STYLE_HEADING);
    output_format(out, "%s idle thread%s", GROUPED(threads), PLURAL(threads));
    sink_style(screen->sink, STYLE_PLAIN);
    output_format(out, " only waited for work or other tasks. --no-idle hides %s.\n",
                  threads == 1 ? "it" : "them");
    AUTO_OUTPUT struct output name = {0};
    for (size_t i = 0; i < shown; i++, name.size = 0) {
        name_group(screen, &first[i], &name);
        width = MAX(width, text_width(name.data, name.size));
    }
    for (size_t i = 0; i < shown; i++, name.size = 0) {
        name_group(screen, &first[i], &name);
        output_format(out, "  %s%*s", output_string(&name),
                      (int)(width - text_width(name.data, name.size) + 2), "");
        print_place(screen, first[i].activities.items, width + 4);
    }
    if (first + shown < end)
        output_format(out, "  and %s more\n", GROUPED(count_threads(first + shown, end)));
    output_char(out, '\n');
}

static void print_title(const struct screen *screen, size_t active)
{
    uint64_t times[THREAD_STATES] = {0}, whole = 0;
    const struct thread_group *first = screen->groups->items,
                              *end = first + (active ?: screen->groups->count);
    for (const struct thread_group *group = first; group < end; group++) {
        whole += group->time;
        for (enum thread_state state = 0; state < THREAD_STATES; state++)
            times[state] += group->times[state];
    }
    size_t threads = count_threads(first, end);
    sink_style(screen->sink, STYLE_HEADING);
    output_format(&screen->sink->out, "%s: %s in %s %s thread%s", WALL_EVENT_NAME, DURATION(whole),
                  GROUPED(threads), active ? "active" : "idle", PLURAL(threads));
    print_states(times, whole, &screen->sink->out);
    sink_style(screen->sink, STYLE_PLAIN);
    output_text(&screen->sink->out, "\n\n");
}

/*
 * Sets how many activities of each of the first groups are shown, and returns the number of those groups.
 * Each further line goes to the longest activity that is not shown yet.
 */
static size_t divide_lines(const struct thread_group *groups, size_t count, size_t lines, size_t *activities)
{
    size_t shown = 0;
    /* A third of the lines are kept for the longest activities. */
    for (size_t kept = lines / 3; shown < count; shown++) {
        size_t least = MIN(FEWEST_ACTIVITIES, notable_activities(&groups[shown]));
        if (shown && lines < kept + least + LINES_AROUND_GROUP)
            break;
        activities[shown] = least;
        lines = subtract_saturating(lines, least + LINES_AROUND_GROUP);
    }
    for (; lines; lines--) {
        size_t best = shown;
        for (size_t i = 0; i < shown; i++)
            if (activities[i] < notable_activities(&groups[i]) &&
                (best == shown || groups[i].activities.items[activities[i]].time >
                                      groups[best].activities.items[activities[best]].time))
                best = i;
        if (best == shown)
            break;
        activities[best]++;
    }
    return shown;
}

/* Widens the column of waits to fit the group's first `activities`. */
static void widen_for(struct screen *screen, const struct thread_group *group, size_t activities)
{
    AUTO_OUTPUT struct output text = {0};
    for (size_t i = 0; i < activities; i++, text.size = 0) {
        describe_state(&group->activities.items[i], widest_wait(screen), &text);
        size_t width = text_width(text.data, text.size);
        screen->wait_width =
            width <= WIDEST_ALIGNED_WAIT ? MAX(screen->wait_width, width) : screen->wait_width;
    }
}

void report_print_wall(const struct profile *profile, uint32_t event, size_t lines, size_t columns,
                       struct sink *sink)
{
    enum { LINES_OF_TITLE = 2, LINES_AROUND_IDLE = 3, LINES_OF_ENDING = 3 };
    CLEANUP(thread_groups_free) thread_groups groups = thread_groups_build(profile, event);
    struct screen screen = {.groups = &groups, .sink = sink, .columns = columns};
    size_t active = 0;
    vector_each(group, &groups)
        active += !group->is_idle;
    /* If every thread is idle, what they wait for is all that there is to show. */
    size_t listed = active ?: groups.count,
           idle = MIN(groups.count - listed, MIN(MOST_IDLE_GROUPS, lines / 8 + 1));
    lines =
        subtract_saturating(lines, LINES_OF_TITLE + LINES_OF_ENDING + (idle ? idle + LINES_AROUND_IDLE : 0));
    AUTO_FREE size_t *activities = memory_new(listed, sizeof *activities);
    size_t shown = divide_lines(groups.items, listed, lines, activities);
    for (size_t i = 0; i < shown; i++) {
        widen_for(&screen, &groups.items[i], activities[i]);
        lines = subtract_saturating(lines, activities[i] + LINES_AROUND_GROUP);
    }
    /* The idle groups get the lines that are left. */
    idle = MIN(groups.count - listed, idle + lines);
    for (size_t i = 0; i < idle; i++)
        widen_for(&screen, &groups.items[listed + i], 1);
    print_title(&screen, active);
    for (size_t i = 0; i < shown; i++)
        print_group(&screen, &groups.items[i], activities[i]);
    size_t left_out = count_threads(groups.items + shown, groups.items + listed);
    if (left_out)
        output_format(&sink->out, "For %s more thread%s, add --sort tid,state.\n\n", GROUPED(left_out),
                      PLURAL(left_out));
    if (idle)
        print_idle_groups(&screen, groups.items + listed, idle);
    if (screen.has_marks)
        output_text(&sink->out, "~ marks a share that is partly estimated.\n");
}
