/*
 * Divides a line's members into groups that should be on different lines, and classifies its sharing as
 * false, true or mixed. The kind and the advice both follow from those groups, so they cannot contradict each
 * other.
 */
#include "analysis/sharing/advice/fix.h"
#include "analysis/sharing/survey.h"

#include <math.h>

/* These values are choices, not measurements. docs/accuracy.md has the accuracy that they give. */
enum {
    /*
     * The evidence for an access is counted in sightings, and one sample is one sighting. A watchpoint's hits
     * come in bursts, so it takes this many to make one.
     */
    HITS_PER_SIGHTING = 20,
    /* A member that was never seen written gets a group of its own only after this many sightings. */
    FEWEST_READS = 2,
    /* A watchpoint sees every write. This many hits without one prove that a thread only reads a member. */
    HITS_FOR_ONLY_READ = 20,
};
/*
 * A member counts as used by only some of the line's threads if the probability is below this that chance
 * alone kept the others from being seen on it.
 */
#define LARGEST_CHANCE 1e-4

/*
 * A thread is a bystander if it has no timer samples on the line, and less than this share of the line's
 * sightings. Members that only bystanders use are ignored at first.
 */
#define BYSTANDERS_SHARE 0.02

/* Who uses one member. */
struct usage {
    struct line_member *member;
    /*
     * Its writers or, if none was seen, its readers. The member belongs with the other data of these threads.
     */
    const int_vector *owners;
    double sightings; /* How often the owners were seen to write it or, if never, to read it. */
    bool is_confined; /* The line's other threads are known not to be owners. */
};

static double sightings_of(const struct site *site)
{
    return (double)(site->samples + site->nearby) + (double)site->hits / HITS_PER_SIGHTING;
}

/* A vague site's address is inexact and could belong to a neighbouring member, so such sites are ignored. */
static bool is_truly_shared(const struct shared_line *line, const struct line_member *member, bool has_writes)
{
    const int_vector *writers = has_writes ? &member->writers : &member->readers;
    vector_each(site, &line->sites)
        if (!site->vague && ranges_overlap(site->bytes, member_bytes(member)) && writers->count &&
            (writers->count > 1 || *writers->items != site->tid))
            return true;
    return false;
}

static bool is_proven_only_read(const struct shared_line *line, const struct line_member *member)
{
    vector_each(reader, &member->readers) {
        uint64_t hits = 0;
        vector_each(site, &line->sites)
            hits +=
                site->tid == *reader && ranges_overlap(site->bytes, member_bytes(member)) ? site->hits : 0;
        if (hits < HITS_FOR_ONLY_READ)
            return false;
    }
    return !member->writers.count;
}

static struct usage usage_of(const struct shared_line *line, struct line_member *member)
{
    bool is_written = member->writers.count;
    struct usage usage = {.member = member, .owners = is_written ? &member->writers : &member->readers};
    double of_all = 0, of_owners = 0;
    vector_each(site, &line->sites) {
        of_all += sightings_of(site);
        of_owners += number_set_has(usage.owners, site->tid) ? sightings_of(site) : 0;
        if (site->writes == is_written && ranges_overlap(site->bytes, member_bytes(member)))
            usage.sightings += sightings_of(site);
    }
    usage.is_confined = pow(of_owners / of_all, usage.sightings) < LARGEST_CHANCE;
    return usage;
}

/* Whether `b` has an owner that is known not to own `a`. */
static bool excludes_an_owner(const struct usage *a, const struct usage *b, bool needs_proof)
{
    vector_each(tid, b->owners)
        if (!number_set_has(a->owners, *tid))
            return a->is_confined || !needs_proof;
    return false;
}

/*
 * Whether the two members should be on different cache lines. If no member is truly shared, the contention
 * must come from different members, so any difference between their owners counts. Otherwise the difference
 * must be proven, because a thread that was not seen on a member may just have had too few samples.
 */
static bool should_part(const struct usage *a, const struct usage *b, bool has_true_sharing)
{
    if (!a->member->writers.count)
        SWAP(a, b);
    if (ranges_overlap(member_bytes(a->member), member_bytes(b->member)) ||
        (has_true_sharing && fix_is_impossible(a->member, b->member)))
        return false;
    if (excludes_an_owner(a, b, has_true_sharing) || excludes_an_owner(b, a, has_true_sharing))
        return true;
    bool is_only_b_read = a->member->writers.count && !b->member->writers.count;
    /*
     * Each write to `a` evicts `b`, which its readers could otherwise keep in their caches. But without type
     * information, the two may be parts of one object.
     */
    bool has_other_writer = a->owners->count > 1 || b->owners->count > 1;
    return is_only_b_read && has_other_writer && b->sightings >= FEWEST_READS && !b->member->lacks_type;
}

/* Members that nobody writes can stay together, whoever reads them. */
static bool are_both_read(const struct usage *a, const struct usage *b, bool has_writes)
{
    return has_writes && !a->member->writers.count && !b->member->writers.count;
}

static void mark_bystanders_members(struct shared_line *line)
{
    AUTO_MAP struct map hits = {0}, sampled = {0};
    double of_all = 0;
    vector_each(site, &line->sites) {
        of_all += sightings_of(site);
        if (site->hits)
            map_put(&hits, (uint32_t)site->tid, 0)->value += site->hits;
        if (site->samples + site->nearby)
            map_put(&sampled, (uint32_t)site->tid, 0)->value = 1;
    }
    vector_each(member, &line->members) {
        member->is_incidental = true;
        vector_each(site, &line->sites)
            if (ranges_overlap(site->bytes, member_bytes(member)))
                member->is_incidental &= !map_get(&sampled, (uint32_t)site->tid, 0) &&
                                         (double)map_get(&hits, (uint32_t)site->tid, 0) / HITS_PER_SIGHTING <
                                             BYSTANDERS_SHARE * of_all;
    }
}

/*
 * Puts each member with enough sightings into the first group that has no member it must be separated from.
 */
static void form_groups(struct shared_line *line, bool has_writes, bool has_true_sharing,
                        double fewest_sightings)
{
    AUTO_VECTOR VECTOR(struct usage) usages = {0};
    AUTO_FREE bool *is_excluded = memory_new(line->members.count + 1, sizeof *is_excluded);
    line->group_count = 0;
    vector_each(member, &line->members) {
        struct usage usage = usage_of(line, member);
        member->group = member->is_incidental || usage.sightings < fewest_sightings ? NO_GROUP : 0;
        if (member->group == NO_GROUP)
            continue;
        memset(is_excluded, 0, line->group_count * sizeof *is_excluded);
        vector_each(earlier, &usages)
            is_excluded[earlier->member->group] |=
                !are_both_read(earlier, &usage, has_writes) && should_part(earlier, &usage, has_true_sharing);
        while (is_excluded[member->group])
            member->group++;
        line->group_count = MAX(line->group_count, member->group + 1);
        vector_push(&usages, usage);
    }
}

void judge_line(struct shared_line *line)
{
    /* A HITM proves a write, even if none was sampled. Then any reader may be the writer. */
    bool has_writes = false, has_true_sharing = false;
    vector_each(site, &line->sites) {
        has_writes |= site->writes;
        line->has_several_threads |= site->tid != line->sites.items->tid;
    }
    vector_each(member, &line->members) {
        line_users(line, member_bytes(member), &member->readers, &member->writers);
        member->is_only_read = is_proven_only_read(line, member);
        member->is_truly_shared = is_truly_shared(line, member, has_writes);
        has_true_sharing |= member->is_truly_shared;
    }
    /* Members that are rarely used cost nothing. They count only if the others have no false sharing. */
    mark_bystanders_members(line);
    form_groups(line, has_writes, has_true_sharing, 1);
    if (line->group_count < 2) {
        vector_each(member, &line->members)
            member->is_incidental = false;
        form_groups(line, has_writes, has_true_sharing, has_true_sharing ? 1 : 0);
    }
    if (!line->has_several_threads)
        line->kind = line->members.count > 1 ? SHARING_MIXED : SHARING_TRUE;
    else if (has_true_sharing)
        line->kind = line->group_count > 1 ? SHARING_MIXED : SHARING_TRUE;
    else
        line->kind = SHARING_FALSE;
}
