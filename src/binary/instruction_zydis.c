#include "binary/instruction.h"

#include <Zydis/Zydis.h>
#include <pthread.h>

static ZydisDecoder decoder;
static ZydisFormatter formatter;

static void set_up(void)
{
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              (ZyanUPointer)ZYDIS_PADDING_DISABLED);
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
        return decoded->mnemonic != ZYDIS_MNEMONIC_JMP ? FLOW_ON : direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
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
    *instruction = (struct instruction){decoded->length, flow_of(decoded)};
    if (decoded->raw.imm[0].is_relative)
        instruction->target = address + decoded->length + (uint64_t)decoded->raw.imm[0].value.s;
    return true;
}

bool instruction_decode(struct bytes code, uint64_t address, struct instruction *instruction)
{
    ZydisDecodedInstruction decoded;
    return decode(code, address, instruction, &decoded, NULL);
}

bool instruction_format(struct bytes code, uint64_t address, struct instruction *instruction,
                        struct output *out)
{
    enum { LONGEST_TEXT = 256 };
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char *text = output_room(out, LONGEST_TEXT);
    if (!decode(code, address, instruction, &decoded, operands) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
                                                      decoded.operand_count_visible, text, LONGEST_TEXT,
                                                      address, NULL)))
        return false;
    out->size += strlen(text);
    return true;
}
