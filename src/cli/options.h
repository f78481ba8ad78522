/* One table of options for each command, which feeds parsing, --help, the manuals and shell completion. */
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "base/vector.h"

enum option_type {
    OPTION_END,
    OPTION_FLAG,     /* bool */
    OPTION_CHOICE,   /* enum choice, set by --NAME or --no-NAME */
    OPTION_TEXT,     /* const char * */
    OPTION_NUMBER,   /* uint64_t, at least 1 */
    OPTION_REAL,     /* double, at least 0 */
    OPTION_SECONDS,  /* uint64_t nanoseconds; a bare number is seconds */
    OPTION_TEXTS,    /* text_list, appended to from a list with commas */
    OPTION_PATHS,    /* text_list, appended to */
    OPTION_FILES,    /* text_list, appended to from all words up to the next option, as a glob gives them */
    OPTION_NUMBERS,  /* int_vector, appended to from a list such as 0,2-3 */
    OPTION_CUSTOM,   /* `parse` gets the member's address */
    OPTION_ACCEPTED, /* asks for what we do anyway */
    OPTION_GROUP,    /* `group` describes the member, which is a struct */
};

typedef bool option_parser(void *member, const char *value, struct error *error);

struct option_spec {
    enum option_type type;
    const char *name; /* "name" or "name|alias"; NULL if it has only a letter */
    char letter;
    size_t offset;
    /* NULL if it takes none; in brackets if it is optional; "[=...]" if it must then be attached. */
    const char *value_name;
    const char *help;
    option_parser *parse;
    const struct option_spec *group;
};

/* Each file that describes options defines SETTINGS as the struct that holds their values. */
#define OPTION(kind, long_name, short_name, member, value, description, ...)                                 \
    {                                                                                                        \
        .type = OPTION_##kind, .name = long_name, .letter = short_name,                                      \
        .offset = offsetof(SETTINGS, member), .value_name = value, .help = description,                      \
        __VA_OPT__(.parse =) __VA_ARGS__                                                                     \
    }
#define OPTIONS_OF(member, specs)                                                                            \
    {                                                                                                        \
        .type = OPTION_GROUP, .offset = offsetof(SETTINGS, member), .group = (specs)                         \
    }
#define OPTION_ALWAYS(long_name, short_name, description)                                                    \
    {                                                                                                        \
        .type = OPTION_ACCEPTED, .name = long_name, .letter = short_name, .help = description                \
    }

typedef VECTOR(struct option_spec) option_list;

/* The options without groups, each with its offset in the outermost struct. */
void options_flatten(const struct option_spec *specs, size_t offset, option_list *flat);

enum parse_result { PARSED, PARSE_FAILED, HELP_WANTED };

/* With `stop_at_operand`, what follows the first operand is left alone: it is a command to run. Sets
 * `*operands`. */
enum parse_result options_parse(const struct option_spec *specs, void *settings, char **arguments,
                                bool stop_at_operand, char ***operands, struct error *error);
/* Releases the lists that parsing made. */
void options_release(const struct option_spec *specs, void *settings);
/* "-i, --input FILE" */
void option_describe(const struct option_spec *spec, struct output *out);
/* " (also --other-name)", if it has any. */
void option_describe_aliases(const struct option_spec *spec, struct output *out);
/* Appends its long spellings, without the dashes. */
void option_list_names(const struct option_spec *spec, text_list *names);
