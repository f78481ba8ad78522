/*
 * Writes declarations from DWARF as the program's source has them, with their qualifiers and typedef names.
 */
#pragma once

#include "base/output.h"
#include "binary/types/types.h"

enum language { LANGUAGE_UNKNOWN, LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_RUST, LANGUAGE_GO };

/* The language of the compilation unit that holds `entry`. */
enum language declaration_language(Dwarf_Die *entry);
/*
 * Appends a declaration of `name` with the type of `entry`, which is a member, a variable or an array:
 * "volatile long *name[4]". For Rust and Go, it appends the type alone.
 */
void declaration_write(Dwarf_Die *entry, const char *name, struct output *out);
/* The same for a type, whose qualifiers are no longer known. */
void declaration_write_type(struct type *type, const char *name, struct output *out);
/* Returns "struct", "class", "union" or "enum". */
const char *declaration_keyword(Dwarf_Die *type);
/* Appends "file.c:12". Returns false if DWARF does not say where the entry was declared. */
bool declaration_write_place(Dwarf_Die *entry, struct output *out);
/* Whether a variable was declared `static`. */
bool declaration_is_static(Dwarf_Die *variable);
