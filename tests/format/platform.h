/* SPDX-License-Identifier: MIT */
/* What fsck gives tree/, and the rest that loading a tree takes. There is one thread. */
#ifndef MORSEL_FUZZ_PLATFORM_H
#define MORSEL_FUZZ_PLATFORM_H

#include "../../sbin/platform.h"

#define smp_store_release(word, value)	WRITE_ONCE(*(word), value) /* With nothing. */
#define smp_mb()			barrier() /* Likewise. */
#define cmpxchg(word, old, new)		__sync_val_compare_and_swap(word, old, new)

#endif /* MORSEL_FUZZ_PLATFORM_H */
