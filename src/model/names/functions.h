/*
 * The table of all functions that have been named so far. Each is stored once and has a number. Any thread
 * may add one.
 */
#pragma once

#include "base/intern.h"
#include "model/tasks/object.h"

struct function {
    const char *name; /* "file+0xoffset" if it has none */
    const struct object *object;
    const char *script; /* For an interpreted function, the path of its source; otherwise NULL. */
    uint64_t start;     /* distinguishes functions of the same name; 0 for inlined or JIT code */
    uint64_t hash;      /* the hash of the name */
    uint64_t identity;  /* see function_identity */
    /* Only namer_place_with_lines sets these. It makes a separate entry for each line of a function. */
    const char *file; /* interned */
    uint32_t line;
    uint32_t id;
    uint8_t absence; /* why it has no name, or ABSENCE_NONE */
    bool inlined;
    bool is_root; /* Threads begin in it, so a stack that reaches it is complete. */
};

/* The path and the short name of the file that views show for a function. */
const char *function_path(const struct function *function);
const char *function_file_name(const struct function *function);
/* The short name of a file that may be a script. */
const char *script_short_name(const char *path);

struct functions {
    pthread_mutex_t lock;
    struct map by_key;
    struct arena arena;
    VECTOR(const struct function *) by_id; /* read it only while nobody adds */
};

/*
 * A hash that stands for a function. Unlike its address and its id, it stays valid when the table is freed.
 */
uint64_t function_identity(const char *name, const char *path, uint64_t start);
/* The out-of-line function with this identity, or NULL. No other thread may add one meanwhile. */
const struct function *functions_find(const struct functions *functions, uint64_t identity);
/* Whether threads begin in a function of this name. */
bool function_name_is_root(const char *name);
/* `model` supplies every member except the hashes, the id and is_root. Its name is copied. */
const struct function *functions_add(struct functions *functions, const struct function *model);
void functions_free(struct functions *functions);
