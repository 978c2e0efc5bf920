/* The parts of the upgrade that keras3.c calls. Each is about `review->layer`, if it takes one. */
#pragma once

#include "review.h"

/* calls.c: how the layers of a functional model are wired. */
bool mfs_keras3_review_calls(const MfsKeras3Review *review, GError **error);

/* compile.c: the optimizer, losses and metrics in `settings`, which may be NULL. */
void mfs_keras3_review_compile(const MfsKeras3Review *review, const MfsJsonValue *settings);

/* sequential.c */
void mfs_keras3_review_sequential(const MfsKeras3Review *review);

/* weights.c: whether Keras 3 would give each stored weight to the layer that it belongs to. */
void mfs_keras3_review_weights(const MfsKeras3Review *review);

/*
 * names.c: slashes in names. A layer with a folder is renamed through the upgrade's edits, so that
 * its weights follow. The others are renamed in the config `text`, of which it gives the new form.
 */
GBytes *mfs_keras3_review_names(const MfsKeras3Review *review, GBytes *text, GError **error);
