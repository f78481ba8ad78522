/*
 * perfglass buildid-list: lists the build ids in a recording, or shows that of an ELF file or of the kernel.
 */
#include "binary/elf_image.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs/profile_input.h"
#include "live/this_system.h"
#include "view/file/build_id_list.h"

struct buildid_settings {
    struct input_settings input;
    bool only_sampled, kernel;
};

#define SETTINGS struct buildid_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_file_options),
    OPTION(FLAG, "with-hits", 'H', only_sampled, NULL,
           "List only the files that samples or their stacks are in"),
    OPTION(FLAG, "kernel", 'k', kernel, NULL, "Show the build id of the running kernel"),
    {0},
};

static int show_one(struct build_id id, const char *owner, struct error *error)
{
    if (!id.size) {
        error_set(error, "found no build id for %s", owner);
        return EXIT_FAILED;
    }
    struct console console;
    console_open(&console, NO_PAGER);
    output_format(&console.sink.out, "%s\n", build_id_text(&id).text);
    return console_close(&console, EXIT_DONE, error);
}

static int list_recording(struct buildid_settings *settings, const char *path, struct error *error)
{
    CLEANUP(recording_release) struct recording *recording = NULL;
    CLEANUP(profile_free) struct profile profile = {0};
    settings->input.kept = &recording;
    if (!settings->only_sampled)
        recording = input_open_recording(&settings->input, path, error);
    else if (!input_load_profile(&settings->input, &(struct selection_settings){0},
                                 (struct profile_options){.no_inlines = true}, SAME_FUNCTION, &profile,
                                 error))
        return failure_status(error);
    else if (!recording)
        error_set(error, "%s is not a perf.data file, so it has no build ids", input_name(path));
    if (!recording)
        return failure_status(error);
    struct console console;
    console_open(&console, NO_PAGER);
    build_id_list_print(recording, settings->only_sampled ? &profile : NULL, &console.sink.out);
    if (recording->file.damage)
        console_remark("The list may be incomplete: %s.", recording->file.damage);
    return console_close(&console, recording->file.damage ? EXIT_INCOMPLETE : EXIT_DONE, error);
}

static int run(void *argument, char **operands, struct error *error)
{
    struct buildid_settings *settings = argument;
    if (settings->kernel)
        return show_one(running_kernel_build_id(&this_system), "the running kernel", error);
    const char *path = input_single_path(&settings->input, "perf.data", error);
    if (!path)
        return EXIT_USAGE;
    struct elf_image *image = elf_image_open(path);
    if (!image)
        return list_recording(settings, path, error);
    struct build_id id = build_id_of(image->build_id);
    elf_image_close(image);
    return show_one(id, path, error);
}

const struct command buildid_list_command = {
    .name = "buildid-list",
    .synopsis = "[-i FILE] [OPTIONS]",
    .summary = "List the build ids of a recording's files, or show an ELF file's",
    .options = options,
    .settings_size = sizeof(SETTINGS),
    .operands = NO_OPERANDS,
    .run = run};
