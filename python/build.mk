# SPDX-License-Identifier: MIT
# The Python package: its wheel, and a directory from which tests import it.

PYTHON_PACKAGES := build==1.3.0 setuptools==80.9.0 numpy==2.3.4 pyarrow==21.0.0 pytest==8.4.2 \
	markdown-it-py==4.0.0
# In a recipe: the environment that has them.
PYTHON_VENV = $$(tools/venv python $(PYTHON_PACKAGES))

WHEEL := build/wheel/morselfs-$(VERSION)-py3-none-linux_$(shell uname -m).whl

# For PYTHONPATH: the installed wheel, numpy and pyarrow. `make python-env` fills it.
PYTHON_SITE := $(CURDIR)/build/python/site

.PHONY: wheel python-env

wheel: $(WHEEL) ## Build the Python package, in build/wheel

# By way of the source archive, so that nothing stale gets in.
$(WHEEL): Makefile pyproject.toml setup.py MANIFEST.in docs/python.md lib/libmorsel.map \
	$(wildcard python/morselfs/*.py lib/*.[ch] include/*.h include/linux/*.h) \
	| setup-compiler setup-python
	echo '  WHEEL   $@'
	rm -rf $(@D) python/*.egg-info
	mkdir -p build/python
	venv=$(PYTHON_VENV) && "$$venv/bin/python" -m build --no-isolation --outdir $(@D) \
		>build/python/wheel.log 2>&1 || { tail -n 40 build/python/wheel.log; false; }

python-env: $(WHEEL)
	venv=$(PYTHON_VENV) && site=build/python/site && \
	if ! [ $$site/.complete -nt $< -a $$site/.complete -nt "$$venv/.complete" ]; then \
		rm -rf $$site && \
		"$$venv/bin/pip" install --quiet --no-index --target $$site $< && \
		ln -s "$$venv"/lib/python3*/site-packages/numpy* \
			"$$venv"/lib/python3*/site-packages/pyarrow* $$site && \
		touch $$site/.complete; \
	fi

# The package alone, for a Python that has a numpy of its own.
build/python/package/.complete: $(WHEEL)
	rm -rf $(@D)
	venv=$(PYTHON_VENV) && "$$venv/bin/pip" install --quiet --no-index --target $(@D) $<
	touch $@

test-apps: build/python/package/.complete
