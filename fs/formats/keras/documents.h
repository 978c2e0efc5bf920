/*
 * The documents of a Keras model, in whichever format: meta/name, meta/config.json and
 * meta/training_config.json. A format adds those that it has to its catalogue, and stores the
 * texts that staging gives it. All the rules are here.
 *
 * The edits hold a written document with the stored names of the layers. Renames are applied on
 * top whenever the document is shown or staged, so the two can come in any order.
 */
#pragma once

#include "renames.h"
#include "version.h"
#include "written_config.h"

#include "modelfs/model/edits.h"

#define MFS_KERAS_CONFIG "config.json"
#define MFS_KERAS_TRAINING_CONFIG "training_config.json"

/* A model's documents under one set of edits. */
typedef struct {
    const MfsCatalogue *catalogue;
    const MfsEdits *edits;
    const MfsKerasConfig *stored; /* with its weights marked; NULL if there is only meta/name */
    MfsKerasRenames *renames;     /* those that `edits` makes; owned */
    MfsKerasBinding binding;
    MfsKerasVersion version;
} MfsKerasDocuments;

void mfs_keras_documents_clear(MfsKerasDocuments *documents);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsKerasDocuments, mfs_keras_documents_clear)

/* As MfsBackend.accept_document, for one of the three. */
GBytes *mfs_keras_documents_accept(const MfsKerasDocuments *documents, const MfsDocument *document,
                                   GBytes *text, GError **error);
/* As MfsBackend.render_document, for any document. */
GBytes *mfs_keras_documents_render(const MfsKerasDocuments *documents, const MfsDocument *document,
                                   GError **error);

/* What a commit is to store. Each member is NULL if its document stays as it is. */
typedef struct {
    GBytes *config_text;
    MfsKerasConfig *config; /* the layers of `config_text` */
    GBytes *training_config_text;
} MfsKerasNewDocuments;

void mfs_keras_new_documents_clear(MfsKerasNewDocuments *new);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsKerasNewDocuments, mfs_keras_new_documents_clear)

/* Fills `new`, or refuses documents and renames that do not go together or would alter training. */
bool mfs_keras_documents_stage(const MfsKerasDocuments *documents, MfsKerasNewDocuments *new,
                               GError **error);
