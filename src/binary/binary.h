/*
 * One executable or library, and everything that can be learnt about it: symbols, lines and unwind rules.
 * Each part is read on first use, and any thread may ask. Addresses are link-time addresses. Results live as
 * long as the binary.
 */
#pragma once

#include "binary/debug_info.h"
#include "binary/file_search.h"
#include "binary/unwind_rule.h"

struct binary;
struct frame_layout;

/*
 * Takes ownership of `image`, the file at `path` below the directory `root`. `search` must outlive the
 * binary.
 */
struct binary *binary_open(struct elf_image *image, const char *root, const char *path,
                           const struct file_search *search);
void binary_close(struct binary *binary);
const struct elf_image *binary_image(const struct binary *binary);
/* Whether its DWARF is in the system's directory for debug files, where debug packages install it. */
bool binary_has_system_debug_file(struct binary *binary);
/* Its separate debug file, unless it has none or that is the system's. */
const struct elf_image *binary_own_debug_file(struct binary *binary);
/* Takes ownership of `debug`, for which the binary then does not search. Call it right after binary_open. */
void binary_adopt_debug_file(struct binary *binary, struct elf_image *debug);

/* The function at `address`. Its name is "" if only the unwind tables know of it. */
const struct symbol *binary_function_at(struct binary *binary, uint64_t address);
/*
 * Whether any symbol overlaps `extent`, a nameless function from binary_function_at. That happens in a PLT.
 */
bool binary_names_part_of(struct binary *binary, const struct symbol *extent);
const struct symbol *binary_variable_at(struct binary *binary, uint64_t address);
/* The slot of the global offset table at `address`, named after what it leads to. */
const struct symbol *binary_got_slot_at(struct binary *binary, uint64_t address);
/* The innermost inlined call at `address`, or NULL. */
const struct inlined_call *binary_inlined_at(struct binary *binary, uint64_t address);
/*
 * The same with the site of each call, for which all of the DWARF is opened. A DWARF package gives no sites.
 */
const struct inlined_call *binary_call_sites_at(struct binary *binary, uint64_t address);
bool binary_line_at(struct binary *binary, uint64_t address, struct source_line *line);
/* The DWARF with lines, types and locations; NULL if the file has none. */
struct debug_info *binary_full_debug_info(struct binary *binary);
/* Returns the rule for unwinding from `address`, allocated in `arena`; NULL if there is none. */
const struct unwind_rule *binary_unwind_rule(struct binary *binary, uint64_t address, struct arena *arena);
/* Works out the frame at `address` from the instructions. Returns false if they do not tell. */
bool binary_frame_layout(struct binary *binary, uint64_t address, struct frame_layout *layout);
/* Whether Go's own tables describe the code at `address`. */
bool binary_is_go_code(struct binary *binary, uint64_t address);
