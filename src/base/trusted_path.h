/*
 * Resolves paths safely for root. Another user's symbolic link could lead anywhere, so root follows only its
 * own links and those of the user who ran sudo. Other users are protected by the kernel's permission checks.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Whether it is this user, root, or the one who ran sudo. */
bool user_is_trusted(uid_t owner);
/*
 * An O_PATH descriptor of what `path` leads to from `directory`. -1 on failure; errno is ELOOP if it passes a
 * link that is not trusted.
 */
int trusted_path_open(int directory, const char *path);
/* The same for the directory that the path's last component lies in. */
int trusted_path_open_parent(int directory, const char *path);
