#include "cli/trace_options.h"

#include "base/text.h"

static bool parse_instruction_form(void *member, const char *text, struct error *error)
{
    *(unsigned *)member = text && text_equal(text, "raw") ? FIELD_INSN : FIELD_DISASM;
    return !text || text_equal(text, "raw") || text_equal(text, "disasm") ||
           FAIL_USAGE(error, "--insn-trace=%s: expected disasm or raw", text);
}

#define SETTINGS struct trace_shorthands
const struct option_spec trace_shorthand_options[] = {
    OPTION(CUSTOM, "insn-trace", 0, instruction_field, "[=FORM]",
           "Intel PT: print every instruction, as disasm (the default) or raw", parse_instruction_form),
    OPTION(FLAG, "call-trace", 0, calls, NULL, "Intel PT: print every call, indented by depth"),
    OPTION(FLAG, "call-ret-trace", 0, calls_and_returns, NULL, "Intel PT: print every call and return"),
    OPTION_ALWAYS("xed", 0, "As in perf; not needed, because --insn-trace has its own disassembler"),
    {0},
};

static void change_fields(struct field_choice *choice, unsigned added, unsigned removed)
{
    __auto_type chosen = &choice->classes[CLASS_HARDWARE];
    chosen->removed |= removed & ~chosen->added;
    chosen->added |= added & ~chosen->removed;
}

static const char *itrace_letters(const struct trace_shorthands *shorthands)
{
    if (shorthands->instruction_field)
        return "i0nse";
    if (shorthands->calls_and_returns)
        return "crewp";
    return shorthands->calls ? "cewp" : NULL;
}

void trace_shorthands_apply(const struct trace_shorthands *shorthands, struct itrace_options *itrace,
                            struct script_options *script)
{
    const char *letters = itrace_letters(shorthands);
    if (!itrace->given)
        itrace_parse(itrace, letters, &(struct error){0});
    script->nanoseconds |= letters != NULL;
    if (shorthands->instruction_field)
        change_fields(&script->fields, shorthands->instruction_field, FIELD_EVENT | FIELD_PERIOD);
    else if (letters)
        change_fields(&script->fields, FIELD_CALLINDENT | (shorthands->calls_and_returns ? FIELD_FLAGS : 0),
                      FIELD_IP | FIELD_ADDR | FIELD_EVENT | FIELD_PERIOD);
}
