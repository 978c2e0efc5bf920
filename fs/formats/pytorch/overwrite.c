/* New values go into the storage through the tensor's strides, so the pickle does not change. */
#include "pytorch.h"

#include "modelfs/containers/zip/checksum.h"

#define REMEDY "; save the values under a free name, and then use rm and mv"

/* The bytes from a view's first element to the end of its last. */
static uint64_t extent_of(const MfsStrides *layout)
{
    if (mfs_shape_count(layout->shape) == 0)
        return 0;
    uint64_t last = 0;
    for (int i = 0; i < layout->shape.rank; i++)
        last += (layout->shape.dims[i] - 1) * layout->strides[i];
    return (last + 1) * layout->width;
}

/* No element repeats if each axis steps over all that the axes of smaller stride span. */
static bool may_repeat_elements(const MfsStrides *layout)
{
    const uint64_t *dims = layout->shape.dims;
    for (int i = 0; extent_of(layout) > 0 && i < layout->shape.rank; i++) {
        uint64_t span = 0;
        for (int k = 0; k < layout->shape.rank; k++)
            if (k != i && layout->strides[k] <= layout->strides[i])
                span += (dims[k] - 1) * layout->strides[k];
        if (dims[i] > 1 && layout->strides[i] <= span)
            return true;
    }
    return false;
}

static bool may_overlap(const MfsStrides *a, const MfsStrides *b)
{
    return MAX(a->offset, b->offset) < MIN(a->offset + extent_of(a), b->offset + extent_of(b));
}

/* One of the view's tensors that the edits keep, or NULL. */
static const MfsEntry *survivor_of(const MfsTorchView *view, const MfsEdits *edits)
{
    for (const MfsTorchNode *node = view->tensors; node; node = node->next_tied)
        if (!mfs_edits_get(edits, node->entry).removed)
            return node->entry;
    return NULL;
}

bool mfs_torch_check_overwrite(const MfsEdits *edits, const MfsEntry *entry, GError **error)
{
    const MfsTorchView *view = ((const MfsTorchNode *)entry->origin)->view;
    const char *name = mfs_edits_name(edits, entry);
    if (!view)
        return mfs_refuse(error, "%s: it is a NumPy array within the pickle" REMEDY, name);
    if (may_repeat_elements(&view->layout))
        return mfs_refuse(error, "%s: several of its elements are stored in one place" REMEDY,
                          name);
    for (const MfsTorchView *other = view->storage->views; other; other = other->next) {
        bool is_near = other != view && may_overlap(&view->layout, &other->layout);
        const MfsEntry *victim = is_near ? survivor_of(other, edits) : NULL;
        if (victim)
            return mfs_refuse(error,
                              "%s: it shares stored values with %s, which would change too" REMEDY,
                              name, mfs_edits_name(edits, victim));
    }
    return true;
}

static const MfsData *new_values(const MfsTorchView *view, const MfsEdits *edits)
{
    const MfsEntry *entry = survivor_of(view, edits);
    return entry ? mfs_edits_get(edits, entry).values : NULL;
}

static bool is_all_overwritten(const MfsTorchStorage *storage, const MfsEdits *edits)
{
    for (const MfsTorchView *view = storage->views; view; view = view->next)
        if (new_values(view, edits) && new_values(view, edits)->size == storage->data.size)
            return true;
    return false;
}

bool mfs_torch_write_storage(const MfsTorchStorage *storage, const MfsEdits *edits, MfsFile *to,
                             uint64_t offset, GError **error)
{
    if (!is_all_overwritten(storage, edits) &&
        ((storage->member && !mfs_zip_check_undamaged(storage->member, error)) ||
         !mfs_data_copy(&storage->data, to, offset, error)))
        return false;
    if (!mfs_file_truncate(to, offset + storage->data.size, error))
        return false;
    g_autoptr(MfsArena) arena = mfs_arena_new();
    for (const MfsTorchView *view = storage->views; view; view = view->next) {
        const MfsData *values = new_values(view, edits);
        if (!values)
            continue;
        MfsData flipped = mfs_torch_flip_signs(*values, view->dtype, view->flips, arena);
        if (!mfs_strided_store(view->strided, &flipped, to, offset, error))
            return false;
    }
    return true;
}
