/* What one file is: part of a model, or something that people mistake for one. */
#pragma once

#include "modelfs/formats/table.h"

typedef struct {
    const MfsFormat *format; /* NULL if no format claims the file */
    MfsClaim claim;
    const char *foreign; /* then what the file is and what to do about it, if we can tell */
} MfsRecognition;

/* Stands for the format of a model that an interrupted patch has made unrecognisable. */
extern const MfsFormat mfs_format_half_patched;

/*
 * Asks every format about `file`, and gives the claim with the best evidence. Fails if the file is
 * of a format but leads to no model. The caller frees `claim.anchor`.
 */
bool mfs_recognise(MfsFolder *folder, MfsFile *file, MfsRecognition *found, GError **error);
