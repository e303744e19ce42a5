// SPDX-License-Identifier: GPL-2.0
/*
 * Reading pages from a backing file, and writing them back: one transfer for each entry
 * of a batch, all in flight together. No lock is held meanwhile. A read goes into frames
 * that are in no tree, and installs them afterwards; a write holds references.
 */
#include <linux/blkdev.h>
#include <linux/bvec.h>
#include <linux/highmem.h>
#include <linux/io_uring/cmd.h>
#include <linux/sched/signal.h>
#include <linux/uio.h>

#include "batch/vector.h"

/**
 * struct batch - the submitter's, and then that of whoever finishes it
 * @interface: held by the call or by @cmd
 * @write: the direction
 * @flags: the caller's
 * @failed: entries that have been reported with an error
 * @transfers: those that were started
 * @pending: those in flight, and one for the submitter
 * @cmd: to complete when none is; or NULL, for @done
 * @done: what an ioctl waits for
 */
struct batch {
	struct morselfs_interface *interface;
	bool write;
	u32 flags;
	unsigned int failed;
	struct list_head transfers;
	atomic_t pending;
	struct io_uring_cmd *cmd;
	struct completion done;
};

/**
 * struct transfer - the I/O for one entry
 * @iocb: for the backing file
 * @link: in batch->transfers
 * @batch: the batch
 * @entry: in the vector, for the result
 * @first: the first page
 * @count: of the @pages
 * @stop: why there are not as many as the entry asked for, or 0
 * @result: bytes, or an error
 * @pages: the frames
 */
struct transfer {
	struct kiocb iocb;
	struct list_head link;
	struct batch *batch;
	u64 *entry;
	pgoff_t first;
	unsigned int count;
	int stop;
	long result;
	struct bio_vec pages[];
};

static loff_t transfer_position(struct transfer *transfer)
{
	return transfer->batch->interface->backing_offset + ((loff_t)transfer->first << PAGE_SHIFT);
}

/* How many pages are whole. Sets @transfer->stop if that is not all of them. */
static unsigned int transfer_outcome(struct transfer *transfer)
{
	struct inode *inode = transfer->batch->interface->backing->f_mapping->host;
	long bytes = transfer->result;

	if (bytes == transfer->count * PAGE_SIZE)
		return transfer->count;
	if (bytes < 0) {
		/* Codes from here on are the kernel's own, and ask for a restart. */
		transfer->stop = bytes <= -ERESTARTSYS && bytes != -ENOTSUPP ? -EINTR : bytes;
		return 0;
	}
	if (transfer->batch->write || transfer_position(transfer) + bytes < i_size_read(inode)) {
		transfer->stop = -EIO;
		return bytes / PAGE_SIZE;
	}

	if (offset_in_page(bytes))
		zero_user_segment(transfer->pages[bytes / PAGE_SIZE].bv_page, offset_in_page(bytes),
				  PAGE_SIZE);
	if (DIV_ROUND_UP(bytes, PAGE_SIZE) < transfer->count)
		transfer->stop = -ENODATA;
	return DIV_ROUND_UP(bytes, PAGE_SIZE);
}

static int install_frame(struct morsel_interface *interface, pgoff_t index, struct page *page)
{
	morsel_persist(interface->morsel, page, 0, PAGE_SIZE);
	return morsel_interface_install(interface, index, page);
}

/* What was read never was in a page, and others who populate may have no right to it. */
static void discard_frame(struct morsel_interface *interface, struct page *page)
{
	if (morsel_is_explicit(interface->morsel) && !PageHWPoison(page))
		clear_highpage(page);
	morsel_interface_give(interface, page);
}

/* Returns how many pages it has done. */
static unsigned int transfer_finish(struct transfer *transfer)
{
	struct morsel_interface *interface = &transfer->batch->interface->mm;
	unsigned int i, done = transfer_outcome(transfer);

	for (i = 0; i < transfer->count; i++) {
		struct page *page = transfer->pages[i].bv_page;
		int err;

		if (transfer->batch->write) {
			put_page(page);
			continue;
		}
		err = i < done ? install_frame(interface, transfer->first + i, page) : 0;
		if (err) {
			transfer->stop = err;
			done = i;
		}
		if (i >= done)
			discard_frame(interface, page);
		cond_resched();
	}
	transfer->batch->failed += morsel_entry_report(transfer->entry, transfer->first, done,
						       transfer->stop);
	kvfree(transfer);
	return done;
}

/* With @cancel we may be in a kernel thread, whose tables no cgroup would pay for. */
static int batch_finish(struct batch *batch, bool cancel)
{
	struct transfer *transfer, *next;
	bool has_read = false;
	int result;

	list_for_each_entry_safe(transfer, next, &batch->transfers, link) {
		if (cancel && !batch->write)
			transfer->result = -ECANCELED;
		has_read |= transfer_finish(transfer) && !batch->write;
		cond_resched();
	}
	if (has_read)
		morsel_stamp(batch->interface->mm.morsel);
	result = morselfs_batch_end(batch->interface, batch->flags, batch->failed);
	kfree(batch);
	return result;
}

static int command_result(struct io_uring_cmd *cmd, bool is_cancelled)
{
	return batch_finish(*io_uring_cmd_to_pdu(cmd, struct batch *), is_cancelled);
}

MORSEL_DEFINE_URING_WORK(command_finish, command_result)

/* Perhaps in an interrupt. */
static void transfer_complete(struct kiocb *iocb, long result)
{
	struct transfer *transfer = container_of(iocb, struct transfer, iocb);
	struct batch *batch = transfer->batch;

	if (batch->write)
		kiocb_end_write(iocb);
	transfer->result = result;
	if (!atomic_dec_and_test(&batch->pending))
		return;
	if (batch->cmd)
		io_uring_cmd_complete_in_task(batch->cmd, command_finish);
	else
		complete(&batch->done);
}

static void transfer_submit(struct transfer *transfer)
{
	struct batch *batch = transfer->batch;
	struct file *backing = batch->interface->backing;
	struct kiocb *iocb = &transfer->iocb;
	struct iov_iter iter;
	ssize_t result;

	init_sync_kiocb(iocb, backing);
	/* F_SETFL may have set it since the interface was opened. */
	if (batch->write && iocb->ki_flags & IOCB_APPEND) {
		transfer->result = -EINVAL;
		return;
	}
	iocb->ki_flags |= batch->write ? IOCB_WRITE : 0;
	iocb->ki_pos = transfer_position(transfer);
	iocb->ki_complete = transfer_complete;
	iov_iter_bvec(&iter, batch->write ? ITER_SOURCE : ITER_DEST, transfer->pages,
		      transfer->count, transfer->count * PAGE_SIZE);

	atomic_inc(&batch->pending);
	result = batch->write ? vfs_iocb_iter_write(backing, iocb, &iter) :
				vfs_iocb_iter_read(backing, iocb, &iter);
	if (result != -EIOCBQUEUED) {
		transfer->result = result;
		atomic_dec(&batch->pending);
	}
}

/* The frame to do I/O on for the page at @index, or an error pointer. */
static struct page *batch_frame(struct batch *batch, pgoff_t index)
{
	struct morsel_interface *interface = &batch->interface->mm;
	int err;

	if (fatal_signal_pending(current))
		return ERR_PTR(-EINTR);
	if (!batch->write) {
		err = morsel_interface_install(interface, index, NULL);
		return err ? ERR_PTR(err) : morsel_interface_take(interface, index);
	}
	if (index >= morsel_end(interface->morsel))
		return ERR_PTR(-ERANGE);
	return morsel_get_frame(interface->morsel, index, false) ?: ERR_PTR(-ENOENT);
}

static void transfer_start(struct batch *batch, u64 *entry)
{
	u64 asked = READ_ONCE(*entry);
	unsigned int pages = MORSEL_ENTRY_PAGES(asked);
	struct transfer *transfer;

	transfer = kvmalloc(struct_size(transfer, pages, pages), GFP_KERNEL_ACCOUNT);
	if (!transfer) {
		batch->failed += morsel_entry_report(entry, MORSEL_ENTRY_PAGE(asked), 0, -ENOMEM);
		return;
	}
	*transfer = (struct transfer){
		.batch = batch, .entry = entry, .first = MORSEL_ENTRY_PAGE(asked),
	};
	while (!transfer->stop && transfer->count < pages) {
		struct page *page = batch_frame(batch, transfer->first + transfer->count);

		if (IS_ERR(page))
			transfer->stop = PTR_ERR(page);
		else
			bvec_set_page(&transfer->pages[transfer->count++], page, PAGE_SIZE, 0);
		cond_resched();
	}
	list_add_tail(&transfer->link, &batch->transfers);
	if (transfer->count)
		transfer_submit(transfer);
}

/* With @cmd this may return -EIOCBQUEUED. */
int morselfs_backing_io(struct morselfs_interface *interface, const struct morsel_batch_arg *arg,
			bool write, struct io_uring_cmd *cmd)
{
	struct blk_plug plug;
	struct batch *batch;
	unsigned int i;

	if (!interface->backing ||
	    !(interface->backing->f_mode & (write ? FMODE_WRITE : FMODE_READ)))
		return -EBADF;
	batch = kmalloc(sizeof(*batch), GFP_KERNEL_ACCOUNT);
	if (!batch)
		return -ENOMEM;
	*batch = (struct batch){
		.interface = interface, .write = write, .cmd = cmd, .pending = ATOMIC_INIT(1),
		.flags = arg->flags,
	};
	INIT_LIST_HEAD(&batch->transfers);
	init_completion(&batch->done);
	if (cmd)
		*io_uring_cmd_to_pdu(cmd, struct batch *) = batch;

	blk_start_plug(&plug);
	for (i = 0; i < arg->count; i++)
		transfer_start(batch, &interface->vector[arg->first + i]);
	blk_finish_plug(&plug);

	if (!atomic_dec_and_test(&batch->pending)) {
		if (cmd)
			return -EIOCBQUEUED;
		/* The device has the frames until it is done. A slow one is no hung task. */
		while (!wait_for_completion_io_timeout(&batch->done, 10 * HZ))
			;
	}
	return batch_finish(batch, false);
}
