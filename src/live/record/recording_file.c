#include "live/record/recording_file.h"

#include "format/appendix.h"
#include "format/waits/wait_records.h"
#include "model/stacks/tail_calls.h"

/* At 8 bytes a frame, this leaves 9 KB of a 64 KB record for the sample's other fields. */
enum { LONGEST_CHAIN = 7000 };

/*
 * Waits and lock facts are samples that the recorder makes itself, and their registers serve only unwinding.
 */
static bool keeps_registers(const struct session *session, const struct event *event)
{
    return session->options->registers && !attr_is_dummy(&event->attr);
}

/*
 * Returns the attributes as a reader should see them: those of one ordinary event that also carried the
 * side-band records.
 */
static struct perf_event_attr attr_for_file(const struct session *session, const struct event *event)
{
    struct perf_event_attr attr = event->attr;
    if (sampling_unwinds(session->options, &attr)) {
        attr.sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
        if (!keeps_registers(session, event)) {
            attr.sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_USER;
            attr.sample_regs_user = 0;
        }
        attr.sample_stack_user = attr.exclude_callchain_user = 0;
        attr.sample_max_stack = MAX_STACK_UNWOUND;
    }
    attr.read_format &= ~(uint64_t)READ_FORMAT_LOST;
    attr.write_backward = false;
    if (event->index == 0) {
        attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
        attr.mmap_data = sampling_maps_data(session->options);
        attr.context_switch = session->options->switch_events;
    }
    return attr;
}

void events_prepare_for_file(const struct session *session, struct events *events)
{
    vector_each(source, &session->set.events.list) {
        struct perf_event_attr attr = attr_for_file(session, *source);
        struct event *event = events_add(events, &attr);
        event_set_name(event, (*source)->name, strlen((*source)->name));
        event->leader = (*source)->leader;
        event->timer_period = (*source)->timer_period;
        vector_each(id, &(*source)->ids)
            events_add_id(events, event, *id);
    }
    events_link_copies(events);
}

bool recording_file_open(struct recording_file *file, struct session *session, const char *path,
                         const char *name, struct error *error)
{
    *file = (struct recording_file){.first_time = UINT64_MAX};
    events_prepare_for_file(session, &file->events);
    struct destination *destination = &file->destination;
    return destination_open(destination, path, DESTINATION_RECORDING, error) &&
           perf_writer_begin(&file->writer, destination->descriptor, name ?: destination->wanted_path,
                             destination->is_stream, &file->events, &session->features, error);
}

void side_band_prepare_for_file(const struct recording_file *file, struct bytes bytes,
                                const struct side_band *parsed, struct output *out)
{
    if (!parsed || parsed->type != PERF_RECORD_READ) {
        output_bytes(out, bytes.data, bytes.size);
        return;
    }
    struct side_band read = *parsed;
    read.event = file->events.list.items[0];
    read.id = read.event->ids.items[0];
    size_t begin = record_begin(out, PERF_RECORD_READ, 0);
    output_u32(out, (uint32_t)read.pid);
    output_u32(out, (uint32_t)read.tid);
    bool is_group = read.event->attr.read_format & PERF_FORMAT_GROUP;
    uint64_t value = attr_is_clock(&read.event->attr) ? read.counters.running : 0;
    output_u64(out, is_group ? 1 : value);
    output_u64(out, read.counters.enabled);
    output_u64(out, read.counters.running);
    if (is_group)
        output_u64(out, value);
    output_u64(out, read.id);
    if (read.arguments.text.size)
        arguments_write(out, read.arguments);
    side_band_write_trailer(out, &read);
    record_end(out, begin);
}

static void walk_stack(struct resolver *resolver, const struct sample *sample)
{
    resolver_enter(resolver, sample->pid, sample->tid, sample->time);
    resolver_walk_all(resolver, sample);
}

/*
 * A chain in the file must be either whole or marked as truncated. So this truncates the stack if its user
 * frames were not unwound here, or if it is too long for a record.
 */
static void fit_to_chain(struct stack *stack)
{
    bool is_from_kernel = stack->ending == STACK_UNJUDGED || stack->ending == STACK_AT_LIMIT;
    if (is_from_kernel && stack->count > stack->kernel_count) {
        stack->count = stack->kernel_count + 1;
        stack_cut(stack, CUT_ARCHITECTURE);
    } else if (stack->count > LONGEST_CHAIN) {
        stack->count = LONGEST_CHAIN;
        stack_cut(stack, CUT_TOO_MANY_FRAMES);
    }
}

bool sample_prepare_for_file(const struct session *session, struct resolver *resolver,
                             const struct record *record, const struct sample *sample, struct output *out)
{
    sample_feed_prepare(&session->feed, sample, resolver);
    if (!sampling_unwinds(session->options, &sample->event->attr)) {
        output_bytes(out, record->start, record->size);
        return false;
    }
    if (UNLIKELY(!sample->user_registers.mask) && attr_is_dummy(&sample->event->attr)) {
        sample_write_with_callchain(out, record, sample, NULL, 0, false);
        return false;
    }
    walk_stack(resolver, sample);
    if (event_is_wait_fact(sample->event))
        tail_calls_restore(resolver);
    else
        session_learn_from_stack(session, resolver, sample);
    fit_to_chain(&resolver->stack);
    const struct stack *stack = &resolver->stack;
    uint64_t chain[LONGEST_CHAIN + 4];
    size_t count = 0;
    for (size_t i = 0; i < stack->count; i++) {
        if (i == 0 || i == stack->kernel_count)
            chain[count++] = i < stack->kernel_count ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
        /* Readers expect return addresses, and step back from them into the call. */
        chain[count++] = stack->addresses[i] + (i > stack->kernel_count);
    }
    if (stack->ending == STACK_CUT) {
        if (stack->count == stack->kernel_count)
            chain[count++] = PERF_CONTEXT_USER;
        chain[count++] = CUT_ADDRESS + stack->cut_cause;
    }
    size_t begin = out->size;
    sample_write_with_callchain(out, record, sample, chain, count, keeps_registers(session, sample->event));
    /* Readers that need no stacks look only at the sample's address. */
    if (stack_leaf_is_in_runtime(stack))
        sample_rewrite_ip(sample->event, (uint8_t *)out->data + begin, stack->addresses[0]);
    return true;
}

/* Turns the stack that was just unwound into the one that a reader gets from the chain in the file. */
static void match_written_chain(struct resolver *resolver)
{
    struct stack *stack = &resolver->stack;
    bool is_marked = stack->ending == STACK_CUT &&
                     resolver_locate(resolver, CUT_ADDRESS, false).object->kind == OBJECT_CUT;
    stack->ending = is_marked ? STACK_CUT : STACK_WHOLE;
}

/* Notes the time of the sample whose stack is in the resolver, and the locations that need names. */
static void note_locations(struct recording_file *file, struct resolver *resolver,
                           const struct sample *sample)
{
    const struct stack *stack = &resolver->stack;
    for (size_t i = 0; i < stack->count; i++)
        name_store_note(&file->names, stack->locations[i]);
    for (size_t i = 0; i < sample_branch_count(sample); i++) {
        name_store_note(&file->names, resolver_locate_anywhere(resolver, sample_branch(sample, i).from));
        name_store_note(&file->names, resolver_locate_anywhere(resolver, sample_branch(sample, i).to));
    }
    if (stack->kernel_count || sample->cpu_mode == PERF_RECORD_MISC_KERNEL)
        machine_prefetch_kernel_symbols(resolver->machine);
    file->first_time = MIN(file->first_time, sample->time);
    file->last_time = MAX(file->last_time, sample->time);
}

static void note_sample(struct recording_file *file, struct resolver *resolver, const struct sample *sample)
{
    note_locations(file, resolver, sample);
    resolver_hide_interpreter(resolver);
    if (file->tracks_health)
        file_tally_add_sample(&file->tally, sample, &resolver->stack);
    else
        sample_tally_count(&file->tally.samples, sample);
}

void recording_file_add_sample(struct recording_file *file, const struct session *session,
                               struct resolver *resolver, const struct record *record,
                               const struct sample *sample)
{
    if (sample_prepare_for_file(session, resolver, record, sample, &file->writer.records)) {
        match_written_chain(resolver);
    } else {
        walk_stack(resolver, sample);
        session_learn_from_stack(session, resolver, sample);
    }
    note_sample(file, resolver, sample);
}

void recording_file_add_wait(struct recording_file *file, const struct session *session,
                             struct resolver *resolver, const struct record *record,
                             const struct sample *sample)
{
    file->waits += event_is_wait(sample->event);
    if (!sample_prepare_for_file(session, resolver, record, sample, &file->writer.records))
        return;
    match_written_chain(resolver);
    note_locations(file, resolver, sample);
}

void recording_file_add_side_band(struct recording_file *file, struct bytes bytes,
                                  const struct side_band *parsed)
{
    side_band_prepare_for_file(file, bytes, parsed, &file->writer.records);
    if (parsed)
        record_tally_add(&file->tally.records, &file->events, parsed);
}

void recording_file_add_prepared(struct recording_file *file, struct resolver *resolver,
                                 const struct record *record)
{
    struct sample sample = {0};
    struct side_band other;
    output_bytes(&file->writer.records, record->start, record->size);
    if (record->type != PERF_RECORD_SAMPLE) {
        if (side_band_parse(&file->events, record, &other))
            record_tally_add(&file->tally.records, &file->events, &other);
    } else if (sample_parse(&file->events, record, &sample)) {
        walk_stack(resolver, &sample);
        note_sample(file, resolver, &sample);
    }
}

bool recording_file_finish(struct recording_file *file, struct session *session, struct error *error)
{
    /* The samples are safe on disk before the naming, which can take a while. */
    if (!perf_writer_flush(&file->writer, error))
        return false;
    name_store_settle(&file->names, session->machine, false);
    name_store_list_build_ids(&file->names, &session->features);
    session->features.first_sample_time = MIN(file->first_time, file->last_time);
    session->features.last_sample_time = file->last_time;
    appendix_add_block(&file->blocks, BLOCK_NAMES, output_contents(&file->names.block));
    account_write(&file->account, &file->blocks);
    runtime_functions_write(&session->machine->runtime_functions, &file->names.runtime_offsets,
                            &file->blocks);
    return perf_writer_finish(&file->writer, output_contents(&file->blocks), error);
}

struct health recording_file_health(struct recording_file *file, struct machine *machine)
{
    vector_each(object, &machine->objects)
        close_if_overwritten(*object);
    file_tally_settle(&file->tally, machine, false);
    record_tally_finish(&file->tally.records);
    return health_assess(&(struct health_facts){.machine = machine,
                                                .events = &file->events,
                                                .records = &file->tally.records,
                                                .samples = &file->tally.samples,
                                                .account = &file->account,
                                                .is_being_written = true});
}

void recording_file_close(struct recording_file *file)
{
    perf_writer_free(&file->writer);
    destination_close(&file->destination);
    events_free(&file->events);
    name_store_free(&file->names);
    file_tally_free(&file->tally);
    output_free(&file->blocks);
    account_free(&file->account);
}
