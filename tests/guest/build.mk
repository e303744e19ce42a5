# SPDX-License-Identifier: MIT
# The suite that runs beside the module. ONLY='orders.* data.*' selects tests.

SUITE := build/tests/suite
SUITE_OBJECTS := $(call objects,$(sort $(wildcard tests/guest/*.c tests/guest/helpers/*.c)))

$(SUITE_OBJECTS): | setup-test

$(SUITE): $(SUITE_OBJECTS)
	mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ -pthread -luring -o $@

# skips(VM OPTIONS): the tests that may skip. Where the guest runs under KVM it has the host's
# CPU, and a kernel that we build lacks hibernation, uprobes and the device mapper, and has
# KVM only for AMD.
# PREEMPT_RT has no huge pages, and its KVM wants a constant TSC, which emulation lacks.
host_has = $(shell test -w /dev/kvm && grep -qwE '$(1)' /proc/cpuinfo && echo yes)
IS_6_12 = $(filter stock debug 6.12%,$(KERNEL))
IS_BUILT = $(filter %debug 7.0,$(KERNEL))
skips = $(SKIPS) $(if $(findstring kernelcore,$(1)),,zones.*) \
	$(if $(findstring numa=,$(1)),,nodes.* heap_nodes.*) \
	$(if $(findstring unnamed_mib,$(1)),,heap_limits.no_store_*) \
	$(if $(findstring --paging 4,$(1)),orders.*order_4*) \
	$(if $(IS_6_12),$(OF_GUARDS),$(WITHOUT_MIXEDMAP) $(OF_HUGE:%=%@pmem)) \
	$(if $(filter 6.18,$(KERNEL)),revoking_pins.a_direct_read_*@pmem) \
	$(if $(filter %-rt,$(KERNEL)),$(OF_HUGE) $(OF_HUGE:%=%@pmem) kvm.* nodes.*) \
	$(if $(IS_BUILT),$(NOT_BUILT) $(if $(call host_has,vmx),kvm.*),*_devices.*) \
	$(if $(filter %debug,$(KERNEL)),,*.every_allocation_failure_*) \
	$(if $(call host_has,vmx|svm),$(if $(call host_has,pku),,*.protection_keys*))
OF_GUARDS := guards.* private.a_guard_* heap*.a_guard_*
NOT_BUILT := mounting.hibernation_* private.a_uprobe_* worn.*_device_mapper_*
WITHOUT_MIXEDMAP := pieces.pieces_merge_again* pieces.a_write_barrier_* pieces.a_locked_*
OF_HUGE := huge* *@huge *_huge_lea* *_a_huge_page_* extents.an_extent_ends_where_sharing_does

# run_suite(VM OPTIONS, DEFAULT SEED, SECONDS OF STRESS, PATTERNS)
run_suite = echo '==> Testing under the $(KERNEL) kernel with $(1)' && set -f && \
	tools/vm --kernel $(KERNEL) --kvm --timeout 1500 $(1) -- env SEED=$(or $(SEED),$(2)) \
	STRESS_SECONDS=$(or $(STRESS_SECONDS),$(3)) FEATURES=$(FEATURES) \
	SKIPS='$(strip $(call skips,$(1)))' \
	$(SUITE) $(ONLY) $(4)

.PHONY: test-guest test-guest-debug

# Patterns that exclude, so that ONLY still selects.
IN_MEMORY := '!*@tmpfs' '!*@pmem'
ON_PMEM := '!*@tmpfs' '!*@huge' '!*[!@]????'

# The tests of the features: by file, and those in other files whose names say so.
OF_FEATURES := '*@huge' '*@pmem' 'backing.*' 'batches.*' 'export.*' 'extents.*' 'fuzz_*' 'grant*' \
	'huge*' 'lowering.*' 'mounting.*' 'placement.*' 'pools.*' 'revoking*' 'routes.*' \
	'stress_*' 'windows.*' '*_grant*' '*window*' '*_revoke' '*_huge_lea*' '*batch*' '*_pool_*' \
	'*.interfaces_*' 'heap*' '*_heap'

# Slow tests of accounting, waiting, I/O and heaps, which some boots of a kernel leave to the others.
NO_SLOW := $(if $(ONLY),,'!access.*' '!backing.*' '!batches.*' '!copies.*' '!placement.*' \
	'!resident.*' '!stress_pool.*' '!waits.*' '!heap*')

# As for a process with a global ASID, or with a device bound to it.
LINUX_FLUSHES := --module linux_flushes=1

# The guest with two nodes also has little room for unnamed morsels, which a heap must exceed.
SMALL_STORE := --module unnamed_mib=8
OF_NODES := 'nodes.*' 'heap_nodes.*' 'heap_limits.no_store_*'

ifeq ($(FEATURES),none)
test-guest: all $(SUITE) module
	$(call run_suite,--paging 5,11,10,'!*@tmpfs' $(patsubst '%,'!%,$(OF_FEATURES)))
else
# Only one kernel gets all four combinations of paging levels and PTI.
test-guest: all $(SUITE) module
	$(if $(FEATURES),$(error the suite needs all features, or FEATURES=none))
	$(call run_suite,--paging 5,1,10,'!*@pmem')
	$(if $(filter stock,$(KERNEL)),$(call run_suite,--paging 5 --pti,2,10,$(IN_MEMORY) $(NO_SLOW)))
	$(if $(filter stock,$(KERNEL)),$(call run_suite,--paging 4,3,10,$(IN_MEMORY) $(NO_SLOW)))
	$(call run_suite,--paging 4 --pti $(LINUX_FLUSHES),4,10,$(IN_MEMORY))
	$(call run_suite,--paging 5 --pmem 256M,7,10,$(ON_PMEM))
	$(if $(ONLY),,$(call run_suite,--memory 2G --append kernelcore=700M,9,10,'zones.*'))
	$(if $(ONLY),,$(call run_suite,--append numa=fake=2 $(SMALL_STORE),10,10,$(OF_NODES)))
endif

# On the device, only the tests of persistence, snapshots and stress: the rest take too long.
# For the same reason the two runs in memory share the tests of huge leaves between them.
test-guest-debug: all $(SUITE) module
	$(call run_suite,--paging 5,5,40,$(IN_MEMORY) '!*@huge')
	$(call run_suite,--paging 4 --pti $(LINUX_FLUSHES),6,40,$(IN_MEMORY) $(NO_SLOW) '!huge*')
	$(call run_suite,--paging 4 --pmem 256M,8,20,$(ON_PMEM) '![a-or]*' '!sh*' '!wi*')
