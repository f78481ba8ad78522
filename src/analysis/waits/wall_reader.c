#include "analysis/waits/wall_reader.h"

#include "analysis/locks/lock_kinds.h"
#include "analysis/waits/wait_site.h"

#include <inttypes.h>
#include <stdio.h>

struct wall_reader *wall_reader_new(struct resolver *resolver, const struct schedule_decoder *decoder,
                                    const struct event *cpu_event, const struct profile_options *options)
{
    struct wall_reader *reader = NEW(struct wall_reader);
    /* Even a view without call graphs needs the stacks, to find the wait sites. */
    *reader = (struct wall_reader){.decoder = decoder,
                                   .cpu_event = cpu_event,
                                   .wants_source_lines = options->context_fields & SOURCE_FIELDS,
                                   .options = {.no_inlines = options->no_inlines,
                                               .inline_leaves = options->inline_leaves,
                                               .with_lines = options->with_lines,
                                               .full_paths = options->full_paths,
                                               .max_stack = options->max_stack}};
    reader->collector = collector_new(resolver, &reader->options);
    reader->locks.functions = &reader->collector->namer;
    return reader;
}

void wall_reader_free(struct wall_reader *reader)
{
    if (!reader)
        return;
    lock_namer_free(&reader->locks);
    collector_free(reader->collector);
    strings_free(&reader->objects);
    vector_free(&reader->stored_nodes);
    free(reader);
}

void wall_reader_restart(struct wall_reader *reader)
{
    collector_forget_names(reader->collector);
    collector_restart(reader->collector);
    strings_free(&reader->objects);
    vector_free(&reader->stored_nodes);
}

/* Returns the location of the wait site. The resolver must hold the wait's stack. */
static struct location site_of_wait(struct collector *collector)
{
    const struct stack *stack = &collector->resolver->stack;
    for (size_t i = stack->kernel_count; i < stack->count; i++) {
        struct frame frame = frame_of_function(namer_function(&collector->namer, stack->locations[i]));
        if (!frame_is_wait_wrapper(&frame))
            return stack->locations[i];
    }
    return stack->locations[0];
}

static void read_stack(struct wall_reader *reader, const struct sample *sample, bool counted,
                       struct wall_record *record)
{
    struct collector *collector = reader->collector;
    bool is_wait = record->role != ROLE_CPU_TIME;
    /*
     * The ip of a switch is always the same address in the scheduler, so it does not count as a stack. A call
     * chain of one entry may hold only a context marker.
     */
    bool has_stack = sample->callchain.count > 1 || sample->user_registers.mask;
    if (is_wait && !has_stack)
        return;
    record->stack.node = collector_find_stack(collector, sample, counted);
    if (reader->wants_source_lines)
        record->stack.source =
            *namer_source_names(&collector->namer, is_wait ? site_of_wait(collector)
                                                           : resolver_locate_ip(collector->resolver, sample));
}

/*
 * Names a lock from the debug information. A live session may close a file at any drain, so it cannot keep
 * that file's types. In a live session this therefore returns NULL, and only the names that the recorder
 * stored are shown.
 */
static const char *name_of_lock(struct wall_reader *reader, const struct caught_wait *wait)
{
    const struct resolver *resolver = reader->collector->resolver;
    const struct location *frames = resolver->stack.locations + resolver->stack.kernel_count;
    size_t count = resolver->stack.count - resolver->stack.kernel_count;
    if (resolver->machine->origin.live)
        return NULL;
    enum lock_kind kind = lock_kind_of_stack(&reader->collector->namer, frames, count);
    if (kind < LOCK_MUTEX && wait->kind != WAIT_LOCK)
        return NULL;
    uint64_t address = lock_address_of(kind, wait->futex_address, wait->futex_value);
    const char *name = lock_name_by_address(&reader->locks, resolver->task.space, address, resolver->time);
    return name || *wait->object ? name : lock_name_by_callers(&reader->locks, frames, count);
}

/* Sets the name by which a wait's object is shown. The resolver holds the stack, if the wait has one. */
static void object_of_wait(struct wall_reader *reader, const struct caught_wait *wait,
                           struct read_stack *stack)
{
    char address[sizeof "0x" + 2 * sizeof(uint64_t)];
    const char *lock = wait->futex_address && stack->node ? name_of_lock(reader, wait) : NULL;
    if (lock || *wait->object) {
        stack->object = strings_add(&reader->objects, lock ?: wait->object);
    } else if (wait->futex_address && wait->kind != WAIT_THREAD) {
        snprintf(address, sizeof address, "0x%" PRIx64, wait->futex_address);
        stack->object = strings_add(&reader->objects, address);
        stack->object_is_address = true;
    }
}

static void read_caught_wait(struct wall_reader *reader, const struct sample *sample,
                             struct wall_record *record)
{
    struct caught_wait wait;
    if (!schedule_decode_wait(sample, &wait)) {
        reader->collector->tally.malformed++;
        record->role = ROLE_OTHER;
        return;
    }
    read_stack(reader, sample, false, record);
    record->period = wait.poll_interval;
    record->stack.kind = (uint8_t)wait.kind;
    object_of_wait(reader, &wait, &record->stack);
}

static void read_polling(struct polling_totals *totals, const struct sample *sample)
{
    struct wait_fact fact;
    if (!schedule_decode_fact(sample, &fact) || fact.type != FACT_POLLING)
        return;
    totals->polls += fact.polling.polls;
    totals->planned_time += fact.polling.planned_time;
    totals->late_time += fact.polling.late_time;
    totals->limits |= fact.polling.limits;
}

/*
 * Returns the event's role, or ROLE_OTHER if the event is not used. A wait can have only one stack, so if
 * several events record the stacks of switches, only one of those events is used.
 */
static enum schedule_role useful_role(const struct wall_reader *reader, const struct event *event)
{
    const bool *has_role = reader->decoder->has_role;
    enum schedule_role role = schedule_role_of(reader->decoder, event);
    switch (role) {
    case ROLE_CPU_TIME:
        return reader->cpu_event && event->profile_index == reader->cpu_event->index ? role : ROLE_OTHER;
    case ROLE_SWITCH_SAMPLE:
        return has_role[ROLE_TRACED_SWITCH] || has_role[ROLE_OFF_CPU] ? ROLE_OTHER : role;
    case ROLE_TRACED_SWITCH:
        return has_role[ROLE_OFF_CPU] ? ROLE_OTHER : role;
    case ROLE_WAIT:
    case ROLE_OFF_CPU:
        return role;
    default:
        return ROLE_OTHER;
    }
}

bool wall_reader_read(struct wall_reader *reader, const struct typed_record *typed, bool counted,
                      struct wall_record *record)
{
    *record = (struct wall_record){.event = schedule_decode(reader->decoder, typed)};
    if (typed->kind != KIND_SAMPLE)
        return record->event.kind != SCHEDULE_NOTHING;
    const struct sample *sample = &typed->sample;
    struct collector *collector = reader->collector;
    enum schedule_role role = schedule_role_of(reader->decoder, sample->event);
    record->role = useful_role(reader, sample->event);
    record->period = sample->period;
    if (record->role != ROLE_OTHER)
        resolver_enter(collector->resolver, sample->pid, sample->tid, sample->time);
    if (role == ROLE_FACT) {
        read_polling(&reader->polling, sample);
    } else if (role == ROLE_WAIT) {
        read_caught_wait(reader, sample, record);
    } else {
        if (counted)
            sample_tally_count(&collector->tally, sample);
        /* The idle task is not shown as a thread, so its many stacks are not unwound. */
        if (!sample->tid)
            record->role = ROLE_OTHER;
        else if (record->role != ROLE_OTHER)
            read_stack(reader, sample, counted, record);
    }
    return record->event.kind != SCHEDULE_NOTHING || record->role != ROLE_OTHER;
}
