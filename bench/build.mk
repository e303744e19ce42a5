# SPDX-License-Identifier: MIT
# Every bench/*.c is a benchmark in build/bench/bench. bench/plan.py says how to run them.

HARNESS := $(call objects,$(addprefix bench/harness/,dataset.c measure.c mount.c program.c \
	store.c))

# Symbols are bound at start-up, or the first call to each would be measured.
define link-with-harness
echo '  LD      $@'
mkdir -p $(@D)
$(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,-z,now $^ $(LDLIBS) -o $@
endef

BENCH_SOURCES := $(wildcard bench/*.c) \
	$(addprefix bench/harness/,main.c cluster.c cpus.c events.c footprint.c holder.c idler.c \
		image.c pmem.c recipe.c recycler.c redis.c rights.c ring.c subject.c) \
	$(filter-out %/main.c,$(wildcard examples/btree/*.c))

MODEL_SOURCES := $(wildcard bench/model/*.c)
BENCH_SOURCES += bench/harness/placed.c $(filter-out %/main.c,$(MODEL_SOURCES))

build/bench/translation-model: $(call objects,$(MODEL_SOURCES) bench/harness/measure.c)
	$(link-with-harness)

build/obj/bench/btree.o: OBJECT_FLAGS := -Iexamples
build/obj/bench/harness/image.o: OBJECT_FLAGS := -Isbin -Ikernel
build/obj/bench/harness/ring.o: | setup-bench

build/bench/bench: LDLIBS += -luring
build/bench/bench: $(call objects,$(BENCH_SOURCES)) $(HARNESS) build/lib/libmorsel.a
	$(link-with-harness)

# What `morsel bench` runs. With borrow.c in the place of mount.c, it has no code that mounts or
# changes a setting; and like the command it needs no library but libc.
INSTALLED_BENCH := build/libexec/morselfs/bench

$(INSTALLED_BENCH): $(call objects,$(addprefix bench/,after_punch.c attach.c grant_attach.c \
		huge.c populate.c private.c protect.c recycle.c revoke.c scaling.c small_files.c \
		snapshot.c tables.c transfer.c \
		$(addprefix harness/,borrow.c cpus.c dataset.c events.c holder.c idler.c main.c \
			measure.c recycler.c rights.c store.c subject.c))) build/lib/libmorsel.a
	$(link-with-harness)

all: $(INSTALLED_BENCH)

.PHONY: install-bench
install: install-bench
install-bench: $(INSTALLED_BENCH)
	echo '  INSTALL the benchmarks in' $(INSTALL_ROOT)
	install -D -m 755 -t $(INSTALL_ROOT)/libexec/morselfs $^

build/bench/figures: $(call objects,bench/figures/main.c cli/figures.c cli/json.c cli/text.c) \
		build/lib/libmorsel.a
	$(link-with-harness)

# Debian's Python has matplotlib. ONLY=none runs nothing, and so records what has accumulated.
BENCH_RUN = /usr/bin/python3 -B bench/run.py --kernel $(KERNEL) --only '$(ONLY)'

.PHONY: bench bench-record bench-programs
bench-programs: all module fetch-apps setup-bench
bench-programs: $(addprefix build/bench/,bench figures translation-model) build/tests/firmware.bin

bench: bench-programs ## Run the benchmarks, or ONLY=a,b; add the results to build/bench.json
	$(BENCH_RUN)

bench-record: bench-programs setup-plot ## The same, then write the baseline and the docs' figures
	$(BENCH_RUN) --record

.PHONY: test-bench
test-bench: build/bench/figures setup-test ## Test the benchmarks' driver, and the docs' figures
	echo '==> Testing the driver of the benchmarks'
	/usr/bin/python3 -B -m pytest -p no:cacheprovider -q tests/bench

build/bench/locks: $(call objects,$(wildcard bench/locks/*.c) bench/harness/cpus.c) $(HARNESS) \
		build/lib/libmorsel.a
	$(link-with-harness)

comma := ,

.PHONY: bench-locks
bench-locks: build/bench/locks ## Count contended locks on eight emulated CPUs, or for ONLY=a,b
	$(MAKE) module KERNEL=debug
	tools/vm --kernel debug --cpus 8 --memory 2G -- $< $(subst $(comma), ,$(ONLY))
