# SPDX-License-Identifier: MIT
# The libraries behind `morsel run`. The first carries its own hidden copy of libmorsel.

PRELOAD := build/lib/morselfs/libmorsel-preload.so
PRELOAD_MALLOC := build/lib/morselfs/libmorsel-malloc.so

# With 64-bit offsets asked for, <sys/mman.h> would rename our mmap() to mmap64().
build/obj/preload/%.o: OBJECT_FLAGS := -fPIC -U_FILE_OFFSET_BITS -U_TIME_BITS

build/obj/cli/text.o: OBJECT_FLAGS := -fPIC

$(PRELOAD): $(call objects,$(wildcard preload/*.c) cli/text.c) build/lib/libmorsel.a \
		preload/preload.map
	echo '  LD      $@'
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,--version-script=preload/preload.map \
		$(filter-out %.map,$^) -o $@

JEMALLOC := libjemalloc.so.2

build/obj/cli/run.o: OBJECT_FLAGS := -DJEMALLOC='"$(JEMALLOC)"'
build/obj/preload/malloc/malloc.o: OBJECT_FLAGS := -fPIC -fno-builtin

# An empty library of that name gives ours its dependency, so the build needs no jemalloc.
build/obj/preload/malloc/$(JEMALLOC): | setup-compiler
	mkdir -p $(@D)
	$(CC) -shared -Wl,-soname,$(JEMALLOC) -x c /dev/null -o $@

$(PRELOAD_MALLOC): $(addprefix build/obj/preload/malloc/,malloc.o $(JEMALLOC))
	echo '  LD      $@'
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--no-as-needed $^ -o $@

all: $(PRELOAD) $(PRELOAD_MALLOC)

.PHONY: install-preload
install: install-preload
install-preload: $(PRELOAD) $(PRELOAD_MALLOC)
	echo '  INSTALL the libraries of morsel run in' $(INSTALL_ROOT)
	install -D -m 644 -t $(INSTALL_ROOT)/lib/morselfs $^
