#include "file_struct.h"

#include "modelfs/base/scope.h"

/* A second hold by one thread would wait behind a patch that waits for the first. */
static _Thread_local const MfsStoredFile *held_here;

MfsFileLayers mfs_file_hold_layers(MfsFile *file)
{
    bool is_held = held_here == file->stored;
    if (!is_held)
        pthread_rwlock_rdlock(&file->stored->content_lock);
    if (!held_here)
        held_here = file->stored;
    return (MfsFileLayers){file->own ? file->own : file, file->borrowed, is_held ? NULL : file};
}

void mfs_file_release_layers(MfsFileLayers *layers)
{
    if (!layers->held)
        return;
    if (held_here == layers->held->stored)
        held_here = NULL;
    pthread_rwlock_unlock(&layers->held->stored->content_lock);
    layers->held = NULL;
}

bool mfs_file_is_overlay(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->stored->lock);
    return file->own != NULL;
}

MfsFile *mfs_overlay_new(MfsFile *base, MfsFile *own)
{
    if (!own)
        return NULL;
    MfsFile *overlay = mfs_file_new_user(g_atomic_rc_box_acquire(base->stored));
    MFS_LOCK_SCOPE(&base->stored->lock);
    overlay->own = own;
    overlay->borrowed = mfs_range_map_new();
    return overlay;
}

void mfs_overlay_drop(MfsFile *file)
{
    MFS_LOCK_SCOPE(&file->stored->lock);
    g_clear_pointer(&file->own, mfs_file_unref);
    g_clear_pointer(&file->borrowed, g_array_unref);
}

void mfs_overlay_note_written(MfsFile *overlay, uint64_t begin, uint64_t end)
{
    mfs_range_map_remove(overlay->borrowed, begin, end);
}

bool mfs_overlay_read(MfsFile *overlay, uint64_t offset, void *buffer, size_t size, GError **error)
{
    MfsMapPiece piece;
    for (size_t done = 0; done < size; done += piece.size) {
        piece = mfs_range_map_piece(overlay->borrowed, offset + done, offset + size);
        char *rest = (char *)buffer + done;
        if (piece.is_mapped
                ? !mfs_file_read_stored(overlay, piece.base_offset, rest, piece.size, error)
                : !mfs_file_read(overlay->own, offset + done, rest, piece.size, error))
            return false;
    }
    return true;
}
