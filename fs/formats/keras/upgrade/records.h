/* Reviews one record or function: whether Keras 3 finds its class, and takes its settings. */
#pragma once

#include "review.h"
#include "rules.h"

/* Whether the record's class is one that both versions of Keras have. */
bool mfs_keras3_is_builtin(MfsKeras3Kind kind, const MfsJsonValue *record);
/* Reviews the layer under review, but not the layers that a model or a wrapper holds. */
void mfs_keras3_review_layer(const MfsKeras3Review *review);
/* Reviews a record of another kind, or a function's name. Any other value is passed over. */
void mfs_keras3_review_object(const MfsKeras3Review *review, MfsKeras3Kind kind,
                              const MfsJsonValue *value);
/* Only gives a function the name that Keras 3 knows it by. False if it has no other name. */
bool mfs_keras3_review_function_name(const MfsKeras3Review *review, const MfsJsonValue *name);
