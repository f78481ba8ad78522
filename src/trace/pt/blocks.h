/*
 * Decodes and caches basic blocks: sequences of instructions that end at a branch. A block belongs to a
 * file rather than to an address, so all processes share it. Each thread has a cache of its own. Other
 * threads may read its blocks, except for `next`.
 */
#pragma once

#include "model/names/namer.h"
#include "trace/pt/kernel_code.h"

/* How control leaves an instruction. The order groups those that need the same packets. */
enum pt_branch {
    BRANCH_NONE,
    BRANCH_JUMP,
    BRANCH_CALL,
    BRANCH_CONDITIONAL,
    BRANCH_RETURN,
    BRANCH_INDIRECT_JUMP,
    BRANCH_INDIRECT_CALL,
    BRANCH_SYSCALL,
    BRANCH_SYSRET,
    BRANCH_INT,
    BRANCH_IRET,
    /* These happen between instructions. */
    BRANCH_INTERRUPT,
    BRANCH_ABORT,
    BRANCH_NO_CODE,
};

enum { MOST_BLOCK_INSTRUCTIONS = 31 };

struct pt_block {
    /*
     * The block that follows it, and its direct target. Each is NULL until needed, or if it is in another
     * mapping.
     */
    struct pt_block *next[2];
    /* Blocks of one function have the same value. So do all blocks of a file whose function is unknown. */
    const void *routine;
    int32_t displacement;                        /* the distance from its end to its direct target */
    uint8_t branch;                              /* the enum pt_branch of its last instruction */
    uint8_t count;                               /* the number of instructions */
    uint8_t size;                                /* in bytes */
    uint8_t starts[MOST_BLOCK_INSTRUCTIONS + 1]; /* the offset of each instruction, then that of the end */
    const struct function *function;
    struct location location;
    bool is_entry; /* Its function starts here. */
    bool is_start; /* It is its file's entry point. */
    uint8_t bytes[];
};

struct block_cache {
    struct resolver *resolver;
    struct namer namer;
    struct kernel_code *kernel_code;
    struct map by_location;
    struct arena arena;
};

struct block_cache *block_cache_new(struct kernel_code *kernel_code);
void block_cache_free(struct block_cache *cache);
/* The block at an address of the resolver's task. Without code there, it has no instructions. */
struct pt_block *block_cache_find(struct block_cache *cache, uint64_t address);
/* As block_cache_find, for a successor of `block`, which ends at `end`. */
struct pt_block *block_cache_link(struct block_cache *cache, struct pt_block *block, uint64_t end,
                                  bool taken);

static inline struct location block_location(const struct pt_block *block, unsigned index)
{
    return (struct location){.object = block->location.object,
                             .offset = block->location.offset + block->starts[index]};
}

static inline struct bytes block_instruction(const struct pt_block *block, unsigned index)
{
    return (struct bytes){
        .data = block->bytes + block->starts[index],
        .size = index < block->count ? (size_t)(block->starts[index + 1] - block->starts[index]) : 0};
}

/* Whether it is known where the block's function begins and ends. */
static inline bool block_has_bounds(const struct pt_block *block)
{
    return block->routine == block->function;
}

/* Appends one instruction of a block in AT&T syntax. */
void block_disassemble(struct bytes code, uint64_t address, struct output *out);
