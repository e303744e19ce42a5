// SPDX-License-Identifier: MIT
/* A device reads and writes a morsel through the IOMMU. test_dma.py says which device. */
#include <linux/pci_regs.h>
#include <linux/vfio.h>

#include "../guest/heap.h"
#include "../guest/lending.h"

/* QEMU's edu device copies between memory and a buffer of its own. */
#define EDU_DMA		0x80
#define EDU_BUFFER	0x40000
#define EDU_RUN		0x1
#define EDU_TO_MEMORY	0x2

struct edu_dma {
	uint64_t source, destination, count, command;
};

/* The device drives 28 bits of address, and QEMU 7 aborts if a copy fills its buffer. */
#define BUS_FIRST	(16 * MIB)
#define BUS_SECOND	(32 * MIB)
#define CHUNK		(2 * KIB)

#define LENGTH		(8 * MIB)
#define DEVICE_READS	VFIO_DMA_MAP_FLAG_READ
#define DEVICE_WRITES	(VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE)

static int container;
static volatile struct edu_dma *dma;

static uint64_t region_offset(int device, uint32_t index)
{
	struct vfio_region_info region = { .argsz = sizeof(region), .index = index };

	OK(ioctl(device, VFIO_DEVICE_GET_REGION_INFO, &region));
	return region.offset;
}

static void open_device(void)
{
	uint16_t command = PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER;
	int group = OK(open(getenv("EDU_GROUP") ?: "", O_RDWR)), device;
	char *registers;

	container = OK(open("/dev/vfio/vfio", O_RDWR));
	OK(ioctl(group, VFIO_GROUP_SET_CONTAINER, &container));
	OK(ioctl(container, VFIO_SET_IOMMU, VFIO_TYPE1v2_IOMMU));
	device = OK(ioctl(group, VFIO_GROUP_GET_DEVICE_FD, getenv("EDU_DEVICE")));

	OK(pwrite(device, &command, sizeof(command),
		  region_offset(device, VFIO_PCI_CONFIG_REGION_INDEX) + PCI_COMMAND));
	registers = map_at(device, region_offset(device, VFIO_PCI_BAR0_REGION_INDEX), PAGE, RW,
			   MAP_SHARED);
	dma = (struct edu_dma *)(registers + EDU_DMA);
}

/* Pin LENGTH bytes of @memory, and show them to the device at @bus. */
static int expose(const char *memory, uint64_t bus, uint32_t rights)
{
	struct vfio_iommu_type1_dma_map range = {
		.argsz = sizeof(range),
		.flags = rights,
		.vaddr = (uintptr_t)memory,
		.iova = bus,
		.size = LENGTH,
	};

	return ioctl(container, VFIO_IOMMU_MAP_DMA, &range);
}

static void transfer(uint64_t source, uint64_t destination, uint64_t direction)
{
	dma->source = source;
	dma->destination = destination;
	dma->count = CHUNK;
	dma->command = EDU_RUN | direction;
	while (dma->command & EDU_RUN)
		usleep(10000);
}

static void device_copy(uint64_t to, uint64_t from)
{
	transfer(from, EDU_BUFFER, 0);
	transfer(EDU_BUFFER, to, EDU_TO_MEMORY);
}

static void stamp_chunk(char *chunk, uint64_t seed)
{
	stamp(chunk, CHUNK, sizeof(seed), seed);
}

static void check_chunk(const char *chunk, uint64_t seed)
{
	check_stamps(chunk, CHUNK, sizeof(seed), seed);
}

TEST_LIKE_TMPFS(device_reads_and_writes)
{
	/* One straddles two leaf tables, and the other two frames that were holes. */
	size_t from = 2 * MIB - CHUNK / 2, to = 7 * MIB - CHUNK / 2;
	int fd = new_file(LENGTH);
	char *memory = map(fd, LENGTH, RW), chunk[CHUNK];

	open_device();
	stamp_chunk(memory + from, 1);
	CHECK(!on_morselfs || stat_of(fd).attachments);
	OK(expose(memory, BUS_FIRST, DEVICE_WRITES));
	device_copy(BUS_FIRST + to, BUS_FIRST + from);

	check_chunk(memory + to, 1);
	IN_CHILD {
		check_chunk(map(fd, LENGTH, PROT_READ) + to, 1);
	}
	EQUAL(pread(fd, chunk, CHUNK, to), CHUNK);
	check_chunk(chunk, 1);
}

TEST_LIKE_TMPFS(read_only_mapping_is_not_written)
{
	int fd = new_file(LENGTH);
	char *writer = map(fd, LENGTH, RW), *scratch = map(new_file(LENGTH), LENGTH, RW);
	char *reader = map(OK(reopen(fd, O_RDONLY)), LENGTH, PROT_READ);

	open_device();
	stamp(writer, LENGTH, PAGE, 0);
	stamp_chunk(writer, 1);
	/* Before the reader has any entry, and after. */
	FAILS(expose(reader, BUS_FIRST, DEVICE_WRITES), EFAULT);
	check_chunk(reader, 1);
	FAILS(expose(reader, BUS_FIRST, DEVICE_WRITES), EFAULT);
	OK(mprotect(writer, LENGTH, PROT_READ));
	FAILS(expose(writer, BUS_FIRST, DEVICE_WRITES), EFAULT);

	OK(expose(reader, BUS_FIRST, DEVICE_READS));
	OK(expose(scratch, BUS_SECOND, DEVICE_WRITES));
	device_copy(BUS_SECOND, BUS_FIRST);
	check_chunk(scratch, 1);

	stamp_chunk(scratch, 2);
	device_copy(BUS_FIRST, BUS_SECOND);
	check_chunk(reader, 1);
}

/* An evicted frame is no longer the morsel's, but stays the device's until it is unpinned. */
TEST_LIKE_TMPFS(pinned_frames_outlive_eviction)
{
	int fd = new_file(LENGTH);
	char *memory = map(fd, LENGTH, RW), *scratch = map(new_file(LENGTH), LENGTH, RW);

	open_device();
	stamp_chunk(memory, 1);
	OK(expose(memory, BUS_FIRST, DEVICE_WRITES));
	OK(punch(fd, 0, LENGTH));
	EQUAL(peek(memory), 0);

	/* These would take over the frames, had they been freed. */
	stamp(memory, LENGTH, PAGE, 2);
	stamp(scratch, LENGTH, PAGE, 3);
	device_copy(BUS_FIRST + PAGE, BUS_FIRST);
	check_stamps(memory, LENGTH, PAGE, 2);
	check_stamps(scratch, LENGTH, PAGE, 3);

	OK(expose(scratch, BUS_SECOND, DEVICE_WRITES));
	device_copy(BUS_SECOND, BUS_FIRST + PAGE);
	check_chunk(scratch, 1);
}

/* The pin gives each page a frame of the process's own, which later writes go to. */
TEST_VOLATILE(device_reads_what_is_written_to_a_heap_later)
{
	char *heap = new_heap(LENGTH), *scratch = new_heap(LENGTH);

	stamp(heap, LENGTH / 2, PAGE, OLD);
	if (!spawn())
		pause();
	open_device();
	OK(expose(heap, BUS_FIRST, DEVICE_READS));
	OK(expose(scratch, BUS_SECOND, DEVICE_WRITES));
	for (size_t at = 0; at < LENGTH; at += LENGTH / 2) {
		stamp_chunk(heap + at, at + 1);
		device_copy(BUS_SECOND, BUS_FIRST + at);
		check_chunk(scratch, at + 1);
	}
}

/* VFIO would keep the pin for good, and the device could not be mounted again. */
static void check_pin_of_device(int fd)
{
	char *reader = map(fd, LENGTH, PROT_READ);

	open_device();
	FAILS(expose(reader, BUS_FIRST, DEVICE_READS), EOPNOTSUPP);
}

TEST_PERSISTENT(a_pin_of_persistent_memory_is_refused)
{
	check_pin_of_device(file_of(LENGTH, 'a'));
}

/* One was around the inner window before the file came, and the other was not. */
TEST_PERSISTENT(a_pin_through_three_windows_is_refused)
{
	int inner = new_window(LENGTH), middle = window_onto(inner, LENGTH, MORSEL_READ);

	OK(place(inner, 0, LENGTH, file_of(LENGTH, 'a'), 0, MORSEL_READ));
	check_pin_of_device(window_onto(middle, LENGTH, MORSEL_READ));
}
