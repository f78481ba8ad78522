#include "model/stacks/code_facts.h"

#include "base/text.h"
#include "binary/elf_symbols.h"
#include "binary/frames/call_site.h"
#include "model/tasks/object_file.h"

const struct unwind_rule rule_without_table = {.kind = RULE_MISSING},
                         rule_without_file = {.kind = RULE_MISSING};
static const struct unwind_rule coroutine_rule = {.kind = RULE_COROUTINE},
                                no_call_rule = {.kind = RULE_NO_CALL};

/* This is added to the object's address in the keys of the resolver's `code_facts`. */
enum fact_kind { FACT_GENERAL, FACT_LAYOUT, FACT_CALL, FACT_CALL_IN_START_MAIN };

static struct binary *binary_at(struct resolver *resolver, struct location location, uint64_t *address)
{
    return location_binary(&resolver->machine->origin, location, address);
}

static struct map_entry *entry_for(struct resolver *resolver, enum fact_kind kind, struct location location)
{
    return map_put(&resolver->code_facts, (uintptr_t)location.object + kind, location.offset);
}

static uint64_t offset_of(const struct binary *binary, uint64_t address)
{
    uint64_t offset = 0;
    return address && elf_image_offset_of(binary_image(binary), address, &offset) ? offset : 0;
}

/* `rule` is the one for the byte before `address`, or NULL. */
static const struct unwind_rule *rule_for_return_address(struct resolver *resolver, struct binary *binary,
                                                         uint64_t address, const struct unwind_rule *rule)
{
    const struct elf_image *image = binary_image(binary);
    if (rule && rule->kind == RULE_SIGNAL)
        return rule;
    /*
     * This is tested first, because the function before __start_context may end in a call that never returns.
     */
    if (code_ends_context(image, address))
        return &coroutine_rule;
    if (call_site_before(image, address).is_call)
        return rule;
    /*
     * A signal trampoline's unwind entry usually begins one byte early, so that looking up the byte before
     * the return address finds it. This handles those that do not.
     */
    const struct unwind_rule *next = binary_unwind_rule(binary, address, &resolver->arena);
    if (next && next->kind == RULE_SIGNAL)
        return next;
    if (rule && rule->kind == RULE_ROOT)
        return rule;
    if (code_returns_from_signal(image, address))
        return unwind_rule_for_signal_frame(&resolver->arena);
    const struct symbol *function = binary_function_at(binary, address);
    if (function && function->start == address && !strstr(function->name, "sigreturn"))
        return &coroutine_rule;
    if (function && function_name_is_root(function->name))
        return &unwind_root_rule;
    /* An arm64 signal trampoline is recognised later, by the stack. */
    return image->header.e_machine == EM_AARCH64 ? rule : &no_call_rule;
}

const struct unwind_rule *code_read_rule(struct resolver *resolver, struct location location, bool is_caller)
{
    uint64_t address;
    struct binary *binary = binary_at(resolver, location, &address);
    const struct unwind_rule *rule =
        binary ? binary_unwind_rule(binary, address, &resolver->arena) : &rule_without_file;
    if (binary && is_caller)
        rule = rule_for_return_address(resolver, binary, address + 1, rule);
    return map_put(&resolver->unwind_rules, (uintptr_t)location.object + is_caller, location.offset)
               ->pointer = (void *)(rule ?: &rule_without_table);
}

bool code_is_return_address(struct resolver *resolver, uint64_t address)
{
    struct location location = resolver_locate(resolver, address - 1, false);
    if (location.object->kind == OBJECT_NOWHERE || location.object->kind == OBJECT_CUT)
        return false;
    uint8_t kind = code_rule(resolver, location, true)->kind;
    return kind != RULE_NO_CALL && kind != RULE_COROUTINE;
}

const struct frame_layout *code_layout(struct resolver *resolver, struct location location)
{
    static const struct frame_layout unknown;
    struct map_entry *entry = entry_for(resolver, FACT_LAYOUT, location);
    if (!entry->pointer) {
        uint64_t address;
        struct frame_layout layout;
        struct binary *binary = binary_at(resolver, location, &address);
        bool is_known = binary && binary_frame_layout(binary, address, &layout);
        entry->pointer = is_known ? arena_copy(&resolver->arena, &layout, sizeof layout) : (void *)&unknown;
    }
    return entry->pointer == &unknown ? NULL : entry->pointer;
}

static bool is_in_plt(const struct elf_image *image, uint64_t address)
{
    vector_each(section, &image->sections)
        if (address - section->header.sh_addr < section->data.size && elf_section_is_plt(section))
            return true;
    return false;
}

static bool is_root_function(const struct elf_image *image, const struct symbol *function)
{
    /* A kernel chain that reaches main counts as whole, but here main is expected to have its callers. */
    if (*function->name)
        return function_name_is_root(function->name) && !text_equal(function->name, "main");
    return function_ends_thread(image, function);
}

/* Go names a closure F.func1, and puts it shortly after F. Returns the address of F, or 0. */
static uint64_t find_enclosing_function(struct binary *binary, const struct symbol *closure)
{
    /* MOST_STEPS_BACK was chosen by judgement. */
    enum { MOST_STEPS_BACK = 1024, GO_FUNCTION_ALIGNMENT = 32 };
    const char *last_part = strrchr(closure->name, '.');
    if (!last_part || !text_after(last_part, ".func"))
        return 0;
    size_t length = (size_t)(last_part - closure->name);
    for (uint64_t address = closure->start, steps = 0; steps < MOST_STEPS_BACK; steps++) {
        const struct symbol *function = binary_function_at(binary, address -= GO_FUNCTION_ALIGNMENT);
        if (function && strncmp(function->name, closure->name, length) == 0 && !function->name[length])
            return function->start;
        address = function ? function->start : address;
    }
    return 0;
}

const struct code_facts *code_facts(struct resolver *resolver, struct location location)
{
    struct map_entry *entry = entry_for(resolver, FACT_GENERAL, location);
    if (entry->pointer)
        return entry->pointer;
    struct code_facts *facts = entry->pointer = ARENA_NEW(&resolver->arena, struct code_facts);
    uint64_t address;
    struct binary *binary = binary_at(resolver, location, &address);
    if (!binary)
        return facts;
    const struct elf_image *image = binary_image(binary);
    const struct symbol *function = binary_function_at(binary, address);
    uint64_t target = call_site_before(image, address + 1).target;
    *facts = (struct code_facts){.function = function ? offset_of(binary, function->start) : 0,
                                 .call_target = offset_of(binary, target),
                                 .calls_stub = target && is_in_plt(image, target),
                                 .is_start_main = function && text_after(function->name, "__libc_start_main"),
                                 .is_root = function && is_root_function(image, function)};
    facts->is_go = function && binary_is_go_code(binary, address);
    if (facts->is_go)
        facts->enclosing_function = offset_of(binary, find_enclosing_function(binary, function));
    return facts;
}

static const char *name_at(struct resolver *resolver, struct location location)
{
    uint64_t address;
    struct binary *binary = binary_at(resolver, location, &address);
    const struct symbol *function = binary ? binary_function_at(binary, address) : NULL;
    return function ? function->name : "";
}

bool code_calls_function_of(struct resolver *resolver, struct location caller, struct location callee)
{
    const struct code_facts *call = code_facts(resolver, caller);
    if (!call->calls_stub)
        return call->call_target && caller.object == callee.object &&
               call->call_target == code_facts(resolver, callee)->function;
    const char *stub =
        name_at(resolver, (struct location){.object = caller.object, .offset = call->call_target});
    const char *name = name_at(resolver, callee), *rest = *name ? text_after(stub, name) : NULL;
    return rest && text_equal(rest, "@plt");
}

bool code_calls_vdso(struct resolver *resolver, struct location caller)
{
    const char *name = name_at(resolver, caller);
    name += strspn(name, "_");
    return text_after(name, "clock_gettime") && (!name[strlen("clock_gettime")] || strchr(name, '@'));
}

static uint64_t search_call(struct resolver *resolver, uint64_t function_address, struct location callee)
{
    uint64_t address, return_address = 0;
    struct binary *binary = binary_at(resolver, callee, &address);
    const struct symbol *called = binary ? binary_function_at(binary, address) : NULL;
    const struct symbol *function = called ? binary_function_at(binary, function_address) : NULL;
    size_t count =
        function ? call_sites_of(binary_image(binary), function, called->start, &return_address) : 0;
    return count ? offset_of(binary, count == 1 ? return_address - 1 : function->start) : 0;
}

uint64_t code_find_call(struct resolver *resolver, struct location function, struct location callee)
{
    uint64_t address;
    if (function.object != callee.object || !binary_at(resolver, function, &address))
        return 0;
    struct location key = {.object = callee.object, .offset = hash_pair(function.offset, callee.offset)};
    struct map_entry *entry = entry_for(resolver, FACT_CALL, key);
    /* A map cannot hold 0. */
    entry->value = entry->value ?: search_call(resolver, address, callee) + 1;
    return entry->value - 1;
}

uint64_t code_find_call_in_start_main(struct resolver *resolver, struct location callee)
{
    struct map_entry *entry = entry_for(resolver, FACT_CALL_IN_START_MAIN, callee);
    if (!entry->value) {
        uint64_t address, start_main;
        struct binary *binary = binary_at(resolver, callee, &address);
        bool is_libc = binary && elf_symbol_value(binary_image(binary), "__libc_start_main", &start_main);
        entry->value = (is_libc ? search_call(resolver, start_main, callee) : 0) + 1;
    }
    return entry->value - 1;
}

uint64_t code_find_call_in_entry_point(struct resolver *resolver, struct object *program)
{
    struct binary *binary =
        program->kind == OBJECT_FILE ? object_binary(&resolver->machine->origin, program) : NULL;
    uint64_t return_address = binary ? call_site_of_entry_point(binary_image(binary)) : 0;
    return return_address ? offset_of(binary, return_address - 1) : 0;
}
