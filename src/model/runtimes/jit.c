#include "model/runtimes/jit.h"

#include "base/file.h"
#include "base/sort.h"
#include "base/text.h"
#include "model/runtimes/jit_files.h"

#include <fnmatch.h>
#include <stdio.h>
#include <zstd.h>

/* Packing runs between two drains of the rings, so it takes zstd's fastest ordinary level. */
enum { PACKING_LEVEL = 1 };

struct jit *jit_new(int32_t pid, uint64_t born)
{
    struct jit *jit = NEW(struct jit);
    *jit = (struct jit){.pid = pid, .inner_pid = pid, .born = born, .absence = ABSENCE_NO_JIT_MAP};
    snprintf(jit->path, sizeof jit->path, "/tmp/perf-%d.map", pid);
    snprintf(jit->name, sizeof jit->name, JIT_NAME_FORMAT, pid);
    return jit;
}

static void unload(struct jit *jit)
{
    vector_free(&jit->entries);
    timeline_free(&jit->timeline);
    file_unmap(&jit->file);
    output_free(&jit->unpacked);
    jit->loaded.done = false;
}

static void free_listings(struct jit *jit)
{
    for (struct jit_listing *listing = jit->listings; listing < jit->listings + JIT_FILE_KINDS; listing++) {
        vector_free(&listing->entries);
        arena_free(&listing->names);
        map_free(&listing->digests);
        listing->size = 0;
    }
}

void jit_free(struct jit *jit)
{
    if (!jit)
        return;
    unload(jit);
    free_listings(jit);
    output_free(&jit->packed);
    vector_free(&jit->children);
    free(jit);
}

void jit_add_code(struct jit *jit, uint64_t start, uint64_t size, uint64_t time)
{
    if (!jit_has_code(jit)) {
        jit->code_since = time;
        jit->code_start = start;
    }
    jit->code_start = MIN(jit->code_start, start);
    jit->code_end = MAX(jit->code_end, add_saturating(start, size));
}

bool jit_ran_together(const struct jit *earlier, const struct jit *later)
{
    return !earlier->ended || earlier->ended > later->code_since;
}

bool jit_code_overlaps(const struct jit *a, const struct jit *b)
{
    return a->code_start < b->code_end && b->code_start < a->code_end;
}

/* Remembers the entry, and returns whether an equal one was remembered before. */
static bool is_repeated(struct jit_listing *listing, const struct code_entry *entry)
{
    struct digest digest = digest_of(entry->name, entry->name_length);
    return map_put(&listing->digests, digest.low ^ entry->start,
                   digest.high ^ hash_pair(entry->size, entry->time))
        ->value++;
}

void jit_listing_add(struct jit_listing *listing, const code_list *entries, bool may_repeat)
{
    if (may_repeat && !listing->digests.count)
        vector_each(entry, &listing->entries)
            is_repeated(listing, entry);
    vector_each(entry, entries) {
        if (listing->digests.count && is_repeated(listing, entry))
            continue;
        vector_push(&listing->entries, *entry)->name =
            arena_copy(&listing->names, entry->name, entry->name_length);
        listing->size += sizeof *entry + entry->name_length;
    }
}

void jit_list_for_parent(const struct jit *child, const code_list *entries)
{
    AUTO_VECTOR code_list inherited = {0};
    vector_each(entry, entries) {
        bool is_in_own_memory = entry->start >= child->code_start && entry->start < child->code_end;
        if (entry->start >= child->inherited_start && entry->start < child->inherited_end &&
            !is_in_own_memory)
            vector_push(&inherited, *entry);
    }
    if (inherited.count && !child->parent->packed.size)
        jit_listing_add(&child->parent->listings[JIT_MAP], &inherited, true);
}

static const code_list *preferred_entries(const struct jit *jit)
{
    return &jit->listings[jit->listings[JIT_DUMP].entries.count ? JIT_DUMP : JIT_MAP].entries;
}

void jit_copy_entries(const struct jit *jit, code_list *entries, struct output *storage)
{
    if (jit->is_contested)
        return;
    if (!jit->packed.size) {
        vector_append(entries, preferred_entries(jit)->items, preferred_entries(jit)->count);
        return;
    }
    size_t size = ZSTD_getFrameContentSize(jit->packed.data, jit->packed.size);
    if (ZSTD_decompress(output_room(storage, size), size, jit->packed.data, jit->packed.size) != size)
        return;
    storage->size = size;
    struct cursor cursor = cursor_over(output_contents(storage), false);
    code_list_read(&cursor, entries);
    for (size_t i = 1; i < entries->count; i++)
        entries->items[i].start += entries->items[i - 1].start;
}

bool jit_refresh(struct origin *origin, struct jit *jit)
{
    if (!once_done(&jit->loaded) || jit->packed.size)
        return false;
    bool is_current = jit->entries.count == (jit->is_contested ? 0 : preferred_entries(jit)->count);
    if (is_current)
        return false;
    unload(jit);
    jit_load(origin, jit);
    return true;
}

size_t jit_unpacked_size(const struct jit *jit)
{
    if (jit->followed_children)
        return 0;
    size_t index = jit->timeline.segments.count * sizeof(struct segment) +
                   jit->timeline.layer_count * sizeof(struct layer);
    return jit->listings[JIT_MAP].size + jit->listings[JIT_DUMP].size + jit->unpacked.size +
           jit->entries.count * sizeof(struct code_entry) + index;
}

void jit_pack(struct jit *jit)
{
    if (jit->followed_children)
        return;
    unload(jit);
    if (!preferred_entries(jit)->count)
        return;
    AUTO_OUTPUT struct output plain = {0};
    AUTO_OUTPUT struct output packed = {0};
    AUTO_VECTOR code_list distances = {0};
    /* The distance from one entry to the next compresses much better than their addresses. */
    uint64_t previous = 0;
    vector_each(entry, preferred_entries(jit)) {
        vector_push(&distances, *entry)->start -= previous;
        previous = entry->start;
    }
    code_list_write(&plain, &distances);
    size_t room = ZSTD_compressBound(plain.size);
    size_t size = ZSTD_compress(output_room(&packed, room), room, plain.data, plain.size, PACKING_LEVEL);
    if (ZSTD_isError(size))
        return;
    output_bytes(&jit->packed, packed.data, size);
    free_listings(jit);
}

static bool same_name(const struct code_entry *a, const struct code_entry *b)
{
    return a->name_length == b->name_length && memcmp(a->name, b->name, a->name_length) == 0;
}

/*
 * Without times, code whose address was reused for another function cannot be told apart from that function.
 */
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
        vector_push(&order, (struct arrival){.time = jit->timed ? entry->time : 0, .entry = entry});
    }
    timeline_prepare(&jit->timeline, &bounds);
    vector_sort_by_key(&order, time);
    vector_each(arrival, &order)
        timeline_add(&jit->timeline, arrival->entry->start, arrival->entry->size, arrival->time,
                     arrival->entry, 0);
    if (!jit->timed)
        mark_ambiguous(jit);
}

/* Files from release 0.1 have one set of names for each pid, which holds only those of its last image. */
static bool shares_stored_names(const struct jit *jit)
{
    const struct jit *earlier = jit->neighbours[JIT_MAP].earlier, *later = jit->neighbours[JIT_MAP].later;
    return (earlier && earlier->stored == jit->stored && jit_code_overlaps(jit, earlier)) ||
           (later && later->stored == jit->stored && jit_code_overlaps(jit, later));
}

/* The recorder saw the map closer to the time of the samples, so a later map only fills the gaps. */
static void keep_only_uncovered(struct jit *jit, code_list *late)
{
    size_t kept = 0;
    index_entries(jit);
    vector_each(entry, late) {
        struct span span = timeline_find(&jit->timeline, entry->start, 0);
        if (!span.owner && entry->size - 1 <= span.last - entry->start)
            late->items[kept++] = *entry;
    }
    late->count = kept;
    timeline_free(&jit->timeline);
}

/* Adds the entries of a file that was written after the recording, as `jcmd PID Compiler.perfmap` does. */
static void add_late_entries(struct origin *origin, struct jit *jit)
{
    struct jit_reading late = jit_files_read(origin, jit, true);
    jit->file = late.file;
    if (!jit->entries.count) {
        jit->timed = late.timed;
        jit->absence = late.absence == ABSENCE_NO_JIT_MAP ? jit->absence : late.absence;
    } else if (late.timed != jit->timed) {
        late.entries.count = 0;
    } else if (!late.timed && !jit->stored->code_is_older) {
        keep_only_uncovered(jit, &late.entries);
    }
    vector_append(&jit->entries, late.entries.items, late.entries.count);
    vector_free(&late.entries);
}

static void take_stored_entries(struct origin *origin, struct jit *jit)
{
    const struct stored_object *stored = jit->stored;
    jit->absence = stored->code_absence;
    if (stored->code.count && !stored->code_is_timed && shares_stored_names(jit)) {
        jit->absence = ABSENCE_JIT_SHARED;
        return;
    }
    jit->timed = stored->code_is_timed;
    vector_append(&jit->entries, stored->code.items, stored->code.count);
    if (jit->absence == ABSENCE_NO_JIT_MAP || stored->code_is_incomplete || stored->code_is_older)
        add_late_entries(origin, jit);
}

static void add_entries_of_children(struct origin *origin, struct jit *jit)
{
    vector_each(each, &jit->children) {
        const struct jit *child = *each;
        if (child->ended_by_exec)
            continue;
        /* Another thread may be loading the child itself, and reading changes the JIT that it is given. */
        struct jit *stand_in = jit_new(child->pid, child->born);
        stand_in->ended = child->ended;
        struct jit_reading reading = jit_files_read(origin, stand_in, false);
        jit_list_for_parent(child, &reading.entries);
        vector_free(&reading.entries);
        file_unmap(&reading.file);
        jit_free(stand_in);
    }
    vector_append(&jit->entries, jit->listings[JIT_MAP].entries.items, jit->listings[JIT_MAP].entries.count);
}

static void read_entries(struct origin *origin, struct jit *jit)
{
    struct jit_reading reading = jit_files_read(origin, jit, false);
    jit->entries = reading.entries;
    jit->file = reading.file;
    jit->timed = reading.timed;
    jit->absence = reading.absence;
    if (!jit->timed)
        add_entries_of_children(origin, jit);
}

void jit_load(struct origin *origin, struct jit *jit)
{
    if (!once_begin(&jit->loaded))
        return;
    if (origin->live)
        jit_copy_entries(jit, &jit->entries, &jit->unpacked);
    else if (jit->stored)
        take_stored_entries(origin, jit);
    else
        read_entries(origin, jit);
    index_entries(jit);
    once_end(&jit->loaded);
}

const struct code_entry *jit_find(const struct jit *jit, uint64_t address, uint64_t time,
                                  enum absence *absence)
{
    const struct code_entry *entry = timeline_find(&jit->timeline, address, time).owner;
    if (entry)
        *absence = entry->name ? ABSENCE_NONE : ABSENCE_JIT_AMBIGUOUS;
    else
        *absence = jit->absence ?: ABSENCE_JIT_UNLISTED;
    return *absence ? NULL : entry;
}

bool jit_runtime_is_node(const char *file_name)
{
    return text_equal(file_name, "node") || text_equal(file_name, "nodejs") ||
           text_after(file_name, "libnode.so");
}

const char *jit_runtime_advice(const char *file_name)
{
    if (jit_runtime_is_node(file_name))
        return "run node with " NODE_MAP_FLAGS;
    static const char *const runtimes[][2] = {
        {"deno", "run deno with --v8-flags=--perf-prof"},
        {"libjvm.so",
         "perfglass record needs none for HotSpot 17, 21 and 25 on x86-64, if it unwinds the stacks and may "
         "read "
         "the process's memory. Otherwise "
         "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, "
         "or run `jcmd PID Compiler.perfmap` while it still runs"},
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

bool jit_is_hotspot(const struct jit *jit)
{
    return jit->runtime && strcmp(jit->runtime, "libjvm.so") == 0;
}
