/*
 * Finds the system call instructions with which a C library's locks sleep and wake. Only the slow path of a
 * lock reaches them. For mutexes, glibc has these instructions in functions that it does not export, so they
 * are found by decoding the exported ones. This works only for x86-64.
 */
#pragma once

#include "binary/elf_image.h"

enum lock_family {
    FAMILY_MUTEX,    /* pthread_mutex_t, and so std::mutex */
    FAMILY_INTERNAL, /* glibc's own locks, such as those of malloc and stdio */
    FAMILY_SYSCALL,  /* Locks that call syscall(), as Rust's do. One instruction both waits and wakes. */
    LOCK_FAMILIES
};

/* The link-time addresses of the two instructions. Both are 0 if the file lacks either. */
struct futex_sites {
    uint64_t wait, wake;
};

struct futex_sites futex_sites_find(const struct elf_image *image, enum lock_family family);
