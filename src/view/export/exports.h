/*
 * Writes a profile in the formats of other tools, or as a flame graph. Every writer needs a profile that was
 * finished with profile_order_by_name.
 */
#pragma once

#include "analysis/profile/profile.h"
#include "view/output/sink.h"

struct comparison_report;
struct html_panels;

struct export_request {
    struct profile *profile;
    const char *title;
    const struct html_panels *panels;           /* or NULL */
    const struct comparison_report *comparison; /* NULL unless the profile has an earlier and a later side */
};

void export_folded(const struct export_request *request, struct sink *sink);
/* Writes the gzipped protocol buffer that `go tool pprof` reads. */
void export_pprof(const struct export_request *request, struct sink *sink);
void export_speedscope(const struct export_request *request, struct sink *sink);
/*
 * Writes Chrome's trace events, in which a thread's consecutive samples merge into slices. The profile needs
 * a time bucket for every sample.
 */
void export_chrome(const struct export_request *request, struct sink *sink);
/* Writes one line of JSON for each stack in each second, for loading into a database. */
void export_jsonl(const struct export_request *request, struct sink *sink);
void export_svg(const struct export_request *request, struct sink *sink);
void export_html(const struct export_request *request, struct sink *sink);
