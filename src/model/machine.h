/*
 * The recorded machine: its tasks, and the objects that they and the kernel mapped. One thread applies
 * side-band records in time order. Between such batches, any thread may resolve and name addresses.
 */
#pragma once

#include "format/side_band.h"
#include "model/functions.h"
#include "model/kernel_symbols.h"
#include "model/stored_names.h"
#include "model/tasks.h"

struct machine {
    struct origin origin;
    struct tasks tasks;
    struct timeline kernel_space;
    struct object *kernel, *nowhere, *cut;
    VECTOR(struct object *) objects;
    struct functions functions;
    struct kernel_symbols kernel_symbols;
    struct stored_names stored;
    const struct unwind_machine *unwind_machine; /* NULL if we cannot unwind this architecture */

    struct map object_by_key, object_by_path;
    struct strings strings;
    pthread_mutex_t strings_lock;
    pthread_t loader;
    bool has_loader;
};

/* `features` and the texts in `options` must outlive the machine. */
struct machine *machine_new(const struct naming_options *options, const struct features *features);
void machine_free(struct machine *machine);

/* Takes MMAP, MMAP2, COMM, FORK, EXIT and KSYMBOL records, and ignores the rest. */
void machine_apply(struct machine *machine, const struct side_band *record);
/*
 * For a recorder, before it applies a MMAP2 record: opens the file at once, and completes the record's
 * identity so that it tells this version of the file from all others.
 */
void machine_capture(struct machine *machine, struct side_band *record);
/* A copy that lives as long as the machine, and is the same for equal texts. Any thread may ask. */
const char *machine_intern(struct machine *machine, const char *text);
/* Starts reading the kernel's symbols in the background. The kernel's mapping must have been applied. */
void machine_prefetch_kernel_symbols(struct machine *machine);
/* Sets each object's `in_use`: whether a remembered mapping refers to it. */
void machine_mark_objects_in_use(struct machine *machine);
bool object_holds_files(const struct object *object);
/* Lets go of the files of objects that are not marked as in use, and returns how many had any. */
size_t machine_close_unused(struct machine *machine);
/* Picks the unwinder for an architecture as uname names it. */
void machine_set_architecture(struct machine *machine, const char *name);
