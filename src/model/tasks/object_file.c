#include "model/tasks/object_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "binary/elf_symbols.h"
#include "model/tasks/carried_files.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

/*
 * Larger files are mapped instead of copied, to bound the recorder's memory. The value was chosen by
 * judgement, not measured.
 */
enum { LARGEST_SNAPSHOT = 32 << 20 };

struct candidate {
    struct elf_image *image;
    struct stat status;
    bool same_inode;
};

/* A mapping that is being recorded. */
struct live_mapping {
    int32_t pid;
    uint64_t start, size, time;
};

static char *path_on_disk(const struct object *object)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(object->path);
    return text_copy_part(object->path,
                          text_ends_with(object->path, suffix) ? length - strlen(suffix) : length);
}

/* On btrfs and overlayfs, stat shows another device than mappings do. Our own mapping shows the right one. */
static bool mapping_has_inode(const struct local_system *system, int descriptor,
                              const struct inode_identity *wanted)
{
    struct bytes view;
    if (!file_map(descriptor, 1, &view))
        return false;
    bool same =
        system->own_mapping_has_inode(view.data, makedev(wanted->major, wanted->minor), wanted->number);
    file_unmap(&view);
    return same;
}

static bool has_inode(const struct local_system *system, int descriptor, const struct stat *status,
                      const struct inode_identity *wanted)
{
    if (!wanted->number)
        return false;
    bool same = status->st_ino == wanted->number && status->st_dev == makedev(wanted->major, wanted->minor);
    if (!same && (major(status->st_dev) != 0 || !mapping_has_inode(system, descriptor, wanted)))
        return false;
    long generation = 0;
    return !(uint32_t)wanted->generation || ioctl(descriptor, FS_IOC_GETVERSION, &generation) != 0 ||
           (uint32_t)generation == (uint32_t)wanted->generation;
}

/* Finds the file with the object's inode, at its path or below the root of the process that mapped it. */
static bool stat_mapped_file(const struct local_system *system, const struct object *object, int32_t pid,
                             struct stat *status)
{
    AUTO_FREE char *path = path_on_disk(object);
    AUTO_FREE char *root = system->process_root(pid);
    AUTO_FREE char *inside = text_format("%s%s", root, path);
    for (int attempt = 0; attempt < 2; attempt++) {
        AUTO_CLOSE int descriptor = file_open_regular(AT_FDCWD, attempt ? inside : path, 0, status);
        if (descriptor >= 0 && has_inode(system, descriptor, status, &object->inode))
            return true;
    }
    return false;
}

uint64_t object_change_time(const struct local_system *system, const struct object *object, int32_t pid)
{
    struct stat status;
    return stat_mapped_file(system, object, pid, &status) ? nanoseconds_of(status.st_ctim) : 0;
}

uint64_t object_write_time(const struct local_system *system, const struct object *object, int32_t pid)
{
    struct stat status;
    if (!stat_mapped_file(system, object, pid, &status))
        return 0;
    /*
     * The status time also shows a write that restored the modification time, as `cp -p` does. But perf
     * hard-links each sampled file into its cache as it finishes, which changes the status time too.
     */
    return nanoseconds_of(status.st_nlink > 1 ? status.st_mtim : status.st_ctim);
}

/*
 * People overwrite their own programs in place, which would change our mapping of them too, so those are
 * copied. Package managers replace files instead.
 */
static bool needs_snapshot(const struct object *object, const struct live_mapping *live,
                           const struct stat *status)
{
    return live && live->time && status->st_size <= LARGEST_SNAPSHOT && !text_after(object->path, "/usr/") &&
           !text_after(object->path, "/lib");
}

static bool open_candidate(const struct local_system *system, const struct object *object, const char *path,
                           const struct live_mapping *live, struct candidate *candidate)
{
    AUTO_CLOSE int descriptor = file_open_regular(AT_FDCWD, path, 0, &candidate->status);
    if (descriptor < 0)
        return false;
    struct bytes view;
    bool snapshot = needs_snapshot(object, live, &candidate->status);
    if (!(snapshot ? file_snapshot : file_map)(descriptor, (size_t)candidate->status.st_size, &view))
        return false;
    if (snapshot)
        fstat(descriptor, &candidate->status);
    candidate->same_inode = has_inode(system, descriptor, &candidate->status, &object->inode);
    candidate->image = elf_image_adopt(view);
    return candidate->image;
}

struct search {
    struct origin *origin;
    struct object *object;
    const struct live_mapping *live;
    struct build_id id;
    bool id_is_listed; /* perf read it from the path when it finished, not from the mapping */
    bool met_twin;     /* a file with this id may have other symbol names, so the id alone proves nothing */
    char *path;
};

/*
 * Whether the file's contents changed after `time`. Unlinking changes the status time too, so both times must
 * be later.
 */
static bool was_written_after(struct origin *origin, const struct stat *status, uint64_t time)
{
    uint64_t mapped;
    return time && origin_wall_time(origin, time, &mapped) && nanoseconds_of(status->st_mtim) > mapped &&
           nanoseconds_of(status->st_ctim) > mapped;
}

static bool changed_since(const struct search *search, const struct candidate *candidate)
{
    if (search->live)
        return was_written_after(search->origin, &candidate->status, search->live->time);
    return nanoseconds_of(candidate->status.st_ctim) > search->origin->finished_at;
}

static struct file_version version_of(const struct stat *status)
{
    return (struct file_version){
        .device = status->st_dev, .inode = status->st_ino, .modified_at = nanoseconds_of(status->st_mtim)};
}

/* Returns 0 for a stripped file. Its remaining names are loaded with it, so the build id covers them. */
static uint64_t digest_symbol_names(const struct elf_image *image)
{
    const struct elf_section *names = elf_image_section(image, ".strtab");
    return names ? digest_of(names->data.data, names->data.size).low | 1 : 0;
}

static bool names_differ(uint64_t digest, uint64_t other_digest)
{
    return digest && other_digest && digest != other_digest;
}

/* Whether a file with the right build id may yet have other symbol names than the one that was mapped. */
static bool may_be_twin(const struct search *search, const struct candidate *candidate)
{
    struct origin *origin = search->origin;
    const struct object *object = search->object;
    if (search->live)
        return object->held.symbol_names &&
               names_differ(object->held.symbol_names, digest_symbol_names(candidate->image));
    bool is_untouched =
        candidate->same_inode && nanoseconds_of(candidate->status.st_mtim) <= origin->finished_at;
    uint64_t finished;
    /* Inodes mean nothing on another machine or after a reboot. */
    return search->id_is_listed && object->inode.number && !is_untouched &&
           elf_image_section(candidate->image, ".strtab") &&
           origin_wall_time(origin, origin->last_time, &finished);
}

/* perf links the files that it has sampled into its cache as it finishes, and copies those that it cannot. */
static bool was_copied_by_perf(const struct search *search, const struct candidate *candidate)
{
    uint64_t ended, written = nanoseconds_of(candidate->status.st_mtim);
    return !candidate->same_inode && origin_wall_time(search->origin, search->origin->last_time, &ended) &&
           written >= ended && written <= search->origin->finished_at;
}

/*
 * Whether this file was at the path when perf listed its build id, but is not the one that had been mapped.
 */
static bool id_came_from_other_file(const struct search *search, const struct candidate *candidate)
{
    uint64_t finished;
    return search->id_is_listed && search->object->inode.number && !candidate->same_inode &&
           nanoseconds_of(candidate->status.st_ctim) <= search->origin->finished_at &&
           origin_wall_time(search->origin, search->origin->last_time, &finished);
}

/* Where a candidate file came from, which decides how much proof it needs. */
enum trust { AS_FOUND, AT_ITS_PATH, IN_PERFS_CACHE, GIVEN_BY_USER };

static bool is_the_mapped_file(struct search *search, const struct candidate *candidate, enum trust trust)
{
    struct object *object = search->object;
    const struct elf_image *image = candidate->image;
    bool has_id = elf_image_has_build_id(image, build_id_bytes(&search->id));
    if (has_id && trust == AT_ITS_PATH && id_came_from_other_file(search, candidate)) {
        search->id.size = 0;
        return false;
    }
    if (has_id && trust != GIVEN_BY_USER && may_be_twin(search, candidate)) {
        search->met_twin = true;
        return trust == IN_PERFS_CACHE && was_copied_by_perf(search, candidate);
    }
    if (has_id)
        return true;
    if (search->id.size && !search->id_is_listed && (image->build_id.size || trust != GIVEN_BY_USER))
        return false;
    if (candidate->same_inode)
        return !changed_since(search, candidate);
    bool has_identity = search->id.size || object->inode.number;
    object->unverified = trust == GIVEN_BY_USER ? !search->id.size || !image->build_id.size
                                                : trust == AT_ITS_PATH && !has_identity;
    return object->unverified;
}

static void try_file(struct search *search, const char *root, const char *path, enum trust trust)
{
    struct object *object = search->object;
    struct candidate candidate = {0};
    AUTO_FREE char *full_path = text_format("%s%s", root, path);
    if (object->binary ||
        !open_candidate(search->origin->options.system, object, full_path, search->live, &candidate))
        return;
    if (elf_image_has_code(candidate.image) && is_the_mapped_file(search, &candidate, trust)) {
        object->binary = binary_open(candidate.image, root, search->path, &search->origin->options.search);
        object->held.version = version_of(&candidate.status);
        object->held.is_copy = needs_snapshot(object, search->live, &candidate.status);
        return;
    }
    elf_image_close(candidate.image);
    object->absence = ABSENCE_FILE_DIFFERS;
}

/* A process in a container or chroot sees other files than we do, and may hold one that has been deleted. */
static void try_process_view(struct search *search, int32_t pid)
{
    if (search->object->binary)
        return;
    const struct local_system *system = search->origin->options.system;
    AUTO_FREE char *root = system->process_root(pid);
    AUTO_FREE char *executable = system->process_executable(pid);
    uint64_t start = search->live ? search->live->start : search->object->start;
    uint64_t size = search->live ? search->live->size : search->object->size;
    AUTO_FREE char *mapped = system->process_mapped_file(pid, start, start + size);
    enum absence absence = search->object->absence;
    try_file(search, root, search->path, AS_FOUND);
    try_file(search, "", mapped, AS_FOUND);
    try_file(search, "", executable, AS_FOUND);
    search->object->absence = absence;
}

static void adopt(struct search *search, struct elf_image *image)
{
    if (image)
        search->object->binary = binary_open(image, "", search->path, &search->origin->options.search);
}

static void find_vdso(struct search *search)
{
    struct elf_image *own = running_vdso();
    /* A 32-bit process has a vDSO of its own. */
    bool plausible = !origin_is_other_kernel(search->origin) && search->object->start > UINT32_MAX;
    if (own && (search->id.size ? elf_image_has_build_id(own, build_id_bytes(&search->id)) : plausible)) {
        search->object->unverified = !search->id.size && !origin_is_this_host(search->origin);
        adopt(search, own);
    } else {
        elf_image_close(own);
        search->object->absence = ABSENCE_OTHER_KERNEL;
    }
}

static void find_vmlinux(struct search *search)
{
    static const char *const places[][2] = {{"/usr/lib/debug/boot/vmlinux-", ""},
                                            {"/usr/lib/debug/lib/modules/", "/vmlinux"},
                                            {"/boot/vmlinux-", ""},
                                            {"/lib/modules/", "/build/vmlinux"}};
    const struct naming_options *options = &search->origin->options;
    const char *release = search->origin->features->os_release;
    if (options->vmlinux)
        try_file(search, "", options->vmlinux, GIVEN_BY_USER);
    for (size_t i = 0; release && search->id.size && i < COUNT_OF(places); i++) {
        AUTO_FREE char *path = text_format("%s%s%s", places[i][0], release, places[i][1]);
        try_file(search, options->search.symfs ?: "", path, AS_FOUND);
    }
}

static void find_file(struct search *search)
{
    const char *symfs = search->origin->options.search.symfs;
    if (*search->path != '/')
        return;
    if (symfs) {
        try_file(search, symfs, search->path, GIVEN_BY_USER);
        if (search->id.size)
            try_file(search, "", search->path, AS_FOUND);
        return;
    }
    try_file(search, "", search->path, AT_ITS_PATH);
    if (search->live || !origin_is_other_kernel(search->origin))
        try_process_view(search, search->live ? search->live->pid : search->object->pid);
}

/* Without the address that the kernel was loaded at, vmlinux says nothing about a recorded address. */
static void relocate_kernel(struct object *object)
{
    uint64_t linked;
    if (object->anchor_address && elf_symbol_value(binary_image(object->binary), object->anchor, &linked)) {
        object->relocation = object->anchor_address - linked;
        return;
    }
    binary_close(object->binary);
    object->binary = NULL;
}

static void find_by_build_id(struct search *search)
{
    struct bytes id = build_id_bytes(&search->id);
    if (!search->met_twin) {
        adopt(search, file_search_executable(&search->origin->options.search, id));
        return;
    }
    AUTO_FREE char *cached = file_search_cache_path(id, "/elf");
    if (cached)
        try_file(search, "", cached, IN_PERFS_CACHE);
}

static void find_binary(struct origin *origin, struct object *object, const struct live_mapping *live)
{
    AUTO_FREE char *path = path_on_disk(object);
    struct search search = {
        .origin = origin, .object = object, .live = live, .id = object->build_id, .path = path};
    if (!search.id.size && !object->superseded) {
        search.id = origin_listed_build_id(origin, object->path);
        search.id_is_listed = search.id.size && object->kind == OBJECT_FILE;
    }
    object->absence = object->outdated ? ABSENCE_FILE_DIFFERS : ABSENCE_FILE_MISSING;
    if (object->outdated)
        return;
    if ((object->binary = carried_file_open(origin->carried_files, object, path, &origin->options.search)))
        return;
    if (object->kind == OBJECT_FILE)
        find_file(&search);
    else if (object->kind == OBJECT_VDSO)
        find_vdso(&search);
    else if (object->kind == OBJECT_KERNEL)
        find_vmlinux(&search);
    if (!object->binary && search.id.size)
        find_by_build_id(&search);
    if (object->binary && object->kind == OBJECT_KERNEL)
        relocate_kernel(object);
}

struct binary *object_binary(struct origin *origin, struct object *object)
{
    if (once_begin(&object->opened)) {
        find_binary(origin, object, NULL);
        once_end(&object->opened);
    }
    return object->binary;
}

struct binary *location_binary(struct origin *origin, struct location location, uint64_t *address)
{
    enum object_kind kind = location.object->kind;
    if (kind != OBJECT_FILE && kind != OBJECT_VDSO && kind != OBJECT_KERNEL)
        return NULL;
    struct binary *binary = object_binary(origin, location.object);
    *address = location.offset - location.object->relocation;
    if (binary && kind != OBJECT_KERNEL &&
        !elf_image_address_of(binary_image(binary), location.offset, address))
        return NULL;
    return binary;
}

void object_open_live(struct origin *origin, struct object *object, int32_t pid, uint64_t start,
                      uint64_t size, uint64_t time)
{
    if (object->binary || (object->kind != OBJECT_FILE && object->kind != OBJECT_VDSO))
        return;
    find_binary(origin, object,
                &(struct live_mapping){.pid = pid, .start = start, .size = size, .time = time});
    object->opened.done = true;
}

bool object_was_overwritten(const struct object *object)
{
    const struct file_version *held = &object->held.version;
    struct stat now;
    return object->binary && held->inode && !object->held.is_copy && stat(object->path, &now) == 0 &&
           now.st_ino == held->inode && nanoseconds_of(now.st_mtim) != held->modified_at;
}

static uint64_t held_symbol_names(struct object *object)
{
    if (!object->held.symbol_names && object->binary)
        object->held.symbol_names = digest_symbol_names(binary_image(object->binary));
    return object->held.symbol_names;
}

bool objects_differ_in_names(struct object *a, struct object *b)
{
    return held_symbol_names(a) && names_differ(held_symbol_names(a), held_symbol_names(b));
}

static bool is_version(const struct file_version *version, const struct stat *status)
{
    struct file_version found = version_of(status);
    return memcmp(version, &found, sizeof found) == 0;
}

bool object_has_mapped_twin(struct origin *origin, struct object *object, int32_t pid, uint64_t time,
                            struct inode_identity *inode)
{
    AUTO_FREE char *root = origin->options.system->process_root(pid);
    AUTO_FREE char *inside = text_format("%s%s", root, object->path);
    struct stat status;
    bool is_running = stat(inside, &status) == 0;
    if (!is_running && stat(object->path, &status) != 0)
        return false;
    bool is_too_new = was_written_after(origin, &status, time);
    bool is_held = is_version(&object->held.version, &status);
    if ((is_held && !is_too_new) || is_version(&object->held.equivalent, &status))
        return false;
    struct elf_image *image = elf_image_open(is_running ? inside : object->path);
    bool has_id = image && elf_image_has_build_id(image, build_id_bytes(&object->build_id));
    uint64_t names = has_id ? digest_symbol_names(image) : 0;
    elf_image_close(image);
    if (!names || (!is_held && !names_differ(names, held_symbol_names(object)))) {
        object->held.equivalent = version_of(&status);
        return false;
    }
    /* If the path has been given another file since the mapping, no inode is known to be the right one. */
    *inode = (struct inode_identity){.major = major(status.st_dev),
                                     .minor = minor(status.st_dev),
                                     .number = is_too_new ? UINT64_MAX : status.st_ino};
    return true;
}

void object_close(struct object *object)
{
    binary_close(object->binary);
    object->binary = NULL;
    object->opened.done = false;
}

void object_release(struct object *object)
{
    held_symbol_names(object);
    object_close(object);
}
