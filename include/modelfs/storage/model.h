/* Opening, saving and copying a model of any format. */
#pragma once

#include "modelfs/base/lock.h"
#include "modelfs/formats/format.h"

/*
 * Opens the model that `path` names, in any of the ways that users name one. With
 * MFS_LOCK_TO_COMMIT, its other editors wait until the model is saved or released.
 */
MfsModel *mfs_model_load(const char *path, MfsLayout layout, MfsLockKind lock, GError **error);
/* Whether `path` names one model or several. None is opened. */
bool mfs_model_is_at(const char *path);
MfsModel *mfs_model_ref(MfsModel *model);
void mfs_model_unref(MfsModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsModel, mfs_model_unref)

/* Why the model, or even a copy, takes no edits, with the remedy; else NULL. Free it. */
char *mfs_model_why_read_only(const MfsModel *model, bool even_a_copy);
/* What the format, meta/name and a Hugging Face config say of the model. */
MfsDescription mfs_model_describe(const MfsModel *model);
void mfs_description_clear(MfsDescription *description);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsDescription, mfs_description_clear)
/* Checks the stored checksums and indexes, if the format has any. Shows its progress. */
bool mfs_model_verify(const MfsModel *model, MfsDamageVisitor visit, void *context, GError **error);
/* The bytes in all its files. */
uint64_t mfs_model_size(const MfsModel *model);

/*
 * For a mount that is about to hold its first edit. Fails if a commit would. From then on other
 * editors are refused, until the model is saved or mfs_lock_withdraw_edits() is called.
 */
bool mfs_model_reserve(const MfsModel *model, const char *mount_point, dev_t mount, GError **error);

typedef enum {
    MFS_SAVE_BY_COPY,
    MFS_SAVE_IN_PLACE, /* patches the live files, where the edits, the format and the disk allow */
} MfsSaveMethod;

typedef struct {
    MfsModel *model;        /* what is on disk now */
    GHashTable *successors; /* each old or added entry that remains -> its entry in `model` */
} MfsSaved;

/* Refuses edits that are wrong as a whole, as far as that shows without writing anything. */
bool mfs_model_check_edits(const MfsModel *model, const MfsEdits *edits, GError **error);
/*
 * Commits `edits`. `saved` is filled if the files have changed, and that can be so even when it
 * fails: the last sync can fail, or a switch after the first.
 */
bool mfs_model_save(const MfsModel *model, const MfsEdits *edits, MfsSaveMethod method,
                    MfsSaved *saved, GError **error);
void mfs_saved_clear(MfsSaved *saved);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsSaved, mfs_saved_clear)

/* Completes an interrupted commit, if there is one, and removes what killed commits have left. */
bool mfs_model_recover(const char *path, bool *was_interrupted, GError **error);

/*
 * Copies the model that `path` names to `new_path`, which must not exist: a file to a file, a
 * checkpoint's prefix to a prefix, and anything else to a folder. Gives the paths that it made, of
 * which the last names the copy.
 */
GPtrArray *mfs_model_copy(const char *path, const char *new_path, GError **error);
/* Removes such a copy again. */
void mfs_model_discard_copy(const GPtrArray *made);
