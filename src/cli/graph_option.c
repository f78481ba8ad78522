#include "cli/graph_option.h"

#include "base/text.h"

static bool parse_word(struct graph_settings *graph, const char *word)
{
    static const char *const values[] = {
        [VALUE_PERCENT] = "percent", [VALUE_PERIOD] = "period", [VALUE_COUNT] = "count"};
    static const char *const styles[] = {[GRAPH_TREE] = "graph",
                                         [GRAPH_FRACTAL] = "fractal",
                                         [GRAPH_FLAT] = "flat",
                                         [GRAPH_FOLDED] = "folded"};
    char *end;
    double limit = strtod(word, &end);
    if (!*end && limit >= 0 && !graph->has_limit) {
        graph->limit = limit;
        graph->has_limit = true;
    } else if (text_equal(word, "caller") || text_equal(word, "callee")) {
        graph->callers_first = text_equal(word, "caller") ? CHOICE_YES : CHOICE_NO;
    } else if (text_equal(word, "function") || text_equal(word, "srcline")) {
        graph->by_line = text_equal(word, "srcline");
    } else if (TEXT_INDEX(word, values) >= 0) {
        graph->value = (enum graph_value)TEXT_INDEX(word, values);
    } else if (TEXT_INDEX(word, styles) >= 0) {
        graph->style = (enum graph_style)TEXT_INDEX(word, styles);
    } else if (text_equal(word, "none")) {
        graph->none = true;
    } else {
        /*
         * With "branch", perf puts any recorded branches into the chains. Editors pass it for every
         * recording.
         */
        return text_equal(word, "branch") || text_to_number(word, &graph->most_chains);
    }
    return true;
}

bool parse_graph(void *member, const char *text, struct error *error)
{
    CLEANUP(text_list_free) text_list words = {0};
    text_split(text ?: "", ",", &words);
    ((struct graph_settings *)member)->given = true;
    vector_each(word, &words)
        if (!parse_word(member, *word))
            return FAIL_USAGE(error,
                              "-g: \"%s\" is not supported; expected graph, fractal, flat, folded, none, a "
                              "threshold, a number of chains, "
                              "caller, callee, function, srcline, percent, period or count",
                              *word);
    return true;
}
