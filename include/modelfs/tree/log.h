/* The text of a /.modelfs/log. Thread-safe. Once the text is long, its older half is dropped. */
#pragma once

#include "modelfs/base/error.h"

typedef struct MfsLog MfsLog;

/* With a `parent`, which must outlive this log, each line also goes there as "`label`: LINE". */
MfsLog *mfs_log_new(MfsLog *parent, const char *label);
MfsLog *mfs_log_ref(MfsLog *log);
void mfs_log_unref(MfsLog *log);

/* `line` may hold raw names. */
void mfs_log_add(MfsLog *log, const char *line);
/* Adds a line for `error`, and gives that line, unescaped. The caller frees it. */
char *mfs_log_add_failure(MfsLog *log, const GError *error);

size_t mfs_log_size(MfsLog *log);
/* Appends up to `size` bytes of the text, from `offset` on, to `out`. */
void mfs_log_read(MfsLog *log, size_t offset, size_t size, GString *out);
