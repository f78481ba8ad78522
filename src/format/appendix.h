/*
 * What perfglass stores after the last section of a perf.data file: numbered blocks, compressed together.
 * docs/formats.md describes the bytes. A block's owner defines its contents.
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
    BLOCK_WATCH_FAILURES = 5
};

enum appendix_state {
    APPENDIX_ABSENT,
    APPENDIX_WHOLE,
    APPENDIX_DAMAGED,
    APPENDIX_TOO_NEW,
    APPENDIX_TOO_LARGE
};

void appendix_add_block(struct output *blocks, enum appendix_block number, struct bytes contents);
/* Appends the stored form of `blocks`. */
void appendix_write(struct output *out, struct bytes blocks);
/* Unpacks the appendix that `tail` begins with. */
enum appendix_state appendix_read(struct bytes tail, struct output *blocks);
/* A cursor over one block; it is empty if there is none. */
struct cursor appendix_block(struct bytes blocks, enum appendix_block number);
