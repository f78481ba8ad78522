#include "kernel/tasks/socket_names.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/xattr.h>

/* The cache is emptied at this size, which was chosen by judgement. */
enum { MOST_NAMES = 1 << 16 };

/* The columns of /proc/net/tcp and udp, and those of /proc/net/unix. */
enum { INET_LOCAL = 1, INET_REMOTE = 2, INET_STATE = 3, INET_INODE = 9, UNIX_INODE = 6, UNIX_PATH = 7 };

struct socket_names socket_names_new(void)
{
    /*
     * Look-ups are limited to 0.25% of a CPU, a chosen value. The kernel takes a millisecond or more to print
     * a table, and a busy server has new sockets all the time.
     */
    return (struct socket_names){.budget = {.time_per_cost = 400, .burst = 200 * MILLISECOND}};
}

static void remember(struct socket_names *names, uint64_t inode, char *name)
{
    struct map_entry *entry = map_put(&names->by_inode, inode, 0);
    free(entry->pointer);
    entry->pointer = name;
}

/* The rest of the line from this column on. */
static const char *column_at(const char *line, unsigned column)
{
    for (line += strspn(line, " "); column--; line += strspn(line, " "))
        line += strcspn(line, " ");
    return line;
}

static uint64_t number_at(const char *line, unsigned column, int base)
{
    return strtoull(column_at(line, column), NULL, base);
}

/* The kernel prints an address as 32-bit words in this machine's byte order, then a colon and the port. */
static unsigned append_address(struct output *out, const char *text)
{
    enum { DIGITS_PER_WORD = 8 };
    struct in6_addr address = {0};
    size_t digits = strcspn(text, ":"), words = MIN(digits / DIGITS_PER_WORD, COUNT_OF(address.s6_addr32));
    for (size_t i = 0; i < words; i++) {
        char word[DIGITS_PER_WORD + 1] = {0};
        memcpy(word, text + i * DIGITS_PER_WORD, DIGITS_PER_WORD);
        address.s6_addr32[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    unsigned port = text[digits] ? (unsigned)strtoul(text + digits + 1, NULL, 16) : 0;
    char host[INET6_ADDRSTRLEN];
    if (words == 1 || IN6_IS_ADDR_V4MAPPED(&address))
        output_text(out, inet_ntop(AF_INET, &address.s6_addr32[words - 1], host, sizeof host));
    else
        output_format(out, "[%s]", inet_ntop(AF_INET6, &address, host, sizeof host));
    output_format(out, ":%u", port);
    return port;
}

static char *name_of_inet_line(const char *line, const char *protocol)
{
    AUTO_OUTPUT struct output peer = {0}, own = {0};
    if (append_address(&peer, column_at(line, INET_REMOTE)))
        return text_format("%s %s", protocol, output_string(&peer));
    append_address(&own, column_at(line, INET_LOCAL));
    bool listens = number_at(line, INET_STATE, 16) == TCP_LISTEN;
    return text_format("%s %s %s", protocol, listens ? "listening on" : "bound to", output_string(&own));
}

/* `table` is tcp, tcp6, udp, udp6 or unix. All its sockets are remembered, as others may be wanted soon. */
static void read_table(struct socket_names *names, int tid, const char *table)
{
    AUTO_FREE char *text = file_text("/proc/%d/net/%s", tid, table);
    AUTO_FREE char *protocol = text_copy_part(table, strcspn(table, "6"));
    bool is_unix = text_equal(table, "unix");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t inode = number_at(line, is_unix ? UNIX_INODE : INET_INODE, 10);
        if (!inode || map_get(&names->by_inode, inode, 0))
            continue;
        if (!is_unix)
            remember(names, inode, name_of_inet_line(line, protocol));
        else if (*column_at(line, UNIX_PATH))
            remember(names, inode, text_format("unix %s", column_at(line, UNIX_PATH)));
    }
}

/* Only sock_diag gives the peer of a Unix socket, and only in our own network namespace. Otherwise 0. */
static uint64_t unix_peer(uint64_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {.header = {.nlmsg_len = sizeof request,
                            .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                            .nlmsg_flags = NLM_F_REQUEST},
                 .body = {.sdiag_family = AF_UNIX,
                          .udiag_ino = (uint32_t)inode,
                          .udiag_show = UDIAG_SHOW_PEER,
                          .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct rtattr attribute;
        uint32_t peer;
    } reply = {0};
    AUTO_CLOSE int channel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    bool was_answered = channel >= 0 && send(channel, &request, sizeof request, 0) > 0 &&
                        recv(channel, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                        reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    return was_answered && reply.attribute.rta_type == UNIX_DIAG_PEER ? reply.peer : 0;
}

/* The kernel calls the protocols TCP, TCPv6, UDP, UDPv6, UNIX, UNIX-STREAM, NETLINK and so on. */
static char *protocol_of(int tid, int descriptor)
{
    AUTO_FREE char *path = text_format("/proc/%d/fd/%d", tid, descriptor);
    char name[32] = {0};
    getxattr(path, "system.sockprotoname", name, sizeof name - 1);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (text_ends_with(name, "v6"))
        return text_format("%.*s6", (int)strlen(name) - 2, name);
    return text_copy_part(name, strcspn(name, "-"));
}

static void look_up(struct socket_names *names, int tid, const char *protocol, uint64_t inode)
{
    static const char *const tables[] = {"tcp", "tcp6", "udp", "udp6", "unix"};
    if (TEXT_INDEX(protocol, tables) >= 0)
        read_table(names, tid, protocol);
    if (map_get(&names->by_inode, inode, 0))
        return;
    /* A client's Unix socket has no path of its own. */
    const char *peer =
        text_equal(protocol, "unix") ? map_get_pointer(&names->by_inode, unix_peer(inode), 0) : NULL;
    remember(names, inode, text_copy(peer ?: protocol));
}

const char *socket_names_find(struct socket_names *names, int tid, int descriptor, uint64_t inode)
{
    const char *known = map_get_pointer(&names->by_inode, inode, 0);
    uint64_t now = clock_now();
    if (known || cpu_budget_delay(&names->budget, now))
        return known ?: "";
    if (names->by_inode.count > MOST_NAMES)
        socket_names_free(names);
    uint64_t cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    AUTO_FREE char *protocol = protocol_of(tid, descriptor);
    look_up(names, tid, protocol, inode);
    cpu_budget_charge(&names->budget, now, clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    return map_get_pointer(&names->by_inode, inode, 0);
}

void socket_names_free(struct socket_names *names)
{
    map_each(entry, &names->by_inode)
        free(entry->pointer);
    map_free(&names->by_inode);
}
