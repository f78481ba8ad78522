#include "live/runtimes/moved_code.h"

#include "base/text.h"
#include "kernel/name_sources.h"
#include "model/tasks/machine.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* This many bytes are compared at each end of the code. The value was chosen by judgement. */
enum { COMPARED_BYTES = 256 };

static void loaded_file_free(struct loaded_file *file)
{
    free(file->path);
    elf_image_close(file->image);
    *file = (struct loaded_file){0};
}

void moved_code_free(struct moved_code *search)
{
    loaded_file_free(&search->latest);
    loaded_file_free(&search->program);
}

void moved_code_note_mapping(struct moved_code *search, const struct proc_mapping *mapping)
{
    if (!mapping->inode || mapping->offset || mapping->flags != MAP_PRIVATE)
        return;
    loaded_file_free(&search->latest);
    search->latest = (struct loaded_file){
        .path = text_copy(mapping->path),
        .inode = {.major = mapping->major, .minor = mapping->minor, .number = mapping->inode},
        .start = mapping->start};
}

static void open_latest(struct moved_code *search)
{
    AUTO_FREE char *root = process_root_path(search->pid);
    AUTO_FREE char *path = text_format("%s%s", root, search->latest.path);
    search->latest.image = elf_image_open(path);
    search->latest.was_opened = true;
}

/*
 * Opens the executable. Its first mapping may have been moved too, but the file gives the addresses of a
 * program that is not position-independent.
 */
static void open_program(struct moved_code *search)
{
    AUTO_FREE char *link = process_executable_path(search->pid);
    struct loaded_file *program = &search->program;
    struct stat status;
    program->was_opened = true;
    if (stat(link, &status) != 0 || !(program->path = realpath(link, NULL)))
        return;
    program->inode = (struct inode_identity){
        .major = major(status.st_dev), .minor = minor(status.st_dev), .number = status.st_ino};
    program->image = elf_image_open(link);
}

static bool memory_equals(int pid, uint64_t address, const uint8_t *bytes, size_t size)
{
    uint8_t memory[COMPARED_BYTES];
    return process_read_memory(pid, address, memory, size) == (ssize_t)size &&
           memcmp(memory, bytes, size) == 0;
}

static bool identify_from(int pid, const struct loaded_file *file, struct side_band *record)
{
    const struct elf_image *image = file->image;
    struct mmap_record *mmap = &record->mmap;
    if (!image || !image->segments.count || (image->header.e_type != ET_EXEC && !file->start))
        return false;
    const GElf_Phdr *first = image->segments.items;
    uint64_t bias = image->header.e_type == ET_EXEC ? 0 : file->start - (first->p_vaddr - first->p_offset);
    uint64_t page_size = (uint64_t)getpagesize();
    vector_each(segment, &image->segments) {
        uint64_t start = MAX(mmap->start, segment->p_vaddr + bias);
        uint64_t end = MIN(mmap->start + mmap->size, segment->p_vaddr + bias + segment->p_filesz);
        struct bytes code = elf_image_bytes_at(image, start - bias);
        if (!(segment->p_flags & PF_X) || start >= end || code.size < end - start)
            continue;
        size_t size = MIN(end - start, COMPARED_BYTES);
        if (!memory_equals(pid, start, code.data, size) ||
            !memory_equals(pid, end - size, code.data + (end - start - size), size))
            return false;
        mmap->start = start / page_size * page_size;
        mmap->size = round_up(end, page_size) - mmap->start;
        mmap->offset = mmap->start - bias - segment->p_vaddr + segment->p_offset;
        mmap->inode = file->inode;
        mmap->flags = MAP_PRIVATE;
        record->text = file->path;
        return true;
    }
    return false;
}

void moved_code_identify(struct moved_code *search, struct side_band *record)
{
    if (!(record->mmap.protection & PROT_EXEC) || mapping_kind(record) != OBJECT_ANONYMOUS)
        return;
    if (search->latest.path && !search->latest.was_opened)
        open_latest(search);
    if (identify_from(search->pid, &search->latest, record))
        return;
    if (!search->program.was_opened)
        open_program(search);
    identify_from(search->pid, &search->program, record);
}

struct bounded_search {
    struct moved_code *search;
    uint64_t end;
};

static void note_if_below(void *context, const struct proc_mapping *mapping)
{
    const struct bounded_search *bounded = context;
    if (mapping->start < bounded->end)
        moved_code_note_mapping(bounded->search, mapping);
}

void moved_code_identify_now(struct moved_code *search, struct side_band *record)
{
    proc_visit_mappings(search->pid, note_if_below,
                        &(struct bounded_search){.search = search, .end = record->mmap.start});
    moved_code_identify(search, record);
}
