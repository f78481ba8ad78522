/* What this machine and this user can do, found by trying. It changes nothing. */
#pragma once

#include "base/vector.h"

struct finding {
    const char *name;
    bool available;
    char *detail;
    char *remedy; /* what unlocks it, usually a command; NULL if nothing can */
};
typedef VECTOR(struct finding) findings;

void checkup_run(findings *results);
void findings_free(findings *results);
