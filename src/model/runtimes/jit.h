/*
 * The names of the JIT code of one process image, which lasts from a fork or exec to the next exec or the
 * exit. They come from the recording itself, from the runtime's files on disk (jit_files.h), or, while
 * we record, from what has been read of those files so far (live/runtimes/jit_watch.h).
 */
#pragma once

#include "model/names/stored_names.h"
#include "model/tasks/origin.h"
#include "model/tasks/timeline.h"

/* The two files in which a runtime may list its code. A jitdump is preferred, since it has times. */
enum jit_file { JIT_MAP, JIT_DUMP, JIT_FILE_KINDS };

/* Entries that were copied from one file while we record. */
struct jit_listing {
    code_list entries;
    struct arena names;
    size_t size;        /* the bytes that the entries and names take */
    struct map digests; /* the digests of the entries, once the file has been rewritten and may repeat them */
};

/* Another image whose runtime would write to the same path. */
struct jit_neighbours {
    struct jit *earlier, *later;
};

struct jit {
    int32_t pid;
    char path[32], name[24]; /* the path and name of its object */
    const char *dump_path;   /* the jitdump's path, which a runtime announces by mapping the file; or NULL */
    const char *runtime;     /* the file that shows which runtime this is; or NULL */

    /*
     * Times on the recording's clock. `born` is 0 if the image began before the recording, and `ended` is 0
     * while it runs.
     */
    uint64_t born, code_since, ended;
    bool ended_by_exec;
    uint64_t code_start, code_end; /* all its executable anonymous memory lies between these addresses */
    struct jit_neighbours neighbours[JIT_FILE_KINDS]; /* only when a recording is read */
    const struct stored_object *stored;               /* what the recording carries; or NULL */

    /*
     * A forked child shares its parent's object for the memory that it inherits, but lists what it compiles
     * there in a map of its own. Those entries join the parent's, so that a conflict shows as ambiguous.
     */
    struct jit *parent;
    uint64_t inherited_start, inherited_end; /* the bounds of the parent's code at the fork */
    VECTOR(const struct jit *) children;     /* only when a recording is read */
    unsigned followed_children;              /* only while we record: how many may still add entries */

    /* What the running process has shown: see jit_locate_files. */
    bool is_located;
    int32_t inner_pid; /* in its own pid namespace */
    uid_t process_owner;
    uint64_t forked_at; /* on the wall clock; only set if `born` is unknown */

    /* Only while we record. */
    struct jit_listing listings[JIT_FILE_KINDS];
    struct output packed;    /* the listing in compressed form, once it is complete */
    unsigned followed_files; /* how many of its files may still have entries that we have not read */
    bool is_contested; /* another process wrote to its file, and we cannot tell whose entries are whose */
    bool map_is_older; /* its perf map has not changed since we began to follow it */

    /* Set on first use: see jit_load. */
    struct once loaded;
    code_list entries;
    bool timed;           /* the entries' times are on the recording's clock */
    enum absence absence; /* why there are no entries */
    struct timeline timeline;
    struct bytes file;      /* the mapped file that holds the entries' names, if any */
    struct output unpacked; /* otherwise, the memory that holds them */
};

struct jit *jit_new(int32_t pid, uint64_t born);
void jit_free(struct jit *jit);
/* Notes that the image mapped executable memory. */
void jit_add_code(struct jit *jit, uint64_t start, uint64_t size, uint64_t time);
static inline bool jit_has_code(const struct jit *jit)
{
    return jit->code_end;
}
/* Whether `earlier` still ran when `later` first had code. */
bool jit_ran_together(const struct jit *earlier, const struct jit *later);
/* Whether an entry that was written for one image could cover code of the other. */
bool jit_code_overlaps(const struct jit *a, const struct jit *b);

/* Reads and indexes the entries on first use. It is thread-safe. */
void jit_load(struct origin *origin, struct jit *jit);
/* The code at an address at a time; NULL, with the reason, if that is not known. */
const struct code_entry *jit_find(const struct jit *jit, uint64_t address, uint64_t time,
                                  enum absence *absence);
/* The first flag makes node write a perf map, and the second gives interpreted functions entries in it. */
#define NODE_INTERPRETER_FLAG "--interpreted-frames-native-stack"
#define NODE_MAP_FLAGS "--perf-basic-prof-only-functions " NODE_INTERPRETER_FLAG
/* Whether a mapped file of this name holds node's runtime. */
bool jit_runtime_is_node(const char *file_name);
/* How to make the runtime that maps `file_name` write a map; NULL if it is no runtime that we know. */
const char *jit_runtime_advice(const char *file_name);

/*
 * The rest is for use while we record, by one thread at a time. After a function that unloads the entries,
 * every namer that has seen them must be reset.
 */

/*
 * Copies entries to a listing. With `may_repeat`, this call and all later ones skip the entries that the
 * listing already has.
 */
void jit_listing_add(struct jit_listing *listing, const code_list *entries, bool may_repeat);
/*
 * Gives the parent those of a child's entries that lie in inherited memory. The reader of a recording may
 * call it too.
 */
void jit_list_for_parent(const struct jit *child, const code_list *entries);
/* Fills an empty list with the entries read so far. Their names last as long as the JIT and `storage`. */
void jit_copy_entries(const struct jit *jit, code_list *entries, struct output *storage);
/* Unloads and loads the entries if more have been read since, and returns whether it did. */
bool jit_refresh(struct origin *origin, struct jit *jit);
/* The bytes that jit_pack would free. */
size_t jit_unpacked_size(const struct jit *jit);
/*
 * Compresses a complete listing and unloads the entries, unless a child may add to them. They can be loaded
 * again.
 */
void jit_pack(struct jit *jit);
bool jit_is_hotspot(const struct jit *jit);
