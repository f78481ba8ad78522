/* Reads and writes the feature sections of perf.data, which describe the machine and the run. */
#pragma once

#include "format/events.h"
#include "format/identity.h"

#include "base/arena.h"

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_DESCRIPTION = 8,
    FEATURE_CPU_ID = 9,
    FEATURE_TOTAL_MEMORY = 10,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_DESCRIPTION = 12,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_BRANCH_STACK = 15,
    FEATURE_PMU_MAPPINGS = 16,
    FEATURE_GROUP_DESCRIPTION = 17,
    FEATURE_AUXTRACE = 18,
    FEATURE_SAMPLE_TIME = 21,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
    FEATURE_SIMPLEPERF_META = 129,
    FEATURE_LIMIT = 256,
};

struct listed_build_id {
    const char *path;
    struct build_id id;
    bool kernel;
};

struct numa_node {
    uint32_t number;
    uint64_t total_kb, free_kb;
    const char *cpus;
};

struct pmu_mapping {
    uint32_t type;
    const char *name;
};

/* Texts that the file lacks are NULL, and numbers that it lacks are 0. Start with all zeroes. */
struct features {
    const char *hostname, *os_release, *version, *arch, *cpu_description, *cpu_id;
    uint32_t cpus_available, cpus_online;
    uint64_t total_memory_kb;
    VECTOR(const char *) command_line;
    VECTOR(struct listed_build_id) build_ids;
    VECTOR(struct numa_node) numa_nodes;
    VECTOR(struct pmu_mapping) pmus;
    struct bytes tracing_data;
    /* The same instant, read from the wall clock and from the events' clock. */
    uint64_t wall_time, clock_time;
    uint64_t first_sample_time, last_sample_time;
    int compression_level;
    struct arena arena; /* owns the texts */
};

/* Reads one section. Some sections set the names or groups of `events`. Malformed parts are skipped. */
void features_read(struct features *features, struct events *events, uint64_t feature, struct cursor section);
/* Reads one entry of the build id list, which pipes carry as a record. */
void features_read_build_id(struct features *features, uint16_t misc, struct cursor body);
/* Appends one section. Returns false if `features` has no data for it. */
bool features_write(const struct features *features, const struct events *events, enum feature feature,
                    struct output *out);
/* Returns a copy of `text` that lasts as long as `features`. */
const char *features_keep(struct features *features, const char *text);
void features_free(struct features *features);

/*
 * The most bytes that one of our compressed records holds before compression. A record has at most 64 KB,
 * and this leaves room for data that do not compress.
 */
enum { COMPRESSED_BLOCK = 60000 };
