#include "live/sharing/report_inputs.h"

#include "analysis/sharing/line_key.h"
#include "format/appendix.h"
#include "model/tasks/carried_files.h"
#include "model/tasks/object_file.h"

#include <unistd.h>

/* Every command that opens the recording decompresses the files, which at this size takes under a second. */
enum { MOST_CARRIED_MB = 512 };

unsigned local_line_size(void)
{
    return line_size_or_usual((uint64_t)sysconf(_SC_LEVEL1_DCACHE_LINESIZE));
}

struct candidate {
    struct object *object;
    uint64_t size, places;
};

/* Files with more sampled locations come first, because they matter more to the report. */
static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    return COMPARE(second->places, first->places) ?: COMPARE(first->size, second->size);
}

static void add_files(struct recorder *recorder, struct recording_file *file)
{
    struct machine *machine = recorder->session.machine;
    AUTO_MAP struct map places = {0};
    AUTO_VECTOR VECTOR(struct candidate) candidates = {0};
    map_each(location, &file->names.locations)
        map_put(&places, location->first, 0)->value++;
    map_each(listed, &file->names.listed)
        map_put(&places, listed->first, 0)->value++;
    vector_each(each, &machine->objects) {
        struct candidate candidate = {.object = *each, .places = map_get(&places, (uintptr_t)*each, 0)};
        if (!candidate.places || ((*each)->kind != OBJECT_FILE && (*each)->kind != OBJECT_VDSO))
            continue;
        close_if_overwritten(*each);
        if (!object_binary(&machine->origin, *each) || (*each)->unverified)
            continue;
        candidate.size = carried_file_size((*each)->binary);
        vector_push(&candidates, candidate);
    }
    vector_sort(&candidates, compare_candidates);
    AUTO_OUTPUT struct output block = {0};
    vector_each(candidate, &candidates) {
        if (block.size + candidate->size <= (uint64_t)MOST_CARRIED_MB << 20) {
            carried_file_write(&block, candidate->object);
            continue;
        }
        AUTO_FREE char *text =
            text_format("%s does not fit into the %d MB of files that a recording carries. "
                        "Keep that file, because the report needs it.",
                        candidate->object->path, MOST_CARRIED_MB);
        if (recorder->options->on_remark)
            recorder->options->on_remark(NULL, text);
    }
    appendix_add_block(&file->blocks, BLOCK_FILES, output_contents(&block));
}

void report_inputs_add(void *context, struct recorder *recorder, struct recording_file *file)
{
    AUTO_OUTPUT struct output line_size = {0};
    output_varint(&line_size, local_line_size());
    appendix_add_block(&file->blocks, BLOCK_LINE_SIZE, output_contents(&line_size));
    if (!file->destination.is_stream)
        add_files(recorder, file);
}
