#include "model/tasks/capture.h"

#include "model/tasks/object_file.h"

#include <sys/mman.h>

static void open_now(struct machine *machine, struct object *object, const struct side_band *record)
{
    object_open_live(&machine->origin, object, record->pid, record->mmap.start, record->mmap.size,
                     record->time);
}

/* Without a build id, each version of a file that is overwritten in place gets a generation of its own. */
static struct object *current_version(struct machine *machine, struct side_band *record)
{
    struct object *object = machine_object_of(machine, record);
    if (!object->inode.number)
        return object;
    uint64_t changed_at = object_change_time(machine->origin.options.system, object, record->pid);
    while (changed_at && object->changed_at && object->changed_at != changed_at) {
        record->mmap.inode.generation += 1ULL << 32;
        object = machine_object_of(machine, record);
    }
    object->changed_at = changed_at ?: object->changed_at;
    return object;
}

static void identify_by_build_id(struct side_band *record, struct build_id id)
{
    record->mmap.build_id = id;
    record->mmap.inode = (struct inode_identity){0};
}

/*
 * A build id also identifies the file on other machines, so it replaces the inode. It does not if another
 * build has the same id and other symbol names: see object_has_mapped_twin.
 */
static void look_for_build_id(struct machine *machine, struct object *object, const struct side_band *record)
{
    struct side_band identified = *record;
    open_now(machine, object, record);
    if (!object->binary)
        return;
    identify_by_build_id(&identified, build_id_of(binary_image(object->binary)->build_id));
    if (identified.mmap.build_id.size &&
        !objects_differ_in_names(machine_object_of(machine, &identified), object))
        object->known_build_id = identified.mmap.build_id;
}

static void capture_by_inode(struct machine *machine, struct side_band *record)
{
    struct object *object = current_version(machine, record);
    if (!object->known_build_id.size)
        look_for_build_id(machine, object, record);
    if (!object->known_build_id.size)
        return;
    identify_by_build_id(record, object->known_build_id);
    struct object *identified = machine_object_of(machine, record);
    if (!identified->binary && object->binary) {
        SWAP(identified->binary, object->binary);
        identified->held = object->held;
        identified->opened.done = true;
    }
    object_close(object);
    open_now(machine, identified, record);
}

/* A 32-bit process has another vDSO than ours. It is in no file, so it is copied from the process. */
static void capture_32_bit_vdso(struct machine *machine, struct side_band *record)
{
    enum { LARGEST_VDSO = 1 << 20 }; /* A real vDSO has only a few pages. */
    size_t size = MIN(record->mmap.size, LARGEST_VDSO);
    AUTO_FREE uint8_t *bytes = memory_new(size + 1, 1);
    ssize_t count =
        machine->origin.options.system->read_process_memory(record->pid, record->mmap.start, bytes, size);
    struct elf_image *image =
        count > 0 ? elf_image_copy((struct bytes){.data = bytes, .size = (size_t)count}) : NULL;
    if (!image || !image->build_id.size)
        return elf_image_close(image);
    identify_by_build_id(record, build_id_of(image->build_id));
    struct object *object = machine_object_of(machine, record);
    if (object->binary)
        return elf_image_close(image);
    object->binary = binary_open(image, "", object->path, &machine->origin.options.search);
    object->opened.done = true;
}

void machine_capture(struct machine *machine, struct side_band *record)
{
    struct mmap_record *mmap = &record->mmap;
    enum object_kind kind = mapping_kind(record);
    if (kind == OBJECT_ANONYMOUS) {
        mmap->inode.generation = machine_object_of(machine, record)->inode.generation;
        return;
    }
    if ((kind != OBJECT_FILE && kind != OBJECT_VDSO) || !(mmap->protection & PROT_EXEC))
        return;
    if (kind == OBJECT_VDSO && mmap->start <= UINT32_MAX)
        return capture_32_bit_vdso(machine, record);
    if (mmap->build_id.size) {
        struct object *object = machine_object_of(machine, record);
        open_now(machine, object, record);
        if (kind != OBJECT_FILE ||
            !object_has_mapped_twin(&machine->origin, object, record->pid, record->time, &mmap->inode))
            return;
        mmap->build_id = (struct build_id){0};
        record->misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
    }
    capture_by_inode(machine, record);
}
