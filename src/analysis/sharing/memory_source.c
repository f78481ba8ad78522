#include "analysis/sharing/memory_source.h"

#include "base/text.h"

#include <linux/perf_event.h>

#define FIELD(source, name, width) ((source) >> PERF_MEM_##name##_SHIFT & ((1U << (width)) - 1))

/* From the kernel's perf_event.h. They are newer than some systems' copies of it. */
enum { SNOOP_PEER_BIT = 39, BLOCKED_SHIFT = 41 };
enum {
    NUMBER_L2_MISS_BUFFER = 5,
    NUMBER_MEMORY_SIDE_CACHE = 6,
    NUMBER_UNCACHED = 8,
    NUMBER_CXL = 9,
    NUMBER_IO = 10
};

enum level { NO_LEVEL, FILL_BUFFER, L1, L2, L3, REMOTE_CACHE, LOCAL_DRAM, REMOTE_DRAM, UNCACHED, IO };

const char *const load_source_names[LOAD_SOURCES] = {
    [FROM_L1] = "L1 hit",
    [FROM_FILL_BUFFER] = "Fill buffer hit",
    [FROM_L2] = "L2 hit",
    [FROM_L3] = "L3 hit, no snoop",
    [FROM_L3_SNOOP_MISS] = "L3 hit, snoop miss",
    [FROM_L3_SNOOP_HIT] = "L3 hit, snoop hit, local cache",
    [FROM_L3_HITM] = "L3 hit, snoop HITM, local cache",
    [FROM_REMOTE_CACHE] = "L3 miss, snoop hit, remote cache",
    [FROM_REMOTE_HITM] = "L3 miss, snoop HITM, remote cache",
    [FROM_LOCAL_DRAM_SHARED] = "L3 miss, snoop hit, local DRAM",
    [FROM_REMOTE_DRAM_SHARED] = "L3 miss, snoop hit, remote DRAM",
    [FROM_LOCAL_DRAM] = "L3 miss, snoop miss, local DRAM",
    [FROM_REMOTE_DRAM] = "L3 miss, snoop miss, remote DRAM",
    [FROM_UNKNOWN_MISS] = "Miss, source not known",
    [FROM_UNCACHED] = "Uncached",
    [FROM_IO] = "I/O",
    [FROM_NOT_REPORTED] = "Not reported",
};

/* Newer CPUs give only a level number. */
static enum level numbered_level(uint64_t source)
{
    bool remote = FIELD(source, REMOTE, 1);
    switch (FIELD(source, LVLNUM, 4)) {
    case PERF_MEM_LVLNUM_L1:
        return L1;
    case PERF_MEM_LVLNUM_LFB:
    case NUMBER_L2_MISS_BUFFER:
        return FILL_BUFFER;
    case PERF_MEM_LVLNUM_L2:
        return remote ? REMOTE_CACHE : L2;
    case PERF_MEM_LVLNUM_L3:
    case PERF_MEM_LVLNUM_L4:
    case NUMBER_MEMORY_SIDE_CACHE:
    case PERF_MEM_LVLNUM_ANY_CACHE:
        return remote ? REMOTE_CACHE : L3;
    case PERF_MEM_LVLNUM_RAM:
    case PERF_MEM_LVLNUM_PMEM:
    case NUMBER_CXL:
        return remote ? REMOTE_DRAM : LOCAL_DRAM;
    case NUMBER_UNCACHED:
        return UNCACHED;
    case NUMBER_IO:
        return IO;
    default:
        return NO_LEVEL;
    }
}

static enum level level_of(uint64_t source)
{
    static const struct {
        uint16_t bits;
        uint8_t level;
    } levels[] = {{.bits = PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, .level = REMOTE_DRAM},
                  {.bits = PERF_MEM_LVL_LOC_RAM, .level = LOCAL_DRAM},
                  {.bits = PERF_MEM_LVL_L3, .level = L3},
                  {.bits = PERF_MEM_LVL_L2, .level = L2},
                  {.bits = PERF_MEM_LVL_LFB, .level = FILL_BUFFER},
                  {.bits = PERF_MEM_LVL_L1, .level = L1},
                  {.bits = PERF_MEM_LVL_UNC, .level = UNCACHED},
                  {.bits = PERF_MEM_LVL_IO, .level = IO}};
    uint64_t bits = FIELD(source, LVL, 14);
    if (bits & (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2))
        return REMOTE_CACHE;
    if (bits & PERF_MEM_LVL_MISS && !(bits & PERF_MEM_LVL_HIT))
        return NO_LEVEL;
    for (size_t i = 0; bits & PERF_MEM_LVL_HIT && i < COUNT_OF(levels); i++)
        if (bits & levels[i].bits)
            return levels[i].level == L3 && FIELD(source, REMOTE, 1) ? REMOTE_CACHE : levels[i].level;
    return numbered_level(source);
}

/*
 * A load that another cache answered came from that cache, whatever level the driver gives. Intel's driver
 * labels such loads "remote RAM" on Crestmont cores, and "L3 miss" on Lion Cove.
 */
static enum level level_of_load(uint64_t source)
{
    enum level level = level_of(source);
    bool hitm = FIELD(source, SNOOP, 5) & PERF_MEM_SNOOP_HITM;
    bool forwarded = FIELD(source, SNOOPX, 2) & PERF_MEM_SNOOPX_FWD;
    bool missed = level == NO_LEVEL && FIELD(source, LVL, 14) & PERF_MEM_LVL_MISS;
    if ((level == REMOTE_DRAM && (hitm || forwarded)) || (hitm && (missed || level == REMOTE_CACHE)))
        return REMOTE_CACHE;
    return hitm && level != UNCACHED && level != IO ? L3 : level;
}

static enum load_source source_in_l3(uint64_t snoop, bool from_peer)
{
    if (snoop & PERF_MEM_SNOOP_HITM)
        return FROM_L3_HITM;
    if (snoop & PERF_MEM_SNOOP_HIT || from_peer)
        return FROM_L3_SNOOP_HIT;
    return snoop & PERF_MEM_SNOOP_MISS ? FROM_L3_SNOOP_MISS : FROM_L3;
}

static struct memory_class classify_load(uint64_t source)
{
    uint64_t snoop = FIELD(source, SNOOP, 5);
    bool hitm = snoop & PERF_MEM_SNOOP_HITM, hit = snoop & PERF_MEM_SNOOP_HIT;
    uint32_t peer = source >> SNOOP_PEER_BIT & 1 && !hitm ? COUNT_BIT(PEER) : 0;
    uint32_t from_dram = COUNT_BIT(LLC_MISSES) | (hit ? COUNT_BIT(SHARED) : COUNT_BIT(EXCLUSIVE));
    switch (level_of_load(source)) {
    case L1:
        return (struct memory_class){.counts = COUNT_BIT(L1), .source = FROM_L1};
    case FILL_BUFFER:
        return (struct memory_class){
            .counts = COUNT_BIT(FILL_BUFFER), .source = FROM_FILL_BUFFER, .misses_l1 = true};
    case L2:
        return (struct memory_class){.counts = COUNT_BIT(L2) | peer, .source = FROM_L2, .misses_l1 = true};
    case L3:
        return (struct memory_class){.counts = COUNT_BIT(LLC) | peer | (hitm ? COUNT_BIT(LOCAL_HITM) : 0),
                                     .source = source_in_l3(snoop, peer),
                                     .misses_l1 = true};
    case REMOTE_CACHE:
        return (struct memory_class){.counts = COUNT_BIT(LLC_MISSES) | peer |
                                               (hitm ? COUNT_BIT(REMOTE_HITM) : COUNT_BIT(REMOTE_HIT)),
                                     .source = hitm ? FROM_REMOTE_HITM : FROM_REMOTE_CACHE,
                                     .misses_l1 = true};
    case LOCAL_DRAM:
        return (struct memory_class){.counts = COUNT_BIT(LOCAL_DRAM) | from_dram,
                                     .source = hit ? FROM_LOCAL_DRAM_SHARED : FROM_LOCAL_DRAM,
                                     .misses_l1 = true};
    case REMOTE_DRAM:
        return (struct memory_class){.counts = COUNT_BIT(REMOTE_DRAM) | from_dram,
                                     .source = hit ? FROM_REMOTE_DRAM_SHARED : FROM_REMOTE_DRAM,
                                     .misses_l1 = true};
    case UNCACHED:
        return (struct memory_class){
            .counts = COUNT_BIT(LOADS_UNCACHEABLE), .source = FROM_UNCACHED, .misses_l1 = true};
    case IO:
        return (struct memory_class){.counts = COUNT_BIT(LOADS_IO), .source = FROM_IO, .misses_l1 = true};
    default:
        return FIELD(source, LVL, 14) & PERF_MEM_LVL_MISS
                   ? (struct memory_class){.counts = 0, .source = FROM_UNKNOWN_MISS, .misses_l1 = true}
                   : (struct memory_class){.counts = 0, .source = FROM_NOT_REPORTED};
    }
}

static struct memory_class classify_store(uint64_t source)
{
    uint64_t bits = FIELD(source, LVL, 14);
    enum level level = level_of(source);
    if (bits & PERF_MEM_LVL_MISS && bits & PERF_MEM_LVL_L1)
        return (struct memory_class){.counts = COUNT_BIT(STORE_L1_MISSES), .misses_l1 = true};
    if (level == L1)
        return (struct memory_class){.counts = COUNT_BIT(STORE_L1_HITS)};
    return (struct memory_class){.counts = level == UNCACHED ? COUNT_BIT(STORES_UNCACHEABLE) : 0};
}

struct memory_class memory_classify(uint64_t data_source, bool has_address)
{
    struct memory_class class = {.counts = COUNT_BIT(UNPARSED)};
    if (FIELD(data_source, OP, 5) & PERF_MEM_OP_LOAD) {
        class = has_address ? classify_load(data_source)
                            : (struct memory_class){.counts = COUNT_BIT(LOADS_WITHOUT_ADDRESS)};
        class.counts |=
            COUNT_BIT(LOADS) |
            (has_address && FIELD(data_source, LVL, 14) & PERF_MEM_LVL_MISS ? COUNT_BIT(LOADS_MISSED) : 0);
    } else if (FIELD(data_source, OP, 5) & PERF_MEM_OP_STORE) {
        class = has_address ? classify_store(data_source)
                            : (struct memory_class){.counts = COUNT_BIT(STORES_WITHOUT_ADDRESS)};
        class.counts |= COUNT_BIT(STORES);
    }
    class.counts |= COUNT_BIT(RECORDS) |
                    (FIELD(data_source, LOCK, 2) & PERF_MEM_LOCK_LOCKED ? COUNT_BIT(LOCKED) : 0) |
                    (data_source >> BLOCKED_SHIFT & 3 ? COUNT_BIT(BLOCKED) : 0);
    return class;
}

uint64_t memory_counts_decoded_loads(const struct memory_counts *counts)
{
    static const enum memory_count sources[] = {COUNT_L1,      COUNT_FILL_BUFFER, COUNT_L2,
                                                COUNT_LLC,     COUNT_LLC_MISSES,  COUNT_LOADS_UNCACHEABLE,
                                                COUNT_LOADS_IO};
    uint64_t loads = 0;
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        loads += counts->of[sources[i]];
    return loads;
}

/* The models are those that perf_ibs_cache_hit_st_valid rejects, in the kernel's IBS driver. */
bool cpu_reports_hitm(const char *cpu_id)
{
    const char *model_text = cpu_id ? text_after(cpu_id, "AuthenticAMD,25,") : NULL;
    if (!model_text)
        return true;
    unsigned long model = strtoul(model_text, NULL, 10);
    bool is_zen_3 = model <= 0x0f || (model >= 0x20 && model <= 0x5f);
    return !is_zen_3;
}
