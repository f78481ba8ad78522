/* Finding the very file that was mapped. This is where "a name is right or it is absent" is decided. */
#pragma once

#include "model/object.h"
#include "model/origin.h"

/* The object's binary, found and verified on first use; NULL with object->absence set. Any thread may ask. */
struct binary *object_binary(struct origin *origin, struct object *object);
/* The binary and the link-time address of a location; NULL if there is none. */
struct binary *location_binary(struct origin *origin, struct location location, uint64_t *address);

/* Opens the file now, while the process that mapped it at `start` may still live. Not thread-safe. */
void object_open_live(struct origin *origin, struct object *object, int32_t pid, uint64_t start,
                      uint64_t size, uint64_t time);
/* When the file with the object's inode was last changed, on the wall clock; 0 if it cannot be found. */
uint64_t object_change_time(const struct local_system *system, const struct object *object, int32_t pid);
/* Whether a file that we hold open has been overwritten in place since. */
bool object_was_overwritten(const struct object *object);
/* Releases the binary; the object can be opened again. */
void object_close(struct object *object);
