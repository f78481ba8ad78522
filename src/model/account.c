#include "model/account.h"

static void write_numbers(struct output *block, const void *numbers, size_t size)
{
    output_varint(block, size / sizeof(uint64_t));
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        output_varint(block, load_u64((const char *)numbers + at, false));
}

static void read_numbers(struct cursor *block, void *numbers, size_t size)
{
    size_t count = cursor_bound(block, cursor_varint(block), 1);
    for (size_t at = 0; count; count--, at += sizeof(uint64_t)) {
        uint64_t number = cursor_varint(block);
        if (at < size)
            memcpy((char *)numbers + at, &number, sizeof number);
    }
}

void account_write(const struct account *account, struct output *block)
{
    write_numbers(block, &account->totals, sizeof account->totals);
    vector_each(event, &account->events)
        write_numbers(block, event, sizeof *event);
}

void account_read(struct account *account, struct cursor block)
{
    read_numbers(&block, &account->totals, sizeof account->totals);
    while (cursor_left(&block))
        read_numbers(&block, vector_push(&account->events, (struct event_account){0}),
                     sizeof(struct event_account));
}
