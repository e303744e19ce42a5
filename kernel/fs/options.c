// SPDX-License-Identifier: GPL-2.0
/* Mount options. Those that tmpfs has mean what they mean there. */
#include <linux/ctype.h>
#include <linux/seq_file.h>

#include "fs/fs.h"

#define DEFAULT_MODE	(S_ISVTX | 0777)
#define DEFAULT_RATE	(SZ_256M / PAGE_SIZE)
#define MAX_RATE	(SZ_16G / PAGE_SIZE)

/* Far above any machine, and low enough that sums of limits cannot overflow. */
#define MAX_LIMIT	(1ULL << 50)

/* Those up to OPT_GID are for volatile stores. */
enum {
	OPT_SIZE, OPT_NR_BLOCKS, OPT_REGION, OPT_NR_INODES, OPT_MODE, OPT_UID, OPT_GID,
	OPT_RATE, OPT_PLACEMENT, OPT_HUGE, OPT_ALWAYS
};

static const struct constant_table placements[] = {
	{ "contiguous", true },
	{ "none", false },
	{}
};

static const struct constant_table huge_modes[] = {
	{ "never", MORSEL_HUGE_NEVER },
	{ "within_size", MORSEL_HUGE_WITHIN_SIZE },
	{ "always", MORSEL_HUGE_ALWAYS },
	{}
};

const struct fs_parameter_spec morselfs_parameters[] = {
	fsparam_string("size", OPT_SIZE),
	fsparam_string("nr_blocks", OPT_NR_BLOCKS),
	fsparam_string("region", OPT_REGION),
	fsparam_string("nr_inodes", OPT_NR_INODES),
	fsparam_u32oct("mode", OPT_MODE),
	fsparam_uid("uid", OPT_UID),
	fsparam_gid("gid", OPT_GID),
	fsparam_string("clear_rate", OPT_RATE),
	fsparam_enum("placement", OPT_PLACEMENT, placements),
	fsparam_enum("huge", OPT_HUGE, huge_modes),
	/* True of every store, and common in the fstab line of /dev/shm. */
	fsparam_flag("inode64", OPT_ALWAYS),
	fsparam_flag("noswap", OPT_ALWAYS),
	{}
};

/* The pages of RAM that can be frames. ZONE_MOVABLE and CMA take only what Linux can migrate. */
static unsigned long usable_pages(void)
{
	unsigned long pages = 0;
	struct zone *zone;
	int node;

	for_each_online_node(node) {
		struct zone *zones = NODE_DATA(node)->node_zones;

		for (zone = zones; zone <= zones + gfp_zone(MORSEL_NODE_GFP); zone++)
			pages += zone_managed_pages(zone) - zone_cma_pages(zone);
	}
	return pages;
}

void morselfs_default_options(struct morselfs_options *options, struct fs_context *fc)
{
	unsigned long half = usable_pages() / 2;

	*options = (struct morselfs_options){
		.blocks = half,
		.inodes = half,
		.mode = DEFAULT_MODE,
		.uid = fc->cred->fsuid,
		.gid = fc->cred->fsgid,
		.huge = MORSEL_HUGE_NEVER,
		.clear_rate = DEFAULT_RATE,
		.is_contiguous = true,
	};
}

/* Like memparse(), which wraps around silently. With @percent, "50%" is half of that. */
static bool parse_amount(const char *text, u64 percent, u64 *amount)
{
	static const char units[] = "kmgtpe";
	size_t len = strlen(text);
	const char *unit;
	char digits[24];
	u64 number;

	if (!len || len >= sizeof(digits) || !isdigit(text[0]))
		return false;
	if (!kstrtou64(text, 0, amount))
		return true;

	strscpy(digits, text, len);
	if (kstrtou64(digits, 0, &number))
		return false;
	if (text[len - 1] == '%')
		return percent && !check_mul_overflow(number, percent, amount);
	unit = strchr(units, tolower(text[len - 1]));
	return unit && !check_shl_overflow(number, 10 * (unit - units + 1), amount);
}

static int parse_limit(struct fs_context *fc, struct fs_parameter *param, bool in_bytes,
		       s64 *limit)
{
	u64 amount, percent = in_bytes ? (usable_pages() << PAGE_SHIFT) / 100 : 0;

	if (!parse_amount(param->string, percent, &amount))
		return invalfc(fc, "%s=%s: expected a whole number with k, m, g or t, such as 512m",
			       param->key, param->string);
	if (in_bytes)
		amount = amount / PAGE_SIZE + !PAGE_ALIGNED(amount);
	if (amount > MAX_LIMIT)
		return invalfc(fc, "%s=%s: too large; 0 means no limit", param->key, param->string);
	*limit = amount ?: MORSEL_UNLIMITED;
	return 0;
}

int morselfs_parse_option(struct fs_context *fc, struct fs_parameter *param)
{
	struct morselfs_options *options = fc->fs_private;
	struct fs_parse_result result;
	int option = fs_parse(fc, morselfs_parameters, param, &result);
	u64 amount;

	if (option >= 0 && option <= OPT_GID)
		options->volatile_only = morselfs_parameters[option].name;
	switch (option) {
	case OPT_RATE:
		if (!parse_amount(param->string, 0, &amount) || amount > MAX_RATE * PAGE_SIZE)
			return invalfc(fc, "clear_rate=%s: expected bytes a second, from 0 to 16g",
				       param->string);
		options->clear_rate = DIV_ROUND_UP(amount, PAGE_SIZE);
		return 0;
	case OPT_SIZE:
	case OPT_NR_BLOCKS:
		options->has_size = true;
		return parse_limit(fc, param, option == OPT_SIZE, &options->blocks);
	case OPT_REGION:
		return parse_limit(fc, param, true, &options->region);
	case OPT_PLACEMENT:
		options->is_contiguous = result.uint_32;
		return 0;
	case OPT_NR_INODES:
		return parse_limit(fc, param, false, &options->inodes);
	case OPT_MODE:
		if (result.uint_32 & ~S_IALLUGO)
			return invalfc(fc, "mode=%s: expected at most 7777", param->string);
		options->mode = result.uint_32;
		return 0;
	case OPT_UID:
		if (!kuid_has_mapping(fc->user_ns, result.uid))
			return invalfc(fc, "uid=%s: not in this user namespace", param->string);
		options->uid = result.uid;
		return 0;
	case OPT_GID:
		if (!kgid_has_mapping(fc->user_ns, result.gid))
			return invalfc(fc, "gid=%s: not in this user namespace", param->string);
		options->gid = result.gid;
		return 0;
	case OPT_HUGE:
		if (!MORSEL_HAS_HUGE && result.uint_32 != MORSEL_HUGE_NEVER)
			return invalfc(fc, "huge=: the module was built without huge leaves");
		if (!MORSEL_CAN_HUGE && result.uint_32 != MORSEL_HUGE_NEVER)
			return invalfc(fc, "huge=%s: needs THP and no NO_PAGE_MAPCOUNT in Linux",
				       param->string);
		options->huge = result.uint_32;
		return 0;
	case OPT_ALWAYS:
		return 0;
	default:
		return option;
	}
}

static s64 shown_limit(s64 limit)
{
	return limit == MORSEL_UNLIMITED ? 0 : limit;
}

int morselfs_show_options(struct seq_file *seq, struct dentry *root)
{
	struct morselfs_options *options = &morselfs_super(root->d_sb)->options;
	u32 huge = READ_ONCE(options->huge);

	if (!READ_ONCE(options->is_contiguous))
		seq_puts(seq, ",placement=none");
	if (huge != MORSEL_HUGE_NEVER)
		seq_printf(seq, ",huge=%s", huge_modes[huge - MORSEL_HUGE_NEVER].name);
	if (morselfs_is_persistent(root->d_sb)) {
		seq_printf(seq, ",clear_rate=%lldk",
			   READ_ONCE(options->clear_rate) * (s64)(PAGE_SIZE / SZ_1K));
		return 0;
	}
	seq_printf(seq, ",size=%lldk,nr_inodes=%lld",
		   shown_limit(READ_ONCE(options->blocks)) * (s64)(PAGE_SIZE / SZ_1K),
		   shown_limit(READ_ONCE(options->inodes)));
	if (options->region)
		seq_printf(seq, ",region=%lldk", options->region * (s64)(PAGE_SIZE / SZ_1K));
	if (options->mode != DEFAULT_MODE)
		seq_printf(seq, ",mode=%03o", options->mode);
	if (!uid_eq(options->uid, GLOBAL_ROOT_UID))
		seq_printf(seq, ",uid=%u", from_kuid_munged(&init_user_ns, options->uid));
	if (!gid_eq(options->gid, GLOBAL_ROOT_GID))
		seq_printf(seq, ",gid=%u", from_kgid_munged(&init_user_ns, options->gid));
	return 0;
}
