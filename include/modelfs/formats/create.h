/* What a format implements so that `modelfs convert` can write a new file of tensors alone. */
#pragma once

#include "modelfs/formats/format.h"

typedef struct {
    const char *key; /* UTF-8, not empty, and unlike the others' */
    /* Its size is known. Its data may be a decoder, so use mfs_data_copy() or mfs_data_stream(). */
    MfsTensor tensor;
} MfsNewTensor;

typedef struct {
    const MfsNewTensor *tensors;
    size_t count;
    const MfsModel *source;   /* of any format; only for what its metadata says of the tensors */
    bool is_for_hugging_face; /* the file lies in such a folder, or is named as if it did */
    MfsFile *out;             /* empty; it can also be read */
} MfsNewFile;

struct MfsCreator {
    const char *name;     /* for --to */
    const char *suffixes; /* of a new file that choose this format, parted by spaces */
    char separator;       /* joins the components of a path into a key */
    bool has_groups;      /* so no key can continue another, as a/b continues a */
    /* The file of a new Hugging Face folder, if this format is the one to write such folders. */
    const char *folder_file;
    /*
     * Refuses a tensor whose dtype or key the format cannot hold. Every tensor is asked before
     * anything is written, and the caller puts the tensor's path in front of the message.
     */
    bool (*check)(const MfsNewTensor *tensor, GError **error);
    /*
     * Writes the file, in bounded memory. The file is then opened with MFS_LAYOUT_STORED, and must
     * show exactly these tensors, each with the same `key` (but for a leading '/').
     */
    bool (*write)(const MfsNewFile *file, GError **error);
};
