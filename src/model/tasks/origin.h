/* Where and when a recording was made, as far as that decides which local files may name its addresses. */
#pragma once

#include "base/workers.h"
#include "binary/file_search.h"
#include "format/features.h"
#include "model/tasks/local_system.h"

/*
 * How much of a recording its reader needs. NEED_COUNTS skips the mappings, and NEED_HEADER skips all records
 * if the header alone is enough.
 */
enum reading_need { NEED_SAMPLES, NEED_COUNTS, NEED_HEADER };

/* Where names may come from. */
struct naming_options {
    struct file_search search;
    const char *vmlinux, *kallsyms, *kcore;
    bool force;             /* trust JIT maps that another user owns */
    bool shows_interpreter; /* keep an interpreter's own frames in stacks that have interpreted ones */
    bool keeps_mangled;     /* show symbols as their files spell them */
    const struct local_system *system; /* never NULL */
    enum reading_need need;
};

struct origin {
    struct naming_options options;
    const struct features *features;
    bool live;         /* it is being recorded now, by us */
    bool has_clock_id; /* the events use `clock_id`, not the kernel's default */
    int clock_id;
    uint64_t first_time, last_time; /* the first and last times of the recording's file */
    uint64_t finished_at;           /* on the wall clock */
    uid_t owner;
    struct cursor carried_files; /* see carried_files.h */

    /* Set by the first call of origin_wall_time. */
    struct once calibrated;
    bool this_boot;
    int64_t wall_offset;
};

/* Whether the recording is known to come from another kernel release or architecture than this machine's. */
bool origin_is_other_kernel(const struct origin *origin);
bool origin_is_this_host(const struct origin *origin);
/* The wall-clock time of a record. False if the recording is not of this machine, or its clock is unknown. */
bool origin_wall_time(struct origin *origin, uint64_t time, uint64_t *wall_time);
/* The id that the recording's header lists for a path; none if it lists several. */
struct build_id origin_listed_build_id(const struct origin *origin, const char *path);
/* The build id of the running kernel. */
struct build_id running_kernel_build_id(const struct local_system *system);
/* This process's vDSO, or NULL. */
struct elf_image *running_vdso(void);
