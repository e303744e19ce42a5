# SPDX-License-Identifier: MIT
# The fuzzer of the format's reader. For other cases: make test-format SEEDS='FIRST COUNT'

FORMAT_TEST_SOURCES := $(wildcard tests/format/*.c kernel/pmem/check*.c) sbin/loss.c sbin/tally.c \
	$(patsubst %,kernel/tree/%.c,evict scan share tree) \
	$(patsubst %,kernel/pmem/%.c,items recover signature)

build/tests/format-fuzz: $(FORMAT_TEST_SOURCES) tests/format/build.mk \
		$(wildcard kernel/*/*.h kernel/arch/*/*.h sbin/*.h tests/format/*.h) | setup-compiler
	echo '  CC      $@'
	mkdir -p $(@D)
	$(COMPILE) -Itests/format -Isbin -Ikernel -fsanitize=address,undefined \
		-fno-sanitize-recover=all -Wno-missing-field-initializers \
		$(FORMAT_TEST_SOURCES) -o $@

build/tests/v1.img: tests/format/v1.img.gz
	mkdir -p $(@D)
	gzip -dc $< >$@

.PHONY: test-format
test-format: build/tests/format-fuzz build/tests/v1.img ## Fuzz the reader of persistent stores
	echo '==> Fuzzing the reader of the format under ASan and UBSan'
	$(CORE_TEST_RUN) $^ $(SEEDS)
