/*
 * Finds the file that some code came from, after a program has moved that code. Some programs copy their code
 * to anonymous memory at the same address, to get it onto huge pages. The kernel then reports it as it does
 * JIT code. This module recognises such a mapping by its bytes, and puts the file's name back into the mmap
 * record.
 */
#pragma once

#include "binary/elf_image.h"
#include "format/side_band.h"
#include "kernel/proc.h"

/* Follows a process's mappings in address order. Zero it, and set `pid`. */
struct moved_code {
    int pid;
    struct loaded_file {
        char *path;
        struct inode_identity inode;
        uint64_t start; /* where its first byte is mapped */
        bool was_opened;
        struct elf_image *image;
    } latest, program; /* the last file whose start was seen, and the process's executable */
};

void moved_code_note_mapping(struct moved_code *search, const struct proc_mapping *mapping);
/*
 * Changes `record` if it maps anonymous code that is a copy from the latest file or from the program.
 * `record->text` is then valid until `search` is used again.
 */
void moved_code_identify(struct moved_code *search, struct side_band *record);
/* Notes the running process's mappings at lower addresses than `record`, then calls moved_code_identify. */
void moved_code_identify_now(struct moved_code *search, struct side_band *record);
void moved_code_free(struct moved_code *search);
