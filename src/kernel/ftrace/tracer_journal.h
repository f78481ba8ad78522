/*
 * Saves the old value of each tracefs setting in a file before it is changed, so that it can be restored even
 * after kill -9. The file is in /run, so it disappears at a reboot, as the settings do.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct journal_entry {
    char *file;  /* Its path relative to the top of tracefs. */
    char *value; /* The text that restores it. */
};

struct tracer_journal {
    int tracefs;    /* The top directory of tracefs, which the caller owns. */
    int descriptor; /* The journal file. */
    VECTOR(struct journal_entry) entries;
};

/* Opens the journal, with the entries of a killed run if there was one. */
bool journal_open(struct tracer_journal *journal, int tracefs, struct error *error);
/* Saves a setting's present value. `shown` is the text that was read from its file. */
bool journal_add(struct tracer_journal *journal, const char *file, const char *shown, struct error *error);
bool journal_has(const struct tracer_journal *journal, const char *file);
/* Whether a journal file with entries exists. It need not be open. */
bool journal_file_has_entries(void);
/* Restores the settings in reverse order, and empties the file. It is safe in a signal handler. */
void journal_undo(const struct tracer_journal *journal);
/* Drops the entries from memory. */
void journal_forget(struct tracer_journal *journal);
/* Deletes the journal file if it has no entries. It is safe in a signal handler. */
void journal_remove_if_empty(const struct tracer_journal *journal);
void journal_close(struct tracer_journal *journal);

/* Converts the text that a tracefs file shows to the text that must be written to it. The caller frees it. */
char *setting_from_shown(const char *file, const char *shown);
/* Empties a tracefs file, and writes the value line by line. It is safe in a signal handler. */
bool setting_write(int tracefs, const char *file, const char *value);
