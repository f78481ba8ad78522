#include "live/record/recording_file.h"

#include "format/appendix.h"

/* Leaves room in a record for whatever else the sample holds. */
enum { LONGEST_CHAIN = 7000 };

/* The attributes as a reader should see them: of one ordinary event that also carried the side-band records.
 */
static struct perf_event_attr attr_for_file(const struct session *session, const struct event *event)
{
    struct perf_event_attr attr = event->attr;
    if (sampling_unwinds(session->options, &attr)) {
        attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        attr.sample_regs_user = attr.sample_stack_user = attr.exclude_callchain_user = 0;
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

bool recording_file_open(struct recording_file *file, struct session *session, const char *path,
                         struct error *error)
{
    *file = (struct recording_file){.first_time = UINT64_MAX};
    vector_each(source, &session->set.events.list) {
        struct perf_event_attr attr = attr_for_file(session, *source);
        struct event *event = events_add(&file->events, &attr);
        event_set_name(event, (*source)->name, strlen((*source)->name));
        event->leader = (*source)->leader;
        event->timer_period = (*source)->timer_period;
        vector_each(id, &(*source)->ids)
            events_add_id(&file->events, event, *id);
    }
    events_link_copies(&file->events);
    struct destination *destination = &file->destination;
    return destination_open(destination, path, DESTINATION_RECORDING, error) &&
           perf_writer_begin(&file->writer, destination->descriptor, destination->wanted_path,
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
    side_band_write_trailer(out, &read);
    record_end(out, begin);
}

void sample_prepare_for_file(const struct session *session, struct resolver *resolver,
                             const struct record *record, const struct sample *sample, struct output *out)
{
    if (!sampling_unwinds(session->options, &sample->event->attr)) {
        output_bytes(out, record->start, record->size);
        return;
    }
    resolver_enter(resolver, sample->pid, sample->tid, sample->time);
    resolver_walk(resolver, sample);
    session_mend_stack(resolver, sample);
    const struct stack *stack = &resolver->stack;
    uint64_t chain[LONGEST_CHAIN + 4];
    size_t count = 0;
    for (size_t i = 0; i < MIN(stack->count, LONGEST_CHAIN); i++) {
        if (i == 0 || i == stack->kernel_count)
            chain[count++] = i < stack->kernel_count ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
        /* Readers expect return addresses, and step back from them into the call. */
        chain[count++] = stack->addresses[i] + (i > stack->kernel_count);
    }
    if (stack->ending == STACK_CUT || stack->count > LONGEST_CHAIN) {
        if (stack->count == stack->kernel_count)
            chain[count++] = PERF_CONTEXT_USER;
        chain[count++] = CUT_ADDRESS;
    }
    sample_write_with_callchain(out, record, sample, chain, count);
}

void recording_file_note_sample(struct recording_file *file, struct resolver *resolver, size_t offset)
{
    struct record record = record_at((const uint8_t *)file->writer.records.data + offset, false);
    struct sample sample = {0};
    if (!sample_parse(&file->events, &record, &sample))
        return;
    resolver_enter(resolver, sample.pid, sample.tid, sample.time);
    resolver_walk(resolver, &sample);
    session_mend_stack(resolver, &sample);
    for (size_t i = 0; i < resolver->stack.count; i++)
        name_store_note(&file->names, resolver->stack.locations[i]);
    for (size_t i = 0; i < sample_branch_count(&sample); i++) {
        name_store_note(&file->names, resolver_locate_anywhere(resolver, sample_branch(&sample, i).from));
        name_store_note(&file->names, resolver_locate_anywhere(resolver, sample_branch(&sample, i).to));
    }
    if (resolver->stack.kernel_count || sample.cpu_mode == PERF_RECORD_MISC_KERNEL)
        machine_prefetch_kernel_symbols(resolver->machine);
    sample_tally_count(&file->tally, &sample);
    file->tally.cut_stacks += resolver->stack.ending == STACK_CUT;
    file->first_time = MIN(file->first_time, sample.time);
    file->last_time = MAX(file->last_time, sample.time);
}

bool recording_file_finish(struct recording_file *file, struct session *session, struct error *error)
{
    /* The samples are safe on disk before the naming, which can take a while. */
    if (!perf_writer_flush(&file->writer, error))
        return false;
    if (!file->destination.is_stream)
        name_store_settle(&file->names, session->machine, false);
    name_store_list_build_ids(&file->names, &session->features);
    session->features.first_sample_time = MIN(file->first_time, file->last_time);
    session->features.last_sample_time = file->last_time;
    /* A stream's appendix has to fit into one record. */
    if (file->destination.is_stream)
        file->blocks.size = 0;
    else
        appendix_add_block(&file->blocks, BLOCK_NAMES, output_contents(&file->names.block));
    account_write(&file->account, &file->blocks);
    return perf_writer_finish(&file->writer, output_contents(&file->blocks), error);
}

void recording_file_close(struct recording_file *file)
{
    perf_writer_free(&file->writer);
    destination_close(&file->destination);
    events_free(&file->events);
    name_store_free(&file->names);
    sample_tally_free(&file->tally);
    output_free(&file->blocks);
    account_free(&file->account);
}
