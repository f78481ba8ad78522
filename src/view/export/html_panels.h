/*
 * The data of the profile page's panels for source lines, locks and tasks, which page/profile/panels draws.
 * They need the recording itself, so a page of several inputs or of text has none.
 */
#pragma once

#include "analysis/locks/contention.h"
#include "analysis/profile/hot_code.h"
#include "analysis/profile/profile.h"
#include "analysis/tasks/task_times.h"
#include "view/output/json.h"

/* A result that is empty or zeroed gets no panel. */
struct html_panels {
    struct hot_code code;
    struct contention contention;
    struct task_times tasks;
    /* Users share their pages, so a page includes source text and command lines only on request. */
    bool with_source_text, with_command_lines;
    bool ignores_some_filters; /* There are filters that the locks and tasks cannot apply, such as --time. */
};

/* Adds the members "code", "frame_lines", "locks" and "tasks", as far as there is something to show. */
void html_add_panels(const struct html_panels *panels, const struct profile *profile, struct json *json);
