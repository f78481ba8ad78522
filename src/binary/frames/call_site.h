/*
 * Recognises calls, and the code that threads and coroutines begin in, by their bytes. It needs no decoder,
 * and knows x86-64, 32-bit x86 and arm64. Addresses are link-time addresses.
 */
#pragma once

#include "binary/elf_image.h"
#include "binary/symbols.h"

struct call_site {
    bool is_call;
    uint64_t target; /* 0 unless the call is direct */
};

/* Finds the call instruction that ends at `address`. Without one, `address` cannot be a return address. */
struct call_site call_site_before(const struct elf_image *image, uint64_t address);
/* Counts the direct calls of `target` in `function`, and gives the return address of the last. */
size_t call_sites_of(const struct elf_image *image, const struct symbol *function, uint64_t target,
                     uint64_t *return_address);
/* The return address of the call with which a program's _start enters the C library, or 0. */
uint64_t call_site_of_entry_point(const struct elf_image *image);

/* Whether the address is in the code at the entry point, and not in a function that follows it. */
bool code_is_entry_point(const struct elf_image *image, uint64_t address);
/*
 * Whether this is glibc's __start_context. A coroutine that makecontext has set up returns there from its
 * first function.
 */
bool code_ends_context(const struct elf_image *image, uint64_t address);
/* Whether this is a trampoline that makes the x86-64 system call rt_sigreturn. */
bool code_returns_from_signal(const struct elf_image *image, uint64_t address);
/*
 * Whether the function makes the system call that ends one thread. In glibc, that identifies two functions
 * that have no names in a stripped file: the caller of main, and the caller of a thread's start routine.
 */
bool function_ends_thread(const struct elf_image *image, const struct symbol *function);
