/* Writes JSON Lines: one row for each stack in each second. Several threads format the rows at once. */
#include "view/export/exports.h"

#include "base/workers.h"
#include "view/export/folded.h"
#include "view/export/quoted_names.h"
#include "view/output/json.h"

enum { ROWS_PER_JOB = 1024 };

struct row_writing {
    const struct profile *profile;
    struct quoted_names names;
    struct ordered_writer writer;
    struct output texts[MOST_WORKERS];
};

/*
 * Formats the part of a row that comes before the stack. Consecutive rows reuse it while their time and
 * context stay the same.
 */
static void describe_row(const struct profile *profile, const struct time_bucket *bucket, struct sink *start)
{
    const struct context *context = &profile->contexts.items[bucket->context];
    AUTO_OUTPUT struct output process = {0};
    if (context->comm)
        output_folded_name(&process, context->comm);
    struct json json = {.sink = start};
    start->out.size = 0;
    json_open_object(&json, NULL);
    json_text(&json, "host", context->host ?: "");
    json_number(&json, "time", bucket->time);
    json_text(&json, "event", profile->events.items[context->event].name);
    json_text(&json, "process", output_string(&process));
    json_raw(&json, "stack", "\"", 1);
}

static void finish_row(const struct row_writing *writing, const struct time_bucket *bucket, u32_vector *path,
                       struct output *out)
{
    profile_path(writing->profile, bucket->node, path);
    for (size_t i = path->count - 1; i--;) {
        struct bytes name =
            quoted_name(&writing->names, writing->profile->tree.nodes.items[path->items[i]].label);
        output_bytes(out, name.data + 1, name.size - 2);
        output_char(out, i ? ';' : '"');
    }
    output_text(out, ",\"weight\":");
    const struct profile *profile = writing->profile;
    const struct profile_event *event =
        &profile->events.items[profile->contexts.items[bucket->context].event];
    output_decimal(out, profile_event_samples(event, bucket->weight), 0, ' ');
    output_text(out, ",\"period\":");
    output_decimal(out, bucket->weight.period, 0, ' ');
    output_text(out, "}\n");
}

static void write_rows(void *context, unsigned worker, size_t job)
{
    struct row_writing *writing = context;
    const time_bucket_list *time_buckets = &writing->profile->time_buckets;
    const struct time_bucket *first = time_buckets->items + job * ROWS_PER_JOB,
                             *end = time_buckets->items + MIN((job + 1) * ROWS_PER_JOB, time_buckets->count);
    struct output out = writing->texts[worker];
    struct sink start = {.descriptor = -1};
    AUTO_VECTOR u32_vector path = {0};
    for (const struct time_bucket *bucket = first; bucket < end && !writing->writer.failure; bucket++) {
        if (bucket == first || bucket->time != bucket[-1].time || bucket->context != bucket[-1].context)
            describe_row(writing->profile, bucket, &start);
        output_bytes(&out, start.out.data, start.out.size);
        finish_row(writing, bucket, &path, &out);
        ordered_spill(&writing->writer, job, &out);
    }
    ordered_write(&writing->writer, job, &out, true);
    writing->texts[worker] = out;
    output_free(&start.out);
}

void export_jsonl(const struct export_request *request, struct sink *sink)
{
    const struct profile *profile = request->profile;
    struct row_writing writing = {.profile = profile,
                                  .names = quoted_names_of(profile, true),
                                  .writer = {.descriptor = sink->descriptor}};
    workers_run((profile->time_buckets.count + ROWS_PER_JOB - 1) / ROWS_PER_JOB, write_rows, &writing);
    sink->failure = writing.writer.failure;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        output_free(&writing.texts[i]);
    quoted_names_free(&writing.names);
}
