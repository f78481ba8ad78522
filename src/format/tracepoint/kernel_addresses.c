#include "format/tracepoint/kernel_addresses.h"

#include "base/sort.h"
#include "base/text.h"
#include "format/code_lists.h"

static void read_functions(struct kernel_addresses *addresses, struct bytes kallsyms)
{
    /* Absolute symbols are not addresses. */
    for (struct kallsyms_line symbol; kallsyms_next(&kallsyms, &symbol);)
        if (symbol.type != 'A' && symbol.type != 'a')
            vector_push(&addresses->functions,
                        (struct kernel_function){.address = symbol.address, .name = symbol.name});
    vector_sort_by_key(&addresses->functions, address);
    for (size_t i = 1; i < addresses->functions.count; i++)
        addresses->functions.items[i - 1].end = addresses->functions.items[i].address;
}

static void drop_suffix(struct bytes *text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (text->size >= length && memcmp(text->data + text->size - length, suffix, length) == 0)
        text->size -= length;
}

/* Each line is `0xADDRESS : "TEXT"`. */
static void read_strings(struct kernel_addresses *addresses, struct bytes text)
{
    static const char separator[] = " : \"";
    const size_t skipped = strlen(separator);
    uint64_t address;
    for (struct bytes line; text_next_line(&text, &line);) {
        if (!text_take_hex(&line, &address) || line.size < skipped ||
            memcmp(line.data, separator, skipped) != 0)
            continue;
        struct bytes string = {.data = line.data + skipped, .size = line.size - skipped};
        drop_suffix(&string, "\"");
        drop_suffix(&string, "\\n");
        vector_push(&addresses->strings, string);
        map_put(&addresses->string_indices, address, 0)->value = addresses->strings.count;
    }
}

void kernel_addresses_init(struct kernel_addresses *addresses, struct bytes kallsyms,
                           struct bytes printk_formats)
{
    *addresses = (struct kernel_addresses){0};
    read_functions(addresses, kallsyms);
    read_strings(addresses, printk_formats);
}

void kernel_addresses_free(struct kernel_addresses *addresses)
{
    vector_free(&addresses->functions);
    vector_free(&addresses->strings);
    map_free(&addresses->string_indices);
}

static int compare_to_function(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct kernel_function *function = item;
    if (address < function->address)
        return -1;
    return address != function->address && address >= function->end;
}

const struct kernel_function *kernel_addresses_function(const struct kernel_addresses *addresses,
                                                        uint64_t address)
{
    if (!addresses->functions.count)
        return NULL;
    return bsearch(&address, addresses->functions.items, addresses->functions.count,
                   sizeof(struct kernel_function), compare_to_function);
}

const struct bytes *kernel_addresses_string(const struct kernel_addresses *addresses, uint64_t address)
{
    uint64_t index = map_get(&addresses->string_indices, address, 0);
    return index ? &addresses->strings.items[index - 1] : NULL;
}
