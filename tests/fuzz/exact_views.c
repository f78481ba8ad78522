/*
 * AddressSanitizer sees no read past the end of a mapped file. The fuzzer is linked so that each file is read
 * into a heap block instead. A file that is never unmapped then also shows as a leak.
 */
#include <sanitizer/allocator_interface.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__typeof__(mmap) __wrap_mmap64, __real_mmap64;
__typeof__(munmap) __wrap_munmap, __real_munmap;
__typeof__(madvise) __wrap_madvise;

enum { LARGEST_COPY = 1 << 18 };

void *__wrap_mmap64(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    if (size > LARGEST_COPY || flags & MAP_SHARED)
        return __real_mmap64(address, size, protection, flags, descriptor, offset);
    void *copy = calloc(1, size);
    if (descriptor >= 0 && pread(descriptor, copy, size, offset) < 0)
        abort();
    return copy;
}

int __wrap_munmap(void *address, size_t size)
{
    if (!__sanitizer_get_ownership(address))
        return __real_munmap(address, size);
    free(address);
    return 0;
}

int __wrap_madvise(void *address, size_t size, int advice)
{
    return 0;
}
