#include "model/tasks/machine.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/runtimes/jit.h"
#include "model/runtimes/runtime.h"
#include "model/tasks/module_name.h"
#include "model/tasks/object_file.h"

#include <fnmatch.h>
#include <sys/mman.h>

/* This is PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER. */
enum { KSYMBOL_UNREGISTER = 1 };

const char *machine_intern(struct machine *machine, const char *text)
{
    LOCKED(&machine->strings_lock);
    return strings_add(&machine->strings, text);
}

static struct object *add_object(struct machine *machine, const struct object *model)
{
    struct object *object = *vector_push(&machine->objects, NEW(struct object));
    *object = *model;
    object->path = machine_intern(machine, model->path);
    object->name = machine_intern(machine, model->name ?: text_base_name(model->path));
    object->stored = stored_names_find(&machine->stored, object);
    object->is_runtime = jit_runtime_advice(object->name);
    object->is_interpreter = object->kind == OBJECT_FILE && runtime_interpreter_owns(object->name);
    object->is_interpreted = object->kind == OBJECT_RUNTIME && runtime_named(object->path)->interpreter;
    machine->has_interpreted_frames |= object->is_interpreted;
    return object;
}

struct machine *machine_new(const struct naming_options *options, const struct features *features)
{
    struct machine *machine = NEW(struct machine);
    machine->origin.options = *options;
    machine->origin.features = features;
    machine->nowhere = add_object(machine, &(struct object){.kind = OBJECT_NOWHERE, .path = UNKNOWN_NAME});
    machine->cut = add_object(machine, &(struct object){.kind = OBJECT_CUT, .path = CUT_NAME});
    machine->kernel =
        add_object(machine, &(struct object){.kind = OBJECT_KERNEL, .path = KERNEL_NAME, .anchor = "_text"});
    machine->exited_jits = add_object(machine, &(struct object){.kind = OBJECT_ANONYMOUS,
                                                                .path = "[JIT] of processes that have exited",
                                                                .jit = jit_new(0, 0)});
    return machine;
}

static void object_free(struct object *object)
{
    object_close(object);
    jit_free(object->jit);
    free(object);
}

void machine_free(struct machine *machine)
{
    if (!machine)
        return;
    if (machine->has_loader)
        pthread_join(machine->loader, NULL);
    vector_each(object, &machine->objects)
        object_free(*object);
    vector_free(&machine->objects);
    tasks_free(&machine->tasks);
    timeline_free(&machine->kernel_space);
    functions_free(&machine->functions);
    kernel_symbols_free(&machine->kernel_symbols);
    stored_names_free(&machine->stored);
    runtime_functions_free(&machine->runtime_functions);
    map_free(&machine->object_by_key);
    map_free(&machine->object_by_path);
    map_free(&machine->object_by_image);
    map_free(&machine->jit_by_path);
    strings_free(&machine->strings);
    free(machine);
}

void machine_set_architecture(struct machine *machine, const char *name)
{
    machine->unwind_machine = NULL;
    if (text_equal(name, "x86_64"))
        machine->unwind_machine = &machine_x86_64;
    else if (text_equal(name, "aarch64") || text_equal(name, "arm64"))
        machine->unwind_machine = &machine_arm64;
}

static void *load_kernel_symbols(void *argument)
{
    struct machine *machine = argument;
    kernel_symbols_load(&machine->kernel_symbols, &machine->origin, machine->kernel);
    return NULL;
}

void machine_prefetch_kernel_symbols(struct machine *machine)
{
    if (!machine->wants_loader && !atomic_exchange(&machine->wants_loader, true))
        machine->has_loader = thread_start(&machine->loader, load_kernel_symbols, machine);
}

static struct object *intern_object(struct machine *machine, const struct object *model, bool *is_new)
{
    struct digest key = object_key(model);
    struct map_entry *entry = map_put(&machine->object_by_key, key.low, key.high);
    *is_new = !entry->pointer;
    if (*is_new)
        entry->pointer = add_object(machine, model);
    return entry->pointer;
}

/* "/lib/modules/.../snd-hda.ko.xz" and "[snd_hda]" are both "[snd_hda]". */
static void map_kernel(struct machine *machine, const struct side_band *record)
{
    const struct mmap_record *mmap = &record->mmap;
    const char *anchor = text_after(record->text, KERNEL_NAME);
    struct object *object = machine->kernel;
    if (anchor && !object->size && !machine->has_loader) {
        object->anchor = *anchor ? machine_intern(machine, anchor) : "_text";
        object->anchor_address = mmap->offset ?: mmap->start;
        object->start = mmap->start;
        object->size = mmap->size;
        object->build_id = mmap->build_id;
        object->stored = stored_names_find(&machine->stored, object);
    } else if (!anchor && (*record->text == '[' || strstr(record->text, ".ko"))) {
        AUTO_FREE char *name = module_name_of(record->text);
        struct object model = {.kind = OBJECT_MODULE,
                               .path = record->text,
                               .name = name,
                               .start = mmap->start,
                               .size = mmap->size};
        object = intern_object(machine, &model, &(bool){0});
        timeline_add(&machine->kernel_space, mmap->start, mmap->size, record->time, object, 0);
    }
}

static void map_kernel_code(struct machine *machine, const struct side_band *record)
{
    if (record->mmap.flags & KSYMBOL_UNREGISTER)
        return;
    struct object *object = intern_object(
        machine, &(struct object){.kind = OBJECT_KERNEL_CODE, .path = record->text}, &(bool){0});
    timeline_add(&machine->kernel_space, record->mmap.start, record->mmap.size, record->time, object,
                 -record->mmap.start);
}

static bool announces_jitdump(const struct side_band *record)
{
    const char *name = text_base_name(record->text);
    return *name == 'j' && fnmatch("jit-[0-9]*.dump", name, 0) == 0;
}

enum object_kind mapping_kind(const struct side_band *record)
{
    static const char *const anonymous[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV", "[heap]", "[stack", "[anon"};
    if (text_equal(record->text, CUT_NAME))
        return OBJECT_CUT;
    if (*record->text == '[' && runtime_named(record->text))
        return OBJECT_RUNTIME;
    if (announces_jitdump(record))
        return OBJECT_ANONYMOUS;
    if (record->mmap.flags & MAP_SHARED && !(record->mmap.protection & PROT_EXEC))
        return OBJECT_SHARED;
    if (text_equal(record->text, "[vdso]"))
        return OBJECT_VDSO;
    for (size_t i = 0; !record->mmap.build_id.size && i < COUNT_OF(anonymous); i++)
        if (text_after(record->text, anonymous[i]))
            return OBJECT_ANONYMOUS;
    return *record->text ? OBJECT_FILE : OBJECT_ANONYMOUS;
}

static const char *runtime_of(const struct space *space)
{
    for (; space; space = space->parent)
        vector_each(segment, &space->timeline.segments)
            if (segment->top && ((struct object *)segment->top->owner)->is_runtime)
                return ((struct object *)segment->top->owner)->name;
    return NULL;
}

/*
 * Its strings belong to the JIT and are not interned, so that no memory is left over when a recorder frees
 * it.
 */
static struct object *add_anonymous_object(struct machine *machine, int32_t pid, uint64_t born,
                                           uint64_t image)
{
    struct jit *jit = jit_new(pid, born);
    struct object *object = *vector_push(&machine->objects, NEW(struct object));
    *object = (struct object){.kind = OBJECT_ANONYMOUS,
                              .path = jit->path,
                              .name = jit->name,
                              .inode.generation = image,
                              .pid = pid,
                              .jit = jit};
    jit->stored = object->stored = stored_names_find(&machine->stored, object);
    return object;
}

/*
 * All anonymous memory of one process image is one object, which its JIT's map describes. Our recorder
 * identifies the image in each such mapping's inode generation: a serial number in the upper half, which the
 * kernel never uses, and the pid in the lower half. That is another process's pid if the memory is inherited.
 */
static struct object *anonymous_object(struct machine *machine, const struct side_band *record)
{
    struct space *space = tasks_newest_space(&machine->tasks, record->pid);
    uint64_t image = record->mmap.inode.generation;
    if (machine->origin.live || !(image >> 32)) {
        if (!space->anonymous) {
            image = machine->origin.live ? (uint64_t)++machine->image_count << 32 | (uint32_t)record->pid : 0;
            space->anonymous = add_anonymous_object(machine, record->pid, space->born, image);
        }
        return space->anonymous;
    }
    bool is_own = (int32_t)image == record->pid;
    struct map_entry *entry = map_put(&machine->object_by_image, image, 0);
    entry->pointer =
        entry->pointer ?: add_anonymous_object(machine, (int32_t)image, is_own ? space->born : 0, image);
    if (is_own)
        space->anonymous = entry->pointer;
    return entry->pointer;
}

/* For the reader of a recording: links the images whose runtimes would write to the same path. */
static void link_neighbours(struct machine *machine, struct jit *jit, enum jit_file kind)
{
    if (machine->origin.live)
        return;
    uint64_t path = kind == JIT_MAP ? (uint32_t)jit->pid : (uintptr_t)jit->dump_path;
    struct map_entry *latest = map_put(&machine->jit_by_path, path, kind);
    struct jit *earlier = jit->neighbours[kind].earlier = latest->pointer;
    if (earlier)
        earlier->neighbours[kind].later = jit;
    latest->pointer = jit;
}

struct jit *machine_jit_of(const struct machine *machine, int32_t pid)
{
    const struct space *space = tasks_find(&machine->tasks, pid, pid, UINT64_MAX).space;
    return space && space->anonymous ? ((struct object *)space->anonymous)->jit : NULL;
}

static void end_image(struct machine *machine, int32_t pid, uint64_t time, bool by_exec)
{
    struct jit *jit = machine_jit_of(machine, pid);
    if (jit && !jit->ended) {
        jit->ended = time;
        jit->ended_by_exec = by_exec && time;
    }
}

/* Gives a new process a JIT of its own at once if it inherits JIT code, since it may compile more there. */
static void inherit_code(struct machine *machine, const struct side_band *fork)
{
    struct jit *parent = machine_jit_of(machine, fork->other.pid);
    if (parent && !jit_has_code(parent))
        parent = parent->parent;
    if (!parent || parent->stored || !fork->time)
        return;
    struct jit *child = anonymous_object(machine, &(struct side_band){.pid = fork->pid})->jit;
    child->parent = parent;
    child->inherited_start = parent->code_start;
    child->inherited_end = parent->code_end;
    child->code_since = fork->time;
    if (!machine->origin.live)
        vector_push(&parent->children, child);
}

static void apply_fork(struct machine *machine, const struct side_band *record)
{
    bool is_process = record->pid == record->tid && record->pid != record->other.pid;
    bool inherits = !(record->misc & PERF_RECORD_MISC_FORK_EXEC);
    if (is_process)
        end_image(machine, record->pid, record->time, false);
    tasks_fork(&machine->tasks, record->time, record->pid, record->tid, record->other.pid, record->other.tid,
               inherits);
    if (is_process && inherits)
        inherit_code(machine, record);
}

static bool is_other_file(const struct inode_identity *a, const struct inode_identity *b)
{
    return a->number && b->number &&
           (a->number != b->number || (a->generation && b->generation && a->generation != b->generation));
}

static struct object *file_object(struct machine *machine, const struct side_band *record,
                                  enum object_kind kind)
{
    const struct mmap_record *mmap = &record->mmap;
    struct object model = {.kind = kind,
                           .path = record->text,
                           .name = NULL,
                           .build_id = mmap->build_id,
                           .inode = mmap->inode,
                           .pid = record->pid,
                           .start = mmap->start,
                           .size = mmap->size};
    bool is_new;
    struct object *object = intern_object(machine, &model, &is_new);
    if (kind == OBJECT_SHARED || !object->inode.number || object->stored || machine->origin.live)
        return object;
    struct map_entry *latest = map_put(&machine->object_by_path, (uintptr_t)object->path, 0);
    if (latest->pointer && is_other_file(&((struct object *)latest->pointer)->inode, &object->inode))
        ((struct object *)latest->pointer)->superseded = true;
    latest->pointer = object;
    object->superseded = false;
    if (is_new && !origin_is_other_kernel(&machine->origin))
        object->changed_at = object_write_time(machine->origin.options.system, object, record->pid);
    return object;
}

/*
 * A file that was last changed this long before a recording began is clearly older. The margin was chosen to
 * be generous, and is not measured.
 */
#define CLEARLY_OLDER (600 * SECOND)

/*
 * Returns the object for a mapping made at `time`. If the file was overwritten in place later in the
 * recording, it keeps its inode and perf lists the newer build id, so earlier mappings get an outdated copy
 * of the object.
 */
static struct object *version_at(struct machine *machine, struct object *object, uint64_t time)
{
    struct origin *origin = &machine->origin;
    uint64_t mapped, length = origin->last_time - origin->first_time;
    /* Asking for the wall time can cost milliseconds, so files that are clearly older skip it. */
    if (!object->changed_at || object->changed_at > origin->finished_at ||
        object->changed_at + length + CLEARLY_OLDER < origin->finished_at ||
        !origin_wall_time(origin, time, &mapped) || object->changed_at <= mapped)
        return object;
    if (!object->outdated_twin) {
        object->outdated_twin = add_object(machine, object);
        object->outdated_twin->outdated = true;
    }
    return object->outdated_twin;
}

struct object *machine_object_of(struct machine *machine, const struct side_band *record)
{
    enum object_kind kind = mapping_kind(record);
    return kind == OBJECT_ANONYMOUS ? anonymous_object(machine, record) : file_object(machine, record, kind);
}

static struct object *map_anonymous(struct machine *machine, const struct side_band *record,
                                    const struct space *space)
{
    /* A process with this many mappings has shown its runtime long ago, if it has one that we know. */
    enum { MOST_SEGMENTS_TO_SEARCH = 1024 };
    struct object *object = anonymous_object(machine, record);
    struct jit *jit = object->jit;
    if (announces_jitdump(record)) {
        bool is_first = !jit->dump_path;
        jit->dump_path = machine_intern(machine, record->text);
        if (is_first)
            link_neighbours(machine, jit, JIT_DUMP);
    } else if (record->mmap.protection & PROT_EXEC && record->mmap.size) {
        if (!jit_has_code(jit))
            link_neighbours(machine, jit, JIT_MAP);
        jit_add_code(jit, record->mmap.start, record->mmap.size, record->time);
    }
    if (!jit->runtime && record->mmap.protection & PROT_EXEC &&
        space->timeline.segments.count < MOST_SEGMENTS_TO_SEARCH)
        jit->runtime = runtime_of(space);
    return object;
}

/*
 * A program's own code is never unmapped while it runs. So anonymous code in its place is a copy, made to get
 * it onto huge pages. Returns the file's mapping there, as far as the record covers it; its owner may be
 * NULL.
 */
static struct span find_copied_program(const struct space *space, const struct side_band *record)
{
    const struct mmap_record *mmap = &record->mmap;
    uint64_t start = MAX(mmap->start, space->program_start),
             end = MIN(mmap->start + mmap->size, space->program_end);
    if (start >= end || !(mmap->protection & PROT_EXEC))
        return (struct span){0};
    struct span span = space_find(space, start, record->time);
    if (!span.owner || ((struct object *)span.owner)->kind != OBJECT_FILE)
        return (struct span){0};
    return (struct span){.first = start, .last = end - 1, .owner = span.owner, .bias = span.bias};
}

static void map_user(struct machine *machine, const struct side_band *record)
{
    const struct mmap_record *mmap = &record->mmap;
    struct space *space = tasks_newest_space(&machine->tasks, record->pid);
    enum object_kind kind = mapping_kind(record);
    struct span copy = kind == OBJECT_ANONYMOUS ? find_copied_program(space, record) : (struct span){0};
    if (copy.owner && copy.last - copy.first + 1 == mmap->size)
        return;
    if (kind == OBJECT_FILE && !space->program_end && mmap->protection & PROT_EXEC) {
        space->program_start = mmap->start;
        space->program_end = mmap->start + mmap->size;
    }
    struct object *object = machine->cut;
    if (kind == OBJECT_ANONYMOUS)
        object = map_anonymous(machine, record, space);
    else if (kind != OBJECT_CUT)
        object = version_at(machine, file_object(machine, record, kind), record->time);
    if (object->is_runtime && space->anonymous)
        ((struct object *)space->anonymous)->jit->runtime = object->name;
    uint64_t file_offset =
        kind == OBJECT_FILE || kind == OBJECT_SHARED || kind == OBJECT_RUNTIME ? mmap->offset : 0;
    uint64_t bias = object->jit ? 0 : file_offset - mmap->start;
    timeline_add(&space->timeline, mmap->start, mmap->size, record->time, object, bias);
    if (copy.owner)
        timeline_add(&space->timeline, copy.first, copy.last - copy.first + 1, record->time, copy.owner,
                     copy.bias);
}

void machine_apply(struct machine *machine, const struct side_band *record)
{
    uint16_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (mode == PERF_RECORD_MISC_KERNEL ||
            (record->pid == NO_TASK && mode != PERF_RECORD_MISC_GUEST_KERNEL))
            map_kernel(machine, record);
        else if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
            map_user(machine, record);
        break;
    case PERF_RECORD_KSYMBOL:
        map_kernel_code(machine, record);
        break;
    case PERF_RECORD_COMM:
        if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
            end_image(machine, record->pid, record->time, true);
            tasks_exec(&machine->tasks, record->time, record->pid);
        }
        tasks_rename(&machine->tasks, record->time, record->pid, record->tid, record->text);
        break;
    case PERF_RECORD_FORK:
        apply_fork(machine, record);
        break;
    case PERF_RECORD_EXIT:
        if (tasks_exit(&machine->tasks, record->time, record->pid, record->tid))
            end_image(machine, record->pid, record->time, false);
        break;
    default:
        break;
    }
}

static void mark_in_use(void *object)
{
    ((struct object *)object)->in_use = true;
}

void machine_mark_objects_in_use(struct machine *machine)
{
    vector_each(object, &machine->objects)
        (*object)->in_use = object_is_kernel(*object) || *object == machine->exited_jits ||
                            *object == machine->nowhere || *object == machine->cut;
    tasks_visit_owners(&machine->tasks, mark_in_use);
}

static const char *intern_or_null(struct strings *strings, const char *text)
{
    return text ? strings_add(strings, text) : NULL;
}

/* Rebuilds the table of texts from those that the remaining objects use. */
static void prune_strings(struct machine *machine)
{
    struct strings kept = {0};
    /* The thread that loads the kernel's symbols reads the kernel's object, so it must have finished. */
    if (machine->has_loader)
        kernel_symbols_load(&machine->kernel_symbols, &machine->origin, machine->kernel);
    vector_each(each, &machine->objects) {
        struct object *object = *each;
        struct jit *jit = object->jit;
        object->anchor = intern_or_null(&kept, object->anchor);
        if (jit) {
            jit->dump_path = intern_or_null(&kept, jit->dump_path);
            jit->runtime = intern_or_null(&kept, jit->runtime);
        }
        if (!jit || object->path != jit->path) {
            object->path = strings_add(&kept, object->path);
            object->name = strings_add(&kept, object->name);
        }
    }
    strings_free(&machine->strings);
    machine->strings = kept;
}

void machine_release_unused(struct machine *machine, const struct map *remembered)
{
    size_t kept = 0;
    vector_each(each, &machine->objects) {
        struct object *object = *each;
        if (object->in_use || map_get(remembered, (uintptr_t)object, 0)) {
            if (!object->in_use)
                object_release(object);
            machine->objects.items[kept++] = object;
            continue;
        }
        struct digest key = object_key(object);
        map_remove(&machine->object_by_key, key.low, key.high);
        object_free(object);
    }
    machine->objects.count = kept;
    functions_free(&machine->functions);
    prune_strings(machine);
}
