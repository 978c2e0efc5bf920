/* Formats whose keys are split at dots, or with layout=stored at slashes. */
#pragma once

#include "modelfs/formats/format.h"

char mfs_dotted_keys_separator(const MfsModel *model);
/* Refuses a new name that is not UTF-8, or whose key would be split differently. */
bool mfs_dotted_keys_check_name(const MfsModel *model, const char *name, GError **error);
