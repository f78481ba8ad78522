/*
 * Creates output files safely. A file gets its name only when it is published, so a run that fails or is
 * interrupted leaves the earlier file of that name alone. A recording is never overwritten. Root does not
 * follow other users' symbolic links in the path: see trusted_path.h.
 */
#pragma once

#include "base/error.h"
#include "base/rotation.h"
#include "base/vector.h"

enum destination_kind {
    DESTINATION_RESULT,   /* replaces an earlier file, unless that is a recording */
    DESTINATION_APPENDED, /* is added to the end of an earlier file, unless that is a recording */
    DESTINATION_CACHE,    /* the same, but only its owner can read it */
    DESTINATION_RECORDING /* only its owner can read it, and an earlier file is kept: see rotation.h */
};

struct destination {
    int descriptor, directory;
    enum destination_kind kind;
    char *path; /* where the file is, or will be; for a recording this can differ from `wanted_path` */
    char *wanted_path;
    char *temporary; /* its name in the directory before it is published; NULL if it has none */
    bool is_stream;  /* it cannot seek */
    /* We created a regular file, and did not open a device, a pipe or an inherited descriptor. */
    bool is_file;
    bool is_published;
    struct rotation rotation;
};

/* Whether the path is "-", /dev/stdout or /dev/fd/1. */
bool destination_is_stdout(const char *path);
/* Call destination_close even if this fails. */
bool destination_open(struct destination *destination, const char *path, enum destination_kind kind,
                      struct error *error);
/* Fails if a result could not be written to `path` now. It changes nothing, and opens no FIFO or device. */
bool destination_check(const char *path, struct error *error);
/*
 * Gives the file its name; further calls do nothing. If another recorder is writing to that name, a
 * recording becomes PATH.1 (or .2, and so on) instead.
 */
bool destination_publish(struct destination *destination, struct error *error);
/* Removes the file if it was not published. */
void destination_close(struct destination *destination);

/* How a recording ended, which decides what becomes of the earlier ones. */
enum run_outcome {
    RUN_SUCCEEDED,      /* the displaced PATH.old is deleted */
    RUN_FAILED,         /* the recording keeps its name, but nothing is deleted */
    RUN_FAILED_AT_ONCE, /* the earlier files get their names back, and the recording becomes PATH.failed */
    RUN_SAVED_NOTHING   /* the earlier files get their names back, and the recording is deleted */
};

/*
 * Ends a recording, and keeps, restores or deletes the earlier files as `outcome` says. Unless that is
 * RUN_SAVED_NOTHING, `path` names this recording afterwards, even if somebody deleted or replaced it
 * meanwhile. Anything that the user would not expect is explained in sentences appended to `remarks`.
 */
bool destination_settle(struct destination *destination, enum run_outcome outcome, text_list *remarks,
                        struct error *error);
/* Gives a settled recording another name in its directory. It fails if that name is taken. */
bool destination_rename(struct destination *destination, const char *name, struct error *error);
