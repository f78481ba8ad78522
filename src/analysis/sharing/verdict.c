/* Classifies a line's sharing as false, true or mixed, and advises what to change. */
#include "analysis/sharing/survey.h"

#include "base/text.h"

enum {
    /*
     * A thread is taken not to use some bytes only if, at the writer's rate, this many of its accesses to
     * them would have been seen. The value is a choice, not a measurement: chance hides that many about once
     * in 3,000 times.
     */
    FEWEST_EXPECTED = 8,
    MOST_THREADS = 256, /* This bounds the comparison of every two threads. */
    MOST_NAMES = 4,     /* in one list of a sentence */
};

/* How one thread uses the line. The masks have a bit for each byte. */
struct thread_usage {
    int32_t tid;
    uint64_t touched, written;
    uint64_t exactly_touched;  /* as `touched`, without the vague sites */
    double sightings;          /* how many of its accesses were seen */
    double of_byte[LINE_SIZE]; /* the same for each byte */
};

typedef VECTOR(struct thread_usage) thread_usage_list;

static void add_to_thread(thread_usage_list *threads, const struct site *site, bool writes)
{
    struct thread_usage *usage = NULL;
    vector_each(known, threads)
        usage = known->tid == site->tid ? known : usage;
    if (!usage && threads->count == MOST_THREADS)
        return;
    usage = usage ?: vector_push(threads, (struct thread_usage){.tid = site->tid});
    double sightings = (double)(site->samples + site->nearby + site->hits);
    usage->touched |= site->bytes;
    usage->exactly_touched |= site->vague ? 0 : site->bytes;
    usage->written |= writes ? site->bytes : 0;
    usage->sightings += sightings;
    for (uint64_t bytes = site->bytes; bytes; bytes &= bytes - 1)
        usage->of_byte[__builtin_ctzll(bytes)] += sightings;
}

static bool writes_what_other_ignores(const struct thread_usage *writer, const struct thread_usage *other)
{
    for (uint64_t bytes = writer->written & ~other->touched; bytes; bytes &= bytes - 1)
        if (other->sightings * writer->of_byte[__builtin_ctzll(bytes)] / writer->sightings >= FEWEST_EXPECTED)
            return true;
    return false;
}

/* Sets the line's kind of sharing. Returns the bytes that one thread writes and another uses. */
static uint64_t classify(struct shared_line *line)
{
    AUTO_VECTOR thread_usage_list threads = {0};
    bool has_writes = false, is_false = false;
    uint64_t common = 0;
    vector_each(site, &line->sites)
        has_writes |= site->writes;
    /* A HITM proves a write, even if none was sampled. */
    vector_each(site, &line->sites)
        add_to_thread(&threads, site, site->writes || !has_writes);
    vector_each(writer, &threads) {
        vector_each(other, &threads) {
            common |= other == writer ? 0 : writer->written & other->exactly_touched;
            is_false |= other != writer && writes_what_other_ignores(writer, other);
        }
    }
    if (threads.count == 1) {
        common = threads.items->touched;
        is_false = line->members.count > 1;
        vector_push(&line->advice,
                    text_copy("Only one thread was sampled here, so the kind of sharing is a guess. "
                              "Record for longer, or with -a."));
    }
    line->kind = SHARING_FALSE;
    if (common)
        line->kind = is_false ? SHARING_MIXED : SHARING_TRUE;
    return threads.count == 1 ? 0 : common;
}

static bool same_set(const int_vector *a, const int_vector *b)
{
    return a->count == b->count &&
           (!a->count || memcmp(a->items, b->items, a->count * sizeof *a->items) == 0);
}

/* Members may stay on one line if the same threads write them, or if nobody does. */
static bool belong_together(const struct line_member *a, const struct line_member *b)
{
    return same_set(&a->writers, &b->writers);
}

static uint64_t bytes_of(const struct line_member *member)
{
    return line_bytes(member->offset, member->size);
}

/* Writes the names of the members that overlap `bytes`, and returns how many different names there are. */
static size_t list_members(const struct shared_line *line, uint64_t bytes, struct output *out)
{
    CLEANUP(text_list_free) text_list names = {0};
    vector_each(member, &line->members) {
        char *name =
            member->name ? text_copy(member->name) : text_format("offset %lld", (long long)member->offset);
        if (bytes_of(member) & bytes && !text_list_has(&names, name))
            vector_push(&names, name);
        else
            free(name);
    }
    size_t shown = names.count > MOST_NAMES ? MOST_NAMES - 1 : names.count;
    for (size_t i = 0; i < shown; i++) {
        if (i)
            output_text(out, i + 1 == names.count ? " and " : ", ");
        output_text(out, names.items[i]);
    }
    if (shown < names.count)
        output_format(out, " and %zu more", names.count - shown);
    return names.count;
}

static const char *reason_to_keep_together(const struct line_member *member)
{
    if (!member->writers.count)
        return "they are only read";
    return member->writers.count == 1 ? "one thread uses them" : "the same threads use them";
}

/* `parts` names the groups of members that belong together. Groups with the same names appear in it once. */
static char *advice_to_separate(const text_list *parts, size_t group_count)
{
    AUTO_OUTPUT struct output list = {0};
    for (size_t i = 0; i < MIN(parts->count, MOST_NAMES); i++)
        output_format(&list, "%s%s", i ? "; " : "", parts->items[i]);
    const char *names = output_string(&list);
    if (group_count < 2)
        return text_format("Move %s to another cache line than the members that other threads read.", names);
    if (parts->count < 2)
        return text_format("Threads use neighbouring copies of %s. Align and pad each to %d bytes.", names,
                           LINE_SIZE);
    if (parts->count == 2)
        return text_format("Move %s to another cache line than %s, with alignas(%d) or padding.",
                           parts->items[1], parts->items[0], LINE_SIZE);
    return text_format("Give each of these a cache line of its own: %s%s.", names,
                       parts->count > MOST_NAMES ? "; and so on" : "");
}

static void advise_on_false_sharing(struct shared_line *line)
{
    AUTO_VECTOR u64_vector groups = {0};
    CLEANUP(text_list_free) text_list parts = {0}, together = {0};
    uint64_t grouped = 0;
    vector_each(member, &line->members) {
        if (bytes_of(member) & grouped)
            continue;
        uint64_t *group = vector_push(&groups, 0);
        vector_each(other, &line->members)
            *group |= belong_together(member, other) ? bytes_of(other) : 0;
        grouped |= *group;
        AUTO_OUTPUT struct output names = {0};
        size_t name_count = list_members(line, *group, &names);
        if (text_list_has(&parts, output_string(&names)))
            continue;
        vector_push(&parts, text_copy(names.data));
        if (name_count > 1)
            vector_push(&together,
                        text_format("Keep %s together: %s.", names.data, reason_to_keep_together(member)));
    }
    vector_push(&line->advice, advice_to_separate(&parts, groups.count));
    vector_append(&line->advice, together.items, together.count);
    together.count = 0;
}

void judge_line(struct shared_line *line)
{
    vector_each(member, &line->members)
        line_users(line, bytes_of(member), &member->readers, &member->writers);
    uint64_t common = classify(line);
    if (line->kind != SHARING_TRUE && !line->advice.count)
        advise_on_false_sharing(line);
    if (!common)
        return;
    AUTO_OUTPUT struct output names = {0};
    list_members(line, common, &names);
    vector_push(&line->advice,
                text_format("Several threads use %s, so padding cannot help there. Write less often, or "
                            "give each thread a copy.",
                            output_string(&names)));
}
