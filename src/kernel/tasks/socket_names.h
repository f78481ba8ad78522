/*
 * Finds the peer of another process's socket, from the tables in /proc/PID/net. The socket is not touched.
 * Names are cached by inode. It is not thread-safe.
 */
#pragma once

#include "base/cpu_budget.h"
#include "base/map.h"

struct socket_names {
    struct map by_inode;
    struct cpu_budget budget;
};

struct socket_names socket_names_new(void);
/*
 * Returns text such as "tcp 127.0.0.1:5432", "tcp listening on 0.0.0.0:80" or "unix /run/db.sock". If the
 * peer is unknown, it is only the protocol, or empty. The result is valid until the next call.
 */
const char *socket_names_find(struct socket_names *names, int tid, int descriptor, uint64_t inode);
void socket_names_free(struct socket_names *names);
