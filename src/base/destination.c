#include "base/destination.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "base/trusted_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <zlib.h>

/* How recordings begin: perf.data in either byte order and in its first version, and trace.dat. */
static const char *const recording_magics[] = {"PERFILE2", "2ELIFREP", "PERFFILE", "\x17\x08\x44tracing"};
enum { LONGEST_MAGIC = 10 };

/* Closes the descriptor. zlib reads plain files too, so this also recognises perf.data.gz. */
static bool holds_recording(int descriptor)
{
    char start[LONGEST_MAGIC + 1] = "";
    gzFile file = gzdopen(descriptor, "r");
    gzread(file, start, LONGEST_MAGIC);
    gzclose(file);
    for (size_t i = 0; i < COUNT_OF(recording_magics); i++)
        if (text_after(start, recording_magics[i]))
            return true;
    return false;
}

/* Fails if the destination is a recording, or is a file that we cannot read and that might be one. */
static bool check_no_recording_there(const struct destination *destination, struct error *error)
{
    const char *name = text_base_name(destination->path);
    struct stat status;
    AUTO_CLOSE int reached = trusted_path_open(destination->directory, name);
    if (reached < 0 || fstat(reached, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return true;
    int existing = file_open_regular(destination->directory, name, 0, &status);
    if (existing < 0)
        error_set(error, "will not overwrite %s: it may be a recording, and cannot be read (%m)",
                  destination->path);
    else if (holds_recording(existing))
        error_set(error, "will not overwrite %s: it is a recording", destination->path);
    else
        return true;
    return REMEDY(error, "Choose another name for the output, or remove that file first.");
}

static void choose_temporary_name(struct destination *destination)
{
    free(destination->temporary);
    destination->temporary = text_format(".%.200s.%016llx", text_base_name(destination->path),
                                         (unsigned long long)hash_pair(clock_read(CLOCK_REALTIME), getpid()));
}

/*
 * Creates the file in the destination's directory. An O_TMPFILE file leaves nothing behind if we are killed,
 * but naming it later needs /dev/fd.
 */
static int create_beside(struct destination *destination)
{
    unsigned mode = destination->kind == DESTINATION_RESULT ? 0666 : 0600;
    int descriptor = access("/dev/fd", X_OK) == 0
                         ? openat(destination->directory, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, mode)
                         : -1;
    /* NFS and FAT do not support O_TMPFILE. */
    if (descriptor < 0) {
        choose_temporary_name(destination);
        descriptor = openat(destination->directory, destination->temporary,
                            O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    if (descriptor >= 0 && destination->kind == DESTINATION_RECORDING)
        flock(descriptor, LOCK_EX | LOCK_NB);
    return descriptor;
}

/* /dev/stderr and /dev/fd/3 name descriptors. Such a name must never be replaced, whatever it leads to. */
static bool names_a_descriptor(const struct destination *destination)
{
    struct statfs system;
    return text_equal(destination->path, "/dev/stderr") ||
           (fstatfs(destination->directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC);
}

/* Devices and pipes are written in place. Another user's link or FIFO is not: it could lead anywhere. */
static bool is_written_in_place(const struct destination *destination, struct stat *target)
{
    const char *name = text_base_name(destination->path);
    struct stat entry;
    AUTO_CLOSE int reached = trusted_path_open(destination->directory, name);
    if (reached < 0 || fstat(reached, target) != 0 ||
        fstatat(destination->directory, name, &entry, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    return names_a_descriptor(destination) ||
           (!S_ISREG(target->st_mode) && (user_is_trusted(entry.st_uid) || S_ISDIR(entry.st_mode) ||
                                          S_ISCHR(entry.st_mode) || S_ISBLK(entry.st_mode)));
}

static int open_in_place(const struct destination *destination, const struct stat *target)
{
    int if_regular = destination->kind == DESTINATION_APPENDED ? O_APPEND : O_TRUNC;
    int descriptor = openat(destination->directory, text_base_name(destination->path),
                            O_WRONLY | O_CLOEXEC | O_NOCTTY | (S_ISREG(target->st_mode) ? if_regular : 0));
    struct stat opened;
    if (descriptor >= 0 && (fstat(descriptor, &opened) != 0 || !file_is_same(&opened, target))) {
        descriptor_close(&descriptor);
        errno = ESTALE;
    }
    return descriptor;
}

static bool cannot_create(const struct destination *destination, struct error *error)
{
    if (errno != ELOOP || geteuid() != 0)
        return FAIL(error, "cannot create %s: %m", destination->path);
    error_set(error, "cannot create %s: the path leads through another user's symbolic link, or a loop",
              destination->path);
    return REMEDY(error, "As root, perfglass does not follow such links. Give the directory's real path.");
}

/*
 * Opens the directory and decides how to write. If `is_file` is then false, `target` describes the device or
 * pipe.
 */
static bool locate(struct destination *destination, struct stat *target, struct error *error)
{
    const char *name = text_base_name(destination->path);
    destination->directory = trusted_path_open_parent(AT_FDCWD, destination->path);
    if (destination->directory < 0 ||
        (fstatat(destination->directory, name, target, AT_SYMLINK_NOFOLLOW) != 0 && errno != ENOENT))
        return cannot_create(destination, error);
    destination->is_file = !is_written_in_place(destination, target);
    if (!destination->is_file && S_ISDIR(target->st_mode))
        return FAIL(error, "cannot create %s: it is a directory", destination->path);
    if (!*name)
        return FAIL(error, "the output's name, \"%s\", does not name a file", destination->path);
    bool keeps_earlier = destination->is_file && destination->kind == DESTINATION_RECORDING;
    return keeps_earlier || check_no_recording_there(destination, error);
}

bool destination_is_stdout(const char *path)
{
    static const char *const names[] = {"-", "/dev/stdout", "/dev/fd/1"};
    return TEXT_INDEX(path, names) >= 0;
}

static struct destination destination_at(const char *path, enum destination_kind kind)
{
    return (struct destination){.descriptor = -1,
                                .directory = -1,
                                .kind = kind,
                                .path = text_copy(path),
                                .wanted_path = text_copy(path)};
}

/* Opens the file itself and not a replacement, because other processes may be appending to it too. */
static int open_for_appending(struct destination *destination)
{
    const char *name = text_base_name(destination->path);
    destination->is_file = false;
    int created =
        openat(destination->directory, name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (created >= 0 || errno != EEXIST)
        return created;
    struct stat target;
    AUTO_CLOSE int reached = trusted_path_open(destination->directory, name);
    if (reached < 0 || fstat(reached, &target) != 0)
        return -1;
    errno = EPERM; /* What is not a regular file here is another user's FIFO or socket. */
    return S_ISREG(target.st_mode) ? open_in_place(destination, &target) : -1;
}

bool destination_open(struct destination *destination, const char *path, enum destination_kind kind,
                      struct error *error)
{
    bool is_stdout = destination_is_stdout(path);
    struct stat target;
    *destination = destination_at(is_stdout ? "standard output" : path, kind);
    if (is_stdout)
        destination->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    else if (!locate(destination, &target, error))
        return false;
    else if (destination->is_file && kind == DESTINATION_APPENDED)
        destination->descriptor = open_for_appending(destination);
    else if (destination->is_file)
        destination->descriptor = create_beside(destination);
    else
        destination->descriptor = open_in_place(destination, &target);
    if (destination->descriptor < 0)
        return cannot_create(destination, error);
    destination->is_stream = is_stdout || lseek(destination->descriptor, 0, SEEK_CUR) < 0;
    return true;
}

/* In a sticky directory such as /tmp, anyone may create a file, but only its owner may replace it. */
static bool may_replace(const struct destination *destination)
{
    struct stat directory, entry;
    uid_t user = geteuid();
    return user == 0 || fstat(destination->directory, &directory) != 0 || !(directory.st_mode & S_ISVTX) ||
           directory.st_uid == user ||
           fstatat(destination->directory, text_base_name(destination->path), &entry, AT_SYMLINK_NOFOLLOW) !=
               0 ||
           entry.st_uid == user;
}

bool destination_check(const char *path, struct error *error)
{
    if (destination_is_stdout(path))
        return true;
    CLEANUP(destination_close) struct destination trial = destination_at(path, DESTINATION_RESULT);
    struct stat target;
    if (!locate(&trial, &target, error))
        return false;
    if (!trial.is_file)
        return faccessat(trial.directory, text_base_name(path), W_OK, AT_EACCESS) == 0 ||
               cannot_create(&trial, error);
    if (!may_replace(&trial))
        return FAIL(error, "cannot replace %s: it belongs to another user", path);
    /* One byte shows whether the disk is full already. */
    trial.descriptor = create_beside(&trial);
    return (trial.descriptor >= 0 && write_all(trial.descriptor, "", 1)) || cannot_create(&trial, error);
}

/* The path of another entry of the destination's directory. Free it. */
static char *path_beside(const struct destination *destination, const char *name)
{
    const char *path = destination->wanted_path;
    return text_format("%.*s%s", (int)(text_base_name(path) - path), path, name);
}

static void set_name(struct destination *destination, const char *name)
{
    free(destination->path);
    destination->path = path_beside(destination, name);
}

/* Only a rename can replace a file in one step, and only a file with a name can be renamed. */
static bool give_temporary_name(struct destination *destination)
{
    if (destination->temporary)
        return true;
    choose_temporary_name(destination);
    AUTO_FREE char *nameless = text_format("/dev/fd/%d", destination->descriptor);
    return linkat(AT_FDCWD, nameless, destination->directory, destination->temporary, AT_SYMLINK_FOLLOW) == 0;
}

/*
 * If the wanted name is not available, as when another recorder is using it, the recording gets a numbered
 * name.
 */
static bool name_recording(struct destination *destination, bool may_move_earlier)
{
    int directory = destination->directory;
    const char *name = text_base_name(destination->wanted_path);
    if (may_move_earlier && rotation_begin(&destination->rotation, directory, destination->temporary, name))
        return true;
    AUTO_FREE char *numbered = rename_to_numbered(directory, destination->temporary, name);
    if (numbered)
        set_name(destination, numbered);
    return numbered;
}

static bool publish(struct destination *destination, bool may_move_earlier, struct error *error)
{
    if (!destination->is_file || destination->is_published)
        return true;
    bool is_recording = destination->kind == DESTINATION_RECORDING;
    /* The command, or another recorder, may have written a recording there since the file was opened. */
    if (!is_recording && !check_no_recording_there(destination, error))
        return false;
    destination->is_published =
        give_temporary_name(destination) &&
        (is_recording ? name_recording(destination, may_move_earlier)
                      : renameat(destination->directory, destination->temporary, destination->directory,
                                 text_base_name(destination->path)) == 0);
    return destination->is_published || cannot_create(destination, error);
}

bool destination_publish(struct destination *destination, struct error *error)
{
    return publish(destination, true, error);
}

static bool is_at_its_path(const struct destination *destination)
{
    struct stat own;
    return fstat(destination->descriptor, &own) == 0 && name_refers_to(AT_FDCWD, destination->path, &own);
}

static bool copy_contents(int from, int to)
{
    off_t offset = 0;
    for (ssize_t copied; (copied = sendfile(to, from, &offset, INT32_MAX));)
        if (copied < 0)
            return false;
    return true;
}

/*
 * A command such as `make clean` can delete the recording, or its directory, while it is being written. The
 * descriptor still has the contents, but the kernel gives no new name to a deleted file.
 */
static bool save_copy(struct destination *destination, struct error *error)
{
    CLEANUP(destination_close) struct destination copy = {0};
    bool name_is_free = lstat(destination->wanted_path, &(struct stat){0}) != 0;
    if (!destination_open(&copy, destination->wanted_path, DESTINATION_RECORDING, error))
        return false;
    if (!copy_contents(destination->descriptor, copy.descriptor))
        return FAIL(error, "cannot write %s: %m", copy.path);
    if (!publish(&copy, name_is_free, error))
        return false;
    SWAP(*destination, copy);
    return true;
}

static bool recover(struct destination *destination, text_list *remarks, struct error *error)
{
    struct error cause = {0};
    AUTO_FREE char *lost =
        text_format("%s was deleted, moved or replaced while it was being written", destination->path);
    if (!save_copy(destination, &cause))
        return FAIL(error, "%s, and no copy could be saved: %s", lost, cause.message);
    vector_push(remarks, text_format("%s. This recording was saved again as %s.", lost, destination->path));
    return true;
}

/* Renames the recording to NAME.failed, and restores the earlier one. */
static void rename_as_failed(struct destination *destination, text_list *remarks)
{
    int directory = destination->directory;
    const char *wanted = text_base_name(destination->wanted_path);
    AUTO_FREE char *failed = text_format("%s.failed", wanted);
    if (renameat(directory, text_base_name(destination->path), directory, failed) != 0)
        return;
    set_name(destination, failed);
    bool restored = rotation_undo(&destination->rotation, directory, wanted);
    vector_push(remarks,
                text_format("The command failed at once, so this run is in %s%s%s%s.", destination->path,
                            restored ? ", and " : "", restored ? destination->wanted_path : "",
                            restored ? " is still the earlier recording" : ""));
}

static void delete_and_restore(struct destination *destination)
{
    if (destination->is_published && is_at_its_path(destination))
        unlinkat(destination->directory, text_base_name(destination->path), 0);
    rotation_undo(&destination->rotation, destination->directory, text_base_name(destination->wanted_path));
}

bool destination_settle(struct destination *destination, enum run_outcome outcome, text_list *remarks,
                        struct error *error)
{
    struct rotation *rotation = &destination->rotation;
    if (!destination->is_file)
        return true;
    if (outcome == RUN_SAVED_NOTHING) {
        delete_and_restore(destination);
        return true;
    }
    if (!destination_publish(destination, &(struct error){0}) || !is_at_its_path(destination))
        return recover(destination, remarks, error);
    if (!text_equal(destination->path, destination->wanted_path))
        vector_push(remarks, text_format("%s was in use or could not be moved, so this recording is %s.",
                                         destination->wanted_path, destination->path));
    else if (outcome == RUN_SUCCEEDED)
        rotation_commit(rotation, destination->directory);
    else if (outcome == RUN_FAILED_AT_ONCE && rotation->moved_earlier)
        rename_as_failed(destination, remarks);
    if (rotation->displaced) {
        AUTO_FREE char *kept = path_beside(destination, rotation->displaced);
        vector_push(remarks,
                    text_format("The earlier %s.old is kept as %s.", destination->wanted_path, kept));
    }
    flock(destination->descriptor, LOCK_UN);
    return true;
}

bool destination_rename(struct destination *destination, const char *name, struct error *error)
{
    if (!destination->is_file)
        return true;
    if (!rename_if_free(destination->directory, text_base_name(destination->path), name))
        return FAIL(error, "cannot rename %s to %s: %m", destination->path, name);
    set_name(destination, name);
    return true;
}

void destination_close(struct destination *destination)
{
    if (!destination->path)
        return;
    if (destination->temporary && !destination->is_published && destination->descriptor >= 0)
        unlinkat(destination->directory, destination->temporary, 0);
    descriptor_close(&destination->descriptor);
    descriptor_close(&destination->directory);
    rotation_free(&destination->rotation);
    free(destination->path);
    free(destination->wanted_path);
    free(destination->temporary);
    *destination = (struct destination){.descriptor = -1, .directory = -1};
}
