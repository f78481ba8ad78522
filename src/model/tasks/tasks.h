/*
 * The history of threads, processes and their address spaces. One thread applies changes in time order.
 * Between changes, any thread may ask about any time. A zeroed struct is empty.
 */
#pragma once

#include "base/intern.h"
#include "base/output.h"
#include "model/tasks/timeline.h"

/* The address space of one process image, which lasts from a fork or exec to the next exec. */
struct space {
    struct timeline timeline;
    /* Inherited mappings are looked up in the parent, as they were at the time `born`. */
    struct space *parent;
    uint64_t born;
    uint32_t references;
    uint32_t generations; /* the length of the chain of parents */
    size_t layers_when_pruned;
    uint64_t program_start, program_end; /* the first code that was mapped from a file, which exec maps */
    void *anonymous;                     /* the owner of its anonymous mappings, once it has one */
};

struct tasks {
    struct map threads, processes;
    struct map living_threads; /* how many each process has, by pid */
    struct strings names;
    size_t names_when_pruned;
    size_t exited; /* threads that have exited and are still remembered */
};

/* A thread as it was at some time. The same holds from `from` to `until`, inclusive. */
struct task {
    int32_t pid, tid;
    const char *name;          /* NULL if no record named it */
    const struct space *space; /* NULL if nothing is known of the process */
    uint64_t from, until;
};

void tasks_fork(struct tasks *tasks, uint64_t time, int32_t pid, int32_t tid, int32_t parent_pid,
                int32_t parent_tid, bool inherit_mappings);
void tasks_exec(struct tasks *tasks, uint64_t time, int32_t pid);
void tasks_rename(struct tasks *tasks, uint64_t time, int32_t pid, int32_t tid, const char *name);
/* Returns whether that was the last thread of its process. */
bool tasks_exit(struct tasks *tasks, uint64_t time, int32_t pid, int32_t tid);
/* The process's newest address space, for adding mappings to. */
struct space *tasks_newest_space(struct tasks *tasks, int32_t pid);

/* Returns the thread's name and address space at `time`. */
struct task tasks_find(const struct tasks *tasks, int32_t pid, int32_t tid, uint64_t time);
struct span space_find(const struct space *space, uint64_t address, uint64_t time);

struct task_id {
    int32_t pid, tid;
};
typedef VECTOR(struct task_id) task_list;
/* Appends the threads that have not exited. */
void tasks_list_living(const struct tasks *tasks, task_list *living);
/* Calls `visit` for the owner of every mapping that is remembered. */
void tasks_visit_owners(const struct tasks *tasks, void (*visit)(void *owner));
/* If it appends a name to `name`, that replaces the thread's name from `time` until its next renaming. */
typedef void name_chooser(void *context, int32_t tid, uint64_t time, struct output *name);
/* Calls `choose` for each name that each thread has had. */
void tasks_replace_names(struct tasks *tasks, name_chooser *choose, void *context);
/* Drops the history that is not needed to answer for `time` or later. This invalidates pointers to names. */
void tasks_forget_before(struct tasks *tasks, uint64_t time);
void tasks_free(struct tasks *tasks);
