/* SPDX-License-Identifier: MIT */
/* Linux's test_hmm, a driver that has memory of its own. */
#ifndef TESTS_HMM_H
#define TESTS_HMM_H

#include "harness.h"

/* From Linux's lib/test_hmm_uapi.h, which is not installed. */
struct hmm_command {
	uint64_t address, buffer, pages, copied, faults;
};

#define HMM_MIGRATE_TO_DEVICE	_IOWR('H', 0x02, struct hmm_command)
#define HMM_EXCLUSIVE		_IOWR('H', 0x05, struct hmm_command)

static inline int open_hmm_driver(void)
{
	if (system("modprobe -q test_hmm"))
		skip("needs test_hmm");
	return OK(open("/dev/hmm_dmirror0", O_RDWR));
}

#endif /* TESTS_HMM_H */
