#include "model/machine.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/jit.h"
#include "model/object_file.h"

#include <fnmatch.h>
#include <sys/mman.h>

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
    return object;
}

struct machine *machine_new(const struct naming_options *options, const struct features *features)
{
    struct machine *machine = NEW(struct machine);
    machine->origin.options = *options;
    machine->origin.features = features;
    machine->nowhere = add_object(machine, &(struct object){OBJECT_NOWHERE, "[unknown]"});
    machine->cut = add_object(machine, &(struct object){OBJECT_CUT, CUT_NAME});
    machine->kernel = add_object(machine, &(struct object){OBJECT_KERNEL, KERNEL_NAME, .anchor = "_text"});
    return machine;
}

void machine_free(struct machine *machine)
{
    if (!machine)
        return;
    if (machine->has_loader)
        pthread_join(machine->loader, NULL);
    vector_each(object, &machine->objects) {
        object_close(*object);
        jit_free((*object)->jit);
        free(*object);
    }
    vector_free(&machine->objects);
    tasks_free(&machine->tasks);
    timeline_free(&machine->kernel_space);
    functions_free(&machine->functions);
    kernel_symbols_free(&machine->kernel_symbols);
    stored_names_free(&machine->stored);
    map_free(&machine->object_by_key);
    map_free(&machine->object_by_path);
    strings_free(&machine->strings);
    free(machine);
}

void machine_set_architecture(struct machine *machine, const char *name)
{
    machine->unwind_machine = text_equal(name, "x86_64")                                 ? &machine_x86_64
                              : text_equal(name, "aarch64") || text_equal(name, "arm64") ? &machine_arm64
                                                                                         : NULL;
}

static void *load_kernel_symbols(void *argument)
{
    struct machine *machine = argument;
    kernel_symbols_load(&machine->kernel_symbols, &machine->origin, machine->kernel);
    return NULL;
}

void machine_prefetch_kernel_symbols(struct machine *machine)
{
    if (!machine->has_loader)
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
static char *module_name(const char *path)
{
    if (*path == '[')
        return text_copy(path);
    const char *base = text_base_name(path);
    char *name = text_format("[%.*s]", (int)strcspn(base, "."), base);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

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
        AUTO_FREE char *name = module_name(record->text);
        struct object model = {OBJECT_MODULE, record->text, name, .start = mmap->start, .size = mmap->size};
        object = intern_object(machine, &model, &(bool){0});
        timeline_add(&machine->kernel_space, mmap->start, mmap->size, record->time, object, 0);
    }
}

static void map_kernel_code(struct machine *machine, const struct side_band *record)
{
    if (record->mmap.flags & KSYMBOL_UNREGISTER)
        return;
    struct object *object =
        intern_object(machine, &(struct object){OBJECT_KERNEL_CODE, record->text}, &(bool){0});
    timeline_add(&machine->kernel_space, record->mmap.start, record->mmap.size, record->time, object,
                 -record->mmap.start);
}

static enum object_kind kind_of_mapping(const struct side_band *record)
{
    static const char *const anonymous[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/memfd:", "/SYSV", "[heap]", "[stack", "[anon"};
    if (text_equal(record->text, CUT_NAME))
        return OBJECT_CUT;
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

/* All anonymous memory of one process image is one object, which its JIT's map describes. */
static struct object *anonymous_object(struct machine *machine, int32_t pid)
{
    struct space *space = tasks_newest_space(&machine->tasks, pid);
    if (space->anonymous)
        return space->anonymous;
    AUTO_FREE char *path = text_format("/tmp/perf-%d.map", pid);
    AUTO_FREE char *name = text_format("[JIT] tid %d", pid);
    struct object *object = space->anonymous =
        add_object(machine, &(struct object){OBJECT_ANONYMOUS, path, name, .pid = pid});
    object->jit = jit_new(pid, space->born);
    if (object->stored) {
        object->jit->stored = true;
        object->jit->timed = object->stored->code_is_timed;
        object->jit->absence = object->stored->code_absence;
        vector_append(&object->jit->entries, object->stored->code.items, object->stored->code.count);
    }
    return object;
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
    struct object model = {kind,        record->text, NULL,        mmap->build_id,
                           mmap->inode, record->pid,  mmap->start, mmap->size};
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
        object->changed_at = object_change_time(machine->origin.options.system, object, record->pid);
    return object;
}

/* A file that was overwritten in place while perf ran keeps its inode, and perf lists the newer build id. */
static struct object *version_at(struct machine *machine, struct object *object, uint64_t time)
{
    struct origin *origin = &machine->origin;
    uint64_t mapped, length = origin->last_time - origin->first_time;
    /* Asking for the wall time can cost milliseconds, so files that are clearly older skip it. */
    if (!object->changed_at || object->changed_at > origin->finished_at ||
        object->changed_at + length + 600 * SECOND < origin->finished_at ||
        !origin_wall_time(origin, time, &mapped) || object->changed_at <= mapped)
        return object;
    if (!object->outdated_twin) {
        object->outdated_twin = add_object(machine, object);
        object->outdated_twin->outdated = true;
    }
    return object->outdated_twin;
}

static bool announces_jitdump(const struct side_band *record)
{
    const char *name = text_base_name(record->text);
    return *name == 'j' && fnmatch("jit-[0-9]*.dump", name, 0) == 0;
}

static void map_user(struct machine *machine, const struct side_band *record)
{
    const struct mmap_record *mmap = &record->mmap;
    struct space *space = tasks_newest_space(&machine->tasks, record->pid);
    enum object_kind kind = kind_of_mapping(record);
    struct object *object = machine->cut;
    if (announces_jitdump(record)) {
        object = anonymous_object(machine, record->pid);
        object->jit->dump_path = machine_intern(machine, record->text);
    } else if (kind == OBJECT_ANONYMOUS) {
        object = anonymous_object(machine, record->pid);
    } else if (kind != OBJECT_CUT) {
        object = version_at(machine, file_object(machine, record, kind), record->time);
    }
    if (object->jit && !object->jit->runtime && mmap->protection & PROT_EXEC &&
        space->timeline.segments.count < 1024)
        object->jit->runtime = runtime_of(space);
    if (object->jit && machine->origin.live && mmap->protection & PROT_EXEC)
        jit_hold(machine->origin.options.system, object->jit);
    uint64_t bias =
        object->jit ? 0 : (kind == OBJECT_FILE || kind == OBJECT_SHARED ? mmap->offset : 0) - mmap->start;
    timeline_add(&space->timeline, mmap->start, mmap->size, record->time, object, bias);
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
        if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
            tasks_exec(&machine->tasks, record->time, record->pid);
        tasks_rename(&machine->tasks, record->time, record->pid, record->tid, record->text);
        break;
    case PERF_RECORD_FORK:
        tasks_fork(&machine->tasks, record->time, record->pid, record->tid, record->other.pid,
                   record->other.tid, !(record->misc & PERF_RECORD_MISC_FORK_EXEC));
        break;
    case PERF_RECORD_EXIT:
        tasks_exit(&machine->tasks, record->time, record->pid, record->tid);
        break;
    default:
        break;
    }
}

/* Without a build id, each version of a file that is overwritten in place gets a generation of its own. */
static struct object *current_version(struct machine *machine, struct side_band *record,
                                      enum object_kind kind)
{
    struct object *object = file_object(machine, record, kind);
    if (!object->inode.number)
        return object;
    uint64_t changed_at = object_change_time(machine->origin.options.system, object, record->pid);
    while (changed_at && object->changed_at && object->changed_at != changed_at) {
        record->mmap.inode.generation += 1ULL << 32;
        object = file_object(machine, record, kind);
    }
    object->changed_at = changed_at ?: object->changed_at;
    return object;
}

void machine_capture(struct machine *machine, struct side_band *record)
{
    enum object_kind kind = kind_of_mapping(record);
    struct mmap_record *mmap = &record->mmap;
    if ((kind != OBJECT_FILE && kind != OBJECT_VDSO) || !(mmap->protection & PROT_EXEC) ||
        announces_jitdump(record) || (kind == OBJECT_VDSO && mmap->start <= UINT32_MAX))
        return;
    struct object *object = current_version(machine, record, kind);
    if (!object->known_build_id.size)
        object_open_live(&machine->origin, object, record->pid, mmap->start, mmap->size, record->time);
    if (object->binary && !mmap->build_id.size)
        object->known_build_id = build_id_of(binary_image(object->binary)->build_id);
    if (!object->known_build_id.size)
        return;
    mmap->build_id = object->known_build_id;
    mmap->inode = (struct inode_identity){0};
    struct object *identified = file_object(machine, record, kind);
    if (!identified->binary && object->binary) {
        SWAP(identified->binary, object->binary);
        identified->held_inode = object->held_inode;
        identified->held_modified_at = object->held_modified_at;
        identified->opened.done = true;
    }
    object_close(object);
    object_open_live(&machine->origin, identified, record->pid, mmap->start, mmap->size, record->time);
}

static void mark_in_use(void *object)
{
    ((struct object *)object)->in_use = true;
}

void machine_mark_objects_in_use(struct machine *machine)
{
    vector_each(object, &machine->objects)
        (*object)->in_use = object_is_kernel(*object);
    tasks_visit_owners(&machine->tasks, mark_in_use);
}

bool object_holds_files(const struct object *object)
{
    return object->binary || (object->jit && jit_holds_files(object->jit));
}

size_t machine_close_unused(struct machine *machine)
{
    size_t closed = 0;
    vector_each(each, &machine->objects) {
        struct object *object = *each;
        if (object->in_use)
            continue;
        closed += object_holds_files(object);
        object_close(object);
        if (object->jit)
            jit_let_go(object->jit);
    }
    return closed;
}
