# SPDX-License-Identifier: MIT
# Unmodified programs on morselfs. ONLY=postgres or ONLY='dma lmdb' selects tests.

APPS_SUITE := build/tests/apps-suite

$(APPS_SUITE): $(call objects,$(wildcard tests/apps/*.c tests/guest/helpers/*.c) tests/guest/harness.c)
	mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ -pthread -luring -o $@

FIRMWARE := build/tests/firmware.bin

$(FIRMWARE): tests/apps/firmware.S | setup-compiler
	mkdir -p $(@D)
	$(CC) -c $< -o $@.o
	objcopy -O binary -j .text $@.o $@

# Links build/apps to the servers in the cache, and build/apps-python to a Python that has torch.
.PHONY: fetch-apps
fetch-apps: setup-apps setup-python
	mkdir -p build
	servers=$$(tests/apps/fetch) && ln -sfn "$$servers" build/apps
	python=$$(tests/apps/fetch-python) && ln -sfn "$$python" build/apps-python

.PHONY: test-apps
test-apps: all module fetch-apps $(APPS_SUITE) $(FIRMWARE) ## Run PostgreSQL, QEMU and more on morselfs
	echo '==> Testing real programs in a guest'
	tests/apps/run $(KERNEL) '$(ONLY)'
