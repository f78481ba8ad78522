/* Reading a ring while the kernel is in the middle of a record, and knowing how full it has been. */
#include "kernel/events/ring.h"
#include "unit.h"

enum { RING_SIZE = 512 << 10, STACK_SIZE = 60000, RECORD_SIZE = STACK_SIZE + 200, RECORDS = 30 };

static uint8_t data[RING_SIZE];

/* Fills a record with its number, below `head`, as the kernel writes backwards. Returns the new head. */
static uint64_t write_record(uint64_t head, uint8_t number)
{
    uint8_t record[RECORD_SIZE];
    memset(record, number, sizeof record);
    memcpy(record, &(struct perf_event_header){.type = PERF_RECORD_SAMPLE, .size = RECORD_SIZE},
           sizeof(struct perf_event_header));
    head -= RECORD_SIZE;
    for (size_t i = 0; i < RECORD_SIZE; i++)
        data[(head + i) % RING_SIZE] = record[i];
    return head;
}

static void a_record_in_flight_damages_none_that_is_returned(void **state)
{
    struct perf_event_mmap_page control = {0};
    struct ring ring = {.control = &control, .data = data, .size = RING_SIZE};
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_STACK_USER, .sample_stack_user = STACK_SIZE};
    for (int number = 1; number <= RECORDS; number++)
        control.data_head = write_record(control.data_head, (uint8_t)number);
    write_record(control.data_head, RECORDS + 1);

    AUTO_OUTPUT struct output records = {0};
    ring_copy_newest(&ring, false, ring_bytes_in_flight(&attr, RING_SIZE), &records);
    assert_int_equal(records.size, (RING_SIZE / RECORD_SIZE - 1) * RECORD_SIZE);
    for (size_t at = 0; at < records.size; at++)
        if (at % RECORD_SIZE >= sizeof(struct perf_event_header))
            assert_int_equal(records.data[at], RECORDS - at / RECORD_SIZE);
}

static void a_ring_knows_whether_it_has_ever_been_nearly_full(void **state)
{
    struct perf_event_mmap_page control = {0};
    struct ring ring = {.control = &control, .data = data, .size = RING_SIZE};
    const size_t bursts[] = {RING_SIZE / 2, RING_SIZE / 2, RING_SIZE / 2, RING_SIZE - RECORD_SIZE, 8};
    for (size_t i = 0; i < COUNT_OF(bursts); i++) {
        ring.tail = control.data_head += bursts[i];
        ring_commit(&ring);
        assert_int_equal(ring_may_have_overflowed(&ring), i >= 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_record_in_flight_damages_none_that_is_returned),
                                       cmocka_unit_test(a_ring_knows_whether_it_has_ever_been_nearly_full)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
