#include "model/runtimes/python/layout.h"

#include "binary/elf_symbols.h"

/*
 * Each number is offsetof or sizeof, compiled against that version's headers. They hold for any LP64 machine.
 */
// clang-format off
static const struct python_layout layouts[] = {
    {.minor_version = 9, .first_interpreter = 32, .next_interpreter = 0, .first_thread = 8, .next_thread = 8,
     .pthread = 176, .current_frame = 24, .previous_frame = 24, .code = 32, .instruction = 104,
     .frame_size = 108, .name = 112, .file = 104, .first_line = 40, .line_table = 120, .code_size = 128,
     .ascii_text = 48},
    {.minor_version = 10, .first_interpreter = 32, .next_interpreter = 0, .first_thread = 8,
     .next_thread = 8, .pthread = 176, .current_frame = 24, .previous_frame = 24, .code = 32,
     .instruction = 96, .frame_size = 100, .name = 112, .file = 104, .first_line = 40, .line_table = 120,
     .code_size = 128, .ascii_text = 48},
    {.minor_version = 11, .first_interpreter = 40, .next_interpreter = 0, .first_thread = 16,
     .next_thread = 8, .pthread = 152, .tid = 160, .cframe = 56, .current_frame = 8, .previous_cframe = 16,
     .previous_frame = 48, .code = 32, .instruction = 56, .owner = 69, .is_entry = 68, .frame_size = 70,
     .name = 128, .file = 112, .first_line = 72, .line_table = 136, .first_traceable = 168, .bytecode = 184,
     .code_size = 184, .ascii_text = 48},
    {.minor_version = 12, .first_interpreter = 40, .next_interpreter = 0, .first_thread = 72,
     .next_thread = 8, .pthread = 136, .tid = 144, .cframe = 56, .current_frame = 0, .previous_cframe = 8,
     .previous_frame = 8, .code = 0, .instruction = 56, .owner = 70, .frame_size = 71, .name = 128,
     .file = 112, .first_line = 68, .line_table = 136, .version = 92, .first_traceable = 176,
     .bytecode = 192, .code_size = 192, .ascii_text = 40},
    {.minor_version = 13, .next_thread = 8, .pthread = 152, .tid = 160, .current_frame = 72,
     .previous_frame = 8, .code = 0, .instruction = 56, .owner = 70, .frame_size = 71, .name = 128,
     .file = 112, .first_line = 68, .line_table = 136, .version = 92, .first_traceable = 184,
     .bytecode = 200, .code_size = 200, .ascii_text = 40},
    {.minor_version = 14, .next_thread = 8, .pthread = 152, .tid = 160, .current_frame = 72,
     .previous_frame = 8, .code = 0, .instruction = 56, .owner = 74, .frame_size = 75, .name = 128,
     .file = 112, .first_line = 68, .line_table = 136, .version = 92, .first_traceable = 192,
     .bytecode = 208, .code_size = 208, .ascii_text = 40},
};
// clang-format on

/* From 3.13 on, _PyRuntime begins with a _Py_DebugOffsets. These are the places of three of its numbers. */
enum { LISTED_FIRST_INTERPRETER = 40, LISTED_NEXT_INTERPRETER = 64, LISTED_FIRST_THREAD = 72 };

/* A version is packed as in PY_VERSION_HEX. */
enum { FINAL_RELEASE = 0xf0, RELEASE_LEVEL_MASK = 0xf0 };
#define VERSION(minor, micro) (3U << 24 | (minor) << 16 | (micro) << 8 | FINAL_RELEASE)

const struct python_layout *python_layout_of(unsigned minor_version)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].minor_version == minor_version)
            return &layouts[i];
    return NULL;
}

/* Returns 0 if the file does not export it. */
static uint64_t address_of(const struct elf_image *image, const char *name)
{
    return elf_exported_symbol(image, name).start;
}

static uint64_t word_at(const struct elf_image *image, uint64_t address)
{
    struct cursor cursor = cursor_over(elf_image_bytes_at(image, address), image->swapped);
    return cursor_u64(&cursor);
}

/* Py_Version came with 3.11. The two versions before are known by functions that they added to the API. */
static uint64_t version_of(const struct elf_image *image)
{
    uint64_t address = address_of(image, "Py_Version");
    if (address)
        return (uint32_t)word_at(image, address);
    if (address_of(image, "Py_NewRef"))
        return VERSION(10, 0);
    return address_of(image, "PyFrame_GetBack") ? VERSION(9, 0) : 0;
}

/* Only debug builds export the first function, and only free-threaded builds the second. */
static bool is_usual_build(const struct elf_image *image)
{
    return image->wide && (image->header.e_machine == EM_X86_64 || image->header.e_machine == EM_AARCH64) &&
           !address_of(image, "_Py_NegativeRefcount") && !address_of(image, "_Py_DecRefShared");
}

static void describe(const struct elf_image *image, uint64_t version, struct python_build *python)
{
    /* The offset of `tid` in the C library's struct pthread. */
    enum { GLIBC_X86_64 = 0x2d0, MUSL_X86_64 = 0x30, GLIBC_ARM64 = 0xd0, MUSL_ARM64 = 0x20 };
    struct python_layout *layout = &python->layout;
    bool is_arm64 = image->header.e_machine == EM_AARCH64;
    python->runtime_state = address_of(image, "_PyRuntime");
    python->code_type = address_of(image, "PyCode_Type");
    python->pthread_tid[0] = is_arm64 ? GLIBC_ARM64 : GLIBC_X86_64;
    python->pthread_tid[1] = is_arm64 ? MUSL_ARM64 : MUSL_X86_64;
    /* In earlier releases, a forked child keeps the native_thread_id of its parent. */
    if (version < VERSION(11, 2))
        layout->tid = 0;
    if (layout->minor_version >= 13) {
        layout->first_interpreter = word_at(image, python->runtime_state + LISTED_FIRST_INTERPRETER);
        layout->next_interpreter = word_at(image, python->runtime_state + LISTED_NEXT_INTERPRETER);
        layout->first_thread = word_at(image, python->runtime_state + LISTED_FIRST_THREAD);
    }
}

bool python_examine(const struct elf_image *image, struct arena *arena, struct interpreter_build *build)
{
    /*
     * Before 3.6, the loop was PyEval_EvalFrameEx itself. Such a version is recognised only so that it can be
     * reported as unknown.
     */
    if (!address_of(image, "PyEval_EvalFrameEx"))
        return false;
    struct symbol loop = elf_exported_symbol(image, "_PyEval_EvalFrameDefault");
    if (!loop.start)
        loop = elf_exported_symbol(image, "PyEval_EvalFrameEx");
    *build = (struct interpreter_build){.loop_address = loop.start, .loop_size = loop.size};
    uint64_t version = version_of(image);
    bool is_released = version >> 24 == 3 && (version & RELEASE_LEVEL_MASK) == FINAL_RELEASE;
    const struct python_layout *layout = is_released ? python_layout_of(version >> 16 & UINT8_MAX) : NULL;
    if (!layout) {
        build->obstacle = CAPTURE_UNKNOWN_VERSION;
    } else if (!is_usual_build(image)) {
        build->obstacle = CAPTURE_UNKNOWN_BUILD;
    } else {
        struct python_build python = {.layout = *layout};
        describe(image, version, &python);
        build->details = arena_copy(arena, &python, sizeof python);
    }
    return elf_image_offset_of(image, loop.start, &build->loop_offset);
}
