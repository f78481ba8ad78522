/* Lists a recording's events and their attributes, as perf evlist does. */
#pragma once

#include "model/recording.h"

struct event_list_options {
    bool attributes; /* Describe each event's attributes. */
    bool rates;      /* Give each event's frequency or period. */
    bool groups;     /* Put the members of a group on one line. */
};

/* Appends the attributes that are not 0, each as its name, `separator` and its value. */
void attr_describe(const struct perf_event_attr *attr, const char *separator, struct output *out);
void event_list_print(const struct events *events, struct event_list_options options, struct output *out);
