/* Writes the advice for a cache line, from the groups of members that verdict.c has formed. */
#include "analysis/sharing/advice/fix.h"
#include "analysis/sharing/survey.h"
#include "base/text.h"

/* One list in a sentence has at most this many names. The value is a choice. */
enum { MOST_NAMES = 4 };
/* Pass this instead of a group's number to select the members that are truly shared. */
#define TRULY_SHARED UINT32_MAX

/* The names of a group's members, as in "a, b and c". */
static char *list_members(const struct shared_line *line, uint32_t group)
{
    CLEANUP(text_list_free) text_list names = {0};
    AUTO_OUTPUT struct output list = {0};
    vector_each(member, &line->members) {
        char *name =
            member->name ? text_copy(member->name) : text_format("offset %lld", (long long)member->offset);
        bool is_wanted = group == TRULY_SHARED ? member->is_truly_shared : member->group == group;
        if (is_wanted && !text_list_has(&names, name))
            vector_push(&names, name);
        else
            free(name);
    }
    size_t shown = names.count > MOST_NAMES ? MOST_NAMES - 1 : names.count;
    for (size_t i = 0; i < shown; i++) {
        if (i)
            output_text(&list, i + 1 == names.count ? " and " : ", ");
        output_text(&list, names.items[i]);
    }
    if (shown < names.count)
        output_format(&list, " and %zu more", names.count - shown);
    return text_copy(output_string(&list));
}

static char *advice_on_groups(const struct shared_line *line)
{
    CLEANUP(text_list_free) text_list groups = {0};
    vector_push(&groups, list_members(line, 0));
    for (uint32_t group = 1; group < MIN(line->group_count, MOST_NAMES); group++)
        vector_push(&groups, list_members(line, group));
    if (groups.count < 2 || text_equal(groups.items[0], groups.items[1]))
        return text_format("Give each thread's %s a cache line of its own.", groups.items[0]);
    if (groups.count == 2)
        return text_format("Move %s to another cache line than %s.", groups.items[1], groups.items[0]);
    AUTO_OUTPUT struct output list = {0};
    vector_each(names, &groups)
        output_format(&list, "%s%s", list.size ? "; " : "", *names);
    return text_format("Give each of these a cache line of its own: %s%s.", output_string(&list),
                       line->group_count > MOST_NAMES ? "; and so on" : "");
}

static char *advice_on_elements(const struct edit *edit, unsigned line_size)
{
    AUTO_OUTPUT struct output type = {0};
    type_describe(edit->object->table, edit->type, &type);
    bool is_wrapped = edit->kind == EDIT_WRAP_ELEMENT;
    return text_format(
        "Different threads use neighbouring elements of type %s. %s %s to %u bytes, so that no "
        "two elements share a cache line.",
        output_string(&type), is_wrapped ? "Wrap each in a struct, and align" : "Align",
        is_wrapped ? "that" : type.data, line_size);
}

static void advise_on_allocation(struct shared_line *line, const edit_list *edits)
{
    bool may_be_on_heap = false;
    vector_each(edit, edits)
        may_be_on_heap |= !edit->object->variable;
    if (may_be_on_heap && line->language == LANGUAGE_C)
        vector_push(
            &line->advice,
            text_format("On the heap, allocate with aligned_alloc(%u, size), because malloc and calloc "
                        "ignore a type's alignment.",
                        line->size));
    else if (may_be_on_heap && line->language == LANGUAGE_CXX)
        vector_push(&line->advice, text_copy("On the heap, new and the standard containers respect the "
                                             "alignment from C++17 on, but malloc does not."));
}

static void advise_on_false_sharing(struct shared_line *line)
{
    AUTO_VECTOR edit_list edits = {0};
    if (!fix_plan(line, &edits) || edit_language(edits.items) == LANGUAGE_UNKNOWN) {
        vector_push(&line->advice, advice_on_groups(line));
        vector_push(
            &line->advice,
            text_format("Align them to %u bytes, or put that much padding between them.", line->size));
        return;
    }
    bool has_neighbours = false, has_others = false;
    vector_each(edit, &edits) {
        if (edit->parts_neighbours && !has_neighbours)
            vector_push(&line->advice, advice_on_elements(edit, line->size));
        has_neighbours |= edit->parts_neighbours;
        has_others |= !edit->parts_neighbours;
    }
    if (has_others)
        vector_push(&line->advice, advice_on_groups(line));
    line->language = edit_language(edits.items);
    fix_write(&edits, line->size, &line->fix);
    advise_on_allocation(line, &edits);
}

void advise_on_line(struct shared_line *line)
{
    if (!line->has_several_threads) {
        vector_push(&line->advice, text_copy("Only one thread was sampled here, so the kind of sharing is a "
                                             "guess. Record for longer, or with -a."));
        return;
    }
    if (line->kind != SHARING_TRUE)
        advise_on_false_sharing(line);
    if (line->kind == SHARING_FALSE)
        return;
    AUTO_FREE char *names = list_members(line, TRULY_SHARED);
    if (line->kind == SHARING_TRUE)
        vector_push(&line->advice, text_format("Several threads use %s, so padding cannot help. Write less "
                                               "often, or give each thread a copy.",
                                               names));
    else
        vector_push(&line->advice,
                    text_format("That ends the false sharing. The true sharing of %s remains, and falls only "
                                "with fewer writes or a copy for each thread.",
                                names));
}
