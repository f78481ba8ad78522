#include "live/record/file_series.h"

#include "base/clock.h"
#include "base/text.h"

#include <unistd.h>

char *file_series_name(struct file_series *series, const char *path)
{
    for (;;) {
        uint64_t now = MAX(clock_read(CLOCK_REALTIME), series->next_time);
        series->next_time = now + SECOND / 100;
        time_t seconds = (time_t)(now / SECOND);
        char stamp[32];
        strftime(stamp, sizeof stamp, "%Y%m%d%H%M%S", localtime_r(&seconds, &(struct tm){0}));
        char *name = text_format("%s.%s%02u", path, stamp, (unsigned)(now % SECOND / (SECOND / 100)));
        if (access(name, F_OK) != 0)
            return name;
        free(name);
    }
}

void file_series_add(struct file_series *series, const struct destination *finished, uint64_t most)
{
    struct stat status;
    if (!finished->is_file || fstat(finished->descriptor, &status) != 0)
        return;
    vector_push(&series->files,
                (struct series_file){.name = text_copy(text_base_name(finished->path)), .status = status});
    if (series->files.count <= most)
        return;
    struct series_file *oldest = series->files.items;
    if (name_refers_to(finished->directory, oldest->name, &oldest->status))
        unlinkat(finished->directory, oldest->name, 0);
    free(oldest->name);
    memmove(oldest, oldest + 1, --series->files.count * sizeof *oldest);
}

void file_series_free(struct file_series *series)
{
    vector_each(file, &series->files)
        free(file->name);
    vector_free(&series->files);
}
