// SPDX-License-Identifier: MIT
/* Finding a call's site from the stack, with the sanitizer's symbolizer. */
#include <execinfo.h>
#include <sanitizer/common_interface_defs.h>

#include "sites.h"

#define MAX_CALLERS	256

struct sites sites;

/* Their callers are the sites. */
static bool is_wrapper(const char *function)
{
	return !strcmp(function, "morsel_tree_persist") || !strcmp(function, "morsel_persist") ||
	       !strcmp(function, "morsel_media_flush") || !strcmp(function, "morsel_media_fence");
}

static struct site *site_intern(const struct site *new)
{
	struct site *site;

	for (site = sites.at; site < sites.at + sites.count; site++)
		if (site->line == new->line && !strcmp(site->kind, new->kind) &&
		    !strcmp(site->function, new->function))
			return site;
	check(sites.count++ < MAX_SITES, "too many sites; raise MAX_SITES");
	*site = *new;
	return site;
}

/* NULL if @address is in a wrapper that is not inlined. */
static struct site *site_look_up(const char *kind, void *address)
{
	struct site new = { .kind = kind };
	char frames[1024] = "", *frame;

	__sanitizer_symbolize_pc(address, "%l %f", frames, sizeof(frames) - 1);
	for (frame = frames; *frame; frame += strlen(frame) + 1) {
		check(sscanf(frame, "%u %63[^.]", &new.line, new.function) == 2 && new.line,
		      "no source line for %p; with clang, install llvm-symbolizer", address);
		if (!is_wrapper(new.function))
			return site_intern(&new);
	}
	return NULL;
}

static struct site *site_at(const char *kind, void *address)
{
	static struct caller {
		const char *kind;
		void *address;
		struct site *site;
	} callers[MAX_CALLERS];
	struct caller *caller;

	for (caller = callers; caller->address; caller++)
		if (caller->address == address && caller->kind == kind)
			return caller->site;
	check(caller + 1 < callers + MAX_CALLERS, "too many callers; raise MAX_CALLERS");
	*caller = (struct caller){ kind, address, site_look_up(kind, address) };
	return caller->site;
}

/* Note a flush or a fence that returns to @caller, and say whether to leave it out. */
bool site_is_dropped(const char *kind, void *caller)
{
	struct site *site = site_at(kind, caller);
	void *stack[6];
	int i, depth = site ? 0 : backtrace(stack, ARRAY_SIZE(stack));

	for (i = 1; !site && i < depth; i++) {
		if (stack[i - 1] == caller) {
			caller = stack[i];
			site = site_at(kind, caller);
		}
	}
	check(site, "cannot find out who calls for a %s", kind);
	site->scenarios |= 1ULL << sites.scenario;
	return site == sites.dropped;
}

/* As in "fence 2 of recover_items", which outlasts a change of line numbers. */
const char *site_name(const struct site *site)
{
	static char name[96];
	unsigned int i, nth = 1;

	for (i = 0; i < sites.count; i++)
		nth += sites.at[i].line < site->line && !strcmp(sites.at[i].kind, site->kind) &&
		       !strcmp(sites.at[i].function, site->function);
	snprintf(name, sizeof(name), "%s %u of %s", site->kind, nth, site->function);
	return name;
}
