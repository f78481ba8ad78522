#include "binary/frames/call_site.h"

enum {
    X86_DIRECT_CALL = 0xe8,
    X86_DIRECT_CALL_SIZE = 5,
    X86_INDIRECT_GROUP = 0xff, /* The reg field of the next byte selects the operation; 2 is a call. */
    X86_LONGEST_INDIRECT_CALL = 7,
    X86_HALT = 0xf4,
    ARM64_INSTRUCTION_SIZE = 4,
    LONGEST_ENTRY_CODE = 96, /* In bytes. glibc's dynamic linker has the longest code at its entry point. */
};

static bool is_arm64(const struct elf_image *image)
{
    return image->header.e_machine == EM_AARCH64;
}

/* The `size` bytes before `address`, or NULL. */
static const uint8_t *bytes_before(const struct elf_image *image, uint64_t address, size_t size)
{
    struct bytes code = elf_image_bytes_at(image, address - size);
    return code.size >= size ? code.data : NULL;
}

/* BL, BLR, and the forms of BLR that authenticate their target. */
static struct call_site arm64_call_before(const struct elf_image *image, uint64_t address)
{
    const uint8_t *code = bytes_before(image, address, ARM64_INSTRUCTION_SIZE);
    uint32_t word = code ? load_u32(code, false) : 0;
    if ((word & 0xfc000000) != 0x94000000)
        return (struct call_site){.is_call = (word & 0xfefff000) == 0xd63f0000};
    int64_t distance = (int32_t)(word << 6) >> 4;
    return (struct call_site){.is_call = true,
                              .target = address - ARM64_INSTRUCTION_SIZE + (uint64_t)distance};
}

/* Whether these `size` bytes, at least two, are exactly one indirect call without prefixes. */
static bool is_indirect_call(const uint8_t *code, size_t size)
{
    unsigned mode = code[1] >> 6, operation = code[1] >> 3 & 7, base = code[1] & 7;
    if (code[0] != X86_INDIRECT_GROUP || operation != 2)
        return false;
    bool has_index_byte = mode != 3 && base == 4;
    if (has_index_byte && size > 2)
        base = code[2] & 7;
    size_t displacement_size = mode == 2 || (mode == 0 && base == 5) ? 4 : mode == 1;
    return size == 2 + has_index_byte + displacement_size;
}

struct call_site call_site_before(const struct elf_image *image, uint64_t address)
{
    if (is_arm64(image))
        return arm64_call_before(image, address);
    const uint8_t *code = bytes_before(image, address, X86_DIRECT_CALL_SIZE);
    if (code && *code == X86_DIRECT_CALL) {
        uint64_t target = address + (uint64_t)(int32_t)load_u32(code + 1, false);
        if (elf_image_bytes_at(image, target).size)
            return (struct call_site){.is_call = true, .target = target};
    }
    for (size_t size = 2; size <= X86_LONGEST_INDIRECT_CALL; size++)
        if ((code = bytes_before(image, address, size)) && is_indirect_call(code, size))
            return (struct call_site){.is_call = true};
    return (struct call_site){0};
}

static struct bytes code_of(const struct elf_image *image, const struct symbol *function)
{
    struct bytes code = elf_image_bytes_at(image, function->start);
    code.size = MIN(code.size, function->size);
    return code;
}

size_t call_sites_of(const struct elf_image *image, const struct symbol *function, uint64_t target,
                     uint64_t *return_address)
{
    size_t count = 0, size = code_of(image, function).size,
           stride = is_arm64(image) ? ARM64_INSTRUCTION_SIZE : 1;
    for (size_t offset = stride; target && offset <= size; offset += stride) {
        if (call_site_before(image, function->start + offset).target == target) {
            *return_address = function->start + offset;
            count++;
        }
    }
    return count;
}

uint64_t call_site_of_entry_point(const struct elf_image *image)
{
    uint64_t entry = image->header.e_entry;
    struct bytes code = elf_image_bytes_at(image, entry);
    size_t stride = is_arm64(image) ? ARM64_INSTRUCTION_SIZE : 1;
    /*
     * On x86, hlt follows the call into the C library. That distinguishes it from the call with which 32-bit
     * code gets its own address.
     */
    for (size_t offset = stride; entry && offset < MIN(code.size, LONGEST_ENTRY_CODE); offset += stride)
        if ((is_arm64(image) || code.data[offset] == X86_HALT) &&
            call_site_before(image, entry + offset).is_call)
            return entry + offset;
    return 0;
}

bool code_is_entry_point(const struct elf_image *image, uint64_t address)
{
    uint64_t entry = image->header.e_entry;
    if (!entry || address - entry >= LONGEST_ENTRY_CODE)
        return false;
    /* arm64's dynamic linker makes several calls at its entry point, so that code goes on after the first. */
    uint64_t last = is_arm64(image) ? 0 : call_site_of_entry_point(image);
    for (uint64_t end = entry + 1; end <= address; end++) {
        uint64_t callee = call_site_before(image, end).target;
        if (callee > end && callee <= address)
            return false;
    }
    return !last || address <= last;
}

static bool code_begins_with(const struct elf_image *image, uint64_t address, const uint8_t *wanted,
                             size_t size)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    struct bytes code = elf_image_bytes_at(image, address);
    size_t skipped =
        code.size >= sizeof endbr64 && memcmp(code.data, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    return !is_arm64(image) && code.size >= skipped + size && memcmp(code.data + skipped, wanted, size) == 0;
}

bool code_ends_context(const struct elf_image *image, uint64_t address)
{
    /* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
    static const uint8_t start[] = {0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff};
    /* lea (%esp,%ebx,4), %esp; cmpl $0, (%esp) */
    static const uint8_t i386_start[] = {0x8d, 0x24, 0x9c, 0x83, 0x3c, 0x24, 0x00};
    return image->wide ? code_begins_with(image, address, start, sizeof start)
                       : code_begins_with(image, address, i386_start, sizeof i386_start);
}

bool code_returns_from_signal(const struct elf_image *image, uint64_t address)
{
    /* mov $15, %rax; syscall, and the same with %eax */
    static const uint8_t wide[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05},
                         narrow[] = {0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05};
    if (!image->wide)
        return false;
    return code_begins_with(image, address, wide, sizeof wide) ||
           code_begins_with(image, address, narrow, sizeof narrow);
}

/*
 * The offset just after the first instruction that loads 60 into eax, ecx or edx; or 0. 60 is the number of
 * the system call exit.
 */
static size_t find_x86_exit_number(struct bytes code)
{
    enum { MOVE_TO_EAX = 0xb8, MOVE_TO_EDX = 0xba, MOVE_SIZE = 5, EXIT = 60 };
    for (size_t at = 0; at + MOVE_SIZE <= code.size; at++)
        if (code.data[at] >= MOVE_TO_EAX && code.data[at] <= MOVE_TO_EDX &&
            load_u32(code.data + at + 1, false) == EXIT)
            return at + MOVE_SIZE;
    return 0;
}

bool function_ends_thread(const struct elf_image *image, const struct symbol *function)
{
    /* The system call follows within a few instructions, which may include the padding before a loop. */
    enum { LONGEST_DISTANCE = 32 };
    static const uint8_t x86_system_call[] = {0x0f, 0x05};
    static const uint8_t arm64_exit[] = {0xa8, 0x0b, 0x80, 0xd2, 0x01, 0, 0, 0xd4}; /* mov x8, #93; svc #0 */
    static const uint8_t i386_exit[] = {0x89, 0xd0, 0x65, 0xff, 0x15,
                                        0x10, 0,    0,    0,    0xeb}; /* a loop around call *%gs:16 */
    struct bytes code = code_of(image, function);
    if (!code.size)
        return false;
    if (is_arm64(image))
        return memmem(code.data, code.size, arm64_exit, sizeof arm64_exit);
    if (image->header.e_machine == EM_386)
        return memmem(code.data, code.size, i386_exit, sizeof i386_exit);
    size_t after = find_x86_exit_number(code);
    return after && memmem(code.data + after, MIN(code.size - after, LONGEST_DISTANCE), x86_system_call,
                           sizeof x86_system_call);
}
