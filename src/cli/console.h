/*
 * Standard output and standard error as the user sees them: the pager, colours, the progress line, warnings
 * and errors.
 */
#pragma once

#include "base/destination.h"
#include "cli/command.h"
#include "model/health/health.h"
#include "view/output/sink.h"

enum paging { NO_PAGER, WITH_PAGER };

struct console {
    struct sink sink;
    struct destination file; /* Used only if the output goes to a file. */
    pid_t pager;             /* 0 if there is no pager. */
};

/* Writes to standard output. The pager is started only on a terminal. */
void console_open(struct console *console, enum paging paging);
/*
 * Writes to a file, which gets its name only when console_close finds that it was written completely. A path
 * of NULL or "-" means standard output.
 */
bool console_open_file(struct console *console, const char *path, struct error *error);
/* As console_open_file, but appends to the file. Flushed text appears in the file immediately. */
bool console_append_to_file(struct console *console, const char *path, struct error *error);
/* Writes to a descriptor that was inherited, and leaves it open. */
void console_open_descriptor(struct console *console, int descriptor);
/*
 * Flushes the output. Returns `status`, or EXIT_FAILED if writing failed. A pipe that its reader has closed
 * does not count as a failure.
 */
int console_close(struct console *console, int status, struct error *error);

/* Whether standard input and output are a terminal that can show a full-screen view. */
bool console_is_interactive(void);
bool console_wants_colour(void);
/* Prints a line on standard error. Control characters are escaped, so the text may be untrusted. */
void console_remark(const char *format, ...) PRINTF_LIKE(1);
void console_remark_all(const text_list *remarks);
void console_print_error(const struct error *error);
void console_print_health(const struct health *health);

/* If the work takes more than a second, shows `activity` and a percentage on the terminal. */
void progress_begin(const char *activity);
void progress_end(void);

static inline int status_of_health(const struct health *health)
{
    return health->complete ? EXIT_DONE : EXIT_INCOMPLETE;
}
