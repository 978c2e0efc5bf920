/* Applies renames of layers to JSON. Only the names' string tokens change, and no other byte. */
#pragma once

#include "renames.h"
#include "version.h"

/*
 * Renames within a record: its `name` and `config.name`, all layers and references at any depth,
 * and its `model_config`, `compile_config` and `training_config` if it has them.
 */
void mfs_keras_splice_record(MfsJsonSplice *splice, const MfsJsonValue *record,
                             const MfsKerasRenames *renames, MfsKerasVersion version);
/* The same for a whole text that is a record. */
GBytes *mfs_keras_rename_record(GBytes *text, const MfsKerasRenames *renames,
                                MfsKerasVersion version, GError **error);
/* The same for compile settings that are stored apart from the record of their `model`. */
GBytes *mfs_keras_rename_compile(GBytes *text, const MfsKerasLayer *model,
                                 const MfsKerasRenames *renames, MfsKerasVersion version,
                                 GError **error);

/* These take `renames` back out of a text that has them. They refuse one that uses an old name. */
GBytes *mfs_keras_unrename_record(GBytes *text, const MfsKerasRenames *renames,
                                  MfsKerasVersion version, GError **error);
GBytes *mfs_keras_unrename_compile(GBytes *text, const MfsKerasLayer *model,
                                   const MfsKerasRenames *renames, MfsKerasVersion version,
                                   GError **error);
