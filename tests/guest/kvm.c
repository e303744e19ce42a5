// SPDX-License-Identifier: MIT
/*
 * A KVM guest with a morsel as its RAM. KVM keeps translations of its own, which
 * outlive ours unless Linux's notifiers tell it.
 */
#include <linux/fs.h>
#include <linux/kvm.h>

#include "heap.h"
#include "interface.h"
#include "lending.h"

/* The guest sees this much of the mapping at address 0, and its code above. */
#define RAM	(8 * MIB)

enum { LOAD = 0, STORE = 4, WATCH = 8 };

static const unsigned char code[] = {
	0x8a, 0x03,		/* LOAD:  mov (%ebx), %al */
	0xe6, 0x10,		/*        out %al, $0x10 */
	0x88, 0x03,		/* STORE: mov %al, (%ebx) */
	0xe6, 0x10,		/*        out %al, $0x10 */
	0x8a, 0x03,		/* WATCH: mov (%ebx), %al */
	0x3c, 'W',		/*        cmp $'W', %al */
	0x72, 0xfa,		/*        jb WATCH */
	0xe6, 0x10,		/*        out %al, $0x10 */
};

struct guest {
	int cpu;
	struct kvm_run *run;
};

static void add_memory(int vm, unsigned int slot, size_t address, void *memory, size_t length)
{
	struct kvm_userspace_memory_region region = {
		slot, 0, address, length, (uintptr_t)memory
	};

	OK(ioctl(vm, KVM_SET_USER_MEMORY_REGION, &region));
}

static int open_kvm(void)
{
	if (access("/dev/kvm", F_OK))
		skip("needs tools/vm --kvm, and a CPU that can run KVM");
	return OK(open("/dev/kvm", O_RDWR));
}

/* One CPU in flat 32-bit protected mode. */
static struct guest boot(char *ram)
{
	struct kvm_segment flat = {
		.limit = ~0U, .type = 3, .present = 1, .db = 1, .s = 1, .g = 1
	};
	struct kvm_sregs state;
	struct guest guest;
	int kvm = open_kvm(), vm = OK(ioctl(kvm, KVM_CREATE_VM, 0));

	add_memory(vm, 0, 0, ram, RAM);
	add_memory(vm, 1, RAM, memcpy(shared_word(), code, sizeof(code)), PAGE);
	guest.cpu = OK(ioctl(vm, KVM_CREATE_VCPU, 0));
	guest.run = (void *)map(guest.cpu, OK(ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0)), RW);

	OK(ioctl(guest.cpu, KVM_GET_SREGS, &state));
	state.cr0 |= 1;
	state.ds = flat;
	state.ss = flat;
	flat.type = 11;
	state.cs = flat;
	OK(ioctl(guest.cpu, KVM_SET_SREGS, &state));
	return guest;
}

/* Run a piece of the code. Returns the byte that it ends with, or -1 and errno. */
static int run(struct guest *guest, int piece, size_t address, char byte)
{
	struct kvm_regs regs = { .rip = RAM + piece, .rbx = address, .rax = byte, .rflags = 2 };

	/* Completes the last piece's output, which would move the new %eip. */
	guest->run->immediate_exit = 1;
	FAILS(ioctl(guest->cpu, KVM_RUN, 0), EINTR);
	guest->run->immediate_exit = 0;

	OK(ioctl(guest->cpu, KVM_SET_REGS, &regs));
	if (ioctl(guest->cpu, KVM_RUN, 0))
		return -1;
	EQUAL(guest->run->exit_reason, KVM_EXIT_IO);
	return *((char *)guest->run + guest->run->io.data_offset);
}

TEST_LIKE_TMPFS(a_guest_sees_evictions)
{
	for (size_t length = RAM; length <= 2 * TIB; length *= 512) {
		int fd = new_file(length);
		char *ram = map(fd, length, RW);
		struct guest guest = boot(ram);

		OK(run(&guest, STORE, 3 * MIB, 'g'));
		EQUAL(peek(ram + 3 * MIB), 'g');
		if (on_morselfs)
			EQUAL(stat_of(fd).private_faults, 0);
		IN_CHILD {
			OK(punch(fd, 3 * MIB, PAGE));
		}
		EQUAL(run(&guest, LOAD, 3 * MIB, 1), 0);
		ram[3 * MIB] = 'h';
		EQUAL(run(&guest, LOAD, 3 * MIB, 0), 'h');
		OK(ftruncate(fd, MIB));
		FAILS(run(&guest, LOAD, 3 * MIB, 0), EFAULT);
	}
}

TEST(a_guest_and_snapshots)
{
	int fd = new_file(GIB), copy;
	char *ram = map(fd, GIB, RW), *cut;
	struct guest guest = boot(ram);

	OK(run(&guest, STORE, 3 * MIB, 'a'));
	OK(run(&guest, STORE, 3 * MIB + PAGE, 'a'));
	copy = snapshot_of(fd);
	cut = map(copy, GIB, PROT_READ);
	EQUAL(run(&guest, LOAD, 3 * MIB, 0), 'a');
	OK(run(&guest, STORE, 3 * MIB, 'b'));
	EQUAL(peek(ram + 3 * MIB), 'b');
	EQUAL(peek(cut + 3 * MIB), 'a');

	/* It has the shared frame mapped when someone else's write replaces that. */
	EQUAL(run(&guest, LOAD, 3 * MIB + PAGE, 0), 'a');
	EQUAL(pwrite(fd, "c", 1, 3 * MIB + PAGE), 1);
	EQUAL(run(&guest, LOAD, 3 * MIB + PAGE, 0), 'c');
	OK(ioctl(fd, FICLONE, copy));
	EQUAL(run(&guest, LOAD, 3 * MIB, 0), 'a');
}

/*
 * The guest keeps translations for a whole slot that is detached for the sake of one page. Linux
 * would not tell it of a copy that then fills an empty entry.
 */
TEST_LIKE_TMPFS(a_guest_sees_private_copies)
{
	enum { WRITE, DONTNEED, PUNCH, UNMAP, WAYS };

	for (int way = 0; way < WAYS; way++) {
		int fd = new_file(2 * RAM);
		char *ram = map_at(fd, 0, 2 * RAM, RW, MAP_PRIVATE);
		struct guest guest = boot(ram);

		OK(munmap(memset(map(fd, RAM, RW), 'f', RAM), RAM));
		EQUAL(run(&guest, LOAD, PAGE, 0), 'f');
		EQUAL(run(&guest, LOAD, 2 * PAGE, 0), 'f');
		if (on_morselfs)
			EQUAL(stat_of(fd).private_faults, 0);
		if (way == WRITE)
			OK(run(&guest, STORE, MIB, 'g'));
		else if (way == DONTNEED)
			OK(madvise(ram + MIB, 2 * PAGE, MADV_DONTNEED));
		else if (way == PUNCH)
			OK(punch(fd, MIB, PAGE));
		else
			OK(munmap(ram + 3 * MIB, PAGE));

		ram[PAGE] = 'h';
		EQUAL(run(&guest, LOAD, PAGE, 0), 'h');
		OK(run(&guest, STORE, 2 * PAGE, 'g'));
		EQUAL(peek(ram + 2 * PAGE), 'g');
		EQUAL(byte_at(fd, PAGE) + byte_at(fd, 2 * PAGE), 2 * 'f');
	}
}

/* Through copy on write, MADV_DONTNEED, mprotect() and munmap() of the page at @at. */
static void follow_heap(struct guest *guest, char *ram, size_t at)
{
	pid_t child;

	OK(run(guest, STORE, at, 'a'));
	OK(run(guest, STORE, at + PAGE, 'a'));
	child = spawn_stopped();
	if (!child) {
		EQUAL(peek(ram + at), 'a');
		EQUAL(peek(ram + at + PAGE), 'a');
		ram[at] = 'c';
		_exit(0);
	}
	OK(run(guest, STORE, at, 'b'));
	EQUAL(peek(ram + at), 'b');
	/* It has the shared frame mapped when the process's write replaces that. */
	EQUAL(run(guest, LOAD, at + PAGE, 0), 'a');
	ram[at + PAGE] = 'p';
	EQUAL(run(guest, LOAD, at + PAGE, 0), 'p');
	resume(child);
	EQUAL(run(guest, LOAD, at, 0), 'b');

	OK(madvise(ram + at, PAGE, MADV_DONTNEED));
	EQUAL(run(guest, LOAD, at, 1), 0);
	ram[at] = 'd';
	EQUAL(run(guest, LOAD, at, 0), 'd');
	OK(mprotect(ram + at, PAGE, PROT_READ));
	FAILS(run(guest, STORE, at, 'x'), EFAULT);
	OK(munmap(ram + at, PAGE));
	FAILS(run(guest, LOAD, at, 0), EFAULT);
	heap_at(ram + at, PAGE);
	EQUAL(run(guest, LOAD, at, 1), 0);
	EQUAL(run(guest, LOAD, at + PAGE, 0), 'p');
}

TEST_VOLATILE(a_guest_follows_a_heap)
{
	char *ram = heap_at(heap_site(), RAM);
	struct guest guest = boot(ram);

	stamp(ram, SLOT_AT(2), PAGE, OLD);
	follow_heap(&guest, ram, PAGE);
	follow_heap(&guest, ram, SLOT_AT(1) + PAGE);

	/* The guest has read zeroes where there was no frame. */
	EQUAL(run(&guest, LOAD, SLOT_AT(2), 1), 0);
	EQUAL(run(&guest, LOAD, SLOT_AT(2) + PAGE, 1), 0);
	follow_heap(&guest, ram, SLOT_AT(2) + 8 * PAGE);
	ram[SLOT_AT(2)] = 'z';
	EQUAL(run(&guest, LOAD, SLOT_AT(2), 0), 'z');
}

TEST(a_guest_follows_a_huge_leaf)
{
	int fd = huge_file(GIB), copy;
	char *ram = map_stamped(fd, GIB, HUGE);
	struct guest guest = boot(ram);

	OK(run(&guest, STORE, PAGE, 'a'));
	copy = snapshot_of(fd);
	OK(run(&guest, STORE, PAGE, 'b'));
	EQUAL(byte_at(copy, PAGE), 'a');
	EQUAL(collapse(fd, 0, 0), 1);
	OK(run(&guest, STORE, PAGE, 'c'));
	EQUAL(byte_at(fd, PAGE), 'c');
	CHECK(is_huge(ram));

	/* It has touched only this page, but may have been given all 2 MiB. */
	OK(punch(fd, MIB, PAGE));
	EQUAL(run(&guest, LOAD, MIB, 1), 0);
	EQUAL(run(&guest, LOAD, PAGE, 0), 'c');
}

/* In place, and by detaching. The frame then holds another page. */
TEST_VOLATILE(a_guest_sees_a_batch_evicted)
{
	for (uint32_t count = 2; count <= 512; count *= 256) {
		int fd = new_explicit(GIB, 2);
		struct interface interface = open_interface(fd, -1);
		char *ram = map(fd, GIB, RW);
		struct guest guest = boot(ram);

		scatter(interface, count, 7);
		OK(run_batch(interface, MORSEL_IOC_POPULATE, count));
		OK(run(&guest, STORE, 0, 'g'));
		OK(run(&guest, STORE, 7 * PAGE, 'g'));
		EQUAL(run_batch(interface, MORSEL_IOC_EVICT, count), 0);
		DO(interface, POPULATE, 1, 2);
		FAILS(run(&guest, LOAD, 0, 0), EFAULT);
		FAILS(run(&guest, LOAD, 7 * PAGE, 0), EFAULT);
	}
}

static void *watch(void *guest)
{
	return (void *)(long)run(guest, WATCH, 0, 0);
}

/* The guest spins on a byte while its frame is freed and reused, until it sees W or X. */
TEST(a_guest_never_sees_a_freed_frame)
{
	int fd = new_file(GIB), other = new_file(0);
	char *ram = map(fd, GIB, RW);
	struct guest guest = boot(ram);
	pthread_t thread;
	void *seen;

	EQUAL(pthread_create(&thread, NULL, watch, &guest), 0);
	for (int round = 0; round < 200; round++) {
		usleep(1000);
		OK(punch(fd, 0, PAGE));
		for (size_t page = 0; page < 4; page++)
			EQUAL(pwrite(other, "X", 1, page * PAGE), 1);
		usleep(1000);
		OK(ftruncate(other, 0));
	}
	*ram = 'W';
	EQUAL(pthread_join(thread, &seen), 0);
	EQUAL(seen, 'W');
}

TEST_LIKE_TMPFS(a_guest_cannot_write_a_read_only_mapping)
{
	int fd = new_file(GIB);
	char *ram = map(OK(reopen(fd, O_RDONLY)), GIB, PROT_READ);
	struct guest guest = boot(ram);

	map(fd, GIB, RW)[MIB] = 'k';
	EQUAL(peek(ram + MIB), 'k');
	EQUAL(run(&guest, LOAD, MIB, 0), 'k');
	FAILS(run(&guest, STORE, MIB, 'x'), EFAULT);
	EQUAL(peek(ram + MIB), 'k');
}

/* Once the slot is detached, the process has no table of its own where the guest writes. */
TEST_LIKE_TMPFS(a_guest_loses_its_rights_with_mprotect)
{
	for (int split = 0; split < 2; split++) {
		char *memory = map(new_file(TIB), TIB, RW), *ram = memory + 8 * GIB;
		struct guest guest = boot(ram);

		*memory = 1;
		OK(run(&guest, STORE, MIB, 'k'));
		if (split)
			OK(munmap(memory, GIB));
		OK(mprotect(ram, GIB, PROT_READ));
		FAILS(run(&guest, STORE, MIB, 'x'), EFAULT);
		EQUAL(peek(ram + MIB), 'k');
	}
}

/* Its RAM is a grant, attached or not, or a window with the grant in it. */
TEST(a_guest_loses_its_rights_with_a_grant)
{
	enum { ATTACHED, ASKEW, LINKED, COPIED, NESTED, WAYS };

	for (int way = 0; way < WAYS; way++) {
		int fd = new_file(RAM), grant = grant_of(fd, READ_WRITE), held = grant;
		struct guest guest;

		if (way >= LINKED)
			held = window_onto(grant, way == COPIED ? 32 * KIB : RAM, READ_WRITE);
		if (way == NESTED)
			held = window_onto(held, RAM, READ_WRITE);
		guest = boot(way == ASKEW ? map_askew(held, 0, RAM, RW) :
					    map(held, way == ATTACHED ? RAM : GIB, RW));
		OK(run(&guest, STORE, PAGE, 'g'));
		lower(fd, grant, MORSEL_READ);
		FAILS(run(&guest, STORE, PAGE, 'x'), EFAULT);
		EQUAL(run(&guest, LOAD, PAGE, 0), 'g');
		FAILS(run(&guest, STORE, PAGE, 'x'), EFAULT);
		EQUAL(run(&guest, LOAD, PAGE, 0), 'g');
		take_back(fd, grant);
		FAILS(run(&guest, LOAD, PAGE, 0), EFAULT);
		EQUAL(byte_at(fd, PAGE), 'g');
	}
}

TEST(a_running_guest_does_not_escape_a_revoke)
{
	int fd = new_file(RAM), grant = grant_of(fd, READ_WRITE);
	struct guest guest = boot(map(grant, RAM, RW));
	long faults = counter("faults");
	pthread_t thread;
	void *seen;

	EQUAL(pwrite(fd, "", 1, 0), 1);
	EQUAL(pthread_create(&thread, NULL, watch, &guest), 0);
	while (counter("faults") == faults)
		sched_yield();
	OK(try_revoke(fd, grant, 0, MORSEL_REVOKE_COPY));
	EQUAL(pwrite(fd, "X", 1, 0), 1);
	EQUAL(pthread_join(thread, &seen), 0);
	EQUAL(seen, -1);
}

TEST(a_guest_sees_changes_to_a_window)
{
	for (size_t length = PAGE; length <= 2 * MIB; length *= 512) {
		int fd = file_of(length, 'a'), window = window_onto(fd, length, READ_WRITE), copy;
		struct guest guest = boot(map(window, GIB, RW));

		OK(run(&guest, STORE, 0, 'g'));
		copy = snapshot_of(fd);
		OK(run(&guest, STORE, 0, 'h'));
		EQUAL(byte_at(fd, 0), 'h');
		OK(punch(fd, 0, PAGE));
		EQUAL(run(&guest, LOAD, 0, 1), 0);
		OK(place(window, 0, length, copy, 0, MORSEL_READ));
		EQUAL(run(&guest, LOAD, 0, 0), 'g');
		FAILS(run(&guest, STORE, 0, 'x'), EFAULT);
		EQUAL(run(&guest, LOAD, 0, 0), 'g');
		OK(vacate(window, 0, length));
		FAILS(run(&guest, LOAD, 0, 0), EFAULT);
	}
}

/* Of the runner: unless it holds a VM, this soon ends an emulated guest; see tools/guest/job. */
TEST_VOLATILE(vms_come_and_go_while_the_other_cpu_schedules)
{
	int kvm = open_kvm();
	pid_t child = spawn();

	while (!child)
		usleep(200);
	for (int i = 0; i < 50; i++)
		OK(close(OK(ioctl(kvm, KVM_CREATE_VM, 0))));
	kill_child(child);
}
