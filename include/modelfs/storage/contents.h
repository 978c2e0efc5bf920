/*
 * The models of a folder that holds many. They are recognised by the start of their files, and
 * none is opened. Hidden names, symlinks to folders and mounts of modelfs are left out.
 */
#pragma once

#include "modelfs/base/error.h"

typedef struct {
    char *name;
    char *path;    /* a subfolder, or the file that mfs_model_load() takes */
    bool is_model; /* also one that cannot be opened, such as a damaged one */
} MfsFolderItem;

/* Whether `path` is a folder that mfs_model_load() refuses for holding several models. */
bool mfs_contents_are_several(const char *path);

/* The models and subfolders in the folder `path`, as MfsFolderItems in numeric order. */
GPtrArray *mfs_contents_list(const char *path, GError **error);
