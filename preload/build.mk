# SPDX-License-Identifier: MIT
# The library behind `morsel run`. It carries its own hidden copy of libmorsel.

PRELOAD := build/lib/morselfs/libmorsel-preload.so

# With 64-bit offsets asked for, <sys/mman.h> would rename our mmap() to mmap64().
build/obj/preload/%.o: OBJECT_FLAGS := -fPIC -U_FILE_OFFSET_BITS -U_TIME_BITS

build/obj/cli/text.o: OBJECT_FLAGS := -fPIC

$(PRELOAD): $(call objects,$(wildcard preload/*.c) cli/text.c) build/lib/libmorsel.a \
		preload/preload.map
	echo '  LD      $@'
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,--version-script=preload/preload.map \
		$(filter-out %.map,$^) -o $@

all: $(PRELOAD)

.PHONY: install-preload
install: install-preload
install-preload: $(PRELOAD)
	echo '  INSTALL libmorsel-preload in' $(INSTALL_ROOT)
	install -D -m 644 -t $(INSTALL_ROOT)/lib/morselfs $^
