#include "trace/pt/packets.h"

bool packets_available(void)
{
    return false;
}

size_t packets_decode(struct bytes trace, size_t offset, struct packet *packets, size_t room)
{
    return 0;
}
