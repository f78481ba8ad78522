#include "cli/options.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/events/event_spec.h"

#include <getopt.h>

/*
 * getopt_long returns a letter for a short option. For a long one it returns FIRST_LONG_CODE plus the
 * option's index, plus NEGATED for the --no- form.
 */
enum { FIRST_LONG_CODE = 256, NEGATED = 1 << 16, HELP_CODE = 'h' };

void options_flatten(const struct option_spec *specs, size_t offset, option_list *flat)
{
    for (; specs->type != OPTION_END; specs++) {
        if (specs->type == OPTION_GROUP)
            options_flatten(specs->group, offset + specs->offset, flat);
        else
            vector_push(flat, *specs)->offset += offset;
    }
}

static bool is_negatable(const struct option_spec *spec)
{
    return spec->type == OPTION_CHOICE;
}

void option_list_names(const struct option_spec *spec, text_list *names)
{
    size_t first = names->count;
    text_split(spec->name ?: "", "|", names);
    if (is_negatable(spec))
        vector_push(names, text_format("no-%s", names->items[first]));
}

void option_describe(const struct option_spec *spec, struct output *out)
{
    if (spec->letter)
        output_format(out, "-%c%s", spec->letter, spec->name ? ", " : "");
    if (spec->name)
        output_format(out, "--%s%.*s", is_negatable(spec) ? "[no-]" : "", (int)strcspn(spec->name, "|"),
                      spec->name);
    if (spec->value_name)
        output_format(out, "%s%s", text_after(spec->value_name, "[=") ? "" : " ", spec->value_name);
}

void option_describe_aliases(const struct option_spec *spec, struct output *out)
{
    for (const char *bar = strchr(spec->name ?: "", '|'); bar; bar = strchr(bar + 1, '|'))
        output_format(out, " (also --%.*s)", (int)strcspn(bar + 1, "|"), bar + 1);
}

/* The numbers in a list are pids or CPUs, and the kernel's PID_MAX_LIMIT is 2^22. */
enum { LARGEST_LISTED_NUMBER = 1 << 22 };

static bool store(const struct option_spec *spec, void *member, const char *value, bool negated,
                  struct error *error)
{
    char *end;
    switch (spec->type) {
    case OPTION_FLAG:
        *(bool *)member = true;
        return true;
    case OPTION_CHOICE:
        *(enum choice *)member = negated ? CHOICE_NO : CHOICE_YES;
        return true;
    case OPTION_TEXT:
        *(const char **)member = value;
        return true;
    case OPTION_NUMBER:
        return (text_to_number(value, member) && *(uint64_t *)member) ||
               FAIL(error, "expected a whole number above 0");
    case OPTION_REAL:
        *(double *)member = strtod(value, &end);
        return (end > value && !*end && *(double *)member >= 0) ||
               FAIL(error, "expected a number, at least 0");
    case OPTION_SECONDS:
        return (text_to_duration(value, SECOND, member) && *(uint64_t *)member) ||
               FAIL(error, "expected a time such as 5, 0.5 or 200ms");
    case OPTION_TEXTS:
        text_split(value, ",", member);
        return true;
    case OPTION_PATHS:
    case OPTION_FILES:
        vector_push((text_list *)member, text_copy(value));
        return true;
    case OPTION_NUMBERS:
        return text_to_list(value, LARGEST_LISTED_NUMBER, member) ||
               FAIL(error, "expected numbers such as 1,4-7");
    default:
        return true;
    }
}

static bool apply(const struct option_spec *spec, void *settings, const char *value, bool negated,
                  struct error *error)
{
    void *member = (char *)settings + spec->offset;
    if (spec->type == OPTION_CUSTOM)
        return spec->parse(member, value, error);
    if (store(spec, member, value, negated, error))
        return true;
    if (spec->name)
        return FAIL_USAGE(error, "--%.*s %s: %s", (int)strcspn(spec->name, "|"), spec->name, value,
                          error->message);
    return FAIL_USAGE(error, "-%c %s: %s", spec->letter, value, error->message);
}

struct getopt_tables {
    struct output letters;
    VECTOR(struct option) names;
    text_list owned;
};

static void build_tables(const option_list *flat, bool stop_at_operand, struct getopt_tables *tables)
{
    output_text(&tables->letters, stop_at_operand ? "+:h" : ":h");
    vector_push(&tables->names,
                (struct option){.name = "help", .has_arg = no_argument, .flag = NULL, .val = HELP_CODE});
    vector_each(spec, flat) {
        int argument = no_argument;
        if (spec->value_name)
            argument = *spec->value_name == '[' ? optional_argument : required_argument;
        if (spec->letter)
            output_format(&tables->letters, "%c%.*s", spec->letter, argument, "::");
        size_t first = tables->owned.count;
        option_list_names(spec, &tables->owned);
        for (size_t i = first; i < tables->owned.count; i++) {
            int code = FIRST_LONG_CODE + (int)(spec - flat->items) +
                       (is_negatable(spec) && i + 1 == tables->owned.count ? NEGATED : 0);
            vector_push(&tables->names,
                        (struct option){
                            .name = tables->owned.items[i], .has_arg = argument, .flag = NULL, .val = code});
        }
    }
    vector_push(&tables->names, (struct option){0});
}

static void tables_free(struct getopt_tables *tables)
{
    output_free(&tables->letters);
    vector_free(&tables->names);
    text_list_free(&tables->owned);
}

static const struct option_spec *spec_for(const option_list *flat, int code)
{
    vector_each(spec, flat)
        if (code < FIRST_LONG_CODE ? spec->letter == code
                                   : spec - flat->items == (code & ~NEGATED) - FIRST_LONG_CODE)
            return spec;
    return NULL;
}

/* How many long options begin with this word, ignoring its dashes and its value. */
static size_t count_completions(const text_list *names, const char *word)
{
    size_t count = 0;
    word += strspn(word, "-");
    vector_each(name, names)
        count += strncmp(*name, word, strcspn(word, "=")) == 0;
    return count;
}

static bool refuse(int code, const char *word, const text_list *names, struct error *error)
{
    char letter[] = {'-', (char)optopt, 0};
    const char *name = optopt && optopt < FIRST_LONG_CODE ? letter : word;
    int length = (int)strcspn(name, "=");
    if (code == ':')
        return FAIL_USAGE(error, "%.*s needs a value", length, name);
    if (!optopt && count_completions(names, word) > 1)
        return FAIL_USAGE(error, "%.*s is short for several options; spell it out", length, name);
    return FAIL_USAGE(error,
                      optopt >= FIRST_LONG_CODE ? "%.*s takes no value" : "the option %.*s is not supported",
                      length, name);
}

enum parse_result options_parse(const struct option_spec *specs, void *settings, char **arguments,
                                bool stop_at_operand, char ***operands, struct error *error)
{
    AUTO_VECTOR option_list flat = {0};
    CLEANUP(tables_free) struct getopt_tables tables = {0};
    options_flatten(specs, 0, &flat);
    build_tables(&flat, stop_at_operand, &tables);
    int count = 0;
    while (arguments[count])
        count++;
    optind = 0;
    for (int code, index = 0; (code = getopt_long(count, arguments, output_string(&tables.letters),
                                                  tables.names.items, &index)) != -1;) {
        if (code == HELP_CODE)
            return HELP_WANTED;
        const struct option_spec *spec = code == '?' || code == ':' ? NULL : spec_for(&flat, code);
        if (!spec) {
            refuse(code, arguments[optind - 1], &tables.owned, error);
            return PARSE_FAILED;
        }
        const char *value = optarg;
        /*
         * Some tools pass "-F 99" as one argument. A text, such as a separator, may really begin with a
         * blank.
         */
        if (value && code < FIRST_LONG_CODE && value != arguments[optind - 1] && spec->type != OPTION_TEXT)
            value += strspn(value, " ");
        bool may_follow = spec->value_name && *spec->value_name == '[' && spec->value_name[1] != '=';
        if (!value && may_follow && optind < count && *arguments[optind] != '-')
            value = arguments[optind++];
        if (!apply(spec, settings, value, code & NEGATED, error))
            return PARSE_FAILED;
        while (spec->type == OPTION_FILES && optind < count && *arguments[optind] != '-')
            apply(spec, settings, arguments[optind++], false, error);
    }
    *operands = arguments + optind;
    return PARSED;
}

void options_release(const struct option_spec *specs, void *settings)
{
    AUTO_VECTOR option_list flat = {0};
    options_flatten(specs, 0, &flat);
    vector_each(spec, &flat) {
        void *member = (char *)settings + spec->offset;
        if (spec->type == OPTION_TEXTS || spec->type == OPTION_PATHS || spec->type == OPTION_FILES)
            text_list_free(member);
        else if (spec->type == OPTION_NUMBERS)
            vector_free((int_vector *)member);
    }
}
