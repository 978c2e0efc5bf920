/* How two models differ. This is what `modelfs diff` finds; diff_print.h shows it. */
#pragma once

#include "diff_documents.h"
#include "modelfs/base/arena.h"
#include "modelfs/tree/session.h"
#include "modelfs/values/diff.h"

typedef struct {
    const MfsTolerance *tolerance; /* NULL for none */
    MfsCompareWanted wanted;
    GPtrArray *substitutions; /* for B's paths; see substitution.h */
    char *const *paths;       /* as typed, and ended by NULL; none means the whole models */
    bool no_config;
} MfsDiffOptions;

/* It borrows nothing from a model, so a folder's models need be open only a pair at a time. */
typedef struct {
    const MfsDiffOptions *options;
    MfsArena *arena;
    GArray *tensors;   /* MfsDelta; their tensors have a type and a shape, but no data */
    GArray *documents; /* MfsDocumentDelta */
    size_t counts[MFS_DELTA_KINDS];
    GHashTable *found_paths; /* those of `options` that have named something */
    size_t failed_models;    /* of a folder: those that could not be compared */
} MfsDiffReport;

MfsDiffReport *mfs_diff_report_new(const MfsDiffOptions *options);
/*
 * Compares two models, and tells the user how their tensors were paired or could be. In a folder,
 * `place` goes before each path, and one session may be NULL.
 */
bool mfs_diff_report_add(MfsDiffReport *report, const char *place, MfsSession *a, MfsSession *b,
                         GError **error);
void mfs_diff_report_free(MfsDiffReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsDiffReport, mfs_diff_report_free)

bool mfs_diff_report_is_empty(const MfsDiffReport *report);
