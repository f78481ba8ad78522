/*
 * The static libraries of elfutils 0.192, which Debian 13 has, call five functions that they do not contain
 * (sourceware.org bug 32293). Only a static build with that version uses this file, to supply them.
 *
 * Each works on a struct that begins with the root of a tsearch(3) tree. A lock follows the root, but is used
 * only in thread-safe builds of elfutils. perfglass does not rely on those.
 */
#include <search.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* Defines eu_tsearch from tsearch, and so on. */
#define FORWARD_TO_LIBC(function)                                                                            \
    void *eu_##function(const void *key, void **root, comparison_fn_t compare)                               \
    {                                                                                                        \
        return function(key, root, compare);                                                                 \
    }

FORWARD_TO_LIBC(tsearch)
FORWARD_TO_LIBC(tfind)
FORWARD_TO_LIBC(tdelete)

void eu_search_tree_init(void **root)
{
    *root = NULL;
}

void eu_search_tree_fini(void **root, void (*free_key)(void *))
{
    tdestroy(*root, free_key);
    eu_search_tree_init(root);
}
