/* `s/REGEX/NEW/FLAGS`, much as `sed -E` reads it. */
#pragma once

#include "modelfs/base/error.h"

typedef struct MfsSubstitution MfsSubstitution;

MfsSubstitution *mfs_substitution_parse(const char *expression, GError **error);
void mfs_substitution_free(MfsSubstitution *substitution);
/* The caller frees the result. */
char *mfs_substitution_apply(const MfsSubstitution *substitution, const char *text);
