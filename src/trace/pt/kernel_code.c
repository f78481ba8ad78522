#include "trace/pt/kernel_code.h"

#include <fcntl.h>
#include <unistd.h>

static const char *saved_beside(const struct recording *recording, const char *name)
{
    AUTO_FREE char *path = text_format("%s/kcore_dir/%s", recording->file.path, name);
    AUTO_CLOSE int descriptor = file_open_regular(AT_FDCWD, path, 0, &(struct stat){0});
    return descriptor >= 0 ? machine_intern(recording->machine, path) : NULL;
}

void kernel_code_init(struct kernel_code *code, struct recording *recording)
{
    struct naming_options *options = &recording->machine->origin.options;
    *code = (struct kernel_code){.recording = recording, .descriptor = -1};
    options->kallsyms = options->kallsyms ?: saved_beside(recording, "kallsyms");
    options->kcore = options->kcore ?: saved_beside(recording, "kcore");
}

void kernel_code_free(struct kernel_code *code)
{
    descriptor_close(&code->descriptor);
    vector_free(&code->segments);
}

/* /proc/kcore describes a recording only during the boot that made it. */
static int open_core_file(struct machine *machine)
{
    const struct naming_options *options = &machine->origin.options;
    if (options->kcore || options->vmlinux)
        return options->kcore ? file_open_regular(AT_FDCWD, options->kcore, 0, &(struct stat){0}) : -1;
    kernel_symbols_load(&machine->kernel_symbols, &machine->origin, machine->kernel);
    return machine->kernel_symbols.from_this_boot ? options->system->open_kernel_memory() : -1;
}

/* The file cannot be mapped, so libelf reads it. */
static void open_kcore(struct kernel_code *code)
{
    code->descriptor = open_core_file(code->recording->machine);
    if (code->descriptor < 0)
        return;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(code->descriptor, ELF_C_READ, NULL);
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            vector_push(&code->segments, segment);
    elf_end(elf);
}

size_t kernel_code_read(struct kernel_code *code, uint64_t address, uint8_t *buffer, size_t size)
{
    if (once_begin(&code->opened)) {
        open_kcore(code);
        once_end(&code->opened);
    }
    vector_each(segment, &code->segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (offset >= segment->p_filesz)
            continue;
        ssize_t got = pread(code->descriptor, buffer, MIN(size, segment->p_filesz - offset),
                            (off_t)(segment->p_offset + offset));
        return (size_t)MAX(got, 0);
    }
    return 0;
}
