/*
 * Keras's own formats: a .keras archive, the same unpacked as a folder, a .weights.h5 file, and
 * shards with their index. They differ only in where the weights and the config are kept.
 */
#pragma once

#include "objects.h"

#include "../documents.h"
#include "modelfs/containers/zip/archive.h"

#define MFS_KERAS_METADATA "metadata.json"
#define MFS_KERAS_WEIGHTS "model.weights.h5"

typedef struct MfsKerasShards MfsKerasShards;

typedef struct {
    GPtrArray *stores;      /* MfsHdf5 */
    GPtrArray *store_names; /* the file or the member that each is */
    MfsZip *zip;            /* these three may be NULL */
    MfsKerasShards *shards;
    MfsKerasConfig *config;
    GBytes *config_text;
    MfsKerasVersion version; /* as in metadata.json */
    bool is_lone_shard;      /* opened without its index */
    MfsKerasObjects *objects;
} MfsKerasNative;

/* Each of these is MfsFormat.open for one kind of anchor. */
bool mfs_keras_open_archive(MfsModel *model, MfsFile *file, GError **error);
bool mfs_keras_open_folder(MfsModel *model, GError **error);
bool mfs_keras_open_shards(MfsModel *model, GError **error);

/* The identified objects of the model's stores, as `config` would show them. */
MfsKerasObjects *mfs_keras_native_objects(const MfsKerasNative *native, MfsKerasConfig *config,
                                          bool by_position, MfsCatalogue *catalogue,
                                          GError **error);
/* The version of Keras that a metadata.json names. */
MfsKerasVersion mfs_keras_metadata_version(GBytes *metadata);
MfsKerasDocuments mfs_keras_native_documents(const MfsModel *model, const MfsEdits *edits);

/* MfsBackend's functions. */
bool mfs_keras_native_verify(const MfsModel *model, MfsDamageVisitor visit, void *context,
                             GError **error);
bool mfs_keras_native_check_edit(const MfsModel *model, const MfsEdits *edits,
                                 const MfsEntry *entry, GError **error);
void mfs_keras_native_warn_of_edit(const MfsModel *model, const MfsEdits *edits,
                                   const MfsEntry *entry, GPtrArray *warnings);
bool mfs_keras_native_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error);
GBytes *mfs_keras_native_accept(const MfsModel *model, const MfsEdits *edits,
                                const MfsDocument *document, GBytes *text, GError **error);
GBytes *mfs_keras_native_render(const MfsModel *model, const MfsEdits *edits,
                                const MfsDocument *document, GError **error);
bool mfs_keras_native_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                            GError **error);

/* What `edits` renames an object to within its folder, or NULL. The caller frees it. */
char *mfs_keras_new_name(const MfsKerasObject *object, const MfsEdits *edits);
/* Whether renaming the object's folder moves its group, and not just the name that it records. */
bool mfs_keras_rename_is_move(const MfsModel *model, const MfsKerasObject *object);
