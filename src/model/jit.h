/* The names of one process's JIT code, from its perf map, its jitdump, or the recording itself. */
#pragma once

#include "format/code_lists.h"
#include "model/object.h"
#include "model/origin.h"
#include "model/timeline.h"

struct jit {
    int32_t pid;
    const char *dump_path; /* from the mapping by which a runtime announces its jitdump; or NULL */
    const char *runtime;   /* the file that shows which runtime this is; or NULL */
    uint64_t process_start;
    /* Taken while the process lives, when recording: see jit_hold. */
    int tmp_directory, dump_descriptor;
    int32_t inner_pid;
    uid_t process_owner;
    bool held;

    /* Settled on first use. */
    struct once loaded;
    code_list entries;
    bool timed;           /* the entries' times are on the recording's clock */
    bool stored;          /* the entries came with the recording */
    enum absence absence; /* why there are no entries */
    struct timeline timeline;
    struct bytes map, dump;
};

struct jit *jit_new(int32_t pid, uint64_t process_start);
void jit_free(struct jit *jit);
/* Holds on to the process's files, which may be inside a container that ends with it. */
void jit_hold(const struct local_system *system, struct jit *jit);
bool jit_holds_files(const struct jit *jit);
void jit_let_go(struct jit *jit);
/* Forgets the entries if their files have grown. Not thread-safe. */
bool jit_refresh(struct jit *jit);

/* Reads and indexes the entries on first use. Any thread may ask. */
void jit_load(struct origin *origin, struct jit *jit);
/* The code at an address at a time; NULL, with the reason, if that is not known. */
const struct code_entry *jit_find(const struct jit *jit, uint64_t address, uint64_t time,
                                  enum absence *absence);
/* How to make the runtime that maps `file_name` write a map; NULL if it is no runtime that we know. */
const char *jit_runtime_advice(const char *file_name);
