/*
 * Some questions cannot fail: whether a file is there, whether it begins as a format does. When
 * the disk fails one, "no" is a wrong answer, and an edit built on it would leave out a file. So a
 * folder and its files share a record of such failures, which is checked before anything is
 * decided. Any thread may use it.
 */
#pragma once

#include "modelfs/base/error.h"

typedef struct MfsIoErrorLatch MfsIoErrorLatch;

MfsIoErrorLatch *mfs_io_error_latch_new(void);
MfsIoErrorLatch *mfs_io_error_latch_ref(MfsIoErrorLatch *io_errors);
void mfs_io_error_latch_unref(MfsIoErrorLatch *io_errors);

/* Records errno, and leaves it set, unless mfs_errno_is_answer(). `io_errors` may be NULL. */
void mfs_io_error_latch_note(MfsIoErrorLatch *io_errors, const char *name);
/* Takes the first failure off the record, if there is one, and puts it in place of any `error`. */
bool mfs_io_error_latch_check(MfsIoErrorLatch *io_errors, GError **error);
