/* Standard output and error as the user sees them: pager, colour, progress, errors. */
#pragma once

#include "base/destination.h"
#include "cli/command.h"
#include "model/health/health.h"
#include "view/output/sink.h"

enum paging { NO_PAGER, WITH_PAGER };

struct console {
    struct sink sink;
    struct destination file; /* if the output goes to one */
    pid_t pager;
};

void console_open(struct console *console, enum paging paging);
/* To a file, which appears only if console_close finds it written whole; NULL or "-" is standard output. */
bool console_open_file(struct console *console, const char *path, struct error *error);
/* Returns `status`, or that of a failure to write. A reader that has gone away is no failure. */
int console_close(struct console *console, int status, struct error *error);

/* Whether both ends are a terminal that can show a full-screen view. */
bool console_is_interactive(void);
bool console_wants_colour(void);
/* A line on standard error. The text may be untrusted. */
void console_remark(const char *format, ...) PRINTF_LIKE(1);
void console_remark_all(const text_list *remarks);
void console_print_error(const struct error *error);
void console_print_health(const struct health *health);

/* Shows `activity` with a percentage on a terminal, once it has taken a second. */
void progress_begin(const char *activity);
void progress_end(void);

static inline int status_of_health(const struct health *health)
{
    return health->complete ? EXIT_DONE : EXIT_INCOMPLETE;
}
