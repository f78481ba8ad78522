#include "trace/pt/blocks.h"

#include "binary/instruction.h"
#include "model/tasks/object_file.h"

enum { LONGEST_BLOCK = 255 }; /* so that a block's size and offsets fit into a byte */

struct block_cache *block_cache_new(struct kernel_code *kernel_code)
{
    struct block_cache *cache = NEW(struct block_cache);
    cache->resolver = recording_new_resolver(kernel_code->recording);
    cache->kernel_code = kernel_code;
    namer_init(&cache->namer, cache->resolver->machine, false);
    return cache;
}

void block_cache_free(struct block_cache *cache)
{
    if (!cache)
        return;
    resolver_free(cache->resolver);
    namer_free(&cache->namer);
    map_free(&cache->by_location);
    arena_free(&cache->arena);
    free(cache);
}

/* The kernel patches its own code, so kcore is preferred to vmlinux. */
static struct bytes read_code(struct block_cache *cache, struct location location, uint64_t address,
                              uint8_t *buffer)
{
    size_t size = object_is_kernel(location.object)
                      ? kernel_code_read(cache->kernel_code, address, buffer, LONGEST_BLOCK)
                      : 0;
    struct binary *binary =
        size ? NULL : location_binary(&cache->resolver->machine->origin, location, &address);
    struct bytes code = binary ? elf_image_bytes_at(binary_image(binary), address)
                               : (struct bytes){.data = buffer, .size = size};
    return (struct bytes){.data = code.data, .size = MIN(code.size, LONGEST_BLOCK)};
}

/* Classifies a far transfer by its opcode, after skipping the legacy and REX prefixes. */
static enum pt_branch far_branch(struct cursor bytes)
{
    static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
    uint8_t opcode = cursor_u8(&bytes);
    while (opcode >> 4 == 4 || memchr(prefixes, opcode, sizeof prefixes - 1))
        opcode = cursor_u8(&bytes);
    uint8_t second = cursor_u8(&bytes);
    if (opcode == 0x0f && (second == 0x05 || second == 0x34)) /* syscall, sysenter */
        return BRANCH_SYSCALL;
    if (opcode == 0x0f) /* sysret, sysexit */
        return second == 0x07 || second == 0x35 ? BRANCH_SYSRET : BRANCH_IRET;
    if (opcode == 0xff) /* a far call or jump */
        return (second >> 3 & 7) == 3 ? BRANCH_INDIRECT_CALL : BRANCH_INDIRECT_JUMP;
    if (opcode == 0xca || opcode == 0xcb) /* a far return */
        return BRANCH_RETURN;
    return opcode == 0xcf ? BRANCH_IRET : BRANCH_INT;
}

static enum pt_branch branch_of(const struct instruction *instruction, struct bytes bytes)
{
    static const uint8_t near[] = {[FLOW_ON] = BRANCH_NONE,
                                   [FLOW_JUMP] = BRANCH_JUMP,
                                   [FLOW_CONDITIONAL] = BRANCH_CONDITIONAL,
                                   [FLOW_CALL] = BRANCH_CALL,
                                   [FLOW_RETURN] = BRANCH_RETURN,
                                   [FLOW_INDIRECT_JUMP] = BRANCH_INDIRECT_JUMP,
                                   [FLOW_INDIRECT_CALL] = BRANCH_INDIRECT_CALL};
    return instruction->flow == FLOW_FAR ? far_branch(cursor_over(bytes, false)) : near[instruction->flow];
}

static void name_block(struct namer *namer, struct pt_block *block)
{
    struct location location = block->location,
                    inside = {.object = location.object, .offset = location.offset + 1};
    const struct function *function = block->function = namer_function(namer, location);
    /* Without symbols or unwind tables, each address is a function of its own. */
    bool has_bounds = !function->absence ||
                      (location.object->kind != OBJECT_NOWHERE &&
                       (function->start != location.offset || namer_function(namer, inside) == function));
    block->routine = has_bounds ? (const void *)function : location.object;
    uint64_t address;
    struct binary *binary = location.object->kind == OBJECT_FILE
                                ? location_binary(&namer->machine->origin, location, &address)
                                : NULL;
    block->is_start = binary && binary_image(binary)->header.e_entry == address;
    block->is_entry = block->is_start || (has_bounds && function->start == location.offset);
}

static bool leaves_function(struct namer *namer, const struct pt_block *block)
{
    const struct function *function = namer_function(namer, block_location(block, block->count));
    return function != block->function && (block_has_bounds(block) || !function->absence);
}

static struct pt_block *decode_block(struct block_cache *cache, struct location location, uint64_t address)
{
    uint8_t buffer[LONGEST_BLOCK];
    struct bytes code = read_code(cache, location, address, buffer);
    struct pt_block block = {.location = location};
    name_block(&cache->namer, &block);
    while (!block.branch && block.count < MOST_BLOCK_INSTRUCTIONS &&
           !(block.count && leaves_function(&cache->namer, &block))) {
        struct instruction instruction;
        struct bytes rest = {.data = code.size ? code.data + block.size : NULL,
                             .size = code.size - block.size};
        if (!instruction_decode(rest, block.size, &instruction))
            break;
        block.starts[++block.count] = block.size += instruction.size;
        block.branch = branch_of(&instruction, rest);
        block.displacement = block.branch ? (int32_t)(instruction.target - block.size) : 0;
    }
    block.branch = block.count ? block.branch : BRANCH_NO_CODE;
    struct pt_block *kept = arena_new(&cache->arena, sizeof block + block.size);
    *kept = block;
    if (block.size)
        memcpy(kept->bytes, code.data, block.size);
    return kept;
}

/* A trace's time lags by up to its resolution, so code can seem to run just before it is mapped. */
static struct location locate_later(struct resolver *resolver, uint64_t address)
{
    struct task task = resolver->task;
    uint64_t time = resolver->time, until = MIN(resolver_span(resolver, address, false)->until, task.until);
    struct location location = {.object = resolver->machine->nowhere, .offset = address};
    for (int tries = 0; tries < 2 && until != UINT64_MAX && location.object->kind == OBJECT_NOWHERE;
         tries++) {
        resolver_enter(resolver, task.pid, task.tid, until + 1);
        location = resolver_locate(resolver, address, false);
        until = resolver_span(resolver, address, false)->until;
    }
    resolver_enter(resolver, task.pid, task.tid, time);
    return location;
}

struct pt_block *block_cache_find(struct block_cache *cache, uint64_t address)
{
    struct location location = resolver_locate(cache->resolver, address, address >> 63);
    if (UNLIKELY(location.object->kind == OBJECT_NOWHERE))
        location = locate_later(cache->resolver, address);
    struct map_entry *entry = map_put(&cache->by_location, (uintptr_t)location.object, location.offset);
    if (UNLIKELY(!entry->pointer))
        entry->pointer = decode_block(cache, location, address);
    return entry->pointer;
}

struct pt_block *block_cache_link(struct block_cache *cache, struct pt_block *block, uint64_t end, bool taken)
{
    uint64_t distance = taken ? (uint64_t)block->displacement : 0;
    struct pt_block *next = block_cache_find(cache, end + distance);
    if (next->location.object == block->location.object &&
        next->location.offset == block->location.offset + block->size + distance)
        block->next[taken] = next;
    return next;
}

void block_disassemble(struct bytes code, uint64_t address, struct output *out)
{
    if (!instruction_format(code, address, SYNTAX_ATT, &(struct instruction){0}, out))
        output_text(out, "(bad)");
}
