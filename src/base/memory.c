#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALL_PAGE = 4096, HUGE_PAGE = 2 << 20, SMALLEST_HUGE_TABLE = HUGE_PAGE / 4 };

static void *checked(void *memory)
{
    if (!memory) {
        fputs("perfglass: out of memory\n", stderr);
        _exit(1);
    }
    return memory;
}

static void *prefer_huge_pages(char *memory, size_t size)
{
    /*
     * malloc gives so large a block a mapping of its own. Advise all of that mapping: if it were split,
     * realloc could no longer move it without copying.
     */
    size_t lead = (uintptr_t)memory % SMALL_PAGE;
    if (size >= 2 * HUGE_PAGE)
        madvise(memory - lead, lead + malloc_usable_size(memory), MADV_HUGEPAGE);
    return memory;
}

void *memory_new(size_t count, size_t size)
{
    return prefer_huge_pages(checked(calloc(MAX(count, 1), MAX(size, 1))), count * size);
}

void *memory_resize(void *old, size_t count, size_t size)
{
    return prefer_huge_pages(checked(reallocarray(old, MAX(count, 1), MAX(size, 1))), count * size);
}

char *text_copy(const char *text)
{
    return checked(strdup(text));
}

char *text_copy_part(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *text_format_list(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

void *pages_new(size_t size)
{
    if (size < SMALLEST_HUGE_TABLE)
        return memory_new(1, size);
    size = round_up(size, HUGE_PAGE);
    char *area = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    checked(area == MAP_FAILED ? NULL : area);
    size_t lead = round_up((uintptr_t)area, HUGE_PAGE) - (uintptr_t)area;
    munmap(area, lead);
    munmap(area + lead + size, HUGE_PAGE - lead);
    madvise(area + lead, size, MADV_HUGEPAGE);
    return area + lead;
}

void *pages_new_present(size_t size)
{
    volatile char *pages = pages_new(size);
    for (size_t offset = 0; offset < size; offset += SMALL_PAGE)
        pages[offset] = 0;
    return (void *)pages;
}

void pages_free(void *pages, size_t size)
{
    if (size < SMALLEST_HUGE_TABLE)
        free(pages);
    else if (pages)
        munmap(pages, round_up(size, HUGE_PAGE));
}

void pointer_release(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}

void descriptor_close(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}
