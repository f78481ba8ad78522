/*
 * The verdict of diff --fail-above. The gate fails if the total of any event grew significantly, and by more
 * than the limit. Finding no such growth is not enough to pass: the runs must also have been able to show it.
 */
#pragma once

#include "analysis/comparison/comparison.h"

/* In order of severity. */
enum gate_verdict { GATE_PASSED, GATE_UNDECIDED, GATE_FAILED };

struct gate {
    enum gate_verdict verdict;
    double limit_percent;
    char *reason; /* whole sentences */
};

/*
 * `basis_was_chosen` means that the user said what to compare (totals, rates per second or shares). The gate
 * then does not question whether that suits the runs.
 */
struct gate gate_decide(const struct profile *profile, const comparison_list *comparisons,
                        double limit_percent, bool basis_was_chosen);
void gate_free(struct gate *gate);
