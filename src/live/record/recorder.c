#include "live/record/recorder.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/events/sample_rate.h"
#include "live/record/replay.h"

#include <stdio.h>
#include <unistd.h>

/*
 * The times and sizes here were chosen by judgement. A killed recorder loses at most one flush interval of
 * samples.
 */
#define FLUSH_INTERVAL (250 * MILLISECOND)
#define PRUNE_INTERVAL SECOND
/* Tasks are kept for this long after their exit, for the samples that are still in the rings. */
#define EXITED_TASK_TIME (2 * SECOND)
/* The flight recorder keeps this much history by default. */
#define FLIGHT_TIME (12 * SECOND)
/* With -m it keeps what fits into that size, but no more history than this once many tasks have exited. */
#define LONGEST_FLIGHT_TIME (120 * SECOND)
enum {
    FLUSH_SIZE = 1 << 20,
    LARGEST_FLIGHT = 1 << 30, /* The most bytes that the flight recorder keeps without -m. */
    /* Pruning shortens a flight recorder's history, so it waits for this many exits or other changes. */
    FEW_EXITED_TASKS = 256,
    FEW_CHANGES = 64 * FEW_EXITED_TASKS,
};

static void take_arguments(void *context, const struct side_band *record)
{
    struct recorder *recorder = context;
    struct recording_file *file = recorder->finishing ?: &recorder->file;
    bool is_direct = recorder->writes_continuously || recorder->finishing;
    side_band_prepare_for_file(file, (struct bytes){0}, record,
                               is_direct ? &file->writer.records
                                         : flight_room(&recorder->flight, record->time));
}

static void take_other(void *context, struct bytes bytes, const struct side_band *parsed)
{
    struct recorder *recorder = context;
    uint32_t type = parsed ? parsed->type : 0;
    if (parsed)
        command_lines_follow(&recorder->command_lines, &recorder->session.machine->tasks, parsed);
    recorder->changes_since_prune += type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM;
    if (recorder->writes_continuously)
        recording_file_add_side_band(&recorder->file, bytes, parsed);
    else if (type == PERF_RECORD_LOST || type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE ||
             type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE || type == PERF_RECORD_READ)
        side_band_prepare_for_file(&recorder->file, bytes, parsed,
                                   flight_room(&recorder->flight, parsed->time));
}

static void begin_samples(void *context)
{
    resolver_reset(((struct recorder *)context)->resolver, false);
}

static void store_sample(const struct session *session, struct resolver *resolver,
                         struct recording_file *file, struct flight *flight, const struct record *record,
                         const struct sample *sample)
{
    if (sampling_overwrites(session->options, &session->options->events.items[sample->event->index])) {
        flight->holds_samples = true;
        sample_prepare_for_file(session, resolver, record, sample, flight_room(flight, sample->time));
    } else {
        recording_file_add_sample(file, session, resolver, record, sample);
    }
}

static void take_sample(void *context, const struct record *record, const struct sample *sample)
{
    struct recorder *recorder = context;
    if (recorder->options->on_sample)
        recorder->options->on_sample(recorder->options->context, recorder, sample);
    store_sample(&recorder->session, recorder->resolver, &recorder->file, &recorder->flight, record, sample);
}

static void begin_workers(void *context, unsigned count)
{
    struct recorder *recorder = context;
    extra_workers_begin(&recorder->workers, count, recorder->session.machine, &recorder->file);
}

static void take_sample_on_worker(void *context, unsigned index, const struct record *record,
                                  const struct sample *sample)
{
    struct recorder *recorder = context;
    struct extra_worker *worker = recorder->workers.items[index - 1];
    store_sample(&recorder->session, worker->resolver, &worker->part, &worker->flight, record, sample);
}

static void end_workers(void *context)
{
    struct recorder *recorder = context;
    extra_workers_collect_records(&recorder->workers, &recorder->file, &recorder->flight);
}

/*
 * The period of a sample that reads a counter is the counter's growth since the sample before, so all such
 * samples must go to one worker.
 */
static bool allows_workers(const struct recorder_options *options)
{
    vector_each(spec, &options->sampling.events)
        if (spec->attr.sample_type & PERF_SAMPLE_READ)
            return false;
    return !options->on_sample;
}

static void take_wait(void *context, const struct record *record, const struct sample *sample)
{
    struct recorder *recorder = context;
    recording_file_add_wait(&recorder->file, &recorder->session, recorder->resolver, record, sample);
}

static void take_switches(void *context, struct bytes records)
{
    output_bytes(&((struct recorder *)context)->file.writer.records, records.data, records.size);
}

/*
 * Appends the flight recorder's records to the file. Returns the time at which the file's account must begin.
 */
static uint64_t write_flight(struct recorder *recorder, struct recording_file *file)
{
    bool has_side_band = recorder->writes_continuously && file == &recorder->file;
    struct time_range written =
        flight_write(&recorder->flight, &recorder->session, recorder->resolver, file, !has_side_band);
    if (recorder->options->switches)
        recorder->flight.written_until = written.last + 1;
    /*
     * Where only some events overwrite, the account covers the same period as the events that sample by time.
     */
    bool is_for_flight = !has_side_band || sampling_overwrites_time(&recorder->options->sampling);
    return MAX(recorder->account_start, is_for_flight ? written.first : 0);
}

static void remark(const struct recorder *recorder, const char *text)
{
    if (recorder->options->on_remark)
        recorder->options->on_remark(recorder->options->context, text);
}

/* Decides what becomes of the earlier recordings, and reports anything unexpected to the user. */
static bool settle_file(struct recorder *recorder, struct recording_file *file, enum run_outcome outcome,
                        struct error *error)
{
    struct recorder_options *options = recorder->options;
    CLEANUP(text_list_free) text_list remarks = {0};
    if (outcome == RUN_SUCCEEDED && options->keeps_displaced)
        outcome = RUN_FAILED;
    bool settled = destination_settle(&file->destination, outcome, &remarks, error);
    if (settled && options->switches && options->stamps_finished_files) {
        AUTO_FREE char *stamped = file_series_name(&recorder->series, options->output);
        settled = destination_rename(&file->destination, text_base_name(stamped), error);
    }
    if (settled && options->most_files)
        file_series_add(&recorder->series, &file->destination, options->most_files);
    if (options->announces_move && file->destination.rotation.moved_earlier)
        vector_push(&remarks, text_format("The earlier %s is now %s.old.", options->output, options->output));
    vector_each(text, &remarks)
        remark(recorder, *text);
    snprintf(options->written_path, sizeof options->written_path, "%s", file->destination.path);
    return settled;
}

static bool finish_file(struct recorder *recorder, struct recording_file *file, struct error *error)
{
    const struct recorder_options *options = recorder->options;
    struct run *run = &recorder->session.run;
    enum run_outcome outcome = recorder->ending ? run_judge(run) : RUN_SUCCEEDED;
    session_drain_with_jit_files(&recorder->session);
    if (file == &recorder->file && !trace_rings_drain(&recorder->trace, file, true, error))
        return false;
    uint64_t reading = 0;
    if (!recorder->ending) {
        reading = session_take_reading(&recorder->session);
        session_drain(&recorder->session);
        wait_source_end_file(recorder->session.waits);
    }
    uint64_t since = recorder->is_flight_recorder ? write_flight(recorder, file) : recorder->account_start;
    extra_workers_collect_counts(&recorder->workers, &recorder->file);
    recorder->finishing = file;
    command_lines_report_living(&recorder->command_lines);
    recorder->finishing = NULL;
    if (options->on_finishing)
        options->on_finishing(options->context, recorder, file);
    file->account = session_account(&recorder->session, since);
    file->account.totals.is_snapshot = recorder->is_flight_recorder;
    if (options->switches) {
        recorder->account_start = reading;
        session_restart_account(&recorder->session);
    }
    if (!recorder->ending)
        sample_feed_guard(&recorder->session.feed);
    bool finished =
        recording_file_finish(file, &recorder->session, error) && settle_file(recorder, file, outcome, error);
    /* The file is safe, and naming its samples for the health can take long, so let Ctrl-C interrupt that. */
    if (finished && options->on_file && recorder->ending && !workload_is_running(&run->workload))
        signals_release();
    if (finished && options->on_file)
        options->on_file(options->context, recorder, file);
    return finished;
}

static bool open_file(struct recorder *recorder, struct recording_file *file, bool has_timestamp,
                      struct error *error)
{
    AUTO_FREE char *path = has_timestamp ? file_series_name(&recorder->series, recorder->options->output)
                                         : text_copy(recorder->options->output);
    bool opened = recording_file_open(file, &recorder->session, path, recorder->options->output_name, error);
    recorder->options->failed_to_write = !opened;
    file->tracks_health = recorder->options->tracks_health;
    if (opened && file == &recorder->file)
        trace_rings_begin_file(&recorder->trace, file);
    return opened;
}

static bool open_next_file(struct recorder *recorder, struct error *error)
{
    const struct recorder_options *options = recorder->options;
    return open_file(recorder, &recorder->file, options->switches && !options->stamps_finished_files, error);
}

static bool switch_file(struct recorder *recorder, struct error *error)
{
    bool finished = finish_file(recorder, &recorder->file, error);
    recording_file_close(&recorder->file);
    recorder->file_began = clock_now();
    if (!finished || !open_next_file(recorder, error))
        return false;
    if (!recorder->writes_continuously)
        return true;
    AUTO_VECTOR task_list living = {0};
    tasks_list_living(&recorder->session.machine->tasks, &living);
    machine_replay(recorder->session.machine, &living, recorder->session.newest_time,
                   recorder->file.events.list.items[0], &recorder->file.writer.records);
    return destination_publish(&recorder->file.destination, error);
}

/* Writes the flight recorder's samples to a file of their own, or begins the next file. */
static bool take_snapshot(struct recorder *recorder, struct error *error)
{
    if (recorder->options->switches)
        return switch_file(recorder, error);
    if (recorder->trace.info.snapshot)
        return trace_rings_drain(&recorder->trace, &recorder->file, true, error);
    if (!recorder->is_flight_recorder || !recorder->file.destination.is_file) {
        remark(recorder, "No snapshot was written: that needs --overwrite, --snapshot or --switch-output, "
                         "and a file for -o.");
        return true;
    }
    struct recording_file file;
    bool written = open_file(recorder, &file, true, error) && finish_file(recorder, &file, error);
    recording_file_close(&file);
    /* The recording goes on, so a later snapshot can still succeed. */
    if (!written)
        remark(recorder, error->message);
    return true;
}

/* Keeps memory from growing: forgets the tasks that no sample, written or kept, can need. */
static void prune(struct recorder *recorder)
{
    struct session *session = &recorder->session;
    size_t chosen_size = recorder->options->sampling.ring_size * session->rings.cpu_count;
    uint64_t history = EXITED_TASK_TIME;
    if (recorder->is_flight_recorder)
        history = chosen_size ? LONGEST_FLIGHT_TIME : FLIGHT_TIME;
    uint64_t horizon = subtract_saturating(session->newest_time, history);
    flight_trim(&recorder->flight, chosen_size ? 0 : horizon, chosen_size ?: LARGEST_FLIGHT);
    record_tally_finish(&session->tally);
    record_tally_finish(&recorder->file.tally.records);
    if (recorder->is_flight_recorder && session->machine->tasks.exited < FEW_EXITED_TASKS &&
        recorder->changes_since_prune < FEW_CHANGES)
        return;
    recorder->changes_since_prune = 0;
    recorder->flight.kept_since = MAX(recorder->flight.kept_since, horizon);
    recorder->pruning.names = &recorder->file.names;
    recorder->pruning.unsettled = &recorder->file.tally;
    recorder->pruning.tally = &recorder->file.tally.samples;
    extra_workers_collect_counts(&recorder->workers, &recorder->file);
    /* The extra workers' resolvers would still refer to the binaries that were released. */
    if (pruning_run(&recorder->pruning, session, recorder->resolver, horizon))
        extra_workers_free(&recorder->workers);
    /* A pipe has no room for stored names. */
    if (recorder->file.destination.is_stream)
        output_free(&recorder->file.names.block);
}

static enum loop_action service_trace_rings(void *context, const struct run_wakeup *wakeup)
{
    struct recorder *recorder = context;
    return trace_rings_drain(&recorder->trace, &recorder->file, false, wakeup->error) ? LOOP_CONTINUE
                                                                                      : LOOP_FAIL;
}

/* Obeys SIGUSR2 and the commands on the control channel. */
static enum loop_action service_control(void *context, const struct run_wakeup *wakeup)
{
    struct recorder *recorder = context;
    bool written = !(wakeup->signals & SIGNAL_BIT(SIGUSR2)) || take_snapshot(recorder, wakeup->error);
    enum loop_action action = LOOP_CONTINUE;
    if (wakeup->is_readable)
        control_receive(&recorder->control);
    for (enum control_command command; (command = control_next(&recorder->control));) {
        if (command == CONTROL_ENABLE || command == CONTROL_DISABLE)
            session_enable(&recorder->session, command == CONTROL_ENABLE);
        else if (command == CONTROL_SNAPSHOT)
            written = written && take_snapshot(recorder, wakeup->error);
        else if (command == CONTROL_STOP)
            action = LOOP_STOP;
        else if (command == CONTROL_UNKNOWN)
            remark(recorder, "--control: the commands are enable, disable, snapshot, stop and ping.");
        control_acknowledge(&recorder->control);
    }
    return written ? action : LOOP_FAIL;
}

/* Ends the start delay, prunes, switches files and flushes, each when it is due. */
static bool do_timed_work(struct recorder *recorder, uint64_t now, struct error *error)
{
    struct recorder_options *options = recorder->options;
    struct perf_writer *writer = &recorder->file.writer;
    if (options->delay > 0 && now >= recorder->began + (uint64_t)options->delay) {
        options->delay = 0;
        session_enable(&recorder->session, true);
    }
    if (now >= recorder->pruned + PRUNE_INTERVAL) {
        recorder->pruned = now;
        /* A snapshot's account must begin at a reading of the totals, so one is taken every second. */
        if (recorder->is_flight_recorder)
            session_take_reading(&recorder->session);
        prune(recorder);
    }
    if ((options->switch_time && now >= recorder->file_began + options->switch_time) ||
        (options->switch_size && writer->data_size >= options->switch_size))
        return switch_file(recorder, error);
    if (writer->records.size < FLUSH_SIZE && now < recorder->flushed + FLUSH_INTERVAL)
        return true;
    recorder->flushed = now;
    return perf_writer_flush(writer, error);
}

static enum loop_action service_timers(void *context, const struct run_wakeup *wakeup)
{
    return do_timed_work(context, clock_now(), wakeup->error) ? LOOP_CONTINUE : LOOP_FAIL;
}

static enum loop_action service_size_limit(void *context, const struct run_wakeup *wakeup)
{
    struct recorder *recorder = context;
    struct perf_writer *writer = &recorder->file.writer;
    uint64_t limit = recorder->options->largest_size;
    if (wakeup->is_last || writer->data_size + writer->records.size < limit)
        return LOOP_CONTINUE;
    /* With compression, only writing the records shows their size. */
    if (!perf_writer_flush(writer, wakeup->error))
        return LOOP_FAIL;
    if (writer->data_size < limit)
        return LOOP_CONTINUE;
    remark(recorder, "The file has reached --max-size, so the recording ends.");
    return LOOP_STOP;
}

static uint64_t time_left_in_delay(void *context)
{
    const struct recorder *recorder = context;
    int64_t delay = recorder->options->delay;
    return delay > 0 ? subtract_saturating(recorder->began + (uint64_t)delay, clock_now()) : UINT64_MAX;
}

static enum loop_action service_client(void *context, const struct run_wakeup *wakeup)
{
    struct recorder *recorder = context;
    const struct recorder_options *options = recorder->options;
    recorder->poll_interval = wakeup->is_last ? 0 : options->on_poll(options->context, recorder);
    return recorder->poll_interval ? LOOP_CONTINUE : LOOP_STOP;
}

static uint64_t client_poll_interval(void *context)
{
    return ((const struct recorder *)context)->poll_interval;
}

static bool record_until_end(struct recorder *recorder, struct error *error)
{
    struct run *run = &recorder->session.run;
    recorder->began = recorder->flushed = recorder->pruned = recorder->file_began = clock_now();
    recorder->poll_interval = MILLISECOND;
    run_add_source(run, command_lines_source(&recorder->command_lines));
    run_add_source(run, (struct run_source){.context = recorder, .service = service_trace_rings});
    run_add_source(run, (struct run_source){.context = recorder,
                                            .service = service_control,
                                            .descriptor = &recorder->control.commands});
    run_add_source(run, (struct run_source){.context = recorder,
                                            .service = service_timers,
                                            .interval = FLUSH_INTERVAL,
                                            .longest_sleep = time_left_in_delay});
    if (recorder->options->largest_size)
        run_add_source(run, (struct run_source){.context = recorder, .service = service_size_limit});
    if (recorder->options->on_poll)
        run_add_source(run, (struct run_source){.context = recorder,
                                                .service = service_client,
                                                .longest_sleep = client_poll_interval});
    return run_loop(run, error);
}

static bool set_up(struct recorder *recorder, char *const *command, struct error *error)
{
    struct recorder_options *options = recorder->options;
    struct session *session = &recorder->session;
    bool to_stdout = destination_is_stdout(options->output);
    if (to_stdout && (options->switches || isatty(STDOUT_FILENO)))
        return FAIL_USAGE(error, options->switches ? "--switch-output needs a file for -o"
                                                   : "-o - would write binary data to the terminal");
    if (options->most_files && !options->switches)
        return FAIL_USAGE(error, "--switch-max-files needs --switch-output");
    options->sampling.starts_disabled = options->delay;
    if (!control_open(&recorder->control, options->control, error) ||
        !trace_rings_plan(&options->sampling, error) ||
        !session_open(session, &options->sampling, command,
                      to_stdout || options->keeps_stdout ? STDERR_FILENO : -1, error) ||
        !trace_rings_open(&recorder->trace, session, error))
        return false;
    session->features.compression_level = options->compression_level;
    recorder->resolver = resolver_new(session->machine);
    recorder->resolver->keep_jit_addresses = true;
    vector_each(spec, &options->sampling.events)
        *(sampling_overwrites(&options->sampling, spec) ? &recorder->is_flight_recorder
                                                        : &recorder->writes_continuously) = true;
    if (!open_next_file(recorder, error))
        return false;
    recorder->command_lines =
        (struct command_lines){.options = &options->sampling, .take = take_arguments, .context = recorder};
    if (command)
        command_lines_begin(&recorder->command_lines, session->run.workload.pid, command);
    struct session_consumer consumer = {.context = recorder,
                                        .other = take_other,
                                        .begin_samples = begin_samples,
                                        .sample = take_sample,
                                        .wait = take_wait,
                                        .switches = take_switches};
    if (allows_workers(options)) {
        consumer.begin_workers = begin_workers;
        consumer.sample_on_worker = take_sample_on_worker;
        consumer.end_workers = end_workers;
    }
    session_begin(session, consumer);
    if (options->on_start)
        options->on_start(options->context, recorder);
    /* The earlier recording is moved aside only once the command has started. */
    return run_start_command(&session->run, error) &&
           (!recorder->writes_continuously || destination_publish(&recorder->file.destination, error));
}

/* After a failure to write, keeps the file if any samples reached it, and says in the remedy what is left. */
static void keep_partial_file(struct recorder *recorder, struct error *error)
{
    struct recording_file *file = &recorder->file;
    bool has_data = recorder->trace.written || file->writer.holds_samples;
    recorder->options->failed_to_write = true;
    recorder->options->saved_part =
        file->destination.path && has_data && settle_file(recorder, file, RUN_FAILED, &(struct error){0});
    if (!has_data)
        destination_settle(&file->destination, RUN_SAVED_NOTHING, NULL, &(struct error){0});
    if (!file->destination.is_file)
        return;
    if (recorder->options->saved_part)
        error_set_remedy(error,
                         "What was written so far can still be reported from %s. Free some space, or record "
                         "elsewhere with -o.",
                         file->destination.path);
    else
        error_set_remedy(
            error, "No samples were saved to that file. Record again with -o and a directory that has room.");
}

bool recorder_run(struct recorder_options *options, char *const *command, int *status, struct error *error)
{
    struct recorder recorder = {.options = options, .control = {.commands = -1, .acknowledgements = -1}};
    struct session *session = &recorder.session;
    int64_t first_rate_limit = sample_rate_limit();
    bool started = set_up(&recorder, command, error);
    bool recorded = started && record_until_end(&recorder, error);
    if (recorded) {
        recorder.ending = true;
        session_end(session);
        recorded = finish_file(&recorder, &recorder.file, error);
    } else if (started) {
        session_enable(session, false);
    }
    if (started && !recorded)
        keep_partial_file(&recorder, error);
    if (recorder.ending) {
        workload_cut_short(&session->run.workload);
    } else if (session->run.workload.started_at) {
        AUTO_FREE char *text = text_format("Recording stopped (%s). The command runs on.", error->message);
        if (started && workload_is_running(&session->run.workload))
            remark(&recorder, text);
        workload_finish(&session->run.workload);
    }
    AUTO_FREE char *rate_drop = sample_rate_describe_drop(first_rate_limit);
    if (rate_drop)
        remark(&recorder, rate_drop);
    *status = session->run.workload.status;
    recording_file_close(&recorder.file);
    flight_free(&recorder.flight);
    extra_workers_free(&recorder.workers);
    file_series_free(&recorder.series);
    command_lines_free(&recorder.command_lines);
    resolver_free(recorder.resolver);
    control_close(&recorder.control);
    trace_rings_close(&recorder.trace);
    session_close(session);
    return recorded;
}
