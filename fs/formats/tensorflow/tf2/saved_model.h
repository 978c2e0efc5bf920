/* A TF2 SavedModel, in which a path is a variable's name; but see layer_tree.h. */
#pragma once

#include "layers.h"
#include "store.h"

#define MFS_FINGERPRINT_FILE "fingerprint.pb"

typedef struct {
    MfsTf2Store store;
    MfsFile *file;          /* saved_model.pb; NULL for the text form */
    MfsSavedLayers *layers; /* NULL if the records are damaged */
    bool *is_within_keras;  /* for each object */
} MfsSavedModel;

/* The folder that a variable's role puts before its name: "optimizer", "metrics" or "". */
const char *mfs_saved_model_scope(const MfsTf2Object *variable);

/* saved_model_edit.c: as in MfsBackend. */
bool mfs_saved_model_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                                GError **error);
void mfs_saved_model_warn_of_edit(const MfsModel *model, const MfsEdits *edits,
                                  const MfsEntry *entry, GPtrArray *warnings);
bool mfs_saved_model_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                           GError **error);
