#include "analysis/profile/grouping.h"

#include "base/intern.h"

/* The offset of a member of a context. Each fails to compile for a member of another type. */
#define OFFSET_OF(member) offsetof(struct context, member)
#define TEXT_AT(member) _Generic((struct context){0}.member, const char * : OFFSET_OF(member))
#define NUMBER_AT(member)                                                                                    \
    _Generic((struct context){0}.member, int32_t : OFFSET_OF(member), uint32_t : OFFSET_OF(member))
#define TEXT_MEMBER(member) .offset = TEXT_AT(member), .is_text = true
#define NUMBER_MEMBER(member) .offset = NUMBER_AT(member)

enum { ALWAYS = 0, BY_THREAD = BY_COMM | BY_PID | BY_TID };

/* In the order in which contexts are compared. */
static const struct member {
    size_t offset;
    unsigned field;
    bool is_text;
} members[] = {
    {NUMBER_MEMBER(event), .field = ALWAYS},
    {NUMBER_MEMBER(run), .field = ALWAYS},
    {NUMBER_MEMBER(seconds), .field = BY_TIME},
    {NUMBER_MEMBER(nanoseconds), .field = BY_TIME},
    {TEXT_MEMBER(host), .field = BY_HOST},
    {TEXT_MEMBER(pmu), .field = BY_PMU},
    {TEXT_MEMBER(comm), .field = BY_COMM},
    {NUMBER_MEMBER(pid), .field = BY_PID},
    {NUMBER_MEMBER(tid), .field = BY_TID},
    {NUMBER_MEMBER(cpu), .field = BY_CPU},
    {TEXT_MEMBER(source_line), .field = BY_SOURCE_LINE},
    {TEXT_MEMBER(source_file), .field = BY_SOURCE_FILE},
    {NUMBER_MEMBER(mispredicted), .field = BY_MISPREDICTION},
    {TEXT_MEMBER(state), .field = BY_STATE},
    {TEXT_MEMBER(wait), .field = BY_WAIT},
    {TEXT_MEMBER(waker), .field = BY_WAKER},
    {TEXT_MEMBER(parent), .field = BY_PARENT},
    {NUMBER_MEMBER(is_idle), .field = BY_IDLENESS},
    {NUMBER_MEMBER(waits_for_work), .field = BY_IDLENESS},
};

enum { TEXT_MEMBERS = 9, NUMBER_MEMBERS = COUNT_OF(members) - TEXT_MEMBERS };
_Static_assert(
    sizeof(struct context) == TEXT_MEMBERS * sizeof(char *) + NUMBER_MEMBERS * sizeof(int32_t),
    "each member of struct context needs a row above, and each text must be counted in TEXT_MEMBERS");

/* An abbreviation, such as "sym", stands for the first key here that begins with it. */
const struct sort_key_description sort_keys[SORT_KEY_COUNT] = {
    [SORT_COMM] = {.name = "comm",
                   .title = "Command",
                   .json_key = "comm",
                   .value = KEY_IS_TEXT,
                   .fields = BY_COMM,
                   .offset = TEXT_AT(comm)},
    [SORT_PID] = {.name = "pid", .title = "Pid:Command", .value = KEY_IS_THREAD, .fields = BY_THREAD},
    [SORT_TID] = {.name = "tid", .title = "Tid:Command", .value = KEY_IS_THREAD, .fields = BY_THREAD},
    [SORT_TGID] =
        {.name = "tgid", .title = "Tgid", .value = KEY_IS_NUMBER, .fields = BY_PID, .offset = NUMBER_AT(pid)},
    [SORT_CPU] = {.name = "cpu", .title = "CPU", .json_key = "cpu", .value = KEY_IS_CPU, .fields = BY_CPU},
    [SORT_DSO] = {.name = "dso", .title = "Shared Object", .value = KEY_IS_DSO},
    [SORT_SYMBOL] = {.name = "symbol", .title = "Symbol", .value = KEY_IS_MARKED_FUNCTION},
    [SORT_INLINE] = {.name = "inline", .title = "Symbol", .value = KEY_IS_MARKED_FUNCTION},
    [SORT_SOURCE_LINE] = {.name = "srcline",
                          .title = "Source:Line",
                          .json_key = "srcline",
                          .value = KEY_IS_TEXT,
                          .fields = BY_SOURCE_LINE,
                          .offset = TEXT_AT(source_line)},
    [SORT_SOURCE_FILE] = {.name = "srcfile",
                          .title = "Source File",
                          .json_key = "srcfile",
                          .value = KEY_IS_TEXT,
                          .fields = BY_SOURCE_FILE,
                          .offset = TEXT_AT(source_file)},
    [SORT_TIME] = {.name = "time", .title = "Time", .value = KEY_IS_TIME, .fields = BY_TIME},
    [SORT_HOST] = {.name = "host",
                   .title = "Host",
                   .json_key = "host",
                   .value = KEY_IS_TEXT,
                   .fields = BY_HOST,
                   .offset = TEXT_AT(host)},
    [SORT_PMU] = {.name = "pmu",
                  .title = "PMU",
                  .json_key = "pmu",
                  .value = KEY_IS_TEXT,
                  .fields = BY_PMU,
                  .offset = TEXT_AT(pmu)},
    [SORT_STATE] = {.name = "state",
                    .title = "State",
                    .json_key = "state",
                    .value = KEY_IS_TEXT,
                    .fields = BY_STATE,
                    .offset = TEXT_AT(state)},
    [SORT_WAIT] = {.name = "wait",
                   .title = "Wait",
                   .json_key = "wait",
                   .value = KEY_IS_TEXT,
                   .fields = BY_WAIT,
                   .offset = TEXT_AT(wait)},
    [SORT_WAKER] = {.name = "waker",
                    .title = "Waker",
                    .json_key = "waker",
                    .value = KEY_IS_TEXT,
                    .fields = BY_WAKER,
                    .offset = TEXT_AT(waker)},
    [SORT_PARENT] = {.name = "parent",
                     .title = "Parent symbol",
                     .json_key = "parent",
                     .value = KEY_IS_TEXT,
                     .fields = BY_PARENT,
                     .offset = TEXT_AT(parent)},
    [SORT_DSO_FROM] = {.name = "dso_from",
                       .title = "Source Shared Object",
                       .json_key = "dso_from",
                       .value = KEY_IS_DSO,
                       .is_branch_source = true},
    [SORT_SYMBOL_FROM] = {.name = "symbol_from",
                          .title = "Source Symbol",
                          .json_key = "symbol_from",
                          .value = KEY_IS_FUNCTION,
                          .is_branch_source = true},
    [SORT_DSO_TO] = {.name = "dso_to",
                     .title = "Target Shared Object",
                     .json_key = "dso_to",
                     .value = KEY_IS_DSO},
    [SORT_SYMBOL_TO] = {.name = "symbol_to",
                        .title = "Target Symbol",
                        .json_key = "symbol_to",
                        .value = KEY_IS_FUNCTION},
    [SORT_MISPREDICT] = {.name = "mispredict",
                         .title = "Mispredicted",
                         .json_key = "mispredicted",
                         .value = KEY_IS_FLAG,
                         .fields = BY_MISPREDICTION,
                         .offset = NUMBER_AT(mispredicted)},
};

struct context context_restrict(const struct context *context, unsigned fields)
{
    struct context kept = *context;
    for (const struct member *member = members; member < members + COUNT_OF(members); member++)
        if (member->field != ALWAYS && !(member->field & fields))
            memset((char *)&kept + member->offset, 0, member->is_text ? sizeof(char *) : sizeof(int32_t));
    return kept;
}

void context_intern(struct context *context, struct strings *strings)
{
    for (const struct member *member = members; member < members + COUNT_OF(members); member++) {
        const char *text = member->is_text ? context_text_at(context, member->offset) : NULL;
        if (text)
            *(const char **)((char *)context + member->offset) = strings_add(strings, text);
    }
}

static const char *text_or_empty(const struct context *context, const struct member *member)
{
    return context_text_at(context, member->offset) ?: "";
}

uint64_t context_hash(const struct context *context)
{
    uint64_t hash = 0;
    for (const struct member *member = members; member < members + COUNT_OF(members); member++) {
        const char *text = member->is_text ? text_or_empty(context, member) : NULL;
        hash = hash_pair(hash, text ? digest_of(text, strlen(text)).low
                                    : (uint32_t)context_number_at(context, member->offset));
    }
    return hash;
}

int context_compare(const struct context *a, const struct context *b)
{
    int order = 0;
    for (const struct member *member = members; !order && member < members + COUNT_OF(members); member++)
        order = member->is_text
                    ? strcmp(text_or_empty(a, member), text_or_empty(b, member))
                    : COMPARE(context_number_at(a, member->offset), context_number_at(b, member->offset));
    return order;
}
