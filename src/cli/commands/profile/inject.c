/*
 * perfglass inject --jit: copies a recording. perf needs this step to name JIT code, so tools run it. Our
 * readers use the jitdumps directly, and need nothing added.
 */
#include "base/input.h"
#include "cli/command.h"
#include "cli/console.h"
#include "format/perf_file.h"

#include <unistd.h>

struct inject_settings {
    const char *input, *output;
    bool jit;
};

#define SETTINGS struct inject_settings
static const struct option_spec options[] = {
    OPTION(FLAG, "jit", 'j', jit, NULL,
           "Required. The copy is unchanged, since perfglass reads jitdumps itself"),
    OPTION(TEXT, "input", 'i', input, "FILE", "Read this recording (default: standard input)"),
    OPTION(TEXT, "output", 'o', output, "FILE", "Write here (default: standard output)"),
    OPTION_ALWAYS("force", 'f', "As in perf; perfglass copies a file whoever owns it"),
    {0},
};

/* The pages are given back as they are written, so that memory does not grow with the file. */
static bool write_mapping(int descriptor, struct bytes contents)
{
    enum { PIECE = 8 << 20 };
    for (size_t done = 0, size; done < contents.size; done += size) {
        size = MIN(PIECE, contents.size - done);
        if (!write_all(descriptor, contents.data + done, size))
            return false;
        file_release(contents.data + done, contents.data + done + size);
    }
    return true;
}

static bool write_copy(struct bytes contents, const struct stat *original, const char *path,
                       struct error *error)
{
    CLEANUP(destination_close) struct destination copy = {0};
    if (!destination_open(&copy, path, DESTINATION_RECORDING, error))
        return false;
    if (isatty(copy.descriptor))
        return FAIL_USAGE(error, "inject would write binary data to the terminal; name a file with -o");
    if (!write_mapping(copy.descriptor, contents))
        return FAIL(error, "cannot write %s: %m", copy.path);
    /*
     * Readers compare this time with those of binaries and JIT maps, to find the ones that changed
     * afterwards.
     */
    if (copy.is_file && S_ISREG(original->st_mode))
        futimens(copy.descriptor, (struct timespec[]){original->st_atim, original->st_mtim});
    CLEANUP(text_list_free) text_list remarks = {0};
    bool settled = destination_settle(&copy, RUN_SUCCEEDED, &remarks, error);
    console_remark_all(&remarks);
    return settled;
}

static bool copy_recording(const struct inject_settings *settings, struct error *error)
{
    if (!settings->jit)
        return FAIL_USAGE(error, "only inject --jit is supported");
    const char *path = settings->input ?: "-";
    CLEANUP(file_unmap) struct bytes contents = {0};
    struct stat status;
    if (!input_map(path, &contents, &status, error))
        return false;
    if (!perf_file_has_magic(contents))
        return FAIL(error, "%s is not a perf.data file", input_name(path));
    return write_copy(contents, &status, settings->output ?: "-", error);
}

static int run(void *settings, char **operands, struct error *error)
{
    return copy_recording(settings, error) ? EXIT_DONE : failure_status(error);
}

const struct command inject_command = {.name = "inject",
                                       .synopsis = "--jit [-i FILE] [-o FILE]",
                                       .summary = "Copy a recording, for tools that run perf inject --jit",
                                       .options = options,
                                       .settings_size = sizeof(SETTINGS),
                                       .operands = NO_OPERANDS,
                                       .run = run};
