/* Allocation that cannot fail, release by scope, and the smallest helpers that every file needs. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))
/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define SWAP(a, b)                                                                                           \
    do {                                                                                                     \
        __typeof__(a) swapped_ = (a);                                                                        \
        (a) = (b);                                                                                           \
        (b) = swapped_;                                                                                      \
    } while (0)

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(pointer_release)
#define AUTO_CLOSE CLEANUP(descriptor_close)

/*
 * These end the program with a message when memory runs out. New memory is zeroed, but what memory_resize
 * adds is not.
 */
NEVER_NULL void *memory_new(size_t count, size_t size);
NEVER_NULL void *memory_resize(void *old, size_t count, size_t size);
NEVER_NULL char *text_copy(const char *text);
NEVER_NULL char *text_copy_part(const char *text, size_t length);
NEVER_NULL char *text_format(const char *format, ...) PRINTF_LIKE(1);
NEVER_NULL char *text_format_list(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0)));
#define NEW(type) ((type *)memory_new(1, sizeof(type)))

/*
 * Zeroed memory for big tables. It uses huge pages where possible, because page faults would dominate the
 * time.
 */
NEVER_NULL void *pages_new(size_t size);
/*
 * As pages_new, but touches every page. A page that is read before it is written would otherwise fault twice.
 */
NEVER_NULL void *pages_new_present(size_t size);
void pages_free(void *pages, size_t size);

/* Frees the pointer at this address. It is the cleanup function of AUTO_FREE and AUTO_VECTOR. */
void pointer_release(void *address_of_pointer);
/* Closes *descriptor if it is open, and marks it closed. */
void descriptor_close(int *descriptor);

/* Bytes that someone else owns. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

static inline uint64_t round_up(uint64_t value, uint64_t power_of_two)
{
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static inline uint64_t subtract_saturating(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline double percent_of(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}
