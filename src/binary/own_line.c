#include "binary/own_line.h"

#include "base/text.h"

static bool is_system_file(const char *path)
{
    return text_after(path, "/usr/include/") || text_after(path, "/rustc/") || strstr(path, "/include/c++/");
}

bool binary_own_line_at(struct binary *binary, uint64_t address, struct source_line *line)
{
    if (!binary_line_at(binary, address, line))
        return false;
    if (!is_system_file(line->file))
        return true;
    const struct inlined_call *call = binary_call_sites_at(binary, address);
    while (call && (!call->site.file || is_system_file(call->site.file)))
        call = call->caller;
    if (call)
        *line = call->site;
    return true;
}
