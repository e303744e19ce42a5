/* SPDX-License-Identifier: MIT */
/* The model has these stand-ins in shim/vfs.h. */
#include "linux.h"
