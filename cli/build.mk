# SPDX-License-Identifier: MIT
# The morsel command. It has the library linked in, so it runs from any prefix.

build/bin/morsel: $(call objects,$(wildcard cli/*.c)) build/lib/libmorsel.a
	echo '  LD      $@'
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

build/obj/cli/kernels.o: kernel/compat/series
build/obj/cli/kernels.o: OBJECT_FLAGS += \
	-DKERNEL_SERIES='$(shell sed -n '/^[0-9]/{y/./,/;s/.*/{&},/p}' kernel/compat/series)'

all: build/bin/morsel

.PHONY: install-cli
install: install-cli
install-cli: build/bin/morsel
	echo '  INSTALL morsel in' $(INSTALL_ROOT)
	install -D -m 755 -t $(INSTALL_ROOT)/bin $^
