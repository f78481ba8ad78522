/*
 * A PMU's interrupt arrives a few instructions late, so an event that counts only in user space, such as an
 * ordinary user's cycles:u, still gets some samples just after the program has entered the kernel. What they
 * counted happened in user space, so they belong to the user instruction at which the kernel was entered.
 */
#pragma once

#include "format/sample.h"

/*
 * If the sample is of that kind, and holds its user address, writes it to `copy` as a user sample and points
 * `record` and `sample` at that. Otherwise changes nothing.
 */
void skid_correct(const struct events *events, struct record *record, struct sample *sample,
                  struct output *copy);
