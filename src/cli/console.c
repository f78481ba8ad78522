#include "cli/console.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/workers.h"
#include "cli/command.h"
#include "kernel/tasks/inheritance.h"
#include "view/output/health_view.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_capable_terminal(int descriptor)
{
    return isatty(descriptor) && !text_equal(getenv("TERM") ?: "dumb", "dumb");
}

bool console_wants_colour(void)
{
    return !*(getenv("NO_COLOR") ?: "");
}

static struct sink sink_on(int descriptor)
{
    struct winsize size = {0};
    ioctl(descriptor, TIOCGWINSZ, &size);
    return (struct sink){.descriptor = descriptor,
                         .colour = is_capable_terminal(descriptor) && console_wants_colour(),
                         .columns = size.ws_col,
                         .rows = size.ws_row};
}

bool console_is_interactive(void)
{
    return is_capable_terminal(STDOUT_FILENO) && isatty(STDIN_FILENO);
}

static void start_pager(struct console *console)
{
    const char *pager = getenv("PAGER") ?: "command -v less >/dev/null && exec less || exec cat";
    int ends[2];
    if (!*pager || pipe2(ends, O_CLOEXEC) != 0)
        return;
    /*
     * Tell less to quit if the text fits on one screen (F), to pass colours (R), and not to clear the screen
     * (X).
     */
    setenv("LESS", "FRX", false);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, inherited_signal_mask());
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    if (posix_spawn(&console->pager, "/bin/sh", &actions, &attributes,
                    (char *[]){"sh", "-c", (char *)pager, NULL}, environ) == 0) {
        console->sink.descriptor = ends[1];
    } else {
        console->pager = 0;
        close(ends[1]);
    }
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
}

void console_open(struct console *console, enum paging paging)
{
    *console = (struct console){.sink = sink_on(STDOUT_FILENO)};
    if (isatty(STDOUT_FILENO))
        progress_end();
    if (paging == WITH_PAGER && is_capable_terminal(STDOUT_FILENO))
        start_pager(console);
    /*
     * A larger pipe means fewer context switches between us and the reader. 1 MiB is the most that an
     * ordinary user may ask for by default.
     */
    fcntl(console->sink.descriptor, F_SETPIPE_SZ, 1 << 20);
}

void console_open_descriptor(struct console *console, int descriptor)
{
    *console = (struct console){.sink = sink_on(descriptor)};
}

static bool open_file(struct console *console, const char *path, enum destination_kind kind,
                      struct error *error)
{
    if (!path || text_equal(path, "-")) {
        console_open(console, NO_PAGER);
        return true;
    }
    *console = (struct console){0};
    bool opened = destination_open(&console->file, path, kind, error);
    console->sink.descriptor = console->file.descriptor;
    if (!opened)
        destination_close(&console->file);
    return opened;
}

bool console_open_file(struct console *console, const char *path, struct error *error)
{
    return open_file(console, path, DESTINATION_RESULT, error);
}

bool console_append_to_file(struct console *console, const char *path, struct error *error)
{
    return open_file(console, path, DESTINATION_APPENDED, error);
}

int console_close(struct console *console, int status, struct error *error)
{
    progress_end();
    sink_flush(&console->sink);
    output_free(&console->sink.out);
    if (console->pager) {
        close(console->sink.descriptor);
        TEMP_FAILURE_RETRY(waitpid(console->pager, NULL, 0));
    }
    int cause = console->sink.failure;
    bool failed = cause && cause != EPIPE;
    if (failed)
        error_set(error, "cannot write %s: %s", console->file.path ?: "the output", strerror(cause));
    else if (!*error->message)
        failed = !destination_publish(&console->file, error);
    destination_close(&console->file);
    return failed ? EXIT_FAILED : status;
}

static void print_to_stderr(struct sink *sink)
{
    progress_end();
    sink_flush(sink);
    output_free(&sink->out);
}

void console_remark(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct sink sink = sink_on(STDERR_FILENO);
    sink_paragraph(&sink, "", text);
    print_to_stderr(&sink);
}

void console_remark_all(const text_list *remarks)
{
    vector_each(remark, remarks)
        console_remark("%s", *remark);
}

void console_print_error(const struct error *error)
{
    console_remark("perfglass: %s", error->message);
    if (*error->remedy)
        console_remark("%s", error->remedy);
}

void console_print_health(const struct health *health)
{
    struct sink sink = sink_on(STDERR_FILENO);
    health_print(health, &sink, "");
    print_to_stderr(&sink);
}

/* There is one terminal, and so one progress line. */
static struct {
    const char *activity;
    pthread_t thread;
    sem_t ended;
} progress;

static void *show_progress(void *unused)
{
    bool shown = false;
    for (uint64_t wait = SECOND;; wait = SECOND / 5, shown = true) {
        struct timespec until = timespec_of(clock_read(CLOCK_REALTIME) + wait);
        if (sem_timedwait(&progress.ended, &until) == 0)
            break;
        dprintf(STDERR_FILENO, "\r%s... %.0f%%\033[K", progress.activity, 100 * progress_fraction());
    }
    if (shown)
        dprintf(STDERR_FILENO, "\r\033[K");
    return NULL;
}

void progress_begin(const char *activity)
{
    progress_end();
    if (!is_capable_terminal(STDERR_FILENO))
        return;
    progress_set(0, 1);
    sem_init(&progress.ended, false, 0);
    progress.activity = activity;
    if (!thread_start(&progress.thread, show_progress, NULL))
        progress.activity = NULL;
}

void progress_end(void)
{
    if (!progress.activity)
        return;
    sem_post(&progress.ended);
    pthread_join(progress.thread, NULL);
    progress.activity = NULL;
}
