/*
 * Reads the kernel's code from /proc/kcore or from a saved copy of it. Any thread may call
 * kernel_code_read.
 */
#pragma once

#include "model/recording.h"

struct kernel_code {
    struct recording *recording;
    struct once opened;
    int descriptor;
    VECTOR(GElf_Phdr) segments;
};

/* Also makes the recording take its kernel names from the kallsyms that `perf record --kcore` saved. */
void kernel_code_init(struct kernel_code *code, struct recording *recording);
void kernel_code_free(struct kernel_code *code);
/* Returns how many bytes it got: none if there is no kcore that belongs to the recording. */
size_t kernel_code_read(struct kernel_code *code, uint64_t address, uint8_t *buffer, size_t size);
