/*
 * Connects the model's questions about this computer to the functions of the kernel layer that answer them.
 */
#pragma once

#include "model/tasks/local_system.h"

extern const struct local_system this_system;
