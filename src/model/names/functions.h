/* The functions that a run has met, each stored once and numbered. Any thread may add one. */
#pragma once

#include "base/intern.h"
#include "model/tasks/object.h"

struct function {
    const char *name; /* "file+0xoffset" if it has none */
    const struct object *object;
    uint64_t start; /* tells functions of one name apart; 0 if inlined or JIT code */
    uint32_t id;
    uint8_t absence; /* why it has no name, or ABSENCE_NONE */
    bool inlined;
    bool is_root; /* threads begin here */
};

struct functions {
    pthread_mutex_t lock;
    struct map by_key;
    struct arena arena;
    VECTOR(const struct function *) by_id; /* read it only while nobody adds */
};

/* `model` gives all but the id and is_root; its name is copied. */
const struct function *functions_add(struct functions *functions, const struct function *model);
void functions_free(struct functions *functions);
