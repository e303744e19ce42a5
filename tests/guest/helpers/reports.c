// SPDX-License-Identifier: MIT
/* What the kernel says of files and processes. */
#include <link.h>
#include <sys/resource.h>
#include <sys/statfs.h>

#include "../harness.h"

struct morsel_stat stat_of(int fd)
{
	struct morsel_stat stat = { .size = sizeof(stat) };

	OK(ioctl(fd, MORSEL_IOC_STAT, &stat));
	return stat;
}

long counter(const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/fs/morselfs/%s", name);
	return read_field(path, "");
}

/* The number after @field, on the first line of a file that starts with it. */
long read_field(const char *path, const char *field)
{
	FILE *file = fopen(path, "r");
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		if (!strncmp(line, field, strlen(field))) {
			fclose(file);
			return strtol(line + strlen(field), NULL, 10);
		}
	}
	FAIL("cannot read '%s' from %s", field, path);
}

/* How many lines of /proc/self/smaps start with @start and have @word. */
int count_smaps_lines(const char *start, const char *word)
{
	FILE *file = fopen("/proc/self/smaps", "r");
	char line[512];
	int count = 0;

	while (fgets(line, sizeof(line), file))
		count += !strncmp(line, start, strlen(start)) && strstr(line, word);
	fclose(file);
	return count;
}

void write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		FAIL("writing '%s' to %s: %m", text, path);
	close(fd);
}

static int touch_segments(struct dl_phdr_info *object, size_t size, void *unused)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		const char *start = (char *)object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type != PT_LOAD || !segment->p_memsz)
			continue;
		for (size_t offset = 0; offset < segment->p_memsz; offset += MIB)
			peek(start + offset);
		peek(start + segment->p_memsz - 1);
	}
	return 0;
}

/*
 * The page tables that this process has to itself.
 *
 * Fork copies no entries for code, and where the program lies is random. So the first
 * call of any function, or a deeper one, may take a table, unless we take it beforehand.
 */
long table_bytes(void)
{
	volatile char stack[64 * KIB];

	stack[0] = 0;
	peek((const char *)stack);
	dl_iterate_phdr(touch_segments, NULL);
	return read_field("/proc/self/status", "VmPTE:") * KIB;
}

/* What the page tables map at @address, or 0. */
uint64_t frame_number(const void *address)
{
	int fd = OK(open("/proc/self/pagemap", O_RDONLY));
	uint64_t entry;

	EQUAL(pread(fd, &entry, sizeof(entry), (uintptr_t)address / PAGE * sizeof(entry)), 8);
	close(fd);
	return entry >> 63 ? entry & ((1UL << 55) - 1) : 0;
}

/* The same, for a page that may be detached meanwhile, as when sharing ends in the background. */
uint64_t frame_behind(const char *address)
{
	uint64_t frame;

	do {
		peek(address);
		frame = frame_number(address);
	} while (!frame);
	return frame;
}

long free_blocks(void)
{
	struct statfs store;

	OK(statfs(".", &store));
	return store.f_bfree;
}

bool has_five_levels(void)
{
	void *high = mmap((void *)(1UL << 52), PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	munmap(high, PAGE);
	return (uintptr_t)high >= 1UL << 47;
}

long minor_faults(void)
{
	struct rusage usage;

	OK(getrusage(RUSAGE_SELF, &usage));
	return usage.ru_minflt;
}
