#include "live/run/control.h"

#include "base/text.h"
#include "base/trusted_path.h"

#include <fcntl.h>
#include <unistd.h>

enum { LONGEST_COMMAND = 256 };

/*
 * A FIFO that is opened for both directions does not block in open, and gives no end of file when a client
 * closes it.
 */
static int open_fifo(const char *path)
{
    AUTO_CLOSE int reached = trusted_path_open(AT_FDCWD, path);
    AUTO_FREE char *held = text_format("/proc/self/fd/%d", reached);
    return reached < 0 ? -1 : open(held, O_RDWR | O_CLOEXEC | O_NONBLOCK);
}

static bool open_end(const char *name, bool is_fifo, int *descriptor, struct error *error)
{
    uint64_t number;
    if (is_fifo)
        *descriptor = open_fifo(name);
    else if (text_to_number(name, &number) && number <= INT32_MAX)
        *descriptor = fcntl((int)number, F_DUPFD_CLOEXEC, 3);
    else
        return FAIL_USAGE(error, "--control: \"%s\" is not a descriptor's number", name);
    return *descriptor >= 0 || FAIL(error, "--control: cannot open %s: %m", name);
}

bool control_open(struct control *control, const char *text, struct error *error)
{
    *control = (struct control){.commands = -1, .acknowledgements = -1};
    if (!text)
        return true;
    const char *fifos = text_after(text, "fifo:"), *names = fifos ?: text_after(text, "fd:");
    CLEANUP(text_list_free) text_list ends = {0};
    text_split(names ?: "", ",", &ends);
    if (ends.count < 1 || ends.count > 2)
        return FAIL_USAGE(error, "--control %s: expected fifo:CTL[,ACK] or fd:CTL[,ACK]", text);
    return open_end(ends.items[0], fifos, &control->commands, error) &&
           (ends.count == 1 || open_end(ends.items[1], fifos, &control->acknowledgements, error));
}

void control_close(struct control *control)
{
    descriptor_close(&control->commands);
    descriptor_close(&control->acknowledgements);
    output_free(&control->pending);
}

void control_receive(struct control *control)
{
    ssize_t got = read(control->commands, output_room(&control->pending, LONGEST_COMMAND), LONGEST_COMMAND);
    if (got > 0)
        control->pending.size += (size_t)got;
    else if (got == 0)
        descriptor_close(&control->commands);
}

enum control_command control_next(struct control *control)
{
    static const char *const names[] = {NULL, "enable", "disable", "snapshot", "stop", "ping"};
    struct output *pending = &control->pending;
    while (pending->size) {
        /* As perf does, take a command without a line end too: clients write each in one piece. */
        size_t length = strcspn(output_string(pending), "\r\n"), taken = MIN(length + 1, pending->size);
        pending->data[length] = 0;
        int command = TEXT_INDEX(pending->data, names);
        memmove(pending->data, pending->data + taken, pending->size -= taken);
        if (length)
            return command < 0 ? CONTROL_UNKNOWN : (enum control_command)command;
    }
    return CONTROL_NONE;
}

void control_acknowledge(const struct control *control)
{
    /* perf sends the terminating NUL too, and clients expect five bytes. */
    if (control->acknowledgements >= 0)
        write_all(control->acknowledgements, "ack\n", sizeof "ack\n");
}
