# SPDX-License-Identifier: MIT
# The module's code for a store, on a device in memory, recovered from every crash point.

CRASH_MODEL_SOURCES := $(wildcard tests/crash-model/*.c) tests/core/check.c tests/core/pick.c \
	$(wildcard kernel/tree/*.c kernel/pmem/check*.c) kernel/placement/set.c \
	$(patsubst %,kernel/pmem/%.c,items recover signature)
CRASH_MODEL_HEADERS := $(wildcard kernel/*/*.h tests/core/*.h tests/crash-model/*.h)

# sites.c tells calls apart by their lines: it needs -g, and -O2 would merge some.
build/tests/crash-model: $(CRASH_MODEL_SOURCES) $(CRASH_MODEL_HEADERS) \
		tests/crash-model/build.mk | setup-compiler
	echo '  CC      $@'
	mkdir -p $(@D)
	$(COMPILE) -O1 -g -Itests/crash-model -Itests/core -Ikernel -fsanitize=address \
		-Wno-missing-field-initializers $(CRASH_MODEL_SOURCES) -o $@

.PHONY: test-crash-model
test-crash-model: build/tests/crash-model ## Recover a store from every crash point, in user space
	echo '==> Recovering a store from every crash point'
	$(CORE_TEST_RUN) build/tests/crash-model
