/* SPDX-License-Identifier: MIT */
/*
 * All that the guest of tests/apps/qemu runs. It reads its number from QEMU's debug console, and
 * reports there.
 *
 * Guest 0 stamps each page of its RAM, prints "filled", and waits for its number to change, as it
 * does in a clone. That prints "running", checks every stamp, rewrites the first sixteenth of the
 * pages, checks all again, prints "done" or "wrong", and halts.
 */
#define SIZE		0x10000
#define BASE		(0x100000000 - SIZE)
#define ADDRESS(label)	(BASE + (label) - start)

#define CONSOLE		0xe9
#define CMOS_INDEX	0x70
#define CMOS_DATA	0x71
#define CMOS_HIGH_RAM	0x34	/* two bytes: the RAM above 16 MiB, in units of 64 KiB */

#define PAGE		0x1000
#define FIRST		0x100000	/* below it are holes for ROMs */

.macro say text
	mov $ADDRESS(8f), %esi
	mov $(9f - 8f), %ecx
	mov $CONSOLE, %dx
	rep outsb
	jmp 9f
8:	.ascii "\text\n"
9:
.endm

/* A stamp is the page's address plus %ebx. Both macros go from %edi up to \end. */
.macro stamp end
1:	lea (%edi, %ebx), %eax
	mov %eax, (%edi)
	add $PAGE, %edi
	cmp \end, %edi
	jb 1b
.endm

.macro check end
1:	lea (%edi, %ebx), %eax
	cmp %eax, (%edi)
	jne wrong
	add $PAGE, %edi
	cmp \end, %edi
	jb 1b
.endm

	.code16
start:
	lgdtl %cs:(gdt_pointer - start)
	mov %cr0, %eax
	or $1, %al
	mov %eax, %cr0
	ljmpl $(code - gdt), $ADDRESS(flat)

	.code32
flat:
	mov $(data - gdt), %ax
	mov %ax, %ds

	/* There is no stack. %ebp is the end of RAM, and %esp that of what a clone rewrites. */
	xor %eax, %eax
	mov $(CMOS_HIGH_RAM + 1), %al
	out %al, $CMOS_INDEX
	in $CMOS_DATA, %al
	mov %al, %ah
	mov $CMOS_HIGH_RAM, %al
	out %al, $CMOS_INDEX
	in $CMOS_DATA, %al
	shl $16, %eax
	lea 0x1000000(%eax), %ebp
	shr $4, %eax
	lea (0x100000 + FIRST)(%eax), %esp

	xor %ebx, %ebx
	mov $FIRST, %edi
	stamp %ebp
	say "filled"
wait:
	in $CONSOLE, %al
	test %al, %al
	jz wait

	say "running"
	mov $FIRST, %edi
	check %ebp
	in $CONSOLE, %al
	movzbl %al, %ebx
	mov $FIRST, %edi
	stamp %esp
	mov $FIRST, %edi
	check %esp
	xor %ebx, %ebx
	check %ebp
	say "done"
halt:
	hlt
	jmp halt
wrong:
	say "wrong"
	jmp halt

	/* Flat segments, marked as accessed since this is ROM. */
	.balign 8
gdt:	.quad 0
code:	.quad 0x00cf9b000000ffff
data:	.quad 0x00cf93000000ffff
gdt_pointer:
	.word gdt_pointer - gdt - 1
	.long ADDRESS(gdt)

	/* Where the CPU starts. */
	.org SIZE - 16
	.code16
	jmp start
	.org SIZE
