/*
 * Reads the kernel's totals for a session's target, and gives the account of any period of the session. Two
 * sources are combined: the events' own clocks, which are exact for the time in which a task has events, and
 * the scheduler's accounting, which also covers the time in which it has none.
 */
#pragma once

#include "kernel/tasks/cpu_time.h"
#include "live/account/unsampled_tasks.h"
#include "live/session/event_set.h"
#include "model/tasks/tasks.h"

/* The totals since the session began, without the time in which it was paused. */
struct meter_reading {
    uint64_t time;     /* When it was taken, on the events' clock. */
    u64_vector totals; /* They are indexed by `enum total` of time_meter.c. */
};

struct time_meter {
    /* Set by the session, which owns them. */
    const struct sampling_options *options;
    const struct target *target;
    const struct event_set *events;
    const struct tasks *tasks;

    struct unsampled_tasks unsampled;
    uint64_t threads_started;
    /*
     * The highest total of user and kernel ticks that was read for the target's processes. A later reading
     * can be lower, if a parent outside the target has reaped one of them.
     */
    struct cpu_time fullest_ticks;
    uint64_t next_tick_poll; /* When those ticks are read next. */
    uint64_t last_poll;      /* When time_meter_poll last read the processes without events. */
    /* The oldest comes first, and its totals are 0. Old readings are thinned out. */
    VECTOR(struct meter_reading) readings;
    /* The kernel's figures when the meter began, plus their growth during pauses. */
    u64_vector ignored;
    u64_vector at_pause;    /* The figures when the meter was paused. It is empty while it runs. */
    bool includes_children; /* The scheduler's figure includes the descendants of the target. */
};

/* The meter begins paused. */
void time_meter_begin(struct time_meter *meter);
/* Call it just after enabling the events, and just before disabling them. */
void time_meter_run(struct time_meter *meter, bool runs);
/* Takes each side-band record, in order. */
void time_meter_follow(struct time_meter *meter, const struct side_band *record);
/*
 * Reads the CPU time of the processes that have no events. Call it often, because that time cannot be read
 * once they are gone.
 */
void time_meter_poll(struct time_meter *meter);
/* Adds a reading, and returns its time. */
uint64_t time_meter_read(struct time_meter *meter);
/* The time of the first reading at or after `time`, or that of the last. */
uint64_t time_meter_next_reading(const struct time_meter *meter, uint64_t time);
/*
 * The account from `since` up to the last reading. Between two readings, the totals at `since` are
 * interpolated, and the account states the possible error.
 */
struct account time_meter_account(const struct time_meter *meter, uint64_t since);
/* Adds the processes that have outlived the command to an account. */
void time_meter_count_survivors(const struct time_meter *meter, struct account *account);
void time_meter_free(struct time_meter *meter);
