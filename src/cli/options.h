/*
 * Each command describes its options in one table. Parsing, --help, the manual page and shell completion are
 * all made from it.
 */
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "base/vector.h"

/* Each comment gives the type of the settings member that the option is stored in. */
enum option_type {
    OPTION_END,
    OPTION_FLAG,     /* bool */
    OPTION_CHOICE,   /* enum choice, set by --NAME or --no-NAME */
    OPTION_TEXT,     /* const char * */
    OPTION_NUMBER,   /* uint64_t, at least 1 */
    OPTION_REAL,     /* double, at least 0 */
    OPTION_SECONDS,  /* uint64_t nanoseconds. A bare number on the command line means seconds. */
    OPTION_TEXTS,    /* text_list. Each use appends the items of a comma-separated list. */
    OPTION_PATHS,    /* text_list. Each use appends one path. */
    OPTION_FILES,    /* text_list. It takes all words up to the next option, so a shell glob works. */
    OPTION_NUMBERS,  /* int_vector. Each use appends a list such as 0,2-3. */
    OPTION_CUSTOM,   /* Any type. `parse` receives the member's address. */
    OPTION_ACCEPTED, /* No member. It is an option of perf that asks for what we always do. */
    OPTION_GROUP,    /* A struct, whose own options are in `group`. */
};

typedef bool option_parser(void *member, const char *value, struct error *error);

struct option_spec {
    enum option_type type;
    const char *name; /* "name" or "name|alias", or NULL if the option has only a letter. */
    char letter;      /* The short option, or 0. */
    size_t offset;    /* Of the member in the settings struct. */
    /*
     * What the help calls the value, or NULL if the option takes none. "[NAME]" makes the value optional.
     * "[=NAME]" makes it optional, and allows it only when attached with "=".
     */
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

/* Appends the options with all groups expanded. Each offset becomes relative to the outermost struct. */
void options_flatten(const struct option_spec *specs, size_t offset, option_list *flat);

enum parse_result { PARSED, PARSE_FAILED, HELP_WANTED };

/*
 * Parses `arguments` into `settings`, and points `*operands` at the remaining words. With `stop_at_operand`,
 * parsing ends at the first operand, because the rest is a program and its own options.
 */
enum parse_result options_parse(const struct option_spec *specs, void *settings, char **arguments,
                                bool stop_at_operand, char ***operands, struct error *error);
/* Releases the lists that parsing made. */
void options_release(const struct option_spec *specs, void *settings);
/* Appends a text such as "-i, --input FILE". */
void option_describe(const struct option_spec *spec, struct output *out);
/* Appends " (also --other-name)" for each alias. */
void option_describe_aliases(const struct option_spec *spec, struct output *out);
/* Appends all of the option's long names, without their dashes. */
void option_list_names(const struct option_spec *spec, text_list *names);
