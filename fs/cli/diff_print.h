/* What `modelfs diff` prints. */
#pragma once

#include "diff_report.h"

/* A line for each difference, and a count of each kind. */
void mfs_diff_print(const MfsDiffReport *report, bool in_colour);
/* `folders` is the result of mfs_diff_folders(), or NULL. */
void mfs_diff_print_json(const MfsDiffReport *report, const GArray *folders);
