// SPDX-License-Identifier: MIT
/* The child reads the heap after its parent has written to it. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "scene.h"

static int written[2];

static int save(const char *data)
{
	char byte;

	return read(written[0], &byte, 1) != 1 || strcmp(data, "before");
}

int main(void)
{
	int status;

	CHECK(!pipe(written));
#include BLOCK
	CHECK(write(written[1], "", 1) == 1);
	CHECK(wait(&status) > 0 && !status);
}
