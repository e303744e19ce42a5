# SPDX-License-Identifier: MIT
# The manual pages, from the files here, the headers' definitions and each program's --help.

MANDIR ?= $(PREFIX)/share/man
MAN_MISSING := $(strip $(foreach tool,scdoc help2man,$(if $(shell command -v $(tool)),,$(tool))))

# sbin/build.mk is read later, and knows whether there is a mkfs.morselfs.
.SECONDEXPANSION:
build/man/.complete: build/bin/morsel $$(SBIN_PROGRAMS) include/morsel.h include/linux/morselfs.h \
		Makefile $(wildcard man/*)
	$(if $(MAN_MISSING),$(error the manual pages need $(MAN_MISSING); install that first))
	echo '  MAN     $(@D)'
	man/make-pages $(VERSION) $(@D) build/bin/morsel $(SBIN_PROGRAMS)
	touch $@

.PHONY: man install-man
man: build/man/.complete ## Build the manual pages in build/man

install-man: man
	echo '  INSTALL manual pages in' '$(DESTDIR)$(MANDIR)'
	cd build/man && for page in man?/*; do \
		if [ -L $$page ]; then \
			install -d '$(DESTDIR)$(MANDIR)'/$${page%/*} && \
			ln -sf $$(readlink $$page) '$(DESTDIR)$(MANDIR)'/$$page; \
		else \
			install -D -m 644 $$page '$(DESTDIR)$(MANDIR)'/$$page; \
		fi || exit; \
	done

# The library and the commands need only a compiler, so without the tools the pages are left out.
ifeq ($(MAN_MISSING),)
all: man
install: install-man
else
.PHONY: install-without-man
install: install-without-man
install-without-man:
	echo 'Leaving out the manual pages, which need scdoc and help2man;' \
		'install $(MAN_MISSING), and run make install again' >&2
endif
