#include "model/names/functions.h"

#include "base/text.h"

/* No name below is this long, so most names need no search. */
enum { ROOT_NAME_LIMIT = 24 };

bool function_name_is_root(const char *name)
{
    static const char *const roots[] = {
        "_start",
        "main",
        "__libc_start_main",
        "__libc_start_main_impl",
        "__libc_start_call_main",
        "start_thread",
        "clone",
        "__clone",
        "clone3",
        "__clone3",
        "__GI___clone3",
        "__GI___clone",
        "thread_start",
        "runtime.goexit",
        "runtime.goexit.abi0",
        "runtime.mstart",
        "runtime.mstart.abi0",
        "runtime.mcall",
        "runtime.morestack",
        "runtime.morestack.abi0",
        "runtime.rt0_go",
        "runtime.rt0_go.abi0",
        "_dl_start",
        "_dl_start_user",
        "__start_context",
        "ret_from_fork",
        "ret_from_fork_asm",
    };
    return TEXT_INDEX(name, roots) >= 0;
}

const char *function_path(const struct function *function)
{
    return function->script ?: function->object->path;
}

const char *script_short_name(const char *path)
{
    /* Every package has an __init__.py, so that keeps the name of its directory. */
    const char *name = text_base_name(path);
    if (name == path || !text_equal(name, "__init__.py"))
        return name;
    const char *slash = memrchr(path, '/', (size_t)(name - 1 - path));
    return slash ? slash + 1 : path;
}

const char *function_file_name(const struct function *function)
{
    return function->script ? script_short_name(function->script) : function->object->name;
}

static uint64_t identity_of(uint64_t name_hash, const char *path, uint64_t start)
{
    return hash_pair(name_hash + start, digest_of(path, strlen(path)).low);
}

uint64_t function_identity(const char *name, const char *path, uint64_t start)
{
    return identity_of(digest_of(name, strlen(name)).low, path, start);
}

const struct function *functions_find(const struct functions *functions, uint64_t identity)
{
    vector_each(function, &functions->by_id)
        if ((*function)->identity == identity && !(*function)->inlined)
            return *function;
    return NULL;
}

const struct function *functions_add(struct functions *functions, const struct function *model)
{
    size_t length = strlen(model->name);
    struct digest key = digest_of(model->name, length);
    uint64_t name_hash = key.low;
    key.low ^= hash_pair((uintptr_t)model->object->path, model->start);
    key.high += (uint64_t)model->absence << 1 | model->inlined;
    key.high += model->file ? hash_pair((uintptr_t)model->file, model->line) : 0;
    LOCKED(&functions->lock);
    struct map_entry *entry = map_put(&functions->by_key, key.low, key.high);
    if (!entry->pointer) {
        struct function *function = entry->pointer = arena_copy(&functions->arena, model, sizeof *model);
        function->name = arena_text(&functions->arena, model->name, length);
        function->hash = name_hash;
        function->identity = identity_of(name_hash, function_path(model), model->start);
        function->id = (uint32_t)functions->by_id.count;
        function->is_root = !model->script && length < ROOT_NAME_LIMIT && function_name_is_root(model->name);
        vector_push(&functions->by_id, function);
    }
    return entry->pointer;
}

void functions_free(struct functions *functions)
{
    map_free(&functions->by_key);
    arena_free(&functions->arena);
    vector_free(&functions->by_id);
}
