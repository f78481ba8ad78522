#include "base/decoding.h"

#include "base/file.h"
#include "base/input.h"
#include "base/input_limits.h"
#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
    BLOCK_SIZE = 1 << 18,
    MOST_LAYERS = 3, /* A pprof file is gzip already, and people compress it again. */
    LARGEST_DECODED_GB = 64,
    /*
     * gzip cannot exceed 1,032 to 1, which takes a run of one byte. A single stack that is repeated without
     * end reaches about 350 to 1.
     */
    LARGEST_GZIP_RATIO = 500,
};

struct decoding {
    const struct form *form;
    const char *name;
    size_t original_size; /* before any layer was decoded */
    struct error *error;
    int spool;
    uint8_t *block;
    uint64_t written;
    bool is_truncated;
};

struct form {
    const char *start; /* _ is a zero byte, and ? is any other. */
    const char *what;
    bool (*decode)(struct decoding *decoding, struct bytes contents);
    unsigned largest_ratio;
    const char *encoding;  /* for iconv */
    const char *converter; /* a command that the user can run, if there is no `decode` */
};

/* Stores the first `size` bytes of the block. `consumed` is how much of the input has been read so far. */
static bool keep_block(struct decoding *decoding, size_t size, size_t consumed)
{
    uint64_t written = decoding->written += size;
    unsigned ratio = decoding->form->largest_ratio ?: LARGEST_PACKING_RATIO;
    if (!packing_is_credible(decoding->original_size, written))
        ratio = LARGEST_PACKING_RATIO;
    else if (written <= (uint64_t)LARGEST_DECODED_GB << 30 && packing_is_within(consumed, written, ratio))
        return spool_write(decoding->spool, decoding->block, size, decoding->error);
    error_set(decoding->error, "%s unpacks to more than %d GB or %s times its size, which is the limit",
              decoding->name, LARGEST_DECODED_GB, GROUPED(ratio));
    return REMEDY(decoding->error, "If you trust the file, decompress it first.");
}

static bool refuse_damage(const struct decoding *decoding, const char *cause)
{
    return FAIL(decoding->error, "%s is %s, but damaged: %s", decoding->name, decoding->form->what, cause);
}

static bool decode_gzip(struct decoding *decoding, struct bytes contents)
{
    enum { GZIP_HEADER = 16 }; /* what inflateInit2 wants added to the window's size */
    CLEANUP(inflateEnd) z_stream stream = {.next_in = contents.data};
    int result = inflateInit2(&stream, MAX_WBITS + GZIP_HEADER);
    while (result == Z_OK) {
        stream.avail_in = (unsigned)MIN(contents.data + contents.size - stream.next_in, INT_MAX);
        stream.next_out = decoding->block;
        stream.avail_out = BLOCK_SIZE;
        result = inflate(&stream, Z_NO_FLUSH);
        if (!keep_block(decoding, BLOCK_SIZE - stream.avail_out, (size_t)(stream.next_in - contents.data)))
            return false;
        /* Concatenated files are one stream. As gzip does, ignore the zeroes with which tar pads a file. */
        if (result == Z_STREAM_END && stream.next_in < contents.data + contents.size && *stream.next_in)
            result = inflateReset(&stream);
    }
    decoding->is_truncated = result == Z_BUF_ERROR;
    return result == Z_STREAM_END || decoding->is_truncated ||
           refuse_damage(decoding, stream.msg ?: zError(result));
}

static void free_zstd(ZSTD_DStream **stream)
{
    ZSTD_freeDStream(*stream);
}

static bool decode_zstd(struct decoding *decoding, struct bytes contents)
{
    CLEANUP(free_zstd) ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer input = {.src = contents.data, .size = contents.size};
    for (bool more = true; more;) {
        ZSTD_outBuffer output = {.dst = decoding->block, .size = BLOCK_SIZE};
        size_t result = ZSTD_decompressStream(stream, &output, &input);
        if (ZSTD_isError(result))
            return refuse_damage(decoding, ZSTD_getErrorName(result));
        if (!keep_block(decoding, output.pos, input.pos))
            return false;
        decoding->is_truncated = result != 0;
        more = input.pos < input.size || (result && output.pos == output.size);
    }
    return true;
}

static bool decode_text(struct decoding *decoding, struct bytes contents)
{
    iconv_t converter = iconv_open("UTF-8", decoding->form->encoding);
    if ((intptr_t)converter == -1)
        return FAIL(decoding->error, "%s is %s, which this system's iconv cannot convert", decoding->name,
                    decoding->form->what);
    char *from = (char *)contents.data;
    bool kept = true;
    for (size_t left = contents.size; kept && left && !decoding->is_truncated;) {
        char *to = (char *)decoding->block;
        size_t room = BLOCK_SIZE;
        int cause = iconv(converter, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;
        decoding->is_truncated = cause == EINVAL;
        kept = cause == EILSEQ ? refuse_damage(decoding, "it has an invalid character")
                               : keep_block(decoding, BLOCK_SIZE - room, contents.size - left);
    }
    iconv_close(converter);
    return kept;
}

/* A static glibc has no UTF-16, but it has UCS-2, which lacks only the characters above U+FFFF. */
#define UTF_16(order)                                                                                        \
    .what = "UTF-16 text", .decode = decode_text,                                                            \
    .encoding = PERFGLASS_STATIC ? "UCS-2" order : "UTF-16" order

static const struct form forms[] = {
    {.start = "\x1f\x8b",
     .what = "compressed with gzip",
     .decode = decode_gzip,
     .largest_ratio = LARGEST_GZIP_RATIO},
    {.start = "\x28\xb5\x2f\xfd", .what = "compressed with zstd", .decode = decode_zstd},
    /* pzstd begins with a skippable frame. */
    {.start = "\x50\x2a\x4d\x18", .what = "compressed with zstd", .decode = decode_zstd},
    {.start = "\xfd\x37zXZ", .what = "compressed with xz", .converter = "xzcat"},
    {.start = "BZh?1AY", .what = "compressed with bzip2", .converter = "bzcat"},
    {.start = "PK\3\4", .what = "a zip archive", .converter = "unzip -p"},
    {.start = "\xff\xfe__", .what = "UTF-32 text", .converter = "iconv -f UTF-32 -t UTF-8"},
    {.start = "__\xfe\xff", .what = "UTF-32 text", .converter = "iconv -f UTF-32 -t UTF-8"},
    {.start = "\xff\xfe", UTF_16("LE")},
    {.start = "\xfe\xff", UTF_16("BE")},
    {.start = "?_?_?_?_?_", UTF_16("LE")},
    {.start = "_?_?_?_?_?", UTF_16("BE")},
};

static bool byte_matches(uint8_t byte, char pattern)
{
    if (pattern == '_')
        return byte == 0;
    return pattern == '?' ? byte != 0 : byte == (uint8_t)pattern;
}

static bool starts_like(struct bytes contents, const char *start)
{
    for (size_t i = 0; start[i]; i++)
        if (i == contents.size || !byte_matches(contents.data[i], start[i]))
            return false;
    return true;
}

static const struct form *form_of(struct bytes contents)
{
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++)
        if (starts_like(contents, form->start))
            return form;
    return NULL;
}

bool input_decode(struct bytes *mapped, const char *name, bool *is_truncated, struct error *error)
{
    size_t original_size = mapped->size;
    const struct form *form;
    for (unsigned layers = 0; (form = form_of(*mapped)) && form->decode; layers++) {
        if (layers == MOST_LAYERS)
            return FAIL(error, "%s was compressed or encoded more than %d times, which is the limit", name,
                        MOST_LAYERS);
        AUTO_CLOSE int spool = spool_create(error);
        AUTO_FREE uint8_t *block = memory_new(1, BLOCK_SIZE);
        struct decoding decoding = {.form = form,
                                    .name = name,
                                    .original_size = original_size,
                                    .error = error,
                                    .spool = spool,
                                    .block = block};
        if (spool < 0 || !form->decode(&decoding, *mapped))
            return false;
        if (decoding.is_truncated && !decoding.written)
            return refuse_damage(&decoding, "it is truncated before any of its contents");
        *is_truncated |= decoding.is_truncated;
        file_unmap(mapped);
        if (!spool_map(spool, mapped, error))
            return false;
    }
    return true;
}

bool input_check_form(struct bytes contents, const char *name, struct error *error)
{
    enum { TAR_MAGIC_OFFSET = 257 };
    if (contents.size > TAR_MAGIC_OFFSET &&
        starts_like((struct bytes){.data = contents.data + TAR_MAGIC_OFFSET,
                                   .size = contents.size - TAR_MAGIC_OFFSET},
                    "ustar") &&
        !contents.data[TAR_MAGIC_OFFSET - 1]) {
        error_set(error, "%s is a tar archive", name);
        return REMEDY(error, "Unpack it first: tar xf FILE");
    }
    const struct form *form = form_of(contents);
    if (!form || !form->converter)
        return true;
    error_set(error, "%s is %s", name, form->what);
    return REMEDY(error, "Convert it first: %s FILE > NEW-FILE", form->converter);
}
