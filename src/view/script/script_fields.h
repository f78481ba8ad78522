/* The fields that `script -F` chooses among, and the parsing of that option. */
#pragma once

#include "base/error.h"
#include "model/tasks/machine.h"

enum script_field {
    FIELD_COMM = 1 << 0,
    FIELD_PID = 1 << 1,
    FIELD_TID = 1 << 2,
    FIELD_CPU = 1 << 3,
    FIELD_MISC = 1 << 4,
    FIELD_TIME = 1 << 5,
    FIELD_PERIOD = 1 << 6,
    FIELD_EVENT = 1 << 7,
    FIELD_TRACE = 1 << 8,
    FIELD_ADDR = 1 << 9,
    FIELD_DATA_SRC = 1 << 10,
    FIELD_WEIGHT = 1 << 11,
    FIELD_IP = 1 << 12,
    FIELD_SYM = 1 << 13,
    FIELD_SYMOFF = 1 << 14,
    FIELD_DSO = 1 << 15,
    FIELD_SRCLINE = 1 << 16,
    FIELD_IREGS = 1 << 17,
    FIELD_UREGS = 1 << 18,
    FIELD_BRSTACK = 1 << 19,
    FIELD_BRSTACKSYM = 1 << 20,
    FIELD_PHYS_ADDR = 1 << 21,
    FIELD_FLAGS = 1 << 22,
    FIELD_CALLINDENT = 1 << 23,
    FIELD_INSN = 1 << 24,
    FIELD_INSNLEN = 1 << 25,
    FIELD_DISASM = 1 << 26,
    FIELD_SYNTH = 1 << 27,
};

enum field_class { CLASS_HARDWARE, CLASS_SOFTWARE, CLASS_TRACEPOINT, CLASS_COUNT };

/* The user's choice for each class of event. All zeroes gives the default fields. */
struct field_choice {
    struct {
        bool replaced; /* The user listed the fields, so the defaults do not apply. */
        unsigned added, removed;
    } classes[CLASS_COUNT];
};

/* Takes one -F argument: "comm,ip", "+pid,-period" or "trace:comm,trace". */
bool field_choice_parse(struct field_choice *choice, const char *text, struct error *error);
/* Applies the choice for one class to its default fields. */
unsigned field_choice_apply(const struct field_choice *choice, enum field_class class, unsigned defaults);
/* The fields to print for an event, of those that its samples have. */
unsigned field_choice_for(const struct field_choice *choice, const struct perf_event_attr *attr);
/* Fails if the user asked for a field that no event has. */
bool field_choice_check(const struct field_choice *choice, const struct events *events, struct error *error);
