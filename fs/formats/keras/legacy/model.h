/*
 * A Keras .h5 file as its loader sees it. `layer_names` lists a group for each layer, and each
 * group's `weight_names` lists its datasets. Keras pairs both with the model by position, and
 * uses a name only to find the link.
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
#define MFS_LEGACY_MAX_ATTRIBUTE_BYTES 64512 /* an attribute must fit its group's header */

typedef struct MfsLegacyList MfsLegacyList;

/* The `origin` of every entry: a layer's folder, a listed weight, or any other link. */
typedef struct MfsLegacyItem MfsLegacyItem;
struct MfsLegacyItem {
    const MfsHdf5Node *node; /* NULL if the file does not hold it */
    const MfsEntry *entry;
    MfsLegacyList *list;  /* that names this weight, or that this folder stands for */
    MfsKerasLayer *layer; /* of a folder, if the config has that layer */
    const char *listed;   /* of a weight: its text in `weight_names` */
    MfsLegacyScope scope;
    const MfsLegacyItem *repeats; /* an earlier weight with the same text, which has the dataset */
};

/* A group with `weight_names`: a layer's, the model's own, or the optimizer's. */
struct MfsLegacyList {
    const char *name;              /* of the layer; NULL for the other two */
    const MfsHdf5Node *group;      /* NULL if the file does not hold it */
    const MfsLegacyList *namesake; /* another layer of this name, which has the one group */
    bool has_namesake;             /* another layer has this name, but not the group */
    bool has_names;                /* the group has its `weight_names`, be they empty */
    MfsKerasLayer *layer;          /* if the config has it */
    const MfsEntry *folder;
    MfsLegacyItem *weights;
    size_t count;
};

/* Why the save that wrote the file stopped, as far as the file shows. */
typedef enum {
    MFS_LEGACY_FAILURE_NONE_SEEN,
    MFS_LEGACY_FAILURE_NAMES,   /* two weights or two layers have one name */
    MFS_LEGACY_FAILURE_UNNAMED, /* two weights have the default name */
    MFS_LEGACY_FAILURE_LAYER,   /* Keras could not fetch a layer's values */
} MfsLegacyFailure;

typedef struct {
    MfsHdf5 *hdf5;
    const MfsHdf5Node *root; /* holds `layer_names` */
    const char *version;     /* of Keras; "" if unknown */
    bool is_positional;      /* layer_N/param_M, from before Keras 1: no lists at all */
    bool has_links;          /* some list leads to its data otherwise than by a plain path */
    bool by_layers;          /* layout=layers */
    GPtrArray *layers;       /* MfsLegacyList, as in `layer_names` */
    MfsLegacyList *own;      /* each of these may be NULL */
    MfsLegacyList *optimizer;
    MfsLegacyFailure failure;
    const MfsLegacyList *unfinished; /* the list at which MFS_LEGACY_FAILURE_LAYER arose */
    GBytes *config_text;             /* NULL in a file of weights alone */
    MfsKerasConfig *config;          /* NULL also if its text is no JSON */
    MfsLegacyItem **items;           /* by the index of a node, if it has one */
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
/* The name (see name.h) of a listed weight, whether or not the file holds it. */
GString *mfs_legacy_weight_name(const MfsLegacy *legacy, const MfsLegacyItem *weight);

/* findings.c */

/* Fills in `failure` and `unfinished`, once the lists are read. */
void mfs_legacy_find_failure(MfsLegacy *legacy);
void mfs_legacy_report_missing(const MfsLegacy *legacy, MfsCatalogue *catalogue);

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
void mfs_legacy_warn_of_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                             GPtrArray *warnings);
bool mfs_legacy_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error);
bool mfs_legacy_allows_slash(const MfsLegacy *legacy);
/* `entry` may be NULL. */
bool mfs_legacy_is_removed(const MfsEntry *entry, const MfsEdits *edits);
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
