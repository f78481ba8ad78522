#include "binary/unwind_rule.h"

#include "base/map.h"
#include "binary/elf_symbols.h"
#include "binary/frames/call_site.h"

#include <dwarf.h>

/* The first PLT entry of an arm64 file is this long, and pushes a frame with "stp x16, x30, [sp, #-16]!". */
enum { ARM64_FIRST_STUB_SIZE = 32, ARM64_STUB_FRAME = 16 };
#define ARM64_STUB_PUSH 0xa9bf7bf0

/* The numbers are those of the System V ABI for x86-64. A call preserves rbx, rbp and r12 to r15. */
const struct unwind_machine machine_x86_64 = {.stack_pointer = 7,
                                              .frame_pointer = 6,
                                              .return_address = 16,
                                              .word_size = 8,
                                              .preserved = 1U << 3 | 1U << 6 | 0xfU << 12};
/* The numbers are those of the System V ABI for 32-bit x86. A call preserves ebx, ebp, esi and edi. */
const struct unwind_machine machine_i386 = {.stack_pointer = 4,
                                            .frame_pointer = 5,
                                            .return_address = 8,
                                            .word_size = 4,
                                            .preserved = 1U << 3 | 7U << 5};
/* The numbers are those of Arm's 64-bit procedure call standard. A call preserves x19 to x29. */
const struct unwind_machine machine_arm64 = {.stack_pointer = 31,
                                             .frame_pointer = 29,
                                             .return_address = 30,
                                             .word_size = 8,
                                             .preserved = 0x7ffU << 19};

const struct unwind_rule unwind_root_rule = {.kind = RULE_ROOT};

const struct saved_register *rule_find_saved(const struct unwind_rule *rule, uint8_t number)
{
    for (size_t i = 0; i < rule->saved_count; i++)
        if (rule->saved[i].number == number)
            return &rule->saved[i];
    return NULL;
}

const struct unwind_machine *unwind_machine_of(const struct elf_image *image)
{
    uint16_t machine = image->header.e_machine;
    if (image->swapped)
        return NULL;
    if (!image->wide)
        return machine == EM_386 ? &machine_i386 : NULL;
    if (machine == EM_X86_64)
        return &machine_x86_64;
    return machine == EM_AARCH64 ? &machine_arm64 : NULL;
}

static const struct expression *copy_expression(const Dwarf_Op *operations, size_t count, struct arena *arena)
{
    struct expression *copy = arena_new(arena, sizeof *copy + count * sizeof(struct operation));
    copy->count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        copy->operations[i] = (struct operation){
            .first = operations[i].number, .second = operations[i].number2, .code = operations[i].atom};
    return copy;
}

static bool fits_offset(uint64_t number)
{
    return (int64_t)number == (int32_t)number;
}

static bool read_frame_address(Dwarf_Frame *frame, struct unwind_rule *rule, struct arena *arena)
{
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || !count)
        return false;
    if (count == 1 && operations->atom == DW_OP_bregx && operations->number < UNWIND_REGISTERS &&
        fits_offset(operations->number2)) {
        rule->base_register = (uint8_t)operations->number;
        rule->base_offset = (int32_t)operations->number2;
    } else {
        rule->frame_expression = copy_expression(operations, count, arena);
        rule->has_expressions = true;
    }
    return true;
}

enum saving { UNCHANGED, UNDEFINED, SAVED };

static enum saving read_saved_register(Dwarf_Frame *frame, struct saved_register *saved, struct arena *arena)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, saved->number, room, &operations, &count) != 0)
        return UNDEFINED;
    if (!count)
        return operations ? UNDEFINED : UNCHANGED;
    bool from_frame_address = operations[0].atom == DW_OP_call_frame_cfa;
    if (from_frame_address && count == 2 && operations[1].atom == DW_OP_plus_uconst &&
        fits_offset(operations[1].number))
        saved->offset = (int32_t)operations[1].number;
    else if (from_frame_address && count == 2 && operations[1].atom == DW_OP_stack_value)
        return UNCHANGED; /* the stack pointer, which becomes the frame address anyway */
    else if (!from_frame_address || count > 1)
        saved->expression = copy_expression(operations, count, arena);
    return SAVED;
}

/*
 * On arm64, the first PLT entry pushes 16 bytes that hold the return address, and glibc's _dl_runtime_resolve
 * leaves them out of its frame address. No frame holds its return address above itself, so this is easy to
 * see.
 */
static void include_words_of_first_stub(struct unwind_rule *rule, struct saved_register *saved)
{
    if (rule->has_expressions || rule->saved_count != 1 || rule->base_offset > INT32_MAX - ARM64_STUB_FRAME)
        return;
    if (saved->number == machine_arm64.return_address && saved->offset == 8) {
        rule->base_offset += ARM64_STUB_FRAME;
        saved->offset -= ARM64_STUB_FRAME;
    }
}

static const struct unwind_rule *reduce(Dwarf_Frame *frame, const struct unwind_machine *machine,
                                        struct arena *arena)
{
    bool is_signal = false;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    struct unwind_rule head = {.kind = is_signal ? RULE_SIGNAL : RULE_NORMAL};
    struct saved_register saved[UNWIND_REGISTERS];
    if (return_column != machine->return_address || !read_frame_address(frame, &head, arena))
        return NULL;
    uint32_t wanted = machine->preserved | 1U << machine->stack_pointer | 1U << machine->return_address;
    if (is_signal)
        wanted |= (1U << machine->return_address) - 1;
    for (; wanted; wanted &= wanted - 1) {
        struct saved_register *next = &saved[head.saved_count];
        *next = (struct saved_register){.number = (uint8_t)__builtin_ctz(wanted)};
        enum saving saving = read_saved_register(frame, next, arena);
        if (saving == UNDEFINED && next->number == machine->return_address)
            return &unwind_root_rule;
        head.has_expressions |= next->expression != NULL;
        head.saved_count += saving == SAVED;
    }
    if (machine == &machine_arm64)
        include_words_of_first_stub(&head, saved);
    struct unwind_rule *rule = arena_new(arena, sizeof *rule + head.saved_count * sizeof *saved);
    *rule = head;
    memcpy(rule->saved, saved, head.saved_count * sizeof *saved);
    return rule;
}

const struct unwind_rule *unwind_rule_read(struct dwarf_source *frames, const struct unwind_machine *machine,
                                           uint64_t address, struct arena *arena)
{
    BORROWED struct dwarf_handle *handle = dwarf_handle_borrow(frames);
    AUTO_FREE Dwarf_Frame *frame = NULL;
    if (!handle->cfi || dwarf_cfi_addrframe(handle->cfi, address, &frame) != 0)
        return NULL;
    return reduce(frame, machine, arena);
}

/*
 * How many words an x86 PLT entry has pushed before `address`. With lazy binding, a function's entry pushes
 * one word and jumps to the first entry, which pushes another.
 */
static int32_t pushed_by_stub(const struct elf_section *plt, uint64_t address)
{
    size_t offset = address - plt->header.sh_addr;
    const uint8_t *stub = plt->data.data + offset / 16 * 16;
    if (offset / 16 * 16 + 16 > plt->data.size)
        return 0;
    /* The first entry's push has another operand in 32-bit code that is position-independent. */
    if (offset < 16 && stub[0] == 0xff && (stub[1] == 0x35 || stub[1] == 0xb3))
        return offset < 6 ? 1 : 2;
    return stub[6] == 0x68 && offset % 16 >= 11;
}

static bool arm64_stub_has_pushed(const struct elf_section *plt, uint64_t address)
{
    size_t offset = address - plt->header.sh_addr;
    for (size_t at = 0; offset < ARM64_FIRST_STUB_SIZE && at + 4 <= offset; at += 4)
        if (load_u32(plt->data.data + at, false) == ARM64_STUB_PUSH)
            return true;
    return false;
}

/*
 * The rule for code that has pushed this many words since it was called, and has changed no preserved
 * register.
 */
static struct unwind_rule *new_x86_rule(const struct unwind_machine *machine, int32_t pushed,
                                        struct arena *arena)
{
    struct unwind_rule *rule = arena_new(arena, sizeof *rule + sizeof(struct saved_register));
    *rule = (struct unwind_rule){.kind = RULE_NORMAL,
                                 .base_register = machine->stack_pointer,
                                 .base_offset = machine->word_size * (1 + pushed),
                                 .saved_count = 1};
    rule->saved[0] =
        (struct saved_register){.offset = -machine->word_size, .number = machine->return_address};
    return rule;
}

/*
 * glibc's x86-64 wrappers of clone and clone3 have no table from the system call to the return, because the
 * child runs that code too. Every new thread is sampled there. It is: syscall; test %rax,%rax; jl; jz; ret.
 */
static const struct unwind_rule *infer_clone_rule(const struct elf_image *image, uint64_t address,
                                                  struct arena *arena)
{
    static const uint8_t start[] = {0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c}, end[] = {0x74, 0x01, 0xc3};
    const size_t size = sizeof start + 1 + sizeof end;
    for (size_t back = 0; back < size; back++) {
        struct bytes code = elf_image_bytes_at(image, address - back);
        if (code.size < size || memcmp(code.data, start, sizeof start) != 0 ||
            memcmp(code.data + size - sizeof end, end, sizeof end) != 0)
            continue;
        struct unwind_rule *rule = new_x86_rule(&machine_x86_64, 0, arena);
        rule->kind = RULE_CLONE;
        return rule;
    }
    return NULL;
}

/*
 * Position-independent 32-bit code learns its address by calling "mov (%esp), %reg; ret". The copy of that
 * function which comes with glibc's start-up code has no table.
 */
static bool is_in_address_thunk(const struct elf_image *image, uint64_t address)
{
    enum { MOVE_SIZE = 3 };
    for (size_t back = 0; image->header.e_machine == EM_386 && back <= MOVE_SIZE; back += MOVE_SIZE) {
        struct cursor code = cursor_over(elf_image_bytes_at(image, address - back), false);
        if ((cursor_u32(&code) & 0xffffc7ff) == 0xc324048b)
            return true;
    }
    return false;
}

const struct unwind_rule *unwind_rule_infer(const struct elf_image *image, uint64_t address,
                                            struct arena *arena)
{
    const struct unwind_rule *clone =
        image->header.e_machine == EM_X86_64 ? infer_clone_rule(image, address, arena) : NULL;
    if (clone)
        return clone;
    if (is_in_address_thunk(image, address))
        return new_x86_rule(&machine_i386, 0, arena);
    vector_each(section, &image->sections) {
        if (address - section->header.sh_addr >= section->data.size || !elf_section_is_plt(section))
            continue;
        const struct unwind_machine *machine = unwind_machine_of(image);
        if (machine != &machine_arm64)
            return new_x86_rule(machine, pushed_by_stub(section, address), arena);
        struct unwind_rule *rule = ARENA_NEW(arena, struct unwind_rule);
        *rule = (struct unwind_rule){.kind = RULE_NORMAL,
                                     .base_register = machine->stack_pointer,
                                     .base_offset =
                                         arm64_stub_has_pushed(section, address) ? ARM64_STUB_FRAME : 0};
        return rule;
    }
    return code_is_entry_point(image, address) ? &unwind_root_rule : NULL;
}

const struct unwind_rule *unwind_rule_for_signal_frame(struct arena *arena)
{
    /*
     * The stack pointer is at the kernel's struct ucontext. These are the registers in its struct sigcontext.
     */
    enum { FIRST_REGISTER_OFFSET = 40 };
    static const uint8_t numbers[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    struct unwind_rule *rule =
        arena_new(arena, sizeof *rule + COUNT_OF(numbers) * sizeof(struct saved_register));
    *rule = (struct unwind_rule){
        .kind = RULE_SIGNAL, .base_register = machine_x86_64.stack_pointer, .saved_count = COUNT_OF(numbers)};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        rule->saved[i] =
            (struct saved_register){.offset = (int32_t)(FIRST_REGISTER_OFFSET + 8 * i), .number = numbers[i]};
    return rule;
}

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding, bool wide)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return wide ? cursor_u64(cursor) : cursor_u32(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

/* How the FDEs of this CIE encode their addresses. */
static uint8_t address_encoding(const struct elf_image *image, const Dwarf_CIE *common)
{
    struct cursor data =
        cursor_over((struct bytes){.data = common->augmentation_data, .size = common->augmentation_data_size},
                    image->swapped);
    for (const char *letter = common->augmentation; *letter; letter++) {
        uint8_t encoding = strchr("RPL", *letter) ? cursor_u8(&data) : 0;
        if (*letter == 'R')
            return encoding;
        if (*letter == 'P')
            read_encoded(&data, encoding, image->wide);
    }
    return DW_EH_PE_absptr;
}

void unwind_functions_add(const struct elf_image *image, symbol_table *table)
{
    const struct elf_section *section = elf_image_section(image, ".eh_frame");
    if (!section)
        return;
    Elf_Data data = {.d_buf = (void *)section->data.data, .d_size = section->data.size};
    AUTO_MAP struct map encodings = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; dwarf_next_cfi(image->header.e_ident, &data, true, at, &next, &entry) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            map_put(&encodings, at, 0)->value = 0x100 | address_encoding(image, &entry.cie);
            continue;
        }
        uint8_t encoding = (uint8_t)map_get(&encodings, entry.fde.CIE_pointer, 0);
        struct cursor fields = {.at = entry.fde.start, .end = entry.fde.end, .swapped = image->swapped};
        uint64_t start = read_encoded(&fields, encoding, image->wide),
                 size = read_encoded(&fields, encoding, image->wide);
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            start += section->header.sh_addr + (uint64_t)(entry.fde.start - section->data.data);
        if (!fields.failed && size && size <= UINT32_MAX)
            vector_push(table, (struct symbol){.start = start, .name = "", .size = (uint32_t)size});
    }
}
