/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Free frames in bundles, after section III-B of Loeck and Dietrich's ExMap paper.
 *
 * Each user keeps one bundle, and goes to the common list only when that runs empty
 * or over. Nobody steals. Unlike the paper's, a bundle is a chain through words beside
 * the frames: what is in a frame may be seen and changed by user space.
 */
#ifndef MORSEL_BATCH_BUNDLE_H
#define MORSEL_BATCH_BUNDLE_H

#include "platform.h"

/**
 * struct morsel_link - two words beside a frame, which stay readable once it is in use
 * @next: in its bundle
 * @next_bundle: on the list, if this is the first frame of a bundle there
 */
struct morsel_link {
	struct morsel_link *next;
	struct morsel_link *next_bundle;
};

/*
 * The tag counts pops, so an exchange fails if the top has gone and come back. It has
 * 64 bits because whoever is about to exchange can be held up for any length of time.
 */
union morsel_bundle_head {
	struct {
		struct morsel_link *top;
		u64 tag;
	};
	u128 word;
};

/**
 * struct morsel_bundle_list - the bundles that nobody keeps; lock-free
 * @head: a stack of them
 * @bundle_size: the most frames in one, at least 1
 */
struct morsel_bundle_list {
	union morsel_bundle_head head;
	unsigned int bundle_size;
};

/**
 * struct morsel_bundle - the one that a user keeps; empty if zeroed
 * @first: its frames
 * @room: how many more it is sure to have room for, unless it is empty
 */
struct morsel_bundle {
	struct morsel_link *first;
	unsigned int room;
};

struct morsel_link *morsel_bundle_take(struct morsel_bundle_list *list,
				       struct morsel_bundle *bundle);
void morsel_bundle_give(struct morsel_bundle_list *list, struct morsel_bundle *bundle,
			struct morsel_link *link);
void morsel_bundle_release(struct morsel_bundle_list *list, struct morsel_bundle *bundle);

#endif /* MORSEL_BATCH_BUNDLE_H */
