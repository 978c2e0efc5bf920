/*
 * An overlay is an MfsFile that stores only some of its bytes, in a sparse file of its own. The
 * others it reads from its base, a file on disk. The functions of file.h treat it as any file.
 *
 * Under `inplace`, a staged file is an overlay on the file that it revises: copying from that file
 * moves no bytes. And once the file is patched, whoever had it open holds an overlay, which keeps
 * the old content. This header is for the few who need to see the layers.
 */
#pragma once

#include "modelfs/base/file.h"
#include "modelfs/base/range_map.h"

bool mfs_file_is_overlay(MfsFile *file);

typedef struct {
    MfsFile *own;                /* the file itself, unless it is an overlay */
    const MfsRangeMap *borrowed; /* the ranges that lie in the base; NULL unless an overlay */
    MfsFile *held;
} MfsFileLayers;

/*
 * No patch changes the file or its layers until they are released. Meanwhile mfs_file_borrow_fd()
 * of an overlay gives its base. Hold the layers briefly, and release them in the same thread.
 */
MfsFileLayers mfs_file_hold_layers(MfsFile *file);
void mfs_file_release_layers(MfsFileLayers *layers);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsFileLayers, mfs_file_release_layers)

/* Tells an overlay that the bytes from `begin` up to `end` were written straight to `own`. */
void mfs_overlay_note_written(MfsFile *overlay, uint64_t begin, uint64_t end);
