// SPDX-License-Identifier: MIT
/* Saying what a mend drops. The store is faulty, so nothing that is read here is trusted. */
#include <stddef.h>

#include "sbin.h"

/* Enough of an item for any name. */
#define HEAD_SIZE	(sizeof(u32) + MORSEL_MAX_NAME + 1)
/* Names may form a cycle. */
#define MAX_DEPTH	32

/* As much of the start of an item as its chain leads to, and a zero byte. */
static char *read_head(const struct morsel_media *media, u32 record, char head[HEAD_SIZE])
{
	u32 length = morsel_media_record(media, record)->length, at;

	memset(head, 0, HEAD_SIZE);
	for (at = 0; at < length && at < HEAD_SIZE - 1; at++) {
		if (at && !(at % MORSEL_RECORD_DATA))
			record = morsel_media_record(media, record)->next;
		if (record >= media->super->records_used)
			break;
		head[at] = morsel_media_record(media, record)->data[at % MORSEL_RECORD_DATA];
	}
	return head;
}

/* The record of a name of @inode, or 0. The last answers are kept, as faults come in runs. */
static u32 find_name(const struct morsel_media *media, u32 inode, unsigned int depth)
{
	static u32 last[MAX_DEPTH], nameless[MAX_DEPTH];
	u64 used = media->super->records_used, i;

	for (i = 0; i < used && inode != nameless[depth]; i++) {
		u32 record = (last[depth] + i) % used;
		const struct morsel_record *at = morsel_media_record(media, record);

		if (at->kind == MORSEL_ITEM_NAME && !memcmp(at->data, &inode, sizeof(inode)) &&
		    morsel_record_exists(media, record))
			return last[depth] = record;
	}
	nameless[depth] = inode;
	return 0;
}

static void print_path(FILE *text, const struct morsel_media *media, u32 inode, unsigned int depth);

/* The path that ends with the name at @record. */
static void print_name(FILE *text, const struct morsel_media *media, u32 record, unsigned int depth)
{
	u32 directory = morsel_media_record(media, record)->owner;
	char head[HEAD_SIZE];

	if (directory != MORSEL_ROOT_RECORD)
		print_path(text, media, directory, depth + 1);
	fprintf(text, "/%s", read_head(media, record, head) + sizeof(u32));
}

static void print_path(FILE *text, const struct morsel_media *media, u32 inode, unsigned int depth)
{
	bool is_root = inode == MORSEL_ROOT_RECORD;
	u32 name = !is_root && depth < MAX_DEPTH ? find_name(media, inode, depth) : 0;

	if (name)
		print_name(text, media, name, depth);
	else if (is_root)
		fputc('/', text);
	else
		fprintf(text, "(inode %u)", inode);
}

static void print_item(FILE *text, const struct morsel_media *media, u32 record)
{
	static const char *const words[MORSEL_NR_KINDS] = {
		[MORSEL_ITEM_ACCESS]		= "the mode and owner",
		[MORSEL_ITEM_TARGET]		= "the target",
		[MORSEL_ITEM_ACL]		= "the ACL",
		[MORSEL_ITEM_DEFAULT_ACL]	= "the default ACL",
	};
	const struct morsel_record *at = morsel_media_record(media, record);
	char head[HEAD_SIZE];

	if (!at->kind || at->kind >= MORSEL_NR_KINDS) {
		fputs("that record", text);
	} else if (at->kind == MORSEL_ITEM_INODE) {
		fputs("the file ", text);
		print_path(text, media, record, 0);
	} else if (at->kind == MORSEL_ITEM_NAME) {
		fputs("the name ", text);
		print_name(text, media, record, 0);
		fputs(", and what only it leads to", text);
	} else {
		if (at->kind == MORSEL_ITEM_ATTRIBUTE)
			fprintf(text, "the attribute %s of ", read_head(media, record, head));
		else
			fprintf(text, "%s of ", words[at->kind]);
		print_path(text, media, at->owner, 0);
	}
}

/* Of a file, for a word in its inode or in one of its tables. */
static const char *name_part(const struct morsel_report *report)
{
	const struct morsel_inode *inode = morsel_media_inode(report->media, report->inode);

	if (report->word == &inode->root)
		return "the contents";
	if (report->word == &inode->size)
		return "the size and the contents";
	if (report->word == &inode->reserved_end)
		return "the reservation past the end";
	if (report->word == &inode->address)
		return "the fixed address";
	return "the data under that entry";
}

/* What is lost if @report->word is zeroed, to be freed; or NULL for lack of memory. */
char *describe_loss(const struct morsel_report *report)
{
	const struct morsel_media *media = report->media;
	u64 offset = (char *)report->word - (char *)morsel_media_record(media, 0);
	u64 record = offset / sizeof(struct morsel_record);
	char *words = NULL;
	size_t length;
	FILE *text = open_memstream(&words, &length);

	if (!text)
		return NULL;
	if (record < media->super->records &&
	    offset % sizeof(struct morsel_record) == offsetof(struct morsel_record, born)) {
		print_item(text, media, record);
	} else {
		fprintf(text, "%s of ", name_part(report));
		print_path(text, media, report->inode, 0);
	}
	fclose(text);
	return words;
}
