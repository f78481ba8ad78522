#include "live/record/extra_workers.h"

void extra_workers_begin(extra_workers *workers, unsigned count, struct machine *machine,
                         const struct recording_file *file)
{
    while (workers->count + 1 < count) {
        struct extra_worker *worker = *vector_push(workers, NEW(struct extra_worker));
        worker->resolver = resolver_new(machine);
        worker->resolver->keep_jit_addresses = true;
        worker->resolver->worker = (unsigned)workers->count;
        worker->part.first_time = UINT64_MAX;
        worker->part.tracks_health = file->tracks_health;
    }
    for (unsigned i = 0; i + 1 < count; i++)
        resolver_reset(workers->items[i]->resolver, false);
}

void extra_workers_collect_records(const extra_workers *workers, struct recording_file *file,
                                   struct flight *flight)
{
    vector_each(worker, workers) {
        struct recording_file *part = &(*worker)->part;
        output_bytes(&file->writer.records, part->writer.records.data, part->writer.records.size);
        file->first_time = MIN(file->first_time, part->first_time);
        file->last_time = MAX(file->last_time, part->last_time);
        part->writer.records.size = part->last_time = 0;
        part->first_time = UINT64_MAX;
        flight_merge(flight, &(*worker)->flight);
    }
}

void extra_workers_collect_counts(const extra_workers *workers, struct recording_file *file)
{
    vector_each(worker, workers) {
        name_store_merge(&file->names, &(*worker)->part.names);
        file_tally_merge(&file->tally, &(*worker)->part.tally);
    }
}

void extra_workers_free(extra_workers *workers)
{
    vector_each(each, workers) {
        struct extra_worker *worker = *each;
        resolver_free(worker->resolver);
        output_free(&worker->part.writer.records);
        name_store_free(&worker->part.names);
        file_tally_free(&worker->part.tally);
        flight_free(&worker->flight);
        free(worker);
    }
    vector_free(workers);
}
