#include "model/health/account.h"

#include "format/appendix.h"

#include <assert.h>
#include <stdio.h>

/*
 * Both structs are stored as lists of 64-bit numbers, in the order of their members. Existing files depend on
 * that order, so these assertions fail if a member is moved, resized or added. docs/formats.md has the lists.
 */
#define STORED_AT(type, member, index)                                                                       \
    static_assert(offsetof(struct type, member) == (index) * sizeof(uint64_t) &&                             \
                      _Generic((struct type){0}.member, uint64_t : 1, default : 0),                          \
                  "recordings store " #member " as number " #index)
#define STORED_COUNT(type, count)                                                                            \
    static_assert(sizeof(struct type) == (count) * sizeof(uint64_t),                                         \
                  "list the new member here and in docs/formats.md")

STORED_AT(event_account, count, 0);
STORED_AT(event_account, enabled, 1);
STORED_AT(event_account, running, 2);
STORED_AT(event_account, timer_period, 3);
STORED_AT(event_account, given_up, 4);
STORED_COUNT(event_account, 5);

STORED_AT(account_totals, cpu_time, 0);
STORED_AT(account_totals, kernel_time, 1);
STORED_AT(account_totals, kernel_refused, 2);
STORED_AT(account_totals, paranoid_plus_one, 3);
STORED_AT(account_totals, stack_size, 4);
STORED_AT(account_totals, lost_side_band, 5);
STORED_AT(account_totals, resynchronisations, 6);
STORED_AT(account_totals, max_sample_rate, 7);
STORED_AT(account_totals, is_snapshot, 8);
STORED_AT(account_totals, elapsed_time, 9);
STORED_AT(account_totals, cpu_time_error, 10);
STORED_AT(account_totals, forbidden_time, 11);
STORED_AT(account_totals, detached_time, 12);
STORED_AT(account_totals, eventless_time, 13);
STORED_AT(account_totals, stolen_time, 14);
STORED_AT(account_totals, threads, 15);
STORED_AT(account_totals, cpus, 16);
STORED_AT(account_totals, is_system_wide, 17);
STORED_AT(account_totals, ran_to_end, 18);
STORED_AT(account_totals, survivors, 19);
STORED_AT(account_totals, runnable_survivors, 20);
STORED_AT(account_totals, runnable_time, 21);
STORED_AT(account_totals, unsplit_time, 22);
STORED_AT(account_totals, deep_stacks_read, 23);
STORED_AT(account_totals, deep_stacks_missed, 24);
STORED_AT(account_totals, deep_stacks_refused, 25);
STORED_AT(account_totals, aliased_per_million, 26);
STORED_AT(account_totals, interpreted_captured, 27);
STORED_AT(account_totals, interpreted_missed, 28);
STORED_AT(account_totals, interpreted_refused, 29);
STORED_AT(account_totals, interpreted_unknown_version, 30);
STORED_AT(account_totals, interpreted_unknown_build, 31);
STORED_COUNT(account_totals, 32);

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
