#include "kernel/ftrace/tracer.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/ftrace/tracer_guardian.h"
#include "kernel/ftrace/tracer_journal.h"
#include "kernel/ftrace/tracing.h"

#include <errno.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <tracefs.h>
#include <unistd.h>

#define INSTANCE_NAME "perfglass"
#define INSTANCE_PATH "instances/" INSTANCE_NAME

struct tracer {
    const char *name, *directory;
    struct tracefs_instance *instance; /* It is NULL if the tracer runs at the top level. */
    int tracefs; /* The top directory, which is locked with flock while the claim lasts. */
    /*
     * The directory of instances, which this process and its guardian keep locked until the settings are
     * restored. After kill -9, the next claim waits for this lock.
     */
    int restore_lock;
    pid_t guardian;
    struct tracer_journal journal;
    int_vector opened; /* The descriptors that tracer_open has returned. */
    pid_t owner;       /* A forked child must not restore the settings when it exits. */
    bool cleaned_up;
};

/* Tracers of one family share settings, whichever instance they run in. */
static const struct tracer_kind {
    const char *name, *option, *family;
} kinds[] = {
    {.name = "function", .option = "CONFIG_FUNCTION_TRACER", .family = NULL},
    {.name = "function_graph", .option = "CONFIG_FUNCTION_GRAPH_TRACER", .family = "function_graph"},
    {.name = "hwlat", .option = "CONFIG_HWLAT_TRACER", .family = "hwlat"},
    {.name = "osnoise", .option = "CONFIG_OSNOISE_TRACER", .family = "osnoise"},
    {.name = "timerlat", .option = "CONFIG_TIMERLAT_TRACER", .family = "osnoise"},
};

/* The current claim. It is global because exit and signal handlers take no argument. */
static struct tracer *claimed;

static struct tracer_kind kind_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_equal(kinds[i].name, name))
            return kinds[i];
    return (struct tracer_kind){.name = name, .option = "its CONFIG option", .family = name};
}

/*
 * The buffers are closed first, as the kernel neither changes a tracer nor removes an instance while one is
 * open.
 */
static void restore(const struct tracer *tracer)
{
    vector_each(descriptor, &tracer->opened)
        close(*descriptor);
    unlinkat(tracer->tracefs, INSTANCE_PATH, AT_REMOVEDIR);
    journal_undo(&tracer->journal);
}

/* Runs in the guardian, which reads from the journal what was changed after it was forked. */
static void restore_after_kill(int tracefs)
{
    struct tracer killed = {.tracefs = tracefs};
    journal_open(&killed.journal, tracefs, &(struct error){0});
    restore(&killed);
    journal_close(&killed.journal);
}

static int open_restore_lock(const char *directory)
{
    AUTO_FREE char *path = text_format("%s/instances", directory);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool has_leftovers(void)
{
    return journal_file_has_entries() || tracefs_instance_exists(INSTANCE_NAME);
}

bool tracer_was_left_behind(const char *directory)
{
    AUTO_CLOSE int lock = open_restore_lock(directory);
    return flock(lock, LOCK_SH | LOCK_NB) == 0 && has_leftovers();
}

static void restore_at_exit(void)
{
    if (claimed && claimed->owner == getpid()) {
        restore(claimed);
        journal_remove_if_empty(&claimed->journal);
        guardian_stop(claimed->guardian);
    }
    claimed = NULL;
}

static void restore_and_die(int number)
{
    restore_at_exit();
    raise(number);
}

static void restore_on_every_exit(struct tracer *tracer)
{
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM,
                                SIGXCPU, SIGXFSZ, SIGPROF, SIGIO,   SIGPWR,  SIGSYS,  SIGVTALRM};
    struct sigaction present, ours = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND};
    sigfillset(&ours.sa_mask);
    tracer->owner = getpid();
    tracer->guardian = guardian_start(tracer->tracefs, tracer->restore_lock, restore_after_kill);
    claimed = tracer;
    atexit(restore_at_exit);
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (sigaction(fatal[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(fatal[i], &ours, NULL);
}

static bool offers(const struct tracer *tracer, const char *place)
{
    AUTO_FREE char *available = file_text("%s/%s/available_tracers", tracer->directory, place);
    return text_has_word(available, tracer->name);
}

static bool check_offered(const struct tracer *tracer, struct error *error)
{
    struct utsname system;
    if (offers(tracer, "."))
        return true;
    uname(&system);
    error_set(error, "this kernel (%s) has no %s tracer: it was built without %s", system.release,
              tracer->name, kind_of(tracer->name).option);
    return REMEDY(error, "Boot a kernel with %s=y.", kind_of(tracer->name).option);
}

static bool refuse_busy(const struct tracer *tracer, const char *place, const char *running,
                        struct error *error)
{
    error_set(error, "the tracer is in use: %s/%scurrent_tracer is %s", tracer->directory, place, running);
    return REMEDY(error,
                  "Wait until the other tracing has ended, or end it with: echo nop > %s/%scurrent_tracer",
                  tracer->directory, place);
}

/* Fails if another instance runs a tracer of this family, or with "*" of any. */
static bool check_others(const struct tracer *tracer, const char *family, struct error *error)
{
    CLEANUP(text_list_free) text_list instances = {0};
    vector_push(&instances, text_copy(""));
    directory_list(&instances, "%s/instances", tracer->directory);
    vector_each(instance, &instances) {
        AUTO_FREE char *place = **instance ? text_format("instances/%s/", *instance) : text_copy("");
        AUTO_FREE char *running = file_text("%s/%scurrent_tracer", tracer->directory, place);
        const char *theirs = running && !text_equal(running, "nop") ? kind_of(running).family : NULL;
        if (family && theirs && !text_equal(*instance, tracer->instance ? INSTANCE_NAME : "") &&
            (text_equal(family, "*") || text_equal(family, theirs)))
            return refuse_busy(tracer, place, running, error);
    }
    return true;
}

static bool check_top_level(const struct tracer *tracer, struct error *error)
{
    AUTO_FREE char *running = file_text("%s/current_tracer", tracer->directory);
    AUTO_FREE char *events = file_text("%s/set_event", tracer->directory);
    if (running && !text_equal(running, "nop"))
        return refuse_busy(tracer, "", running, error);
    if (!events || !*events)
        return true;
    error_set(error,
              "the trace buffer is in use: %s/set_event holds %.*s, and this kernel runs %s only there",
              tracer->directory, (int)strcspn(events, "\n"), events, tracer->name);
    return REMEDY(error, "Wait until the other tracing has ended, or end it with: echo > %s/set_event",
                  tracer->directory);
}

static bool lock_and_clean_up(struct tracer *tracer, struct error *error)
{
    tracer->tracefs = open(tracer->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(tracer->tracefs, LOCK_EX | LOCK_NB) != 0) {
        error_set(error, "the tracer is in use by another perfglass");
        return REMEDY(error, "Wait until the other perfglass has ended.");
    }
    tracer->restore_lock = open_restore_lock(tracer->directory);
    TEMP_FAILURE_RETRY(flock(tracer->restore_lock, LOCK_EX));
    if (!journal_open(&tracer->journal, tracer->tracefs, error))
        return false;
    /* Since the killed run, somebody may have started a tracer of their own on these settings. */
    AUTO_FREE char *running = file_text("%s/current_tracer", tracer->directory);
    AUTO_FREE char *ours = running ? text_format("current_tracer=%s", running) : NULL;
    if (tracer->journal.entries.count && running && !text_equal(running, "nop") &&
        !journal_has(&tracer->journal, ours))
        return refuse_busy(tracer, "", running, error);
    tracer->cleaned_up = has_leftovers();
    restore(tracer);
    journal_forget(&tracer->journal);
    restore_on_every_exit(tracer);
    return true;
}

static bool choose_place(struct tracer *tracer, struct error *error)
{
    tracer->instance = tracefs_instance_create(INSTANCE_NAME);
    if (tracer->instance && !offers(tracer, INSTANCE_PATH)) {
        tracefs_instance_destroy(tracer->instance);
        tracefs_instance_free(tracer->instance);
        tracer->instance = NULL;
    }
    return (tracer->instance || check_top_level(tracer, error)) &&
           check_others(tracer, kind_of(tracer->name).family, error);
}

struct tracer *tracer_claim(const char *name, struct error *error)
{
    struct tracer *tracer = NEW(struct tracer);
    *tracer = (struct tracer){.name = name,
                              .directory = tracing_directory(error),
                              .tracefs = -1,
                              .restore_lock = -1,
                              .journal.descriptor = -1};
    if (!tracer->directory || !check_offered(tracer, error) || !lock_and_clean_up(tracer, error) ||
        !choose_place(tracer, error) || !tracer_set(tracer, "tracing_on", "0", error))
        tracer_release(&tracer);
    return tracer;
}

bool tracer_cleaned_up(const struct tracer *tracer)
{
    return tracer->cleaned_up;
}

static bool is_private_file(const struct tracer *tracer, const char *file)
{
    return tracer->instance && tracefs_file_exists(tracer->instance, file);
}

/* Returns the file's path relative to the top of tracefs. The caller frees it. */
static char *path_of(const struct tracer *tracer, const char *file)
{
    return text_format("%s%s", is_private_file(tracer, file) ? INSTANCE_PATH "/" : "", file);
}

char *tracer_read(struct tracer *tracer, const char *file)
{
    AUTO_FREE char *path = path_of(tracer, file);
    return file_text("%s/%s", tracer->directory, path);
}

static bool save_setting(struct tracer *tracer, const char *file, struct error *error);

static bool save_buffer_sizes(struct tracer *tracer, struct error *error)
{
    CLEANUP(text_list_free) text_list cpus = {0};
    directory_list(&cpus, "%s/per_cpu", tracer->directory);
    vector_each(cpu, &cpus) {
        AUTO_FREE char *file = text_format("per_cpu/%s/buffer_size_kb", *cpu);
        if (!save_setting(tracer, file, error))
            return false;
    }
    return true;
}

static bool save_setting(struct tracer *tracer, const char *file, struct error *error)
{
    /* Each instance has files for function_graph's options, but they all hold one value. */
    bool only_seems_private =
        text_after(file, "options/funcgraph-") || text_equal(file, "options/sleep-time");
    if (is_private_file(tracer, file) && !only_seems_private)
        return true;
    AUTO_FREE char *shown = file_text("%s/%s", tracer->directory, file);
    if (!shown)
        return FAIL(error, "cannot read %s/%s: %m", tracer->directory, file);
    /* The kernel shows "X" if the CPUs have buffers of different sizes. */
    bool sizes_differ = text_equal(file, "buffer_size_kb") && text_equal(shown, "X");
    return sizes_differ ? save_buffer_sizes(tracer, error)
                        : journal_add(&tracer->journal, file, shown, error);
}

static bool has_value(struct tracer *tracer, const char *file, const char *value)
{
    AUTO_FREE char *shown = tracer_read(tracer, file);
    AUTO_FREE char *present = shown ? setting_from_shown(file, shown) : NULL;
    return present && text_equal(present, value);
}

bool tracer_set(struct tracer *tracer, const char *file, const char *value, struct error *error)
{
    AUTO_FREE char *path = path_of(tracer, file);
    if (has_value(tracer, file, value))
        return true;
    if ((text_equal(file, "tracing_thresh") && !check_others(tracer, "*", error)) ||
        !save_setting(tracer, file, error))
        return false;
    if (setting_write(tracer->tracefs, path, value))
        return true;
    int cause = errno;
    error_set(error, "cannot set %s/%s to %.*s: %m", tracer->directory, path, (int)strcspn(value, "\n"),
              value);
    if (cause == EBUSY)
        error_set_remedy(error, "The tracer is in use: some program has its trace_pipe open.");
    errno = cause;
    return false;
}

bool tracer_set_number(struct tracer *tracer, const char *file, uint64_t value, struct error *error)
{
    AUTO_FREE char *text = text_format("%llu", (unsigned long long)value);
    return tracer_set(tracer, file, text, error);
}

bool tracer_set_cpus(struct tracer *tracer, const int *cpus, size_t count, struct error *error)
{
    AUTO_VECTOR u32_vector words = {0};
    AUTO_OUTPUT struct output mask = {0};
    for (size_t i = 0; i < count; i++) {
        vector_extend(&words, (size_t)cpus[i] / 32 + 1);
        words.items[cpus[i] / 32] |= 1U << cpus[i] % 32;
    }
    for (size_t i = words.count; i--;)
        output_format(&mask, mask.size ? ",%08x" : "%x", words.items[i]);
    return tracer_set(tracer, "tracing_cpumask", output_string(&mask), error);
}

bool tracer_enable_event(struct tracer *tracer, const char *tracepoint, struct error *error)
{
    if (!journal_has(&tracer->journal, "set_event") && !save_setting(tracer, "set_event", error))
        return false;
    return tracefs_instance_file_append(tracer->instance, "set_event", tracepoint) > 0 ||
           FAIL(error, "cannot enable the tracepoint %s: %m", tracepoint);
}

bool tracer_start(struct tracer *tracer, struct error *error)
{
    /* This entry is not a real file. It records which tracer this run started, in case the run is killed. */
    AUTO_FREE char *ours = text_format("current_tracer=%s", tracer->name);
    return (tracer->instance || journal_add(&tracer->journal, ours, "", error)) &&
           tracer_set(tracer, "current_tracer", tracer->name, error) &&
           tracer_set(tracer, "tracing_on", "1", error);
}

void tracer_stop(struct tracer *tracer)
{
    tracefs_trace_off(tracer->instance);
}

int tracer_open(struct tracer *tracer, const char *file)
{
    int descriptor = tracefs_instance_file_open(tracer->instance, file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor >= 0)
        vector_push(&tracer->opened, descriptor);
    return descriptor;
}

void tracer_release(struct tracer **address)
{
    struct tracer *tracer = *address;
    if (!tracer)
        return;
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    if (claimed == tracer)
        restore_at_exit();
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    journal_close(&tracer->journal);
    descriptor_close(&tracer->restore_lock);
    descriptor_close(&tracer->tracefs);
    tracefs_instance_free(tracer->instance);
    vector_free(&tracer->opened);
    free(tracer);
    *address = NULL;
}
