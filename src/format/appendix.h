/*
 * Reads and writes the appendix, which is what perfglass stores after the last section of a perf.data
 * file. It consists of numbered blocks that are compressed together. The module that writes a block
 * defines its contents. docs/formats.md describes the bytes.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/output.h"

#define APPENDIX_MAGIC "PERFGLAS"
enum { APPENDIX_MAGIC_SIZE = 8, APPENDIX_VERSION = 1 };

enum appendix_block {
    BLOCK_NAMES = 1,
    BLOCK_ACCOUNT = 2,
    BLOCK_WATCH = 3,
    BLOCK_UNSAMPLED = 4,
    BLOCK_WATCH_FAILURES = 5,
    BLOCK_RUNTIME_FUNCTIONS = 9,
    BLOCK_LINE_SIZE = 20,
    BLOCK_FILES = 21,
};

enum appendix_state {
    APPENDIX_ABSENT,
    APPENDIX_WHOLE,
    APPENDIX_DAMAGED,
    APPENDIX_TOO_NEW,
    APPENDIX_TOO_LARGE
};

/* Appends one block to `blocks`, uncompressed. */
void appendix_add_block(struct output *blocks, enum appendix_block number, struct bytes contents);
/* Compresses `blocks`, and appends them as they are stored in a file. */
void appendix_write(struct output *out, struct bytes blocks);
/* Decompresses the appendix at the start of `tail` into `blocks`. */
enum appendix_state appendix_read(struct bytes tail, struct output *blocks);
/* Returns a cursor over one block. It is empty if there is no such block. */
struct cursor appendix_block(struct bytes blocks, enum appendix_block number);
