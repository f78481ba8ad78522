/*
 * Each thread of a recording from its start to its end, with its parent, its command line and the CPU time
 * that the kernel reported for it. A tid that is used again gets another lifetime.
 */
#pragma once

#include "model/recording.h"

enum { NO_LIFETIME = UINT32_MAX };

/* The program that a process runs from `time` on. */
struct execution {
    uint64_t time;
    struct bytes arguments; /* Each ends in a zero byte. Empty if they were not recorded. */
    bool is_inherited;      /* The process got them by forking. */
};

struct lifetime {
    /* The thread's start and end if they were recorded, and otherwise those of the recording. */
    uint64_t start, end;
    uint64_t last_seen; /* The time of its last task record. */
    int32_t pid, tid;
    const char *name; /* The last one, or NULL. */
    uint64_t cpu_time;
    bool has_start, has_end, has_cpu_time;
    /* These three are indices into the list, and never those of later lifetimes. */
    uint32_t leader;   /* The process's main thread. A main thread is its own leader. */
    uint32_t parent;   /* For a leader, the leader of the process that forked it; or NO_LIFETIME. */
    uint32_t previous; /* The last owner of its tid, or NO_LIFETIME. */
    VECTOR(struct execution) executions; /* Only a leader has them. */
};

struct lifetimes {
    VECTOR(struct lifetime) list; /* In the order of their starts. */
    struct map newest;            /* Maps a tid to its last lifetime's index plus one. */
    uint64_t first, last;         /* The time that the recording covers. */
    struct arena texts;
};

void lifetimes_read(struct lifetimes *lifetimes, const struct recording *recording);
void lifetimes_free(struct lifetimes *lifetimes);

/* The index of the last thread that got this tid by `time`, or else of the first; or NO_LIFETIME. */
uint32_t lifetimes_find(const struct lifetimes *lifetimes, int32_t tid, uint64_t time);
/* Like lifetimes_find, but adds a lifetime without start or end for a thread that no task record names. */
uint32_t lifetimes_need(struct lifetimes *lifetimes, int32_t pid, int32_t tid, uint64_t time);
/* What the thread's process ran at `time`. It is empty if that is not known. */
struct execution lifetimes_execution(const struct lifetimes *lifetimes, const struct lifetime *thread,
                                     uint64_t time);
/* Renames the machine's threads after their process's command line, where the recording has that. */
void recording_name_by_command_lines(const struct recording *recording);
