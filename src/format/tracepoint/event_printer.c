#include "format/tracepoint/event_printer.h"

#include "base/text.h"
#include "format/tracepoint/byte_formats.h"

#include <ctype.h>
#include <inttypes.h>

/* These limits are arbitrary. They keep a hostile format from filling memory. */
enum { WIDEST_COLUMN = 4096, LONGEST_LINE = 4 * LARGEST_EVENT };
enum { NO_PRECISION = -1 };

/* One event that is being printed. */
struct printing {
    const struct traced_kernel *kernel;
    const struct print_format *format;
    struct bytes data;
    struct output *out;
    size_t next_argument;
    /* For trace_printk, the arguments come from `packed`, and the current one is unpacked into `unpacked`. */
    struct cursor *packed;
    struct print_expression unpacked;
};

/* One conversion of a printk format, such as "%-8.3lx". */
struct conversion {
    bool left_aligned, zero_filled, shows_sign, shows_base;
    int width;
    int precision;
    uint32_t size; /* the size of the integer argument, in bytes */
    char letter;
};

static bool is_big_endian(const struct printing *printing)
{
    return printing->kernel->swapped != (BYTE_ORDER == BIG_ENDIAN);
}

/* An unsigned integer of 1, 2, 4 or 8 bytes. 0 for any other size, and outside `bytes`. */
static uint64_t read_integer(const struct printing *printing, struct bytes bytes, uint64_t offset,
                             uint64_t size)
{
    if (offset > LARGEST_EVENT || size > sizeof(uint64_t))
        return 0;
    struct tracepoint_field place = {.offset = (uint32_t)offset, .size = (uint32_t)size};
    return (uint64_t)tracepoint_number(place, bytes, printing->kernel->swapped);
}

static uint64_t field_value(const struct printing *printing, const struct field_declaration *field)
{
    return read_integer(printing, printing->data, field->place.offset, field->place.size);
}

static struct bytes field_bytes(const struct printing *printing, const struct field_declaration *field)
{
    return tracepoint_bytes(field->place, printing->data, printing->kernel->swapped);
}

/* The bytes that an array or a pointer to a field refers to. */
static struct bytes evaluate_bytes(const struct printing *printing, const struct print_expression *node)
{
    while (node->operation == OP_CAST)
        node = node->operands[0];
    return node->field ? field_bytes(printing, node->field) : (struct bytes){0};
}

static uint64_t evaluate(const struct printing *printing, const struct print_expression *node)
{
    const struct print_expression *const *operands = node->operands;
    switch (node->operation) {
    case OP_CONSTANT:
        return node->number;
    case OP_FIELD:
        return field_value(printing, node->field);
    case OP_DYNAMIC_SIZE:
        return field_bytes(printing, node->field).size;
    case OP_CAST:
        return evaluate(printing, operands[0]) & node->number;
    case OP_ELEMENT:
        return read_integer(printing, evaluate_bytes(printing, operands[0]),
                            evaluate(printing, operands[1]) * node->number, node->number);
    case OP_CHOICE:
        return evaluate(printing, operands[evaluate(printing, operands[0]) ? 1 : 2]);
    case OP_OR ... OP_REMAINDER:
        return print_operation_apply(node->operation, evaluate(printing, operands[0]),
                                     evaluate(printing, operands[1]));
    default:
        return 0;
    }
}

static void print_bytes(struct printing *printing, struct bytes text)
{
    output_bytes(printing->out, text.data, text.size);
}

static void print_address(struct printing *printing, uint64_t address)
{
    output_text(printing->out, "0x");
    output_hex(printing->out, address, 0);
}

/* Bits that have no name are printed last, as a number. */
static void print_flags(struct printing *printing, const struct print_expression *node)
{
    uint64_t rest = evaluate(printing, node->operands[0]);
    struct bytes separator = {0};
    for (const struct named_value *flag = node->entries; flag && rest; flag = flag->next) {
        if (!flag->value || flag->value == UINT64_MAX || (rest & flag->value) != flag->value)
            continue;
        print_bytes(printing, separator);
        print_bytes(printing, flag->name);
        separator = node->operands[1]->text;
        rest &= ~flag->value;
    }
    if (rest) {
        print_bytes(printing, separator);
        print_address(printing, rest);
    }
}

static void print_symbolic(struct printing *printing, const struct print_expression *node)
{
    uint64_t value = evaluate(printing, node->operands[0]);
    for (const struct named_value *entry = node->entries; entry; entry = entry->next)
        if (entry->value == value)
            return print_bytes(printing, entry->name);
    print_address(printing, value);
}

static void print_hex(struct printing *printing, const struct print_expression *node)
{
    struct bytes bytes = evaluate_bytes(printing, node->operands[0]);
    bytes.size = MIN(bytes.size, evaluate(printing, node->operands[1]));
    print_hex_bytes(bytes, node->operation == OP_HEX ? " " : "", printing->out);
}

static void print_array(struct printing *printing, const struct print_expression *node)
{
    struct bytes bytes = evaluate_bytes(printing, node->operands[0]);
    uint64_t count = evaluate(printing, node->operands[1]), size = evaluate(printing, node->operands[2]);
    output_char(printing->out, '{');
    for (uint64_t i = 0; size && i < MIN(count, bytes.size / size); i++) {
        output_text(printing->out, i ? "," : "");
        print_address(printing, read_integer(printing, bytes, i * size, size));
    }
    output_char(printing->out, '}');
}

/* A field either holds its text, or points to a constant string in the kernel. */
static void print_field_text(struct printing *printing, const struct field_declaration *field)
{
    const struct traced_kernel *kernel = printing->kernel;
    if (field->is_array || field->place.size != kernel->long_size)
        return print_bytes(printing, tracepoint_text(field->place, printing->data, kernel->swapped));
    uint64_t address = field_value(printing, field);
    const struct bytes *string = kernel_addresses_string(&kernel->addresses, address);
    if (string)
        print_bytes(printing, *string);
    else
        output_hex(printing->out, address, 0);
}

/* Prints the argument of "%s". */
static void print_text(struct printing *printing, const struct print_expression *node)
{
    switch (node->operation) {
    case OP_CONSTANT:
        return print_bytes(printing, node->text);
    case OP_FIELD:
    case OP_DYNAMIC_TEXT:
    case OP_DYNAMIC_ARRAY:
        return print_field_text(printing, node->field);
    case OP_BITMASK:
        return print_bitmask(field_bytes(printing, node->field), is_big_endian(printing), printing->out);
    case OP_CPU_LIST:
        return print_cpu_list(field_bytes(printing, node->field), is_big_endian(printing), printing->out);
    case OP_FLAGS:
        return print_flags(printing, node);
    case OP_SYMBOLIC:
        return print_symbolic(printing, node);
    case OP_HEX:
    case OP_HEX_STRING:
        return print_hex(printing, node);
    case OP_ARRAY:
        return print_array(printing, node);
    case OP_CAST:
        return print_text(printing, node->operands[0]);
    case OP_CHOICE:
        return print_text(printing, node->operands[evaluate(printing, node->operands[0]) ? 1 : 2]);
    default:
        break;
    }
}

/* Pads what was printed since `start` to the conversion's width. */
static void pad(struct output *out, size_t start, const struct conversion *conversion)
{
    size_t length = out->size - start, padding = subtract_saturating((size_t)conversion->width, length);
    output_repeat(out, ' ', padding);
    if (padding && !conversion->left_aligned) {
        memmove(out->data + start + padding, out->data + start, length);
        memset(out->data + start, ' ', padding);
    }
}

static void print_integer(struct output *out, const struct conversion *conversion, uint64_t value)
{
    unsigned unused_bits = 64 - 8 * conversion->size;
    bool is_signed = conversion->letter == 'd' || conversion->letter == 'i';
    value <<= unused_bits;
    value = is_signed ? (uint64_t)((int64_t)value >> unused_bits) : value >> unused_bits;
    /* The commonest conversions avoid printf, which is slow. */
    bool is_plain = !conversion->width && conversion->precision == NO_PRECISION && !conversion->shows_sign;
    if (is_plain && is_signed)
        return output_signed(out, (int64_t)value, 0);
    if (is_plain && conversion->letter == 'u')
        return output_decimal(out, value, 0, ' ');
    char format[sizeof "%-0+#*.*llx"], *end = stpcpy(format, "%");
    end = stpcpy(end, conversion->left_aligned ? "-" : "");
    end = stpcpy(end, conversion->zero_filled ? "0" : "");
    end = stpcpy(end, conversion->shows_sign ? "+" : "");
    end = stpcpy(end, conversion->shows_base ? "#" : "");
    stpcpy(end, (char[]){'*', '.', '*', 'l', 'l', conversion->letter, 0});
    output_format(out, format, conversion->width, conversion->precision, (unsigned long long)value);
}

static void print_function(struct printing *printing, uint64_t address, bool with_offset)
{
    const struct kernel_function *function = kernel_addresses_function(&printing->kernel->addresses, address);
    if (!function)
        return print_address(printing, address);
    print_bytes(printing, function->name);
    if (with_offset) {
        output_char(printing->out, '+');
        print_address(printing, address - function->address);
    }
}

/*
 * trace_printk packs integers at multiples of 4 bytes, and strings with their terminator. Size 0 is a string.
 */
static const struct print_expression *unpack_argument(struct printing *printing, uint32_t size)
{
    struct cursor *packed = printing->packed;
    printing->unpacked = (struct print_expression){.operation = OP_CONSTANT};
    if (size) {
        size_t offset = (size_t)(packed->at - printing->data.data);
        cursor_bytes(packed, round_up(offset, MIN(size, 4)) - offset);
        printing->unpacked.number = read_integer(printing, cursor_bytes(packed, size), 0, size);
    } else {
        const char *text = cursor_text(packed);
        printing->unpacked.text = (struct bytes){.data = (const uint8_t *)text, .size = strlen(text)};
    }
    return packed->failed ? NULL : &printing->unpacked;
}

/* NULL if the format asks for more arguments than there are. `size` is as for unpack_argument. */
static const struct print_expression *take_argument(struct printing *printing, uint32_t size)
{
    if (printing->packed)
        return unpack_argument(printing, size);
    size_t index = printing->next_argument++;
    return index < printing->format->arguments.count ? printing->format->arguments.items[index] : NULL;
}

/* Takes the next character of the format if it is in `set`, and returns it. Otherwise returns 0. */
static char take_one_of(struct cursor *format, const char *set)
{
    return cursor_left(format) && *format->at && strchr(set, *format->at) ? (char)*format->at++ : 0;
}

/* Takes a width or precision: digits, or "*" for the next argument. */
static int take_count(struct printing *printing, struct cursor *format)
{
    int count = 0;
    if (take_one_of(format, "*")) {
        const struct print_expression *argument = take_argument(printing, sizeof(int32_t));
        count = argument ? (int32_t)evaluate(printing, argument) : 0;
        return MAX(MIN(count, WIDEST_COLUMN), -WIDEST_COLUMN);
    }
    for (char digit; (digit = take_one_of(format, "0123456789"));)
        count = MIN(10 * count + digit - '0', WIDEST_COLUMN);
    return count;
}

/* Takes what follows a "%". */
static struct conversion take_conversion(struct printing *printing, struct cursor *format)
{
    struct conversion conversion = {.precision = NO_PRECISION, .size = sizeof(int32_t)};
    for (char flag; (flag = take_one_of(format, "-0+# "));) {
        conversion.left_aligned |= flag == '-';
        conversion.zero_filled |= flag == '0';
        conversion.shows_sign |= flag == '+';
        conversion.shows_base |= flag == '#';
    }
    int width = take_count(printing, format);
    conversion.left_aligned |= width < 0;
    conversion.width = abs(width);
    if (take_one_of(format, "."))
        conversion.precision = take_count(printing, format);
    if (take_one_of(format, "h"))
        conversion.size = take_one_of(format, "h") ? 1 : 2;
    else if (take_one_of(format, "lzZt"))
        conversion.size = take_one_of(format, "l") ? 8 : printing->kernel->long_size;
    else if (take_one_of(format, "L"))
        conversion.size = 8;
    conversion.letter = (char)cursor_u8(format);
    return conversion;
}

/*
 * Newer kernels' trace_printk stores the text of each "%p" that would have to be dereferenced. Older ones
 * store the pointer.
 */
static bool is_stored_as_text(const struct printing *printing, const struct cursor *format)
{
    return printing->packed && cursor_left(format) && isalnum(*format->at) &&
           !strchr("SsFfxKe", *format->at) && cursor_left(printing->packed) && isprint(*printing->packed->at);
}

/* Prints "%p", and takes the letters after it that say how. False if it has no argument. */
static bool print_pointer(struct printing *printing, const struct conversion *conversion,
                          struct cursor *format)
{
    bool is_text = is_stored_as_text(printing, format);
    const struct print_expression *argument =
        take_argument(printing, is_text ? 0 : printing->kernel->long_size);
    if (!argument)
        return false;
    char symbolic = take_one_of(format, "SsFf"), letters[8] = "";
    size_t length =
        symbolic ? 0 : byte_format_length((struct bytes){.data = format->at, .size = cursor_left(format)});
    for (size_t i = 0; i < length; i++)
        letters[i] = (char)cursor_u8(format);
    if (is_text) {
        print_bytes(printing, argument->text);
    } else if (symbolic) {
        print_function(printing, evaluate(printing, argument), isupper(symbolic));
    } else if (length) {
        struct bytes bytes = evaluate_bytes(printing, argument);
        if (*letters == 'h') /* The width is the number of bytes to dump. */
            bytes.size = MIN(bytes.size, (size_t)conversion->width);
        byte_format_print(letters, bytes, is_big_endian(printing), printing->out);
    } else if (evaluate(printing, argument)) {
        print_address(printing, evaluate(printing, argument));
    } else {
        output_text(printing->out, "(nil)");
    }
    return true;
}

/* False if the conversion is unknown or has no argument. */
static bool print_conversion(struct printing *printing, struct cursor *format)
{
    struct output *out = printing->out;
    struct conversion conversion = take_conversion(printing, format);
    if (conversion.letter == 'p')
        return print_pointer(printing, &conversion, format);
    if (!conversion.letter || !strchr("scdiuxXo", conversion.letter))
        return false;
    if (conversion.letter == 'c')
        conversion.size = 1;
    const struct print_expression *argument =
        take_argument(printing, conversion.letter == 's' ? 0 : conversion.size);
    if (!argument)
        return false;
    size_t start = out->size;
    if (conversion.letter == 's') {
        print_text(printing, argument);
        if (conversion.precision >= 0)
            out->size = MIN(out->size, start + (size_t)conversion.precision);
    } else if (conversion.letter == 'c') {
        char character = (char)evaluate(printing, argument);
        output_bytes(out, &character, character ? 1 : 0);
    } else {
        print_integer(out, &conversion, evaluate(printing, argument));
    }
    pad(out, start, &conversion);
    return true;
}

static char unescape(char letter)
{
    switch (letter) {
    case 'n':
        return '\n';
    case 't':
        return '\t';
    case 'r':
        return '\r';
    default:
        return letter;
    }
}

/* False if the format and its arguments do not fit together. */
static bool print_formatted(struct printing *printing, struct bytes text)
{
    struct output *out = printing->out;
    size_t start = out->size;
    for (struct cursor format = cursor_over(text, false); cursor_left(&format);) {
        char character = (char)cursor_u8(&format);
        if (character == '\\' && cursor_left(&format))
            output_char(out, unescape((char)cursor_u8(&format)));
        else if (character != '%' || take_one_of(&format, "%"))
            output_char(out, character);
        else if (!print_conversion(printing, &format) || out->size - start > LONGEST_LINE)
            return false;
    }
    while (out->size > start && out->data[out->size - 1] == '\n')
        out->size--;
    return true;
}

static void print_raw_array(struct printing *printing, const struct field_declaration *field)
{
    struct bytes text = tracepoint_text(field->place, printing->data, printing->kernel->swapped);
    struct bytes all = field_bytes(printing, field);
    bool is_characters = field_type_contains(field, "char");
    bool is_text = is_characters || field_type_contains(field, "u8") || field_type_contains(field, "s8");
    for (size_t i = 0; i < text.size; i++)
        is_text &= isprint(text.data[i]) || isspace(text.data[i]);
    /* In an array of bytes, a zero may be data. */
    for (size_t i = text.size; !is_characters && i < all.size; i++)
        is_text &= !all.data[i];
    if (is_text)
        return print_bytes(printing, text);
    output_text(printing->out, "ARRAY[");
    print_hex_bytes(all, ", ", printing->out);
    output_char(printing->out, ']');
}

/* Pointers are printed in hex, and so are the longs that are likely to hold one. */
static void print_raw_number(struct printing *printing, const struct field_declaration *field)
{
    struct tracepoint_field place = field->place;
    bool is_address = field_type_contains(field, "long") && (!place.is_signed || place.size == 4);
    if (is_address || field_type_contains(field, "*"))
        print_address(printing, field_value(printing, field));
    else if (place.is_signed && place.size <= sizeof(int64_t))
        output_signed(printing->out, tracepoint_number(place, printing->data, printing->kernel->swapped),
                      place.size == 2 ? 2 : 0);
    else
        output_decimal(printing->out, field_value(printing, field), 0, ' ');
}

/* Replaces what was printed since `start` by the name and value of each of the event's own fields. */
static void print_raw_fields(struct printing *printing, size_t start)
{
    static const char common[] = "common_";
    struct output *out = printing->out;
    out->size = start;
    output_text(out, "[FAILED TO PARSE]");
    vector_each(field, &printing->format->fields) {
        bool is_common =
            field->name.size >= strlen(common) && memcmp(field->name.data, common, strlen(common)) == 0;
        if (is_common || out->size - start > LONGEST_LINE)
            continue;
        output_char(out, ' ');
        print_bytes(printing, field->name);
        output_char(out, '=');
        (field->is_array ? print_raw_array : print_raw_number)(printing, field);
    }
}

void event_print(const struct traced_kernel *kernel, const struct print_format *format, struct bytes data,
                 struct output *out)
{
    struct printing printing = {.kernel = kernel, .format = format, .data = data, .out = out};
    size_t start = out->size;
    if (!format->is_understood || !print_formatted(&printing, format->format))
        print_raw_fields(&printing, start);
}

void event_print_binary_printk(const struct traced_kernel *kernel, const struct print_format *format,
                               struct bytes data, struct output *out)
{
    const struct field_declaration *caller = print_format_field_named(format, "ip");
    const struct field_declaration *address = print_format_field_named(format, "fmt");
    const struct field_declaration *arguments = print_format_field_named(format, "buf");
    if (!caller || !address || !arguments)
        return event_print(kernel, format, data, out);
    struct cursor packed = cursor_over(data, kernel->swapped);
    cursor_bytes(&packed, arguments->place.offset);
    struct printing printing = {
        .kernel = kernel, .format = format, .data = data, .out = out, .packed = &packed};
    size_t start = out->size;
    print_function(&printing, field_value(&printing, caller), false);
    output_text(out, ": ");
    const struct bytes *text = kernel_addresses_string(&kernel->addresses, field_value(&printing, address));
    if (!text)
        output_format(out, "(NO FORMAT FOUND at %" PRIx64 ")", field_value(&printing, address));
    else if (!print_formatted(&printing, *text))
        print_raw_fields(&printing, start);
}
