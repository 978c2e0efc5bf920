/* The options that cp and convert share: --dtype, --rename and --transpose. */
#pragma once

#include "command.h"
#include "modelfs/tree/transfer.h"

extern const MfsFlag mfs_shaping_flags[];

/* Reads the options that were given. Clear `shaping` even after a failure. */
bool mfs_shaping_parse(MfsShaping *shaping, GError **error);
void mfs_shaping_clear(MfsShaping *shaping);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsShaping, mfs_shaping_clear)

/* mfs_transfer_new(), which also warns of each option that matched nothing. NULL once reported. */
MfsTransfer *mfs_shaping_select(const MfsShaping *shaping, MfsSession *source, const char *typed,
                                const char *new_top);
/* Prints each tensor's new path, dtype and shape. */
void mfs_shaping_print(const MfsTransfer *transfer);
