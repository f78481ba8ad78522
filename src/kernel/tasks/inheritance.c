#include "kernel/tasks/inheritance.h"

#include "base/text.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* The limits that perfglass changes for itself. */
static const int changed_limits[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK, RLIMIT_RTTIME};

static struct {
    struct rlimit limits[COUNT_OF(changed_limits)];
    sigset_t blocked, ignored;
    char **environment;
    char *own_variable; /* the entry of `environment` that perfglass has set, or NULL */
} inherited;

/* A placeholder is opened for the wrong direction, so that using it fails as on a closed descriptor. */
static void fill_standard_descriptors(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", (descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

static char **copy_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    /* There is room for the one variable that inheritance_set_variable may add. */
    return memcpy(memory_new(count + 2, sizeof *environ), environ, count * sizeof *environ);
}

void inheritance_save(void)
{
    fill_standard_descriptors();
    for (size_t i = 0; i < COUNT_OF(changed_limits); i++)
        getrlimit(changed_limits[i], &inherited.limits[i]);
    pthread_sigmask(SIG_BLOCK, NULL, &inherited.blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inherited.ignored, number);
    }
    free(inherited.environment); /* The fuzz targets call main many times. */
    inherited.environment = copy_environment();
}

void inheritance_set_variable(const char *name, const char *value)
{
    AUTO_FREE char *earlier = inherited.own_variable;
    inherited.own_variable = text_format("%s=%s", name, value);
    char **entry = inherited.environment;
    while (*entry && *entry != earlier && strncmp(*entry, inherited.own_variable, strlen(name) + 1) != 0)
        entry++;
    *entry = inherited.own_variable;
}

void inheritance_restore(void)
{
    for (size_t i = 0; i < COUNT_OF(changed_limits); i++)
        setrlimit(changed_limits[i], &inherited.limits[i]);
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&inherited.ignored, number) ? SIG_IGN : SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &inherited.blocked, NULL);
    environ = inherited.environment;
}

const sigset_t *inherited_signal_mask(void)
{
    return &inherited.blocked;
}
