/* Writes one file: a new header, then the data in as few copies as possible. */
#include "safetensors.h"

#include "modelfs/base/limits.h"
#include "modelfs/base/overlay.h"
#include "modelfs/model/name.h"

#include <inttypes.h>
#include <string.h>

enum { HEADER_ALIGNMENT = 8 };

/* Tensors that lie end to end in both the source and the new file. */
typedef struct {
    MfsData data;
    uint64_t begin;
} Run;

bool mfs_safetensors_check_tensor(const char *name, const MfsTensor *tensor, GError **error)
{
    if (!mfs_safetensors_dtype_code(tensor->dtype))
        return mfs_refuse(error, "safetensors cannot hold %s; give it another dtype",
                          mfs_dtype_name(tensor->dtype));
    if (tensor->shape.rank == MFS_RANK_NULL)
        return mfs_refuse(error, "safetensors cannot hold a tensor with no shape");
    if (strcmp(name, METADATA_KEY) == 0)
        return mfs_refuse(error, "safetensors reserves this key; choose another name");
    return g_utf8_validate(name, -1, NULL) ||
           mfs_refuse(error, "a safetensors key must be UTF-8; choose another name");
}

static size_t width_of(const MfsSafetensorsSlot *slot)
{
    return MAX(mfs_dtype_width(slot->tensor.dtype), 1);
}

/* An empty tensor comes before the one that starts where it does. */
static int by_old_place(const void *left, const void *right)
{
    const MfsSafetensorsSlot *a = *(MfsSafetensorsSlot *const *)left;
    const MfsSafetensorsSlot *b = *(MfsSafetensorsSlot *const *)right;
    if (a->old_offset != b->old_offset)
        return a->old_offset < b->old_offset ? -1 : 1;
    return (a->tensor.data.size > 0) - (b->tensor.data.size > 0);
}

static int widest_first(const void *a, const void *b)
{
    return (int)width_of(*(MfsSafetensorsSlot *const *)b) -
           (int)width_of(*(MfsSafetensorsSlot *const *)a);
}

/* Lays the tensors end to end, and says whether each is then aligned to its elements. */
static bool place_all(GPtrArray *order)
{
    bool aligned = true;
    uint64_t end = 0;
    for (guint i = 0; i < order->len; i++) {
        MfsSafetensorsSlot *slot = order->pdata[i];
        aligned = aligned && end % width_of(slot) == 0;
        slot->begin = end;
        end += slot->tensor.data.size;
    }
    return aligned;
}

static bool continues(const Run *run, const MfsData *data)
{
    return mfs_data_is_range(&run->data) && mfs_data_is_range(data) &&
           run->data.file == data->file && run->data.offset + run->data.size == data->offset;
}

/* The format allows no gaps, so only the order can align tensors. GLib's sort is stable. */
static GArray *lay_out(const MfsSafetensorsContents *contents)
{
    g_autoptr(GPtrArray) order = g_ptr_array_sized_new((guint)contents->count);
    for (size_t i = 0; i < contents->count; i++)
        g_ptr_array_add(order, &contents->slots[i]);
    g_ptr_array_sort(order, by_old_place);
    if (!place_all(order) && contents->may_reorder) {
        g_ptr_array_sort(order, widest_first);
        place_all(order);
    }

    GArray *runs = g_array_new(false, false, sizeof(Run));
    for (guint i = 0; i < order->len; i++) {
        const MfsSafetensorsSlot *slot = order->pdata[i];
        Run *last = runs->len ? &g_array_index(runs, Run, runs->len - 1) : NULL;
        if (last && continues(last, &slot->tensor.data))
            last->data.size += slot->tensor.data.size;
        else if (slot->tensor.data.size > 0)
            g_array_append_vals(runs, &(Run){slot->tensor.data, slot->begin}, 1);
    }
    return runs;
}

static void append_tensor(GString *out, const MfsSafetensorsSlot *slot, char separator)
{
    g_autoptr(GString) key = mfs_name_to_key(slot->name, separator);
    mfs_json_append_string(out, key->str, key->len);
    g_string_append_printf(
        out, ":{\"dtype\":\"%s\",\"shape\":", mfs_safetensors_dtype_code(slot->tensor.dtype));
    mfs_shape_append(out, slot->tensor.shape);
    g_string_append_printf(out, ",\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]%s}", slot->begin,
                           slot->begin + slot->tensor.data.size,
                           slot->extra_fields ? slot->extra_fields : "");
}

static GString *render_header(const MfsSafetensorsContents *contents)
{
    GString *out = g_string_new("{");
    if (contents->metadata) {
        size_t size;
        const char *text = g_bytes_get_data(contents->metadata, &size);
        g_string_append(out, "\"" METADATA_KEY "\":");
        g_string_append_len(out, text, (gssize)size);
    }
    for (size_t i = 0; i < contents->count; i++) {
        if (out->len > 1)
            g_string_append_c(out, ',');
        append_tensor(out, &contents->slots[i], contents->separator);
    }
    return g_string_append_c(out, '}');
}

/*
 * Spaces after the header align the data. If more of them leave the longest run where it was
 * within a disk block, then a disk with reflinks can share its blocks instead of copying them. For
 * a patch, the run must not move towards the start either.
 */
static size_t padded_length(size_t length, const GArray *runs, bool is_for_patch)
{
    Run longest = {0};
    for (guint i = 0; i < runs->len; i++) {
        if (g_array_index(runs, Run, i).data.size > longest.data.size)
            longest = g_array_index(runs, Run, i);
    }
    uint64_t in_place = longest.data.offset - longest.begin - LENGTH_BYTES;
    size_t to_share = length + (in_place - length) % MFS_DISK_BLOCK;
    if (is_for_patch && longest.data.size > 0 && MAX(to_share, in_place) <= MFS_MAX_JSON_BYTES)
        return MAX(to_share, in_place);
    if (longest.data.size >= MFS_WORTH_SHARING && to_share % HEADER_ALIGNMENT == 0 &&
        to_share <= MFS_MAX_JSON_BYTES)
        return to_share;
    return (length + HEADER_ALIGNMENT - 1) / HEADER_ALIGNMENT * HEADER_ALIGNMENT;
}

bool mfs_safetensors_write(const MfsSafetensorsContents *contents, MfsFile *out, GError **error)
{
    g_autoptr(GArray) runs = lay_out(contents);
    g_autoptr(GString) header = render_header(contents);
    size_t length = padded_length(header->len, runs, mfs_file_is_overlay(out));
    if (length > MFS_MAX_JSON_BYTES)
        return mfs_refuse(error,
                          "%s: the header would pass the format's limit of %d bytes; use shorter "
                          "names or less metadata",
                          mfs_file_name(out), MFS_MAX_JSON_BYTES);
    while (header->len < length)
        g_string_append_c(header, ' ');

    uint64_t prefix = GUINT64_TO_LE(length);
    if (!mfs_file_write(out, 0, &prefix, LENGTH_BYTES, error) ||
        !mfs_file_write(out, LENGTH_BYTES, header->str, length, error))
        return false;
    for (guint i = 0; i < runs->len; i++) {
        const Run *run = &g_array_index(runs, Run, i);
        if (!mfs_data_copy(&run->data, out, LENGTH_BYTES + length + run->begin, error))
            return false;
    }
    return true;
}
