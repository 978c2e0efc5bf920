/*
 * The Keras 2 layers of a SavedModel. Each has a JSON record of its own, in keras_metadata.pb or,
 * up to 2.4, in its object. A model's record describes all the layers within it once more.
 */
#pragma once

#include "object_changes.h"

#include "../../keras/layer_edit.h"

#define MFS_KERAS_METADATA_FILE "keras_metadata.pb"
#define MFS_SAVED_DUPLICATE_HARM "Keras can fail to save the model as .h5: \"name already exists\""

typedef struct MfsSavedLayer MfsSavedLayer;
struct MfsSavedLayer {
    const MfsTf2Object *object; /* NULL for an input that only a Sequential's config mentions */
    char *name;
    char *class_name;
    GBytes *record;              /* in keras_metadata.pb */
    GBytes *object_record;       /* in saved_model.pb */
    GHashTable *members;         /* of a model, by name */
    bool is_member;              /* of some model */
    bool is_in_config;           /* the root's config gives its name, so no class's code does */
    bool holds_layers;           /* its record describes others, as a wrapper's does */
    const MfsEntry *folder;      /* whose origin is a GPtrArray of all the layers that share it */
    size_t scope_depth;          /* the components of the folder's name before the layer's own */
    const MfsSavedLayer *holder; /* the layer around it, which only layout=layers needs */
};

typedef struct {
    const MfsTf2Objects *objects;
    MfsCatalogue *catalogue;
    GPtrArray *all;
    GHashTable *by_object;
    GHashTable *by_folder;        /* from a name to the layers that share it */
    GBytes *file;                 /* keras_metadata.pb, if there is one */
    MfsSavedLayer *root;          /* if what was saved is itself of Keras */
    MfsKerasConfig *config;       /* the root's record */
    const MfsSavedLayer **owners; /* in layout=layers only: the innermost layer of each object */
} MfsSavedLayers;

/* layers.c */

/* Has no layers if Keras did not save the model. */
MfsSavedLayers *mfs_saved_layers_read(MfsModel *model, const MfsTf2Objects *objects,
                                      GError **error);
void mfs_saved_layers_free(MfsSavedLayers *layers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsSavedLayers, mfs_saved_layers_free)

/* The record that Keras loads. */
GBytes *mfs_saved_layer_record(const MfsSavedLayer *layer);
/* From each MfsKerasLayer of `config`, which describes `top`, to the saved layer that it means. */
GHashTable *mfs_saved_layers_pair(const MfsSavedLayers *layers, const MfsSavedLayer *top,
                                  const MfsKerasConfig *config);

/* layer_folders.c */

/* Adds the folders of layout=names, once the variables have their entries. */
bool mfs_saved_layers_add_folders(MfsSavedLayers *layers, GError **error);
/* As check_edit() and warn_of_edit() in MfsBackend, for a layer's folder in either layout. */
bool mfs_saved_layers_check_folder(const MfsSavedLayers *layers, const MfsEdits *edits,
                                   const MfsEntry *folder, GError **error);
void mfs_saved_layers_warn_of_folder(const MfsSavedLayers *layers, const MfsEdits *edits,
                                     const MfsEntry *folder, GPtrArray *warnings);
/* From each layer that `edits` renames to its new name. */
GHashTable *mfs_saved_layers_new_names(const MfsSavedLayers *layers, const MfsEdits *edits);

/* layer_records.c */

void mfs_saved_layers_add_documents(MfsSavedLayers *layers);
/* As in MfsBackend. */
GBytes *mfs_saved_layers_accept(const MfsSavedLayers *layers, const MfsEdits *edits,
                                const MfsDocument *document, GBytes *text, GError **error);
GBytes *mfs_saved_layers_render(const MfsSavedLayers *layers, const MfsEdits *edits,
                                const MfsDocument *document, GError **error);
/* Plans the records in objects, and gives the new keras_metadata.pb in `file` if it changes. */
bool mfs_saved_layers_rewrite(const MfsSavedLayers *layers, const MfsEdits *edits,
                              MfsTf2Changes *changes, GBytes **file, GError **error);
