#include "model/runtimes/python/python.h"

#include "base/text.h"
#include "model/runtimes/python/frames.h"

#include <ctype.h>

/* As in python3.12, libpython3.12.so.1.0 and Red Hat's platform-python3.6, but not python_module.so. */
static bool owns_file(const char *name)
{
    const char *rest = text_after(text_after(name, "lib") ?: text_after(name, "platform-") ?: name, "python");
    return rest && (!*rest || isdigit((unsigned char)*rest));
}

static bool is_library(const struct object *object)
{
    return object->interpreter && object->interpreter->runtime == &python_runtime;
}

/*
 * The main interpreter's GIL is a member of _PyRuntime. CPython's other locks are on the heap or the stack.
 */
static const struct interpreter interpreter = {.owns_file = owns_file,
                                               .examine = python_examine,
                                               .walk = python_walk,
                                               .lock_variable = "_PyRuntime",
                                               .lock_name = "GIL"};

const struct runtime python_runtime = {
    .name = "[python]", .is_library = is_library, .interpreter = &interpreter};
