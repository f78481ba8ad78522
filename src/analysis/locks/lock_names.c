#include "analysis/locks/lock_names.h"

#include "analysis/waits/wait_site.h"
#include "base/text.h"
#include "binary/code.h"
#include "binary/demangle.h"
#include "binary/types/type_flow.h"
#include "model/names/variables.h"
#include "model/tasks/object_file.h"

#include <inttypes.h>

/*
 * Unoptimised std::scoped_lock puts this many frames below the function that uses it, so this many are
 * searched for a lock's name.
 */
enum { FRAMES_SEARCHED = 12 };
/* This limit on the nesting of types was chosen by judgement. It guards against damaged DWARF. */
enum { DEEPEST_MEMBER = 32 };
/* The DWARF numbers of rdi, rsi and rdx. On arm64, an argument's position is its register's number. */
static const unsigned x86_arguments[] = {5, 4, 1};

/* What a call passes to its callee. */
struct lock_argument {
    const char *name; /* NULL if the argument is not a lock. */
    bool has_owner;   /* The name is a variable's or a member's, and not just that of the lock's type. */
};

static struct type_flow *flow_of(struct lock_namer *namer, struct binary *binary)
{
    struct map_entry *entry = map_put(&namer->flows, (uintptr_t)binary, 0);
    return entry->pointer = entry->pointer ?: type_flow_open(binary);
}

/*
 * Only the part of the name before any template arguments counts, since std::lock_guard<std::mutex> is not
 * itself a lock.
 */
static bool is_lock(const struct type *type)
{
    AUTO_FREE char *name = text_copy_part(type->name, strcspn(type->name, "<"));
    return type->is_library && !strstr(name, "Guard") &&
           (strcasestr(name, "mutex") || strcasestr(name, "rwlock"));
}

static const struct member *member_at(const struct type *type, uint64_t offset)
{
    for (uint32_t i = 0; i < type->member_count; i++)
        if (offset - type->members[i].offset < type->members[i].size && !type->members[i].type->is_empty)
            return &type->members[i];
    return NULL;
}

/*
 * Returns the offset of the futex in a lock. Rust's Mutex<T> also contains the data that it protects, and the
 * compiler chooses the order of the two.
 */
static uint64_t offset_of_futex(const struct type *lock)
{
    for (uint32_t i = 0; i < lock->member_count; i++)
        if (lock->members[i].name && text_equal(lock->members[i].name, "inner"))
            return lock->members[i].offset;
    return 0;
}

static struct lock_argument name_access(struct lock_namer *namer, struct type_table *table,
                                        struct typed_access access)
{
    struct lock_argument argument = {.has_owner = access.variable};
    const struct type *type = access.type;
    uint64_t offset = access.offset;
    for (int depth = 0; type && !is_lock(type); depth++) {
        const struct member *member = member_at(type, offset);
        argument.has_owner |= member && !type->is_library;
        offset = member ? offset - member->offset : type->element ? offset % type->element->size : 0;
        type = depth == DEEPEST_MEMBER ? NULL : member ? member->type : type->element;
    }
    if (!type || (offset && offset - offset_of_futex(type) > sizeof(uint32_t)))
        return (struct lock_argument){0};
    AUTO_VECTOR touched_members touched = {0};
    access.offset += offset_of_futex(type) - offset;
    if (argument.has_owner)
        members_touched(table, &access, sizeof(uint32_t), &touched);
    argument.has_owner = touched.count;
    argument.name = strings_add(&namer->names, touched.count ? touched.items[0].name : type->name);
    return argument;
}

/* Returns "" if the variable has no better name than its symbol's. */
static const char *name_in_variable(struct lock_namer *namer, struct binary *binary,
                                    const struct symbol *variable, uint64_t linked)
{
    /* Finding a variable in a large file's DWARF is slow, and one of this size has no other members. */
    if (linked == variable->start && variable->size == sizeof(pthread_mutex_t))
        return "";
    struct type_flow *flow = flow_of(namer, binary);
    return name_access(namer, &flow->table, type_flow_static(flow, linked)).name ?: "";
}

const char *lock_name_by_address(struct lock_namer *namer, const struct space *space, uint64_t address,
                                 uint64_t time)
{
    uint64_t linked;
    struct binary *binary = static_data_at(&namer->functions->machine->origin, space, address, time, &linked);
    const struct symbol *variable = binary ? binary_variable_at(binary, linked) : NULL;
    if (!variable)
        return NULL;
    struct map_entry *known = map_put(&namer->statics, (uintptr_t)binary, linked);
    if (known->pointer)
        return known->pointer;
    AUTO_OUTPUT struct output name = {0};
    output_text(&name, name_in_variable(namer, binary, variable, linked));
    if (!name.size) {
        demangle(variable->name, &name);
        if (linked > variable->start)
            output_format(&name, "+0x%" PRIx64, linked - variable->start);
    }
    return known->pointer = (void *)strings_add(&namer->names, output_string(&name));
}

/*
 * Returns the start of the instruction that contains `address`, or 0 if it is not found. This is needed
 * because a caller's location points into the middle of its call instruction.
 */
static uint64_t start_of_instruction(struct binary *binary, uint64_t address)
{
    const struct symbol *function = binary_function_at(binary, address);
    AUTO_VECTOR function_code code = {0};
    if (function)
        code_add_range(&code, binary_image(binary), function->start, address + 1);
    return code.count ? vector_last(&code)->address : 0;
}

/*
 * Returns the position of the lock among the callee's arguments. It is the second for guards such as
 * std::lock_guard, which take `this` first, and for pthread_cond_ functions, which take the condition
 * variable first. On x86-64 it is also the second for Rust's functions, which take the address of their
 * result first.
 */
static unsigned position_of_lock(const char *callee, bool is_x86)
{
    static const char *const takers[] = {"lock_guard<", "unique_lock<", "shared_lock<", "scoped_lock<",
                                         "pthread_cond_"};
    for (size_t i = 0; i < COUNT_OF(takers); i++)
        if (strstr(callee, takers[i]))
            return 1;
    return is_x86 && (strstr(callee, "Mutex<T>::") || strstr(callee, "RwLock<T>::"));
}

static struct lock_argument examine_call(struct lock_namer *namer, struct location call,
                                         const struct function *callee)
{
    uint64_t address;
    struct binary *binary = location_binary(&namer->functions->machine->origin, call, &address);
    struct type_flow *flow = binary ? flow_of(namer, binary) : NULL;
    address = flow && flow->usable ? start_of_instruction(binary, address) : 0;
    if (!address)
        return (struct lock_argument){0};
    struct lock_argument passed[2];
    bool is_x86 = binary_image(binary)->header.e_machine == EM_X86_64;
    for (unsigned i = 0; i < COUNT_OF(passed); i++) {
        unsigned position = position_of_lock(callee->name, is_x86) + i;
        passed[i] =
            name_access(namer, &flow->table,
                        type_flow_register(flow, address, is_x86 ? x86_arguments[position] : position));
    }
    /* A call such as that of std::lock does not say which of its locks is meant. */
    bool takes_one = text_after(callee->name, "pthread_") || strstr(callee->name, "_pthread_") ||
                     callee->object != call.object;
    return passed[1].name && passed[1].name != passed[0].name && !takes_one ? (struct lock_argument){0}
                                                                            : passed[0];
}

static const struct lock_argument *argument_at(struct lock_namer *namer, struct location call,
                                               struct location callee)
{
    struct map_entry *known = map_put(&namer->calls, (uintptr_t)call.object, call.offset);
    if (!known->pointer) {
        known->pointer = ARENA_NEW(&namer->arena, struct lock_argument);
        *(struct lock_argument *)known->pointer =
            examine_call(namer, call, namer_function(namer->functions, callee));
    }
    return known->pointer;
}

/*
 * The search moves outwards only through the standard libraries, and through functions that pass on a lock of
 * which only the type is known. The arguments of any other caller may have nothing to do with this lock.
 * There is no search for the C library's private locks, because the arguments of a function that takes one,
 * such as malloc, do not point to it.
 */
const char *lock_name_by_callers(struct lock_namer *namer, const struct location *frames, size_t count)
{
    if (!count || strstr(namer_function(namer->functions, frames[0])->name, "_private"))
        return NULL;
    const char *type_name = NULL;
    for (size_t i = 1; i < MIN(count, FRAMES_SEARCHED); i++) {
        struct frame frame = frame_of_function(namer_function(namer->functions, frames[i]));
        /* Reading the C library's debug information would only take time. */
        if (text_after(frame.dso, "libc.so") || text_after(frame.dso, "libpthread"))
            continue;
        const struct lock_argument *argument = argument_at(namer, frames[i], frames[i - 1]);
        if (argument->has_owner)
            return argument->name;
        if (!argument->name && !frame_is_wait_wrapper(&frame))
            break;
        type_name = argument->name ?: type_name;
    }
    /* Only Rust's types, such as Mutex<Cache>, say what a lock is for. */
    return type_name && strchr(type_name, '<') ? type_name : NULL;
}

void lock_namer_free(struct lock_namer *namer)
{
    map_each(entry, &namer->flows)
        type_flow_close(entry->pointer);
    map_free(&namer->flows);
    map_free(&namer->statics);
    map_free(&namer->calls);
    strings_free(&namer->names);
    arena_free(&namer->arena);
}
