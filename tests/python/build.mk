# SPDX-License-Identifier: MIT
# Tests of the installed Python package: the same ones on each back end.

# python_pytest(BACKEND, DIRECTORY): named morsels go into DIRECTORY. ONLY=WORD selects tests.
python_pytest = env PYTHONPATH='$(PYTHON_SITE)' "$$venv/bin/python" -B -m pytest -q tests/python \
	--backend $(1) --store $(2) -k '$(ONLY)'

.PHONY: test-python test-python-host test-python-guest

test-python: ## Test the Python package on both back ends
	$(MAKE) test-python-host
	$(MAKE) test-python-guest

test-python-host: python-env
	echo '==> Testing the Python package on tmpfs'
	venv=$(PYTHON_VENV) && MORSEL_BACKEND=tmpfs $(call python_pytest,tmpfs,/dev/shm)

# The guest has no network for pip, and a fork server would add three slow starts of Python.
# With a store on /dev/shm, segments are morsels.
test-python-guest: python-env module
	echo '==> Testing the Python package on morselfs, in a guest'
	venv=$(PYTHON_VENV) && tools/vm --kernel $(KERNEL) --timeout 600 -- \
		sh -c 'mount -t morselfs none /dev/shm && exec "$$@"' sh \
		$(call python_pytest,morselfs,/mnt/morsel) --ignore tests/python/test_install.py \
		--deselect test_workers.py::test_fork_server
