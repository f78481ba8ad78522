/* A flame graph in the terminal, growing downwards. */
#pragma once

#include "analysis/profile/call_graph.h"

struct flame_screen;

/* For the contexts that `order` admits. `screen` may be NULL; one that exists keeps its place, by names. */
struct flame_screen *flame_screen_rebuild(struct flame_screen *screen, const struct profile *profile,
                                          const struct sort_order *order);
/* The first line of `header` is the title. */
void flame_screen_draw(struct flame_screen *screen, const char *header);
/* Takes the keys that move and zoom; false for any other. */
bool flame_screen_key(struct flame_screen *screen, int key);
void flame_screen_free(struct flame_screen *screen);
