// SPDX-License-Identifier: MIT
/*
 * Seeded fuzzing of the ioctls and the mount options, as an ordinary user. Most
 * arguments are nearly right, so that they get past the first check. Besides not
 * hurting the kernel, a call must fail with a documented error or do as it says.
 */
#include <sched.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/statfs.h>

#include "interface.h"
#include "lending.h"

#define ROUNDS	20000
#define FILES	16

static uint64_t state;

static size_t pick(size_t choices)
{
	return next_random(&state) % choices;
}

/* Zero, small, near a power of two, or anything. */
static uint64_t number(void)
{
	switch (pick(4)) {
	case 0:
		return 0;
	case 1:
		return pick(5);
	case 2:
		return (1UL << pick(64)) + (pick(2) ? 0 : pick(3) - 1);
	default:
		return next_random(&state) >> pick(64);
	}
}

union argument {
	struct morsel_arg head;
	struct morsel_create_arg create;
	struct morsel_get_id_arg get_id;
	struct morsel_open_id_arg open_id;
	struct morsel_address_arg address;
	struct morsel_snapshot_arg snapshot;
	struct morsel_diff_arg diff;
	struct morsel_pool_arg pool;
	struct morsel_present_arg present;
	struct morsel_interface_arg interface;
	struct morsel_grant_arg grant;
	struct morsel_revoke_arg revoke;
	struct morsel_list_grants_arg list;
	struct morsel_place_arg place;
	struct morsel_huge_arg huge;
	struct morsel_collapse_arg collapse;
	struct morsel_stat stat;
	struct morsel_reasons_arg reasons;
	unsigned char bytes[128];
};

/* What the fuzzer has gathered. */
static int device, files[FILES];
static struct morsel_get_id_arg ids[FILES];

/* For a grant, the file that it came from, which may have been replaced since. */
static int lenders[FILES];

/* All zeroes if it is a dead grant. */
static struct morsel_stat describe(int fd)
{
	struct morsel_stat stat = { .size = sizeof(stat) };

	if (ioctl(fd, MORSEL_IOC_STAT, &stat))
		EQUAL(errno, EKEYREVOKED);
	return stat;
}

static uint64_t pages(void)
{
	return pick(4) ? pick(4) << (pick(2) ? 12 : 21) : number() << pick(13);
}

/* May change @fd for one on which the request makes more sense. */
static unsigned long make_lending_request(union argument *arg, int *fd)
{
	static struct morsel_placement placements[MORSEL_MAX_PLACEMENTS];
	/* More than there can be: only our descriptors and the slots of our windows keep any. */
	static struct morsel_grant_info grants[ROUNDS];
	size_t slot = pick(FILES);

	switch (pick(4)) {
	case 0:
		arg->grant = (struct morsel_grant_arg){
			sizeof(arg->grant), pick(2), pick(16) | !!pick(8), 0,
			pick(2) ? 0 : pages(), pick(2) ? 0 : pages()
		};
		return MORSEL_IOC_GRANT;
	case 1:
		arg->revoke = (struct morsel_revoke_arg){
			sizeof(arg->revoke), pick(2), files[slot], pick(2) ? 0 : pick(16), 0
		};
		if (lenders[slot] && pick(2))
			*fd = lenders[slot];
		return MORSEL_IOC_REVOKE;
	case 2:
		arg->list = (struct morsel_list_grants_arg){
			sizeof(arg->list), 0, number(), pick(4) ? (uintptr_t)grants : 0
		};
		return MORSEL_IOC_LIST_GRANTS;
	default:
		for (size_t i = 0; i < 3; i++)
			placements[i] = (struct morsel_placement){
				pages(), pages(), pages(), files[pick(FILES)],
				pick(8) ? MORSEL_READ | pick(4) : number()
			};
		if (!pick(4))
			placements[0] = (struct morsel_placement){ 0, pages(), 0, -1, 0 };
		arg->place = (struct morsel_place_arg){
			sizeof(arg->place), 0, pick(8) ? 1 + pick(3) : number(), 0,
			pick(8) ? (uintptr_t)placements : 0
		};
		for (int tries = 0; tries < 4; tries++, slot = pick(FILES))
			if (describe(files[slot]).kind == MORSEL_KIND_WINDOW)
				*fd = files[slot];
		return MORSEL_IOC_PLACE;
	}
}

static unsigned long make_request(union argument *arg, int *fd)
{
	static struct morsel_range ranges[256];

	if (!pick(3))
		return make_lending_request(arg, fd);
	switch (pick(12)) {
	case 10:
		if (pick(2)) {
			arg->huge = (struct morsel_huge_arg){ sizeof(arg->huge), 0, pick(5), 0 };
			return MORSEL_IOC_SET_HUGE;
		}
		arg->collapse = (struct morsel_collapse_arg){
			sizeof(arg->collapse), 0, pick(2) ? 0 : pages(), pages(), 0
		};
		return MORSEL_IOC_COLLAPSE;
	case 7:
		arg->pool = (struct morsel_pool_arg){ sizeof(arg->pool), 0, pick(64) };
		return pick(4) ? MORSEL_IOC_OPEN_TABLES : MORSEL_IOC_SET_POOL;
	case 9:
		arg->present = (struct morsel_present_arg){
			sizeof(arg->present), 0, number(), pick(2) ? pick(9999) : number(), 0
		};
		return MORSEL_IOC_PRESENT;
	case 8:
		arg->interface = (struct morsel_interface_arg){
			sizeof(arg->interface), pick(2), files[pick(FILES)], 0, number()
		};
		return MORSEL_IOC_OPEN_INTERFACE;
	case 5:
		arg->snapshot = (struct morsel_snapshot_arg){
			sizeof(arg->snapshot), pick(2), number() << pick(13), number() << pick(13)
		};
		return pick(4) ? MORSEL_IOC_SNAPSHOT : MORSEL_IOC_SNAPSHOT_MAPPED;
	case 6:
		arg->diff = (struct morsel_diff_arg){
			sizeof(arg->diff), 0, files[pick(FILES)], number(), number() << pick(13),
			pick(4) ? (uintptr_t)ranges : 0
		};
		return MORSEL_IOC_DIFF;
	case 0:
		arg->create = (struct morsel_create_arg){
			sizeof(arg->create), pick(2), number(), pick(2) ? 0 : number()
		};
		if (!pick(4)) {
			arg->create.flags |= MORSEL_CREATE_WINDOW;
			arg->create.length = pick(2) ? GIB : pages();
		}
		return MORSEL_IOC_CREATE;
	case 1:
		arg->open_id = (struct morsel_open_id_arg){
			sizeof(arg->open_id), pick(2), pick(4), ids[pick(FILES)].id
		};
		return MORSEL_IOC_OPEN_ID;
	case 2:
		arg->get_id.size = sizeof(arg->get_id);
		arg->get_id.rights = pick(4);
		return MORSEL_IOC_GET_ID;
	case 3:
		arg->address = (struct morsel_address_arg){ sizeof(arg->address), 0, number() };
		return MORSEL_IOC_SET_ADDRESS;
	case 4:
		arg->stat.size = sizeof(arg->stat);
		return pick(4) ? MORSEL_IOC_STAT : MORSEL_IOC_REASONS;
	default:
		arg->head.size = number();
		return MORSEL_IOC(pick(256));
	}
}

/* No pointer, through which the module would write to our memory, and no pool of gigabytes. */
static size_t mutable_bytes(unsigned long request)
{
	if (request == MORSEL_IOC_DIFF)
		return offsetof(struct morsel_diff_arg, ranges);
	if (request == MORSEL_IOC_PRESENT)
		return offsetof(struct morsel_present_arg, bitmap);
	if (request == MORSEL_IOC_LIST_GRANTS)
		return offsetof(struct morsel_list_grants_arg, grants);
	if (request == MORSEL_IOC_PLACE)
		return offsetof(struct morsel_place_arg, placements);
	if (request == MORSEL_IOC_SET_POOL)
		return offsetof(struct morsel_pool_arg, frames) + 1;
	return sizeof(union argument);
}

static bool is_writable(int fd)
{
	return (OK(fcntl(fd, F_GETFL)) & O_ACCMODE) == O_RDWR;
}

/* Batches of nearly sensible entries. Each result must be for what was asked. */
static void use_interface(int fd)
{
	static const unsigned long requests[] = {
		MORSEL_IOC_POPULATE, MORSEL_IOC_READ, MORSEL_IOC_WRITE_BACK, MORSEL_IOC_EVICT
	};
	struct interface interface = { fd, (uint64_t *)map(fd, PAGE, RW) };
	uint64_t asked[4];

	for (size_t i = 0; i < ARRAY_SIZE(asked); i++)
		asked[i] = MORSEL_ENTRY(number(), pick(5)) | pick(PAGE);
	for (size_t step = 0; step < ARRAY_SIZE(requests); step++) {
		struct morsel_batch_arg arg = { sizeof(arg), pick(2), pick(8) ? 0 : number(), 4 };
		int failed;

		memcpy((void *)interface.vector, asked, sizeof(asked));
		failed = ioctl(fd, requests[step], &arg);
		CHECK(failed >= 0 || errno == EINVAL || errno == EBADF);
		for (size_t i = 0; failed >= 0 && !arg.first && i < ARRAY_SIZE(asked); i++) {
			uint64_t entry = interface.vector[i];

			EQUAL(MORSEL_ENTRY_PAGE(entry), MORSEL_ENTRY_PAGE(asked[i]));
			EQUAL(MORSEL_ENTRY_PAGES(entry) < MORSEL_ENTRY_PAGES(asked[i]),
			      !!MORSEL_ENTRY_ERROR(entry));
		}
	}
	close_interface(interface);
}

static void check_grant(const struct morsel_grant_arg *arg, int fd, int grant)
{
	struct morsel_stat above = stat_of(fd), below = stat_of(grant);

	CHECK(above.rights & MORSEL_GRANT);
	EQUAL(below.rights, arg->rights & above.rights);
	EQUAL(below.rights, arg->rights);
	EQUAL(below.start, arg->start);
	CHECK(below.start >= above.start && below.length <= above.length);
	CHECK(list_grants(fd, NULL, 0));
}

static void check_success(unsigned long request, union argument *arg, int fd, int result)
{
	size_t slot = pick(FILES);

	if (request == MORSEL_IOC_CREATE) {
		EQUAL(stat_of(result).length, arg->create.length);
	} else if (request == MORSEL_IOC_OPEN_ID) {
		for (size_t i = 0; i < FILES; i++)
			if (!memcmp(&ids[i].id, &arg->open_id.id, sizeof(ids[i].id)))
				CHECK(!is_writable(result) || (ids[i].rights & MORSEL_WRITE));
	} else if (request == MORSEL_IOC_GET_ID) {
		CHECK(is_writable(fd) || arg->get_id.rights == MORSEL_READ);
		ids[slot] = arg->get_id;
	} else if (request == MORSEL_IOC_SET_ADDRESS) {
		CHECK(is_writable(fd));
		EQUAL(stat_of(fd).address, arg->address.address);
	} else if (request == MORSEL_IOC_SNAPSHOT) {
		CHECK(stat_of(result).length <= stat_of(fd).length);
	} else if (request == MORSEL_IOC_DIFF) {
		CHECK(arg->diff.count <= 256);
	} else if (request == MORSEL_IOC_SET_POOL) {
		CHECK(is_writable(fd));
		EQUAL(stat_of(fd).pool, arg->pool.frames);
	} else if (request == MORSEL_IOC_OPEN_INTERFACE) {
		CHECK(is_writable(fd));
		use_interface(result);
	} else if (request == MORSEL_IOC_PRESENT) {
		CHECK(!arg->present.count || arg->present.bitmap);
	} else if (request == MORSEL_IOC_GRANT) {
		check_grant(&arg->grant, fd, result);
	} else if (request == MORSEL_IOC_REVOKE) {
		EQUAL(describe(arg->revoke.grant).rights & ~arg->revoke.keep, 0);
		CHECK(stat_of(fd).rights);
	} else if (request == MORSEL_IOC_LIST_GRANTS) {
		EQUAL(arg->list.count, list_grants(fd, NULL, 0));
	} else if (request == MORSEL_IOC_PLACE) {
		CHECK(is_writable(fd));
		EQUAL(stat_of(fd).kind, MORSEL_KIND_WINDOW);
	} else if (request == MORSEL_IOC_SET_HUGE) {
		CHECK(is_writable(fd));
		EQUAL(stat_of(fd).huge, arg->huge.mode ?: MORSEL_HUGE_NEVER);
	} else if (request == MORSEL_IOC_COLLAPSE) {
		CHECK(is_writable(fd));
		CHECK(arg->collapse.leaves <= stat_of(fd).frames / 512);
	} else if (request == MORSEL_IOC_REASONS) {
		uint64_t faults = 0;

		for (size_t i = 0; i < ARRAY_SIZE(arg->reasons.faults); i++)
			faults += arg->reasons.faults[i];
		EQUAL(faults, stat_of(fd).private_faults);
	} else {
		EQUAL(request, MORSEL_IOC_STAT);
		EQUAL(arg->stat.size, sizeof(arg->stat));
	}
	if (fd == device || request == MORSEL_IOC_SNAPSHOT || request == MORSEL_IOC_GRANT) {
		close(files[slot]);
		lenders[slot] = request == MORSEL_IOC_GRANT && fd != files[slot] ? fd : 0;
		files[slot] = result;
	}
}

/* Whatever state the ioctls leave, mapping it must be safe and go where it says. */
static void use(int fd)
{
	size_t offset = pick(2) ? 0 : number() & -PAGE, length = number() ?: 1;
	struct morsel_stat stat = describe(fd);
	int prot = pick(4) ? PROT_READ : PROT_READ | PROT_EXEC;
	bool is_private = pick(2);
	char *memory = mmap(NULL, length, is_private ? prot | PROT_WRITE : prot,
			    is_private ? MAP_PRIVATE | MAP_NORESERVE : MAP_SHARED, fd, offset);
	bool is_there;
	int raised;

	if (memory == MAP_FAILED)
		return;
	CHECK(stat.rights && offset >= stat.start);
	if (stat.address)
		EQUAL(memory, stat.address + offset);
	raised = read_signal(memory);
	is_there = offset < stat.length;
	/* A grant may hide that its morsel is explicit, and a window does not list its slots. */
	if (stat.kind == MORSEL_KIND_WINDOW)
		is_there = is_there && stat.members && !raised;
	else if (is_there && stat.kind == MORSEL_KIND_GRANT && store_device && !raised)
		is_there = true;	/* A hole that was read stays one. */
	else if (is_there && (stat.pool || stat.kind == MORSEL_KIND_GRANT))
		is_there = is_present(fd, offset / PAGE);
	EQUAL(raised, is_there ? 0 : SIGBUS);
	if (is_private) {
		EQUAL(write_signal(memory), raised);
		CHECK(raised || byte_at(fd, offset) != '!');
	}
	OK(munmap(memory, length));
}

TEST(ioctls)
{
	char *end = map_at(-1, 0, 2 * PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS) + PAGE;
	int successes = 0, by_request[256] = { 0 };

	state = test_seed();
	OK(mprotect(end, PAGE, PROT_NONE));
	become(NOBODY);
	device = OK(open(MORSEL_DEVICE, O_RDONLY));
	for (size_t i = 0; i < FILES; i++)
		files[i] = new_file(number() % MORSEL_MAX_LENGTH);

	for (int round = 0; round < ROUNDS; round++) {
		/* At times it runs into memory that is not there. */
		size_t room = pick(8) ? sizeof(union argument) : pick(sizeof(union argument));
		int fd = pick(2) ? device : files[pick(FILES)], result;
		union argument arg = { .bytes = { 0 } };
		unsigned long request = make_request(&arg, &fd);

		if (!pick(3))
			arg.bytes[pick(mutable_bytes(request))] ^= 1 << pick(8);
		result = ioctl(fd, request, memcpy(end - room, &arg, room));
		memcpy(&arg, end - room, room);

		if (result >= 0) {
			check_success(request, &arg, fd, result);
			by_request[_IOC_NR(request)]++;
			successes++;
		} else if (errno != EINVAL && errno != E2BIG && errno != EFAULT &&
			   errno != ENOTTY && errno != ENOENT && errno != EACCES &&
			   errno != EBADF && errno != EFBIG && errno != EXDEV &&
			   errno != EROFS && errno != EBUSY && errno != EPERM &&
			   errno != EOPNOTSUPP && errno != ENOSPC && errno != ENOMEM &&
			   errno != EKEYREVOKED && errno != ERANGE && errno != ELOOP &&
			   errno != EMLINK) {
			FAIL("round %d: request %#lx: %m", round, request);
		}
		if (!pick(8))
			use(files[pick(FILES)]);
	}
	BETWEEN(successes, ROUNDS / 20, ROUNDS / 2);
	for (size_t nr = _IOC_NR(MORSEL_IOC_GRANT); nr <= _IOC_NR(MORSEL_IOC_COLLAPSE); nr++)
		EQUAL(!!by_request[nr],
		      has_features && (nr < _IOC_NR(MORSEL_IOC_SET_HUGE) || has_thp()));
}

static void make_options(char *text)
{
	static const char * const keys[] = {
		"size=", "size=", "nr_blocks=", "nr_inodes=", "mode=", "uid=", "gid=", "size", "=",
	};
	static const char * const units[] = { "", "", "", "k", "M", "g", "E", "%", "kk", ".5" };
	static const char * const modes[] = { "never", "always", "within_size", "within" };

	*text = 0;
	if (!pick(4))
		text += sprintf(text, "huge=%s,", modes[pick(ARRAY_SIZE(modes))]);
	for (size_t count = pick(3); count--;) {
		char *start = text;

		text += sprintf(text, pick(4) ? "%s%lu%s," : "%s%#lx%s,",
				keys[pick(ARRAY_SIZE(keys))], number(),
				units[pick(ARRAY_SIZE(units))]);
		if (!pick(6))
			start[pick(text - start)] = 1 + pick(255);
	}
}

static void check_store(void)
{
	struct statfs store;
	int fd = creat("m/f", 0600);

	if (fd >= 0) {
		CHECK(!fallocate(fd, 0, 0, 3 * PAGE) || errno == ENOSPC);
		close(fd);
	}
	OK(statfs("m", &store));
	CHECK(store.f_bfree <= store.f_blocks && store.f_ffree <= store.f_files);
}

TEST_VOLATILE(mount_options)
{
	int successes = 0;
	char options[256];

	state = test_seed();
	become(NOBODY);
	OK(mkdir("m", 0700));
	OK(unshare(CLONE_NEWUSER | CLONE_NEWNS));
	write_text("/proc/self/setgroups", "deny");
	write_text("/proc/self/uid_map", "0 65534 1");
	write_text("/proc/self/gid_map", "0 65534 1");

	for (int round = 0; round < ROUNDS / 20; round++) {
		make_options(options);
		if (mount("none", "m", "morselfs", 0, options)) {
			EQUAL(errno, EINVAL);
			continue;
		}
		check_store();
		make_options(options);
		CHECK(!mount(NULL, "m", NULL, MS_REMOUNT, options) || errno == EINVAL);
		check_store();
		OK(umount("m"));
		successes++;
	}
	BETWEEN(successes, ROUNDS / 100, ROUNDS / 25);
}
