#include "model/tasks/module_name.h"

#include "base/text.h"

char *module_name_of(const char *path)
{
    if (*path == '[')
        return text_copy(path);
    const char *base = text_base_name(path);
    char *name = text_format("[%.*s]", (int)strcspn(base, "."), base);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}
