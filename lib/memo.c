// SPDX-License-Identifier: MIT
/*
 * Remembering the digest of a morsel in an extended attribute, so that the next increment need
 * not read all of its base. Whatever fails here only costs that time.
 *
 * A memo holds for as long as the inode's times stand still. On morselfs every change moves
 * them, at the latest when fsync() is called; on tmpfs a write through a mapping may not. The
 * modification time alone would not do, as utimensat() can put it back. Nothing puts back ctime.
 * A power cut can lose the time and keep the write, so a memo also ends with the boot.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "transfer.h"

#define ATTRIBUTE	"user.morsel.digest"
#define BOOT_ID		"/proc/sys/kernel/random/boot_id"

#define MAX_TRIES	4

/* Whether the next change is sure to get another time: one in the same tick would not. */
static bool is_at_rest(int fd, struct stat *file)
{
	struct timespec now;

	if (clock_gettime(CLOCK_REALTIME_COARSE, &now) || fsync(fd) || fstat(fd, file))
		return false;
	return file->st_ctim.tv_sec < now.tv_sec ||
	       (file->st_ctim.tv_sec == now.tv_sec && file->st_ctim.tv_nsec < now.tv_nsec);
}

/* A snapshot is often saved in the tick in which it was taken, so this waits for the next. */
static bool comes_to_rest(int fd, struct stat *file)
{
	struct timespec pause;

	if (is_at_rest(fd, file))
		return true;
	if (clock_getres(CLOCK_REALTIME_COARSE, &pause))
		return false;
	pause.tv_nsec *= 2;
	nanosleep(&pause, NULL);
	return is_at_rest(fd, file);
}

/* Note the state of @fd. Call this before reading the contents, or taking a snapshot of them. */
void morsel_memo_init(struct morsel_memo *memo, int fd)
{
	struct morsel_stat stat;
	struct stat file;
	int boot;

	*memo = (struct morsel_memo){};
	if (morsel_get_backend(fd) != MORSEL_BACKEND_MORSELFS)
		return;
	stat = morsel_peek_stat(fd);
	if (stat.kind != MORSEL_KIND_PLAIN || stat.pool || !comes_to_rest(fd, &file))
		return;
	memo->device = file.st_dev;
	memo->inode = file.st_ino;
	memo->length = file.st_size;
	memo->modified = file.st_mtim;
	memo->changed = file.st_ctim;

	boot = open(BOOT_ID, O_RDONLY | O_CLOEXEC);
	if (boot < 0)
		return;
	if (read(boot, memo->boot, sizeof(memo->boot)) < 0)
		*memo->boot = '\0';
	close(boot);
}

/* Returns whether @fd has a memo for the state in @memo. If so, this fills in the digest. */
bool morsel_memo_recall(struct morsel_memo *memo, int fd)
{
	struct morsel_memo kept;

	if (!*memo->boot || fgetxattr(fd, ATTRIBUTE, &kept, sizeof(kept)) != sizeof(kept) ||
	    memcmp(&kept, memo, offsetof(struct morsel_memo, digest)))
		return false;
	memo->digest = kept.digest;
	return true;
}

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/*
 * Setting the attribute moves ctime, which the memo has to name. So set it again with the ctime
 * that it gave, until two fall into one tick. Then let that tick pass, for the next change's sake.
 */
void morsel_memo_keep(const struct morsel_memo *memo, int fd)
{
	struct morsel_memo kept = *memo;
	struct stat file;

	if (!*memo->boot || fstat(fd, &file) || !is_same_time(file.st_ctim, memo->changed))
		return;
	for (int try = 0; try < MAX_TRIES; try++) {
		if (fsetxattr(fd, ATTRIBUTE, &kept, sizeof(kept), 0) || fstat(fd, &file))
			return;
		if (is_same_time(file.st_ctim, kept.changed)) {
			comes_to_rest(fd, &file);
			return;
		}
		kept.changed = file.st_ctim;
	}
}
