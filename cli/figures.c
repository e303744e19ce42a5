// SPDX-License-Identifier: MIT
/*
 * From the samples of a benchmark to medians, ratios and their text. `make bench` gets its
 * figures here too, through bench/figures/main.c.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli.h"

#define OURS		"morselfs"

/* A difference counts once it is this many times what chance alone produces. */
#define SIGNAL_TO_NOISE	3

#define LABEL_SIZE	96
#define TEXT_SIZE	24
/* Valid until the end of the enclosing block. */
#define figure_text(value, unit)	format_figure(value, unit, (char [TEXT_SIZE]) { 0 })

/* The samples of one contestant in one row. */
struct series {
	char name[64], contestant[32], unit[16];
	uint64_t size;
	unsigned int threads;
	bool is_emulated;
	double *values, *noises;
	size_t count;
};

static struct series *all;
static size_t series_count;

static bool is_same_row(const struct series *a, const struct series *b)
{
	return !strcmp(a->name, b->name) && !strcmp(a->unit, b->unit) && a->size == b->size &&
	       a->threads == b->threads;
}

/* Returns whether @line is a sample, as bench/harness/main.c prints one. */
bool add_sample(const char *line, bool *is_emulated)
{
	struct series key = {}, *series;
	double value, noise;
	char emulated;
	size_t i;

	if (sscanf(line, "{\"name\": \"%63[^\"]\", \"contestant\": \"%31[^\"]\", \"size\": %" SCNu64
		   ", \"threads\": %u, \"value\": %lf, \"noise\": %lf, \"unit\": \"%15[^\"]\", "
		   "\"emulated\": %c", key.name, key.contestant, &key.size, &key.threads, &value,
		   &noise, key.unit, &emulated) != 8)
		return false;
	key.is_emulated = emulated == 't';
	*is_emulated = key.is_emulated;

	for (i = 0; i < series_count; i++)
		if (is_same_row(&all[i], &key) && !strcmp(all[i].contestant, key.contestant))
			break;
	if (i == series_count) {
		all = grow_array(all, series_count, sizeof(*all));
		all[series_count++] = key;
	}
	series = &all[i];
	series->values = grow_array(series->values, series->count, sizeof(value));
	series->noises = grow_array(series->noises, series->count, sizeof(noise));
	series->values[series->count] = value;
	series->noises[series->count++] = noise;
	return true;
}

void drop_samples(void)
{
	for (; series_count; series_count--) {
		free(all[series_count - 1].values);
		free(all[series_count - 1].noises);
	}
}

static int compare_numbers(const void *first, const void *second)
{
	const double *a = first, *b = second;

	return (*a > *b) - (*a < *b);
}

static double median(double *numbers, size_t count)
{
	qsort(numbers, count, sizeof(*numbers), compare_numbers);
	return (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
}

static bool is_time(const char *unit)
{
	return !strcmp(unit, "ns") || !strcmp(unit, "instructions");
}

/* NAN is a difference that is lost in the noise. */
static double figure(const struct series *series)
{
	double value = median(series->values, series->count);

	if (!is_time(series->unit))
		return value;
	return value > SIGNAL_TO_NOISE * median(series->noises, series->count) ? value : NAN;
}

/* Only costs have one. Memory comes in whole tables, so adding none compares as adding one. */
static double ratio(double ours, double theirs, const char *unit)
{
	if (!strcmp(unit, "bytes"))
		return MAX(theirs, FRAME_SIZE) / MAX(ours, FRAME_SIZE);
	return ours && (is_time(unit) || !strcmp(unit, "extents")) ? theirs / ours : NAN;
}

static const char *format_number(double number, const char *suffix, char text[TEXT_SIZE])
{
	snprintf(text, TEXT_SIZE, number >= 99.95 ? "%.0f%s" : "%.3g%s", number, suffix);
	return text;
}

static const char *format_figure(double value, const char *unit, char text[TEXT_SIZE])
{
	static const char *const times[] = { " ns", " us", " ms" }, *counts[] = { "", " k", " M" };
	static const double scales[] = { 1, 1e3, 1e6 };
	int scale = (value >= 1e3) + (value >= 1e6);

	if (isnan(value))
		return *unit ? "noise" : "-";
	if (!strcmp(unit, "bytes"))
		return morsel_format_size(value, text);
	if (is_time(unit))
		return format_number(value / scales[scale],
				     (strcmp(unit, "ns") ? counts : times)[scale], text);
	if (strcmp(unit, "percent"))
		return format_number(value, "", text);
	snprintf(text, TEXT_SIZE, "%.3f%%", value);
	return text;
}

/* The row's name, with what the text of its figures leaves unsaid. */
static const char *format_label(const struct series *series, char text[LABEL_SIZE])
{
	const char *unit = series->unit;
	bool is_shown = is_time(unit) || !strcmp(unit, "bytes") || !strcmp(unit, "percent");
	int length = snprintf(text, LABEL_SIZE, "%s", series->name);

	if (series->threads > 1)
		length += snprintf(text + length, LABEL_SIZE - length, "/%u", series->threads);
	if (!is_shown)
		snprintf(text + length, LABEL_SIZE - length, " %s", unit);
	return text;
}

static void print_cells(const char *row, const char *size, const char *ours, const char *baseline,
			const char *theirs, const char *times, bool in_full)
{
	printf("%-*s %7s %8s  %-18s %8s %7s\n", in_full ? 44 : 25, row, size, ours, baseline,
	       theirs, times);
}

/* @baseline is NULL in a row that has none. */
static void print_row(const struct series *series, const struct series *baseline, bool in_full)
{
	double ours = figure(series), theirs = baseline ? figure(baseline) : NAN;
	double times = baseline ? ratio(ours, theirs, series->unit) : NAN;
	const char *ours_text = figure_text(ours, series->unit);
	const char *theirs_text = figure_text(theirs, baseline ? series->unit : "");
	const char *times_text = figure_text(times, "");
	static bool has_heading;
	char label[LABEL_SIZE];

	if (!want_json) {
		if (!has_heading)
			print_cells("ROW", "SIZE", "MORSELFS", "BASELINE", "THEIRS", "RATIO",
				    in_full);
		has_heading = true;
		print_cells(format_label(series, label), size_text(series->size), ours_text,
			    baseline ? baseline->contestant : "-", theirs_text, times_text,
			    in_full);
		return;
	}
	json_open(NULL, '{');
	json_string("name", series->name);
	json_string("baseline", baseline ? baseline->contestant : NULL);
	json_real("ours", ours);
	json_real("theirs", theirs);
	json_real("ratio", times);
	json_number("size", series->size);
	json_number("threads", series->threads);
	json_string("unit", series->unit);
	if (in_full) {
		json_bool("emulated", series->is_emulated);
		json_string("ours_text", ours_text);
		json_string("theirs_text", theirs_text);
		json_string("ratio_text", times_text);
		json_string("size_text", size_text(series->size));
	}
	json_close('}');
}

/*
 * A line for each baseline of each row. Returns whether there was any. @in_full leaves room for
 * long names, and adds to JSON the text of each figure.
 */
bool print_figures(bool in_full)
{
	const struct series *ours, *other;
	bool has_rows = false;

	for (ours = all; ours < all + series_count; ours++) {
		bool has_baseline = false;

		if (strcmp(ours->contestant, OURS))
			continue;
		for (other = all; other < all + series_count; other++) {
			if (other == ours || !is_same_row(ours, other))
				continue;
			print_row(ours, other, in_full);
			has_baseline = true;
		}
		if (!has_baseline)
			print_row(ours, NULL, in_full);
		has_rows = true;
	}
	return has_rows;
}
