// SPDX-License-Identifier: MIT
/* One page changes after the full save. The increment has only that, and the chain has all. */
#include <sys/stat.h>

#include "scene.h"

static void work_on(int fd)
{
	attach(fd, RW)[5 * PAGE] = 'b';
}

int main(void)
{
	int fd = filled(MIB, 'a'), restored;
	struct stat increment;

#include BLOCK
	CHECK(!memcmp(attach(restored, RW), attach(fd, RW), MIB));
	CHECK(!stat("1.inc", &increment) && increment.st_size / PAGE == 1);
}
