/*
 * The recorded machine: its tasks, and the objects that they and the kernel mapped. One thread applies
 * side-band records in time order. Between such batches, any thread may resolve and name addresses.
 */
#pragma once

#include "format/side_band.h"
#include "model/names/functions.h"
#include "model/names/kernel_symbols.h"
#include "model/names/stored_names.h"
#include "model/runtimes/runtime_functions.h"
#include "model/tasks/tasks.h"

struct machine {
    struct origin origin;
    struct tasks tasks;
    struct timeline kernel_space;
    struct object *kernel;
    struct object *nowhere;     /* stands for unmapped addresses */
    struct object *cut;         /* stands for the missing callers of a truncated stack */
    struct object *exited_jits; /* stands for the JIT objects that have been released */
    VECTOR(struct object *) objects;
    struct functions functions;
    struct kernel_symbols kernel_symbols;
    struct stored_names stored;
    struct runtime_functions runtime_functions;
    bool has_interpreted_frames; /* Some process has the mapping of an interpreter's functions. */
    const struct unwind_machine *unwind_machine; /* NULL if we cannot unwind this architecture */

    struct map object_by_key, object_by_path, object_by_image;
    struct map jit_by_path; /* the latest image that would write to a perf map or jitdump */
    uint32_t image_count;   /* how many images with anonymous memory we have recorded */
    struct strings strings;
    pthread_mutex_t strings_lock;
    pthread_t loader;
    atomic_bool wants_loader; /* Any of a recorder's workers may be the first to set it. */
    bool has_loader;
};

/* `features` and the texts in `options` must outlive the machine. */
struct machine *machine_new(const struct naming_options *options, const struct features *features);
void machine_free(struct machine *machine);

/* Applies an MMAP, MMAP2, COMM, FORK, EXIT or KSYMBOL record, and ignores other kinds. */
void machine_apply(struct machine *machine, const struct side_band *record);
/* What a process's MMAP or MMAP2 record maps. The mapping that announces a jitdump counts as JIT memory. */
enum object_kind mapping_kind(const struct side_band *record);
/* The object of such a record, which is added if it is new. */
struct object *machine_object_of(struct machine *machine, const struct side_band *record);
/* Interns a string in the machine. It is thread-safe. */
const char *machine_intern(struct machine *machine, const char *text);
/* Starts reading the kernel's symbols in the background. The kernel's mapping must have been applied. */
void machine_prefetch_kernel_symbols(struct machine *machine);
/* Sets each object's `in_use`: whether a remembered mapping refers to it. */
void machine_mark_objects_in_use(struct machine *machine);
/*
 * Only while we record: frees the objects that are not marked as in use. An object whose address is a key of
 * `remembered` is kept, and only its file is closed. This invalidates all functions and interned strings.
 */
void machine_release_unused(struct machine *machine, const struct map *remembered);
/* The JIT of the process's newest image, or NULL. */
struct jit *machine_jit_of(const struct machine *machine, int32_t pid);
/* Picks the unwinder for an architecture as uname names it. */
void machine_set_architecture(struct machine *machine, const char *name);
