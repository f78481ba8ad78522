#include "unit.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/text.h"

#include <inttypes.h>

static void map_agrees_with_an_array(void **state)
{
    AUTO_MAP struct map map = {0};
    uint64_t expected[500] = {0}, seed = 1;
    for (int i = 1; i < 50000; i++) {
        uint64_t key = next_random(&seed) % COUNT_OF(expected);
        assert_int_equal(map_get(&map, key, ~key), expected[key]);
        if ((expected[key] = i % 3 ? (uint64_t)i : 0))
            map_put(&map, key, ~key)->value = expected[key];
        else
            map_remove(&map, key, ~key);
    }
}

static void sorting_is_stable(void **state)
{
    struct {
        uint64_t key, position;
    } items[3000];
    uint64_t seed = 2;
    for (size_t count = 0; count <= COUNT_OF(items); count = count * 3 + 1) {
        for (size_t i = 0; i < count; i++) {
            items[i].key = next_random(&seed) % 97 << (i % 2 ? 57 : 3);
            items[i].position = i;
        }
        sort_by_key(items, count, key);
        for (size_t i = 1; i < count; i++)
            assert_true(items[i - 1].key < items[i].key ||
                        (items[i - 1].key == items[i].key && items[i - 1].position < items[i].position));
    }
}

static void numbers_print_as_printf_prints_them(void **state)
{
    uint64_t seed = 3;
    for (unsigned i = 0; i < 5000; i++) {
        uint64_t value = (next_random(&seed) << 30 ^ next_random(&seed)) >> i % 64;
        AUTO_OUTPUT struct output ours = {0};
        output_decimal(&ours, value, i % 24, '0');
        output_signed(&ours, (int64_t)-value, i % 24);
        output_hex(&ours, value, i % 24);
        int width = (int)(i % 24);
        AUTO_FREE char *theirs = text_format("%0*" PRIu64 "%*" PRId64 "%*" PRIx64, width, value, width,
                                             (int64_t)-value, width, value);
        assert_string_equal(output_string(&ours), theirs);
    }
}

static void a_cursor_never_reads_past_its_end(void **state)
{
    struct cursor cursor =
        cursor_over((struct bytes){.data = (const uint8_t *)"\x01\x02\x03", .size = 3}, true);
    assert_int_equal(cursor_u16(&cursor), 0x0102);
    assert_int_equal(cursor_words(&cursor, UINT64_MAX / 4).count, 0);
    assert_true(cursor.failed);
    assert_int_equal(cursor_u8(&cursor), 0);
}

static void untrusted_text_becomes_harmless(void **state)
{
    AUTO_OUTPUT struct output out = {0};
    output_printable(&out, "a\033[2J\n\xff\xc2\x9b\xc3\xa9");
    assert_string_equal(output_string(&out), "a\\x1b[2J\\x0a\\xff\\xc2\\x9b\xc3\xa9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(sorting_is_stable),
        cmocka_unit_test(numbers_print_as_printf_prints_them),
        cmocka_unit_test(a_cursor_never_reads_past_its_end),
        cmocka_unit_test(untrusted_text_becomes_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
