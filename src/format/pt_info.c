#include "format/pt_info.h"

struct pt_info pt_info_read(struct cursor words)
{
    uint64_t values[sizeof(struct pt_info) / sizeof(uint64_t)];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = cursor_u64(&words);
    struct pt_info info;
    memcpy(&info, values, sizeof info);
    return info;
}

void pt_info_write(const struct pt_info *info, const char *filter, struct output *out)
{
    size_t begin = record_begin(out, RECORD_AUXTRACE_INFO, 0);
    output_u32(out, AUXTRACE_INTEL_PT);
    output_u32(out, 0);
    output_bytes(out, info, sizeof *info);
    output_u64(out, filter ? strlen(filter) : 0);
    if (filter)
        record_add_text(out, filter);
    record_end(out, begin);
}
