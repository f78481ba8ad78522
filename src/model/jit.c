#include "model/jit.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/trusted_path.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

struct jit *jit_new(int32_t pid, uint64_t process_start)
{
    struct jit *jit = NEW(struct jit);
    *jit = (struct jit){.pid = pid,
                        .inner_pid = pid,
                        .process_start = process_start,
                        .tmp_directory = -1,
                        .dump_descriptor = -1};
    return jit;
}

static void unload(struct jit *jit)
{
    vector_free(&jit->entries);
    timeline_free(&jit->timeline);
    file_unmap(&jit->map);
    file_unmap(&jit->dump);
    jit->loaded.done = false;
}

bool jit_holds_files(const struct jit *jit)
{
    return jit->tmp_directory >= 0 || jit->dump_descriptor >= 0 || jit->entries.count;
}

void jit_let_go(struct jit *jit)
{
    unload(jit);
    descriptor_close(&jit->tmp_directory);
    descriptor_close(&jit->dump_descriptor);
}

void jit_free(struct jit *jit)
{
    if (jit)
        jit_let_go(jit);
    free(jit);
}

static void hold_tmp_directory(const struct local_system *system, struct jit *jit)
{
    jit->held = system->process_identity(jit->pid, &jit->inner_pid, &jit->process_owner);
    if (!jit->held)
        return;
    AUTO_FREE char *root = system->process_root(jit->pid);
    AUTO_FREE char *path = text_format("%s/tmp", root);
    struct stat theirs, ours;
    if (stat(path, &theirs) == 0 &&
        (stat("/tmp", &ours) != 0 || ours.st_ino != theirs.st_ino || ours.st_dev != theirs.st_dev))
        jit->tmp_directory = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_without_links(int directory, const char *path, struct stat *status)
{
    AUTO_CLOSE int parent = trusted_path_open_parent(directory, path);
    return parent < 0 ? -1 : file_open_regular(parent, text_base_name(path), O_NOFOLLOW, status);
}

void jit_hold(const struct local_system *system, struct jit *jit)
{
    if (!jit->held)
        hold_tmp_directory(system, jit);
    if (jit->dump_path && jit->dump_descriptor < 0) {
        AUTO_FREE char *root = system->process_root(jit->pid);
        AUTO_FREE char *path = text_format("%s%s", root, jit->dump_path);
        jit->dump_descriptor = open_without_links(AT_FDCWD, path, &(struct stat){0});
    }
}

static int open_map(const struct jit *jit, const char *symfs, struct stat *status)
{
    bool inside = jit->tmp_directory >= 0;
    AUTO_FREE char *path =
        text_format("%s%sperf-%d.map", inside ? "" : symfs, inside ? "" : "/tmp/", jit->inner_pid);
    return open_without_links(inside ? jit->tmp_directory : AT_FDCWD, path, status);
}

static int open_dump(const struct jit *jit, const char *symfs, struct stat *status)
{
    if (jit->dump_descriptor >= 0)
        return fstat(jit->dump_descriptor, status) == 0 ? dup(jit->dump_descriptor) : -1;
    if (!jit->dump_path)
        return -1;
    AUTO_FREE char *path = text_format("%s%s", symfs, jit->dump_path);
    return open_without_links(AT_FDCWD, path, status);
}

bool jit_refresh(struct jit *jit)
{
    struct stat map = {0}, dump = {0};
    if (!once_done(&jit->loaded))
        return false;
    descriptor_close(&(int){open_map(jit, "", &map)});
    descriptor_close(&(int){open_dump(jit, "", &dump)});
    bool grown = jit->dump.size ? (size_t)dump.st_size != jit->dump.size
                                : (size_t)map.st_size != jit->map.size || dump.st_size;
    if (grown)
        unload(jit);
    return grown;
}

/* Anyone can leave a file in /tmp, and an earlier process with the same pid may have. */
static enum absence judge_file(struct origin *origin, const struct jit *jit, const struct stat *status)
{
    uid_t owner = status->st_uid;
    if (!origin->options.force && owner != 0 && owner != geteuid() &&
        owner != (jit->held ? jit->process_owner : origin->owner))
        return ABSENCE_JIT_UNTRUSTED;
    uint64_t started;
    bool stale = jit->process_start && nanoseconds_of(status->st_mtim) + SECOND < origin->finished_at &&
                 origin_wall_time(origin, jit->process_start, &started) &&
                 nanoseconds_of(status->st_mtim) + SECOND / 10 < started;
    return stale ? ABSENCE_NO_JIT_MAP : ABSENCE_NONE;
}

static bool map_trusted(struct origin *origin, struct jit *jit, int descriptor, const struct stat *status,
                        struct bytes *view)
{
    AUTO_CLOSE int closed = descriptor;
    if (closed < 0)
        return false;
    jit->absence = judge_file(origin, jit, status);
    return !jit->absence && file_map(closed, (size_t)status->st_size, view);
}

static void read_entries(struct origin *origin, struct jit *jit)
{
    const char *symfs = origin->options.search.symfs ?: "";
    struct stat status;
    jit->absence = ABSENCE_NO_JIT_MAP;
    bool monotonic = false;
    if (map_trusted(origin, jit, open_dump(jit, symfs, &status), &status, &jit->dump))
        jitdump_parse(jit->dump, &jit->entries, &monotonic);
    jit->timed =
        jit->entries.count && monotonic && origin->has_clock_id && origin->clock_id == CLOCK_MONOTONIC;
    if (jit->entries.count || !map_trusted(origin, jit, open_map(jit, symfs, &status), &status, &jit->map))
        return;
    perf_map_parse(jit->map, &jit->entries);
    if (jit->map.size && !jit->entries.count)
        jit->absence = ABSENCE_JIT_UNREADABLE;
}

static bool same_name(const struct code_entry *a, const struct code_entry *b)
{
    return a->name_length == b->name_length && memcmp(a->name, b->name, a->name_length) == 0;
}

/* Without times, code whose address was reused for another function cannot be told apart from it. */
static void mark_ambiguous(struct jit *jit)
{
    static const struct code_entry ambiguous;
    vector_each(segment, &jit->timeline.segments) {
        const struct layer *layer = segment->top;
        while (layer && same_name(layer->owner, segment->top->owner))
            layer = layer->below;
        if (layer)
            timeline_add(&jit->timeline, segment->start, segment[1].start - segment->start, 0,
                         (void *)&ambiguous, 0);
    }
}

struct arrival {
    uint64_t time;
    struct code_entry *entry;
};

static void index_entries(struct jit *jit)
{
    AUTO_VECTOR u64_vector bounds = {0};
    AUTO_VECTOR VECTOR(struct arrival) order = {0};
    vector_each(entry, &jit->entries) {
        vector_push(&bounds, entry->start);
        vector_push(&bounds, add_saturating(entry->start, entry->size));
        vector_push(&order, (struct arrival){jit->timed ? entry->time : 0, entry});
    }
    timeline_prepare(&jit->timeline, &bounds);
    vector_sort_by_key(&order);
    vector_each(arrival, &order)
        timeline_add(&jit->timeline, arrival->entry->start, arrival->entry->size, arrival->time,
                     arrival->entry, 0);
    if (!jit->timed)
        mark_ambiguous(jit);
}

void jit_load(struct origin *origin, struct jit *jit)
{
    if (!once_begin(&jit->loaded))
        return;
    if (!jit->stored)
        read_entries(origin, jit);
    index_entries(jit);
    once_end(&jit->loaded);
}

const struct code_entry *jit_find(const struct jit *jit, uint64_t address, uint64_t time,
                                  enum absence *absence)
{
    const struct code_entry *entry = timeline_find(&jit->timeline, address, time).owner;
    *absence = entry ? (entry->name ? ABSENCE_NONE : ABSENCE_JIT_AMBIGUOUS) : jit->absence ?: ABSENCE_JIT_UNLISTED;
    return *absence ? NULL : entry;
}

const char *jit_runtime_advice(const char *file_name)
{
    static const char node[] = "run node with --perf-prof (or --perf-basic-prof)";
    static const char *const runtimes[][2] = {
        {"node", node},
        {"nodejs", node},
        {"libnode.so*", node},
        {"deno", "run deno with --v8-flags=--perf-prof"},
        {"libjvm.so",
         "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"},
        {"libcoreclr.so", "set DOTNET_PerfMapEnabled=1"},
        {"beam.smp", "run erl with +JPperf true"},
        {"libjulia.so*", "set ENABLE_JITPROFILING=1"},
        {"wasmtime", "run wasmtime with --profile=jitdump"},
        {"libruby*.so*", "run ruby with --yjit-perf"},
    };
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (*runtimes[i][0] == *file_name && fnmatch(runtimes[i][0], file_name, 0) == 0)
            return runtimes[i][1];
    return NULL;
}
