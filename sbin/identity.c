// SPDX-License-Identifier: MIT
/* The UUID and the label of a store, to and from text. */
#include <ctype.h>
#include <sys/random.h>

#include "sbin.h"

static bool has_dash_before(unsigned int byte)
{
	return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

static void random_uuid(u8 *uuid)
{
	if (getrandom(uuid, MORSEL_UUID_SIZE, 0) != MORSEL_UUID_SIZE)
		die("cannot make a UUID: %s; give one with -U", strerror(errno));
	uuid[6] = (uuid[6] & 0x0f) | 0x40;
	uuid[8] = (uuid[8] & 0x3f) | 0x80;
}

static bool scan_uuid(const char *text, u8 *uuid)
{
	u8 any = 0;

	for (unsigned int i = 0; i < MORSEL_UUID_SIZE; i++, text += 2) {
		if (has_dash_before(i) && *text++ != '-')
			return false;
		if (!isxdigit((u8)text[0]) || !isxdigit((u8)text[1]))
			return false;
		uuid[i] = strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
		any |= uuid[i];
	}
	return any && !*text;
}

void parse_uuid(const char *text, struct identity *identity)
{
	if (!strcmp(text, "random"))
		random_uuid(identity->uuid);
	else if (!scan_uuid(text, identity->uuid))
		usage_error("'%s': not a UUID; give one as uuidgen prints it, or 'random'", text);
	identity->has_uuid = true;
}

void parse_label(const char *text, struct identity *identity)
{
	if (strlen(text) > MORSEL_LABEL_SIZE)
		usage_error("'%s': too long for a label; give at most %d bytes", text,
			    MORSEL_LABEL_SIZE);
	identity->label = text;
}

/* On a sound store. One that has no UUID yet gets one in any case. */
void set_identity(struct identity *identity)
{
	struct morsel_super *super = device.media.super;

	if (!identity->has_uuid && !super->is_signed)
		parse_uuid("random", identity);
	if (identity->label) {
		memset(super->label, 0, sizeof(super->label));
		memcpy(super->label, identity->label, strlen(identity->label));
	}
	device.media.must_flush = true;
	if (identity->has_uuid)
		morsel_media_sign(&device.media, identity->uuid);
	morsel_fence();
}

/* NULL if it has none yet. */
const char *uuid_text(const struct morsel_super *super)
{
	static char text[2 * MORSEL_UUID_SIZE + sizeof("----")];
	char *at = text;

	for (unsigned int i = 0; i < MORSEL_UUID_SIZE; i++)
		at += sprintf(at, has_dash_before(i) ? "-%02x" : "%02x", super->uuid[i]);
	return super->is_signed ? text : NULL;
}

/* NULL if it has none. */
const char *label_text(const struct morsel_super *super)
{
	static char text[MORSEL_LABEL_SIZE + 1];

	memcpy(text, super->label, MORSEL_LABEL_SIZE);
	return *text ? text : NULL;
}

void say_identity(const struct morsel_super *super)
{
	const char *uuid = uuid_text(super), *label = label_text(super);

	say("UUID %s%s%s", uuid ?: "to be given by the next mount", label ? ", label " : "",
	    label ?: "");
}
