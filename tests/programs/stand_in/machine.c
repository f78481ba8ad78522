/* Loads the machine's description, and interposes the calls that tell a program what machine it runs on. */
#include "stand_in.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#define ALL_PMUS "/sys/bus/event_source/devices"

struct machine machine;

static void confine_to_real_cpus(void)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = REAL_CPUS; cpu < CPU_SETSIZE; cpu++)
        CPU_CLR(cpu, &allowed);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

/* The description has a line for the machine, and one for each PMU. */
__attribute__((constructor)) static void load_machine(void)
{
    const char *directory = getenv("STAND_IN");
    if (!directory)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/description", directory);
    FILE *file = fopen(path, "re");
    int major, minor;
    if (!file || fscanf(file, "%d.%d %d", &major, &minor, &machine.cpu_count) != 3)
        abort();
    machine.kernel = LINUX(major, minor);
    for (struct pmu *pmu = machine.pmus; machine.pmu_count < MOST_PMUS; pmu++, machine.pmu_count++)
        if (fscanf(file, "%15s %u %d %d %d %lf %255s", pmu->driver, &pmu->type, &pmu->only_cpu,
                   &pmu->counters, &pmu->precision, &pmu->gigahertz, pmu->traits) != 7)
            break;
    fclose(file);
    machine.directory = directory;
    confine_to_real_cpus();
}

/* A file below /proc or /sys is replaced if the machine's directory has a regular file of the same path. */
static const char *redirect(const char *path, char replacement[PATH_MAX])
{
    if (!machine.directory || (strncmp(path, "/proc/", 6) != 0 && strncmp(path, "/sys/", 5) != 0))
        return path;
    snprintf(replacement, PATH_MAX, "%s%s", machine.directory, path);
    return REAL(access)(replacement, F_OK) == 0 && REAL(access)(replacement, X_OK) != 0 ? replacement : path;
}

int open64(const char *path, int flags, ...)
{
    va_list list;
    va_start(list, flags);
    mode_t mode = va_arg(list, mode_t);
    va_end(list);
    return REAL(open64)(redirect(path, (char[PATH_MAX]){0}), flags, mode);
}

FILE *fopen64(const char *path, const char *mode)
{
    return REAL(fopen64)(redirect(path, (char[PATH_MAX]){0}), mode);
}

/* After 4.13.0, libpfm lists the PMUs with this, and keeps those that have perf_event_mux_interval_ms. */
int scandir(const char *path, struct dirent ***entries, int (*filter)(const struct dirent *),
            int (*compare)(const struct dirent **, const struct dirent **))
{
    char replacement[PATH_MAX];
    if (!machine.directory || strcmp(path, ALL_PMUS) != 0)
        return REAL(scandir)(path, entries, filter, compare);
    snprintf(replacement, sizeof replacement, "%s%s", machine.directory, path);
    return REAL(scandir)(replacement, entries, filter, compare);
}

/* libpfm 4.13.0 looks for an uncore PMU in /sys/devices, and later versions in ALL_PMUS. */
static bool is_in_uncore_pmu(const char *path)
{
    return strncmp(path, "/sys/", 5) == 0 && strstr(path, "/devices/uncore_");
}

/* libpfm finds an uncore PMU, and reads its type, with these two. */
int access(const char *path, int mode)
{
    char replacement[PATH_MAX];
    if (!machine.directory || !is_in_uncore_pmu(path))
        return REAL(access)(redirect(path, replacement), mode);
    snprintf(replacement, sizeof replacement, "%s%s", machine.directory, path);
    return REAL(access)(replacement, mode);
}

FILE *fopen(const char *path, const char *mode)
{
    return fopen64(path, mode);
}

long sysconf(int name)
{
    bool counts_cpus = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
    return counts_cpus && machine.directory ? machine.cpu_count : REAL(sysconf)(name);
}

int get_nprocs_conf(void)
{
    return (int)sysconf(_SC_NPROCESSORS_CONF);
}

int uname(struct utsname *names)
{
    int result = REAL(uname)(names);
    const char *release = getenv("STAND_IN_RELEASE");
    if (release)
        snprintf(names->release, sizeof names->release, "%s", release);
    return result;
}
