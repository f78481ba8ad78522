#include "format/sample.h"

#include <stdio.h>

void sample_reset(struct sample *sample, const struct event *event)
{
    *sample = (struct sample){
        .event = event,
        .pid = NO_TASK,
        .tid = NO_TASK,
        .cpu = NO_CPU,
        .period = event->attr.freq || !event->attr.sample_period ? 1 : event->attr.sample_period,
    };
}

struct counter_values counter_values_read(struct cursor *cursor, uint64_t read_format)
{
    struct counter_values values = {.format = read_format, .count = 1};
    uint32_t times = (uint32_t)__builtin_popcountll(
        read_format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    values.stride = 1 + (uint32_t)__builtin_popcountll(read_format & (PERF_FORMAT_ID | READ_FORMAT_LOST));
    /* A group has count, times, then (value, id, lost) each; a lone event has value, times, id, lost. */
    struct cursor head = *cursor;
    uint64_t count = cursor_u64(&head);
    values.enabled = read_format & PERF_FORMAT_TOTAL_TIME_ENABLED ? cursor_u64(&head) : 0;
    values.running = read_format & PERF_FORMAT_TOTAL_TIME_RUNNING ? cursor_u64(&head) : 0;
    if (read_format & PERF_FORMAT_GROUP) {
        *cursor = head;
        values.count = (uint32_t)cursor_bound(cursor, count, values.stride * sizeof(uint64_t));
    } else {
        values.stride += times;
    }
    values.words = cursor_words(cursor, (uint64_t)values.count * values.stride);
    if (cursor->failed)
        values.count = 0;
    return values;
}

uint64_t counter_value(const struct counter_values *values, size_t index)
{
    return words_at(values->words, index * values->stride);
}

uint64_t counter_id(const struct counter_values *values, size_t index)
{
    size_t from_end = values->format & READ_FORMAT_LOST ? 2 : 1;
    return values->format & PERF_FORMAT_ID ? words_at(values->words, (index + 1) * values->stride - from_end)
                                           : 0;
}

static struct sample_registers read_registers(struct cursor *cursor, uint64_t mask)
{
    struct sample_registers registers = {.abi = cursor_u64(cursor)};
    if (registers.abi != PERF_SAMPLE_REGS_ABI_NONE) {
        registers.mask = mask;
        registers.values = cursor_words(cursor, (uint64_t)__builtin_popcountll(mask));
    }
    return registers;
}

static struct bytes read_stack(struct cursor *cursor)
{
    struct bytes stack = cursor_bytes(cursor, cursor_u64(cursor));
    if (stack.size) {
        uint64_t filled = cursor_u64(cursor);
        stack.size = MIN(stack.size, filled);
    }
    return stack;
}

static struct words read_branches(struct cursor *cursor, uint64_t branch_type)
{
    uint64_t count = cursor_u64(cursor);
    if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX)
        cursor_u64(cursor);
    count = cursor_bound(cursor, count, sizeof(struct perf_branch_entry));
    struct words branches = cursor_words(cursor, 3 * count);
    if (branch_type & BRANCH_SAMPLE_COUNTERS)
        cursor_words(cursor, count);
    return branches;
}

static void parse_memory_fields(struct cursor *cursor, struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_WEIGHT_TYPE)
        sample->weight = cursor_u64(cursor) & (type & PERF_SAMPLE_WEIGHT_STRUCT ? UINT32_MAX : UINT64_MAX);
    if (type & PERF_SAMPLE_DATA_SRC)
        sample->data_source = cursor_u64(cursor);
    if (type & PERF_SAMPLE_TRANSACTION)
        cursor_u64(cursor);
    if (type & PERF_SAMPLE_REGS_INTR)
        sample->interrupt_registers = read_registers(cursor, attr->sample_regs_intr);
    if (type & PERF_SAMPLE_PHYS_ADDR)
        sample->physical_address = cursor_u64(cursor);
    if (type & PERF_SAMPLE_CGROUP)
        sample->cgroup = cursor_u64(cursor);
    if (type & PERF_SAMPLE_DATA_PAGE_SIZE)
        cursor_u64(cursor);
    if (type & PERF_SAMPLE_CODE_PAGE_SIZE)
        cursor_u64(cursor);
    if (type & PERF_SAMPLE_AUX)
        sample->aux = cursor_bytes(cursor, cursor_u64(cursor));
}

/*
 * Newer versions of `perf record --off-cpu` put the thread, the time waited and the stack into the raw data.
 */
static bool parse_off_cpu_data(struct sample *sample, bool swapped)
{
    struct cursor cursor = cursor_over(sample->raw, swapped);
    sample->pid = (int32_t)cursor_u32(&cursor);
    sample->tid = (int32_t)cursor_u32(&cursor);
    sample->period = cursor_u64(&cursor);
    sample->callchain = cursor_words(&cursor, cursor_u64(&cursor));
    /* The chain begins with PERF_CONTEXT_USER. */
    sample->ip = sample->callchain.count > 1 ? words_at(sample->callchain, 1) : 0;
    sample->cpu_mode = PERF_RECORD_MISC_USER;
    return !cursor.failed;
}

bool sample_parse_rest(struct cursor cursor, struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_READ)
        sample->counters = counter_values_read(&cursor, attr->read_format);
    const uint8_t *start = cursor.at;
    if (type & PERF_SAMPLE_CALLCHAIN)
        sample->callchain = cursor_words(&cursor, cursor_u64(&cursor));
    sample->callchain_part = (struct bytes){.data = start, .size = (size_t)(cursor.at - start)};
    if (type & PERF_SAMPLE_RAW)
        sample->raw = cursor_bytes(&cursor, cursor_u32(&cursor));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        sample->branches = read_branches(&cursor, attr->branch_sample_type);
    start = cursor.at;
    if (type & PERF_SAMPLE_REGS_USER)
        sample->user_registers = read_registers(&cursor, attr->sample_regs_user);
    if (type & PERF_SAMPLE_STACK_USER)
        sample->stack = read_stack(&cursor);
    sample->user_part = (struct bytes){.data = start, .size = (size_t)(cursor.at - start)};
    parse_memory_fields(&cursor, sample);
    if (UNLIKELY(sample->event->is_off_cpu) && type & PERF_SAMPLE_RAW)
        return !cursor.failed && parse_off_cpu_data(sample, cursor.swapped);
    return !cursor.failed;
}

struct branch sample_branch(const struct sample *sample, size_t index)
{
    uint64_t flags = words_at(sample->branches, 3 * index + 2);
    /* A big-endian machine allocates the bit-fields from the top. */
    bool from_top = sample->branches.swapped;
    return (struct branch){
        .from = words_at(sample->branches, 3 * index),
        .to = words_at(sample->branches, 3 * index + 1),
        .mispredicted = flags >> (from_top ? 63 : 0) & 1,
        .predicted = flags >> (from_top ? 62 : 1) & 1,
        .in_transaction = flags >> (from_top ? 61 : 2) & 1,
        .aborted = flags >> (from_top ? 60 : 3) & 1,
        .cycles = (uint16_t)(flags >> (from_top ? 44 : 4)),
    };
}

bool sample_register(const struct sample_registers *registers, unsigned number, uint64_t *value)
{
    if (!(registers->mask >> number & 1))
        return false;
    *value =
        words_at(registers->values, (size_t)__builtin_popcountll(registers->mask & ((1ULL << number) - 1)));
    return true;
}

struct register_name register_name(unsigned number, bool is_arm)
{
    static const struct register_name x86[] = {{"AX"}, {"BX"}, {"CX"}, {"DX"},    {"SI"}, {"DI"},
                                               {"BP"}, {"SP"}, {"IP"}, {"FLAGS"}, {"CS"}, {"SS"},
                                               {"DS"}, {"ES"}, {"FS"}, {"GS"}};
    static const struct register_name arm64[] = {[30] = {"lr"}, {"sp"}, {"pc"}};
    if (is_arm && number < COUNT_OF(arm64) && *arm64[number].text)
        return arm64[number];
    if (!is_arm && number < COUNT_OF(x86))
        return x86[number];
    struct register_name name;
    snprintf(name.text, sizeof name.text, is_arm ? "x%u" : "R%u", (is_arm ? number : number - 8) % 64);
    return name;
}

static void copy_range(struct output *out, const uint8_t *start, const uint8_t *end)
{
    output_bytes(out, start, (size_t)(end - start));
}

void sample_write_without_unfilled_stack(struct output *out, const struct record *record,
                                         const struct sample *sample)
{
    if (!sample->stack.size)
        return output_bytes(out, record->start, record->size);
    /*
     * The copy is preceded by its size, which is a multiple of 8, and followed by the size of its filled
     * part.
     */
    size_t size = (sample->stack.size + 7) / 8 * 8;
    const uint8_t *after_copy = sample->user_part.data + sample->user_part.size - sizeof(uint64_t);
    size_t begin = record_begin(out, record->type, record->misc);
    copy_range(out, record->start + RECORD_HEADER_SIZE, sample->stack.data - sizeof(uint64_t));
    output_u64(out, size);
    output_bytes(out, sample->stack.data, size);
    copy_range(out, after_copy, record->start + record->size);
    record_end(out, begin);
}

void sample_rewrite_ip(const struct event *event, uint8_t *record, uint64_t ip)
{
    size_t offset =
        RECORD_HEADER_SIZE + (event->attr.sample_type & PERF_SAMPLE_IDENTIFIER ? sizeof(uint64_t) : 0);
    if (event->attr.sample_type & PERF_SAMPLE_IP)
        memcpy(record + offset, &ip, sizeof ip);
}

void sample_write_with_callchain(struct output *out, const struct record *record, const struct sample *sample,
                                 const uint64_t *callchain, size_t count, bool keeps_registers)
{
    struct bytes chain = sample->callchain_part, user = sample->user_part;
    /* The registers follow a word that gives their ABI. */
    size_t registers = keeps_registers ? (1 + sample->user_registers.values.count) * sizeof(uint64_t) : 0;
    user = (struct bytes){.data = user.data + registers, .size = user.size - registers};
    size_t kept = record->size - chain.size - user.size + sizeof(uint64_t);
    size_t room = subtract_saturating(RECORD_LARGEST, kept) / sizeof(uint64_t), written = MIN(count, room);
    size_t begin = record_begin(out, record->type, record->misc);
    copy_range(out, record->start + RECORD_HEADER_SIZE, chain.data);
    output_u64(out, written);
    output_bytes(out, callchain, written * sizeof(uint64_t));
    copy_range(out, chain.data + chain.size, user.data);
    copy_range(out, user.data + user.size, record->start + record->size);
    record_end(out, begin);
}
