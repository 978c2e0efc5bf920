/* The part of `modelfs check` that reads the tensors. */
#pragma once

#include "models.h"

typedef void (*MfsProblemPrinter)(const char *kind, const char *place, const char *problem);

/*
 * Finds wrong checksums, unreadable tensors, NaN and infinities, and adds their number to
 * `problems`. The model's path is the place of damage that lies in no tensor.
 */
bool mfs_check_values(MfsSession *session, const MfsFoundModel *model, MfsProblemPrinter print,
                      size_t *problems, GError **error);
