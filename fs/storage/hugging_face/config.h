/* What the rest of storage/ needs of a Hugging Face folder. */
#pragma once

#include "modelfs/base/json.h"
#include "modelfs/base/publish.h"
#include "modelfs/storage/hugging_face.h"

typedef struct MfsHuggingFace {
    const char *file_name;
    GBytes *text; /* as it was when the model opened */
    const MfsDocument *document;
    bool describes_model; /* transformers would load these very weights with this config */
    GHashTable *layers;   /* made on demand: "model/layers/3" -> a GPtrArray of its MfsEntries */
} MfsHuggingFace;

/* config.c */

/* Sets `model->hugging_face`, and adds the document, if the open model lies in such a folder. */
void mfs_hugging_face_open(MfsModel *model);
void mfs_hugging_face_free(MfsHuggingFace *folder);
/* Parses the config as `edits` leaves it. `edits` may be NULL. */
MfsJson *mfs_hugging_face_parse(const MfsModel *model, const MfsEdits *edits, GError **error);
/* Stages all of `edits`: the config if it was written, and the rest through the format. */
bool mfs_hugging_face_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                            GError **error);

/* companions.c */

/* What goes before "model.safetensors" in a converted copy of the folder, such as "adapter_". */
const char *mfs_hugging_face_name_prefix(const MfsModel *model);
/*
 * Copies the files beside the model that are not weights, if the folder is the model's own. Unless
 * `dtype` is MFS_DTYPE_OPAQUE, the copy of the config names that type.
 */
bool mfs_hugging_face_copy_companions(const MfsModel *model, MfsDtype dtype, MfsPublication *to,
                                      GError **error);
