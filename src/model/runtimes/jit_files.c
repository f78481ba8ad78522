#include "model/runtimes/jit_files.h"

#include "base/file.h"
#include "base/text.h"
#include "base/trusted_path.h"

#include <fcntl.h>
#include <unistd.h>

/* A launcher may write a map just before it execs the program, and a start time in /proc is rounded. */
#define EARLY_WRITE_ALLOWANCE (100 * MILLISECOND)
/* NTP changes the rate of the wall clock by at most 500 parts per million. */
enum { CLOCK_DRIFT_DIVISOR = 2000 };

int jit_locate_files(const struct local_system *system, struct jit *jit)
{
    jit->is_located = system->process_identity(jit->pid, &jit->inner_pid, &jit->process_owner);
    if (!jit->is_located)
        return -1;
    if (!jit->born)
        jit->forked_at = system->process_start_time(jit->pid);
    AUTO_FREE char *root = system->process_root(jit->pid);
    AUTO_FREE char *path = text_format("%s/tmp", root);
    struct stat theirs, ours;
    if (stat(path, &theirs) != 0 ||
        (stat("/tmp", &ours) == 0 && ours.st_ino == theirs.st_ino && ours.st_dev == theirs.st_dev))
        return -1;
    return open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int jit_file_open(int directory, const char *path, struct stat *status)
{
    AUTO_CLOSE int parent = trusted_path_open_parent(directory, path);
    return parent < 0 ? -1 : file_open_regular(parent, text_base_name(path), O_NOFOLLOW, status);
}

bool jit_file_is_trusted(const struct origin *origin, const struct jit *jit, const struct stat *status)
{
    uid_t owner = status->st_uid;
    return origin->options.force || owner == 0 || owner == geteuid() || owner == origin->owner ||
           (jit->is_located && owner == jit->process_owner);
}

bool jit_file_is_stale(struct origin *origin, const struct jit *jit, const struct stat *status)
{
    uint64_t began = jit->forked_at, written = nanoseconds_of(status->st_mtim);
    /*
     * Converting to wall-clock time can take milliseconds. A file that is as new as the recording cannot be
     * stale, so it needs no conversion.
     */
    if (jit->born && (written + EARLY_WRITE_ALLOWANCE >= origin->finished_at ||
                      !origin_wall_time(origin, jit->born, &began)))
        return false;
    return written + EARLY_WRITE_ALLOWANCE < began;
}

bool jit_times_are_usable(const struct origin *origin, const struct jitdump_reader *reader)
{
    return reader->is_monotonic && origin->has_clock_id && origin->clock_id == CLOCK_MONOTONIC;
}

/* The interval in which a file was last written, on the recording's clock. */
struct last_write {
    bool is_known;
    uint64_t earliest, latest;
};

static struct last_write last_write_of(struct origin *origin, const struct stat *status)
{
    uint64_t end;
    if (!origin_wall_time(origin, origin->last_time, &end))
        return (struct last_write){.is_known = false};
    /*
     * If the recording does not store the offset between its clock and the wall clock, we measure the offset
     * now. The clocks may have drifted apart since the recording.
     */
    bool has_drifted =
        !origin->features->wall_time && !(origin->has_clock_id && origin->clock_id == CLOCK_MONOTONIC);
    uint64_t drift =
        has_drifted ? subtract_saturating(clock_read(CLOCK_REALTIME), end) / CLOCK_DRIFT_DIVISOR : 0;
    uint64_t time = subtract_saturating(nanoseconds_of(status->st_mtim) + origin->last_time, end);
    return (struct last_write){.is_known = true,
                               .earliest = subtract_saturating(time, drift),
                               .latest = time + drift + FILE_TIME_LAG};
}

/*
 * Whether the file may hold entries that another process image (see jit.h) wrote to the same path. If the
 * images ran one after the other, timestamps in the entries show whose they are. Without timestamps, the file
 * belongs to the image that ran when it was last modified.
 */
static bool neighbour_may_have_written(const struct jit *jit, const struct jit_reading *reading,
                                       struct last_write write)
{
    enum jit_file kind = reading->kind;
    for (const struct jit *other = jit; (other = other->neighbours[kind].earlier);) {
        /*
         * A file that was modified after both images ended is a copy, so its time does not show its writer.
         */
        bool written_by_us =
            write.is_known && write.earliest > other->ended && (!jit->ended || write.earliest <= jit->ended);
        if (jit_code_overlaps(jit, other) &&
            (jit_ran_together(other, jit) || (!reading->timed && !written_by_us)))
            return true;
    }
    for (const struct jit *other = jit; (other = other->neighbours[kind].later);) {
        bool written_before = write.is_known && write.latest < other->born;
        if (jit_code_overlaps(jit, other) &&
            (jit_ran_together(jit, other) || (!reading->timed && !written_before)))
            return true;
    }
    return false;
}

struct search {
    struct origin *origin;
    struct jit *jit;
    bool only_late;
    uint64_t pid_reused_at; /* when a process that is not in the recording got the pid; or 0 */
    struct jit_reading reading;
};

static enum absence judge_author(const struct search *search, const struct stat *status)
{
    struct origin *origin = search->origin;
    const struct jit *jit = search->jit;
    const struct jit_neighbours *neighbours = &jit->neighbours[search->reading.kind];
    if (!search->reading.timed && search->pid_reused_at &&
        nanoseconds_of(status->st_mtim) + FILE_TIME_LAG >= search->pid_reused_at)
        return ABSENCE_JIT_SHARED;
    if (!neighbours->earlier && !neighbours->later && !jit->ended_by_exec && !search->only_late)
        return ABSENCE_NONE;
    struct last_write write = last_write_of(origin, status);
    bool is_given = origin->options.search.symfs;
    if (search->only_late && !is_given && (!write.is_known || write.latest < origin->last_time))
        return ABSENCE_NO_JIT_MAP;
    if (neighbours->earlier && write.is_known && write.latest < jit->born)
        return ABSENCE_NO_JIT_MAP;
    bool written_after_exec = jit->ended_by_exec && write.is_known && write.earliest > jit->ended;
    if ((written_after_exec && !search->reading.timed && !is_given) ||
        neighbour_may_have_written(jit, &search->reading, write))
        return ABSENCE_JIT_SHARED;
    return ABSENCE_NONE;
}

static void parse(const struct origin *origin, struct jit_reading *reading)
{
    struct jitdump_reader reader = {0};
    if (reading->kind == JIT_MAP)
        perf_map_parse(reading->file, &reading->entries);
    else
        jitdump_parse(&reader, reading->file, &reading->entries);
    reading->timed = reading->entries.count && jit_times_are_usable(origin, &reader);
    jitdump_reader_free(&reader);
}

/* Does nothing if an earlier file gave entries. */
static void try_file(struct search *search, enum jit_file kind, int directory, const char *path)
{
    struct jit_reading *reading = &search->reading;
    struct stat status;
    AUTO_CLOSE int descriptor = reading->entries.count ? -1 : jit_file_open(directory, path, &status);
    if (descriptor < 0 || jit_file_is_stale(search->origin, search->jit, &status))
        return;
    if (!jit_file_is_trusted(search->origin, search->jit, &status)) {
        reading->absence = ABSENCE_JIT_UNTRUSTED;
        return;
    }
    reading->kind = kind;
    if (file_map(descriptor, (size_t)status.st_size, &reading->file))
        parse(search->origin, reading);
    reading->absence = judge_author(search, &status);
    if (!reading->absence && reading->entries.count)
        return;
    if (!reading->absence && kind == JIT_MAP && reading->file.size)
        reading->absence = ABSENCE_JIT_UNREADABLE;
    reading->timed = false;
    vector_free(&reading->entries);
    file_unmap(&reading->file);
}

/* A process in a container writes to a /tmp of its own, under the pid that it has there. */
static void try_running_container(struct search *search)
{
    struct jit *jit = search->jit;
    const struct local_system *system = search->origin->options.system;
    AUTO_CLOSE int directory = jit_locate_files(system, jit);
    if (directory < 0)
        return;
    if (jit->inner_pid != jit->pid && system->process_shares_perf_map(jit->pid)) {
        search->reading.absence = ABSENCE_JIT_SHARED;
        return;
    }
    AUTO_FREE char *root = system->process_root(jit->pid);
    AUTO_FREE char *dump = text_format("%s%s", root, jit->dump_path ?: "");
    AUTO_FREE char *map = text_format("perf-%d.map", jit->inner_pid);
    if (jit->dump_path)
        try_file(search, JIT_DUMP, AT_FDCWD, dump);
    try_file(search, JIT_MAP, directory, map);
}

/* The process that has the pid now is either the recorded one, or a later one that may have written a map. */
static void look_at_current_process(struct search *search)
{
    struct origin *origin = search->origin;
    if (origin->options.search.symfs || !origin_is_this_host(origin))
        return;
    uint64_t end, forked_at = origin->options.system->process_start_time(search->jit->pid);
    if (!forked_at || !origin_wall_time(origin, origin->last_time, &end))
        return;
    if (forked_at > end + EARLY_WRITE_ALLOWANCE)
        search->pid_reused_at = forked_at;
    else if (!search->jit->ended)
        try_running_container(search);
}

struct jit_reading jit_files_read(struct origin *origin, struct jit *jit, bool only_late)
{
    struct search search = {
        .origin = origin, .jit = jit, .only_late = only_late, .reading.absence = ABSENCE_NO_JIT_MAP};
    look_at_current_process(&search);
    const char *symfs = origin->options.search.symfs ?: "";
    AUTO_FREE char *dump = text_format("%s%s", symfs, jit->dump_path ?: "");
    AUTO_FREE char *map = text_format("%s%s", symfs, jit->path);
    if (jit->dump_path)
        try_file(&search, JIT_DUMP, AT_FDCWD, dump);
    try_file(&search, JIT_MAP, AT_FDCWD, map);
    return search.reading;
}
