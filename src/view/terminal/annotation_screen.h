/*
 * A function's source lines and instructions on the full screen. It steps between the hot spots, and follows
 * jumps and calls.
 */
#pragma once

#include "analysis/profile/code_source.h"
#include "view/profile/annotate.h"

struct annotation_request {
    const struct code_source *source;
    struct code_scope scope;
    struct annotate_style *style; /* The user's keys change it, so the next screen looks the same. */
    uint64_t function;            /* its function_identity */
    /* If not 0, the screen opens on the call of this function, instead of on the hottest instruction. */
    uint64_t callee;
    bool has_successor; /* Another function is shown when this screen is closed. */
};

struct annotation_screen;

/* Returns NULL if the function is not known. */
struct annotation_screen *annotation_screen_open(const struct annotation_request *request);
/* Reads the samples again, in a newer scope. The cursor stays where it is. */
void annotation_screen_refresh(struct annotation_screen *screen, struct code_scope scope);
void annotation_screen_draw(struct annotation_screen *screen);
/* Returns false if the key closes the screen. */
bool annotation_screen_key(struct annotation_screen *screen, int key);
void annotation_screen_free(struct annotation_screen *screen);
