# SPDX-License-Identifier: MIT
# mkfs.morselfs and fsck.morselfs, on the module's own code for the format.

# As in the kernel, an initialiser may leave out the last fields.
SBIN_FLAGS := -Isbin -Ikernel -Wno-missing-field-initializers
SBIN_COMMON := $(call objects,sbin/device.c sbin/identity.c sbin/namespace.c sbin/program.c \
	sbin/pmem/items.c sbin/pmem/signature.c cli/reject.c cli/streams.c cli/text.c) \
	build/lib/libmorsel.a

build/obj/sbin/%.o: OBJECT_FLAGS := $(SBIN_FLAGS)

build/obj/sbin/pmem/%.o: kernel/pmem/%.c | setup-compiler
	echo '  CC      $<'
	mkdir -p $(@D)
	$(COMPILE) $(OBJECT_FLAGS) -MMD -MP -c $< -o $@

build/sbin/mkfs.morselfs: $(call objects,sbin/mkfs.c sbin/signatures.c) $(SBIN_COMMON)
	echo '  LD      $@'
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lblkid -o $@

build/sbin/fsck.morselfs: $(call objects,sbin/fsck.c sbin/loss.c sbin/tally.c cli/json.c \
		$(patsubst kernel/%,sbin/%,$(wildcard kernel/pmem/check*.c))) $(SBIN_COMMON)
	echo '  LD      $@'
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

SBIN_PROGRAMS := build/sbin/fsck.morselfs

# Without libblkid, mkfs could not tell what it would overwrite. Where there is no compiler
# yet, the set-up brings both.
SBIN_LACKS_BLKID := $(shell command -v $(firstword $(CC)) >/dev/null && \
	! $(CC) $(CPPFLAGS) -E -include blkid/blkid.h -xc /dev/null >/dev/null 2>&1 && echo yes)

ifeq ($(SBIN_LACKS_BLKID),)
SBIN_PROGRAMS += build/sbin/mkfs.morselfs
else
build/obj/sbin/signatures.o: | setup-guest

.PHONY: sbin-without-mkfs
all: sbin-without-mkfs
sbin-without-mkfs:
	echo 'Leaving out mkfs.morselfs, which needs the headers of libblkid;' \
		'install libblkid-dev or libblkid-devel, and run make again' >&2
endif

all: $(SBIN_PROGRAMS)
# Every guest has it.
module: build/sbin/mkfs.morselfs

.PHONY: install-sbin
install: install-sbin
install-sbin: $(SBIN_PROGRAMS)
	echo '  INSTALL $(notdir $^) in' $(INSTALL_ROOT)
	install -D -m 755 -t $(INSTALL_ROOT)/sbin $^
