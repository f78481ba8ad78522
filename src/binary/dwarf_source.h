/*
 * Lets many threads use libdw on one file. libdw is not thread-safe, so each thread borrows a handle of its
 * own over the same bytes. Strings that a handle returns stay valid until the source is closed.
 */
#pragma once

#include "binary/elf_image.h"

#include <elfutils/libdw.h>

/* What the handles will be asked for. Only the sections that this needs are unpacked. */
enum dwarf_use { USE_EH_FRAME, USE_EH_FRAME_WITHOUT_INDEX, USE_DEBUG_FRAME, USE_INLINES, USE_EVERYTHING };

struct dwarf_source;

struct dwarf_handle {
    Dwarf *dwarf;   /* NULL for the uses of .eh_frame */
    Dwarf_CFI *cfi; /* only for those and USE_DEBUG_FRAME */
    Elf *elf;
    struct dwarf_handle *alternate, *next_idle;
    struct dwarf_source *source;
};

/* The images must outlive the source. `alternate` is the shared file that dwz made, or NULL. */
struct dwarf_source *dwarf_source_open(const struct elf_image *image, const struct elf_image *alternate,
                                       enum dwarf_use use);
void dwarf_source_close(struct dwarf_source *source);

NEVER_NULL struct dwarf_handle *dwarf_handle_borrow(struct dwarf_source *source);
void dwarf_handle_return(struct dwarf_handle **handle);
/* Returns a handle at the end of its scope. */
#define BORROWED CLEANUP(dwarf_handle_return)
