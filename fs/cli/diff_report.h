/* What `modelfs diff` prints. */
#pragma once

#include "diff_documents.h"
#include "modelfs/values/diff.h"

typedef struct {
    const GArray *tensors;   /* MfsDelta */
    const GArray *documents; /* MfsDocumentDelta */
    size_t counts[MFS_DELTA_KINDS];
} MfsDiffReport;

MfsDiffReport mfs_diff_report(const GArray *tensors, const GArray *documents);
bool mfs_diff_report_is_empty(const MfsDiffReport *report);
/* A line for each difference, and a summary. */
void mfs_diff_report_print(const MfsDiffReport *report, bool in_colour);
void mfs_diff_report_print_json(const MfsDiffReport *report);
