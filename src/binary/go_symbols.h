/* Go keeps a table of its functions for its own tracebacks, which stripping leaves in place. */
#pragma once

#include "binary/elf_image.h"
#include "binary/symbols.h"

/* Adds nothing unless the file was built by Go 1.18 or later. The names point into the image. */
void go_symbols_add(const struct elf_image *image, symbol_table *table);
