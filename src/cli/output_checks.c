#include "cli/output_checks.h"

#include "base/destination.h"
#include "base/input.h"
#include "base/text.h"

#include <ctype.h>
#include <unistd.h>

#define FOREIGN_ENDINGS ".png .jpg .jpeg .gif .webp .pdf .svgz .zip .tar .zst .xz .bz2 .xls .xlsx"

const char *output_ending(const char *path)
{
    const char *name = text_base_name(path), *dot = strrchr(name, '.');
    return dot && dot > name && isalpha((unsigned char)dot[1]) ? dot : NULL;
}

bool output_has_ending(const char *path, const char *endings)
{
    CLEANUP(text_list_free) text_list list = {0};
    size_t length = strlen(path);
    text_split(endings, " ", &list);
    vector_each(ending, &list)
        if (length >= strlen(*ending) && strcasecmp(path + length - strlen(*ending), *ending) == 0)
            return true;
    return false;
}

static bool refuse_endings(const char *option, const char *path, const char *endings, struct error *error)
{
    return !path || !output_has_ending(path, endings) ||
           FAIL_USAGE(error, "%s %s: this command does not write %s files", option, path, strrchr(path, '.'));
}

bool output_check_foreign_ending(const char *option, const char *path, struct error *error)
{
    return refuse_endings(option, path, FOREIGN_ENDINGS, error);
}

bool output_check_text_ending(const char *option, const char *path, struct error *error)
{
    return refuse_endings(option, path, FOREIGN_ENDINGS " .gz .html .htm .svg", error);
}

static bool stat_parent(const char *path, struct stat *status)
{
    AUTO_FREE char *parent = text_format("%.*s.", (int)(text_base_name(path) - path), path);
    return stat(parent, status) == 0;
}

/* An input can also be a directory, which perf record --threads writes. */
static bool is_part_of_input(const char *path, const char *input_path)
{
    struct stat output, input, parent;
    if (!input_path || stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return false;
    if ((text_equal(input_path, "-") ? fstat(STDIN_FILENO, &input) : stat(input_path, &input)) != 0)
        return false;
    bool is_data_file = text_after(text_base_name(path), "data.") && !output_ending(path);
    return file_is_same(&output, &input) ||
           (is_data_file && stat_parent(path, &parent) && file_is_same(&parent, &input));
}

static bool is_an_input(const char *path, const struct input_settings *input, const char *default_input)
{
    const char *const others[] = {input->paths.count ? NULL : default_input, input->naming.vmlinux,
                                  input->naming.kallsyms, input->naming.kcore};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        found |= is_part_of_input(path, others[i]);
    vector_each(input_path, &input->paths)
        found |= is_part_of_input(path, *input_path);
    vector_each(binary, &input->raw.binaries) {
        const char *address = strrchr(*binary, '@');
        AUTO_FREE char *file =
            text_copy_part(*binary, address ? (size_t)(address - *binary) : strlen(*binary));
        found |= is_part_of_input(path, file);
    }
    return found;
}

static bool refuse_input(const char *path, struct error *error)
{
    error_set(error, "will not overwrite %s: it is an input of this command", path);
    return REMEDY(error, "Choose another name for the output.");
}

bool output_check(const char *path, const struct input_settings *input, const char *default_input,
                  struct error *error)
{
    if (!path || text_equal(path, "-"))
        return true;
    if (input && is_an_input(path, input, default_input))
        return refuse_input(path, error);
    return destination_check(path, error);
}

bool output_check_page(const char *path, const struct input_settings *input, const char *default_input,
                       struct error *error)
{
    if (path && output_ending(path) && !output_has_ending(path, ".html .htm"))
        return FAIL_USAGE(error, "--html %s: the page is written as .html", path);
    return output_check(path, input, default_input, error);
}

bool output_check_recording(const char *path, const struct input_settings *input, struct error *error)
{
    if (!path)
        return true;
    AUTO_FREE char *old = text_format("%s.old", path);
    if (is_an_input(path, input, NULL))
        return refuse_input(path, error);
    return access(path, F_OK) != 0 || !is_an_input(old, input, NULL) || refuse_input(old, error);
}

bool outputs_collide(const char *first, const char *second)
{
    struct stat first_parent, second_parent;
    return first && second && text_equal(text_base_name(first), text_base_name(second)) &&
           stat_parent(first, &first_parent) && stat_parent(second, &second_parent) &&
           file_is_same(&first_parent, &second_parent);
}
