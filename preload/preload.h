/* SPDX-License-Identifier: MIT */
/* What `morsel run` tells the preload library. An empty variable is as good as none. */
#ifndef MORSEL_PRELOAD_H
#define MORSEL_PRELOAD_H

#define PRELOAD_LIBRARY		"libmorsel-preload.so"
#define MALLOC_LIBRARY		"libmorsel-malloc.so"

#define PRELOAD_HEAP		"MORSEL_PRELOAD_HEAP"
#define PRELOAD_MIN_SIZE	"MORSEL_PRELOAD_MIN_SIZE"
#define PRELOAD_STORE		"MORSEL_PRELOAD_STORE"
#define PRELOAD_POPULATE	"MORSEL_PRELOAD_POPULATE"
#define PRELOAD_VERBOSE		"MORSEL_PRELOAD_VERBOSE"

#endif /* MORSEL_PRELOAD_H */
