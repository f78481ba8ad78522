/*
 * What a tracer has changed in tracefs, noted in a file before each change so that it outlasts kill -9. The
 * file is in /run, which like the settings themselves does not outlast a boot.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct journal_entry {
    char *file, *value; /* the file is relative to the top of tracefs */
};

struct tracer_journal {
    int tracefs, descriptor;
    VECTOR(struct journal_entry) entries;
};

/* Opens the journal, with the entries of a killed run if there was one. */
bool journal_open(struct tracer_journal *journal, int tracefs, struct error *error);
/* Notes the present value of a setting, as it was read. */
bool journal_add(struct tracer_journal *journal, const char *file, const char *shown, struct error *error);
bool journal_has(const struct tracer_journal *journal, const char *file);
/* Puts the settings back, last first, and empties the file. Safe in a signal handler. */
void journal_undo(const struct tracer_journal *journal);
void journal_forget(struct tracer_journal *journal);
/* Safe in a signal handler. */
void journal_remove_if_empty(const struct tracer_journal *journal);
void journal_close(struct tracer_journal *journal);

/* What a file of tracefs shows, in the form that it takes back; to be freed. */
char *setting_from_shown(const char *file, const char *shown);
/* Writes a setting line by line, after emptying it. Safe in a signal handler. */
bool setting_write(int tracefs, const char *file, const char *value);
