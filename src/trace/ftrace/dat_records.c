#include "trace/ftrace/dat_records.h"

#include "base/sort.h"
#include "base/text.h"
#include "format/ftrace_text.h"

enum {
    COMMON_SIZE = 8, /* the fields that start every record: its id, flags, preemption count and tid */
    LONGEST_FUNCTION = 1 << 20, /* a guess: an address further from its symbol gets no name */
};

struct record_layout {
    enum kernel_record_kind kind;
    uint32_t name;
    enum kernel_role role;
    struct tracepoint_field function, depth, call_time, return_time, caller, result;
    struct tracepoint_field number, text; /* what the tracepoint's role needs */
    struct sched_switch_layout sched_switch;
};

void dat_decoder_prepare(struct dat_decoder *decoder, struct call_source *source)
{
    decoder->source = source;
    decoder->last_tid = -1;
    for (struct bytes rest = decoder->file.command_names, line; text_next_line(&rest, &line);) {
        uint64_t tid = ftrace_field_number(line, "");
        struct bytes comm = ftrace_field_rest(line, " ");
        if (tid <= INT32_MAX && comm.size)
            map_put(&decoder->comms, tid, 0)->value =
                call_source_name(source, (const char *)comm.data, comm.size);
    }
}

static void load_symbols(struct dat_decoder *decoder)
{
    vector_reserve(&decoder->symbols, 1);
    struct bytes rest = decoder->file.kallsyms;
    for (struct kallsyms_line line; kallsyms_next(&rest, &line);)
        if (line.address && (line.type | 0x20) != 'a')
            vector_push(
                &decoder->symbols,
                (struct dat_symbol){.address = line.address, .name = line.name, .module = line.module});
    vector_sort_by_key(&decoder->symbols, address);
}

static uint32_t look_up_name(struct dat_decoder *decoder, uint64_t address)
{
    struct call_source *source = decoder->source;
    if (!decoder->symbols.items)
        load_symbols(decoder);
    const struct dat_symbol *symbol = vector_floor(&decoder->symbols, address, address);
    if (!symbol || address - symbol->address > LONGEST_FUNCTION) {
        AUTO_FREE char *text = text_format("0x%llx", (unsigned long long)address);
        decoder->unnamed++;
        return call_source_name(source, text, strlen(text));
    }
    /* Of several names for one address, the kernel prints the first. */
    while (symbol > decoder->symbols.items && symbol[-1].address == symbol->address)
        symbol--;
    uint32_t name = call_source_name(source, (const char *)symbol->name.data, symbol->name.size);
    struct bytes module = symbol->module;
    if (module.size > 2 && module.data[0] == '[')
        module = (struct bytes){.data = module.data + 1, .size = module.size - 2};
    if (module.size && !source->names.items[name].module)
        source->names.items[name].module = arena_text(&source->texts, (const char *)module.data, module.size);
    return name;
}

ALWAYS_INLINE uint32_t name_of_address(struct dat_decoder *decoder, uint64_t address)
{
    struct recent_address *recent = &decoder->recent[address * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
    if (LIKELY(recent->address == address && recent->name))
        return recent->name;
    struct map_entry *known = map_put(&decoder->names, address, 0);
    known->value = known->value ?: look_up_name(decoder, address);
    *recent = (struct recent_address){.address = address, .name = (uint32_t)known->value};
    return recent->name;
}

static void find_fields(struct record_layout *layout, struct tracepoints *formats, uint16_t id)
{
    if (layout->kind != RECORD_TRACEPOINT) {
        layout->function = tracepoints_field(formats, id, layout->kind == RECORD_FUNCTION ? "ip" : "func");
        layout->depth = tracepoints_field(formats, id, "depth");
        layout->call_time = tracepoints_field(formats, id, "calltime");
        layout->return_time = tracepoints_field(formats, id, "rettime");
        layout->caller = tracepoints_field(formats, id, "parent_ip");
        layout->result = tracepoints_field(formats, id, "retval");
    } else if (layout->role == ROLE_SWITCH) {
        layout->sched_switch = sched_switch_layout_find(formats, id);
    } else if (layout->role != ROLE_NONE) {
        bool is_soft = role_interrupt(layout->role) == INTERRUPT_SOFT;
        layout->number = tracepoints_field(formats, id, is_soft ? "vec" : "irq");
        layout->text = tracepoints_field(formats, id, "name");
        if (tracepoints_field(formats, id, "vector").size)
            layout->number = tracepoints_field(formats, id, "vector");
    }
}

static struct record_layout *add_layout(struct dat_decoder *decoder, uint16_t id)
{
    static const char *const graph_events[] = {[RECORD_ENTER] = "ftrace:funcgraph_entry",
                                               [RECORD_EXIT] = "ftrace:funcgraph_exit",
                                               [RECORD_FUNCTION] = "ftrace:function"};
    struct call_source *source = decoder->source;
    const char *full_name = tracepoints_name(decoder->file.tracepoints, id) ?: ":unknown";
    const char *name = strchr(full_name, ':') + 1;
    int kind = TEXT_INDEX(full_name, graph_events);
    struct record_layout *layout = ARENA_NEW(&source->texts, struct record_layout);
    layout->kind = kind < 0 ? RECORD_TRACEPOINT : kind;
    layout->name = call_source_name(source, name, strlen(name));
    layout->role = tracepoint_role(&source->names.items[layout->name]);
    find_fields(layout, decoder->file.tracepoints, id);
    vector_extend(&decoder->layouts, (size_t)id + 1);
    return decoder->layouts.items[id] = layout;
}

ALWAYS_INLINE const struct record_layout *layout_of(struct dat_decoder *decoder, struct bytes record)
{
    uint16_t id = load_u16(record.data, decoder->file.swapped);
    return LIKELY(id < decoder->layouts.count && decoder->layouts.items[id]) ? decoder->layouts.items[id]
                                                                             : add_layout(decoder, id);
}

/* Reads a field of 4 or 8 bytes. Returns `fallback` if the record lacks it. */
ALWAYS_INLINE uint64_t field_of(struct tracepoint_field field, struct bytes record, bool swapped,
                                uint64_t fallback)
{
    if (UNLIKELY((uint64_t)field.offset + field.size > record.size || field.size < 4))
        return fallback;
    return field.size == 8 ? load_u64(record.data + field.offset, swapped)
                           : load_u32(record.data + field.offset, swapped);
}

static uint32_t find_thread(struct dat_decoder *decoder, int32_t tid, int cpu)
{
    struct call_source *source = decoder->source;
    uint32_t thread = call_source_thread(source, MAX(tid, NO_TID), cpu);
    uint64_t comm = source->threads.items[thread].comm ? 0 : map_get(&decoder->comms, (uint64_t)tid, 0);
    if (comm)
        source->threads.items[thread].comm = source->names.items[comm].text;
    decoder->last_tid = tid;
    return decoder->last_thread = thread;
}

ALWAYS_INLINE uint64_t time_of(const struct trace_dat *file, uint64_t time)
{
    if (UNLIKELY(file->time_multiplier))
        return (uint64_t)((unsigned __int128)time * file->time_multiplier >> file->time_shift);
    return UNLIKELY(file->clock_counts) ? NO_TIME : time;
}

/* Printing by the format is slow, so for frequent tracepoints only the fields that matter are printed. */
static void describe_fields(struct dat_decoder *decoder, const struct record_layout *layout,
                            struct bytes data)
{
    bool swapped = decoder->file.swapped;
    int64_t number = tracepoint_number(layout->number, data, swapped);
    struct bytes text = tracepoint_text(layout->text, data, swapped);
    output_text(&decoder->fields, role_interrupt(layout->role) == INTERRUPT_SOFT ? "vec=" : "irq=");
    output_signed(&decoder->fields, number, 0);
    output_text(&decoder->fields, " name=");
    output_bytes(&decoder->fields, text.data, text.size);
}

/* Returns the task that gets the CPU, and names it if it has no name yet. */
static int32_t decode_switch(struct dat_decoder *decoder, const struct record_layout *layout,
                             struct bytes data, int cpu)
{
    struct context_switch change =
        context_switch_from_tracepoint(&layout->sched_switch, data, decoder->file.swapped);
    if (change.next_name.size && change.next.tid > 0) {
        uint32_t next = find_thread(decoder, change.next.tid, cpu);
        if (!decoder->source->threads.items[next].comm)
            call_source_name_thread(decoder->source, next, (const char *)change.next_name.data,
                                    change.next_name.size);
    }
    return change.next.tid;
}

static void decode_tracepoint(struct dat_decoder *decoder, const struct record_layout *layout,
                              struct bytes data, bool wants_text, struct kernel_record *record)
{
    uint16_t id = load_u16(data.data, decoder->file.swapped);
    decoder->text.size = decoder->fields.size = 0;
    if (layout->role == ROLE_SWITCH)
        record->next_tid = decode_switch(decoder, layout, data, record->cpu);
    else if (layout->number.size)
        describe_fields(decoder, layout, data);
    else if (layout->role != ROLE_NONE)
        tracepoints_print(decoder->file.tracepoints, id, data, &decoder->fields);
    if (wants_text) {
        output_text(&decoder->text, decoder->source->names.items[layout->name].text);
        output_text(&decoder->text, ": ");
        tracepoints_print(decoder->file.tracepoints, id, data, &decoder->text);
    }
    record->name = layout->name;
    record->text = output_contents(&decoder->text);
    if (layout->role != ROLE_SWITCH)
        record->fields = output_contents(&decoder->fields);
}

/*
 * Formats a return value as the kernel does: in decimal if it is an error number, and otherwise in hex.
 */
static struct bytes describe_result(struct dat_decoder *decoder, uint64_t result)
{
    int64_t as_signed = result >> 32 ? (int64_t)result : (int32_t)result;
    decoder->text.size = 0;
    output_text(&decoder->text, as_signed < 0 && as_signed >= -4095 ? "= " : "= 0x");
    if (decoder->text.size == 2)
        output_signed(&decoder->text, as_signed, 0);
    else
        output_hex(&decoder->text, result, 0);
    return output_contents(&decoder->text);
}

ALWAYS_INLINE void decode_exit(struct dat_decoder *decoder, const struct record_layout *layout,
                               struct bytes data, bool wants_text, struct dat_record *decoded)
{
    bool swapped = decoder->file.swapped;
    uint64_t start = field_of(layout->call_time, data, swapped, NO_TIME);
    uint64_t end = field_of(layout->return_time, data, swapped, NO_TIME);
    decoded->record.duration = start == NO_TIME || end == NO_TIME ? NO_TIME : subtract_saturating(end, start);
    decoded->call_time = start;
    if (UNLIKELY(layout->result.size) && wants_text)
        decoded->record.text = describe_result(decoder, field_of(layout->result, data, swapped, 0));
}

bool dat_decode(struct dat_decoder *decoder, const struct trace_pages *reader, bool wants_text,
                struct dat_record *decoded)
{
    struct bytes data = reader->record;
    if (UNLIKELY(data.size < COMMON_SIZE))
        return false;
    bool swapped = decoder->file.swapped;
    const struct record_layout *layout = layout_of(decoder, data);
    struct kernel_record *record = &decoded->record;
    int32_t tid = (int32_t)load_u32(data.data + 4, swapped);
    int cpu = (int)reader->buffer->cpu;
    uint64_t depth = field_of(layout->depth, data, swapped, DEEPEST_RECORD);
    uint8_t flags = data.data[2] & (data.data[2] & FTRACE_NMI ? FTRACE_NMI : FTRACE_HARDIRQ | FTRACE_SOFTIRQ);
    *record = (struct kernel_record){
        .kind = layout->kind,
        .thread = tid == decoder->last_tid && tid > 0 ? decoder->last_thread : find_thread(decoder, tid, cpu),
        .depth = depth < DEEPEST_RECORD ? (int32_t)depth : -1,
        .cpu = (int16_t)cpu,
        .flags = flags | FTRACE_HAS_FLAGS,
        .time = time_of(&decoder->file, reader->time),
        .duration = NO_TIME};
    if (UNLIKELY(layout->kind == RECORD_TRACEPOINT)) {
        decode_tracepoint(decoder, layout, data, wants_text, record);
        return true;
    }
    record->name = name_of_address(decoder, field_of(layout->function, data, swapped, 0));
    if (layout->kind == RECORD_EXIT)
        decode_exit(decoder, layout, data, wants_text, decoded);
    else if (layout->kind == RECORD_FUNCTION)
        record->caller = name_of_address(decoder, field_of(layout->caller, data, swapped, 0));
    return true;
}

bool dat_join_leaf(struct dat_decoder *decoder, const struct trace_pages *reader, bool wants_text,
                   struct dat_record *entry)
{
    struct bytes data = reader->record;
    bool swapped = decoder->file.swapped;
    if (UNLIKELY(reader->follows_loss || data.size < COMMON_SIZE))
        return false;
    const struct record_layout *layout = layout_of(decoder, data);
    if (layout->kind != RECORD_EXIT || (int32_t)load_u32(data.data + 4, swapped) != decoder->last_tid ||
        name_of_address(decoder, field_of(layout->function, data, swapped, 0)) != entry->record.name)
        return false;
    entry->record.kind = RECORD_LEAF;
    decode_exit(decoder, layout, data, wants_text, entry);
    return true;
}

void dat_decoder_free(struct dat_decoder *decoder)
{
    trace_dat_close(&decoder->file);
    vector_free(&decoder->layouts);
    vector_free(&decoder->symbols);
    map_free(&decoder->names);
    map_free(&decoder->comms);
    output_free(&decoder->text);
    output_free(&decoder->fields);
}
