# SPDX-License-Identifier: MIT
# The module's code for a store, on a device in memory, recovered from every crash point.

CRASH_MODEL_SOURCES := $(wildcard tests/crash-model/*.c) tests/core/check.c tests/core/pick.c \
	$(wildcard kernel/tree/*.c kernel/pmem/check*.c) $(patsubst %,kernel/%.c, \
		$(addprefix frames/,frames store) $(addprefix fs/,fallocate file) \
		$(addprefix huge/,collapse huge trees) placement/set \
		$(addprefix morsel/,evict mirrors morsel populate promise reserve) \
		$(addprefix morsel/,sharing snapshot unshare) \
		$(addprefix pmem/,durable items load recover save signature))
CRASH_MODEL_HEADERS := $(wildcard include/linux/*.h kernel/*.h kernel/*/*.h kernel/arch/*/*.h \
	tests/core/*.h $(addprefix tests/crash-model/,*.h shim/*.h shim/*/*.h))

# The kernel headers that those sources include. Each stands for shim/linux.h.
CRASH_MODEL_STUBS := $(patsubst %,build/tests/crash-stubs/linux/%.h,badblocks delay fs \
	fs_context fs_parser gfp highmem interval_tree io llist miscdevice pagemap percpu \
	percpu_counter pipe_fs_i posix_acl_xattr sched/signal spinlock splice uio workqueue xattr)

# The module's functions that are linked in, but that no scenario may reach.
CRASH_MODEL_UNREACHED := morsel_cpu_has morsel_lock_cpu morsel_sync_times \
	morselfs_device_fsync morselfs_file_ioctl morselfs_remap_file_range morselfs_set_target

$(CRASH_MODEL_STUBS):
	mkdir -p $(@D)
	echo '#include "linux.h"' >$@

# sites.c tells calls apart by their lines: it needs -g, and -O2 would merge some.
# The linker drops the functions that nothing calls, so that their callees need no stand-ins.
build/tests/crash-model: $(CRASH_MODEL_SOURCES) $(CRASH_MODEL_HEADERS) $(CRASH_MODEL_STUBS) \
		tests/crash-model/build.mk | setup-compiler
	echo '  CC      $@'
	$(COMPILE) -O1 -g -Itests/crash-model -Itests/crash-model/shim -Ibuild/tests/crash-stubs \
		-Itests/core -Ikernel -fsanitize=address -ffunction-sections -Wl,--gc-sections \
		$(CRASH_MODEL_UNREACHED:%=-Wl,--defsym=%=not_modelled) \
		-Wno-missing-field-initializers -Wno-shadow -Wno-sign-compare \
		-Wno-maybe-uninitialized $(CRASH_MODEL_SOURCES) -o $@

.PHONY: test-crash-model
test-crash-model: build/tests/crash-model ## Recover a store from every crash point, in user space
	echo '==> Recovering a store from every crash point'
	$(CORE_TEST_RUN) build/tests/crash-model
