#include "view/terminal/annotation_screen.h"

#include "base/text.h"
#include "view/terminal/list_screen.h"

/* A note is shortened to this many lines, which is enough at 80 columns. */
enum { LINES_OF_NOTE = 2 };

static const char help[] = "Up, Down, PgUp, PgDn   move\n"
                           "Tab, Shift-Tab         next or previous hot spot, hottest first\n"
                           "H                      the hottest spot\n"
                           "c                      rank the spots by their callees, or by their own samples\n"
                           "Enter, Right           follow a jump (^ v) or a call (>)\n"
                           "Left, Esc              go back\n"
                           "l                      list the source lines, hottest first\n"
                           "s                      show or hide the source lines\n"
                           "o                      show addresses, or label only the targets of jumps\n"
                           "i                      Intel or AT&T syntax\n"
                           "/  n  N                search, next, previous\n"
                           "<  >                   scroll sideways\n"
                           "q                      close the annotation\n"
                           "\n"
                           "Unless the event is precise, a sample usually lands just after the\n"
                           "instruction that took the time.\n";

/* An instruction or, in a function that has none, a source line. It is the `item` of a screen line. */
struct spot {
    uint64_t position; /* its address or line number */
    uint64_t self;
    struct calls_made calls;
    const struct annotated_instruction *instruction; /* or NULL */
    size_t screen_line;
};

struct bookmark {
    uint64_t function, position;
    bool ranks_calls;
};

struct annotation_screen {
    struct annotation_request request; /* Its function is the one that is shown. */
    struct annotation annotation;
    char *title;
    uint64_t total; /* the period of all samples */
    VECTOR(struct spot) spots;
    VECTOR(struct bookmark) history; /* where jumps and calls were followed from */
    struct list_screen list;
    const char *message; /* It replaces the hint until the next key. */
    bool ranks_calls, hides_source;
};

static void add_spot(struct annotation_screen *screen, struct output *text, struct spot spot)
{
    double share = MAX(percent_of((double)spot.self, (double)screen->annotation.weight.period),
                       percent_of((double)spot.calls.period, (double)screen->total));
    spot.screen_line = screen->list.lines.count;
    list_screen_add(&screen->list, text, style_of_share(share), screen->spots.count);
    vector_push(&screen->spots, spot);
}

static void write_header(struct annotation_screen *screen, const struct annotate_style *style)
{
    struct output *header = &screen->list.header;
    output_fitted(header, screen->title, terminal_columns());
    output_char(header, '\n');
    if (screen->annotation.notes.count)
        list_screen_add_paragraph(&screen->list, screen->annotation.notes.items[0], LINES_OF_NOTE);
    annotate_write_heading(style, header);
    output_char(header, '\n');
}

static void fill(struct annotation_screen *screen)
{
    const struct annotation *annotation = &screen->annotation;
    struct annotate_style style = *screen->request.style;
    vector_each(line, &annotation->lines)
        style.whole_of_calls = line->calls.period ? screen->total : style.whole_of_calls;
    vector_each(instruction, &annotation->instructions)
        style.whole_of_calls = instruction->calls.period ? screen->total : style.whole_of_calls;
    list_screen_clear(&screen->list);
    screen->spots.count = 0;
    write_header(screen, &style);
    AUTO_OUTPUT struct output text = {0};
    size_t shown_line = 0;
    vector_each(instruction, &annotation->instructions) {
        const struct annotated_line *line = NULL;
        if (instruction->line && instruction->line != shown_line && !screen->hides_source) {
            shown_line = instruction->line;
            line = &annotation->lines.items[shown_line - 1];
        }
        if (line && line->text) {
            annotate_write_source_line(annotation, line, &style, &text);
            list_screen_add(&screen->list, &text, STYLE_DIM, screen->spots.count);
        }
        /* Without its text, a source line is not worth a line of the screen. */
        annotate_write_instruction(annotation, instruction, line && !line->text, &style, &text);
        add_spot(screen, &text,
                 (struct spot){.position = instruction->address,
                               .self = instruction->weight.period,
                               .calls = instruction->calls,
                               .instruction = instruction});
    }
    if (annotation->instructions.count)
        return;
    vector_each(line, &annotation->lines) {
        annotate_write_source_line(annotation, line, &style, &text);
        add_spot(screen, &text,
                 (struct spot){
                     .position = (uint64_t)line->number, .self = line->weight.period, .calls = line->calls});
    }
}

/* Shows another function. If that is not known, nothing changes and it returns false. */
static bool load(struct annotation_screen *screen, uint64_t function)
{
    struct annotation_request *request = &screen->request;
    struct hot_function hot;
    if (!code_source_find(request->source, &request->scope, function, &hot, &screen->total))
        return false;
    request->function = function;
    annotation_free(&screen->annotation);
    annotation_build(&screen->annotation, request->source->machine, &hot, request->style->syntax,
                     SOURCE_TEXT);
    free(screen->title);
    screen->title = annotate_title(&hot, screen->total, request->scope.event);
    vector_free(&hot.spots);
    fill(screen);
    return true;
}

/* On a source line, this is its first instruction. NULL if the list is empty. */
static const struct spot *current_spot(const struct annotation_screen *screen)
{
    const struct screen_line *line = list_screen_current(&screen->list);
    return line ? &screen->spots.items[line->item] : NULL;
}

static uint64_t current_position(const struct annotation_screen *screen)
{
    const struct spot *spot = current_spot(screen);
    return spot ? spot->position : 0;
}

static void go_to_position(struct annotation_screen *screen, uint64_t position)
{
    vector_each(spot, &screen->spots)
        if (spot->position == position)
            return list_screen_go_to(&screen->list, spot->screen_line);
}

static uint64_t heat_of(const struct annotation_screen *screen, const struct spot *spot)
{
    return screen->ranks_calls ? spot->calls.period : spot->self;
}

/* Negative if `a` comes first among the hot spots. */
static int compare_ranks(const struct annotation_screen *screen, const struct spot *a, const struct spot *b)
{
    return COMPARE(heat_of(screen, b), heat_of(screen, a)) ?: COMPARE(a, b);
}

/*
 * Goes to the hot spot that follows `from` in the ranking, or precedes it if `direction` is -1. It wraps
 * around, and begins at an end if `from` is NULL.
 */
static void step_from(struct annotation_screen *screen, const struct spot *from, int direction)
{
    const struct spot *best = NULL;
    vector_each(spot, &screen->spots)
        if (heat_of(screen, spot) && (!from || direction * compare_ranks(screen, spot, from) > 0) &&
            (!best || direction * compare_ranks(screen, spot, best) < 0))
            best = spot;
    if (best)
        list_screen_go_to(&screen->list, best->screen_line);
    else if (from)
        step_from(screen, NULL, direction);
    else
        screen->message = screen->ranks_calls ? "No sample fell in what this function called."
                                              : "No sample fell in this function.";
}

/* Puts the cursor on a function that has just been loaded. */
static void go_to_hottest(struct annotation_screen *screen, uint64_t callee)
{
    const struct spot *call = NULL;
    bool has_calls = false;
    vector_each(spot, &screen->spots) {
        has_calls |= spot->calls.period != 0;
        if (callee && spot->calls.callee == callee &&
            (!call || spot->calls.callee_period > call->calls.callee_period))
            call = spot;
    }
    screen->ranks_calls = has_calls && (callee || !screen->annotation.weight.period);
    screen->list.cursor = screen->list.top = 0;
    if (call)
        list_screen_go_to(&screen->list, call->screen_line);
    else
        step_from(screen, NULL, 1);
}

struct annotation_screen *annotation_screen_open(const struct annotation_request *request)
{
    struct annotation_screen *screen = NEW(struct annotation_screen);
    screen->request = *request;
    if (!load(screen, request->function)) {
        annotation_screen_free(screen);
        return NULL;
    }
    go_to_hottest(screen, request->callee);
    return screen;
}

/* Makes the lines again, and with `reloads` also the annotation. */
static void renew(struct annotation_screen *screen, bool reloads)
{
    uint64_t position = current_position(screen);
    size_t lines = screen->list.lines.count;
    if (!reloads || !load(screen, screen->request.function))
        fill(screen);
    if (screen->list.lines.count != lines)
        go_to_position(screen, position);
}

void annotation_screen_refresh(struct annotation_screen *screen, struct code_scope scope)
{
    screen->request.scope = scope;
    renew(screen, true);
}

/* The function to which an instruction passes control, or 0. */
static uint64_t callee_of(const struct annotation_screen *screen, const struct spot *spot)
{
    const struct annotated_instruction *instruction = spot->instruction;
    /* Only the samples tell where an indirect call or a PLT stub leads. */
    if (!instruction || !instruction->target ||
        (spot->calls.callee && text_ends_with(instruction->text, "@plt>")))
        return spot->calls.callee;
    return code_source_neighbour(screen->request.source, screen->request.function,
                                 instruction->target - screen->annotation.start);
}

static void follow(struct annotation_screen *screen)
{
    const struct spot *spot = current_spot(screen);
    if (!spot)
        return;
    struct bookmark here = {
        .function = screen->request.function, .position = spot->position, .ranks_calls = screen->ranks_calls};
    struct annotated_instruction from =
        spot->instruction ? *spot->instruction : (struct annotated_instruction){0};
    if (from.jumps_to) {
        go_to_position(screen, from.target);
    } else if (load(screen, callee_of(screen, spot))) {
        go_to_hottest(screen, 0);
        /* A jump between a function and its cold part leads into the middle. */
        if (from.flow != FLOW_CALL && from.target > screen->annotation.start)
            go_to_position(screen, from.target);
    } else {
        screen->message = "This is not a jump or a call whose target is known.";
        return;
    }
    vector_push(&screen->history, here);
}

static bool go_back(struct annotation_screen *screen)
{
    if (!screen->history.count)
        return false;
    struct bookmark bookmark = screen->history.items[--screen->history.count];
    if (bookmark.function != screen->request.function && !load(screen, bookmark.function))
        return false;
    screen->ranks_calls = bookmark.ranks_calls;
    go_to_position(screen, bookmark.position);
    return true;
}

static void show_page(struct annotation_screen *screen, int key)
{
    struct sink page = {.descriptor = -1, .columns = terminal_columns()};
    struct annotate_style style = *screen->request.style;
    style.names_lines = true;
    if (key != 'l')
        output_text(&page.out, help);
    else if (!annotate_print_hot_lines(&screen->annotation, &style, &page))
        output_text(&page.out, "No source line has samples.");
    list_screen_open_page(&screen->list, key == 'l' ? screen->title : "Help for the annotation", &page.out);
    output_free(&page.out);
}

void annotation_screen_draw(struct annotation_screen *screen)
{
    const struct spot *spot = current_spot(screen);
    size_t target = spot && spot->instruction ? spot->instruction->jumps_to : 0;
    screen->list.marked = target ? screen->spots.items[target - 1].screen_line + 1 : 0;
    const char *hint = screen->request.has_successor
                           ? "Tab next hot spot  Enter follow  Left back  i syntax  ? help  q next function"
                           : "Tab next hot spot  Enter follow  Left back  i syntax  l lines  ? help  q close";
    screen->list.hint = screen->message ?: hint;
    list_screen_draw(&screen->list);
}

bool annotation_screen_key(struct annotation_screen *screen, int key)
{
    struct annotate_style *style = screen->request.style;
    screen->message = NULL;
    if (list_screen_key(&screen->list, key))
        return true;
    if (key == KEY_GO_LEFT || key == KEY_ESCAPE)
        return go_back(screen);
    screen->ranks_calls ^= key == 'c';
    screen->hides_source ^= key == 's';
    style->labels_jumps ^= key == 'o';
    if (key == 'i')
        style->syntax = style->syntax == SYNTAX_INTEL ? SYNTAX_ATT : SYNTAX_INTEL;
    if (key == 'i' || key == 's' || key == 'o' || key == KEY_NEW_SIZE)
        renew(screen, key == 'i');
    else if (key == '\t' || key == KEY_SHIFT_TAB)
        step_from(screen, current_spot(screen), key == '\t' ? 1 : -1);
    else if (key == 'H' || key == 'c')
        step_from(screen, NULL, 1);
    else if (key == '\n' || key == KEY_GO_RIGHT)
        follow(screen);
    else if (key == '?' || key == 'h' || key == 'l')
        show_page(screen, key);
    return key != 'q' && key != KEY_HANG_UP;
}

void annotation_screen_free(struct annotation_screen *screen)
{
    if (!screen)
        return;
    annotation_free(&screen->annotation);
    list_screen_free(&screen->list);
    vector_free(&screen->spots);
    vector_free(&screen->history);
    free(screen->title);
    free(screen);
}
