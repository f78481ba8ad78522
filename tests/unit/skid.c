#include "unit.h"

#include "live/session/skid.h"

enum { USER_IP = 0x401000, CALLER = 0x402000, PERIOD = 777 };
#define KERNEL_IP 0xffffffff81000000

struct taken {
    struct events events;
    struct output bytes, copy;
    struct record record;
    struct sample sample;
};

/* Takes a sample in the kernel with this chain and x86-64's user instruction pointer, and corrects it. */
static void take(struct taken *taken, bool user_only, const uint64_t *chain, size_t count)
{
    const struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP |
                                                        PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                                                        PERF_SAMPLE_REGS_USER,
                                         .sample_regs_user = 1 << 8,
                                         .exclude_kernel = user_only};
    events_add_id(&taken->events, events_add(&taken->events, &attr), 1);
    const uint64_t head[] = {1, KERNEL_IP, PERIOD, count}, registers[] = {PERF_SAMPLE_REGS_ABI_64, USER_IP};
    size_t begin = record_begin(&taken->bytes, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
    output_bytes(&taken->bytes, head, sizeof head);
    output_bytes(&taken->bytes, chain, count * sizeof *chain);
    output_bytes(&taken->bytes, registers, sizeof registers);
    record_end(&taken->bytes, begin);
    taken->record = record_at((const uint8_t *)taken->bytes.data, false);
    assert_true(sample_parse(&taken->events, &taken->record, &taken->sample));
    skid_correct(&taken->events, &taken->record, &taken->sample, &taken->copy);
}

static void taken_free(struct taken *taken)
{
    events_free(&taken->events);
    output_free(&taken->bytes);
    output_free(&taken->copy);
}

static const uint64_t whole_chain[] = {PERF_CONTEXT_KERNEL, KERNEL_IP, PERF_CONTEXT_USER, USER_IP, CALLER};
enum { KERNEL_WORDS = 2 };

static void a_user_only_sample_keeps_just_its_user_frames(void **state)
{
    /* With a stack dump, the kernel's chain has no user part, and the registers give the address. */
    const size_t lengths[] = {COUNT_OF(whole_chain), KERNEL_WORDS};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        CLEANUP(taken_free) struct taken taken = {0};
        take(&taken, true, whole_chain, lengths[i]);
        assert_int_equal(taken.sample.cpu_mode, PERF_RECORD_MISC_USER);
        assert_int_equal(taken.sample.ip, USER_IP);
        assert_int_equal(taken.sample.period, PERIOD);
        assert_int_equal(taken.sample.callchain.count, lengths[i] - KERNEL_WORDS);
        for (size_t word = KERNEL_WORDS; word < lengths[i]; word++)
            assert_int_equal(words_at(taken.sample.callchain, word - KERNEL_WORDS), whole_chain[word]);
        assert_int_equal(taken.record.size, taken.bytes.size - KERNEL_WORDS * sizeof(uint64_t));
    }
}

static void an_event_that_counts_the_kernel_keeps_its_kernel_samples(void **state)
{
    CLEANUP(taken_free) struct taken taken = {0};
    take(&taken, false, whole_chain, COUNT_OF(whole_chain));
    assert_int_equal(taken.sample.ip, KERNEL_IP);
    assert_int_equal(taken.sample.callchain.count, COUNT_OF(whole_chain));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_user_only_sample_keeps_just_its_user_frames),
        cmocka_unit_test(an_event_that_counts_the_kernel_keeps_its_kernel_samples)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
