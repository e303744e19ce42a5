# SPDX-License-Identifier: MIT
# The other kernels of tools/kernel, and Debian 13. KERNELS='6.18 7.0' selects some.

KERNELS ?= $(shell tools/kernel list)

.PHONY: test-kernels test-kernel test-newest test-across-kernels test-debian13

test-kernels: ## Run the guest's suite on each kernel of `tools/kernel list`
	set -e; for kernel in $(KERNELS); do $(MAKE) test-kernel KERNEL=$$kernel; done
	$(MAKE) test-across-kernels

test-kernel:
	$(MAKE) $(if $(filter %debug,$(KERNEL)),test-guest-debug,test-guest)

test-newest:
	$(MAKE) test-guest KERNEL=7.3
	$(MAKE) test-across-kernels KERNELS='stock 7.3'

test-across-kernels: all setup-test setup-btf
	echo '==> Testing a device, DKMS and the audit across kernels'
	KERNELS='$(KERNELS)' /usr/bin/python3 -B -m pytest -p no:cacheprovider -q --tb=short \
		tests/kernels

test-debian13: ## Follow the README and try the packages in a new Debian 13 root
	tests/kernels/debian13 'make demo test deb test-deb'
