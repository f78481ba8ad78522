#include "base/command_text.h"

#include "base/cursor.h"
#include "base/text.h"

#define GAP " ..."
/* A long argument is worth showing in part if this much of it fits. The value was chosen by judgement. */
enum { SHORTEST_PART = 16 };

struct word {
    const char *text;
    size_t shown; /* How many bytes of `text` are shown. */
    bool is_shown;
};
typedef VECTOR(struct word) word_list;

static bool needs_quotes(const char *word)
{
    for (const char *at = word; *at; at++)
        if ((uint8_t)*at <= ' ' || strchr("!\"#$&'()*;<>?[\\]^`{|}~", *at))
            return true;
    return !*word;
}

static void put_word(struct output *out, const char *word, size_t length)
{
    const char *quote = needs_quotes(word) ? "'" : "";
    output_text(out, quote);
    for (size_t i = 0; i < length; i++) {
        if (word[i] == '\'')
            output_text(out, "'\\'");
        output_char(out, word[i]);
    }
    output_text(out, word[length] ? "..." : "");
    output_text(out, quote);
}

static void put_words(struct output *out, const word_list *words)
{
    vector_each(word, words) {
        if (word->is_shown) {
            output_text(out, word > words->items ? " " : "");
            put_word(out, word->text, word->shown);
        } else if (word[-1].is_shown) {
            output_text(out, GAP);
        }
    }
}

static void split(struct bytes arguments, word_list *words)
{
    for (struct cursor cursor = cursor_over(arguments, false); cursor_left(&cursor);) {
        const char *text = cursor_text(&cursor);
        vector_push(words, (struct word){.text = text, .shown = strlen(text), .is_shown = true});
    }
}

void command_text_quote(struct output *out, struct bytes arguments)
{
    AUTO_VECTOR word_list words = {0};
    split(arguments, &words);
    put_words(out, &words);
}

static bool is_source_file(const char *word)
{
    const char *ending = strrchr(text_base_name(word), '.');
    return *word != '-' && ending && ending != text_base_name(word) && !needs_quotes(word) &&
           text_has_word(
               "c cc cpp cxx c++ C m mm cu f f90 go rs zig swift java kt scala py rb pl sh js ts S s",
               ending + 1);
}

/* Shows the word if it fits into `*room`: the columns left once each gap has its " ...". */
static bool show(struct word *word, const word_list *words, size_t *room)
{
    size_t gaps = !word[-1].is_shown + (word < vector_last(words) && !word[1].is_shown);
    size_t needed = 1 + word->shown + 2 * (size_t)needs_quotes(word->text) + gaps * strlen(GAP);
    if (needed > *room + strlen(GAP))
        return false;
    *room = *room + strlen(GAP) - needed;
    return word->is_shown = true;
}

/* A compiler's output may end in .s too, and gcc repeats the name of its input after -dumpbase. */
static void show_sources(word_list *words, size_t *room)
{
    const char *last = "";
    for (struct word *word = words->items + 1; word <= vector_last(words); word++) {
        if (!is_source_file(word->text) || text_equal(word[-1].text, "-o") ||
            (*last && text_ends_with(word->text, last)))
            continue;
        const char *name = text_base_name(word->text);
        /* The first one is shown in any case, if need be without its directory. */
        if (!show(word, words, room) && !*last) {
            *word = (struct word){.text = name, .shown = strlen(name)};
            if (!show(word, words, room))
                *room = 0;
            word->is_shown = true;
        }
        if (!word->is_shown)
            return;
        last = name;
    }
}

void command_text_abbreviate(struct output *out, struct bytes arguments, size_t columns)
{
    AUTO_VECTOR word_list words = {0};
    split(arguments, &words);
    size_t start = out->size;
    put_words(out, &words);
    if (out->size - start <= columns || !words.count)
        return;
    out->size = start;
    vector_each(word, &words)
        word->is_shown = word == words.items;
    words.items[0].text = text_base_name(words.items[0].text);
    words.items[0].shown = strlen(words.items[0].text);
    size_t room = subtract_saturating(columns, words.items[0].shown + strlen(GAP));
    show_sources(&words, &room);
    for (struct word *word = words.items + 1; word <= vector_last(&words); word++) {
        if (word->is_shown || show(word, &words, &room))
            continue;
        if (room > SHORTEST_PART + strlen(" '...'")) {
            word->shown = text_fit(word->text, word->shown, room - strlen(" '...'"));
            word->is_shown = true;
        }
        break;
    }
    put_words(out, &words);
}
