#include "analysis/locks/lock_kinds.h"

/*
 * Unoptimised Rust has up to this many frames between the system call and the function that shows the kind.
 */
enum { FRAMES_SEARCHED = 5 };

static enum lock_kind kind_of_function(const char *name)
{
    static const struct {
        const char *part;
        enum lock_kind kind;
    } signs[] = {{.part = "lll_lock_wait", .kind = LOCK_MUTEX},
                 {.part = "pthread_mutex_", .kind = LOCK_MUTEX},
                 {.part = "pthread_rwlock_", .kind = LOCK_GLIBC_RWLOCK},
                 {.part = "pthread_cond_", .kind = LOCK_NONE},
                 {.part = "pthread_barrier_", .kind = LOCK_NONE},
                 {.part = "_sem_wait", .kind = LOCK_NONE},
                 {.part = "lock_contended", .kind = LOCK_RUST_MUTEX},
                 {.part = "read_contended", .kind = LOCK_RUST_READING},
                 {.part = "write_contended", .kind = LOCK_RUST_WRITING},
                 {.part = "Condvar", .kind = LOCK_NONE},
                 {.part = "Parker", .kind = LOCK_NONE},
                 {.part = "__atomic_wait", .kind = LOCK_NONE},
                 {.part = "__atomic_futex", .kind = LOCK_NONE}};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(name, signs[i].part))
            return signs[i].kind;
    return LOCK_UNDECIDED;
}

enum lock_kind lock_kind_of_stack(struct namer *namer, const struct location *frames, size_t count)
{
    enum lock_kind kind = LOCK_UNDECIDED;
    for (size_t i = 0; i < MIN(count, FRAMES_SEARCHED) && !kind; i++) {
        const struct place *place = namer_place(namer, frames[i]);
        for (size_t inner = 0; inner < place->inlined_count; inner++)
            kind = kind ?: kind_of_function(place->inlined[inner]->name);
        kind = kind ?: kind_of_function(place->function->name);
    }
    return kind;
}

uint64_t lock_address_of(enum lock_kind kind, uint64_t futex, uint32_t value)
{
    /*
     * glibc waits on __wrphase_futex and __writers_futex, at the offsets 8 and 12, whose values are at
     * most 3. With a larger value it waits on __readers, at the start. Rust's writers wait on the second
     * word.
     */
    if (kind == LOCK_GLIBC_RWLOCK && value <= 3)
        return futex / 8 * 8 - 8;
    return kind == LOCK_RUST_WRITING ? futex - sizeof(uint32_t) : futex;
}

const char *lock_kind_name(enum lock_kind kind)
{
    return kind <= LOCK_RUST_MUTEX ? "mutex" : "rwlock";
}
