/* Preloaded: truncates the file $SHRINK_PATH to $SHRINK_SIZE bytes as soon as it has been mapped. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void *mmap64(void *address, size_t size, int protection, int flags, int descriptor, off64_t offset)
{
    __typeof__(mmap64) *next = dlsym(RTLD_NEXT, "mmap64");
    void *view = next(address, size, protection, flags, descriptor, offset);
    const char *path = getenv("SHRINK_PATH"), *kept = getenv("SHRINK_SIZE");
    struct stat mapped, wanted;
    if (path && kept && fstat(descriptor, &mapped) == 0 && stat(path, &wanted) == 0 &&
        mapped.st_ino == wanted.st_ino && truncate(path, strtol(kept, NULL, 10)) != 0)
        abort();
    return view;
}
