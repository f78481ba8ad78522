/* A profile in other tools' formats, and as pictures. Each needs the profile in order of names. */
#pragma once

#include "analysis/profile/profile.h"
#include "view/output/sink.h"

struct export_request {
    struct profile *profile;
    const char *title;
    bool is_comparison; /* the profile's runs say which side each context is on */
    double cost_ratio;  /* the earlier side's total cost divided by the later's; 0 compares shares */
};

void export_folded(const struct export_request *request, struct sink *sink);
/* The gzipped protocol buffer that `go tool pprof` reads. */
void export_pprof(const struct export_request *request, struct sink *sink);
void export_speedscope(const struct export_request *request, struct sink *sink);
/* Trace events: each thread's consecutive samples merge into slices. Needs a time bucket for every sample. */
void export_chrome(const struct export_request *request, struct sink *sink);
/* A row for each stack in each second, for a database. */
void export_jsonl(const struct export_request *request, struct sink *sink);
void export_svg(const struct export_request *request, struct sink *sink);
void export_html(const struct export_request *request, struct sink *sink);
