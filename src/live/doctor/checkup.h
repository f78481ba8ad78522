/* Finds out for `doctor` what this machine and this user can do, by trying each thing. It changes nothing. */
#pragma once

#include "base/vector.h"

struct finding {
    const char *name;
    bool available;
    char *detail;
    char *remedy; /* How to make it available, usually a command. It is NULL if nothing helps. */
};
typedef VECTOR(struct finding) findings;

void checkup_run(findings *results);
void findings_free(findings *results);
