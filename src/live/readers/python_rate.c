#include "live/readers/python_rate.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/proc.h"
#include "model/runtimes/python/python.h"

#include <fcntl.h>
#include <unistd.h>

/* At this rate, the program of `scripts/bench python-cost` loses under 3% of its time. */
enum { PYTHON_FREQUENCY = 99 };
/* The kernel reads this much of a script's first line (BINPRM_BUF_SIZE). */
enum { LONGEST_FIRST_LINE = 256 };

static bool names_python(const char *path)
{
    return python_runtime.interpreter->owns_file(text_base_name(path));
}

/* Opens the file that execvp would run. Returns -1 if there is none. */
static int open_command(const char *name)
{
    struct stat status;
    if (strchr(name, '/'))
        return file_open_regular(AT_FDCWD, name, 0, &status);
    CLEANUP(text_list_free) text_list directories = {0};
    text_split(getenv("PATH") ?: "", ":", &directories);
    vector_each(directory, &directories) {
        AUTO_FREE char *path = text_format("%s/%s", *directory, name);
        if (access(path, X_OK) == 0)
            return file_open_regular(AT_FDCWD, path, 0, &status);
    }
    return -1;
}

/* Python may be any word of the line, as in "#!/usr/bin/env python3". */
static bool is_python_script(const char *name)
{
    char line[LONGEST_FIRST_LINE + 1] = {0};
    AUTO_CLOSE int script = open_command(name);
    if (read(script, line, LONGEST_FIRST_LINE) < 0 || !text_after(line, "#!"))
        return false;
    line[strcspn(line, "\n")] = 0;
    CLEANUP(text_list_free) text_list words = {0};
    text_split(line, "#! \t", &words);
    vector_each(word, &words)
        if (names_python(*word))
            return true;
    return false;
}

static void look_at_mapping(void *has_python, const struct proc_mapping *mapping)
{
    *(bool *)has_python |= names_python(mapping->path);
}

static bool target_is_python(const struct target *target, char *const *command)
{
    if (target->is_command)
        return names_python(*command) || is_python_script(*command);
    AUTO_VECTOR int_vector pids = {0};
    bool has_python = false;
    if (!target->system_wide)
        target_list_processes(target, &pids);
    for (size_t i = 0; i < pids.count && !has_python; i++)
        proc_visit_mappings(pids.items[i], look_at_mapping, &has_python);
    return has_python;
}

void python_rate_choose(struct sampling_options *options, const struct target *target, char *const *command,
                        text_list *notes)
{
    options->is_python = !options->no_python_frames && options->stacks.method == STACKS_UNWIND &&
                         !options->keep_stacks && target_is_python(target, command);
    bool has_usual_rate = !options->events.count;
    vector_each(spec, &options->events)
        has_usual_rate |= !spec->attr.sample_period && !spec->tracepoint && !spec->has_own_ring;
    if (!options->is_python || !has_usual_rate || options->frequency || options->period)
        return;
    options->default_frequency = PYTHON_FREQUENCY;
    vector_push(
        notes,
        text_format(
            "Python is sampled at %d Hz by default, because reading its frames takes time. -F sets the rate.",
            PYTHON_FREQUENCY));
}
