#include "live/runtimes/jit_watch.h"

#include "base/file.h"
#include "base/text.h"
#include "base/trusted_path.h"
#include "live/record/growing_file.h"
#include "model/runtimes/jit_files.h"

#include <fcntl.h>

/*
 * A short-lived process's file may soon be overwritten by the next process. So while an image is young, the
 * loop wakes after half of its age, and its file is read at every drain. An older image's file is read at the
 * drains that happen anyway, ten times a second at most. These times were chosen by judgement.
 */
#define YOUNG_AGE (SECOND / 2)
#define SHORTEST_WAIT MILLISECOND
#define READING_INTERVAL (100 * MILLISECOND)
#define PACKING_INTERVAL (20 * MILLISECOND)
/* Processing either amount takes about 10 ms, and the sample rings can hold the samples of that time. */
enum { MOST_BYTES_PER_ROUND = 4 << 20, MOST_UNPACKED_BYTES = 4 << 20 };

/* One path, and the images whose runtimes would write to it. */
struct followed_file {
    enum jit_file kind;
    struct digest key; /* Its key in `files`. */
    /* It stays open while the file may grow, since a container's path is gone once the container exits. */
    int directory;
    char *name;
    /* The oldest comes first. Each stays until the file has been read after that image's end. */
    VECTOR(struct jit *) writers;
    size_t references;  /* The images that have not been forgotten, including earlier writers. */
    uint64_t joined_at; /* When the last writer was added. */
    uint64_t read_at;   /* When the file was last checked. */

    struct growing_file contents;
    struct jitdump_reader dump;
    bool has_piece;     /* This round has read a piece of the file. */
    bool may_be_stale;  /* It existed when it was first checked, so it may be older than its writers. */
    bool is_replaced;   /* The file was rewritten from its start, rather than appended to. */
    size_t ended_count; /* How many of the writers had ended before this round's read. */
};

static void follow(struct jit_watch *watch, struct jit *jit, enum jit_file kind, int directory,
                   const char *name)
{
    AUTO_CLOSE int spare = directory;
    struct stat status;
    if (directory < 0 || fstat(directory, &status) != 0)
        return;
    struct digest key = digest_of(name, strlen(name));
    key.low ^= hash_pair(status.st_dev, status.st_ino);
    struct map_entry *entry = map_put(&watch->files, key.low, key.high);
    if (!entry->pointer) {
        entry->pointer = NEW(struct followed_file);
        *(struct followed_file *)entry->pointer =
            (struct followed_file){.kind = kind, .key = key, .directory = -1, .name = text_copy(name)};
    }
    struct followed_file *file = entry->pointer;
    if (!file->writers.count) {
        SWAP(file->directory, spare);
        file->may_be_stale = true;
        vector_push(&watch->growing, file);
    }
    vector_push(&file->writers, jit);
    file->references++;
    file->joined_at = clock_now();
    if (jit->followed_files++ == 0 && jit->parent)
        jit->parent->followed_children++;
    map_put(&watch->files_by_jit, (uintptr_t)jit, kind)->pointer = file;
}

/* Looks through the process's own root first, and through perfglass's if the process is gone already. */
static int open_dump_directory(const struct local_system *system, const struct jit *jit)
{
    AUTO_FREE char *root = system->process_root(jit->pid);
    AUTO_FREE char *path = text_format("%s%s", root, jit->dump_path);
    int directory = trusted_path_open_parent(AT_FDCWD, path);
    return directory >= 0 ? directory : trusted_path_open_parent(AT_FDCWD, jit->dump_path);
}

void jit_watch_add(struct jit_watch *watch, struct origin *origin, struct jit *jit)
{
    if (jit->ended)
        return;
    if (!map_get(&watch->files_by_jit, (uintptr_t)jit, JIT_MAP)) {
        int directory = jit_locate_files(origin->options.system, jit);
        AUTO_FREE char *name = text_format("perf-%d.map", jit->inner_pid);
        follow(watch, jit, JIT_MAP, directory >= 0 ? directory : trusted_path_open(AT_FDCWD, "/tmp"), name);
    }
    if (jit->dump_path && !map_get(&watch->files_by_jit, (uintptr_t)jit, JIT_DUMP))
        follow(watch, jit, JIT_DUMP, open_dump_directory(origin->options.system, jit),
               text_base_name(jit->dump_path));
}

static size_t count_ended_writers(const struct followed_file *file)
{
    size_t count = 0;
    vector_each(writer, &file->writers)
        count += (*writer)->ended != 0;
    return count;
}

static bool is_urgent(const struct followed_file *file)
{
    return file->contents.has_more || count_ended_writers(file);
}

uint64_t jit_watch_longest_sleep(const struct jit_watch *watch)
{
    uint64_t longest = UINT64_MAX, now = watch->growing.count ? clock_now() : 0;
    vector_each(file, &watch->growing) {
        uint64_t age = now - (*file)->joined_at;
        if (is_urgent(*file))
            return 0;
        if (age < YOUNG_AGE)
            longest = MIN(longest, MAX(age / 2, SHORTEST_WAIT));
    }
    return longest;
}

/*
 * Only a trusted file is read at all. If an untrusted file was left by an earlier process, it is not reported
 * as the reason why a writer has no names.
 */
static bool any_writer_trusts(struct followed_file *file, struct origin *origin, const struct stat *status)
{
    bool trusted = false;
    vector_each(writer, &file->writers) {
        if (jit_file_is_trusted(origin, *writer, status))
            trusted = true;
        else if ((*writer)->absence == ABSENCE_NO_JIT_MAP && !jit_file_is_stale(origin, *writer, status))
            (*writer)->absence = ABSENCE_JIT_UNTRUSTED;
    }
    return trusted;
}

static void read_piece(struct followed_file *file, struct origin *origin)
{
    struct stat status;
    AUTO_CLOSE int descriptor = jit_file_open(file->directory, file->name, &status);
    bool was_behind = file->contents.has_more;
    file->ended_count = count_ended_writers(file);
    if (descriptor < 0 || !any_writer_trusts(file, origin, &status)) {
        file->contents.has_more = file->may_be_stale = false;
        return;
    }
    enum file_change change =
        growing_file_read(&file->contents, descriptor, &status, file->ended_count == file->writers.count);
    if (change == FILE_REPLACED)
        jitdump_reader_free(&file->dump);
    file->is_replaced = change == FILE_REPLACED || (was_behind && file->is_replaced);
    file->has_piece = change != FILE_UNCHANGED;
    file->may_be_stale &= file->has_piece;
}

bool jit_watch_read(struct jit_watch *watch, struct origin *origin, bool all)
{
    uint64_t now = watch->growing.count ? clock_now() : 0;
    size_t total = 0;
    bool has_work = watch->is_behind = false;
    vector_each(each, &watch->growing) {
        struct followed_file *file = *each;
        if (!all && !is_urgent(file) && now - file->joined_at >= YOUNG_AGE &&
            now - file->read_at < READING_INTERVAL)
            continue;
        watch->is_behind = total >= MOST_BYTES_PER_ROUND;
        if (watch->is_behind)
            break;
        file->read_at = now;
        read_piece(file, origin);
        total += file->contents.piece.size;
        has_work |= file->has_piece || file->ended_count;
    }
    return has_work;
}

typedef VECTOR(struct jit *) jit_list;

/* Whether the file was last written before the image had any code to list. */
static bool was_written_before(struct origin *origin, const struct stat *status, const struct jit *jit)
{
    uint64_t code_since;
    return jit->code_since && origin_wall_time(origin, jit->code_since, &code_since) &&
           nanoseconds_of(status->st_mtim) + FILE_TIME_LAG < code_since;
}

static bool was_written_after(struct origin *origin, const struct stat *status, const struct jit *jit)
{
    uint64_t ended;
    return jit->ended && origin_wall_time(origin, jit->ended, &ended) &&
           nanoseconds_of(status->st_mtim) > ended;
}

/*
 * Another process wrote to the image's file, and their entries cannot be separated, so the image gets no
 * names.
 */
static void mark_contested(struct jit *jit)
{
    jit->is_contested = true;
    jit->absence = ABSENCE_JIT_SHARED;
}

/* Lists the writers that may have written the piece. */
static void find_candidates(const struct followed_file *file, struct origin *origin, jit_list *candidates)
{
    const struct stat *status = &file->contents.status;
    vector_each(each, &file->writers) {
        struct jit *writer = *each;
        if (!jit_file_is_trusted(origin, writer, status) ||
            (file->may_be_stale && jit_file_is_stale(origin, writer, status)))
            continue;
        if (candidates->count && was_written_before(origin, status, writer))
            continue;
        vector_push(candidates, writer);
    }
}

/*
 * A runtime truncates its file only when it starts. So if the last candidate ran after all the others, it is
 * the one that replaced the file. That holds only if each of the others had already written its entries, or
 * had ended before the file was last written.
 */
static bool last_candidate_replaced_file(const struct followed_file *file, struct origin *origin,
                                         const jit_list *candidates)
{
    const struct jit *last = *vector_last(candidates);
    for (size_t i = 0; i + 1 < candidates->count; i++) {
        const struct jit *earlier = candidates->items[i];
        if (jit_ran_together(earlier, last) || (!earlier->listings[file->kind].entries.count &&
                                                !was_written_after(origin, &file->contents.status, earlier)))
            return false;
    }
    return file->is_replaced;
}

/*
 * Reduces the candidates to those that get the piece's entries, and marks those whose entries cannot be
 * separated.
 */
static void decide_writer(const struct followed_file *file, struct origin *origin, jit_list *candidates)
{
    if (candidates->count > 1 && last_candidate_replaced_file(file, origin, candidates)) {
        for (size_t i = 0; i + 1 < candidates->count; i++)
            if (!candidates->items[i]->listings[file->kind].entries.count)
                candidates->items[i]->absence = ABSENCE_JIT_SHARED;
        vector_splice(candidates, 0, candidates->count - 1, 0);
    }
    /*
     * Two images that write at the same time corrupt each other's lines. Otherwise, one image's entries can
     * mislead only if the other has code at the same addresses.
     */
    vector_each(later, candidates) {
        for (struct jit **earlier = candidates->items; earlier < later; earlier++) {
            if (jit_ran_together(*earlier, *later) || jit_code_overlaps(*earlier, *later)) {
                mark_contested(*earlier);
                mark_contested(*later);
            }
        }
    }
}

/* Returns how many bytes were whole lines or records. */
static size_t parse_piece(struct followed_file *file, code_list *entries)
{
    struct bytes piece = output_contents(&file->contents.piece);
    file->dump.keeps_names = true;
    if (file->kind == JIT_DUMP)
        return jitdump_parse(&file->dump, piece, entries);
    /* A last line without a line end is complete only once its writers have ended. */
    bool is_complete = !file->contents.has_more && file->ended_count == file->writers.count;
    while (!is_complete && piece.size && piece.data[piece.size - 1] != '\n' &&
           piece.data[piece.size - 1] != '\r')
        piece.size--;
    perf_map_parse(piece, entries);
    return piece.size;
}

static void give_entries(struct followed_file *file, struct origin *origin, struct jit *jit,
                         const code_list *entries)
{
    struct jit_listing *listing = &jit->listings[file->kind];
    /* Looking through /proc is slow, so it is done only when a process in a pid namespace starts a file. */
    if (file->kind == JIT_MAP && file->is_replaced && jit->inner_pid != jit->pid && !jit->ended &&
        origin->options.system->process_shares_perf_map(jit->pid))
        mark_contested(jit);
    if (jit->is_contested)
        return;
    jit_listing_add(listing, entries, file->is_replaced && file->contents.offset == 0);
    if (file->kind == JIT_DUMP && listing->entries.count)
        jit->timed = jit_times_are_usable(origin, &file->dump);
    if (file->kind == JIT_MAP && jit->parent && !jit->ended_by_exec)
        jit_list_for_parent(jit, entries);
    if (file->kind == JIT_MAP)
        jit->map_is_older = file->may_be_stale && !jit->born;
    if (listing->entries.count)
        jit->absence = ABSENCE_NONE;
    else if (jit->absence && file->kind == JIT_MAP && file->contents.piece.size)
        jit->absence = ABSENCE_JIT_UNREADABLE;
}

static void assign_piece(struct followed_file *file, struct origin *origin)
{
    AUTO_VECTOR jit_list recipients = {0};
    AUTO_VECTOR code_list entries = {0};
    size_t used = parse_piece(file, &entries);
    find_candidates(file, origin, &recipients);
    if (file->contents.piece.size)
        decide_writer(file, origin, &recipients);
    vector_each(recipient, &recipients)
        give_entries(file, origin, *recipient, &entries);
    growing_file_consume(&file->contents, used);
    file->has_piece = false;
    file->may_be_stale &= file->contents.has_more;
}

static void finish(struct jit_watch *watch, struct jit *jit)
{
    vector_push(&watch->finished, jit);
    if (jit->parent)
        jit->parent->followed_children--;
}

/* A writer that had ended before the file was read to its end can add nothing to it. */
static void drop_ended_writers(struct jit_watch *watch, struct followed_file *file)
{
    if (file->ended_count && !file->contents.has_more && file->ended_count == count_ended_writers(file)) {
        size_t kept = 0;
        vector_each(writer, &file->writers) {
            if (!(*writer)->ended)
                file->writers.items[kept++] = *writer;
            else if (--(*writer)->followed_files == 0)
                finish(watch, *writer);
        }
        file->writers.count = kept;
    }
    file->ended_count = 0;
}

/* Samples may need a finished image's names for minutes, and there may be thousands of such images. */
static void pack_finished(struct jit_watch *watch)
{
    uint64_t now = clock_now();
    if (now - watch->packed_at < PACKING_INTERVAL)
        return;
    watch->packed_at = now;
    size_t unpacked = 0;
    vector_each(jit, &watch->finished)
        unpacked += jit_unpacked_size(*jit);
    if (unpacked < MOST_UNPACKED_BYTES)
        return;
    vector_each(jit, &watch->finished)
        jit_pack(*jit);
    watch->unloadings++;
}

bool jit_watch_assign(struct jit_watch *watch, struct origin *origin)
{
    bool is_behind = watch->is_behind;
    size_t kept = 0;
    pack_finished(watch);
    vector_each(each, &watch->growing) {
        struct followed_file *file = *each;
        if (file->has_piece)
            assign_piece(file, origin);
        drop_ended_writers(watch, file);
        is_behind |= file->contents.has_more;
        if (file->writers.count) {
            watch->growing.items[kept++] = file;
        } else {
            descriptor_close(&file->directory);
            jitdump_reader_free(&file->dump);
        }
    }
    watch->growing.count = kept;
    return is_behind;
}

void jit_watch_refresh(struct jit_watch *watch, struct origin *origin)
{
    bool unloaded = false;
    vector_each(file, &watch->growing)
        vector_each(writer, &(*file)->writers)
            unloaded |= jit_refresh(origin, *writer);
    vector_each(jit, &watch->finished)
        unloaded |= jit_refresh(origin, *jit);
    watch->unloadings += unloaded;
}

/*
 * At most a twentieth of the time may be spent on indexing JIT entries again, so a large map is indexed less
 * often. The value was chosen by judgement, not measured.
 */
enum { REFRESH_TIME_DIVISOR = 20 };

bool jit_watch_refresh_if_due(struct jit_watch *watch, struct origin *origin)
{
    uint64_t began = clock_now();
    if (began >= watch->next_refresh) {
        uint64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
        jit_watch_refresh(watch, origin);
        uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
        watch->next_refresh = began + cost * REFRESH_TIME_DIVISOR;
    }
    bool has_unloaded = watch->reported_unloadings != watch->unloadings;
    watch->reported_unloadings = watch->unloadings;
    return has_unloaded;
}

static void free_file(struct followed_file *file)
{
    descriptor_close(&file->directory);
    growing_file_free(&file->contents);
    jitdump_reader_free(&file->dump);
    vector_free(&file->writers);
    free(file->name);
    free(file);
}

static void release_files(struct jit_watch *watch, const struct jit *jit)
{
    for (enum jit_file kind = 0; kind < JIT_FILE_KINDS; kind++) {
        struct followed_file *file = map_get_pointer(&watch->files_by_jit, (uintptr_t)jit, kind);
        map_remove(&watch->files_by_jit, (uintptr_t)jit, kind);
        if (file && --file->references == 0) {
            map_remove(&watch->files, file->key.low, file->key.high);
            free_file(file);
        }
    }
}

void jit_watch_forget(struct jit_watch *watch, const struct map *released)
{
    size_t kept = 0;
    vector_each(jit, &watch->finished) {
        if (map_get(released, (uintptr_t)*jit, 0))
            release_files(watch, *jit);
        else
            watch->finished.items[kept++] = *jit;
    }
    watch->finished.count = kept;
}

void jit_watch_free(struct jit_watch *watch)
{
    map_each(entry, &watch->files)
        free_file(entry->pointer);
    map_free(&watch->files);
    map_free(&watch->files_by_jit);
    vector_free(&watch->growing);
    vector_free(&watch->finished);
}
