/*
 * Finds the static variable at an address of a process. It needs only the mappings of code, because a file's
 * data follows its code.
 */
#pragma once

#include "binary/binary.h"
#include "model/tasks/origin.h"
#include "model/tasks/tasks.h"

/* Returns NULL if there is none. Otherwise `*offset` is how far the address lies into it. */
const struct symbol *variable_at(struct origin *origin, const struct space *space, uint64_t address,
                                 uint64_t time, uint64_t *offset);
/* The only file whose static data can hold the address, or NULL. `*linked` is the link-time address there. */
struct binary *static_data_at(struct origin *origin, const struct space *space, uint64_t address,
                              uint64_t time, uint64_t *linked);
