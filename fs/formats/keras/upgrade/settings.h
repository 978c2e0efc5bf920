/* Applies the table of setting rules. */
#pragma once

#include "review.h"
#include "rules.h"

/* Whether the rules drop the setting `name` of a built-in class, whatever its value. */
bool mfs_keras3_drops_setting(MfsKeras3Kind kind, const char *class_name, const char *name);
/* Reviews the `config` of a record of a built-in class. */
void mfs_keras3_review_settings(const MfsKeras3Review *review, MfsKeras3Kind kind,
                                const char *class_name, const MfsJsonValue *config);
