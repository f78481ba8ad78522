/*
 * Writes a perf.data file of Intel memory samples, for machines that cannot record one. Usage:
 * FILE [CPUID] < SCRIPT.
 * The script's numbers are decimal or hexadecimal, and its lines are:
 *   map PID START SIZE OFFSET INODE PROTECTION FLAGS PATH
 *   samples COUNT PID TID CPU IP ADDRESS PHYSICAL SOURCE LATENCY LINES
 * The samples go round LINES consecutive cache lines. With several, their latencies vary too.
 */
#include "format/perf_writer.h"
#include "format/side_band.h"

#include <fcntl.h>
#include <stdio.h>

enum { CPUS = 8, EVENT_ID = 1, FLUSH_SIZE = 1 << 20 };
enum { COUNT, PID, TID, CPU, IP, ADDRESS, PHYSICAL, SOURCE, LATENCY, LINES, FIELDS };

static uint64_t time_now = 1000000;

static char *read_numbers(char *text, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoull(text, &text, 0);
    return text;
}

static void add_mapping(struct output *out, const struct event *event, char *text)
{
    uint64_t field[7];
    char *path = read_numbers(text, field, COUNT_OF(field)) + 1;
    path[strcspn(path, "\n")] = 0;
    int32_t pid = (int32_t)field[0];
    struct side_band record = {.event = event,
                               .type = PERF_RECORD_MMAP2,
                               .misc = pid < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                               .pid = pid,
                               .tid = pid,
                               .time = time_now++,
                               .id = EVENT_ID,
                               .text = path};
    record.mmap = (struct mmap_record){.start = field[1],
                                       .size = field[2],
                                       .offset = field[3],
                                       .inode.number = field[4],
                                       .protection = (uint32_t)field[5],
                                       .flags = (uint32_t)field[6]};
    side_band_write(out, &record);
}

static void add_sample(struct output *out, const uint64_t *field, uint64_t number)
{
    uint64_t step = number % field[LINES] * 64;
    size_t begin = record_begin(out, PERF_RECORD_SAMPLE,
                                PERF_RECORD_MISC_EXACT_IP | ((int64_t)field[IP] < 0 ? PERF_RECORD_MISC_KERNEL
                                                                                    : PERF_RECORD_MISC_USER));
    output_u64(out, field[IP]);
    output_u32(out, (uint32_t)field[PID]);
    output_u32(out, (uint32_t)field[TID]);
    output_u64(out, time_now += 1000);
    output_u64(out, field[ADDRESS] + step);
    output_u64(out, field[CPU]);
    output_u64(out, field[LATENCY] + (field[LINES] > 1 && field[LATENCY] ? hash_pair(time_now, 0) % 200 : 0));
    output_u64(out, field[SOURCE]);
    output_u64(out, field[PHYSICAL] ? field[PHYSICAL] + step : 0);
    record_end(out, begin);
}

static bool follow_script(struct perf_writer *writer, const struct event *event, struct error *error)
{
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        uint64_t field[FIELDS] = {0};
        if (strncmp(line, "map ", 4) == 0)
            add_mapping(&writer->records, event, line + 4);
        else if (strncmp(line, "samples ", 8) == 0)
            read_numbers(line + 8, field, FIELDS);
        else
            return FAIL(error, "cannot understand %s", line);
        for (uint64_t i = 0; i < field[COUNT] && field[LINES]; i++)
            add_sample(&writer->records, field, i);
        if (writer->records.size > FLUSH_SIZE && !perf_writer_flush(writer, error))
            return false;
    }
    return true;
}

int main(int count, char **arguments)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_RAW,
                                   .config = 0x1cd,
                                   .config1 = 30,
                                   .sample_period = 1000,
                                   .precise_ip = 2,
                                   .mmap = true,
                                   .mmap2 = true,
                                   .mmap_data = true,
                                   .sample_id_all = true};
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_CPU | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR;
    CLEANUP(events_free) struct events events = {0};
    CLEANUP(features_free)
    struct features features = {.arch = "x86_64", .cpus_available = CPUS, .cpus_online = CPUS};
    CLEANUP(perf_writer_free) struct perf_writer writer = {0};
    struct error error = {.message = "cannot create the file"};
    struct event *event = events_add(&events, &attr);
    const char *name = "cpu/mem-loads,ldlat=30/P";
    event_set_name(event, name, strlen(name));
    events_add_id(&events, event, EVENT_ID);
    vector_push(&features.numa_nodes,
                (struct numa_node){.number = 0, .total_kb = 1 << 20, .free_kb = 1 << 19, .cpus = "0-3"});
    vector_push(&features.numa_nodes,
                (struct numa_node){.number = 1, .total_kb = 1 << 20, .free_kb = 1 << 19, .cpus = "4-7"});
    features.cpu_id = count > 2 ? arguments[2] : NULL;
    AUTO_CLOSE int file = count >= 2 ? open(arguments[1], O_RDWR | O_CREAT | O_TRUNC, 0600) : -1;
    if (file >= 0 && perf_writer_begin(&writer, file, arguments[1], false, &events, &features, &error) &&
        follow_script(&writer, event, &error) && perf_writer_finish(&writer, (struct bytes){0}, &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
