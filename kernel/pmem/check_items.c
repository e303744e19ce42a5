// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Checking what is in an item, so that the VFS gets nothing that it would not have made. */
#include "pmem/media.h"

#define NO_ID		0xffffffffU

/* An ACL as Linux has it in an attribute: a version, then entries in the order of their tags. */
#define ACL_FORMAT	2
#define TAGS_NEEDED	0x25	/* the owner, the group and the others */
#define TAGS_NAMED	0x0a	/* a user, a group */
#define TAG_MASK	0x10

struct acl_entry {
	u16 tag;
	u16 permissions;
	u32 id;
};

static bool acl_is_valid(const char *data, u32 length)
{
	u32 at, version, seen = 0;
	struct acl_entry entry;

	memcpy(&version, data, sizeof(version));
	if (length % sizeof(entry) != sizeof(version) || version != ACL_FORMAT)
		return false;
	for (at = sizeof(version); at < length; at += sizeof(entry)) {
		memcpy(&entry, data + at, sizeof(entry));
		if (!entry.tag || entry.tag & (entry.tag - 1) || entry.permissions > 7)
			return false;
		if (entry.tag & TAGS_NAMED ? seen >= 2U * entry.tag || entry.id == NO_ID :
					     seen >= entry.tag)
			return false;
		seen |= entry.tag;
	}
	return (seen & ~(TAGS_NAMED | TAG_MASK)) == TAGS_NEEDED &&
	       (seen & TAG_MASK || !(seen & TAGS_NAMED));
}

static bool access_is_valid(const char *data, u32 length)
{
	/* By type: a pipe, devices, a directory, a file, a link and a socket. */
	const u32 types = 1 << 1 | 1 << 2 | 1 << 6 | 1 << 4 | 1 << 8 | 1 << 10 | 1 << 12;
	struct morsel_access access;

	memcpy(&access, data, sizeof(access));
	return length == sizeof(access) && access.mode <= 0xffff &&
	       types >> (access.mode >> 12) & 1 && access.uid != NO_ID && access.gid != NO_ID;
}

static bool name_is_valid(const char *name, u32 length)
{
	return length && length <= MORSEL_MAX_NAME && strlen(name) == length &&
	       !strchr(name, '/') && strcmp(name, ".") && strcmp(name, "..");
}

static bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static bool attribute_is_valid(const char *data, u32 length)
{
	u64 name = strlen(data);

	return name < length && name <= MORSEL_MAX_NAME && length - name - 1 <= MORSEL_MAX_VALUE &&
	       (has_prefix(data, "user.") || has_prefix(data, "trusted.") ||
		has_prefix(data, "security."));
}

/* @data ends in a zero byte after its @length. */
static bool item_is_valid(u32 kind, u32 type, const char *data, u32 length)
{
	switch (kind) {
	case MORSEL_ITEM_ACCESS:
		return access_is_valid(data, length);
	case MORSEL_ITEM_TARGET:
		return type == MORSEL_TYPE_LINK && length && length <= MORSEL_MAX_TARGET &&
		       strlen(data) == length;
	case MORSEL_ITEM_ACL:
		return type != MORSEL_TYPE_LINK && acl_is_valid(data, length);
	case MORSEL_ITEM_DEFAULT_ACL:
		return type == MORSEL_TYPE_DIRECTORY && acl_is_valid(data, length);
	case MORSEL_ITEM_ATTRIBUTE:
		return attribute_is_valid(data, length);
	default:
		return type == MORSEL_TYPE_DIRECTORY && length > sizeof(u32) &&
		       name_is_valid(data + sizeof(u32), length - sizeof(u32));
	}
}

/* Check the item at @record, whose owner has @mode. */
int morsel_verify_item(struct morsel_report *report, u32 record, u32 mode)
{
	static const char * const words[MORSEL_NR_KINDS] = {
		[MORSEL_ITEM_ACCESS]		= "mode or owner",
		[MORSEL_ITEM_TARGET]		= "target of a link",
		[MORSEL_ITEM_ACL]		= "ACL",
		[MORSEL_ITEM_DEFAULT_ACL]	= "default ACL",
		[MORSEL_ITEM_ATTRIBUTE]		= "extended attribute",
		[MORSEL_ITEM_NAME]		= "name",
	};
	struct morsel_record *at = morsel_media_record(report->media, record);
	bool is_vital = at->kind == MORSEL_ITEM_ACCESS && at->owner == MORSEL_ROOT_RECORD;

	morsel_media_read(report->media, record, report->buffer, at->length);
	report->buffer[at->length] = 0;
	if (item_is_valid(at->kind, mode & MORSEL_TYPE_MASK, report->buffer, at->length))
		return 0;
	return morsel_report_fault(report, is_vital ? NULL : &at->born, "record %u: a wrong %s",
				   record, words[at->kind]);
}
