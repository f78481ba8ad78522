/*
 * The tables of a c2c report. Each function fills an empty table. The columns depend on whether the samples
 * came from hardware or from a timer.
 */
#pragma once

#include "analysis/sharing/sharing.h"
#include "view/output/table.h"

/* The JSON key and the title of one of the counts in struct memory_counts. */
struct count_name {
    const char *key, *title;
};

extern const struct count_name count_names[MEMORY_COUNTS];
extern const char *const sharing_kind_names[];

/* Appends a sorted set as "3,7-9". */
void output_number_set(struct output *out, const int_vector *set);

/* These add only the columns, which is all that the page needs. */
void columns_of_lines(struct table *table, const struct sharing *sharing);
void columns_of_sites(struct table *table, const struct sharing *sharing);
void columns_of_costs(struct table *table, const struct sharing *sharing);

/* Appends the cells of columns_of_costs. */
void table_cost(struct table *table, const struct sharing *sharing, const struct access_cost *cost);

void table_of_totals(struct table *table, const struct sharing *sharing);
void table_of_shared_totals(struct table *table, const struct sharing *sharing);
void table_of_unshared_latency(struct table *table, const struct sharing *sharing);
void table_of_slow_loads(struct table *table, const struct sharing *sharing);
void table_of_sources(struct table *table, const struct sharing *sharing);
void table_of_lines(struct table *table, const struct sharing *sharing);
void table_of_nodes(struct table *table, const struct sharing *sharing);
void table_of_objects(struct table *table, const struct sharing *sharing);
void table_of_types(struct table *table, const struct sharing *sharing);
void table_of_instructions(struct table *table, const struct sharing *sharing);
/*
 * The accesses to one cache line, by offset, process, thread and instruction. perf c2c calls this the Pareto
 * table.
 */
void table_of_sites(struct table *table, const struct sharing *sharing, const struct shared_line *line);

/* The objects on a cache line, with the threads that write and read each member. */
void table_of_layout(struct table *table, const struct shared_line *line);
