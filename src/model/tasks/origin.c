#include "model/tasks/origin.h"

#include "base/clock.h"
#include "base/text.h"

#include <sys/auxv.h>
#include <sys/utsname.h>

static bool differs(const char *recorded, const char *actual)
{
    return recorded && !text_equal(recorded, actual);
}

bool origin_is_other_kernel(const struct origin *origin)
{
    struct utsname here;
    uname(&here);
    return differs(origin->features->os_release, here.release) ||
           differs(origin->features->arch, here.machine);
}

bool origin_is_this_host(const struct origin *origin)
{
    struct utsname here;
    uname(&here);
    return origin->live ||
           (origin->features->hostname && !differs(origin->features->hostname, here.nodename) &&
            !origin_is_other_kernel(origin));
}

static void calibrate(struct origin *origin)
{
    const struct features *features = origin->features;
    if (!origin_is_this_host(origin))
        return;
    if (features->wall_time) {
        origin->wall_offset = (int64_t)(features->wall_time - features->clock_time);
        origin->this_boot = true;
        return;
    }
    uint64_t now =
        origin->has_clock_id ? clock_read(origin->clock_id) : origin->options.system->read_event_clock();
    origin->wall_offset = (int64_t)(clock_read(CLOCK_REALTIME) - now);
    /*
     * The events' clock restarts at each boot. If the converted time of the last record is later than the
     * time at which the file was written, the recording must be from an earlier boot.
     */
    origin->this_boot = now && (origin->live || origin->last_time + (uint64_t)origin->wall_offset <=
                                                    origin->finished_at + SECOND);
}

bool origin_wall_time(struct origin *origin, uint64_t time, uint64_t *wall_time)
{
    if (once_begin(&origin->calibrated)) {
        calibrate(origin);
        once_end(&origin->calibrated);
    }
    *wall_time = MAX(time, origin->first_time) + (uint64_t)origin->wall_offset;
    return origin->this_boot && (origin->first_time || time);
}

struct build_id origin_listed_build_id(const struct origin *origin, const char *path)
{
    struct build_id found = {0};
    vector_each(listed, &origin->features->build_ids) {
        if (!text_equal(listed->path, path))
            continue;
        if (found.size && !build_id_equal(&found, &listed->id))
            return (struct build_id){0};
        found = listed->id;
    }
    return found;
}

struct build_id running_kernel_build_id(const struct local_system *system)
{
    AUTO_OUTPUT struct output notes = {0};
    system->read_kernel_notes(&notes);
    return build_id_of(elf_notes_build_id(cursor_over(output_contents(&notes), false), 4));
}

struct elf_image *running_vdso(void)
{
    const Elf64_Ehdr *header =
        (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_image_copy((struct bytes){.data = (const uint8_t *)header, .size = size});
}
