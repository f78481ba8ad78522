#include "format/record.h"

/* clang-format off */
static const char *const type_names[RECORD_TYPE_LIMIT] = {
    [1] = "MMAP", "LOST", "COMM", "EXIT", "THROTTLE", "UNTHROTTLE", "FORK", "READ", "SAMPLE", "MMAP2", "AUX",
    "ITRACE_START", "LOST_SAMPLES", "SWITCH", "SWITCH_CPU_WIDE", "NAMESPACES", "KSYMBOL", "BPF_EVENT",
    "CGROUP", "TEXT_POKE", "AUX_OUTPUT_HW_ID", "CALLCHAIN_DEFERRED",
    [RECORD_ATTR] = "ATTR", "EVENT_TYPE", "TRACING_DATA", "BUILD_ID", "FINISHED_ROUND", "ID_INDEX",
    "AUXTRACE_INFO", "AUXTRACE", "AUXTRACE_ERROR", "THREAD_MAP", "CPU_MAP", "STAT_CONFIG", "STAT",
    "STAT_ROUND", "EVENT_UPDATE", "TIME_CONV", "FEATURE", "COMPRESSED", "FINISHED_INIT", "COMPRESSED2",
    "BPF_METADATA",
};
/* clang-format on */

const char *record_type_name(uint32_t type)
{
    return type < COUNT_OF(type_names) ? type_names[type] : NULL;
}

size_t record_begin(struct output *out, uint32_t type, uint16_t misc)
{
    size_t begin = out->size;
    output_bytes(out, &(struct perf_event_header){.type = type, .misc = misc}, RECORD_HEADER_SIZE);
    return begin;
}

void record_end(struct output *out, size_t begin)
{
    uint16_t size = (uint16_t)(out->size - begin);
    memcpy(out->data + begin + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void record_add_text(struct output *out, const char *text)
{
    size_t length = strlen(text);
    output_bytes(out, text, length);
    output_repeat(out, 0, round_up(length + 1, 8) - length);
}
