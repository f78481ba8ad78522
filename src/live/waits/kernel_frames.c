#include "live/waits/kernel_frames.h"

#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/workers.h"
#include "format/code_lists.h"
#include "kernel/name_sources.h"
#include "kernel/tasks/blocked_threads.h"
#include "live/this_system.h"
#include "model/names/kernel_symbols.h"

#include <unistd.h>

static void *load_kallsyms(void *argument)
{
    struct kernel_frames *frames = argument;
    AUTO_CLOSE int descriptor = running_kernel_open_symbols();
    if (descriptor >= 0)
        file_read_rest(descriptor, &frames->kallsyms);
    return NULL;
}

bool kernel_frames_open(struct kernel_frames *frames)
{
    AUTO_FREE char *own_stack =
        blocked_thread_kernel_stack(&(struct blocked_thread){.pid = getpid(), .tid = getpid()});
    frames->is_loading = own_stack && running_kernel_anchor(&this_system, "_stext") &&
                         thread_start(&frames->loader, load_kallsyms, frames);
    return frames->is_loading;
}

static void finish_loading(struct kernel_frames *frames)
{
    if (frames->is_loading)
        pthread_join(frames->loader, NULL);
    frames->is_loading = false;
}

/* The distance to the next higher address in kallsyms. The kernel prints that as the function's size. */
static uint64_t size_of_symbol(struct bytes rest, uint64_t start)
{
    struct kallsyms_line next = {.address = start};
    while (next.address == start && kallsyms_next(&rest, &next))
        continue;
    return next.address - start;
}

/* Static functions can share a name, so the one with this size is preferred. */
static uint64_t find_function(const struct kernel_frames *frames, const char *name, uint64_t size)
{
    const char *text = frames->kallsyms.data, *end = text + frames->kallsyms.size;
    AUTO_FREE char *word = text_format(" %s", name);
    uint64_t first = 0;
    for (const char *at = text; text && (at = memmem(at, (size_t)(end - at), word, strlen(word))); at++) {
        const char *newline = memrchr(text, '\n', (size_t)(at - text)), *line = newline ? newline + 1 : text;
        struct bytes rest = {.data = (const uint8_t *)line, .size = (size_t)(end - line)};
        struct kallsyms_line symbol;
        if (!kallsyms_next(&rest, &symbol) || !bytes_equal_text(symbol.name, name))
            continue;
        if (size_of_symbol(rest, symbol.address) == size)
            return symbol.address;
        first = first ?: symbol.address;
    }
    return first;
}

/* A line is "[<0>] name+0xOFFSET/0xSIZE", and may end in a module's name. Returns 0 for any other. */
static uint64_t address_of_line(const struct kernel_frames *frames, struct bytes line)
{
    AUTO_FREE char *text = text_copy_part((const char *)line.data, line.size);
    char *name = strchr(text, ' '), *plus = name ? strchr(name, '+') : NULL, *slash;
    if (!plus)
        return 0;
    *plus = 0;
    uint64_t offset = strtoull(plus + 1, &slash, 16), size = *slash ? strtoull(slash + 1, NULL, 16) : 0;
    uint64_t start = size ? find_function(frames, name + 1, size) : 0;
    /* A call that never returns can be the function's last instruction. */
    return start ? start + MIN(offset, size - 1) : 0;
}

void kernel_frames_parse(struct kernel_frames *frames, const char *text, u64_vector *chain)
{
    finish_loading(frames);
    struct bytes rest = {.data = (const uint8_t *)text, .size = strlen(text)};
    for (struct bytes line; text_next_line(&rest, &line);) {
        struct digest key = digest_of(line.data, line.size);
        struct map_entry *entry = map_put(&frames->addresses, key.low, key.high);
        entry->value = entry->value ?: address_of_line(frames, line) + 1;
        if (entry->value > 1)
            vector_push(chain, entry->value - 1);
    }
}

void kernel_frames_free(struct kernel_frames *frames)
{
    finish_loading(frames);
    output_free(&frames->kallsyms);
    map_free(&frames->addresses);
}
