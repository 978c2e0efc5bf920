/*
 * A tensor bundle: PREFIX.index, which maps keys to ranges, and the PREFIX.data-* shards that
 * hold the bytes. Checkpoints and SavedModels of TensorFlow 1 and 2 all keep their values in one.
 */
#pragma once

#include "modelfs/formats/format.h"

#define MFS_OBJECT_GRAPH_KEY                                                                       \
    "_CHECKPOINTABLE_OBJECT_GRAPH" /* only an object-based bundle has it                           \
                                    */

typedef struct MfsBundle MfsBundle;

/* One tensor, however it is stored: sliced, big-endian, or as strings. */
typedef struct {
    const char *key; /* raw; a NUL follows it */
    size_t key_size;
    size_t position;   /* among the bundle's entries, which are sorted by key */
    MfsTensor tensor;  /* unreadable, with the reason, if its shard is missing or cut off */
    uint32_t checksum; /* as stored; of the first slice, if it is sliced */
    bool sliced;
} MfsBundleEntry;

/* `prefix` is a path within `folder`. Reads the index, and opens each shard. */
MfsBundle *mfs_bundle_open(MfsFolder *folder, const char *prefix, GError **error);
void mfs_bundle_free(MfsBundle *bundle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsBundle, mfs_bundle_free)

/* These take NULL, for a model without variables, as an empty bundle. */
size_t mfs_bundle_count(const MfsBundle *bundle);
const MfsBundleEntry *mfs_bundle_at(const MfsBundle *bundle, size_t position);
const MfsBundleEntry *mfs_bundle_find(const MfsBundle *bundle, const char *key, size_t size);
/* The entry that holds the object graph; NULL if the keys are plain names. */
const MfsBundleEntry *mfs_bundle_object_graph(const MfsBundle *bundle);
/* The position of the first entry at or after `key`. */
size_t mfs_bundle_seek(const MfsBundle *bundle, const char *key, size_t size);

size_t mfs_bundle_shard_count(const MfsBundle *bundle);
/* Why a shard cannot be read in full, for each such shard. Free the array. */
GPtrArray *mfs_bundle_shard_problems(const MfsBundle *bundle);

/*
 * A catalogue entry for `entry` as layout=stored shows it, with `entry` as its origin. The caller
 * gives the result a role, and perhaps another name, and adds it. `name` holds the name's text.
 */
MfsEntry mfs_bundle_describe(const MfsBundleEntry *entry, MfsCatalogue *catalogue, GString *name);

/* A backend's verify(). Damage goes to the catalogue's entry of that key. Skips the unreadable. */
bool mfs_bundle_verify(const MfsBundle *bundle, const MfsCatalogue *catalogue,
                       MfsDamageVisitor visit, void *context, GError **error);

/* For a backend's check_edit(). Each refuses, with the reason, what staging could not store. */
bool mfs_bundle_check_overwrite(const MfsBundleEntry *entry, GError **error);
bool mfs_bundle_check_addition(const MfsTensor *tensor, GError **error);

/* How a bundle is to change. All changes happen at once, so keys may be swapped. */
typedef struct MfsBundleEdit MfsBundleEdit;

/* `bundle` may be NULL, and then the edit must stay empty. */
MfsBundleEdit *mfs_bundle_edit_new(const MfsBundle *bundle);
void mfs_bundle_edit_free(MfsBundleEdit *edit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsBundleEdit, mfs_bundle_edit_free)
bool mfs_bundle_edit_is_empty(const MfsBundleEdit *edit);

/* Keys are copied. Values, which are given as a tensor reads, are borrowed until staged. */
void mfs_bundle_edit_rename(MfsBundleEdit *edit, const MfsBundleEntry *entry, const char *key,
                            size_t size);
void mfs_bundle_edit_overwrite(MfsBundleEdit *edit, const MfsBundleEntry *entry,
                               const MfsData *values);
void mfs_bundle_edit_remove(MfsBundleEdit *edit, const MfsBundleEntry *entry);
void mfs_bundle_edit_add(MfsBundleEdit *edit, const char *key, size_t size,
                         const MfsTensor *tensor);

/*
 * Stages the shards that change and then the index; nothing if nothing changes. Unless space is
 * given back, the old index fits the new shards too, so the bundle loads at every instant.
 */
bool mfs_bundle_edit_stage(MfsBundleEdit *edit, MfsCommit *commit, GError **error);

/* A scalar string's own bytes, unescaped and verified, and their replacement: an object graph. */
GBytes *mfs_bundle_load_string(const MfsBundleEntry *entry, GError **error);
void mfs_bundle_edit_set_string(MfsBundleEdit *edit, const MfsBundleEntry *entry, GBytes *string);

/* TensorFlow's DataType, which graphs use too. A reference type counts as what it refers to. */
MfsDtype mfs_dtype_from_tensorflow(int code);
