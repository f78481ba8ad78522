#include "base/decoding.h"

#include "base/file.h"
#include "base/input.h"
#include "base/input_limits.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    BLOCK_SIZE = 1 << 18,
    MOST_LAYERS = 3, /* A pprof file is gzip already, and people compress it again. */
    LARGEST_DECODED_GB = 64,
    /*
     * gzip cannot exceed 1,032 to 1, which takes a run of one byte. A single stack that is repeated without
     * end reaches about 350 to 1.
     */
    LARGEST_GZIP_RATIO = 500,
    /* The start of a text decides whether it has a margin. This much leaves room for a title. */
    MARGIN_LINES_JUDGED = 12,
    MARGIN_BYTES_JUDGED = 1 << 16,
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
    const char *start; /* _ is a zero byte, ? is any other, and 9 is a digit. */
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

/* The zeroes with which tar pads a file, or the line end that an editor or a web server adds. */
static bool is_padding(const uint8_t *at, const uint8_t *end)
{
    while (at < end && (!*at || isspace(*at)))
        at++;
    return at == end;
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
        /* Concatenated files are one stream. */
        if (result == Z_STREAM_END && !is_padding(stream.next_in, contents.data + contents.size))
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
        if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge) {
            error_set(decoding->error, "%s is %s, with a window of more than 128 MB, which is the limit",
                      decoding->name, decoding->form->what);
            return REMEDY(decoding->error, "Decompress it first: zstd -d --long=31 FILE");
        }
        if (ZSTD_isError(result))
            return refuse_damage(decoding, ZSTD_getErrorName(result));
        if (!keep_block(decoding, output.pos, input.pos))
            return false;
        decoding->is_truncated = result != 0;
        more = result ? input.pos < input.size || output.pos == output.size
                      : !is_padding(contents.data + input.pos, contents.data + contents.size);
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
    {.start = "\x04\x22\x4d\x18", .what = "compressed with lz4", .converter = "lz4cat"},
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
    if (pattern == '9')
        return isdigit(byte);
    return pattern == '?' ? byte != 0 : byte == (uint8_t)pattern;
}

static bool starts_like(struct bytes contents, const char *start)
{
    for (size_t i = 0; start[i]; i++)
        if (i == contents.size || !byte_matches(contents.data[i], start[i]))
            return false;
    return true;
}

/* What stands before each line's own text: its number from cat -n or nl, or its time in a log. */
struct margin {
    size_t size; /* with the separator after it; 0 if the line has none */
    uint64_t line_number;
};

static struct margin margin_of(struct bytes line)
{
    if (starts_like(line, "9999-99-99T99:99:99")) {
        const uint8_t *blank = memchr(line.data, ' ', line.size);
        return (struct margin){.size = blank ? (size_t)(blank + 1 - line.data) : line.size};
    }
    size_t at = 0;
    uint64_t number = 0;
    while (at < line.size && line.data[at] == ' ')
        at++;
    for (; at < line.size && isdigit(line.data[at]); at++)
        number = number * 10 + (uint64_t)(line.data[at] - '0');
    if (!number || at == line.size || line.data[at] != '\t')
        return (struct margin){0};
    return (struct margin){.size = at + 1, .line_number = number};
}

/* Line numbers must count up by one, since a tid or an address can stand in the same place. */
static bool has_margin(struct bytes text)
{
    size_t lines = 0, with_margin = 0;
    uint64_t previous = 0;
    text.size = MIN(text.size, MARGIN_BYTES_JUDGED);
    for (struct bytes line; lines < MARGIN_LINES_JUDGED && text_next_line(&text, &line);) {
        struct margin margin = margin_of(line);
        if (previous && margin.line_number && margin.line_number != previous + 1)
            return false;
        previous = margin.line_number ?: previous;
        with_margin += margin.size > 0;
        text_skip_blanks(&line);
        lines += line.size > 0;
    }
    return with_margin > 1 && 2 * with_margin > lines;
}

static bool remove_margin(struct decoding *decoding, struct bytes contents)
{
    AUTO_OUTPUT struct output kept = {0};
    for (struct bytes line; text_next_line(&contents, &line);) {
        size_t margin = margin_of(line).size;
        output_bytes(&kept, line.data + margin, line.size - margin);
        /* A last line without its end may be truncated, and the readers must still see that. */
        if (line.data + line.size != contents.data)
            output_char(&kept, '\n');
        if (kept.size < BLOCK_SIZE && contents.size)
            continue;
        if (!spool_write(decoding->spool, kept.data, kept.size, decoding->error))
            return false;
        kept.size = 0;
    }
    return true;
}

static const struct form text_with_margin = {.what = "text with a margin", .decode = remove_margin};

static const struct form *form_of(struct bytes contents)
{
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++)
        if (starts_like(contents, form->start))
            return form;
    return has_margin(contents) ? &text_with_margin : NULL;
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
