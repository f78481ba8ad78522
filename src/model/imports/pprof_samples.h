/* Reads a pprof profile as named samples. docs/formats.md says how its sample types become events. */
#pragma once

#include "model/imports/named_samples.h"

/* `source` is a struct bytes with the profile, already decompressed. */
named_samples_reader pprof_samples_read;
