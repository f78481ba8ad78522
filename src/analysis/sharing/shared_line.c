/* Operations on a contended cache line's members and access sites (see sharing.h), and the ranking of lines.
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
    return COMPARE(first->address % LINE_SIZE, second->address % LINE_SIZE)
               ?: COMPARE(first->pid, second->pid)
               ?: COMPARE(first->tid, second->tid)
                  ?: COMPARE(first->ip, second->ip);
}

static void merge_site(struct site *site, struct site *part)
{
    site->reads |= part->reads;
    site->writes |= part->writes;
    site->vague &= part->vague;
    site->samples += part->samples;
    site->nearby += part->nearby;
    site->hits += part->hits;
    memory_counts_merge(&site->counts, &part->counts);
    load_latencies_merge(&site->latencies, &part->latencies);
    vector_each(cpu, &part->cpus)
        number_set_add(&site->cpus, *cpu);
    vector_free(&part->cpus);
}

void line_merge_sites(struct shared_line *line)
{
    vector_sort(&line->sites, compare_sites);
    size_t kept = 0;
    vector_each(site, &line->sites) {
        if (kept && !compare_sites(&line->sites.items[kept - 1], site))
            merge_site(&line->sites.items[kept - 1], site);
        else
            line->sites.items[kept++] = *site;
    }
    line->sites.count = kept;
    if (kept)
        line->address = line->sites.items->address / LINE_SIZE * LINE_SIZE;
}

static void line_free(struct shared_line *line)
{
    vector_each(site, &line->sites) {
        map_free(&site->latencies.counts);
        vector_free(&site->cpus);
    }
    vector_each(member, &line->members) {
        vector_free(&member->readers);
        vector_free(&member->writers);
    }
    vector_free(&line->sites);
    vector_free(&line->hints);
    vector_free(&line->members);
    vector_free(&line->layout);
    text_list_free(&line->advice);
}

static int compare_lines(const void *a, const void *b)
{
    const struct shared_line *first = a, *second = b;
    return COMPARE(second->weight, first->weight)
               ?: COMPARE(first->key.line, second->key.line)
                  ?: COMPARE(first->sites.count ? first->sites.items->pid : 0,
                             second->sites.count ? second->sites.items->pid : 0);
}

void lines_rank(line_list *lines, size_t most)
{
    vector_sort(lines, compare_lines);
    while (lines->count > most)
        line_free(&lines->items[--lines->count]);
}

void line_users(const struct shared_line *line, uint64_t bytes, int_vector *readers, int_vector *writers)
{
    vector_each(site, &line->sites)
        if (site->bytes & bytes && site->writes)
            number_set_add(writers, site->tid);
    vector_each(site, &line->sites)
        if (site->bytes & bytes && !number_set_has(writers, site->tid))
            number_set_add(readers, site->tid);
}

void line_member_names(const struct shared_line *line, name_list *names)
{
    vector_each(member, &line->members) {
        bool is_new = member->name;
        vector_each(name, names)
            is_new &= *name != member->name;
        if (is_new)
            vector_push(names, member->name);
    }
}
