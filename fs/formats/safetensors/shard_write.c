/* Writes one file: a new header, then the data in as few copies as will do. */
#include "safetensors.h"

#include "modelfs/base/limits.h"

#include <inttypes.h>

enum { HEADER_ALIGNMENT = 8 };

/* Tensors that lie end to end in both the source and the new file. */
typedef struct {
    MfsData data;
    uint64_t begin;
} Run;

static uint64_t old_offset(const MfsTensorSlot *tensor)
{
    return tensor->entry->added ? UINT64_MAX : tensor->entry->tensor.data.offset;
}

static size_t width_of(const MfsTensorSlot *tensor)
{
    return MAX(mfs_dtype_width(tensor->entry->tensor.dtype), 1);
}

/* An empty tensor comes before the one that starts where it does. */
static int by_old_place(const void *left, const void *right)
{
    const MfsTensorSlot *a = *(MfsTensorSlot *const *)left;
    const MfsTensorSlot *b = *(MfsTensorSlot *const *)right;
    if (old_offset(a) != old_offset(b))
        return old_offset(a) < old_offset(b) ? -1 : 1;
    return (a->values->size > 0) - (b->values->size > 0);
}

static int widest_first(const void *a, const void *b)
{
    return (int)width_of(*(MfsTensorSlot *const *)b) - (int)width_of(*(MfsTensorSlot *const *)a);
}

/* Lays the tensors end to end, and says whether each is then aligned to its elements. */
static bool place_all(GPtrArray *order)
{
    bool aligned = true;
    uint64_t end = 0;
    for (guint i = 0; i < order->len; i++) {
        MfsTensorSlot *tensor = order->pdata[i];
        aligned = aligned && end % width_of(tensor) == 0;
        tensor->begin = end;
        end += tensor->values->size;
    }
    return aligned;
}

static bool continues(const Run *run, const MfsData *data)
{
    return mfs_data_is_range(&run->data) && mfs_data_is_range(data) &&
           run->data.file == data->file && run->data.offset + run->data.size == data->offset;
}

/* The format allows no gaps, so only the order can align tensors. GLib's sort is stable. */
static GArray *lay_out(MfsShardPlan *plan)
{
    g_autoptr(GPtrArray) order = g_ptr_array_sized_new(plan->tensors->len);
    for (guint i = 0; i < plan->tensors->len; i++)
        g_ptr_array_add(order, &g_array_index(plan->tensors, MfsTensorSlot, i));
    g_ptr_array_sort(order, by_old_place);
    if (!place_all(order) && plan->gains_or_loses) {
        g_ptr_array_sort(order, widest_first);
        place_all(order);
    }

    GArray *runs = g_array_new(false, false, sizeof(Run));
    for (guint i = 0; i < order->len; i++) {
        const MfsTensorSlot *tensor = order->pdata[i];
        Run *last = runs->len ? &g_array_index(runs, Run, runs->len - 1) : NULL;
        if (last && continues(last, tensor->values))
            last->data.size += tensor->values->size;
        else if (tensor->values->size > 0)
            g_array_append_vals(runs, &(Run){*tensor->values, tensor->begin}, 1);
    }
    return runs;
}

static void append_tensor(GString *out, const MfsModel *model, const MfsTensorSlot *tensor)
{
    const MfsEntry *entry = tensor->entry;
    const MfsShardRecord *record = entry->origin;
    mfs_safetensors_append_key(out, model, tensor->name);
    g_string_append_printf(
        out, ":{\"dtype\":\"%s\",\"shape\":", mfs_safetensors_dtype_code(entry->tensor.dtype));
    mfs_shape_append(out, entry->tensor.shape);
    g_string_append_printf(out, ",\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]%s}", tensor->begin,
                           tensor->begin + tensor->values->size,
                           record ? record->extra_fields : "");
}

static GString *render_header(const MfsModel *model, const MfsShardPlan *plan)
{
    GString *out = g_string_new("{");
    if (plan->metadata) {
        size_t size;
        const char *text = g_bytes_get_data(plan->metadata, &size);
        g_string_append(out, "\"" METADATA_KEY "\":");
        g_string_append_len(out, text, (gssize)size);
    }
    for (guint i = 0; i < plan->tensors->len; i++) {
        if (out->len > 1)
            g_string_append_c(out, ',');
        append_tensor(out, model, &g_array_index(plan->tensors, MfsTensorSlot, i));
    }
    return g_string_append_c(out, '}');
}

/*
 * Spaces after the header align the data. If more of them leave the longest run where it was
 * within a disk block, then a disk with reflinks can share its blocks instead of copying them.
 */
static size_t padded_length(size_t length, const GArray *runs)
{
    Run longest = {0};
    for (guint i = 0; i < runs->len; i++) {
        if (g_array_index(runs, Run, i).data.size > longest.data.size)
            longest = g_array_index(runs, Run, i);
    }
    size_t to_share =
        length + (longest.data.offset - longest.begin - LENGTH_BYTES - length) % MFS_DISK_BLOCK;
    if (longest.data.size >= MFS_WORTH_SHARING && to_share % HEADER_ALIGNMENT == 0 &&
        to_share <= MFS_MAX_JSON_BYTES)
        return to_share;
    return (length + HEADER_ALIGNMENT - 1) / HEADER_ALIGNMENT * HEADER_ALIGNMENT;
}

bool mfs_safetensors_write_shard(const MfsModel *model, MfsShardPlan *plan, MfsFile *out,
                                 GError **error)
{
    g_autoptr(GArray) runs = lay_out(plan);
    g_autoptr(GString) header = render_header(model, plan);
    size_t length = padded_length(header->len, runs);
    if (length > MFS_MAX_JSON_BYTES)
        return mfs_refuse(error,
                          "%s: the header would pass the format's limit of %d bytes; use shorter "
                          "names or less metadata",
                          plan->shard->name, MFS_MAX_JSON_BYTES);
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
