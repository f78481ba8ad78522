#include "binary/instruction.h"

#include <Zydis/Zydis.h>
#include <pthread.h>

static ZydisDecoder decoder;
static ZydisFormatter formatters[SYNTAX_COUNT];

static void set_up(void)
{
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (enum syntax syntax = 0; syntax < SYNTAX_COUNT; syntax++) {
        ZydisFormatter *formatter = &formatters[syntax];
        ZydisFormatterInit(formatter,
                           syntax == SYNTAX_INTEL ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
        ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
        ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                  (ZyanUPointer)ZYDIS_PADDING_DISABLED);
    }
    /* objdump, too, gives each memory operand its size, as in "byte ptr [rdi]". */
    ZydisFormatterSetProperty(&formatters[SYNTAX_INTEL], ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE);
}

bool instructions_available(void)
{
    return true;
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
    bool direct = decoded->raw.imm[0].is_relative;
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return FLOW_FAR;
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_NONE ||
                       decoded->mnemonic == ZYDIS_MNEMONIC_XBEGIN
                   ? FLOW_ON
                   : FLOW_CONDITIONAL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (decoded->mnemonic != ZYDIS_MNEMONIC_JMP)
            return FLOW_ON;
        return direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case ZYDIS_CATEGORY_RET:
        return decoded->mnemonic == ZYDIS_MNEMONIC_RET ? FLOW_RETURN : FLOW_FAR;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
    case ZYDIS_CATEGORY_INTERRUPT:
        return FLOW_FAR;
    default:
        return FLOW_ON;
    }
}

/* `operands` may be NULL. */
static bool decode(struct bytes code, uint64_t address, struct instruction *instruction,
                   ZydisDecodedInstruction *decoded, ZydisDecodedOperand *operands)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    if (!code.size ||
        !ZYAN_SUCCESS(operands
                          ? ZydisDecoderDecodeFull(&decoder, code.data, code.size, decoded, operands)
                          : ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, decoded)))
        return false;
    *instruction = (struct instruction){.size = decoded->length, .flow = flow_of(decoded)};
    if (decoded->raw.imm[0].is_relative)
        instruction->target = address + decoded->length + (uint64_t)decoded->raw.imm[0].value.s;
    return true;
}

bool instruction_decode(struct bytes code, uint64_t address, struct instruction *instruction)
{
    ZydisDecodedInstruction decoded;
    return decode(code, address, instruction, &decoded, NULL);
}

bool instruction_format(struct bytes code, uint64_t address, enum syntax syntax,
                        struct instruction *instruction, struct output *out)
{
    enum { LONGEST_TEXT = 256 };
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char *text = output_room(out, LONGEST_TEXT);
    if (!decode(code, address, instruction, &decoded, operands) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatters[syntax], &decoded, operands,
                                                      decoded.operand_count_visible, text, LONGEST_TEXT,
                                                      address, NULL)))
        return false;
    out->size += strlen(text);
    return true;
}

static uint8_t register_number(ZydisRegister name)
{
    /* The DWARF numbers, in Zydis's order of registers. */
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? numbers[whole - ZYDIS_REGISTER_RAX]
                                                                      : NO_REGISTER;
}

static uint8_t operand_register(const ZydisDecodedOperand *operand)
{
    bool is_wide = operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size >= 32;
    return is_wide ? register_number(operand->reg.value) : NO_REGISTER;
}

static struct memory_operand memory_of(const ZydisDecodedInstruction *decoded,
                                       const ZydisDecodedOperand *operand, uint64_t next)
{
    struct memory_operand memory = {.displacement = operand->mem.disp.value,
                                    .base = register_number(operand->mem.base),
                                    .index = register_number(operand->mem.index),
                                    .scale = operand->mem.scale};
    if (operand->mem.base == ZYDIS_REGISTER_RIP) {
        memory.base = REGISTER_LOAD_BIAS;
        memory.displacement = (int64_t)(next + (uint64_t)memory.displacement);
    }
    memory.opaque = operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS ||
                    operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB || decoded->address_width != 64;
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN || decoded->meta.category == ZYDIS_CATEGORY_PREFETCH)
        return memory;
    memory.size = (uint8_t)MIN(operand->size / 8, 64);
    memory.reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    memory.writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    return memory;
}

static void set_sum(struct instruction_effects *effects, uint8_t base, uint8_t index, int64_t constant)
{
    effects->effect = EFFECT_SUM;
    effects->memory =
        (struct memory_operand){.displacement = constant, .base = base, .index = index, .scale = 1};
}

static void classify_move(const ZydisDecodedOperand *operands, struct instruction_effects *effects)
{
    bool moves_word = effects->memory.size == 8;
    if (effects->target != NO_REGISTER && effects->source != NO_REGISTER)
        set_sum(effects, effects->source, NO_REGISTER, 0);
    else if (effects->target != NO_REGISTER && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        set_sum(effects, NO_REGISTER, NO_REGISTER, operands[1].imm.value.s);
    else if (moves_word && effects->target != NO_REGISTER)
        effects->effect = EFFECT_LOAD;
    else if (moves_word && effects->source != NO_REGISTER)
        effects->effect = EFFECT_STORE;
}

static void set_product(struct instruction_effects *effects, uint8_t source, int64_t factor)
{
    effects->effect = EFFECT_MULTIPLY;
    effects->source = source;
    effects->factor = (int32_t)factor;
}

static void classify_arithmetic(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                                struct instruction_effects *effects)
{
    const ZydisDecodedOperand *last = &operands[decoded->operand_count_visible - 1];
    bool has_constant = last->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    int64_t constant = has_constant ? last->imm.value.s : 0;
    uint8_t target = effects->target, source = effects->source;
    ZydisMnemonic name = decoded->mnemonic;
    if (name == ZYDIS_MNEMONIC_LEA && !effects->memory.opaque)
        effects->effect = EFFECT_SUM;
    else if (name == ZYDIS_MNEMONIC_ADD && (has_constant || source != NO_REGISTER))
        set_sum(effects, target, source, constant);
    else if (name == ZYDIS_MNEMONIC_ADD && effects->memory.size == 8)
        effects->effect = EFFECT_ADD_LOAD;
    else if (name == ZYDIS_MNEMONIC_SUB && has_constant)
        set_sum(effects, target, NO_REGISTER, -constant);
    else if (name == ZYDIS_MNEMONIC_INC || name == ZYDIS_MNEMONIC_DEC)
        set_sum(effects, target, NO_REGISTER, name == ZYDIS_MNEMONIC_INC ? 1 : -1);
    else if (name == ZYDIS_MNEMONIC_XOR && source == target)
        set_sum(effects, NO_REGISTER, NO_REGISTER, 0);
    else if (name == ZYDIS_MNEMONIC_SHL && has_constant && constant >= 0 && constant < 31)
        set_product(effects, target, 1LL << constant);
    else if (name == ZYDIS_MNEMONIC_IMUL && has_constant)
        set_product(effects, source, constant);
    else if (decoded->meta.category == ZYDIS_CATEGORY_CMOV && source != NO_REGISTER)
        effects->effect = EFFECT_SELECT;
    effects->subtracts = name == ZYDIS_MNEMONIC_SUB && source != NO_REGISTER;
    if (effects->subtracts)
        effects->memory = (struct memory_operand){.base = target, .index = source, .scale = 1};
}

static void classify(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                     struct instruction_effects *effects)
{
    effects->target = decoded->operand_count_visible > 0 ? operand_register(&operands[0]) : NO_REGISTER;
    effects->source = decoded->operand_count_visible > 1 ? operand_register(&operands[1]) : NO_REGISTER;
    effects->narrow = decoded->operand_width < 64 || decoded->mnemonic == ZYDIS_MNEMONIC_MOVSXD;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_PUSH) {
        effects->effect = EFFECT_PUSH;
        effects->source = effects->target;
    } else if (decoded->mnemonic == ZYDIS_MNEMONIC_POP) {
        effects->effect = EFFECT_POP;
    } else if (decoded->mnemonic == ZYDIS_MNEMONIC_MOV || decoded->mnemonic == ZYDIS_MNEMONIC_MOVSXD) {
        classify_move(operands, effects);
    } else if (effects->target != NO_REGISTER) {
        classify_arithmetic(decoded, operands, effects);
    }
}

bool instruction_examine(struct bytes code, uint64_t address, struct instruction *instruction,
                         struct instruction_effects *effects)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode(code, address, instruction, &decoded, operands))
        return false;
    *effects = (struct instruction_effects){.memory = {.base = NO_REGISTER, .index = NO_REGISTER}};
    if (decoded.mnemonic == ZYDIS_MNEMONIC_NOP || decoded.mnemonic == ZYDIS_MNEMONIC_INT3) {
        effects->effect = EFFECT_NOTHING;
        return true;
    }
    for (size_t i = 0; i < decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && i < decoded.operand_count_visible)
            effects->memory = memory_of(&decoded, operand, address + decoded.length);
        else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                 operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
                 register_number(operand->reg.value) != NO_REGISTER)
            effects->written |= 1U << register_number(operand->reg.value);
    }
    effects->traps = decoded.mnemonic == ZYDIS_MNEMONIC_UD2;
    classify(&decoded, operands, effects);
    return true;
}
