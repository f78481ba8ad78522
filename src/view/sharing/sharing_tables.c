#include "view/sharing/sharing_tables.h"

#include <limits.h>
#include <math.h>

/* 90% of a normal distribution lies within this many standard deviations of its mean. */
#define CONFIDENCE_FACTOR 1.645

const char *const sharing_kind_names[] = {"false", "true", "mixed"};

const struct count_name count_names[MEMORY_COUNTS] = {
    {.key = "records", .title = "Total records"},
    {.key = "locked", .title = "Locked Load/Store Operations"},
    {.key = "loads", .title = "Load Operations"},
    {.key = "loads_uncacheable", .title = "Loads - uncacheable"},
    {.key = "loads_io", .title = "Loads - IO"},
    {.key = "loads_missed", .title = "Loads - Miss"},
    {.key = "loads_without_address", .title = "Loads - no mapping"},
    {.key = "fill_buffer_hits", .title = "Load Fill Buffer Hit"},
    {.key = "l1_hits", .title = "Load L1D hit"},
    {.key = "l2_hits", .title = "Load L2D hit"},
    {.key = "llc_hits", .title = "Load LLC hit"},
    {.key = "local_hitm", .title = "Load Local HITM"},
    {.key = "remote_hitm", .title = "Load Remote HITM"},
    {.key = "remote_hits", .title = "Load Remote HIT"},
    {.key = "peer_hits", .title = "Load HIT Peer"},
    {.key = "local_dram", .title = "Load Local DRAM"},
    {.key = "remote_dram", .title = "Load Remote DRAM"},
    {.key = "exclusive", .title = "Load MESI State Exclusive"},
    {.key = "shared", .title = "Load MESI State Shared"},
    {.key = "llc_misses", .title = "Load LLC Misses"},
    {.key = "blocked", .title = "Load access blocked"},
    {.key = "stores", .title = "Store Operations"},
    {.key = "stores_uncacheable", .title = "Store - uncacheable"},
    {.key = "stores_without_address", .title = "Store - no mapping"},
    {.key = "store_l1_hits", .title = "Store L1D Hit"},
    {.key = "store_l1_misses", .title = "Store L1D Miss"},
    {.key = "unmapped", .title = "Outside any known mapping"},
    {.key = "unparsed", .title = "Neither load nor store"},
};

void output_number_set(struct output *out, const int_vector *set)
{
    for (size_t first = 0, last = 0; first < set->count; first = ++last) {
        while (last + 1 < set->count && set->items[last + 1] - 1 == set->items[last])
            last++;
        output_format(out, "%s%d", first ? "," : "", set->items[first]);
        if (last > first)
            output_format(out, "-%d", set->items[last]);
    }
}

static void table_part(struct table *table, uint64_t part, uint64_t whole)
{
    table_share(table, (double)part, (double)whole);
}

/* As table_part, but 0 is left blank, so that the other values stand out. */
static void table_sparse_part(struct table *table, uint64_t part, uint64_t whole)
{
    table_part(table, part, part ? whole : 0);
}

static void add_total(struct table *table, const char *title, uint64_t count)
{
    table_text(table, title);
    table_count(table, count);
}

static void add_miss_shares(struct table *table, const uint64_t *counts)
{
    static const struct {
        enum memory_count count;
        const char *title;
    } shares[] = {{.count = COUNT_LOCAL_DRAM, .title = "LLC Misses to Local DRAM"},
                  {.count = COUNT_REMOTE_DRAM, .title = "LLC Misses to Remote DRAM"},
                  {.count = COUNT_REMOTE_HIT, .title = "LLC Misses to Remote cache (HIT)"},
                  {.count = COUNT_REMOTE_HITM, .title = "LLC Misses to Remote cache (HITM)"}};
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        table_text(table, shares[i].title);
        if (counts[COUNT_LLC_MISSES])
            table_format(table, "%.1f%%",
                         percent_of((double)counts[shares[i].count], (double)counts[COUNT_LLC_MISSES]));
        else
            table_empty(table);
    }
}

void table_of_totals(struct table *table, const struct sharing *sharing)
{
    const uint64_t *counts = sharing->totals.of;
    TABLE_COLUMNS(table, {.key = "name", .title = "Event"}, {.key = "count", .title = "Count"});
    if (!sharing->is_hardware) {
        add_total(table, "Timer samples", counts[COUNT_RECORDS]);
        add_total(table, "Samples just after a load", counts[COUNT_LOADS]);
        add_total(table, "Samples just after a store or update", counts[COUNT_STORES]);
        add_total(table, "Watchpoint rounds", sharing->watch_rounds);
        add_total(table, "Watchpoint hits", sharing->watch_hits);
        add_total(table, "Contended lines", sharing->line_count);
        return;
    }
    for (size_t i = 0; i < MEMORY_COUNTS; i++) {
        add_total(table, count_names[i].title, counts[i]);
        if (i == COUNT_LLC_MISSES)
            add_miss_shares(table, counts);
    }
}

void table_of_shared_totals(struct table *table, const struct sharing *sharing)
{
    const uint64_t *counts = sharing->on_shared_lines.of;
    TABLE_COLUMNS(table, {.key = "name", .title = "Event"}, {.key = "count", .title = "Count"});
    add_total(table, "Total Shared Cache Lines", sharing->line_count);
    add_total(table, "Load HITs on shared lines", counts[COUNT_LOADS]);
    add_total(table, "Fill Buffer Hits on shared lines", counts[COUNT_FILL_BUFFER]);
    add_total(table, "L1D hits on shared lines", counts[COUNT_L1]);
    add_total(table, "L2D hits on shared lines", counts[COUNT_L2]);
    add_total(table, "LLC hits on shared lines", counts[COUNT_LLC]);
    add_total(table, "Locked Access on shared lines", counts[COUNT_LOCKED]);
    add_total(table, "Store HITs on shared lines", counts[COUNT_STORES]);
    add_total(table, "Store L1D hits on shared lines", counts[COUNT_STORE_L1_HITS]);
    add_total(table, "Total Merged records",
              counts[COUNT_LOCAL_HITM] + counts[COUNT_REMOTE_HITM] + counts[COUNT_STORES]);
}

static void add_latency_columns(struct table *table)
{
    TABLE_COLUMNS(table, {.key = "minimum", .title = "Min"}, {.key = "median", .title = "Median"},
                  {.key = "maximum", .title = "Max"}, {.key = "mean", .title = "Mean", .on_page = CELL_REAL},
                  {.key = "variation", .title = "CV"});
}

static void add_latency(struct table *table, const struct latency_summary *latency)
{
    table_nonzero(table, latency->minimum);
    table_nonzero(table, latency->median);
    table_nonzero(table, latency->maximum);
    table_real(table, latency->mean);
    table_share(table, latency->deviation, latency->mean);
}

void table_of_unshared_latency(struct table *table, const struct sharing *sharing)
{
    static const char *const tiers[] = {"Overall", "Extremes", "Selected"};
    TABLE_COLUMNS(table, {.key = "tier", .title = "Loads"}, {.key = "samples", .title = "Samples"},
                  {.key = "threshold", .title = "Threshold"});
    add_latency_columns(table);
    TABLE_COLUMNS(table, {.key = "mode", .title = "Mode"}, {.key = "deviation", .title = "Std Dev"},
                  {.key = "confidence", .title = "90% Interval"});
    for (size_t i = 0; i < LATENCY_TIERS; i++) {
        const struct latency_summary *latency = &sharing->unshared[i];
        add_total(table, tiers[i], latency->count);
        table_nonzero(table, latency->threshold == UINT64_MAX ? 0 : latency->threshold);
        add_latency(table, latency);
        table_nonzero(table, latency->mode);
        table_real(table, latency->deviation);
        table_real(table, CONFIDENCE_FACTOR * latency->deviation / sqrt((double)latency->count));
    }
}

static void add_code_columns(struct table *table)
{
    TABLE_COLUMNS(table, {.key = "member", .title = "Member", .on_page = CELL_TEXT},
                  {.key = "symbol", .title = "Symbol", .on_page = CELL_TEXT},
                  {.key = "source", .title = "Source", .on_page = CELL_TEXT},
                  {.key = "dso", .title = "Object"});
}

static void add_code(struct table *table, const struct site *site)
{
    table_text(table, site->member);
    table_text(table, site->function);
    table_text(table, site->source);
    table_text(table, site->code.object ? site->code.object->name : NULL);
}

void table_of_slow_loads(struct table *table, const struct sharing *sharing)
{
    uint64_t all = sharing->unshared[LATENCY_SELECTED].count, so_far = 0;
    TABLE_COLUMNS(table, {.key = "line", .title = "Line"}, {.key = "share", .title = "Dist"},
                  {.key = "cumulative", .title = "Cumul"}, {.key = "samples", .title = "Count"},
                  {.key = "offset", .title = "Offset"}, {.key = "tid", .title = "Tid"},
                  {.key = "instruction", .title = "Instruction"});
    add_latency_columns(table);
    add_code_columns(table);
    vector_each(line, &sharing->slow_lines) {
        vector_each(site, &line->sites) {
            struct latency_summary latency = load_latencies_summarise(&site->latencies, 0);
            table_address(table, line->address);
            table_part(table, site->samples, all);
            table_part(table, so_far += site->samples, all);
            table_count(table, site->samples);
            table_address(table, site->offset);
            table_signed(table, site->tid);
            table_address(table, site->ip);
            add_latency(table, &latency);
            add_code(table, site);
        }
    }
}

static double cycles_of(const struct latency_summary *latency)
{
    return latency->count ? latency->mean * (double)latency->count : 0;
}

void table_of_sources(struct table *table, const struct sharing *sharing)
{
    double cycles = 0;
    TABLE_COLUMNS(table, {.key = "name", .title = "Source"}, {.key = "samples", .title = "Count"});
    add_latency_columns(table);
    TABLE_COLUMNS(table, {.key = "share", .title = "Of all cycles"});
    for (size_t i = 0; i < LOAD_SOURCES; i++)
        cycles += cycles_of(&sharing->by_source[i]);
    for (size_t i = 0; i < LOAD_SOURCES; i++) {
        const struct latency_summary *latency = &sharing->by_source[i];
        add_total(table, load_source_names[i], latency->count);
        add_latency(table, latency);
        table_share(table, cycles_of(latency), latency->count ? cycles : 0);
    }
}

static void add_nodes(struct table *table, const struct sharing *sharing, const struct site *sites,
                      size_t count)
{
    AUTO_VECTOR int_vector numbers = {0};
    AUTO_OUTPUT struct output text = {0};
    vector_each(node, &sharing->nodes)
        for (const struct site *site = sites; site < sites + count; site++)
            vector_each(cpu, &site->cpus)
                if (number_set_has(&node->cpus, *cpu))
                    number_set_add(&numbers, (int)node->number);
    output_number_set(&text, &numbers);
    table_text(table, text.size ? arena_text(&table->texts, text.data, text.size) : NULL);
}

static const struct {
    enum memory_count count;
    const char *title;
} count_columns[] = {{.count = COUNT_RECORDS, .title = "Records"},
                     {.count = COUNT_LOADS, .title = "Loads"},
                     {.count = COUNT_FILL_BUFFER, .title = "FB"},
                     {.count = COUNT_L1, .title = "L1D"},
                     {.count = COUNT_L2, .title = "L2D"},
                     {.count = COUNT_LLC, .title = "LLC"},
                     {.count = COUNT_REMOTE_HIT, .title = "RmtHit"},
                     {.count = COUNT_LOCAL_HITM, .title = "LclHITM"},
                     {.count = COUNT_REMOTE_HITM, .title = "RmtHITM"},
                     {.count = COUNT_LOCAL_DRAM, .title = "LclDRAM"},
                     {.count = COUNT_REMOTE_DRAM, .title = "RmtDRAM"},
                     {.count = COUNT_LLC_MISSES, .title = "LLCMiss"},
                     {.count = COUNT_STORES, .title = "Stores"},
                     {.count = COUNT_STORE_L1_HITS, .title = "StL1Hit"},
                     {.count = COUNT_STORE_L1_MISSES, .title = "StL1Miss"}};

static void add_count_columns(struct table *table)
{
    for (size_t i = 0; i < COUNT_OF(count_columns); i++)
        table_column(table, count_names[count_columns[i].count].key, count_columns[i].title);
}

static void add_counts(struct table *table, const struct memory_counts *counts)
{
    for (size_t i = 0; i < COUNT_OF(count_columns); i++)
        table_count(table, counts->of[count_columns[i].count]);
}

static void add_hardware_line(struct table *table, const struct sharing *sharing,
                              const struct shared_line *line, uint64_t *so_far)
{
    uint64_t all = sharing_contended(sharing, &sharing->totals),
             contended = sharing_contended(sharing, &line->counts);
    table_part(table, contended, all);
    table_part(table, *so_far += contended, all);
    table_part(table, line->counts.of[COUNT_REMOTE_HITM], sharing->totals.of[COUNT_LLC_MISSES]);
    add_counts(table, &line->counts);
    if (line->physical)
        table_address(table, line->physical);
    else
        table_empty(table);
}

void columns_of_lines(struct table *table, const struct sharing *sharing)
{
    TABLE_COLUMNS(table, {.title = "#"}, {.key = "address", .title = "Line", .on_page = CELL_ADDRESS},
                  {.key = "sharing", .title = "Sharing"},
                  {.key = "contended",
                   .title = sharing->potential_count ? "Contended" : NULL,
                   .on_page = sharing->potential_count ? CELL_BOOL : CELL_EMPTY});
    if (sharing->is_hardware) {
        TABLE_COLUMNS(table, {.key = "share", .title = "Of HITM", .on_page = CELL_PERCENT},
                      {.key = "cumulative", .title = "Cumul"},
                      {.key = "miss_share", .title = "Of LLC misses"});
        add_count_columns(table);
        TABLE_COLUMNS(table, {.key = "physical_address", .title = "Physical"});
    } else {
        TABLE_COLUMNS(table, {.key = "share", .title = "Of samples", .on_page = CELL_PERCENT},
                      {.key = "samples", .title = "Stalled"}, {.key = "nearby", .title = "Nearby"},
                      {.key = "confirmed", .title = "Confirmed", .on_page = CELL_BOOL});
    }
    TABLE_COLUMNS(table, {.key = "nodes", .title = sharing->is_hardware ? "Nodes" : NULL});
}

void table_of_lines(struct table *table, const struct sharing *sharing)
{
    uint64_t so_far = 0;
    columns_of_lines(table, sharing);
    vector_each(line, &sharing->lines) {
        table_count(table, (size_t)(line - sharing->lines.items) + 1);
        table_address(table, line->address);
        table_text(table, sharing_kind_names[line->kind]);
        table_bool(table, !line->is_potential);
        if (sharing->is_hardware) {
            add_hardware_line(table, sharing, line, &so_far);
        } else {
            table_part(table, line->samples, sharing->totals.of[COUNT_RECORDS]);
            table_count(table, line->samples);
            table_count(table, line->nearby);
            table_bool(table, line->confirmed);
        }
        add_nodes(table, sharing, line->sites.items, line->sites.count);
    }
}

void columns_of_sites(struct table *table, const struct sharing *sharing)
{
    TABLE_COLUMNS(table, {.key = "offset", .title = "Offset", .on_page = CELL_ADDRESS},
                  {.key = "pid", .title = "Pid", .on_page = CELL_SIGNED},
                  {.key = "tid", .title = "Tid", .on_page = CELL_SIGNED},
                  {.key = "comm", .title = "Thread", .on_page = CELL_TEXT},
                  {.key = "instruction", .title = "Instruction"},
                  {.key = "access", .title = "Access", .on_page = CELL_TEXT},
                  {.key = "samples", .title = "Samples", .on_page = CELL_COUNT});
    if (sharing->is_hardware) {
        TABLE_COLUMNS(table, {.key = "remote_hitm_share", .title = "RmtHITM"},
                      {.key = "local_hitm_share", .title = "LclHITM"},
                      {.key = "store_l1_hit_share", .title = "StL1Hit"},
                      {.key = "store_l1_miss_share", .title = "StL1Miss"});
        add_latency_columns(table);
        TABLE_COLUMNS(table, {.key = "nodes", .title = "Nodes"});
    } else {
        TABLE_COLUMNS(table, {.key = "nearby", .title = "Nearby"},
                      {.key = "hits", .title = "Watchpoint hits", .on_page = CELL_COUNT});
    }
    TABLE_COLUMNS(table, {.key = "cpus", .title = "CPUs"});
    add_code_columns(table);
}

static const char *access_name(const struct site *site)
{
    if (!site->writes)
        return "read";
    return site->reads ? "update" : "write";
}

static void add_id(struct table *table, int32_t id, bool is_kept)
{
    if (is_kept)
        table_signed(table, id);
    else
        table_empty(table);
}

void table_of_sites(struct table *table, const struct sharing *sharing, const struct shared_line *line)
{
    static const enum memory_count shares[] = {COUNT_REMOTE_HITM, COUNT_LOCAL_HITM, COUNT_STORE_L1_HITS,
                                               COUNT_STORE_L1_MISSES};
    columns_of_sites(table, sharing);
    unsigned fields = sharing->options.coalesces ?: UINT_MAX;
    vector_each(site, sharing->options.coalesces ? &line->coalesced : &line->sites) {
        table_address(table, site->offset);
        add_id(table, site->pid, fields & (SITE_PID | SITE_TID));
        add_id(table, site->tid, fields & SITE_TID);
        table_text(table, site->comm);
        if (fields & SITE_INSTRUCTION)
            table_address(table, site->ip);
        else
            table_empty(table);
        table_text(table, access_name(site));
        table_count(table, site->samples);
        if (sharing->is_hardware) {
            struct latency_summary latency = load_latencies_summarise(&site->latencies, 0);
            for (size_t i = 0; i < COUNT_OF(shares); i++)
                table_sparse_part(table, site->counts.of[shares[i]], line->counts.of[shares[i]]);
            add_latency(table, &latency);
            add_nodes(table, sharing, site, 1);
        } else {
            table_count(table, site->nearby);
            table_count(table, site->hits);
        }
        table_nonzero(table, site->cpus.count);
        add_code(table, site);
    }
}

void table_of_nodes(struct table *table, const struct sharing *sharing)
{
    TABLE_COLUMNS(table, {.key = "node", .title = "Node"}, {.key = "cpus", .title = "CPUs"});
    add_count_columns(table);
    vector_each(node, &sharing->nodes) {
        table_count(table, node->number);
        table_text(table, node->cpu_list);
        add_counts(table, &node->counts);
    }
}

void table_of_objects(struct table *table, const struct sharing *sharing)
{
    TABLE_COLUMNS(table, {.key = "samples", .title = "Records"}, {.key = "name", .title = "Object"},
                  {.key = "path", .title = "Path"});
    vector_each(use, &sharing->objects) {
        table_count(table, use->samples);
        table_text(table, use->object->name);
        table_text(table, use->object->path);
    }
}

void columns_of_costs(struct table *table, const struct sharing *sharing)
{
    TABLE_COLUMNS(table, {.key = "share", .title = "Share"},
                  {.key = "samples", .title = "Samples", .on_page = CELL_COUNT});
    if (sharing->is_hardware)
        TABLE_COLUMNS(table, {.key = "misses", .title = "L1 misses", .on_page = CELL_COUNT},
                      {.key = "hitm", .title = "HITM", .on_page = CELL_COUNT},
                      {.key = "cycles", .title = "Load cycles", .on_page = CELL_COUNT});
}

void table_cost(struct table *table, const struct sharing *sharing, const struct access_cost *cost)
{
    table_part(table, cost->samples, sharing->totals.of[COUNT_RECORDS]);
    table_count(table, cost->samples);
    if (!sharing->is_hardware)
        return;
    table_count(table, cost->misses);
    table_count(table, cost->contended);
    table_count(table, cost->latency);
}

void table_of_types(struct table *table, const struct sharing *sharing)
{
    columns_of_costs(table, sharing);
    TABLE_COLUMNS(table, {.key = "type", .title = NULL}, {.key = "member", .title = NULL},
                  {.key = NULL, .title = "Type, then its members"});
    vector_each(row, &sharing->types) {
        table_cost(table, sharing, &row->cost);
        table_text(table, row->owner);
        table_text(table, row->member);
        table_format(table, "%s%s", row->member ? "  " : "", row->member ?: row->owner);
    }
}

void table_of_instructions(struct table *table, const struct sharing *sharing)
{
    columns_of_costs(table, sharing);
    TABLE_COLUMNS(table, {.key = "address", .title = "Address"}, {.key = "through_pointer", .title = NULL});
    add_code_columns(table);
    vector_each(row, &sharing->instructions) {
        table_cost(table, sharing, &row->cost);
        table_address(table, row->address);
        table_bool(table, row->through_pointer);
        table_text(table, row->member);
        table_text(table, row->function);
        table_text(table, row->source);
        table_text(table, row->object);
    }
}
