# SPDX-License-Identifier: MIT
# The test runs. Their parts go one after another, as each guest wants two cores.

.PHONY: test test-debug

test: ## Run the tests, on the host and under Debian's kernel
	$(MAKE) test-core
	$(MAKE) test-format
	$(MAKE) test-translation
	$(MAKE) test-bench
	$(MAKE) test-user-host
	$(MAKE) test-man
	$(MAKE) test-dist
	$(MAKE) test-python-host
	$(MAKE) test-guest
	$(MAKE) test-guest FEATURES=none
	$(MAKE) test-user-guest
	$(MAKE) test-python-guest
	$(MAKE) test-docs
	$(MAKE) test-vm
	$(MAKE) test-btree
	$(MAKE) test-crash CUTS=3

test-debug: setup-guest setup-debug ## Run the guest's tests under KASAN, lockdep and DEBUG_VM
	$(MAKE) test-guest-debug KERNEL=$(if $(filter %debug,$(KERNEL)),$(KERNEL),debug)
