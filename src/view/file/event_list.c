#include "view/file/event_list.h"

#include "base/text.h"
#include "view/file/record_text.h"

#include <inttypes.h>

struct attribute {
    const char *name;
    uint64_t value;
    bool is_hexadecimal;
    const char *const *bit_names; /* If not NULL, the value is shown as the names of its bits. */
    size_t bit_count;
};

#define DECIMAL(member)                                                                                      \
    {                                                                                                        \
        .name = #member, .value = (uint64_t)attr->member                                                     \
    }
#define HEXADECIMAL(member)                                                                                  \
    {                                                                                                        \
        .name = #member, .value = attr->member, .is_hexadecimal = true                                       \
    }
#define BITS(member, names)                                                                                  \
    {                                                                                                        \
        .name = #member, .value = attr->member, .bit_names = (names), .bit_count = COUNT_OF(names)           \
    }

void attr_describe(const struct perf_event_attr *attr, const char *separator, struct output *out)
{
    static const char *const sample_bits[] = {"IP",
                                              "TID",
                                              "TIME",
                                              "ADDR",
                                              "READ",
                                              "CALLCHAIN",
                                              "ID",
                                              "CPU",
                                              "PERIOD",
                                              "STREAM_ID",
                                              "RAW",
                                              "BRANCH_STACK",
                                              "REGS_USER",
                                              "STACK_USER",
                                              "WEIGHT",
                                              "DATA_SRC",
                                              "IDENTIFIER",
                                              "TRANSACTION",
                                              "REGS_INTR",
                                              "PHYS_ADDR",
                                              "AUX",
                                              "CGROUP",
                                              "DATA_PAGE_SIZE",
                                              "CODE_PAGE_SIZE",
                                              "WEIGHT_STRUCT"};
    static const char *const read_bits[] = {"TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", "ID", "GROUP",
                                            "LOST"};
    const struct attribute attributes[] = {
        DECIMAL(size),
        HEXADECIMAL(config),
        {.name = "{ sample_period, sample_freq }", .value = attr->sample_period},
        BITS(sample_type, sample_bits),
        BITS(read_format, read_bits),
        DECIMAL(disabled),
        DECIMAL(inherit),
        DECIMAL(pinned),
        DECIMAL(exclusive),
        DECIMAL(exclude_user),
        DECIMAL(exclude_kernel),
        DECIMAL(exclude_hv),
        DECIMAL(exclude_idle),
        DECIMAL(mmap),
        DECIMAL(comm),
        DECIMAL(freq),
        DECIMAL(inherit_stat),
        DECIMAL(enable_on_exec),
        DECIMAL(task),
        DECIMAL(watermark),
        DECIMAL(precise_ip),
        DECIMAL(mmap_data),
        DECIMAL(sample_id_all),
        DECIMAL(exclude_host),
        DECIMAL(exclude_guest),
        DECIMAL(exclude_callchain_kernel),
        DECIMAL(exclude_callchain_user),
        DECIMAL(mmap2),
        DECIMAL(comm_exec),
        DECIMAL(use_clockid),
        DECIMAL(context_switch),
        DECIMAL(write_backward),
        DECIMAL(namespaces),
        DECIMAL(ksymbol),
        DECIMAL(bpf_event),
        HEXADECIMAL(branch_sample_type),
        HEXADECIMAL(sample_regs_user),
        DECIMAL(sample_stack_user),
        DECIMAL(clockid),
        HEXADECIMAL(sample_regs_intr),
        DECIMAL(sample_max_stack),
    };
    output_format(out, "type%s%u", separator, attr->type);
    for (const struct attribute *each = attributes; each < attributes + COUNT_OF(attributes); each++) {
        if (!each->value)
            continue;
        output_format(out, ", %s%s", each->name, separator);
        if (each->bit_names)
            record_text_bits(each->value, each->bit_names, each->bit_count, "|", out);
        else
            output_format(out, each->is_hexadecimal ? "%#" PRIx64 : "%" PRIu64, each->value);
    }
}

/* The members of a group follow their leader. Returns the index after the last. */
static size_t end_of_group(const struct events *events, size_t leader)
{
    size_t end = leader + 1;
    while (end < events->list.count && events->list.items[end]->leader == leader)
        end++;
    return end;
}

void event_list_print(const struct events *events, struct event_list_options options, struct output *out)
{
    for (size_t first = 0, end; first < events->list.count; first = end) {
        const struct perf_event_attr *attr = &events->list.items[first]->attr;
        end = options.groups ? end_of_group(events, first) : first + 1;
        bool is_group = end - first > 1;
        output_text(out, is_group ? "{" : "");
        for (size_t i = first; i < end; i++) {
            output_text(out, i > first ? "," : "");
            output_printable(out, events->list.items[i]->name);
        }
        output_text(out, is_group ? "}" : "");
        if (options.attributes) {
            output_text(out, ": ");
            attr_describe(attr, ": ", out);
        } else if (options.rates) {
            output_format(out, ": sample_%s=%llu", attr->freq ? "freq" : "period", attr->sample_period);
        }
        output_char(out, '\n');
    }
}
