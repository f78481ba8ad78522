/*
 * The functions named leave_* find the caller of a frame. That is easy for a complete frame: an interpreted
 * one has a frame pointer, and any other has the size that its blob states. Most of this file is about the
 * leaf, which can be stopped while it builds or removes its frame. Each possible caller is checked against
 * the VM's own records before it is accepted.
 *
 * A codelet is HotSpot's name for one piece of its interpreter's generated code.
 */
#include "model/runtimes/hotspot/hotspot.h"

#include "base/text.h"
#include "model/runtimes/hotspot/code.h"
#include "model/runtimes/hotspot/methods.h"
#include "model/stacks/unwinding.h"

/* DWARF's numbers of the registers. */
enum { RAX = 0, RBX = 3, RDI = 5, RBP = 6, RSP = 7, R11 = 11, R13 = 13, RETURN_ADDRESS = 16 };
enum { WORD = 8 };
/*
 * The slots of an interpreted frame, as distances below its frame pointer, and the size of all its fixed
 * slots.
 */
enum { SENDER_SP_SLOT = WORD, METHOD_SLOT = 3 * WORD, BYTECODE_SLOT = 8 * WORD, FIXED_SLOTS = 9 * WORD };
/* A method has at most 65,535 local variables, which lie between its frame and its caller's stack pointer. */
enum { LARGEST_LOCALS = 65536 * WORD };
/*
 * How many bytes a stub or a compiled method may have pushed beyond what its blob states. They were chosen by
 * judgement.
 */
enum { LARGEST_STUB_FRAME = 1024, MOST_PUSHED_BY_METHOD = 4 * WORD };
/* The most code sites that are cached. The value was chosen by judgement. Each takes about 150 bytes. */
enum { MOST_SITES = 100000 };

struct hotspot {
    struct vm vm;
    uint64_t generation; /* the generation of the memory from which the cached methods were read */
};

struct stepping {
    struct vm *vm;
    struct unwinding *unwinding;
    uint64_t ip, sp, fp; /* `fp` is 0 if it is not known. */
    bool is_leaf;
    const struct code_site *site; /* NULL in the interpreter */
};

/* How strictly a return address is checked. */
enum caller_check {
    JAVA_CALL,   /* It must follow a call of a Java method. */
    ANY_CALL,    /* It may also follow a call of a stub. */
    CALL_OF_BLOB /* The call's target must be in this blob. This is for words found by searching the stack. */
};

struct caller {
    uint64_t ip, sp, fp;
};

static uint64_t register_value(const struct stepping *stepping, unsigned number)
{
    const struct frame_state *state = &stepping->unwinding->state;
    return state->known >> number & 1 ? state->registers[number] : 0;
}

/* Gives 0 for a word that is not available. */
static uint64_t stack_word(const struct stepping *stepping, uint64_t address)
{
    uint64_t word = 0;
    frame_state_read(&stepping->unwinding->state, address, &word);
    return word;
}

/* Whether the stack is readable up to `end`. If not, it notes how much of it was needed. */
static bool has_stack_up_to(const struct stepping *stepping, uint64_t end)
{
    bool has_it = frame_state_read(&stepping->unwinding->state, end - WORD, &(uint64_t){0});
    stepping->unwinding->wanted_address = has_it || end - stepping->sp > 2 * LARGEST_LOCALS ? 0 : end;
    return has_it;
}

static bool code_matches(const struct vm *vm, uint64_t address, const char *bytes, size_t size)
{
    char found[WORD];
    return cached_memory_read(&vm->process->memory, address, found, size) && memcmp(found, bytes, size) == 0;
}
#define CODE_IS(vm, address, bytes) code_matches(vm, address, bytes, sizeof(bytes) - 1)

/*
 * The target of the call before a return address: 0 if there is no call, and 1 if the call is indirect and
 * the instructions do not show its target.
 */
static uint64_t call_target(const struct vm *vm, uint64_t address)
{
    if (CODE_IS(vm, address - 3, "\x41\xff\xd2")) /* call *%r10, perhaps after movabs $TARGET, %r10 */
        return CODE_IS(vm, address - 13, "\x49\xba") ? VM_READ(uint64_t, vm, address - 11) : 1;
    if (CODE_IS(vm, address - 5, "\xe8"))
        return address + (uint64_t)(int64_t)VM_READ(int32_t, vm, address - 4);
    /* A call through any other register. */
    return CODE_IS(vm, address - 2, "\xff") && (VM_READ(uint8_t, vm, address - 1) & 0xf8) == 0xd0;
}

static bool is_return_address(const struct stepping *stepping, uint64_t address, enum caller_check check)
{
    struct vm *vm = stepping->vm;
    if (check == CALL_OF_BLOB) {
        uint64_t target = vm_heap_at(vm, address) ? call_target(vm, address) : 0;
        return target >= stepping->site->blob && target < stepping->site->blob_end;
    }
    /* The interpreter pushes the address of the codelet that continues after a call, and then jumps. */
    if (vm_is_interpreter(vm, address) || address == vm->call_stub_return)
        return true;
    if (!vm_heap_at(vm, address))
        return check == ANY_CALL && code_is_return_address(stepping->unwinding->resolver, address);
    const struct code_site *site = code_site_at(vm, address);
    if (site->has_scopes || site->is_deopt_handler)
        return true;
    return site->kind != BLOB_NONE && (check == ANY_CALL || site->kind != BLOB_COMPILED) &&
           call_target(vm, address);
}

/* If the caller passes the check, this makes it the unwinder's state. */
static bool return_to(const struct stepping *stepping, struct caller caller, enum caller_check check)
{
    if (caller.sp < stepping->sp + !stepping->is_leaf || !is_return_address(stepping, caller.ip, check))
        return false;
    struct frame_state *state = &stepping->unwinding->state;
    state->registers[RETURN_ADDRESS] = caller.ip;
    state->registers[RSP] = caller.sp;
    state->registers[RBP] = caller.fp;
    state->known = 1U << RETURN_ADDRESS | 1U << RSP | (uint32_t)(caller.fp != 0) << RBP;
    stepping->unwinding->wanted_address = 0;
    return true;
}

/* For code that has pushed `depth` bytes since it was called, and has not changed the frame pointer. */
static bool return_at_depth(const struct stepping *stepping, uint64_t depth, enum caller_check check)
{
    uint64_t slot = stepping->sp + depth;
    return return_to(stepping,
                     (struct caller){.ip = stack_word(stepping, slot), .sp = slot + WORD, .fp = stepping->fp},
                     check);
}

/* A frame record is a saved frame pointer, and above it a return address. */
static struct caller caller_in_record(const struct stepping *stepping, uint64_t record)
{
    return (struct caller){.ip = stack_word(stepping, record + WORD),
                           .sp = record + 2 * WORD,
                           .fp = stack_word(stepping, record)};
}

static bool return_by_size(const struct stepping *stepping, uint64_t size, enum caller_check check)
{
    return size >= 2 * WORD && has_stack_up_to(stepping, stepping->sp + size) &&
           return_to(stepping, caller_in_record(stepping, stepping->sp + size - 2 * WORD), check);
}

static bool push(const struct stepping *stepping, uint64_t offset)
{
    return runtime_push_frame(stepping->vm->process, offset, stepping->sp);
}

/*
 * Finds the caller in two registers. While an interpreted frame is being entered, for example, the return
 * address is in rax and the caller's stack pointer in r13.
 */
static bool return_from_registers(const struct stepping *stepping, unsigned ip, unsigned sp)
{
    struct caller caller = {
        .ip = register_value(stepping, ip), .sp = register_value(stepping, sp), .fp = stepping->fp};
    return caller.sp - stepping->sp <= LARGEST_LOCALS && return_to(stepping, caller, JAVA_CALL);
}

/* The same, with the return address on the stack. */
static bool return_with_sp_in(const struct stepping *stepping, uint64_t depth, unsigned sp)
{
    struct caller caller = {.ip = stack_word(stepping, stepping->sp + depth),
                            .sp = register_value(stepping, sp),
                            .fp = stepping->fp};
    return caller.sp - stepping->sp <= LARGEST_LOCALS && return_to(stepping, caller, JAVA_CALL);
}

static const struct entry_codelet *entry_codelet_at(const struct vm *vm, uint64_t ip)
{
    vector_each(entry, &vm->entries)
        if (ip >= entry->start && ip < entry->end)
            return entry;
    return NULL;
}

/* The codelet that enters a method keeps the Method pointer in rbx until it has stored it in the frame. */
static bool leave_method_entry(const struct stepping *stepping, const struct entry_codelet *entry)
{
    if (!push(stepping, runtime_offset(method_at(stepping->vm, register_value(stepping, RBX)).function, 0)))
        return false;
    if (stepping->ip <= entry->enter + 1)
        return return_with_sp_in(stepping, stepping->ip > entry->enter ? WORD : 0, R13) ||
               return_from_registers(stepping, RAX, R13);
    struct caller caller = caller_in_record(stepping, stepping->fp);
    caller.sp = stepping->fp > stepping->sp ? stack_word(stepping, stepping->fp - SENDER_SP_SLOT)
                                            : register_value(stepping, R13);
    return return_to(stepping, caller, JAVA_CALL);
}

/*
 * Whether compiled frames lie between the stack pointer and rbp. Once a returning method has restored rbp,
 * the register may hold the frame pointer of a method far up the stack. The frames in between are recognised
 * by their return addresses, which the interpreter's expression stack never holds.
 */
static bool has_frames_below(const struct stepping *stepping)
{
    for (uint64_t slot = stepping->sp; slot + FIXED_SLOTS < stepping->fp; slot += WORD) {
        uint64_t word = stack_word(stepping, slot);
        /* A codelet may call a part of itself. */
        bool is_own_call = slot == stepping->sp && vm_is_interpreter(stepping->vm, word);
        if (!is_own_call && vm_heap_at(stepping->vm, word) && is_return_address(stepping, word, JAVA_CALL))
            return true;
    }
    return false;
}

/*
 * While a method returns, the interpreter pops the return address into r13, and has the caller's stack
 * pointer in rbx. For a native method it uses rdi and r11.
 */
static bool leave_returning_method(const struct stepping *stepping)
{
    return return_with_sp_in(stepping, 0, RBX) || return_from_registers(stepping, R13, RBX) ||
           return_with_sp_in(stepping, 0, R11) || return_from_registers(stepping, RDI, R11);
}

static bool leave_interpreter(const struct stepping *stepping)
{
    uint64_t fp = stepping->fp;
    const struct entry_codelet *entry =
        stepping->is_leaf ? entry_codelet_at(stepping->vm, stepping->ip) : NULL;
    if (entry && (stepping->ip <= entry->enter + 1 || fp - stepping->sp < METHOD_SLOT))
        return leave_method_entry(stepping, entry);
    struct method method = {.function = RUNTIME_NOT_CAPTURED};
    if (fp > stepping->sp && has_stack_up_to(stepping, fp + 2 * WORD))
        method = method_at(stepping->vm, stack_word(stepping, fp - METHOD_SLOT));
    if (stepping->is_leaf && (method.function == RUNTIME_NOT_CAPTURED || has_frames_below(stepping)))
        return leave_returning_method(stepping);
    /*
     * While it runs, the interpreter has the current bytecode's address in r13. It saves that address in the
     * frame before a call.
     */
    uint64_t index = stepping->is_leaf ? register_value(stepping, R13) - method.code : UINT64_MAX;
    if (index >= method.code_size && fp - stepping->sp >= BYTECODE_SLOT)
        index = stack_word(stepping, fp - BYTECODE_SLOT) - method.code;
    struct caller caller = caller_in_record(stepping, fp);
    caller.sp = stack_word(stepping, fp - SENDER_SP_SLOT);
    return method.function != RUNTIME_NOT_CAPTURED &&
           push(stepping, method_frame(stepping->vm, &method, index)) && caller.sp - fp <= LARGEST_LOCALS &&
           return_to(stepping, caller, JAVA_CALL);
}

/* How many bytes a compiled method's prologue has pushed before `ip`. */
static uint64_t prologue_depth(const struct stepping *stepping)
{
    const struct vm *vm = stepping->vm;
    uint64_t depth = 0, address = stepping->site->entry;
    for (size_t i = 0; i < WORD && address < stepping->ip; i++) {
        if (CODE_IS(vm, address,
                    "\x89\x84\x24")) { /* mov %eax, -N(%rsp), which probes for a stack overflow */
            address += 7;
        } else if (CODE_IS(vm, address, "\x55")) { /* push %rbp */
            depth += WORD;
            address++;
        } else if (CODE_IS(vm, address, "\x48\x8b\xec")) { /* mov %rsp, %rbp */
            address += 3;
        } else if (CODE_IS(vm, address, "\x48\x83\xec")) { /* sub $N, %rsp */
            return depth + VM_READ(uint8_t, vm, address + 3);
        } else if (CODE_IS(vm, address, "\x48\x81\xec")) {
            return depth + VM_READ(uint32_t, vm, address + 3);
        }
    }
    return depth;
}

/*
 * Whether `ip` is at one of the instructions that run after the frame has been removed: a comparison of rsp
 * with the thread's poll word, a jump, and ret.
 */
static bool is_after_epilogue(const struct vm *vm, uint64_t ip)
{
    return CODE_IS(vm, ip, "\xc3") || CODE_IS(vm, ip, "\x49\x3b\xa7") || CODE_IS(vm, ip, "\x49\x3b\x67") ||
           (CODE_IS(vm, ip, "\x0f\x87") && CODE_IS(vm, ip + 6, "\xc3"));
}

static bool leave_compiled_leaf(const struct stepping *stepping)
{
    const struct code_site *site = stepping->site;
    /* C1 puts the entry for on-stack replacement in the middle of the code. It has a prologue of its own. */
    enum { LONGEST_PROLOGUE = 32 };
    if (stepping->ip < site->frame_complete || stepping->ip - site->entry < LONGEST_PROLOGUE) {
        uint64_t depth = prologue_depth(stepping);
        if (depth + WORD < site->frame_size || CODE_IS(stepping->vm, stepping->ip, "\x48\x89\x6c\x24") ||
            CODE_IS(stepping->vm, stepping->ip, "\x48\x89\xac\x24")) /* mov %rbp, N(%rsp) */
            return return_at_depth(stepping, depth, JAVA_CALL);
    }
    if (CODE_IS(stepping->vm, stepping->ip, "\x5d") &&
        return_by_size(stepping, 2 * WORD, JAVA_CALL)) /* pop %rbp */
        return true;
    if (is_after_epilogue(stepping->vm, stepping->ip) && return_at_depth(stepping, 0, JAVA_CALL))
        return true;
    return return_by_size(stepping, site->frame_size, JAVA_CALL) ||
           (!stepping->unwinding->wanted_address && return_at_depth(stepping, 0, JAVA_CALL));
}

static bool leave_method(const struct stepping *stepping)
{
    const struct code_site *site = stepping->site;
    if (stepping->is_leaf ? leave_compiled_leaf(stepping)
                          : return_by_size(stepping, site->frame_size, JAVA_CALL))
        return true;
    if (stepping->unwinding->wanted_address || (!stepping->is_leaf && site->has_scopes))
        return false;
    /* A native method's wrapper keeps a frame pointer, and saves registers around some of its calls. */
    if (site->kind == BLOB_NATIVE)
        return stepping->fp - stepping->sp < LARGEST_STUB_FRAME &&
               return_to(stepping, caller_in_record(stepping, stepping->fp), JAVA_CALL);
    for (uint64_t pushed = WORD; pushed <= MOST_PUSHED_BY_METHOD; pushed += WORD)
        if (return_by_size(stepping, site->frame_size + pushed, JAVA_CALL))
            return true;
    return false;
}

/*
 * Whether rbp is the stub's own frame pointer, and not that of an outer frame. The evidence is that the
 * return address beside it follows a call of this stub.
 */
static bool owns_frame_pointer(const struct stepping *stepping)
{
    if (stepping->fp - stepping->sp >= LARGEST_STUB_FRAME)
        return false;
    uint64_t address = stack_word(stepping, stepping->fp + WORD);
    if (vm_heap_at(stepping->vm, address))
        return is_return_address(stepping, address, CALL_OF_BLOB);
    /*
     * C++ calls stubs through pointers. If Java code had called this stub instead, a return address into Java
     * code would lie between the stack pointer and rbp.
     */
    for (uint64_t slot = stepping->sp; slot < stepping->fp; slot += WORD)
        if (is_return_address(stepping, stack_word(stepping, slot), JAVA_CALL))
            return false;
    return true;
}

static bool leave_stub(const struct stepping *stepping)
{
    const struct code_site *site = stepping->site;
    if (!stepping->is_leaf && stepping->ip == stepping->vm->call_stub_return)
        return stepping->fp > stepping->sp && has_stack_up_to(stepping, stepping->fp + 2 * WORD) &&
               return_to(stepping, caller_in_record(stepping, stepping->fp), ANY_CALL);
    if ((!stepping->is_leaf || stepping->ip >= site->frame_complete) &&
        return_by_size(stepping, site->frame_size, ANY_CALL))
        return true;
    /*
     * An adapter between compiled and interpreted code moves the stack pointer, and keeps the old one in r13.
     */
    if (stepping->is_leaf && site->is_adapter &&
        (return_from_registers(stepping, RAX, R13) || return_from_registers(stepping, RAX, R11)))
        return true;
    if (stepping->is_leaf && return_at_depth(stepping, 0, ANY_CALL))
        return true;
    if (owns_frame_pointer(stepping) &&
        return_to(stepping, caller_in_record(stepping, stepping->fp), ANY_CALL))
        return true;
    for (uint64_t depth = 0; depth < LARGEST_STUB_FRAME; depth += WORD)
        if (return_at_depth(stepping, depth, CALL_OF_BLOB))
            return true;
    return false;
}

static bool leave_blob(struct stepping *stepping)
{
    const struct code_site *site = code_site_at(stepping->vm, stepping->ip);
    if (site->is_deopt_handler && !stepping->is_leaf) {
        const struct code_site *original =
            code_site_at(stepping->vm, stack_word(stepping, stepping->sp + site->original_pc_offset));
        site = original->blob == site->blob ? original : site;
    }
    if (site->kind == BLOB_NONE)
        return false;
    /*
     * Scopes at a leaf's address describe the call just before it. That call has returned, so only the
     * outermost method is certain.
     */
    size_t first = stepping->is_leaf && site->has_scopes ? site->frames.count - 1 : 0;
    for (size_t i = first; i < site->frames.count; i++)
        if (!push(stepping, site->frames.items[i]))
            return false;
    stepping->site = site;
    return site->kind == BLOB_STUB ? leave_stub(stepping) : leave_method(stepping);
}

static enum runtime_step step(struct runtime_process *process, struct unwinding *unwinding, uint64_t ip,
                              bool is_leaf)
{
    struct hotspot *hotspot = process->state;
    struct vm *vm = &hotspot->vm;
    if (unwinding->machine != &machine_x86_64 || !vm_prepare(vm, process) || !vm_heap_at(vm, ip))
        return RUNTIME_DECLINED;
    if (hotspot->generation != process->memory.cache->generation) {
        hotspot->generation = process->memory.cache->generation;
        methods_forget(vm);
        code_sites_trim(vm, MOST_SITES);
    }
    struct stepping stepping = {.vm = vm, .unwinding = unwinding, .ip = ip, .is_leaf = is_leaf};
    stepping.sp = register_value(&stepping, RSP);
    stepping.fp = register_value(&stepping, RBP);
    size_t frames_before = unwinding->resolver->stack.count;
    if (vm_is_interpreter(vm, ip) ? leave_interpreter(&stepping) : leave_blob(&stepping))
        return RUNTIME_STEPPED;
    if (unwinding->resolver->stack.count == frames_before)
        push(&stepping, runtime_offset(RUNTIME_NOT_CAPTURED, 0));
    return RUNTIME_FAILED;
}

static bool is_library(const struct object *object)
{
    return text_equal(object->name, "libjvm.so");
}

static void free_state(void *state)
{
    struct vm *vm = &((struct hotspot *)state)->vm;
    methods_forget(vm);
    code_sites_trim(vm, 0);
    vm_free(vm);
}

const struct runtime hotspot_runtime = {.name = "[java]",
                                        .is_library = is_library,
                                        .state_size = sizeof(struct hotspot),
                                        .step = step,
                                        .free_state = free_state};
