/*
 * The copies of executable files that a recording carries (BLOCK_FILES; see docs/formats.md), so that its
 * code and types can still be read after a rebuild. A copy has a file's code, symbols and debug information,
 * but not its data.
 */
#pragma once

#include "base/output.h"
#include "model/tasks/object.h"

/* The bytes that carried_file_write would append, give or take a few. */
uint64_t carried_file_size(struct binary *binary);
/* Appends an object's open binary to the block. */
void carried_file_write(struct output *block, const struct object *object);
/* Opens the block's copy of the object's file. Returns NULL if it has none, or a damaged one. */
struct binary *carried_file_open(struct cursor block, const struct object *object, const char *path,
                                 const struct file_search *search);
