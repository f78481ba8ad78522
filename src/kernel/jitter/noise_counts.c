#include "kernel/jitter/noise_counts.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/events/pmu.h"

#include <ctype.h>

/*
 * Finds the name in a line of /proc/interrupts. A line with a numeric label ends in two blanks and the names
 * of its devices. Any other line ends in a description.
 */
static const char *name_in(const char *label, const char *rest)
{
    for (const char *blanks; isdigit((unsigned char)*label) && (blanks = strstr(rest, "  "));)
        rest = blanks + 2;
    return rest + strspn(rest, " ");
}

static void visit_line(char *text, const int_vector *cpus, interrupt_visitor *visit, void *context)
{
    AUTO_VECTOR u64_vector counts = {0};
    const char *label = strsep(&text, ":");
    label += strspn(label, " ");
    while (text && counts.count < cpus->count && isdigit((unsigned char)text[strspn(text, " ")]))
        vector_push(&counts, strtoull(text, &text, 10));
    /* ERR and MIS have one count for the whole machine. */
    if (text && *text && counts.count == cpus->count)
        visit(context, &(struct interrupt_line){.label = label,
                                                .name = name_in(label, text),
                                                .cpus = cpus->items,
                                                .counts = counts.items,
                                                .columns = counts.count});
}

void interrupts_visit(interrupt_visitor *visit, void *context)
{
    AUTO_FREE char *text = file_text("/proc/interrupts");
    AUTO_VECTOR int_vector cpus = {0};
    char *rest = text;
    for (char *at = strsep(&rest, "\n"); at && (at = strstr(at, "CPU"));)
        vector_push(&cpus, (int)strtol(at + 3, &at, 10));
    while (rest)
        visit_line(strsep(&rest, "\n"), &cpus, visit, context);
}

uint64_t thermal_throttle_count(int cpu)
{
    uint64_t count = 0;
    for (int package = 0; package < 2; package++)
        count += (uint64_t)file_number(0, "%s/devices/system/cpu/cpu%d/thermal_throttle/%s_throttle_count",
                                       sysfs_root(), cpu, package ? "package" : "core");
    return count;
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static void add_ancestors(struct throttling *total, const char *mount, char *path)
{
    for (char *end = strchr(path, 0); end; end = strrchr(path, '/')) {
        *end = 0;
        AUTO_FREE char *text = file_text("%s/fs/cgroup%s%s/cpu.stat", sysfs_root(), mount, path);
        total->count += number_after(text, "nr_throttled ");
        total->ns +=
            number_after(text, "throttled_usec ") * MICROSECOND + number_after(text, "throttled_time ");
    }
}

struct throttling cgroup_throttling(void)
{
    struct throttling total = {0};
    AUTO_FREE char *text = file_text("/proc/self/cgroup");
    for (char *rest = text; rest;) {
        char *path = strsep(&rest, "\n");
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (!path || text_equal(path, "/"))
            path = path ? path + 1 : NULL;
        if (path && (!*controllers || text_equal(controllers, "cpu") || text_after(controllers, "cpu,")))
            add_ancestors(&total, *controllers ? "/cpu" : "", path);
    }
    return total;
}
