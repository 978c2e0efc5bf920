/*
 * One Keras model can give a weight several paths: each format names weights in its own way, and
 * Keras numbers unnamed layers by how many it has made so far.
 */
#pragma once

#include "modelfs/formats/format.h"
#include "modelfs/values/diff.h"

/* If both are Keras models, pairs the removed and added tensors that are the same weight. */
bool mfs_diff_pair_keras(GArray *deltas, const MfsModel *a, const MfsModel *b, GError **error);
/* Tells the user of such pairs, since their lines give only one path. For before the comparison. */
void mfs_diff_note_keras_pairs(const GArray *deltas);
