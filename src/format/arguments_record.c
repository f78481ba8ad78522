#include "format/arguments_record.h"

#define MAGIC "PGARGV\0\0"
enum { MAGIC_SIZE = 8 };

void arguments_write(struct output *out, struct exec_arguments arguments)
{
    static const char ellipsis[] = "\0...";
    size_t kept = MIN(arguments.text.size, LONGEST_ARGUMENTS);
    size_t size = kept + (kept < arguments.text.size ? sizeof ellipsis : 0);
    output_bytes(out, MAGIC, MAGIC_SIZE);
    output_u64(out, arguments.time);
    output_u64(out, size);
    output_bytes(out, arguments.text.data, kept);
    output_bytes(out, ellipsis, size - kept);
    output_repeat(out, 0, round_up(size, sizeof(uint64_t)) - size);
}

struct exec_arguments arguments_parse(struct cursor *body)
{
    struct cursor rest = *body;
    struct bytes magic = cursor_bytes(&rest, MAGIC_SIZE);
    if (rest.failed || memcmp(magic.data, MAGIC, MAGIC_SIZE) != 0)
        return (struct exec_arguments){0};
    struct exec_arguments arguments = {.time = cursor_u64(&rest)};
    arguments.text = cursor_bytes(&rest, cursor_u64(&rest));
    if (!arguments.text.size || arguments.text.data[arguments.text.size - 1])
        return (struct exec_arguments){0};
    *body = rest;
    return arguments;
}
