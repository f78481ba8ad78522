#include "trace/pt/raw.h"

#include "base/input.h"
#include "base/text.h"
#include "format/pt_info.h"
#include "trace/pt/packets.h"

#include <sys/mman.h>

/*
 * The PMU type and the task id are arbitrary. LOOKED_AT, the number of bytes searched for a PSB packet,
 * is a guess.
 */
enum { RAW_TYPE = 8, RAW_TASK = 1, TSC_MASK = 1 << 10, TIME_SHIFT = 24, PAGE = 4096, LOOKED_AT = 1 << 20 };

static bool has_psb(struct bytes contents)
{
    return contents.size && !perf_file_has_magic(contents) && packets_find_psb(contents, 0) < contents.size;
}

bool raw_trace_is_likely(const char *path)
{
    CLEANUP(file_unmap) struct bytes view = {0};
    return file_map_regular(path, &view) &&
           has_psb((struct bytes){.data = view.data, .size = MIN(view.size, LOOKED_AT)});
}

static void map_segments(struct machine *machine, const struct elf_image *image, const char *path,
                         uint64_t shift)
{
    vector_each(segment, &image->segments) {
        struct side_band record = {.type = PERF_RECORD_MMAP2,
                                   .misc = PERF_RECORD_MISC_USER,
                                   .pid = RAW_TASK,
                                   .tid = RAW_TASK,
                                   .text = path,
                                   .mmap = {.start = segment->p_vaddr + shift,
                                            .size = segment->p_filesz,
                                            .offset = segment->p_offset,
                                            .build_id = build_id_of(image->build_id),
                                            .protection = PROT_EXEC}};
        if (segment->p_flags & PF_X)
            machine_apply(machine, &record);
    }
}

static bool map_binary(struct machine *machine, const char *text, struct error *error)
{
    const char *at = strrchr(text, '@');
    uint64_t address = 0;
    bool has_address = at && text_to_number(at + 1, &address);
    AUTO_FREE char *name = text_copy_part(text, has_address ? (size_t)(at - text) : strlen(text));
    AUTO_FREE char *path = realpath(name, NULL);
    if (!path)
        return FAIL(error, "--binary: cannot read %s: %m", name);
    struct elf_image *image = elf_image_open(path);
    bool usable = image && image->segments.count,
         is_placed = usable && (has_address || image->header.e_type != ET_DYN);
    if (is_placed)
        map_segments(machine, image, path,
                     has_address ? address - image->segments.items[0].p_vaddr / PAGE * PAGE : 0);
    elf_image_close(image);
    if (!usable)
        return FAIL(error, "--binary: %s is not an ELF executable or library", name);
    return is_placed ||
           FAIL_USAGE(error,
                      "--binary %s is position-independent: give its load address, as in %s@0x555555554000",
                      name, name);
}

static void describe_file(struct perf_file *file, double tsc_mhz)
{
    struct perf_event_attr attr = {.type = RAW_TYPE,
                                   .config = TSC_MASK,
                                   .sample_id_all = true,
                                   .sample_type = PERF_SAMPLE_IP | (tsc_mhz > 0 ? PERF_SAMPLE_TIME : 0)};
    event_set_name(events_add(&file->events, &attr), "intel_pt", strlen("intel_pt"));
    struct pt_info info = {.pmu_type = RAW_TYPE,
                           .time_shift = TIME_SHIFT,
                           .time_multiplier =
                               tsc_mhz >= 1 ? (uint64_t)(1000.0 * (1 << TIME_SHIFT) / tsc_mhz) : 0,
                           .has_time_zero = tsc_mhz >= 1,
                           .tsc_mask = TSC_MASK};
    file->auxtrace_type = AUXTRACE_INTEL_PT;
    file->auxtrace_info = cursor_over(
        (struct bytes){.data = arena_copy(&file->features.arena, &info, sizeof info), .size = sizeof info},
        false);
    file->large = true;
}

struct recording *raw_trace_open(const char *path, const struct raw_trace_options *options,
                                 const struct naming_options *naming, struct error *error)
{
    struct perf_file file = {.path = text_copy(path)};
    struct bytes *packets = vector_push(&file.mappings, (struct bytes){0});
    if (!input_map_raw(path, packets, &file.status, error) ||
        !(has_psb(*packets) ||
          FAIL(error, "--binary is for a raw Intel PT stream, and %s %s", path,
               perf_file_has_magic(*packets) ? "is a recording: use --symfs" : "has no PSB packet"))) {
        perf_file_close(&file);
        return NULL;
    }
    describe_file(&file, options->tsc_mhz);
    struct recording *recording = recording_index(&file, naming, error);
    vector_push(&recording->auxtraces, (struct auxtrace){.data = *packets, .tid = RAW_TASK, .cpu = NO_CPU});
    tasks_rename(&recording->machine->tasks, 0, RAW_TASK, RAW_TASK, "raw");
    vector_each(binary, &options->binaries) {
        if (!map_binary(recording->machine, *binary, error)) {
            recording_close(recording);
            return NULL;
        }
    }
    return recording;
}
