/*
 * perfglass completion: prints a completion script for bash, zsh or fish. Each script recognises the command
 * by its first two words. After "--" it leaves completion to the shell.
 */
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"

/* Appends the words that can follow "perfglass FAMILY", or "perfglass" alone if `family` is NULL. */
static void append_next_words(const char *family, struct output *out)
{
    CLEANUP(text_list_free) text_list seen = {0};
    for (const struct command *const *command = commands; *command; command++) {
        const char *rest = family ? command_within(*command, family) : (*command)->name;
        if (!rest)
            continue;
        char *word = text_copy_part(rest, strcspn(rest, " "));
        if (!text_list_has(&seen, word))
            output_format(out, "%s%s", seen.count ? " " : "", word);
        vector_push(&seen, word);
    }
}

/*
 * Calls `print` for each place where a fixed set of words can follow. It passes what was typed after
 * "perfglass" so far, and the words to offer.
 */
static void each_word_choice(void (*print)(const char *before, const char *words, struct output *out),
                             struct output *out)
{
    AUTO_OUTPUT struct output all = {0};
    CLEANUP(text_list_free) text_list firsts = {0};
    append_next_words(NULL, &all);
    print("", output_string(&all), out);
    print("help", output_string(&all), out);
    print("completion", "bash zsh fish", out);
    text_split(output_string(&all), " ", &firsts);
    vector_each(first, &firsts) {
        AUTO_OUTPUT struct output seconds = {0};
        append_next_words(*first, &seconds);
        if (seconds.size)
            print(*first, output_string(&seconds), out);
    }
}

/*
 * Calls `print` for each command. Those with two words come first, because the pattern for "c2c" would also
 * match "c2c report".
 */
static void each_longest_first(void (*print)(const struct command *command, struct output *out),
                               struct output *out)
{
    for (int has_two_words = true; has_two_words >= false; has_two_words--)
        for (const struct command *const *command = commands; *command; command++)
            if ((strchr((*command)->name, ' ') != NULL) == has_two_words)
                print(*command, out);
}

static void print_option_case(const struct command *command, struct output *out)
{
    AUTO_VECTOR option_list flat = {0};
    CLEANUP(text_list_free) text_list names = {0};
    options_flatten(command->options, 0, &flat);
    vector_each(spec, &flat)
        option_list_names(spec, &names);
    output_format(out, "    \"%s \"*\"|-\"*) choices=\"--help", command->name);
    vector_each(name, &names)
        output_format(out, " --%s", *name);
    output_text(out, "\" ;;\n");
}

static void print_word_case(const char *before, const char *words, struct output *out)
{
    output_format(out, "    \"%s |\"*) choices=\"%s\" ;;\n", before, words);
}

/*
 * Prints a shell function that bash and zsh share. It sets `choices` from the words before the cursor and the
 * word under it.
 */
static void print_chooser(struct output *out)
{
    output_text(out, "_perfglass_choices() {\n"
                     "    case \"$1 |$2\" in\n"
                     "    *\" -- \"*) choices= ;;\n"
                     "    \" |-\"*) choices=\"--help --version\" ;;\n");
    each_longest_first(print_option_case, out);
    each_word_choice(print_word_case, out);
    output_text(out, "    *) choices= ;;\n    esac\n}\n");
}

static void print_bash(struct output *out)
{
    print_chooser(out);
    output_text(out, "_perfglass() {\n"
                     "    local choices word=${COMP_WORDS[COMP_CWORD]}\n"
                     "    _perfglass_choices \"${COMP_WORDS[*]:1:COMP_CWORD-1}\" \"$word\"\n"
                     "    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n"
                     "}\n"
                     "complete -o default -F _perfglass perfglass\n");
}

/* The script works both when it is loaded from $fpath and when it is sourced. */
static void print_zsh(struct output *out)
{
    output_text(out, "#compdef perfglass\n");
    print_chooser(out);
    output_text(
        out, "_perfglass() {\n"
             "    local choices\n"
             "    _perfglass_choices \"${words[2,CURRENT-1]}\" \"$words[CURRENT]\"\n"
             "    compadd -- ${=choices} || _default\n"
             "}\n"
             "if [[ $funcstack[1] = _perfglass ]]; then _perfglass; else compdef _perfglass perfglass; fi\n");
}

static void print_fish_case(const struct command *command, struct output *out)
{
    output_format(out, "        case '%s *'\n            test $argv = '%s'\n", command->name, command->name);
}

static void print_fish_words(const char *before, const char *words, struct output *out)
{
    /* c2c can also be followed by a program, so file names must still be offered there. */
    output_format(out, "complete -c perfglass -n 'test (__perfglass_words) = \"%s \"' %s-a '%s'\n", before,
                  text_equal(before, "c2c") ? "" : "-f ", words);
}

static void print_fish_options(const struct command *command, struct output *out)
{
    AUTO_VECTOR option_list flat = {0};
    options_flatten(command->options, 0, &flat);
    vector_each(spec, &flat) {
        CLEANUP(text_list_free) text_list names = {0};
        option_list_names(spec, &names);
        output_format(out, "complete -c perfglass -n '__perfglass_in \"%s\"'", command->name);
        if (spec->letter)
            output_format(out, " -s %c", spec->letter);
        vector_each(name, &names)
            output_format(out, " -l %s", *name);
        output_text(out, spec->value_name && *spec->value_name != '[' ? " -r -d '" : " -d '");
        for (const char *at = spec->help; *at; at++)
            output_format(out, *at == '\'' || *at == '\\' ? "\\%c" : "%c", *at);
        output_text(out, "'\n");
    }
}

static void print_fish(struct output *out)
{
    output_text(out, "function __perfglass_words\n"
                     "    set -l words (commandline -opc)\n"
                     "    echo \"$words[2..] \"\n"
                     "end\n"
                     "function __perfglass_in\n"
                     "    switch (__perfglass_words)\n"
                     "        case '* -- *'\n            false\n");
    each_longest_first(print_fish_case, out);
    output_text(out, "        case '*'\n            false\n    end\nend\n"
                     "complete -c perfglass -s h -l help -d 'Show the options'\n");
    each_word_choice(print_fish_words, out);
    each_longest_first(print_fish_options, out);
}

static int run(void *settings, char **operands, struct error *error)
{
    static const char *const shells[] = {"bash", "zsh", "fish"};
    static void (*const printers[])(struct output *) = {print_bash, print_zsh, print_fish};
    int shell = *operands && !operands[1] ? TEXT_INDEX(*operands, shells) : -1;
    if (shell < 0) {
        (void)FAIL_USAGE(error, "name one shell: bash, zsh or fish");
        return EXIT_USAGE;
    }
    struct console console;
    console_open(&console, NO_PAGER);
    printers[shell](&console.sink.out);
    return console_close(&console, EXIT_DONE, error);
}

const struct command completion_command = {.name = "completion",
                                           .synopsis = "bash|zsh|fish",
                                           .summary = "Print a shell's completion script",
                                           .options = (const struct option_spec[]){{0}},
                                           .settings_size = 0,
                                           .operands = SOME_OPERANDS,
                                           .run = run};
