#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"

/* The first word of each command. */
static void append_words(struct output *out)
{
    CLEANUP(text_list_free) text_list seen = {0};
    for (const struct command *const *command = commands; *command; command++) {
        char *copy = text_copy_part((*command)->name, strcspn((*command)->name, " "));
        if (!text_list_has(&seen, copy))
            output_format(out, "%s ", copy);
        vector_push(&seen, copy);
    }
}

static void append_option_words(const struct command *command, struct output *out)
{
    AUTO_VECTOR option_list flat = {0};
    CLEANUP(text_list_free) text_list names = {0};
    options_flatten(command->options, 0, &flat);
    vector_each(spec, &flat)
        option_list_names(spec, &names);
    output_text(out, "--help");
    vector_each(name, &names)
        output_format(out, " --%s", *name);
}

/* bash and zsh share this function, which sets `choices` from the words before the cursor. */
static void print_chooser(struct output *out)
{
    output_text(out, "_perfglass_choices() {\n    case \"$1|$2\" in\n    \"|\"*) choices=\"");
    append_words(out);
    output_text(out, "\" ;;\n");
    for (int words = 2; words >= 1; words--) {
        for (const struct command *const *command = commands; *command; command++) {
            const char *name = (*command)->name;
            if ((strchr(name, ' ') ? 2 : 1) != words)
                continue;
            output_format(out, "    \"%s \"*\"|-\"*) choices=\"", name);
            append_option_words(*command, out);
            output_text(out, "\" ;;\n");
        }
    }
    output_text(
        out,
        "    \"c2c |\"* | \"graph |\"*) choices=\"record report\" ;;\n    *) choices= ;;\n    esac\n}\n");
}

static void print_bash(struct output *out)
{
    print_chooser(out);
    output_text(out, "_perfglass() {\n    local choices word=${COMP_WORDS[COMP_CWORD]} "
                     "before=${COMP_WORDS[*]:1:COMP_CWORD-1}\n"
                     "    _perfglass_choices \"${before:+$before }\" \"$word\"\n"
                     "    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n}\n"
                     "complete -o default -F _perfglass perfglass\n");
}

static void print_zsh(struct output *out)
{
    output_text(out, "#compdef perfglass\n");
    print_chooser(out);
    output_text(out, "local choices before=${words[2,CURRENT-1]}\n_perfglass_choices \"${before:+$before }\" "
                     "\"$words[CURRENT]\"\n"
                     "if [[ -n $choices ]]; then compadd -- ${=choices}; else _files; fi\n");
}

static void print_fish_options(const struct command *command, struct output *out)
{
    AUTO_VECTOR option_list flat = {0};
    options_flatten(command->options, 0, &flat);
    vector_each(spec, &flat) {
        CLEANUP(text_list_free) text_list names = {0};
        option_list_names(spec, &names);
        output_format(out, "complete -c perfglass -n 'string match -q \"* %s *\" (commandline -c)'",
                      command->name);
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
    output_text(out, "complete -c perfglass -n __fish_use_subcommand -f -a '");
    append_words(out);
    output_text(out,
                "'\ncomplete -c perfglass -n '__fish_seen_subcommand_from c2c graph' -a 'record report'\n");
    for (const struct command *const *command = commands; *command; command++)
        print_fish_options(*command, out);
}

static int run(void *settings, char **operands, struct error *error)
{
    static const char *const shells[] = {"bash", "zsh", "fish"};
    static void (*const printers[])(struct output *) = {print_bash, print_zsh, print_fish};
    int shell = *operands ? TEXT_INDEX(*operands, shells) : -1;
    if (shell < 0) {
        (void)FAIL_USAGE(error, "name a shell: bash, zsh or fish");
        return EXIT_USAGE;
    }
    struct console console;
    console_open(&console, NO_PAGER);
    printers[shell](&console.sink.out);
    return console_close(&console, EXIT_DONE, error);
}

const struct command completion_command = {"completion",
                                           "bash|zsh|fish",
                                           "Print a shell's completion script",
                                           (const struct option_spec[]){{0}},
                                           0,
                                           SOME_OPERANDS,
                                           run};
