/*
 * Unwinds and names the frames of the HotSpot VM in JDK 17, 21 and 25 on x86-64, whatever its flags.
 *
 * The frames themselves are in the sample's copy of the stack. What they refer to, such as compiled methods
 * and class names, is read from the running VM a few milliseconds later.
 */
#pragma once

#include "model/runtimes/runtime.h"

extern const struct runtime hotspot_runtime;
