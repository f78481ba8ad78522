#include "binary/go/go_unwind.h"

#include "base/text.h"

/* How a function of the runtime differs from an ordinary one. */
enum role {
    ORDINARY,
    OUTERMOST,
    LEAVES_GOROUTINE,    /* It moves to the thread's own stack for good, and is the outermost frame there. */
    INJECTED,            /* A signal handler has made the interrupted instruction appear to call it. */
    MOVES_STACK_POINTER, /* It aligns the stack pointer, or moves to another stack and comes back. */
};

/* Before Go 1.17, only their names mark these functions. */
static enum role role_of(const struct go_frame *frame)
{
    static const struct {
        const char *name;
        enum role role;
    } roles[] = {
        {.name = "goexit", .role = OUTERMOST},
        {.name = "mstart", .role = OUTERMOST},
        {.name = "rt0_go", .role = OUTERMOST},
        {.name = "sigtramp", .role = OUTERMOST},
        {.name = "mcall", .role = LEAVES_GOROUTINE},
        {.name = "morestack", .role = LEAVES_GOROUTINE},
        {.name = "systemstack", .role = MOVES_STACK_POINTER},
        {.name = "asmcgocall", .role = MOVES_STACK_POINTER},
        {.name = "nanotime1", .role = MOVES_STACK_POINTER},
        {.name = "walltime1", .role = MOVES_STACK_POINTER},
        {.name = "walltime", .role = MOVES_STACK_POINTER},
        {.name = "gogo", .role = MOVES_STACK_POINTER},
        {.name = "jmpdefer", .role = MOVES_STACK_POINTER},
        {.name = "asyncPreempt", .role = INJECTED},
        /* It switches stacks, but first builds a valid frame on each of them. */
        {.name = "cgocallback", .role = ORDINARY},
    };
    const char *name = text_after(frame->function, "runtime.");
    for (size_t i = 0; name && i < COUNT_OF(roles); i++)
        if (text_equal(name, roles[i].name))
            return roles[i].role;
    if (frame->is_outermost)
        return OUTERMOST;
    return frame->writes_stack_pointer ? MOVES_STACK_POINTER : ORDINARY;
}

static bool is_arm64(const struct elf_image *image)
{
    return image->header.e_machine == EM_AARCH64;
}

static struct cursor code_from(const struct elf_image *image, uint64_t address)
{
    return cursor_over(elf_image_bytes_at(image, address), false);
}

/* Whether this is "mov sp, xN" on arm64, or "mov offset(%reg), %rsp" on x86. */
static bool loads_stack_pointer(const struct elf_image *image, uint64_t address)
{
    struct cursor code = code_from(image, address);
    if (is_arm64(image))
        return address % 4 == 0 && (cursor_u32(&code) & 0xfffffc1f) == 0x9100001f;
    if (image->wide && (cursor_u8(&code) & 0xfe) != 0x48)
        return false;
    return cursor_u8(&code) == 0x8b && (cursor_u8(&code) & 0xf8) == 0x60;
}

/*
 * Whether `address` comes before the function's first switch of stacks. Comparing addresses is enough,
 * because these functions never jump backwards across that switch.
 */
static bool is_before_switch(const struct elf_image *image, const struct go_frame *frame, uint64_t address)
{
    /* They are all shorter than this. The limit guards against damaged tables. */
    const uint64_t longest = 4096;
    for (uint64_t at = frame->start; at < frame->end && at - frame->start < longest; at++)
        if (loads_stack_pointer(image, at))
            return address <= at;
    return address == frame->start;
}

/*
 * From Go 1.21 on, an x86-64 prologue begins with "push %rbp". Earlier ones lower the stack pointer first,
 * and store the register with the next instruction. Functions that are marked NOFRAME do neither.
 */
static bool has_saved_frame_pointer(const struct elf_image *image, const struct go_frame *frame,
                                    uint64_t address)
{
    if (!frame->size || !frame->first_growth || !image->wide)
        return false;
    if (is_arm64(image))
        return address != frame->first_growth;
    struct cursor code = code_from(image, frame->first_growth - 1);
    uint8_t last_byte = cursor_u8(&code);
    uint32_t next = cursor_u32(&code);
    bool pushes = last_byte == 0x55 && (next & 0xffffff) == 0xe58948; /* push %rbp; mov %rsp, %rbp */
    bool stores = (next & 0xff3fffff) == 0x242c8948;                  /* mov %rbp, offset(%rsp) */
    return pushes || (stores && address != frame->first_growth);
}

/*
 * On x86, the call has pushed the return address, and the frame pointer is saved below it. On arm64, the
 * return address is saved at the bottom of the frame, and the frame pointer just below the frame.
 */
static struct unwind_rule *frame_rule(const struct elf_image *image, const struct go_frame *frame,
                                      uint64_t address, struct arena *arena)
{
    const struct unwind_machine *machine = unwind_machine_of(image);
    int32_t word = image->wide ? 8 : 4, return_slot = is_arm64(image) ? -frame->size : -word;
    struct unwind_rule *rule = arena_new(arena, sizeof *rule + 2 * sizeof(struct saved_register));
    *rule = (struct unwind_rule){.kind = RULE_NORMAL,
                                 .base_register = machine->stack_pointer,
                                 .base_offset = frame->size + (is_arm64(image) ? 0 : word)};
    if (has_saved_frame_pointer(image, frame, address))
        rule->saved[rule->saved_count++] =
            (struct saved_register){.offset = return_slot - word, .number = machine->frame_pointer};
    if (return_slot)
        rule->saved[rule->saved_count++] =
            (struct saved_register){.offset = return_slot, .number = machine->return_address};
    return rule;
}

const struct unwind_rule *go_unwind_rule(const struct elf_image *image, const struct go_frame *frame,
                                         uint64_t address, struct arena *arena)
{
    static const struct unwind_rule root = {.kind = RULE_ROOT}, missing = {.kind = RULE_MISSING};
    /* Go allows no stack of this size, and the limit keeps the offsets from overflowing. */
    if (frame->size > INT32_MAX / 2)
        return &missing;
    enum role role = role_of(frame);
    if (role == OUTERMOST || (role == LEAVES_GOROUTINE && !is_before_switch(image, frame, address)))
        return &root;
    if (role == MOVES_STACK_POINTER && address != frame->start)
        return &missing;
    /* On arm64, the interrupted function's link register would be needed beside its address. */
    if (role == INJECTED && is_arm64(image))
        return &missing;
    struct unwind_rule *rule = frame_rule(image, frame, address, arena);
    if (role == INJECTED)
        rule->kind = RULE_SIGNAL;
    return rule;
}
