#include "binary/futex_sites.h"

#include "base/map.h"
#include "binary/code.h"
#include "binary/elf_symbols.h"

enum {
    X86_FUTEX = 202,
    /*
     * These limits count instructions. In glibc 2.36, the functions that make the futex call have up to 25
     * instructions, and their callers 400.
     */
    SMALL_FUNCTION = 48,
    LARGE_FUNCTION = 2000,
    /* A function that jumps away within this many instructions only passes its arguments on. */
    LONGEST_WRAPPER = 4,
    /*
     * A jump this many bytes beyond the entry is taken to leave the function. The value was chosen by
     * judgement.
     */
    LARGEST_FUNCTION_SIZE = 1024,
};

/* What can be reached from an entry without following calls. */
struct reach {
    size_t instructions;
    uint64_t system_call; /* The address of the first system call instruction, or 0. */
    bool loads_futex_number;
    u64_vector callees;
};

static bool is_system_call(const struct elf_image *image, const struct step *step)
{
    return step->instruction.size == 2 &&
           memcmp(elf_image_bytes_at(image, step->address).data, "\x0f\x05", 2) == 0;
}

/*
 * Stripped files give no sizes for these functions, so it follows the branches instead. It follows a
 * wrapper's tail call, but no other, since those lead to the code for robust, elided and other rare mutexes.
 */
static struct reach explore(const struct elf_image *image, uint64_t entry, size_t most_instructions)
{
    struct reach reach = {0};
    AUTO_MAP struct map seen = {0};
    AUTO_VECTOR u64_vector pending = {0};
    AUTO_VECTOR function_code code = {0};
    vector_push(&pending, entry);
    for (size_t next = 0; next < pending.count && reach.instructions <= most_instructions; next++) {
        uint64_t address = pending.items[next];
        code.count = 0;
        if (!map_put(&seen, address, 0)->value++)
            code_add_range(&code, image, address, address + 1);
        if (!code.count)
            continue;
        const struct step *step = code.items;
        enum flow flow = step->instruction.flow;
        reach.instructions++;
        reach.loads_futex_number |=
            step->effects.effect == EFFECT_SUM && step->effects.memory.displacement == X86_FUTEX;
        if (!reach.system_call && is_system_call(image, step))
            reach.system_call = address;
        if (flow == FLOW_CALL)
            vector_push(&reach.callees, step->instruction.target);
        if (flow == FLOW_JUMP && reach.instructions <= LONGEST_WRAPPER)
            entry = step->instruction.target;
        if ((flow == FLOW_JUMP || flow == FLOW_CONDITIONAL) &&
            step->instruction.target - entry < LARGEST_FUNCTION_SIZE)
            vector_push(&pending, step->instruction.target);
        if (flow != FLOW_JUMP && flow != FLOW_INDIRECT_JUMP && flow != FLOW_RETURN)
            vector_push(&pending, address + step->instruction.size);
    }
    return reach;
}

static uint64_t site_in_small_function(const struct elf_image *image, uint64_t entry, bool loads_futex_number)
{
    struct reach reach = explore(image, entry, SMALL_FUNCTION);
    vector_free(&reach.callees);
    return reach.instructions <= SMALL_FUNCTION && reach.loads_futex_number == loads_futex_number
               ? reach.system_call
               : 0;
}

/* A small callee makes the futex call, except in glibc 2.31, where pthread_mutex_unlock makes it itself. */
static uint64_t site_of_mutex(const struct elf_image *image, uint64_t entry)
{
    struct reach reach = explore(image, entry, LARGE_FUNCTION);
    uint64_t site = 0;
    vector_each(callee, &reach.callees)
        site = site ?: site_in_small_function(image, *callee, true);
    vector_free(&reach.callees);
    return site || !reach.loads_futex_number ? site : reach.system_call;
}

static uint64_t find_site(const struct elf_image *image, enum lock_family family, const char *function)
{
    uint64_t entry;
    if (!elf_symbol_value(image, function, &entry))
        return 0;
    return family == FAMILY_MUTEX ? site_of_mutex(image, entry)
                                  : site_in_small_function(image, entry, family == FAMILY_INTERNAL);
}

struct futex_sites futex_sites_find(const struct elf_image *image, enum lock_family family)
{
    static const char *const functions[LOCK_FAMILIES][2] = {
        [FAMILY_MUTEX] = {"pthread_mutex_lock", "pthread_mutex_unlock"},
        [FAMILY_INTERNAL] = {"__lll_lock_wait_private", "__lll_lock_wake_private"},
        [FAMILY_SYSCALL] = {"syscall", "syscall"}};
    struct futex_sites sites = {.wait = find_site(image, family, functions[family][0]),
                                .wake = find_site(image, family, functions[family][1])};
    return sites.wait && sites.wake ? sites : (struct futex_sites){0};
}
