/* Statistics for a listing, which is an array of MfsListed, and how `modelfs ls` shows them. */
#pragma once

#include "modelfs/tree/summary.h"
#include "modelfs/values/stats.h"

/* An MfsStats for each tensor of the listing. Shows its progress. */
GArray *mfs_listing_gather_stats(const GArray *listing, MfsStatsWanted wanted, GError **error);

/* For programs and diffs: a header, then tab-separated rows with every digit, and the hash. */
void mfs_listing_print_header(void);
void mfs_listing_print_stats(const GArray *listing, const GArray *stats);
/* For people: aligned and rounded, with the histograms. */
void mfs_listing_draw_header(void);
void mfs_listing_draw_stats(const GArray *listing, const GArray *stats);
/* Appends members to a JSON object, each after a comma. */
void mfs_listing_append_stats_json(GString *out, const MfsTensor *tensor, const MfsStats *stats);
