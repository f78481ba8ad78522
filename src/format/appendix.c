#include "format/appendix.h"

#include "base/input_limits.h"

#include <zstd.h>

/* This arbitrary limit keeps a damaged file from filling memory. */
#define LARGEST_APPENDIX (1ULL << 30)

void appendix_add_block(struct output *blocks, enum appendix_block number, struct bytes contents)
{
    output_varint(blocks, number);
    output_varint(blocks, contents.size);
    output_bytes(blocks, contents.data, contents.size);
}

void appendix_write(struct output *out, struct bytes blocks)
{
    output_bytes(out, APPENDIX_MAGIC, APPENDIX_MAGIC_SIZE);
    output_varint(out, APPENDIX_VERSION);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t room = ZSTD_compressBound(blocks.size);
    size_t size = ZSTD_compress2(context, output_room(out, room), room, blocks.data, blocks.size);
    out->size += ZSTD_isError(size) ? 0 : size;
    ZSTD_freeCCtx(context);
}

enum appendix_state appendix_read(struct bytes tail, struct output *blocks)
{
    struct cursor cursor = cursor_over(tail, false);
    struct bytes magic = cursor_bytes(&cursor, APPENDIX_MAGIC_SIZE);
    if (cursor.failed || memcmp(magic.data, APPENDIX_MAGIC, magic.size) != 0)
        return APPENDIX_ABSENT;
    if (cursor_varint(&cursor) > APPENDIX_VERSION)
        return APPENDIX_TOO_NEW;
    struct bytes frame = cursor_rest(&cursor);
    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.size);
    frame.size = ZSTD_findFrameCompressedSize(frame.data, frame.size);
    if (size >= ZSTD_CONTENTSIZE_ERROR || ZSTD_isError(frame.size))
        return APPENDIX_DAMAGED;
    if (size > LARGEST_APPENDIX || !packing_is_credible(frame.size, size))
        return APPENDIX_TOO_LARGE;
    if (ZSTD_decompress(output_room(blocks, size), size, frame.data, frame.size) != size)
        return APPENDIX_DAMAGED;
    blocks->size = size;
    return APPENDIX_WHOLE;
}

struct cursor appendix_block(struct bytes blocks, enum appendix_block number)
{
    for (struct cursor cursor = cursor_over(blocks, false); cursor_left(&cursor);) {
        uint64_t found = cursor_varint(&cursor);
        struct cursor block = cursor_narrow(&cursor, cursor_varint(&cursor));
        if (found == number)
            return block;
    }
    return (struct cursor){0};
}
