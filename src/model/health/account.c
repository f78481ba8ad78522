#include "model/health/account.h"

#include "format/appendix.h"

#include <assert.h>
#include <stdio.h>

/* Both are read and written as arrays of 64-bit numbers. A new member changes the stored lists. */
static_assert(sizeof(struct account_totals) == 22 * sizeof(uint64_t), "docs/formats.md lists the totals");
static_assert(sizeof(struct event_account) == 5 * sizeof(uint64_t), "docs/formats.md lists these numbers");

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

void account_write(const struct account *account, struct output *blocks)
{
    AUTO_OUTPUT struct output block = {0};
    write_numbers(&block, &account->totals, sizeof account->totals);
    vector_each(event, &account->events)
        write_numbers(&block, event, sizeof *event);
    appendix_add_block(blocks, BLOCK_ACCOUNT, output_contents(&block));

    block.size = 0;
    vector_each(program, &account->unsampled) {
        uint64_t numbers[] = {program->cause, (uint32_t)program->pid, program->processes, program->cpu_time};
        write_numbers(&block, numbers, sizeof numbers);
        output_bytes(&block, program->name, strlen(program->name) + 1);
    }
    if (block.size)
        appendix_add_block(blocks, BLOCK_UNSAMPLED, output_contents(&block));
}

static void read_unsampled(struct account *account, struct cursor block)
{
    while (cursor_left(&block)) {
        uint64_t numbers[4] = {0};
        read_numbers(&block, numbers, sizeof numbers);
        const char *name = cursor_text(&block);
        if (block.failed)
            return;
        struct unsampled_program program = {.cause = (enum unsampled_cause)numbers[0],
                                            .pid = (int32_t)numbers[1],
                                            .processes = numbers[2],
                                            .cpu_time = numbers[3]};
        snprintf(program.name, sizeof program.name, "%s", name);
        vector_push(&account->unsampled, program);
    }
}

void account_read(struct account *account, struct bytes blocks)
{
    struct cursor block = appendix_block(blocks, BLOCK_ACCOUNT);
    read_numbers(&block, &account->totals, sizeof account->totals);
    while (cursor_left(&block))
        read_numbers(&block, vector_push(&account->events, (struct event_account){0}),
                     sizeof(struct event_account));
    read_unsampled(account, appendix_block(blocks, BLOCK_UNSAMPLED));
}

void account_free(struct account *account)
{
    vector_free(&account->events);
    vector_free(&account->unsampled);
}
