#include "model/imports/pasted_text.h"

#include "base/text.h"

/* The default prompt of zsh has two blanks, and the name of a directory may add one. */
enum { MOST_PROMPT_BLANKS = 3 };

/* A row of dashes, or what a spreadsheet saves for an empty row. An empty line is one too. */
static bool is_rule(struct bytes line)
{
    for (size_t i = 0; i < line.size; i++)
        if (!line.data[i] || !strchr("-=;, \t", line.data[i]))
            return false;
    return true;
}

static bool begins_with(struct bytes line, const char *start)
{
    return line.size >= strlen(start) && memcmp(line.data, start, strlen(start)) == 0;
}

/*
 * Recognises a shell prompt such as "$ ", "ann@db7:~$ ", "[root@db7 ~]# ", "ann@mac src % " or "PS C:\> ",
 * with or without a command. A function's name can contain any one of these characters. So a prompt of more
 * than one character needs both its last character and an "@" or "PS ".
 */
static bool is_prompt(struct bytes line)
{
    bool is_powershell = begins_with(line, "PS "), has_host = false;
    const char *endings = is_powershell ? ">" : "$#%";
    for (size_t i = 0, blanks = 0; i < line.size && line.data[i] != ';'; i++) {
        uint8_t byte = line.data[i];
        has_host |= byte == '@';
        blanks += byte == ' ';
        if (blanks > (has_host || is_powershell ? MOST_PROMPT_BLANKS : 0))
            return false;
        bool ends_word = i + 1 == line.size || line.data[i + 1] == ' ';
        if (ends_word && byte && strchr(endings, byte) && (has_host || is_powershell || !i))
            return true;
    }
    return false;
}

bool pasted_line_is_decoration(struct bytes line)
{
    text_skip_blanks(&line);
    return is_rule(line) || *line.data == '#' || begins_with(line, "``") || begins_with(line, "~~~") ||
           is_prompt(line);
}
