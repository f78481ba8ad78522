/* A flame graph in the terminal, growing downwards. */
#pragma once

#include "analysis/profile/call_graph.h"

struct flame_screen;

/*
 * Builds the graph of the contexts that `order` admits. Pass NULL to create a screen. An existing screen
 * keeps its cursor and zoom, because it remembers them as hashes of the frames.
 */
struct flame_screen *flame_screen_rebuild(struct flame_screen *screen, const struct profile *profile,
                                          const struct sort_order *order);
/* The first line of `header` is the title. */
void flame_screen_draw(struct flame_screen *screen, const char *header);
/* Handles the keys that move and zoom. Returns false for any other key. */
bool flame_screen_key(struct flame_screen *screen, int key);
/* The out-of-line function at the cursor, or NULL. */
const struct frame *flame_screen_function(struct flame_screen *screen);
void flame_screen_free(struct flame_screen *screen);
