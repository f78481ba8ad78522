#include "live/waits/wait_source.h"

#include "binary/demangle.h"
#include "kernel/proc.h"
#include "kernel/tasks/orphans.h"
#include "kernel/tasks/socket_names.h"
#include "live/locks/lock_source.h"
#include "live/session/session.h"
#include "live/waits/kernel_frames.h"
#include "live/waits/wait_poller.h"
#include "model/health/health_waits.h"
#include "model/names/variables.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <unistd.h>

struct wait_source {
    struct session *session;
    const struct event *wait_event;
    struct switch_rings rings;
    struct wait_poller poller;
    struct kernel_frames kernel_frames;
    struct socket_names sockets;
    struct orphans orphans;
    struct lock_source locks;
    struct wait_batch batch; /* It has been taken from the poller, but not yet delivered. */
    struct interpreter_reader interpreter_reader;
    /* Buffers in which each sample is built. */
    u64_vector chain;
    struct output raw, record;
};

bool wait_source_plan(struct sampling_options *options, const struct target *target, struct error *error)
{
    if (!options->wall)
        return true;
    if (target->system_wide || target->cpus_chosen)
        return FAIL_USAGE(error,
                          "--wall follows threads, not CPUs or cgroups: give a command after --, or -p, -t "
                          "or -u, and leave out -a, -C and -G");
    bool overwrites = options->overwrite;
    vector_each(spec, &options->events) {
        overwrites |= sampling_overwrites(options, spec);
        if (spec->has_own_ring)
            return FAIL_USAGE(error, "--wall cannot be combined with a hardware trace such as %s",
                              spec->name);
    }
    if (overwrites)
        return FAIL_USAGE(error,
                          "--wall cannot be combined with overwriting rings; to keep only recent files, "
                          "record with --switch-output");
    /* The waits have switch records of their own, which must not be stored twice. */
    options->sample_cpu |= options->switch_events;
    options->switch_events = false;
    options->spare_locked_size += switch_rings_size(target->cpus.count, options->ring_size);
    options->spare_locked_size += options->traces_locks ? breakpoints_locked_size(target->cpus.count) : 0;
    return true;
}

static enum loop_action reap_orphans(void *context, const struct run_wakeup *wakeup)
{
    struct wait_source *source = context;
    orphans_reap(&source->orphans, wakeup->signals & SIGNAL_BIT(SIGCHLD));
    return LOOP_CONTINUE;
}

/* The attributes that both events share, whose sample_type is only the sample_id fields. */
static struct perf_event_attr common_attr(const struct session *session)
{
    const struct perf_event_attr *first = &session->set.events.list.items[0]->attr;
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .sample_period = 1,
                                    .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
                                                   PERF_SAMPLE_TIME | (first->sample_type & PERF_SAMPLE_CPU),
                                    .read_format = first->read_format,
                                    .inherit = session->target.inherit,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .sample_id_all = true,
                                    .use_clockid = first->use_clockid,
                                    .clockid = first->clockid};
}

static void add_events(struct wait_source *source, struct perf_event_attr attr)
{
    struct session *session = source->session;
    attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_RAW;
    struct perf_event_attr facts = attr;
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.context_switch = true;
    attr.exclude_kernel = !source->poller.reads_kernel_stacks;
    struct event *waits = session_add_event(session, &attr, WAIT_EVENT_NAME);
    vector_each(id, &source->rings.ids)
        events_add_id(&session->set.events, waits, *id);
    source->wait_event = waits;
    source->poller.states.fact_event = session_add_event(session, &facts, WAIT_FACT_EVENT_NAME);
    session->unwinds = true;
}

bool wait_source_open(struct session *session, struct error *error)
{
    if (!session->options->wall)
        return true;
    struct wait_source *source = session->waits = NEW(struct wait_source);
    struct wait_poller *poller = &source->poller;
    struct perf_event_attr attr = common_attr(session);
    source->session = session;
    source->sockets = socket_names_new();
    poller->batch_is_due = poller->interruption = -1;
    if (!switch_rings_open(&source->rings, &session->target, &attr, session->options->ring_size, error))
        return false;
    poller->reads_kernel_stacks = kernel_frames_open(&source->kernel_frames);
    poller->limits = (poller->reads_kernel_stacks ? 0 : LIMIT_NO_KERNEL_STACKS) |
                     (source->rings.has_wake_ups ? 0 : LIMIT_NO_WAKERS) |
                     (proc_counts_run_delay() ? 0 : LIMIT_NO_RUN_DELAY);
    poller->states = (struct thread_states){
        .rings = &source->rings, .target = &session->target, .clock = session->options->clock};
    add_events(source, attr);
    thread_states_init(&poller->states, &attr);
    lock_source_open(&source->locks, session, source->wait_event->attr);
    poller->see_wait = lock_source_see_wait;
    poller->context = &source->locks;
    poller->interpreters = session->feed.interpreters;
    if (session->target.is_command && session->target.inherit)
        orphans_adopt(&source->orphans);
    /* `batch_is_due` only has to wake the loop, because the session drains after every wake-up. */
    run_add_source(
        &session->run,
        (struct run_source){.context = source, .service = reap_orphans, .descriptor = &poller->batch_is_due});
    return wait_poller_start(poller, error);
}

void wait_source_observe(struct wait_source *source, bool observes)
{
    if (!source)
        return;
    wait_poller_observe(&source->poller, observes);
    lock_source_observe(&source->locks, observes);
}

/* This comes before any other work on a batch, because a socket may be closed at any time. */
static void name_sockets(struct wait_source *source)
{
    vector_each(caught, &source->batch.catches) {
        struct wait_object *object = &caught->object;
        if (object->socket_inode)
            output_text(&object->text, socket_names_find(&source->sockets, caught->tid, object->descriptor,
                                                         object->socket_inode));
    }
}

void wait_source_take(struct wait_source *source)
{
    if (!source)
        return;
    wait_poller_take(&source->poller, &source->batch);
    name_sockets(source);
    lock_source_take(&source->locks);
}

void wait_source_end_file(struct wait_source *source)
{
    if (!source)
        return;
    wait_poller_take_and_begin(&source->poller, &source->batch);
    name_sockets(source);
    lock_source_end_file(&source->locks);
    wait_source_deliver(source);
}

enum { MOST_REGISTERS = 9 };

/*
 * The registers that /proc gives, in the order of their perf numbers. An argument can matter for unwinding:
 * vfork, for one, keeps its return address in such a register.
 */
static struct sample_registers registers_of(const struct blocked_call *call, uint64_t *values)
{
    const uint64_t *arguments = call->arguments;
    bool has_arguments = call->number != NO_SYSTEM_CALL;
#if defined(__aarch64__)
    const struct known_register {
        unsigned number;
        bool is_known;
        uint64_t value;
    } known[] = {{.number = PERF_REG_ARM64_X0, .is_known = has_arguments, .value = arguments[0]},
                 {.number = PERF_REG_ARM64_SP, .is_known = true, .value = call->stack_pointer},
                 {.number = PERF_REG_ARM64_PC, .is_known = true, .value = call->instruction_pointer}};
#else
    /*
     * While a call lasts, the kernel keeps -ENOSYS in rax. In a clone call, a 0 in rax would mean that this
     * thread is the new child.
     */
    const struct known_register {
        unsigned number;
        bool is_known;
        uint64_t value;
    } known[] = {{.number = PERF_REG_X86_AX, .is_known = has_arguments, .value = (uint64_t)-ENOSYS},
                 {.number = PERF_REG_X86_DX, .is_known = has_arguments, .value = arguments[2]},
                 {.number = PERF_REG_X86_SI, .is_known = has_arguments, .value = arguments[1]},
                 {.number = PERF_REG_X86_DI, .is_known = has_arguments, .value = arguments[0]},
                 {.number = PERF_REG_X86_SP, .is_known = true, .value = call->stack_pointer},
                 {.number = PERF_REG_X86_IP, .is_known = true, .value = call->instruction_pointer},
                 {.number = PERF_REG_X86_R8, .is_known = has_arguments, .value = arguments[4]},
                 {.number = PERF_REG_X86_R9, .is_known = has_arguments, .value = arguments[5]},
                 {.number = PERF_REG_X86_R10, .is_known = has_arguments, .value = arguments[3]}};
#endif
    struct sample_registers registers = {.abi = call->is_32_bit ? PERF_SAMPLE_REGS_ABI_32
                                                                : PERF_SAMPLE_REGS_ABI_64,
                                         .values.data = (const uint8_t *)values};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (!known[i].is_known)
            continue;
        registers.mask |= 1ULL << known[i].number;
        values[registers.values.count++] = known[i].value;
    }
    return registers;
}

static void name_futex(struct machine *machine, struct wait_catch *caught)
{
    /* A variable up to the size of a pthread_rwlock_t is the lock or condition variable itself. */
    enum { LARGEST_PRIMITIVE = 56 };
    const struct space *space = tasks_find(&machine->tasks, caught->pid, caught->tid, caught->time).space;
    uint64_t offset;
    const struct symbol *symbol =
        variable_at(&machine->origin, space, caught->object.wait.futex_address, caught->time, &offset);
    if (!symbol)
        return;
    const char *global_lock = runtime_global_lock_in(symbol->name);
    if (global_lock) {
        /*
         * A runtime's global lock is built from condition variables, so its futex shows neither that it is a
         * lock nor which thread holds it.
         */
        caught->object.wait.kind = WAIT_LOCK;
        caught->object.wait.futex_address = 0;
        return output_text(&caught->object.text, global_lock);
    }
    demangle(symbol->name, &caught->object.text);
    if (offset && symbol->size > LARGEST_PRIMITIVE)
        output_format(&caught->object.text, "+0x%llx", (unsigned long long)offset);
}

static void deliver_wait(struct wait_source *source, struct wait_catch *caught)
{
    struct session *session = source->session;
    struct wait_object *object = &caught->object;
    if (object->wait.futex_address && object->wait.kind != WAIT_THREAD)
        name_futex(session->machine, caught);
    object->wait.object = output_string(&object->text);
    source->raw.size = source->record.size = source->chain.count = 0;
    caught_wait_write(&source->raw, &object->wait);
    vector_push(&source->chain, PERF_CONTEXT_KERNEL);
    if (caught->kernel_stack)
        kernel_frames_parse(&source->kernel_frames, caught->kernel_stack, &source->chain);
    bool is_in_kernel = source->chain.count > 1;
    struct sample sample = {.event = source->wait_event,
                            .cpu_mode = is_in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                            .ip = is_in_kernel ? source->chain.items[1] : caught->call.instruction_pointer,
                            .pid = caught->pid,
                            .tid = caught->tid,
                            .cpu = caught->cpu,
                            .time = caught->time,
                            .callchain = {.data = (const uint8_t *)source->chain.items,
                                          .count = is_in_kernel ? (uint32_t)source->chain.count : 0},
                            .raw = output_contents(&source->raw)};
    wait_sample_write(&source->record, &sample);
    struct record record = record_at(output_contents(&source->record).data, false);
    sample_parse(&session->set.events, &record, &sample);
    /* The registers and the stack are not in the record, because a stack can be larger than any record. */
    uint64_t registers[MOST_REGISTERS];
    if (!caught->limit) {
        sample.user_registers = registers_of(&caught->call, registers);
        sample.stack = output_contents(&caught->stack);
    }
    /* A new process can block before its interpreter is known, and a wait is caught only once. */
    if (!caught->frames.is_captured &&
        wait_catch_read_frames(caught, session->feed.interpreters, &source->interpreter_reader))
        caught->frames.is_captured = wait_poller_wait_lasts(&source->poller, caught);
    session->feed.attached[0].frames = &caught->frames;
    session->consumer.wait(session->consumer.context, &record, &sample);
    session->feed.attached[0].frames = NULL;
}

void wait_source_deliver(struct wait_source *source)
{
    if (!source)
        return;
    const struct session_consumer *consumer = &source->session->consumer;
    vector_each(caught, &source->batch.catches)
        deliver_wait(source, caught);
    consumer->switches(consumer->context, output_contents(&source->batch.records));
    wait_batch_clear(&source->batch);
    lock_source_deliver(&source->locks);
}

void wait_source_check(const struct wait_source *source, struct health *health)
{
    if (!source)
        return;
    health_note_wait_limits(health, source->batch.limits);
    if (source->batch.losses)
        health_add_note(health,
                        "Some switch records were lost, because a ring was full %s time%s. Use a larger -m.",
                        GROUPED(source->batch.losses), PLURAL(source->batch.losses));
}

void wait_source_free(struct wait_source *source)
{
    if (!source)
        return;
    wait_poller_free(&source->poller);
    lock_source_free(&source->locks);
    switch_rings_close(&source->rings);
    kernel_frames_free(&source->kernel_frames);
    socket_names_free(&source->sockets);
    orphans_free(&source->orphans);
    wait_batch_free(&source->batch);
    interpreter_reader_free(&source->interpreter_reader);
    vector_free(&source->chain);
    output_free(&source->raw);
    output_free(&source->record);
    free(source);
}
