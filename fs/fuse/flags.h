/* The mount options that are flags of the kernel's mount, and so can change while it lasts. */
#pragma once

#include "modelfs/base/error.h"

bool mfs_flags_has(const char *option);
/*
 * Gives the mount exactly the flags that `options` asks for, which takes root. `extra` is added to
 * the flags of mount(2).
 */
bool mfs_flags_apply(const char *mount_point, const GPtrArray *options, unsigned long extra,
                     GError **error);
