/* The build id and inode by which a recording identifies a file that was mapped. */
#pragma once

#include "base/output.h"

enum { BUILD_ID_LARGEST = 20 };

/* A longer id is truncated to 20 bytes, as in perf. Unused bytes are zero. */
struct build_id {
    uint8_t size; /* 0: none */
    uint8_t bytes[BUILD_ID_LARGEST];
};

struct inode_identity {
    uint32_t major, minor;
    uint64_t number; /* 0: none */
    uint64_t generation;
};

static inline struct build_id build_id_of(struct bytes bytes)
{
    struct build_id id = {.size = (uint8_t)MIN(bytes.size, BUILD_ID_LARGEST)};
    if (id.size)
        memcpy(id.bytes, bytes.data, id.size);
    return id;
}

/* Ignores the sizes, since old versions of perf pad short ids with zeroes. */
static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size && b->size && memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

struct build_id_text {
    char text[2 * BUILD_ID_LARGEST + 1];
};

static inline struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text hex = {0};
    for (size_t i = 0; i < 2 * (size_t)id->size; i++)
        hex.text[i] = "0123456789abcdef"[id->bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return hex;
}
