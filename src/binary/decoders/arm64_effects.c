/*
 * What an arm64 instruction does to the general registers and to memory, read from its encoding. Capstone
 * cannot tell us: it gives no access sizes, and version 4 does not know the atomic instructions, which are
 * the ones that contend. The masks are those of "A64 instruction set encoding" in Arm's Architecture
 * Reference Manual, and the comments use that chapter's names for the groups.
 */
#include "binary/decoders/arm64.h"

#include "base/cursor.h"

/* In most operands, register 31 reads as zero. In addresses and a few sums, it is the stack pointer. */
enum { ZERO_OR_STACK = 31, LINK_REGISTER = 30, PAGE_BITS = 12 };
#define NO_OPERATION 0xd503201f

struct decoding {
    uint32_t word;
    uint64_t address;
    struct instruction *instruction;
    struct instruction_effects *effects;
};

#define FIELD(high, low) arm64_field(at->word, high, low)
#define BIT(number) FIELD(number, number)
#define MATCHES(mask, value) ((at->word & (mask)) == (value))
/* The register operands always have the same places. */
#define RD FIELD(4, 0)
#define RN FIELD(9, 5)
#define RA FIELD(14, 10)
#define RM FIELD(20, 16)

static int64_t signed_field(const struct decoding *at, unsigned high, unsigned low)
{
    return (int64_t)FIELD(high, low) - ((int64_t)BIT(high) << (high - low + 1));
}

static uint8_t unless_zero(uint32_t number)
{
    return number == ZERO_OR_STACK ? NO_REGISTER : (uint8_t)number;
}

static void note_written(const struct decoding *at, uint8_t number)
{
    if (number < GENERAL_REGISTERS)
        at->effects->written |= 1U << number;
}

static void set_target(const struct decoding *at, uint8_t target)
{
    at->effects->target = target;
    at->effects->narrow = !BIT(31);
    note_written(at, target);
}

static void set_sum(const struct decoding *at, struct memory_operand sum)
{
    at->effects->effect = at->effects->target == NO_REGISTER ? EFFECT_OTHER : EFFECT_SUM;
    at->effects->memory = sum;
}

static void set_offset(const struct decoding *at, uint8_t base, int64_t constant)
{
    set_sum(at, (struct memory_operand){.displacement = constant, .base = base, .index = NO_REGISTER});
}

/* Of the bit-field moves, lsl, sbfiz, ubfiz and sxtw take part in computing addresses. */
static void decode_bit_field(const struct decoding *at)
{
    unsigned width = BIT(31) ? 64 : 32, rotation = FIELD(21, 16), top = FIELD(15, 10);
    unsigned shift = (width - rotation) % width;
    bool inserts = FIELD(30, 29) == 1, moves_left = top < rotation || (!rotation && top == 31);
    if (inserts || !moves_left || rotation >= width || shift > 30 || at->effects->target == NO_REGISTER)
        return;
    at->effects->effect = EFFECT_MULTIPLY;
    at->effects->source = unless_zero(RN);
    at->effects->factor = 1 << shift;
    at->effects->narrow |= top + 1 != rotation;
}

static void decode_with_immediate(const struct decoding *at)
{
    bool is_sum = MATCHES(0x1f800000, 0x11000000), is_logical = MATCHES(0x1f800000, 0x12000000);
    bool may_write_stack_pointer = (is_sum && !BIT(29)) || (is_logical && FIELD(30, 29) != 3);
    set_target(at, may_write_stack_pointer ? RD : unless_zero(RD));
    if (MATCHES(0x1f000000, 0x10000000)) { /* adr, adrp */
        unsigned shift = BIT(31) ? PAGE_BITS : 0;
        uint64_t distance = (uint64_t)(signed_field(at, 23, 5) * 4 + FIELD(30, 29));
        at->effects->narrow = false;
        set_offset(at, REGISTER_LOAD_BIAS, (int64_t)(((at->address >> shift) + distance) << shift));
    } else if (is_sum) {
        int64_t constant = (int64_t)FIELD(21, 10) << (BIT(22) ? 12 : 0);
        set_offset(at, RN, BIT(30) ? -constant : constant);
    } else if (MATCHES(0x7f800000, 0x52800000)) { /* movz */
        set_offset(at, NO_REGISTER, (int64_t)((uint64_t)FIELD(20, 5) << 16 * FIELD(22, 21)));
    } else if (MATCHES(0x1f800000, 0x13000000)) {
        decode_bit_field(at);
    }
}

static void decode_with_registers(const struct decoding *at)
{
    struct instruction_effects *effects = at->effects;
    if (MATCHES(0x1fe00000, 0x1a400000)) /* ccmp and ccmn write only the flags. */
        return;
    bool is_extended = MATCHES(0x1fe00000, 0x0b200000);
    set_target(at, is_extended && !BIT(29) ? RD : unless_zero(RD));
    if (effects->target == NO_REGISTER)
        return;
    if (MATCHES(0x7fe0ffe0, 0x2a0003e0)) { /* mov */
        set_offset(at, unless_zero(RM), 0);
    } else if (MATCHES(0x1fe08000, 0x0b000000)) { /* add and sub, with a left shift below 32 */
        effects->memory = (struct memory_operand){
            .base = unless_zero(RN), .index = unless_zero(RM), .scale = 1U << FIELD(14, 10)};
        effects->subtracts = BIT(30);
        effects->effect = effects->subtracts ? EFFECT_OTHER : EFFECT_SUM;
    } else if (is_extended && !BIT(30) && BIT(14)) { /* add, of 32 or 64 bits of the register */
        set_sum(at, (struct memory_operand){.base = RN,
                                            .index = unless_zero(RM),
                                            .scale = 1U << FIELD(12, 10),
                                            .narrow_index = !BIT(13)});
    } else if (MATCHES(0x7fe00c00, 0x1a800000) && (RD == RN || RD == RM)) { /* csel */
        effects->effect = EFFECT_SELECT;
        effects->source = unless_zero(RD == RN ? RM : RN);
    } else if (MATCHES(0x7f408000, 0x1b000000)) { /* madd, smaddl, umaddl */
        effects->effect = EFFECT_MULTIPLY_ADD;
        effects->source = unless_zero(RN);
        effects->memory.base = unless_zero(RA);
        effects->memory.index = unless_zero(RM);
    }
}

static void set_branch(const struct decoding *at, enum flow flow, unsigned high, unsigned low)
{
    at->instruction->flow = flow;
    at->instruction->target = at->address + (uint64_t)signed_field(at, high, low) * ARM64_INSTRUCTION_SIZE;
}

static void decode_branch_or_system(const struct decoding *at)
{
    static const enum flow through_register[] = {FLOW_INDIRECT_JUMP, FLOW_INDIRECT_CALL, FLOW_RETURN};
    if (MATCHES(0x7c000000, 0x14000000)) {
        set_branch(at, BIT(31) ? FLOW_CALL : FLOW_JUMP, 25, 0);
    } else if (MATCHES(0x7e000000, 0x34000000) || MATCHES(0xff000000, 0x54000000)) { /* cbz, b.cond */
        set_branch(at, FLOW_CONDITIONAL, 23, 5);
    } else if (MATCHES(0x7e000000, 0x36000000)) { /* tbz */
        set_branch(at, FLOW_CONDITIONAL, 18, 5);
    } else if (MATCHES(0xfe000000, 0xd6000000)) {
        uint32_t kind = FIELD(23, 21);
        at->instruction->flow = kind < COUNT_OF(through_register) ? through_register[kind] : FLOW_FAR;
        at->effects->target = unless_zero(RN);
    } else if (MATCHES(0xff000000, 0xd4000000)) { /* A system call has its result in x0. */
        at->instruction->flow = FLOW_FAR;
        at->effects->traps = MATCHES(0xffe0001f, 0xd4200000); /* brk */
        note_written(at, 0);
    } else if (MATCHES(0xffe00000, 0xd5200000)) { /* mrs */
        note_written(at, unless_zero(RD));
    }
    if (at->instruction->flow == FLOW_CALL || at->instruction->flow == FLOW_INDIRECT_CALL)
        note_written(at, LINK_REGISTER);
}

static void set_access(const struct decoding *at, unsigned size, bool reads, bool writes)
{
    struct memory_operand *memory = &at->effects->memory;
    memory->base = RN;
    memory->size = (uint8_t)size;
    memory->reads = reads;
    memory->writes = writes;
}

/* A load or store of one register, or of two if `second` is not negative. Each has `size` bytes. */
static void set_transfer(const struct decoding *at, unsigned size, bool loads, int second)
{
    struct instruction_effects *effects = at->effects;
    bool is_vector = BIT(26);
    set_access(at, second < 0 ? size : 2 * size, loads, !loads);
    if (is_vector)
        return;
    uint8_t other = second < 0 ? NO_REGISTER : unless_zero((uint32_t)second);
    if (loads) {
        note_written(at, unless_zero(RD));
        note_written(at, other);
    }
    if (size != sizeof(uint64_t))
        return;
    effects->effect = loads ? EFFECT_LOAD : EFFECT_STORE;
    *(loads ? &effects->target : &effects->source) = unless_zero(RD);
    effects->has_second = other != NO_REGISTER;
    effects->second = other;
}

/* Loads and stores of one register and of a pair encode post-indexing and pre-indexing alike. */
static void set_indexing(const struct decoding *at, uint32_t mode, int64_t offset)
{
    enum { POST_INDEXED = 1, PRE_INDEXED = 3 };
    at->effects->memory.displacement = mode == POST_INDEXED ? 0 : offset;
    at->effects->base_step = (int16_t)(mode == POST_INDEXED || mode == PRE_INDEXED ? offset : 0);
}

static void decode_exclusive_or_ordered(const struct decoding *at)
{
    unsigned size = 1U << FIELD(31, 30);
    bool is_ordered = BIT(23), loads = BIT(22), is_pair = BIT(21);
    if (arm64_is_compare_and_swap(at->word)) {
        set_access(at, size, true, true);
        note_written(at, unless_zero(RM));
    } else if (is_pair && !BIT(31)) { /* casp */
        set_access(at, 8 * size, true, true);
        note_written(at, unless_zero(RM));
        note_written(at, unless_zero(RM + 1));
    } else {
        set_transfer(at, size, loads, is_pair ? (int)RA : -1);
        if (!loads && !is_ordered) /* stxr says whether it succeeded. */
            note_written(at, unless_zero(RM));
    }
}

static void decode_single_transfer(const struct decoding *at)
{
    struct memory_operand *memory = &at->effects->memory;
    bool is_vector = BIT(26);
    unsigned shift = is_vector && BIT(23) ? 4 : FIELD(31, 30);
    if (!is_vector && shift == 3 && FIELD(23, 22) == 2) /* prfm */
        return;
    set_transfer(at, 1U << shift, is_vector ? BIT(22) : FIELD(23, 22) != 0, -1);
    if (BIT(24) && BIT(29)) {
        memory->displacement = (int64_t)FIELD(21, 10) << shift;
    } else if (!BIT(21)) {
        set_indexing(at, FIELD(11, 10), signed_field(at, 20, 12));
    } else {
        memory->index = unless_zero(RM);
        memory->scale = BIT(12) ? 1U << shift : 1;
        memory->narrow_index = !BIT(13);
    }
}

/* ld1 to ld4, and st1 to st4. */
static void decode_structure_transfer(const struct decoding *at)
{
    static const uint8_t whole_registers[16] = {
        [0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    unsigned size = whole_registers[FIELD(15, 12)] * (BIT(30) ? 16U : 8U);
    if (BIT(24)) {
        unsigned lane_sizes[] = {1, 2, BIT(10) ? 8 : 4, 1U << FIELD(11, 10)};
        size = lane_sizes[FIELD(15, 14)] * (2 * BIT(13) + BIT(21) + 1);
    }
    set_access(at, size, BIT(22), !BIT(22));
    if (BIT(23) && RM == ZERO_OR_STACK)
        at->effects->base_step = (int16_t)size;
    else if (BIT(23))
        note_written(at, RN);
}

static void decode_load_or_store(const struct decoding *at)
{
    if (MATCHES(0x3f000000, 0x08000000)) {
        decode_exclusive_or_ordered(at);
    } else if (arm64_is_atomic_operation(at->word)) {
        bool only_loads = FIELD(15, 12) == 0xc; /* ldapr */
        if (only_loads)
            set_transfer(at, 1U << FIELD(31, 30), true, -1);
        else
            set_access(at, 1U << FIELD(31, 30), true, true);
        note_written(at, unless_zero(RD));
    } else if (MATCHES(0x3a000000, 0x28000000)) { /* ldp, stp */
        unsigned size = 4U << (BIT(26) ? MIN(FIELD(31, 30), 2) : BIT(31));
        set_transfer(at, size, BIT(22), (int)RA);
        set_indexing(at, FIELD(24, 23), signed_field(at, 21, 15) * size);
    } else if ((MATCHES(0x3a000000, 0x38000000) && !MATCHES(0x01200400, 0x00200400)) ||
               MATCHES(0x3f200c00, 0x19000000)) { /* all but ldraa; and ldapur and stlur */
        decode_single_transfer(at);
    } else if (MATCHES(0xbe000000, 0x0c000000)) {
        decode_structure_transfer(at);
    } else if (MATCHES(0x3b000000, 0x18000000)) { /* A literal is part of the code, which nobody writes. */
        note_written(at, BIT(26) ? NO_REGISTER : unless_zero(RD));
    } else {
        note_written(at, unless_zero(RD));
        note_written(at, unless_zero(RN));
        note_written(at, unless_zero(RM));
    }
}

/* Only conversions to integers, and fmov, smov and umov, write a general register. */
static bool vector_operation_writes_general(const struct decoding *at)
{
    uint32_t operation = FIELD(18, 16);
    if (MATCHES(0x5f000000, 0x1e000000) && (!BIT(21) || !FIELD(15, 10)))
        return operation != 2 && operation != 3 && operation != 7;
    return MATCHES(0xbfe0ec00, 0x0e002c00);
}

bool arm64_examine(struct bytes code, uint64_t address, struct instruction *instruction,
                   struct instruction_effects *effects)
{
    /* Instructions are little-endian on every arm64 machine. */
    struct cursor bytes = cursor_over(code, BYTE_ORDER == BIG_ENDIAN);
    const struct decoding *at = &(struct decoding){
        .word = cursor_u32(&bytes), .address = address, .instruction = instruction, .effects = effects};
    *instruction = (struct instruction){.size = ARM64_INSTRUCTION_SIZE, .flow = FLOW_ON};
    *effects = (struct instruction_effects){
        .memory = {.base = NO_REGISTER, .index = NO_REGISTER}, .target = NO_REGISTER, .source = NO_REGISTER};
    if (!at->word || at->word == NO_OPERATION)
        effects->effect = EFFECT_NOTHING;
    else if (MATCHES(0x1c000000, 0x10000000))
        decode_with_immediate(at);
    else if (MATCHES(0x1c000000, 0x14000000))
        decode_branch_or_system(at);
    else if (MATCHES(0x0a000000, 0x08000000))
        decode_load_or_store(at);
    else if (MATCHES(0x0e000000, 0x0a000000))
        decode_with_registers(at);
    else if (!MATCHES(0x0e000000, 0x0e000000) || vector_operation_writes_general(at))
        note_written(at, unless_zero(RD)); /* An SVE or SME instruction is assumed to write Rd. */
    return !bytes.failed;
}
