#include "cli/page_panels.h"

#include "base/text.h"

/* The page has source lines only for functions with this share or more. It was chosen by judgement. */
#define LEAST_ANNOTATED_PERCENT 0.2

/* Finds the first recorded event that has samples in the profile. A profile of only wall time has none. */
static const struct event *first_event_of(const struct profile *profile, const struct recording *recording)
{
    vector_each(used, &profile->events)
        vector_each(event, &recording->file.events.list)
            if (used->total.samples && !used->is_hidden && text_equal(used->name, (*event)->profile_name))
                return *event;
    return NULL;
}

void page_panels_find(struct html_panels *panels, struct recording *recording, const struct profile *profile,
                      const struct leaf_counts *leaves, const struct selection_settings *selection)
{
    const struct sample_filter *filter = &selection->filter;
    *panels = (struct html_panels){.with_source_text = selection->source_text,
                                   .with_command_lines = selection->command_lines,
                                   .ignores_some_filters = !sample_filter_is_by_task(filter)};
    hot_code_build(&panels->code, recording, leaves,
                   (struct hot_code_choice){.event = first_event_of(profile, recording),
                                            .least_percent = LEAST_ANNOTATED_PERCENT});
    if (recording->ordered_by_position)
        return;
    task_times_find_tree(&panels->tasks, recording, profile, filter);
    if (recording_can_show_locks(recording))
        contention_find(&panels->contention, recording, filter);
}

void page_panels_free(struct html_panels *panels)
{
    hot_code_free(&panels->code);
    contention_free(&panels->contention);
    task_times_free(&panels->tasks);
}
