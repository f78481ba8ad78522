#include "format/imports/pprof.h"

struct field {
    uint64_t number;
    enum wire_type type;
    uint64_t value;     /* unless it is WIRE_SIZED */
    struct cursor body; /* if it is */
};

/* False at the end of the message, or if the field is damaged, which fails the cursor. */
static bool next_field(struct cursor *message, struct field *field)
{
    if (!cursor_left(message))
        return false;
    uint64_t key = cursor_varint(message);
    *field = (struct field){.number = key >> WIRE_TYPE_BITS, .type = key % (1 << WIRE_TYPE_BITS)};
    if (field->type == WIRE_VARINT)
        field->value = cursor_varint(message);
    else if (field->type == WIRE_SIZED)
        field->body = cursor_narrow(message, cursor_varint(message));
    else if (field->type == WIRE_FIXED_64)
        cursor_u64(message);
    else if (field->type == WIRE_FIXED_32)
        cursor_u32(message);
    else
        cursor_fail(message);
    return !message->failed;
}

/* The numbers of a message whose fields are all numbers, or of which only those matter. */
struct numbers {
    uint64_t of[MAPPING_FILE_NAME + 1];
};

/* Damage in the field's body fails `parent`. */
static struct numbers read_numbers(struct field *outer, struct cursor *parent)
{
    struct numbers numbers = {0};
    for (struct field field; next_field(&outer->body, &field);)
        if (field.number < COUNT_OF(numbers.of))
            numbers.of[field.number] = field.value;
    if (outer->body.failed)
        cursor_fail(parent);
    return numbers;
}

/* A repeated number is either packed into one field, or has a field for each value. */
static void read_repeated(struct field *field, u64_vector *values, struct cursor *parent)
{
    if (field->type == WIRE_VARINT)
        vector_push(values, field->value);
    while (cursor_left(&field->body))
        vector_push(values, cursor_varint(&field->body));
    if (field->body.failed)
        cursor_fail(parent);
}

static struct pprof_value_type read_value_type(struct field *field, struct cursor *parent)
{
    struct numbers numbers = read_numbers(field, parent);
    return (struct pprof_value_type){.type = numbers.of[VALUE_TYPE_TYPE],
                                     .unit = numbers.of[VALUE_TYPE_UNIT]};
}

static void read_location(struct pprof_file *file, struct field *outer, struct cursor *parent)
{
    struct pprof_location location = {.first_line = file->lines.count};
    struct cursor body = outer->body;
    for (struct field field; next_field(&body, &field);) {
        if (field.number != LOCATION_LINE)
            continue;
        struct numbers line = read_numbers(&field, parent);
        vector_push(&file->lines,
                    (struct pprof_line){.function = line.of[LINE_FUNCTION], .line = line.of[LINE_NUMBER]});
        location.line_count++;
    }
    struct numbers numbers = read_numbers(outer, parent);
    location.id = numbers.of[LOCATION_ID];
    location.mapping = numbers.of[LOCATION_MAPPING];
    location.address = numbers.of[LOCATION_ADDRESS];
    vector_push(&file->locations, location);
}

static void read_field(struct pprof_file *file, struct field *field, struct cursor *profile)
{
    struct numbers numbers;
    switch (field->number) {
    case PROFILE_SAMPLE_TYPE:
        vector_push(&file->types, read_value_type(field, profile));
        break;
    case PROFILE_MAPPING:
        numbers = read_numbers(field, profile);
        vector_push(&file->mappings, (struct pprof_mapping){.id = numbers.of[MAPPING_ID],
                                                            .start = numbers.of[MAPPING_START],
                                                            .offset = numbers.of[MAPPING_OFFSET],
                                                            .file_name = numbers.of[MAPPING_FILE_NAME]});
        break;
    case PROFILE_LOCATION:
        read_location(file, field, profile);
        break;
    case PROFILE_FUNCTION:
        numbers = read_numbers(field, profile);
        vector_push(&file->functions, (struct pprof_function){.id = numbers.of[FUNCTION_ID],
                                                              .name = numbers.of[FUNCTION_NAME],
                                                              .system_name = numbers.of[FUNCTION_SYSTEM_NAME],
                                                              .file_name = numbers.of[FUNCTION_FILE_NAME]});
        break;
    case PROFILE_STRING:
        vector_push(&file->strings, cursor_rest(&field->body));
        break;
    case PROFILE_TIME:
        file->time = field->value;
        break;
    case PROFILE_DURATION:
        file->duration = field->value;
        break;
    case PROFILE_PERIOD_TYPE:
        file->period_type = read_value_type(field, profile);
        break;
    case PROFILE_PERIOD:
        file->period = field->value;
        break;
    case PROFILE_COMMENT:
        read_repeated(field, &file->comments, profile);
        break;
    case PROFILE_DEFAULT_TYPE:
        file->default_type = field->value;
        break;
    default:
        break;
    }
}

/*
 * Text can pass for a field or two, since a line end is the key of a sample type. But it lacks the small
 * bytes with which the fields inside a message begin.
 */
bool pprof_recognise(struct bytes contents)
{
    enum { FIELDS_JUDGED = 16, LARGEST_INNER_KEY = 0x8 };
    struct cursor profile = cursor_over(contents, false);
    size_t fields = 0;
    bool is_binary = false;
    for (struct field field; fields < FIELDS_JUDGED && next_field(&profile, &field); fields++) {
        bool is_message = field.number <= PROFILE_STRING || field.number == PROFILE_PERIOD_TYPE;
        if (!field.number || field.number > PROFILE_LAST_FIELD ||
            (field.number != PROFILE_COMMENT && field.type != (is_message ? WIRE_SIZED : WIRE_VARINT)))
            return false;
        is_binary |= is_message && (!cursor_left(&field.body) || *field.body.at <= LARGEST_INNER_KEY);
    }
    return fields > 1 && is_binary;
}

bool pprof_open(struct pprof_file *file, struct bytes contents)
{
    *file = (struct pprof_file){.contents = contents};
    struct cursor profile = cursor_over(contents, false);
    for (struct field field; next_field(&profile, &field);)
        read_field(file, &field, &profile);
    return !profile.failed;
}

void pprof_free(struct pprof_file *file)
{
    vector_free(&file->strings);
    vector_free(&file->types);
    vector_free(&file->mappings);
    vector_free(&file->functions);
    vector_free(&file->locations);
    vector_free(&file->lines);
    vector_free(&file->comments);
}

bool pprof_next_sample(struct cursor *rest, struct pprof_sample *sample)
{
    struct field outer;
    do {
        if (!next_field(rest, &outer))
            return false;
    } while (outer.number != PROFILE_SAMPLE);
    sample->locations.count = sample->values.count = sample->labels.count = 0;
    for (struct field field; next_field(&outer.body, &field);) {
        if (field.number == SAMPLE_LOCATIONS || field.number == SAMPLE_VALUES) {
            read_repeated(&field, field.number == SAMPLE_VALUES ? &sample->values : &sample->locations, rest);
        } else if (field.number == SAMPLE_LABEL) {
            struct numbers label = read_numbers(&field, rest);
            vector_push(&sample->labels, (struct pprof_label){.key = label.of[LABEL_KEY],
                                                              .text = label.of[LABEL_TEXT],
                                                              .number = label.of[LABEL_NUMBER]});
        }
    }
    if (outer.body.failed)
        cursor_fail(rest);
    return !rest->failed;
}

void pprof_sample_free(struct pprof_sample *sample)
{
    vector_free(&sample->locations);
    vector_free(&sample->values);
    vector_free(&sample->labels);
}
