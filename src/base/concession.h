/*
 * A concession is an attribute that had to be given up before the kernel would open an event. Each event has
 * a set of them, which the health notes explain to the user. Recordings store the values, so they must never
 * change.
 */
#pragma once

enum concession {
    GAVE_UP_KERNEL_SAMPLES = 1 << 0,
    GAVE_UP_KERNEL_CALL_CHAINS = 1 << 1,
    GAVE_UP_PHYSICAL_ADDRESSES = 1 << 2,
    GAVE_UP_PRECISION = 1 << 3, /* entirely; with :P, settling for a lower level is no concession */
    GAVE_UP_INHERIT = 1 << 4,
    GAVE_UP_GROUP_READ = 1 << 5, /* :S, in order to keep inherit */
    GAVE_UP_LOST_COUNTS = 1 << 6,
    GAVE_UP_BUILD_IDS = 1 << 7,
    GAVE_UP_KERNEL_SYMBOL_RECORDS = 1 << 8,
    GAVE_UP_GUESTS = 1 << 9,
    GAVE_UP_CYCLES = 1 << 10, /* cpu-clock was opened instead */
    LAST_CONCESSION = GAVE_UP_CYCLES,
};

/* What one concession means for the user, in whole sentences; NULL if it changes nothing for them. */
const char *concession_sentence(enum concession concession);
