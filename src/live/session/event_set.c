#include "live/session/event_set.h"

#include "base/workers.h"
#include "format/sample.h"
#include "kernel/events/refusal.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* In 64-bit words: the kernel refuses a group whose values would take more than 16 KB. */
enum { LONGEST_READ = 2048 };

struct opening {
    const struct target *target;
    size_t cpu_index; /* The index into the target's CPUs. */
    int failed_tid;
    int_vector *forbidden;
};

/* Opens a clock with its `timer_period`. Its attributes keep the frequency that the user asked for. */
static int open_on_thread(struct event_spec *spec, const struct target *target, int tid, int cpu, int group)
{
    if (!spec->timer_period)
        return event_spec_open(spec, target, tid, cpu, group);
    uint64_t frequency = spec->attr.sample_freq;
    spec->attr.freq = false;
    spec->attr.sample_period = spec->timer_period;
    int descriptor = event_spec_open(spec, target, tid, cpu, group);
    spec->attr.freq = true;
    spec->attr.sample_freq = frequency;
    return descriptor;
}

/* Opens one event for every thread on one CPU. Returns errno of the failure, or 0. */
static int open_on_cpu(struct event_spec *spec, struct opening *opening, const struct ring *rings,
                       const int_vector *leader, int_vector *descriptors)
{
    const struct target *target = opening->target;
    int cpu = spec->per_thread ? -1 : target->cpus.items[opening->cpu_index];
    while (descriptors->count < target->threads.count * target->cpus.count)
        vector_push(descriptors, -1);
    for (size_t i = 0; i < target->threads.count; i++) {
        size_t slot = i * target->cpus.count + opening->cpu_index;
        int group = leader ? leader->items[slot] : -1, *descriptor = &descriptors->items[slot];
        if ((spec->cpus.count && !int_vector_has(&spec->cpus, cpu)) || (leader && group < 0) ||
            (spec->per_thread && opening->cpu_index))
            continue;
        opening->failed_tid = target->threads.items[i].tid;
        *descriptor = open_on_thread(spec, target, opening->failed_tid, cpu, group);
        /* A thread may exit meanwhile, and this user may lack permission for some of the processes. */
        if (*descriptor < 0 && (errno == ESRCH || errno == EACCES) &&
            (spec->settled || i + 1 < target->threads.count)) {
            if (errno == EACCES && !int_vector_has(opening->forbidden, target->threads.items[i].pid))
                vector_push(opening->forbidden, target->threads.items[i].pid);
            continue;
        }
        if (*descriptor < 0 ||
            (rings &&
             ioctl(*descriptor, PERF_EVENT_IOC_SET_OUTPUT, rings[opening->cpu_index].descriptor) != 0) ||
            (spec->filter && ioctl(*descriptor, PERF_EVENT_IOC_SET_FILTER, spec->filter) != 0))
            return errno;
    }
    return 0;
}

static void list_ids(const int_vector *descriptors, u64_vector *ids)
{
    uint64_t id;
    vector_each(descriptor, descriptors)
        if (*descriptor >= 0 && ioctl(*descriptor, PERF_EVENT_IOC_ID, &id) == 0)
            vector_push(ids, id);
}

/* Once they are enabled, side-band events need no descriptor, so a keeper can hold them. */
static void give_side_band_to_keeper(struct event_set *set, u64_vector *ids)
{
    size_t known = ids->count;
    list_ids(&set->side_band, ids);
    descriptors_enable(&set->side_band, true);
    struct keeper *keeper = keeper_take(&set->side_band);
    if (keeper)
        vector_push(&set->keepers, keeper);
    else
        ids->count = known;
}

static void add_ids(struct events *events, struct event *event, const int_vector *descriptors,
                    u64_vector *ids)
{
    list_ids(descriptors, ids);
    vector_each(id, ids)
        events_add_id(events, event, *id);
    vector_free(ids);
}

static bool open_events(struct event_set *set, event_specs *specs, struct opening *opening,
                        const struct ring_set *rings, text_list *notes, struct error *error)
{
    for (size_t i = 0; i < specs->count; i++) {
        struct event_spec *spec = &specs->items[i];
        const int_vector *leader = spec->leader != i ? &set->descriptors.items[spec->leader] : NULL;
        bool wanted_kernel = !spec->attr.exclude_kernel;
        if (leader)
            spec->attr.inherit = specs->items[spec->leader].attr.inherit;
        int cause =
            open_on_cpu(spec, opening, spec->has_own_ring ? NULL : rings->rings[ring_use_of(&spec->attr)],
                        leader, &set->descriptors.items[i]);
        set->kernel_refused |= wanted_kernel && spec->attr.exclude_kernel;
        if (!cause)
            continue;
        if (!spec->from_pattern || specs->count == 1 || cause == EMFILE ||
            (geteuid() != 0 && errno_is_permission(cause)))
            return event_explain_failure(spec, opening->target, opening->failed_tid, cause, error);
        vector_push(notes, text_format("Leaving out %s, which cannot be sampled.", spec->name));
        descriptors_close(&set->descriptors.items[i]);
        vector_splice(&set->descriptors, i, 1, 0);
        event_specs_remove(specs, i--);
    }
    return true;
}

/*
 * Opens CPU by CPU, so that the descriptors of each CPU's rings can be closed before the next CPU needs more.
 */
bool event_set_open(struct event_set *set, struct sampling_options *options, const struct target *target,
                    struct ring_set *rings, text_list *notes, struct error *error)
{
    struct event_spec side_band = {
        .attr = sampling_side_band_attr(options, target), .name = "dummy", .level_given = true};
    vector_extend(&set->descriptors, options->events.count);
    AUTO_VECTOR u64_vector side_band_ids = {0};
    size_t descriptors = target->threads.count * target->cpus.count * (options->events.count + 1);
    bool is_crowded = !descriptors_fit(descriptors);
    size_t held_side_band = 0;
    for (struct opening opening = {.target = target, .forbidden = &set->forbidden};
         opening.cpu_index < target->cpus.count; opening.cpu_index++) {
        if (!open_events(set, &options->events, &opening, rings, notes, error))
            return false;
        int cause = open_on_cpu(&side_band, &opening, rings->rings[RING_SIDE_BAND], NULL, &set->side_band);
        if (cause)
            return event_explain_failure(&side_band, target, opening.failed_tid, cause, error);
        ring_set_seal(rings, opening.cpu_index);
        /*
         * Side-band events go to a keeper in batches, whenever the next CPU's events would not fit beside
         * them.
         */
        held_side_band += target->threads.count;
        size_t needed = target->threads.count *
                        (MIN(opening.cpu_index + 2, target->cpus.count) * options->events.count + 1);
        if (is_crowded && !descriptors_fit(needed + held_side_band)) {
            give_side_band_to_keeper(set, &side_band_ids);
            held_side_band = 0;
        }
    }
    set->side_band_format = side_band.attr.read_format;
    vector_each(spec, &options->events) {
        struct event *event = events_add(&set->events, &spec->attr);
        event_set_name(event, spec->name, strlen(spec->name));
        event->leader = (uint32_t)spec->leader;
        event->timer_period = spec->timer_period ?: event->timer_period;
        add_ids(&set->events, event, &set->descriptors.items[event->index], &(u64_vector){0});
        if (!event->ids.count)
            return FAIL(error, "the event %s does not exist on any of the chosen CPUs", spec->name);
    }
    events_link_copies(&set->events);
    add_ids(&set->events, set->events.list.items[0], &set->side_band, &side_band_ids);
    return true;
}

void event_set_close(struct event_set *set)
{
    vector_each(descriptors, &set->descriptors)
        descriptors_close(descriptors);
    vector_free(&set->descriptors);
    descriptors_close(&set->side_band);
    vector_each(keeper, &set->keepers)
        keeper_free(*keeper);
    vector_free(&set->keepers);
    vector_free(&set->forbidden);
    events_free(&set->events);
}

void event_set_enable_side_band(const struct event_set *set)
{
    descriptors_enable(&set->side_band, true);
}

void event_set_enable(const struct event_set *set, bool enabled)
{
    for (size_t i = 0; i < set->descriptors.count; i++)
        if (set->events.list.items[i]->leader == i)
            descriptors_enable(&set->descriptors.items[i], enabled);
}

bool event_set_targets_gone(const struct event_set *set)
{
    vector_each(descriptor, set->keepers.count ? &set->descriptors.items[0] : &set->side_band) {
        struct pollfd watched = {.fd = *descriptor};
        if (*descriptor >= 0 && (poll(&watched, 1, 0) != 1 || !(watched.revents & POLLHUP)))
            return false;
    }
    return true;
}

static struct event_reading read_descriptor(int descriptor, uint64_t read_format)
{
    uint64_t words[LONGEST_READ];
    ssize_t size = descriptor < 0 ? -1 : read(descriptor, words, sizeof words);
    struct cursor cursor =
        cursor_over((struct bytes){.data = (const uint8_t *)words, .size = (size_t)MAX(size, 0)}, false);
    struct counter_values values = counter_values_read(&cursor, read_format);
    if (!values.count)
        return (struct event_reading){0};
    /* A group's leader comes first, and each event's lost records are its last number. */
    return (struct event_reading){
        .count = counter_value(&values, 0),
        .enabled = values.enabled,
        .running = values.running,
        .lost = read_format & READ_FORMAT_LOST ? words_at(values.words, values.stride - 1) : 0};
}

struct event_reading event_set_read(const struct event_set *set, const struct target *target, size_t event)
{
    struct event_reading sum = {0};
    const int_vector *descriptors = &set->descriptors.items[event];
    const struct perf_event_attr *attr = &set->events.list.items[event]->attr;
    for (size_t first = 0; first < descriptors->count; first += target->cpus.count) {
        uint64_t enabled = 0;
        for (size_t i = first; i < first + target->cpus.count; i++) {
            struct event_reading reading = read_descriptor(descriptors->items[i], attr->read_format);
            sum.count += reading.count;
            sum.running += reading.running;
            sum.lost += reading.lost;
            /* A thread's event is enabled wherever the thread runs, but counts only on its own CPU. */
            enabled = target->system_wide ? enabled + reading.enabled : MAX(enabled, reading.enabled);
        }
        sum.enabled += enabled;
    }
    /*
     * Software events are never multiplexed. With -C, it is unknown for how long a thread ran on those CPUs.
     */
    if (attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT ||
        (target->cpus_chosen && !target->system_wide))
        sum.enabled = sum.running;
    return sum;
}

uint64_t event_set_side_band_lost(const struct event_set *set)
{
    uint64_t lost = 0;
    vector_each(descriptor, &set->side_band)
        lost += read_descriptor(*descriptor, set->side_band_format).lost;
    return lost;
}
