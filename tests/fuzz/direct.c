#include "direct.h"

#include "binary/demangle.h"
#include "binary/frames/call_site.h"
#include "binary/frames/frame_ahead.h"
#include "binary/own_line.h"
#include "binary/types/access_plan.h"
#include "binary/types/type_flow.h"
#include "format/tracepoint/event_printer.h"
#include "kernel/events/event_spec.h"
#include "model/runtimes/hotspot/code.h"
#include "model/runtimes/hotspot/methods.h"
#include "model/runtimes/python/frames.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MOST_CODE = 512, MOST_DATA = 256, DATA_STEP = 8 };

void use_event_syntax(struct bytes input)
{
    AUTO_FREE char *text = text_copy_part((const char *)input.data, input.size);
    CLEANUP(event_specs_free) event_specs specs = {0};
    if (event_specs_parse(text, &specs, &(struct error){0}))
        vector_each(spec, &specs)
            if (!event_spec_is_kernel_only(spec))
                event_spec_restrict_to_user(spec);
}

void use_tracepoint_format(struct bytes input)
{
    struct traced_kernel kernel = {.swapped = input.size & 1, .long_size = input.size & 2 ? 4 : 8};
    kernel_addresses_init(&kernel.addresses, input, input);
    CLEANUP(print_format_free) struct print_format format;
    print_format_parse(&format, input, kernel.long_size);
    AUTO_OUTPUT struct output out = {0};
    event_print(&kernel, &format, input, &out);
    event_print_binary_printk(&kernel, &format, input, &out);
    kernel_addresses_free(&kernel.addresses);
}

enum { VM_MEMORY = 0x10000, VM_MEMORY_SIZE = 0x4000, VM_SEGMENT_SHIFT = 10 };

static uint64_t find_vm_symbol(const struct runtime_process *process, const char *name)
{
    return VM_MEMORY + strlen(name) * sizeof(uint64_t);
}

static void ask_vm(struct vm *vm, uint64_t address)
{
    struct method method = method_at(vm, address);
    method_frame(vm, &method, address % 16);
    code_site_at(vm, address);
}

void use_hotspot(struct bytes input)
{
    CLEANUP(memory_cache_free) struct memory_cache cache = {0};
    CLEANUP(runtime_functions_free) struct runtime_functions functions = {0};
    AUTO_CLOSE int memory = memfd_create("vm", MFD_CLOEXEC);
    if (ftruncate(memory, VM_MEMORY + VM_MEMORY_SIZE) != 0 ||
        pwrite(memory, input.data, input.size, VM_MEMORY) < 0)
        abort();
    struct runtime_process process = {.memory = {.cache = &cache, .serial = 1, .descriptor = memory},
                                      .functions = &functions,
                                      .find_symbol = find_vm_symbol};
    struct vm vm = {.process = &process, .version = input.size & 1 ? 25 : 17};
    for (size_t field = 0; field < VM_FIELDS; field++)
        vm.fields[field] = field * sizeof(uint64_t);
    vector_push(&vm.heaps, (struct code_heap){.start = VM_MEMORY,
                                              .end = VM_MEMORY + VM_MEMORY_SIZE,
                                              .segment_map = VM_MEMORY,
                                              .segment_shift = VM_SEGMENT_SHIFT});
    for (; cache.generation < 2; cache.generation++)
        for (uint64_t offset = 0; offset < MIN(input.size, 1 << VM_SEGMENT_SHIFT); offset += sizeof(uint64_t))
            ask_vm(&vm, VM_MEMORY + offset);
    /* Without a version, the VM's tables are read first. */
    vm.version = input.size & 2 ? 0 : vm.version;
    vm_prepare(&vm, &process);
    methods_forget(&vm);
    code_sites_trim(&vm, 0);
    vm_free(&vm);
}

enum { PYTHON_MEMORY = 0x10000, PYTHON_CODE_TYPE = 0x8000, PYTHON_TID = 7 };

static bool read_python(void *input, uint64_t address, void *buffer, size_t size)
{
    struct cursor part = cursor_at(*(struct bytes *)input, address - PYTHON_MEMORY, size, false);
    if (!part.failed && size)
        memcpy(buffer, part.at, size);
    return !part.failed;
}

/* The input is the process's memory. Its first byte is the minor version, and _PyRuntime follows. */
void use_python(struct bytes input)
{
    const struct python_layout *layout = input.size ? python_layout_of(input.data[0]) : NULL;
    if (!layout)
        return;
    struct python_build python = {
        .layout = *layout, .runtime_state = PYTHON_MEMORY + sizeof(uint64_t), .code_type = PYTHON_CODE_TYPE};
    CLEANUP(runtime_functions_free) struct runtime_functions functions = {0};
    AUTO_MAP struct map memo = {0};
    AUTO_VECTOR struct interpreted_frames frames = {0};
    struct interpreter_walk walk = {.build = &(struct interpreter_build){.details = &python},
                                    .tid = PYTHON_TID,
                                    .memory = {.read = read_python, .context = &input},
                                    .memo = &memo,
                                    .functions = &functions,
                                    .frames = &frames};
    /* The second walk uses what the first has remembered. */
    for (int i = 0; i < 2; i++) {
        frames.list.count = 0;
        if (python_walk(&walk) && frames.list.count && !vector_last(&frames.list)->is_entry)
            abort();
    }
}

static struct binary *open_binary(struct bytes input)
{
    static const struct file_search search = {.symfs = "."};
    struct elf_image *image = elf_image_copy(input);
    return image ? binary_open(image, ".", "/program", &search) : NULL;
}

/* Returns a section's header for its address range, which is empty if the section is missing. */
static GElf_Shdr section_of(struct binary *binary, const char *name, uint64_t most)
{
    const struct elf_section *section = elf_image_section(binary_image(binary), name);
    return section ? (GElf_Shdr){.sh_addr = section->header.sh_addr,
                                 .sh_size = MIN(section->header.sh_size, most)}
                   : (GElf_Shdr){0};
}

static void ask_names(struct binary *binary, uint64_t address, struct output *out)
{
    const struct symbol *function = binary_function_at(binary, address);
    if (function && function->start == address) {
        demangle(function->name, out);
        binary_names_part_of(binary, function);
    }
    for (const struct inlined_call *call = binary_inlined_at(binary, address); call; call = call->caller)
        output_text(out, call->name ?: "");
    struct source_line line;
    if (binary_own_line_at(binary, address, &line))
        output_format(out, "%s%s", line.directory ?: "", line.file);
}

static void ask_frames(struct binary *binary, uint64_t address)
{
    const struct elf_image *image = binary_image(binary);
    const struct symbol *function = binary_function_at(binary, address);
    struct frame_layout layout;
    uint64_t target = call_site_before(image, address).target;
    binary_frame_layout(binary, address, &layout);
    code_ends_context(image, address);
    code_returns_from_signal(image, address);
    if (target)
        frame_look_ahead(elf_image_bytes_at(image, address), 0, &layout);
    if (function && function->start == address && !function_ends_thread(image, function))
        call_sites_of(image, function, call_site_of_entry_point(image), &target);
}

void use_names(struct bytes input)
{
    struct binary *binary = open_binary(input);
    if (!binary)
        return;
    CLEANUP(planner_free) struct planner planner = {0};
    AUTO_OUTPUT struct output out = {0};
    GElf_Shdr text = section_of(binary, ".text", MOST_CODE);
    for (uint64_t offset = 0; offset < text.sh_size; offset += 3) {
        ask_names(binary, text.sh_addr + offset, &out);
        binary_unwind_rule(binary, text.sh_addr + offset, &planner.arena);
        planner_plan(&planner, binary, text.sh_addr + offset);
        ask_frames(binary, text.sh_addr + offset);
    }
    binary_close(binary);
}

static void describe(struct type_flow *flow, struct typed_access access)
{
    if (!access.type)
        return;
    AUTO_OUTPUT struct output out = {0};
    AUTO_VECTOR touched_members touched = {0};
    type_describe(&flow->table, access.type, &out);
    members_touched(&flow->table, &access, DATA_STEP, &touched);
}

void use_types(struct bytes input)
{
    struct binary *binary = open_binary(input);
    if (!binary)
        return;
    struct type_flow *flow = type_flow_open(binary);
    GElf_Shdr text = section_of(binary, ".text", MOST_CODE), data = section_of(binary, ".bss", MOST_DATA);
    for (uint64_t offset = 0; offset < text.sh_size; offset++)
        describe(flow, type_flow_access(flow, text.sh_addr + offset));
    for (uint64_t offset = 0; offset < data.sh_size; offset += DATA_STEP)
        describe(flow, type_flow_static(flow, data.sh_addr + offset));
    type_flow_close(flow);
    binary_close(binary);
}
