/*
 * Some questions cannot fail: whether a file is there, whether it begins as a format does. When
 * the disk fails one, "no" is a wrong answer, and an edit built on it would leave out a file. So a
 * folder and its files share a record of such failures, which is checked before anything is
 * decided.
 */
#pragma once

#include "modelfs/base/error.h"

typedef struct MfsDoubt MfsDoubt;

MfsDoubt *mfs_doubt_new(void);
MfsDoubt *mfs_doubt_ref(MfsDoubt *doubt);
void mfs_doubt_unref(MfsDoubt *doubt);

/* Records errno, and leaves it set, unless it is an answer. `doubt` may be NULL. Thread-safe. */
void mfs_doubt_note(MfsDoubt *doubt, const char *name);
/* Takes the first failure off the record, if there is one, and puts it in place of any `error`. */
bool mfs_doubt_check(MfsDoubt *doubt, GError **error);
