# SPDX-License-Identifier: MIT
# Tests of tools/vm, on whose verdict every other test in a guest rests.

.PHONY: test-vm

test-vm: all module $(SUITE) setup-test
	echo '==> Testing tools/vm and make shell'
	/usr/bin/python3 -B -m pytest -p no:cacheprovider -q --tb=short tests/vm
