#include "binary/demangle.h"

#include "base/text.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

static void append_piece(const char *piece, size_t length, void *out)
{
    output_bytes(out, piece, length);
}

static bool try_demanglers(const char *symbol, struct output *out)
{
    size_t before = out->size;
    /* Rust's legacy mangling is valid C++ mangling too, so Rust is tried first. */
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append_piece, out))
        return true;
    out->size = before;
    if (cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append_piece, out))
        return true;
    out->size = before;
    return false;
}

void demangle(const char *symbol, struct output *out)
{
    size_t length = strcspn(symbol, "@") ?: strlen(symbol);
    bool demangled = false;
    if (symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R')) {
        AUTO_FREE char *bare = text_copy_part(symbol, length);
        demangled = try_demanglers(bare, out);
    }
    if (!demangled)
        output_bytes(out, symbol, length);
    if (text_equal(symbol + length, "@plt"))
        output_text(out, "@plt");
}
