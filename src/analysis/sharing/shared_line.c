/*
 * Operations on a contended cache line's members and access sites (see sharing.h), and the ranking of lines.
 */
#include "analysis/sharing/survey.h"

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

bool number_set_has(const int_vector *set, int number)
{
    return set->count && bsearch(&number, set->items, set->count, sizeof number, compare_numbers);
}

void number_set_add(int_vector *set, int number)
{
    if (number_set_has(set, number))
        return;
    size_t at = set->count;
    while (at && set->items[at - 1] > number)
        at--;
    vector_splice(set, at, 0, 1);
    set->items[at] = number;
}

static int compare_sites(const void *a, const void *b)
{
    const struct site *first = a, *second = b;
    return COMPARE(first->offset, second->offset)
               ?: COMPARE(first->pid, second->pid)
               ?: COMPARE(first->tid, second->tid)
                  ?: COMPARE(first->ip, second->ip);
}

/* Adds the counts of `part`, which stays as it is. */
static void add_to_site(struct site *site, const struct site *part)
{
    site->reads |= part->reads;
    site->writes |= part->writes;
    site->vague &= part->vague;
    site->samples += part->samples;
    site->nearby += part->nearby;
    site->hits += part->hits;
    memory_counts_merge(&site->counts, &part->counts);
    map_each(latency, &part->latencies.counts)
        map_put(&site->latencies.counts, latency->first, latency->second)->value += latency->value;
    vector_each(cpu, &part->cpus)
        number_set_add(&site->cpus, *cpu);
}

static void site_free(struct site *site)
{
    map_free(&site->latencies.counts);
    vector_free(&site->cpus);
}

void line_merge_sites(struct shared_line *line)
{
    vector_sort(&line->sites, compare_sites);
    size_t kept = 0;
    vector_each(site, &line->sites) {
        if (kept && !compare_sites(&line->sites.items[kept - 1], site)) {
            add_to_site(&line->sites.items[kept - 1], site);
            site_free(site);
        } else {
            line->sites.items[kept++] = *site;
        }
    }
    line->sites.count = kept;
    if (kept)
        line->address = line->sites.items->address - line->sites.items->offset;
}

/* A site with nothing counted, and only the fields that the chosen ones determine. */
static struct site site_reduced_to(const struct site *site, unsigned fields)
{
    bool has_code = fields & SITE_INSTRUCTION;
    return (struct site){.offset = site->offset,
                         .pid = fields & (SITE_PID | SITE_TID) ? site->pid : 0,
                         .tid = fields & SITE_TID ? site->tid : 0,
                         .comm = fields & SITE_TID ? site->comm : NULL,
                         .ip = has_code ? site->ip : 0,
                         .code.object = has_code || fields & SITE_OBJECT ? site->code.object : NULL,
                         .function = has_code ? site->function : NULL,
                         .source = has_code ? site->source : NULL,
                         .member = site->member};
}

void line_coalesce(struct shared_line *line, unsigned fields)
{
    AUTO_MAP struct map indexes = {0};
    vector_each(site, &line->sites) {
        struct site row = site_reduced_to(site, fields);
        struct map_entry *index =
            map_put(&indexes, hash_pair(row.ip, (uintptr_t)row.code.object) + row.offset,
                    (uint64_t)(uint32_t)row.pid << 32 | (uint32_t)row.tid);
        if (!index->value) {
            vector_push(&line->coalesced, row);
            index->value = line->coalesced.count;
        }
        add_to_site(&line->coalesced.items[index->value - 1], site);
    }
}

static void line_free(struct shared_line *line)
{
    vector_each(site, &line->sites)
        site_free(site);
    vector_each(site, &line->coalesced)
        site_free(site);
    vector_each(member, &line->members) {
        vector_free(&member->readers);
        vector_free(&member->writers);
    }
    vector_each(caller, &line->callers)
        vector_free(&caller->stack);
    vector_free(&line->sites);
    vector_free(&line->coalesced);
    vector_free(&line->hints);
    vector_free(&line->callers);
    vector_free(&line->members);
    vector_free(&line->layout);
    text_list_free(&line->advice);
    text_list_free(&line->fix);
}

static int compare_lines(const void *a, const void *b)
{
    const struct shared_line *first = a, *second = b;
    return COMPARE(first->is_potential, second->is_potential) ?: COMPARE(second->weight, first->weight)
               ?: COMPARE(first->key.line, second->key.line)
                  ?: COMPARE(first->sites.count ? first->sites.items->pid : 0,
                             second->sites.count ? second->sites.items->pid : 0);
}

void lines_drop_weightless(line_list *lines)
{
    size_t kept = 0;
    vector_each(line, lines) {
        if (line->weight > 0)
            lines->items[kept++] = *line;
        else
            line_free(line);
    }
    lines->count = kept;
}

void lines_rank(line_list *lines, size_t most)
{
    vector_sort(lines, compare_lines);
    while (lines->count > most)
        line_free(&lines->items[--lines->count]);
}

void line_users(const struct shared_line *line, struct byte_range bytes, int_vector *readers,
                int_vector *writers)
{
    vector_each(site, &line->sites)
        if (ranges_overlap(site->bytes, bytes) && site->writes)
            number_set_add(writers, site->tid);
    vector_each(site, &line->sites)
        if (ranges_overlap(site->bytes, bytes) && !number_set_has(writers, site->tid))
            number_set_add(readers, site->tid);
}

bool line_only_reads(const struct shared_line *line, struct byte_range bytes)
{
    bool is_read = false;
    vector_each(member, &line->members) {
        if (ranges_overlap(member_bytes(member), bytes) && !member->is_only_read)
            return false;
        is_read |= ranges_overlap(member_bytes(member), bytes);
    }
    return is_read;
}

void line_member_names(const struct shared_line *line, name_list *names)
{
    vector_each(member, &line->members) {
        bool is_new = member->name && !member->is_incidental;
        vector_each(name, names)
            is_new &= *name != member->name;
        if (is_new)
            vector_push(names, member->name);
    }
}
