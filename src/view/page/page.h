/*
 * One HTML file that needs nothing else: a style sheet, a JSON object, and the script that draws it. The
 * scripts are in page/. Each defines `function draw(data, root)`, and may use what page/common.js offers.
 * Names reach the page as JSON only, and scripts put them into text nodes only.
 */
#pragma once

#include "model/health/health.h"
#include "view/output/json.h"

#include <page_digest.h>

/* Defines `const char name[]` as the text of a file in src/view/page. */
#define EMBED_PAGE_FILE(name, file)                                                                          \
    __asm__(".pushsection .rodata\n.global " #name "\n" #name ":\n.incbin \"" PAGE_DIRECTORY "/" file        \
            "\"\n.byte 0\n.popsection");                                                                     \
    extern const char name[]

/* Writes the page up to its data, and opens that object with the title and health in it. Add further members.
 */
struct json page_begin(struct sink *sink, const char *title, const struct health *health);
void page_end(struct json *json, const char *script);

/* Untrusted text for HTML or SVG, printable and with markup characters escaped. */
void output_markup(struct output *out, const char *text);
