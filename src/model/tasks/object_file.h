/*
 * Finds the exact file that was mapped. Names from any other version of it could be wrong, so if that file
 * cannot be found, its addresses get no names.
 */
#pragma once

#include "model/tasks/object.h"
#include "model/tasks/origin.h"

/* The object's binary, found and verified on first use; NULL with object->absence set. It is thread-safe. */
struct binary *object_binary(struct origin *origin, struct object *object);
/* The binary and the link-time address of a location; NULL if there is none. */
struct binary *location_binary(struct origin *origin, struct location location, uint64_t *address);

/*
 * Opens the file now, while the process that mapped it at `start` may still be running. It is not
 * thread-safe.
 */
void object_open_live(struct origin *origin, struct object *object, int32_t pid, uint64_t start,
                      uint64_t size, uint64_t time);
/* When the file with the object's inode was last changed, on the wall clock; 0 if it cannot be found. */
uint64_t object_change_time(const struct local_system *system, const struct object *object, int32_t pid);
/* The same, except that a new hard link does not count as a change. */
uint64_t object_write_time(const struct local_system *system, const struct object *object, int32_t pid);
/* Whether a file that we hold open has been overwritten in place since we opened it. */
bool object_was_overwritten(const struct object *object);
/*
 * GNU ld leaves symbol names out of the build id, so two builds can share an id and differ in a name. We call
 * them twins. Returns whether the process mapped a twin of the object's file at `time`. If so, it sets
 * `inode` to the twin's.
 */
bool object_has_mapped_twin(struct origin *origin, struct object *object, int32_t pid, uint64_t time,
                            struct inode_identity *inode);
/* Whether both objects have had a file with symbols, and their symbol names differ. */
bool objects_differ_in_names(struct object *a, struct object *b);
/* Closes the binary. The object can be opened again. */
void object_close(struct object *object);
/*
 * As object_close, but first remembers the symbol names, so that no twin is accepted when it is opened again.
 */
void object_release(struct object *object);
