# SPDX-License-Identifier: MIT
# kernel/tree/, the bundles and the placement of frames in user space, once for each set of sanitizers.

CORE_TEST_SOURCES := $(wildcard tests/core/*.c kernel/tree/*.c) kernel/batch/bundle.c \
	$(patsubst %,kernel/placement/%.c,extents runs set)
CORE_TEST_HEADERS := $(wildcard kernel/*/*.h kernel/arch/*/*.h tests/core/*.h)
CORE_TEST_SANITIZE_asan := address,undefined
CORE_TEST_SANITIZE_tsan := thread

# As in the kernel, an initialiser may leave out the last fields.
build/tests/core-asan build/tests/core-tsan: build/tests/core-%: \
		$(CORE_TEST_SOURCES) $(CORE_TEST_HEADERS) tests/core/build.mk | setup-compiler
	echo '  CC      $@'
	mkdir -p $(@D)
	$(COMPILE) -Itests/core -Ikernel -pthread -fsanitize=$(CORE_TEST_SANITIZE_$*) \
		-fno-sanitize-recover=all -Wno-missing-field-initializers \
		$(CORE_TEST_SOURCES) -o $@

# Older sanitizers cannot lay out their shadow memory under wide address randomisation.
# Containers may forbid turning it off, so that is tried first.
CORE_TEST_RUN = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: test-core test-core-asan test-core-tsan
test-core: ## Test the tree and its recovery from crashes, in user space
	$(MAKE) -j2 --output-sync test-core-tsan test-crash-model test-core-asan

test-core-asan: build/tests/core-asan
	echo '==> Testing the tree under ASan and UBSan'
	$(CORE_TEST_RUN) build/tests/core-asan

test-core-tsan: build/tests/core-tsan
	echo '==> Testing the tree under TSan'
	TSAN_OPTIONS="halt_on_error=1 $$TSAN_OPTIONS" $(CORE_TEST_RUN) build/tests/core-tsan
