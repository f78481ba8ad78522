/*
 * Reads the function names of a stripped Go program. Go keeps them in .gopclntab for its own tracebacks, and
 * stripping leaves that section in place.
 */
#pragma once

#include "binary/elf_image.h"
#include "binary/symbols.h"

/* Adds nothing unless the file was built by Go 1.18 or later. The names point into the image. */
void go_symbols_add(const struct elf_image *image, symbol_table *table);
