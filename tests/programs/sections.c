/*
 * A benchmark that switches counting on and off, as `sections CONTROL_FIFO ACK_FIFO STEP...`. A step is
 * touch=PAGES, which takes that many page faults, burn=MILLISECONDS, or a command for the control channel.
 */
#include "burn.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void touch(size_t pages)
{
    size_t page = (size_t)getpagesize();
    volatile char *area =
        mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)area, pages * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; i++)
        area[i * page] = 1;
}

static int send_command(const char *control_path, const char *ack_path, const char *command)
{
    char answer[sizeof "ack\n"];
    int control = open(control_path, O_WRONLY), ack = open(ack_path, O_RDONLY);
    int acknowledged =
        dprintf(control, "%s\n", command) > 0 && read(ack, answer, sizeof answer) == sizeof answer;
    close(control);
    close(ack);
    return acknowledged;
}

int main(int count, char **arguments)
{
    for (int i = 3; i < count; i++) {
        const char *step = arguments[i], *value = strchr(step, '=');
        if (strncmp(step, "touch=", strlen("touch=")) == 0) {
            touch(strtoul(value + 1, NULL, 10));
        } else if (value) {
            BURN(strtod(value + 1, NULL) / 1000);
        } else if (!send_command(arguments[1], arguments[2], step)) {
            return 1;
        }
    }
    return 0;
}
