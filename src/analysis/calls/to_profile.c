#include "analysis/calls/to_profile.h"

#include "analysis/calls/summary.h"
#include "base/text.h"

#define EVENT_NAME "net-time"

struct folding {
    struct profile *profile;
    const struct call_source *source;
    const struct call_selection *selection;
    const struct profile_options *options;
    uint32_t event;
    struct map frames, tops; /* Caches of frame numbers plus one, and of each thread's top node. */
    uint64_t total;
};

static uint32_t event_of(struct profile *profile)
{
    vector_each(event, &profile->events)
        if (text_equal(event->name, EVENT_NAME))
            return (uint32_t)(event - profile->events.items);
    vector_push(&profile->events, (struct profile_event){.name = EVENT_NAME,
                                                         .unit = UNIT_NANOSECONDS,
                                                         .has_stacks = true,
                                                         .weighs_time = true,
                                                         .read_with = -1});
    return (uint32_t)profile->events.count - 1;
}

static uint32_t add_frame(struct folding *folding, const char *name, const char *module)
{
    AUTO_FREE char *file = text_format("[%s]", module ?: "kernel.kallsyms");
    return profile_add_frame(folding->profile,
                             &(struct frame){.name = name, .dso = file, .path = file, .kernel = true});
}

static uint32_t frame_of(struct folding *folding, uint32_t name, enum interrupt_kind interrupt)
{
    struct map_entry *entry = map_put(&folding->frames, name, interrupt);
    if (UNLIKELY(!entry->value)) {
        const struct call_name *known = &folding->source->names.items[name];
        AUTO_FREE char *label =
            text_format("[%s%s%s]", interrupt_kind_name(interrupt), name ? " " : "", name ? known->text : "");
        const char *function = name ? known->text : "[sleep]";
        entry->value = add_frame(folding, interrupt ? label : function, known->module) + 1;
    }
    return (uint32_t)entry->value - 1;
}

static uint32_t top_of(struct folding *folding, const struct call *call)
{
    const struct call_thread *thread = &folding->source->threads.items[call->thread];
    unsigned fields = folding->options->context_fields;
    struct map_entry *entry =
        map_put(&folding->tops, call->thread, fields & BY_CPU ? (uint64_t)call->cpu : 0);
    if (!entry->value) {
        const char *comm = thread->comm ?: "<...>";
        struct context context = {.comm = fields & BY_COMM ? comm : NULL,
                                  .host = fields & BY_HOST ? "" : NULL,
                                  .event = folding->event,
                                  .pid = fields & BY_PID ? thread->tid : 0,
                                  .tid = fields & BY_TID ? thread->tid : 0,
                                  .cpu = fields & BY_CPU ? call->cpu : 0};
        entry->value =
            call_tree_child(&folding->profile->tree, 0, profile_add_context(folding->profile, &context));
    }
    return (uint32_t)entry->value;
}

/* Stores the call's node of the tree in its `mark`. A call without a name uses its caller's node. */
static void on_begin(void *context, struct call *call, const struct call_event *event)
{
    struct folding *folding = context;
    uint32_t parent = call->interrupt || !call[-1].mark ? top_of(folding, call) : call[-1].mark;
    call->mark =
        call->name || call->interrupt
            ? call_tree_child(&folding->profile->tree, parent, frame_of(folding, call->name, call->interrupt))
            : parent;
}

static void weigh(struct folding *folding, uint32_t node, uint64_t time)
{
    weight_add(&folding->profile->tree.nodes.items[node].self,
               (struct weight){.samples = time, .period = time});
    folding->total += time;
}

static void on_end(void *context, struct call *call, const struct call_event *event)
{
    struct folding *folding = context;
    struct profile *profile = folding->profile;
    if (!call_is_measured(call) || !selection_counts(folding->selection, call) ||
        profile_is_top(profile, call->mark))
        return;
    const struct call_selection *selection = folding->selection;
    bool is_deepest = selection->max_depth && call->level >= selection->max_depth;
    uint64_t sleep = is_deepest ? call->times.sleep : call->own_sleep;
    weigh(folding, call->mark, call->times.self + (is_deepest ? call->times.children : 0));
    if (sleep)
        weigh(folding,
              call_tree_child(&profile->tree, call->mark, frame_of(folding, NO_NAME, INTERRUPT_NONE)), sleep);
}

void profile_add_calls(struct profile *profile, struct call_source *source,
                       const struct call_selection *selection, const struct profile_options *options,
                       const char *label)
{
    struct folding folding = {.profile = profile,
                              .source = source,
                              .selection = selection,
                              .options = options,
                              .event = event_of(profile)};
    calls_walk(source, selection,
               &(struct call_visitor){.begin = on_begin, .end = on_end, .context = &folding});
    map_free(&folding.frames);
    map_free(&folding.tops);
    struct health health = calls_health(source);
    health_merge(&profile->health, &health, label);
}
