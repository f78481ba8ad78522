/* Disassembles arm64 with Capstone. */
#include "binary/decoders/arm64.h"

#include "base/workers.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <endian.h>

/* The library is loaded on first use, because relocating its 6 MB would delay the start of every command. */
static struct {
    csh handle; /* 0 if the library is not installed */
    __typeof__(cs_disasm) *disassemble;
    __typeof__(cs_free) *release;
} capstone;

static void load(void)
{
    AUTO_FREE char *name = text_format("libcapstone.so.%d", CS_API_MAJOR);
    void *library = dlopen(name, RTLD_LAZY);
    if (!library)
        return;
    __typeof__(cs_open) *open_handle = dlsym(library, "cs_open");
    capstone.disassemble = dlsym(library, "cs_disasm");
    capstone.release = dlsym(library, "cs_free");
    open_handle(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone.handle);
}

bool arm64_text_available(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return capstone.handle;
}

static void add_register(struct output *out, uint32_t word, uint32_t number)
{
    output_char(out, arm64_field(word, 31, 30) == 3 ? 'x' : 'w');
    if (number == 31)
        output_text(out, "zr, ");
    else
        output_format(out, "%u, ", number);
}

/* Capstone 4 lacks the atomic instructions, which are often the hottest of their function. */
static bool format_atomic(uint32_t word, struct output *out)
{
    static const char *const operations[] = {"ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                             "ldsmin", "ldumax", "ldumin", "swp"};
    static const char *const sizes[] = {"b", "h", "", ""};
    bool compares = arm64_is_compare_and_swap(word);
    uint32_t operation = arm64_field(word, 15, 12), base = arm64_field(word, 9, 5);
    if (!compares && !(arm64_is_atomic_operation(word) && operation < COUNT_OF(operations)))
        return false;
    bool acquires = word >> (compares ? 22 : 23) & 1, releases = word >> (compares ? 15 : 22) & 1;
    output_format(out, "%s%s%s%s ", compares ? "cas" : operations[operation], acquires ? "a" : "",
                  releases ? "l" : "", sizes[arm64_field(word, 31, 30)]);
    add_register(out, word, arm64_field(word, 20, 16));
    add_register(out, word, arm64_field(word, 4, 0));
    if (base == 31)
        output_text(out, "[sp]");
    else
        output_format(out, "[x%u]", base);
    return true;
}

bool arm64_format(uint32_t word, uint64_t address, struct output *out)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* A handle is for one thread at a time. */
    if (!arm64_text_available())
        return false;
    LOCKED(&lock);
    cs_insn *decoded;
    uint32_t stored = htole32(word);
    if (capstone.disassemble(capstone.handle, (const uint8_t *)&stored, sizeof stored, address, 1,
                             &decoded)) {
        output_format(out, "%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "", decoded->op_str);
        capstone.release(decoded, 1);
    } else if (!format_atomic(word, out)) {
        output_format(out, ".inst 0x%08x", word);
    }
    return true;
}
