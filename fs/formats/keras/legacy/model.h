/*
 * A Keras .h5 file as its loader sees it. `layer_names` lists a group for each layer, and each
 * group's `weight_names` lists its datasets. Position binds them to the model: a name only points.
 */
#pragma once

#include "../documents.h"
#include "../layer_edit.h"
#include "modelfs/containers/hdf5/batch.h"
#include "modelfs/formats/format.h"
#include "scope.h"

#define MFS_LEGACY_OWN_GROUP "top_level_model_weights"
#define MFS_LEGACY_OPTIMIZER_FOLDER "optimizer"
#define MFS_LEGACY_UNLISTED_FOLDER "unlisted"
#define MFS_LEGACY_MAX_ATTRIBUTE_BYTES 64512 /* it must fit the header of its group */

typedef struct MfsLegacyList MfsLegacyList;

/* The origin of every entry. Only a listed weight has `listed`; only a layer's folder, `layer`. */
typedef struct MfsLegacyItem MfsLegacyItem;
struct MfsLegacyItem {
    const MfsHdf5Node *node; /* NULL for a weight that was never written */
    const MfsEntry *entry;
    MfsLegacyList *list; /* that names this weight, or that this folder stands for */
    MfsKerasLayer *layer;
    const char *listed;
    MfsLegacyScope scope;
    const MfsLegacyItem *repeats; /* the earlier weight to which its name points instead */
};

/* A group with `weight_names`: a layer's, the model's own, or the optimizer's. */
struct MfsLegacyList {
    const char *name;              /* of the layer; NULL for the other two */
    const MfsHdf5Node *group;      /* NULL if it was never written */
    const MfsLegacyList *namesake; /* the layer of the same name that has taken the group */
    bool has_namesake;             /* it is that layer for another */
    MfsKerasLayer *layer;          /* if the config has it */
    const MfsEntry *folder;
    MfsLegacyItem *weights;
    size_t count;
};

typedef struct {
    MfsHdf5 *hdf5;
    const MfsHdf5Node *root; /* holds `layer_names` */
    const char *version;     /* of Keras; "" if unknown */
    bool is_positional;      /* layer_N/param_M, from before Keras 1: no lists at all */
    bool has_links;          /* some list leads to its data otherwise than by a plain path */
    GPtrArray *layers;       /* MfsLegacyList, as in `layer_names` */
    MfsLegacyList *own;      /* each of these may be NULL */
    MfsLegacyList *optimizer;
    GBytes *config_text;
    MfsKerasConfig *config;    /* NULL also if its text is no JSON */
    MfsLegacyItem **items;     /* by the index of a node, if it has one */
    const MfsEntry **shown_as; /* likewise: the first entry for a dataset or a hard link to it */
} MfsLegacy;

/* lists.c */

/* Fills the lists. They are allocated from `catalogue`, to which nothing is added. */
bool mfs_legacy_read_lists(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error);
/* Those of the layers, then the other two. */
GPtrArray *mfs_legacy_all_lists(const MfsLegacy *legacy);
/* Adds to `layers` the MfsKerasLayer, or NULL, for each of `names`. `config` may be NULL. */
void mfs_legacy_match_layers(const MfsKerasConfig *config, const GPtrArray *names,
                             GPtrArray *layers);
/* The group that holds `layer_names`, or NULL. */
const MfsHdf5Node *mfs_legacy_find_root(const MfsHdf5 *hdf5);
/* Sets the list `attribute` of the group at `path`, in the manner of that of `old_group`. */
void mfs_legacy_write_list(const MfsLegacy *legacy, MfsHdf5Batch *batch,
                           const MfsHdf5Node *old_group, const char *path, const char *attribute,
                           const GPtrArray *names);
/* Whether two layers of one name have a single list of weights between them. */
bool mfs_legacy_shares_weights(const MfsLegacyList *list);
bool mfs_legacy_is_within(const MfsHdf5Node *node, const MfsHdf5Node *group);

/* entries.c */

bool mfs_legacy_add_entries(MfsLegacy *legacy, MfsModel *model, GError **error);
/* The name of the folder that shows a list, with `edits` (which may be NULL) applied. */
const char *mfs_legacy_folder_name(const MfsLegacy *legacy, const MfsLegacyList *list,
                                   const MfsEdits *edits);

/* documents.c */

bool mfs_legacy_add_documents(MfsLegacy *legacy, MfsCatalogue *catalogue, GError **error);
GBytes *mfs_legacy_accept_document(const MfsModel *model, const MfsEdits *edits,
                                   const MfsDocument *document, GBytes *text, GError **error);
GBytes *mfs_legacy_render_document(const MfsModel *model, const MfsEdits *edits,
                                   const MfsDocument *document, GError **error);
/* Fills `new`, and sets the attributes that change. */
bool mfs_legacy_stage_documents(const MfsModel *model, const MfsEdits *edits, MfsHdf5Batch *batch,
                                MfsKerasNewDocuments *new, GError **error);

/* edit_rules.c */

bool mfs_legacy_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                           GError **error);
/* Refuses edits that are wrong as a whole. */
bool mfs_legacy_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error);
bool mfs_legacy_allows_slash(const MfsLegacy *legacy);
bool mfs_legacy_drops_optimizer(const MfsModel *model, const MfsEdits *edits);

/* weight_names.c */

/* The name that a list's layer is to have. The caller frees it. */
char *mfs_legacy_layer_name(const MfsLegacyList *list, const MfsEdits *edits);
/*
 * The `weight_names` that read back as the names in `edits`, changed as little as may be. `layer`
 * is the list's layer in the config as it will be.
 */
GPtrArray *mfs_legacy_new_weight_names(const MfsLegacy *legacy, const MfsLegacyList *list,
                                       const MfsEdits *edits, MfsKerasLayer *layer, GError **error);

/* stage.c */

bool mfs_legacy_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                      GError **error);
