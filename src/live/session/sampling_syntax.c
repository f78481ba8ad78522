/* Parses the values of --call-graph, -j, -k, -m and --user-regs. */
#include "base/text.h"
#include "format/sample.h"
#include "live/session/sampling.h"

#include <strings.h>
#include <time.h>
#include <unistd.h>

bool stack_choice_parse(const char *text, struct stack_choice *choice, struct error *error)
{
    static const char *const methods[] = {"dwarf", "none", "fp", "lbr"};
    AUTO_FREE char *name = text_copy_part(text, strcspn(text, ","));
    const char *size_text = strchr(text, ',');
    int method = TEXT_INDEX(name, methods);
    uint64_t size = 0;
    if (method < 0 || (size_text && method != STACKS_UNWIND && method != STACKS_FRAME_POINTER))
        return FAIL_USAGE(error, "--call-graph %s: expected dwarf[,BYTES], fp[,DEPTH], lbr or none", text);
    if (size_text && (!text_to_number(size_text + 1, &size) || !size || size > LARGEST_STACK_DUMP))
        return FAIL_USAGE(error, "--call-graph %s: the size must be between 1 and %d", text,
                          LARGEST_STACK_DUMP);
    *choice = (struct stack_choice){.method = method,
                                    .size = (uint32_t)(method == STACKS_UNWIND ? round_up(size, 8) : size)};
    return true;
}

bool branch_filter_parse(const char *text, uint64_t *filter, struct error *error)
{
    /* In the order of the kernel's bits. */
    static const char *const names[] = {
        "u",     "k",    "hv",    "any",     "any_call", "any_ret",  "ind_call",  "abort_tx", "in_tx",
        "no_tx", "cond", "stack", "ind_jmp", "call",     "no_flags", "no_cycles", "save_type"};
    CLEANUP(text_list_free) text_list words = {0};
    text_split(text, ",", &words);
    vector_each(word, &words) {
        int bit = TEXT_INDEX(*word, names);
        if (bit < 0)
            return FAIL_USAGE(error, "-j: unknown branch filter \"%s\"", *word);
        *filter |= 1ULL << bit;
    }
    if (!(*filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
        *filter |= PERF_SAMPLE_BRANCH_ANY;
    return true;
}

/* The registers that the kernel samples. On x86-64, it refuses DS, ES, FS and GS, which are 12 to 15. */
#if defined(__aarch64__)
static const uint64_t all_registers = (1ULL << 33) - 1;
static const bool is_arm = true;
#else
static const uint64_t all_registers = 0xff0fff;
static const bool is_arm = false;
#endif

static bool add_register(const char *name, uint64_t *mask, struct error *error)
{
    AUTO_OUTPUT struct output known = {0};
    for (uint64_t rest = all_registers; rest; rest &= rest - 1) {
        unsigned number = (unsigned)__builtin_ctzll(rest);
        struct register_name each = register_name(number, is_arm);
        if (strcasecmp(name, each.text) == 0) {
            *mask |= 1ULL << number;
            return true;
        }
        output_format(&known, "%s%s", known.size ? ", " : "", each.text);
    }
    (void)FAIL_USAGE(error, "--user-regs: \"%s\" is not a register", name);
    return REMEDY(error, "The registers are %s.", output_string(&known));
}

bool register_mask_parse(const char *text, uint64_t *mask, struct error *error)
{
    CLEANUP(text_list_free) text_list names = {0};
    text_split(text ?: "", ",", &names);
    *mask = names.count ? 0 : all_registers;
    vector_each(name, &names)
        if (!add_register(*name, mask, error))
            return false;
    return true;
}

bool clock_parse(const char *text, int *clock, struct error *error)
{
    static const struct {
        const char *name;
        int id;
    } clocks[] = {{.name = "monotonic", .id = CLOCK_MONOTONIC},
                  {.name = "mono", .id = CLOCK_MONOTONIC},
                  {.name = "monotonic_raw", .id = CLOCK_MONOTONIC_RAW},
                  {.name = "raw", .id = CLOCK_MONOTONIC_RAW},
                  {.name = "realtime", .id = CLOCK_REALTIME},
                  {.name = "real", .id = CLOCK_REALTIME},
                  {.name = "boottime", .id = CLOCK_BOOTTIME},
                  {.name = "boot", .id = CLOCK_BOOTTIME},
                  {.name = "tai", .id = CLOCK_TAI}};
    const char *name = strncasecmp(text, "clock_", 6) == 0 ? text + 6 : text;
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        *clock = clocks[i].id;
        if (strcasecmp(name, clocks[i].name) == 0 ||
            (text_to_number(name, &number) && number == (uint64_t)*clock))
            return true;
    }
    return FAIL_USAGE(error, "-k %s: the clocks are monotonic, monotonic_raw, realtime, boottime and tai",
                      text);
}

static bool parse_ring_size(const char *text, size_t *size)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), bytes = 0;
    if (!*text)
        return true;
    if (text_to_number(text, &bytes))
        bytes = MIN(bytes, UINT32_MAX) * page;
    else if (!text_to_size(text, &bytes))
        return false;
    for (*size = page; *size < bytes && *size <= UINT32_MAX;)
        *size *= 2;
    return bytes && *size >= bytes;
}

bool ring_sizes_parse(const char *text, struct sampling_options *options, struct error *error)
{
    AUTO_FREE char *first = text_copy_part(text, strcspn(text, ","));
    const char *comma = strchr(text, ',');
    return (parse_ring_size(first, &options->ring_size) &&
            parse_ring_size(comma ? comma + 1 : "", &options->aux_size)) ||
           FAIL_USAGE(error, "-m %s: expected a number of pages, or a size such as 16M, of at most 4G", text);
}
