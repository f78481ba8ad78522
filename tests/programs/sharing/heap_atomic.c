/* Atomic increments, two pointers away.
 * Expect false: stats.rx stats.tx
 */
#include "harness.h"

struct stats {
    long rx;
    int unused;
    APART long tx;
};

struct port {
    int id;
    struct stats *stats;
};

struct device {
    char name[24];
    struct port *port;
};

static void work(void *object, int thread)
{
    struct device *device = object;
    if (thread % 2) {
        REPEAT BUMP(device->port->stats->rx);
    } else {
        REPEAT BUMP(device->port->stats->tx);
    }
}

int main(int count, char **arguments)
{
    struct device *device = new_lines(sizeof *device);
    device->port = new_lines(sizeof *device->port);
    device->port->stats = new_lines(sizeof(struct stats));
    return run_threads(arguments, work, device);
}
