#include "format/tracepoint/print_format.h"

#include "base/output.h"
#include "base/text.h"
#include "format/softirqs.h"

#include <ctype.h>

/* These limits are arbitrary. No format of Linux 5.10, 6.1 or 6.12 reaches them. */
enum { DEEPEST_EXPRESSION = 256, MOST_FIELDS = 1024 };

enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_NUMBER, TOKEN_STRING, TOKEN_CHARACTER, TOKEN_PUNCTUATION };

/* The position in the text. The parser copies it to look ahead. */
struct scanner {
    enum token_kind kind;
    struct bytes token; /* without the quotes of a string or character */
    const uint8_t *at, *end;
};

struct parser {
    struct scanner scanner;
    struct print_format *format;
    uint32_t long_size;
    unsigned depth;
    bool failed; /* After a failure the parser sees only TOKEN_END, so every loop ends. */
};

/* A higher precedence binds more tightly. */
static const struct binary_operator {
    const char *text;
    enum print_operation operation;
    unsigned precedence;
} binary_operators[] = {
    {.text = "||", .operation = OP_OR, .precedence = 1},
    {.text = "&&", .operation = OP_AND, .precedence = 2},
    {.text = "|", .operation = OP_BIT_OR, .precedence = 3},
    {.text = "^", .operation = OP_BIT_XOR, .precedence = 4},
    {.text = "&", .operation = OP_BIT_AND, .precedence = 5},
    {.text = "==", .operation = OP_EQUAL, .precedence = 6},
    {.text = "!=", .operation = OP_UNEQUAL, .precedence = 6},
    {.text = "<", .operation = OP_LESS, .precedence = 7},
    {.text = "<=", .operation = OP_LESS_OR_EQUAL, .precedence = 7},
    {.text = ">", .operation = OP_GREATER, .precedence = 7},
    {.text = ">=", .operation = OP_GREATER_OR_EQUAL, .precedence = 7},
    {.text = "<<", .operation = OP_SHIFT_LEFT, .precedence = 8},
    {.text = ">>", .operation = OP_SHIFT_RIGHT, .precedence = 8},
    {.text = "+", .operation = OP_ADD, .precedence = 9},
    {.text = "-", .operation = OP_SUBTRACT, .precedence = 9},
    {.text = "*", .operation = OP_MULTIPLY, .precedence = 10},
    {.text = "/", .operation = OP_DIVIDE, .precedence = 10},
    {.text = "%", .operation = OP_REMAINDER, .precedence = 10},
};

/* The kernel's macros. One without operands takes the bare name of a field. */
static const struct helper {
    const char *name;
    enum print_operation operation;
    unsigned operands;
} helpers[] = {
    {.name = "__get_str", .operation = OP_DYNAMIC_TEXT},
    {.name = "__get_rel_str", .operation = OP_DYNAMIC_TEXT},
    {.name = "__get_dynamic_array", .operation = OP_DYNAMIC_ARRAY},
    {.name = "__get_rel_dynamic_array", .operation = OP_DYNAMIC_ARRAY},
    {.name = "__get_sockaddr", .operation = OP_DYNAMIC_ARRAY},
    {.name = "__get_rel_sockaddr", .operation = OP_DYNAMIC_ARRAY},
    {.name = "__get_dynamic_array_len", .operation = OP_DYNAMIC_SIZE},
    {.name = "__get_rel_dynamic_array_len", .operation = OP_DYNAMIC_SIZE},
    {.name = "__get_bitmask", .operation = OP_BITMASK},
    {.name = "__get_rel_bitmask", .operation = OP_BITMASK},
    {.name = "__get_cpumask", .operation = OP_CPU_LIST},
    {.name = "__get_rel_cpumask", .operation = OP_CPU_LIST},
    {.name = "__print_flags", .operation = OP_FLAGS, .operands = 2},
    {.name = "__print_symbolic", .operation = OP_SYMBOLIC, .operands = 1},
    {.name = "__print_hex", .operation = OP_HEX, .operands = 2},
    {.name = "__print_hex_str", .operation = OP_HEX_STRING, .operands = 2},
    {.name = "__print_array", .operation = OP_ARRAY, .operands = 3},
};

uint64_t print_operation_apply(enum print_operation operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case OP_OR:
        return left || right;
    case OP_AND:
        return left && right;
    case OP_BIT_OR:
        return left | right;
    case OP_BIT_XOR:
        return left ^ right;
    case OP_BIT_AND:
        return left & right;
    case OP_EQUAL:
        return left == right;
    case OP_UNEQUAL:
        return left != right;
    case OP_LESS:
        return left < right;
    case OP_LESS_OR_EQUAL:
        return left <= right;
    case OP_GREATER:
        return left > right;
    case OP_GREATER_OR_EQUAL:
        return left >= right;
    case OP_SHIFT_LEFT:
        return left << right % 64;
    case OP_SHIFT_RIGHT:
        return left >> right % 64;
    case OP_ADD:
        return left + right;
    case OP_SUBTRACT:
        return left - right;
    case OP_MULTIPLY:
        return left * right;
    case OP_DIVIDE:
        return right ? left / right : 0;
    case OP_REMAINDER:
        return right ? left % right : 0;
    default:
        return 0;
    }
}

/* A string or character that is not closed counts as punctuation, which no rule accepts. */
static void scan_quoted(struct scanner *scanner)
{
    const uint8_t quote = *scanner->at++, *start = scanner->at;
    while (scanner->at < scanner->end && *scanner->at != quote)
        scanner->at += *scanner->at == '\\' && scanner->at + 1 < scanner->end ? 2 : 1;
    if (scanner->at == scanner->end) {
        scanner->kind = TOKEN_PUNCTUATION;
        scanner->token = (struct bytes){.data = start - 1, .size = 1};
        return;
    }
    scanner->kind = quote == '"' ? TOKEN_STRING : TOKEN_CHARACTER;
    scanner->token = (struct bytes){.data = start, .size = (size_t)(scanner->at++ - start)};
}

static bool is_two_character_operator(const uint8_t *text)
{
    static const char pairs[] = "||&&==!=<=>=<<>>->";
    for (const char *pair = pairs; *pair; pair += 2)
        if (memcmp(pair, text, 2) == 0)
            return true;
    return false;
}

/* Moves to the next token. */
static void scan(struct scanner *scanner)
{
    while (scanner->at < scanner->end && (isspace(*scanner->at) || !*scanner->at))
        scanner->at++;
    const uint8_t *start = scanner->at;
    if (start == scanner->end) {
        scanner->kind = TOKEN_END;
    } else if (*start == '"' || *start == '\'') {
        return scan_quoted(scanner);
    } else if (isalnum(*start) || *start == '_') {
        scanner->kind = isdigit(*start) ? TOKEN_NUMBER : TOKEN_NAME;
        while (scanner->at < scanner->end && (isalnum(*scanner->at) || *scanner->at == '_'))
            scanner->at++;
    } else {
        scanner->kind = TOKEN_PUNCTUATION;
        scanner->at += scanner->end - start >= 2 && is_two_character_operator(start) ? 2 : 1;
    }
    scanner->token = (struct bytes){.data = start, .size = (size_t)(scanner->at - start)};
}

static bool sees(const struct scanner *scanner, const char *punctuation)
{
    return scanner->kind == TOKEN_PUNCTUATION && bytes_equal_text(scanner->token, punctuation);
}

static bool take(struct parser *parser, const char *punctuation)
{
    bool is_next = sees(&parser->scanner, punctuation);
    if (is_next)
        scan(&parser->scanner);
    return is_next;
}

/* Returns a placeholder, so that callers need not test for failure. */
static const struct print_expression *fail(struct parser *parser)
{
    static const struct print_expression placeholder = {.operation = OP_CONSTANT};
    parser->failed = true;
    parser->scanner.at = parser->scanner.end;
    scan(&parser->scanner);
    return &placeholder;
}

static void expect(struct parser *parser, const char *punctuation)
{
    if (!take(parser, punctuation))
        fail(parser);
}

static const struct print_expression *add(struct parser *parser, struct print_expression node)
{
    for (size_t i = 0; i < COUNT_OF(node.operands) && node.operands[i]; i++)
        node.height = (uint16_t)MAX(node.height, node.operands[i]->height + 1);
    if (node.height > DEEPEST_EXPRESSION)
        return fail(parser);
    return arena_copy(&parser->format->arena, &node, sizeof node);
}

static const struct print_expression *add_number(struct parser *parser, uint64_t number)
{
    return add(parser, (struct print_expression){.operation = OP_CONSTANT, .number = number});
}

/* Constant operands are combined at once, since the tables of __print_flags need their values. */
static const struct print_expression *add_binary(struct parser *parser, enum print_operation operation,
                                                 const struct print_expression *left,
                                                 const struct print_expression *right)
{
    /* A name that we do not know counts as 0 in arithmetic, as in perf, but no value is taken to equal it. */
    if (operation == OP_EQUAL && (left->is_unknown || right->is_unknown))
        return add_number(parser, false);
    if (left->operation != OP_CONSTANT || right->operation != OP_CONSTANT)
        return add(parser, (struct print_expression){.operation = operation, .operands = {left, right}});
    return add_number(parser, print_operation_apply(operation, left->number, right->number));
}

/* The size of an integer type, or of what a pointer to one points at. 0 if we do not know the type. */
static uint32_t size_of_type(struct bytes type, uint32_t long_size)
{
    static const char *const names_by_size[] = {[1] = "char u8 s8 __u8 __s8 uint8_t",
                                                [2] = "short u16 s16 __u16 __s16 uint16_t",
                                                [4] = "int u32 s32 __u32 __s32 uint32_t",
                                                [8] = "u64 s64 __u64 __s64 uint64_t"};
    struct scanner scanner = {.at = type.data, .end = type.data + type.size};
    uint32_t size = 0, longs = 0;
    for (scan(&scanner); scanner.kind == TOKEN_NAME; scan(&scanner)) {
        AUTO_FREE char *word = text_copy_part((const char *)scanner.token.data, scanner.token.size);
        longs += text_equal(word, "long");
        for (uint32_t each = 1; each < COUNT_OF(names_by_size) && !size; each *= 2)
            if (text_has_word(names_by_size[each], word))
                size = each;
    }
    if (longs)
        return longs == 1 ? long_size : 8;
    return size;
}

static bool is_pointer_type(struct bytes type)
{
    return memchr(type.data, '*', type.size);
}

/* Takes what could be a type and its closing parenthesis, such as "struct page *)". */
static bool take_type(struct parser *parser, struct bytes *type)
{
    struct scanner ahead = parser->scanner;
    if (ahead.kind != TOKEN_NAME || bytes_equal_text(ahead.token, "REC"))
        return false;
    while (ahead.kind == TOKEN_NAME || sees(&ahead, "*"))
        scan(&ahead);
    if (!sees(&ahead, ")"))
        return false;
    const uint8_t *start = parser->scanner.token.data;
    *type = (struct bytes){.data = start, .size = (size_t)(ahead.token.data - start)};
    parser->scanner = ahead;
    scan(&parser->scanner);
    return true;
}

static const struct field_declaration *take_field(struct parser *parser)
{
    AUTO_FREE char *name =
        text_copy_part((const char *)parser->scanner.token.data, parser->scanner.token.size);
    const struct field_declaration *field = print_format_field_named(parser->format, name);
    scan(&parser->scanner);
    if (!field)
        fail(parser);
    return field;
}

/* Takes a string and those that directly follow it, which C joins. */
static struct bytes take_strings(struct parser *parser)
{
    AUTO_OUTPUT struct output joined = {0};
    for (; parser->scanner.kind == TOKEN_STRING; scan(&parser->scanner))
        output_bytes(&joined, parser->scanner.token.data, parser->scanner.token.size);
    const char *kept = arena_text(&parser->format->arena, output_string(&joined), joined.size);
    return (struct bytes){.data = (const uint8_t *)kept, .size = joined.size};
}

/*
 * Older kernels name enum constants in formats without giving their values. Like perf, we know those of
 * softirqs and hrtimers.
 */
static const struct print_expression *add_name(struct parser *parser, struct bytes name)
{
    struct print_expression node = {.operation = OP_CONSTANT, .text = name, .is_unknown = true};
    AUTO_FREE char *text = text_copy_part((const char *)name.data, name.size);
    for (unsigned vector = 0; vector < SOFTIRQ_COUNT; vector++) {
        const char *suffix = text_after(text, softirq_name(vector));
        if (suffix && text_equal(suffix, "_SOFTIRQ"))
            return add_number(parser, vector);
    }
    if (text_has_word("HRTIMER_NORESTART HRTIMER_RESTART", text))
        return add_number(parser, text_equal(text, "HRTIMER_RESTART"));
    return add(parser, node);
}

static const struct print_expression *parse_expression(struct parser *parser);
static const struct print_expression *parse_unary(struct parser *parser);

/* Parses each `, { value, "name" }` that follows. Some tables end with an empty pair of braces. */
static const struct named_value *parse_entries(struct parser *parser)
{
    const struct named_value *first = NULL, **last = &first;
    while (take(parser, ",") && take(parser, "{")) {
        if (take(parser, "}"))
            continue;
        const struct print_expression *value = parse_expression(parser);
        expect(parser, ",");
        const struct print_expression *name = parse_expression(parser);
        expect(parser, "}");
        if (value->operation != OP_CONSTANT || name->operation != OP_CONSTANT)
            fail(parser);
        if (!name->text.data) /* A null name ends the kernel's table. */
            continue;
        struct named_value *entry = ARENA_NEW(&parser->format->arena, struct named_value);
        *entry =
            (struct named_value){.value = value->is_unknown ? UINT64_MAX : value->number, .name = name->text};
        *last = entry;
        last = &entry->next;
    }
    return first;
}

/* This and the next three functions start after the opening parenthesis. */
static const struct print_expression *parse_helper(struct parser *parser, const struct helper *helper)
{
    struct print_expression node = {.operation = helper->operation};
    if (!helper->operands)
        node.field = take_field(parser);
    for (unsigned i = 0; i < helper->operands; i++) {
        if (i)
            expect(parser, ",");
        node.operands[i] = parse_expression(parser);
    }
    if (helper->operation == OP_FLAGS || helper->operation == OP_SYMBOLIC)
        node.entries = parse_entries(parser);
    expect(parser, ")");
    return add(parser, node);
}

static const struct print_expression *parse_sizeof(struct parser *parser)
{
    struct bytes type;
    if (take_type(parser, &type)) {
        uint32_t size = is_pointer_type(type) ? parser->long_size : size_of_type(type, parser->long_size);
        return size ? add_number(parser, size) : fail(parser);
    }
    const struct print_expression *operand = parse_expression(parser);
    expect(parser, ")");
    return operand->operation == OP_FIELD ? add_number(parser, operand->field->place.size) : fail(parser);
}

static const struct print_expression *parse_call(struct parser *parser, struct bytes name)
{
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        if (bytes_equal_text(name, helpers[i].name))
            return parse_helper(parser, &helpers[i]);
    if (bytes_equal_text(name, "sizeof"))
        return parse_sizeof(parser);
    if (!bytes_equal_text(name, "__builtin_expect"))
        return fail(parser);
    const struct print_expression *value = parse_expression(parser);
    expect(parser, ",");
    parse_expression(parser);
    expect(parser, ")");
    return value;
}

/* We do not know the kernel's typedefs, so "(name)" is a cast if an operand follows it. */
static const struct print_expression *parse_cast_or_group(struct parser *parser)
{
    const struct scanner *next = &parser->scanner;
    struct bytes type;
    if (!take_type(parser, &type)) {
        const struct print_expression *inner = parse_expression(parser);
        expect(parser, ")");
        return inner;
    }
    uint32_t size = is_pointer_type(type) ? parser->long_size : size_of_type(type, parser->long_size);
    bool is_operator_next = next->kind == TOKEN_PUNCTUATION && !sees(next, "(") && !sees(next, "~") &&
                            !sees(next, "!") && !(size && sees(next, "-"));
    if (next->kind == TOKEN_END || is_operator_next)
        return add_name(parser, type);
    uint64_t mask = size && size < 8 ? (1ULL << 8 * size) - 1 : UINT64_MAX;
    const struct print_expression *operand = parse_unary(parser);
    if (operand->operation == OP_CONSTANT)
        return add_binary(parser, OP_BIT_AND, operand, add_number(parser, mask));
    return add(parser, (struct print_expression){
                           .operation = OP_CAST, .number = mask, .text = type, .operands = {operand}});
}

static const struct print_expression *parse_primary(struct parser *parser)
{
    enum token_kind kind = parser->scanner.kind;
    struct print_expression constant = {.operation = OP_CONSTANT, .text = parser->scanner.token};
    if (take(parser, "("))
        return parse_cast_or_group(parser);
    if (kind == TOKEN_STRING) {
        constant.text = take_strings(parser);
        return add(parser, constant);
    }
    scan(&parser->scanner);
    if (kind == TOKEN_NUMBER) {
        AUTO_FREE char *digits = text_copy_part((const char *)constant.text.data, constant.text.size);
        constant.number = strtoull(digits, NULL, 0);
        return add(parser, constant);
    }
    if (kind == TOKEN_CHARACTER) {
        constant.number = constant.text.size == 1 ? constant.text.data[0] : 0;
        return add(parser, constant);
    }
    if (kind != TOKEN_NAME)
        return fail(parser);
    if (bytes_equal_text(constant.text, "REC"))
        return add(parser, (struct print_expression){.operation = OP_EVENT});
    return take(parser, "(") ? parse_call(parser, constant.text) : add_name(parser, constant.text);
}

/* The size of the elements of an array field, or of those that a cast such as "(u32 *)" gives it. */
static uint32_t element_size(const struct parser *parser, const struct print_expression *array)
{
    if (array->operation == OP_CAST)
        return size_of_type(array->text, parser->long_size);
    if (!array->field || !array->field->is_array)
        return 0;
    if (array->field->array_length)
        return array->field->place.size / array->field->array_length;
    return size_of_type(array->field->type, parser->long_size);
}

static const struct print_expression *parse_postfix(struct parser *parser)
{
    const struct print_expression *node = parse_primary(parser);
    if (node->operation == OP_EVENT && take(parser, "->")) {
        const struct field_declaration *field = take_field(parser);
        if (field)
            node = add(parser, (struct print_expression){.operation = OP_FIELD, .field = field});
    }
    if (!take(parser, "["))
        return node;
    const struct print_expression *index = parse_expression(parser);
    expect(parser, "]");
    uint32_t size = element_size(parser, node);
    if (!size)
        return fail(parser);
    return add(parser,
               (struct print_expression){.operation = OP_ELEMENT, .number = size, .operands = {node, index}});
}

/*
 * Runs one rule of the grammar, unless the nesting has become too deep. Every recursion passes through here.
 */
static const struct print_expression *descend(struct parser *parser,
                                              const struct print_expression *rule(struct parser *))
{
    const struct print_expression *node = ++parser->depth > DEEPEST_EXPRESSION ? fail(parser) : rule(parser);
    parser->depth--;
    return node;
}

static const struct print_expression *parse_prefixed(struct parser *parser)
{
    if (take(parser, "-"))
        return add_binary(parser, OP_SUBTRACT, add_number(parser, 0), parse_unary(parser));
    if (take(parser, "!"))
        return add_binary(parser, OP_EQUAL, add_number(parser, 0), parse_unary(parser));
    if (take(parser, "~"))
        return add_binary(parser, OP_BIT_XOR, add_number(parser, UINT64_MAX), parse_unary(parser));
    return take(parser, "+") ? parse_unary(parser) : parse_postfix(parser);
}

static const struct print_expression *parse_unary(struct parser *parser)
{
    return descend(parser, parse_prefixed);
}

static const struct binary_operator *next_operator(const struct scanner *scanner)
{
    for (size_t i = 0; i < COUNT_OF(binary_operators); i++)
        if (sees(scanner, binary_operators[i].text))
            return &binary_operators[i];
    return NULL;
}

/* Parses operands that are joined by operators of a precedence above `floor`. */
static const struct print_expression *parse_binary(struct parser *parser, unsigned floor)
{
    const struct print_expression *left = parse_unary(parser);
    for (const struct binary_operator *next;
         (next = next_operator(&parser->scanner)) && next->precedence > floor;) {
        scan(&parser->scanner);
        left = add_binary(parser, next->operation, left, parse_binary(parser, next->precedence));
    }
    return left;
}

static const struct print_expression *parse_choice(struct parser *parser)
{
    const struct print_expression *condition = parse_binary(parser, 0);
    if (!take(parser, "?"))
        return condition;
    const struct print_expression *if_true = parse_expression(parser);
    expect(parser, ":");
    const struct print_expression *if_false = parse_expression(parser);
    if (condition->operation == OP_CONSTANT)
        return condition->number ? if_true : if_false;
    return add(parser,
               (struct print_expression){.operation = OP_CHOICE, .operands = {condition, if_true, if_false}});
}

static const struct print_expression *parse_expression(struct parser *parser)
{
    return descend(parser, parse_choice);
}

void print_format_parse(struct print_format *format, struct bytes text, uint32_t long_size)
{
    static const char label[] = "\nprint fmt:";
    *format = (struct print_format){0};
    const uint8_t *end = text.data + text.size, *line = memmem(text.data, text.size, label, strlen(label));
    struct bytes declarations = {.data = text.data, .size = (size_t)((line ?: end) - text.data)};
    for (struct field_declaration field;
         format->fields.count < MOST_FIELDS && field_declaration_next(&declarations, &field);)
        vector_push(&format->fields, field);
    if (!line)
        return;
    struct parser parser = {
        .scanner = {.at = line + strlen(label), .end = end}, .format = format, .long_size = long_size};
    scan(&parser.scanner);
    if (parser.scanner.kind != TOKEN_STRING)
        return;
    format->format = take_strings(&parser);
    while (take(&parser, ","))
        vector_push(&format->arguments, parse_expression(&parser));
    format->is_understood = !parser.failed && parser.scanner.kind == TOKEN_END;
}

void print_format_free(struct print_format *format)
{
    vector_free(&format->fields);
    vector_free(&format->arguments);
    arena_free(&format->arena);
}

const struct field_declaration *print_format_field_named(const struct print_format *format, const char *name)
{
    vector_each(field, &format->fields)
        if (bytes_equal_text(field->name, name))
            return field;
    return NULL;
}
