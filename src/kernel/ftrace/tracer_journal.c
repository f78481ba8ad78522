#include "kernel/ftrace/tracer_journal.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define JOURNAL_DIRECTORY "/run"
#define JOURNAL_PATH JOURNAL_DIRECTORY "/perfglass-tracer"

/*
 * A list such as set_ftrace_filter also shows text that must not be written back: comments, "no pid", the
 * module after each name, and probes, which stay when the list is emptied.
 */
static char *list_from_shown(const char *file, const char *shown)
{
    CLEANUP(text_list_free) text_list lines = {0};
    AUTO_OUTPUT struct output list = {0};
    bool may_hold_probes = text_ends_with(file, "set_ftrace_filter");
    text_split(shown, "\n", &lines);
    vector_each(line, &lines)
        if (**line != '#' && !text_equal(*line, "no pid") && !(may_hold_probes && strchr(*line, ':')))
            output_format(&list, "%s%.*s", list.size ? "\n" : "", (int)strcspn(*line, " "), *line);
    return text_copy(output_string(&list));
}

char *setting_from_shown(const char *file, const char *shown)
{
    /* A choice is shown as "a [b] c", and the size of an unused buffer as "7 (expanded: 1408)". */
    static const char unexpanded[] = "(expanded: ";
    const char *chosen = strchr(shown, '['), *size = strstr(shown, unexpanded);
    if (text_after(text_base_name(file), "set_"))
        return list_from_shown(file, shown);
    if (!chosen && !size)
        return text_copy(shown);
    const char *value = chosen ? chosen + 1 : size + strlen(unexpanded);
    return text_copy_part(value, strcspn(value, "])"));
}

bool setting_write(int tracefs, const char *file, const char *value)
{
    int descriptor = openat(tracefs, file, O_WRONLY | O_TRUNC | O_CLOEXEC);
    bool written = descriptor >= 0;
    while (written && *value) {
        size_t length = strcspn(value, "\n");
        length += value[length] == '\n';
        written = write_all(descriptor, value, length);
        value += length;
    }
    int cause = errno;
    descriptor_close(&descriptor);
    errno = cause;
    return written;
}

bool journal_open(struct tracer_journal *journal, int tracefs, struct error *error)
{
    mkdir(JOURNAL_DIRECTORY, 0755);
    *journal = (struct tracer_journal){
        .tracefs = tracefs,
        .descriptor = open(JOURNAL_PATH, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600)};
    AUTO_OUTPUT struct output contents = {0};
    if (journal->descriptor < 0 || !file_read_rest(journal->descriptor, &contents)) {
        error_set(error, "cannot save the tracer's settings in " JOURNAL_PATH ": %m");
        return REMEDY(error, "Tracers need root, and a writable " JOURNAL_DIRECTORY ".");
    }
    for (struct cursor cursor = cursor_over(output_contents(&contents), false); cursor_left(&cursor);) {
        const char *file = cursor_text(&cursor), *value = cursor_text(&cursor);
        if (!cursor.failed)
            vector_push(&journal->entries,
                        (struct journal_entry){.file = text_copy(file), .value = text_copy(value)});
    }
    return true;
}

bool journal_add(struct tracer_journal *journal, const char *file, const char *shown, struct error *error)
{
    const struct journal_entry *entry =
        vector_push(&journal->entries, (struct journal_entry){.file = text_copy(file),
                                                              .value = setting_from_shown(file, shown)});
    AUTO_OUTPUT struct output record = {0};
    output_terminated(&record, entry->file);
    output_terminated(&record, entry->value);
    return output_drain(&record, journal->descriptor) || FAIL(error, "cannot write " JOURNAL_PATH ": %m");
}

bool journal_has(const struct tracer_journal *journal, const char *file)
{
    vector_each(entry, &journal->entries)
        if (text_equal(entry->file, file))
            return true;
    return false;
}

bool journal_file_has_entries(void)
{
    struct stat status;
    return stat(JOURNAL_PATH, &status) == 0 && status.st_size > 0;
}

void journal_undo(const struct tracer_journal *journal)
{
    for (size_t i = journal->entries.count; i--;)
        setting_write(journal->tracefs, journal->entries.items[i].file, journal->entries.items[i].value);
    if (ftruncate(journal->descriptor, 0) != 0)
        unlink(JOURNAL_PATH);
}

void journal_forget(struct tracer_journal *journal)
{
    vector_each(entry, &journal->entries) {
        free(entry->file);
        free(entry->value);
    }
    vector_free(&journal->entries);
}

void journal_remove_if_empty(const struct tracer_journal *journal)
{
    if (journal->descriptor >= 0 && lseek(journal->descriptor, 0, SEEK_END) == 0)
        unlink(JOURNAL_PATH);
}

void journal_close(struct tracer_journal *journal)
{
    journal_remove_if_empty(journal);
    descriptor_close(&journal->descriptor);
    journal_forget(journal);
}
