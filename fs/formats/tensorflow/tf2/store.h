/* What a TF2 checkpoint and a TF2 SavedModel share: a bundle, its objects, and edits to values. */
#pragma once

#include "object_changes.h"

/* The first member of both backends' state. A tensor's origin is its MfsTf2Value. */
typedef struct {
    MfsBundle *bundle;
    MfsTf2Objects *objects;
    const char *why_only_values; /* why nothing can be renamed or removed, with the remedy */
} MfsTf2Store;

/* `saved_graphs` may be NULL. If the bundle's graph is damaged, the model opens read-only. */
bool mfs_tf2_store_open(MfsTf2Store *store, MfsModel *model, const GPtrArray *saved_graphs,
                        GError **error);
void mfs_tf2_store_clear(MfsTf2Store *store);

/* An entry for `value`, named by its key or its object path as the layout asks. See bundle.h. */
MfsEntry mfs_tf2_store_describe(const MfsModel *model, const MfsTf2Value *value, GString *name);
bool mfs_tf2_store_add_all_stored(const MfsTf2Store *store, MfsModel *model, GError **error);
bool mfs_tf2_store_is_graph(const MfsTf2Value *value);

/* MfsBackend.verify */
bool mfs_tf2_store_verify(const MfsModel *model, MfsDamageVisitor visit, void *context,
                          GError **error);
/* The refusals that do not depend on the kind of model. */
bool mfs_tf2_store_check_edit(const MfsModel *model, MfsEntryEdit edit, GError **error);

/* MfsBackend.check_all_edits */
bool mfs_tf2_store_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error);

/* Puts new values into `edit`, and removals into both; or refuses to remove part of a whole. */
bool mfs_tf2_store_change_values(const MfsTf2Store *store, const GPtrArray *entry_edits,
                                 MfsTf2Changes *changes, MfsBundleEdit *edit, GError **error);
/* Rewrites the bundle's graph and keys as planned, and stages the bundle. */
bool mfs_tf2_store_stage(const MfsTf2Store *store, const MfsTf2Changes *changes,
                         MfsBundleEdit *edit, MfsCommit *commit, GError **error);
