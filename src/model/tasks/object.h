/*
 * An object is something that addresses point into: one version of one file, the kernel, a module, or a
 * process's JIT code. All processes that map it share one object.
 */
#pragma once

#include "base/workers.h"
#include "binary/binary.h"
#include "format/identity.h"

/* Stored in recordings: do not renumber. */
enum object_kind {
    OBJECT_NOWHERE = 0, /* addresses that no mapping covers */
    OBJECT_FILE = 1,
    OBJECT_VDSO = 2,
    OBJECT_ANONYMOUS = 3,
    OBJECT_KERNEL = 4,
    OBJECT_MODULE = 5,
    OBJECT_KERNEL_CODE = 6, /* a BPF program or trampoline, which its record names */
    OBJECT_CUT = 7,         /* the made-up mapping that marks the end of a truncated stack */
    OBJECT_SHARED = 8,      /* data that is mapped shared: one object for all its processes */
    OBJECT_RUNTIME = 9,     /* the made-up mapping that holds a language runtime's functions */
};

/* Why an address has no name. Stored in recordings: do not renumber. */
enum absence {
    ABSENCE_NONE = 0,
    ABSENCE_UNMAPPED = 1,
    ABSENCE_FILE_MISSING = 2,
    ABSENCE_FILE_DIFFERS = 3,
    ABSENCE_NO_SYMBOL = 4,
    ABSENCE_OTHER_KERNEL = 5,
    ABSENCE_KERNEL_HIDDEN = 6,
    ABSENCE_NO_JIT_MAP = 7,
    ABSENCE_JIT_UNLISTED = 8,
    ABSENCE_JIT_AMBIGUOUS = 9,
    ABSENCE_JIT_UNTRUSTED = 10,
    ABSENCE_JIT_UNREADABLE = 11,
    ABSENCE_KALLSYMS_UNREADABLE = 12,
    ABSENCE_JIT_SHARED = 13,
    ABSENCE_NOT_CAPTURED = 14,
    ABSENCE_RUNTIME_UNLISTED = 15,
    ABSENCE_COUNT
};

#define CUT_NAME "[cut]"
#define KERNEL_NAME "[kernel.kallsyms]"
#define UNKNOWN_NAME "[unknown]"
#define JIT_NAME_FORMAT "[JIT] tid %d"

/* Identifies a file and the time of its last change. A zeroed struct stands for no file. */
struct file_version {
    uint64_t device, inode, modified_at;
};
_Static_assert(sizeof(struct file_version) == 3 * sizeof(uint64_t),
               "it is compared as bytes: allow no padding");

/* What the recorder knows of the file that it opened for an object. */
struct held_file {
    struct file_version version;
    bool is_copy;                   /* We made a copy, which later changes to the file do not affect. */
    uint64_t symbol_names;          /* a digest of its symbol names, computed when first needed; or 0 */
    struct file_version equivalent; /* another file that was found to have the same names */
};

struct object {
    enum object_kind kind;
    const char *path, *name; /* interned; the name is the short form that tables show */
    struct build_id build_id;
    struct inode_identity inode;
    int32_t pid;                  /* the first process that mapped it */
    uint64_t start, size;         /* where it was first mapped */
    const char *anchor;           /* for the kernel, the name of a symbol such as _text */
    uint64_t anchor_address;      /* the recorded address of that symbol; 0 if it was hidden */
    bool superseded;              /* another file was mapped from the same path later */
    bool outdated;                /* the file was written to after these mappings, while the recording ran */
    struct object *outdated_twin; /* the copy of this object that has `outdated` set, or NULL */
    uint64_t changed_at;          /* when the file with this inode last changed, on the wall clock; or 0 */
    const struct stored_object *stored;
    /* The build id that the recorder read from a file whose mapping record gave only an inode. */
    struct build_id known_build_id;
    bool is_runtime;     /* It is the runtime of a language that compiles just in time. */
    bool is_interpreter; /* To judge by its name, this file holds nothing but an interpreter. */
    bool is_interpreted; /* It is the OBJECT_RUNTIME of an interpreter. */
    bool was_examined;   /* The recorder has looked for an interpreter in this file. */
    const struct interpreter_build *interpreter; /* the one that it found, or NULL */
    bool in_use;                                 /* set by machine_mark_objects_in_use */

    /* These are set on first use: see object_binary. */
    struct once opened;
    struct binary *binary;
    enum absence absence;  /* why there is no binary */
    bool unverified;       /* nothing proves that the binary is the one that was mapped */
    struct held_file held; /* only while we record */
    uint64_t relocation;   /* for the kernel, its recorded addresses minus those in vmlinux */
    struct jit *jit;       /* for OBJECT_ANONYMOUS */
};

/*
 * A place in the code, independent of the process that ran it. The offset is into the file, or is an address
 * if there is no file.
 */
struct location {
    struct object *object;
    uint64_t offset;
};
_Static_assert(sizeof(struct location) == sizeof(void *) + sizeof(uint64_t),
               "it is compared as bytes: allow no padding");

static inline bool object_is_kernel(const struct object *object)
{
    return object->kind == OBJECT_KERNEL || object->kind == OBJECT_MODULE ||
           object->kind == OBJECT_KERNEL_CODE;
}

static inline struct bytes build_id_bytes(const struct build_id *id)
{
    return (struct bytes){.data = id->bytes, .size = id->size};
}
