/* Expressions of the form `s/REGEX/NEW/FLAGS`, much as `sed -E` reads them. */
#pragma once

#include "modelfs/tree/session.h"

/* `expressions` ends in NULL. Gives an array for the functions below. */
GPtrArray *mfs_substitutions_parse(char *const *expressions, GError **error);
/* Applies each expression in turn. This is an MfsRewriter; the caller frees the result. */
char *mfs_substitutions_apply(void *substitutions, const char *path);
/* Warns of each expression that has matched nothing. A `session`'s keys may give a hint why. */
void mfs_substitutions_warn_of_unused(const GPtrArray *substitutions, const MfsSession *session);
