/*
 * The config.json or adapter_config.json beside a model, whatever the model's format. It is the
 * document "config.json" of the catalogue, but the format knows nothing of it. It is no member of
 * the model's folder either, so the user may edit that file while the model is open.
 */
#pragma once

#include "modelfs/formats/format.h"

/* Whether `document` is that config. It takes any JSON object, and no rename changes it. */
bool mfs_hugging_face_is_config(const MfsModel *model, const MfsDocument *document);
/* In place of the format's accept_document(). */
GBytes *mfs_hugging_face_accept_config(GBytes *text, GError **error);

/*
 * The ways in which the config, with `edits` applied, certainly contradicts the tensors, as lines
 * for the user. It may compare two tensors. Empty for a model without such a config.
 */
GPtrArray *mfs_hugging_face_find_contradictions(const MfsModel *model, const MfsEdits *edits);
/*
 * Adds to `warnings` the contradictions that an operation has caused: one on `entries` or, if that
 * is NULL, the writing of the config. One thread at a time.
 */
void mfs_hugging_face_warn(const MfsModel *model, const MfsEdits *edits, const GPtrArray *entries,
                           GPtrArray *warnings);
