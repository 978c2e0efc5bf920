/*
 * Writes one file, in the version and byte order that it had: a new header, the tensors end to end
 * as ggml requires, and whatever followed them.
 */
#include "gguf.h"

#include "modelfs/base/overlay.h"
#include "modelfs/formats/dotted_keys.h"
#include "modelfs/model/name.h"

#include <string.h>

/* Bytes that lie together in both their source and the new file. */
typedef struct {
    MfsData data;
    uint64_t begin;                /* from the start of the new data */
    const MfsGgufTensorType *swap; /* if the bytes are to become big-endian */
} Run;

static void write_pairs(MfsGgufWriter writer, const MfsGgufPlan *plan)
{
    for (guint i = 0; i < plan->pairs->len; i++) {
        const MfsGgufPair *pair = &g_array_index(plan->pairs, MfsGgufPair, i);
        bool may_change = mfs_edits_repairs(plan->edits) ||
                          plan->tensor_total != plan->model->catalogue->tensor_count;
        if (!may_change || !mfs_gguf_write_split_key(writer, plan->part, pair, plan->tensor_total))
            mfs_gguf_write_span(writer, pair->whole);
    }
}

static void write_description(MfsGgufWriter writer, const MfsTensor *tensor)
{
    mfs_gguf_write_uint(writer, tensor->shape.rank, 4);
    for (int i = tensor->shape.rank - 1; i >= 0; i--)
        mfs_gguf_write_length(writer, tensor->shape.dims[i]);
    mfs_gguf_write_uint(writer, mfs_gguf_type_of_dtype(tensor->dtype)->code, 4);
}

static void write_records(MfsGgufWriter writer, const MfsGgufPlan *plan)
{
    uint64_t offset = 0;
    for (guint i = 0; i < plan->entries->len; i++) {
        const MfsEntry *entry = plan->entries->pdata[i];
        g_autoptr(GString) key = mfs_name_to_key(mfs_edits_name(plan->edits, entry),
                                                 mfs_dotted_keys_separator(plan->model));
        mfs_gguf_write_string(writer, (MfsGgufSpan){key->str, key->len});
        if (entry->added)
            write_description(writer, &entry->tensor);
        else
            mfs_gguf_write_span(writer, ((const MfsGgufRecord *)entry->origin)->description);
        mfs_gguf_write_uint(writer, offset, 8);
        offset += mfs_gguf_pad(plan->part, entry->tensor.data.size);
    }
}

/* `filler_size` is that of the whole pair, or 0 for none. */
static GString *render(const MfsGgufPlan *plan, size_t filler_size)
{
    MfsGgufWriter writer = {g_string_new(MFS_GGUF_MAGIC), plan->part->encoding};
    mfs_gguf_write_uint(writer, plan->part->version, 4);
    mfs_gguf_write_length(writer, plan->entries->len);
    mfs_gguf_write_length(writer, plan->pairs->len + (filler_size > 0));
    write_pairs(writer, plan);
    if (filler_size > 0) {
        size_t end = writer.out->len + filler_size;
        mfs_gguf_write_key(writer, MFS_GGUF_FILLER, MFS_GGUF_STRING);
        mfs_gguf_write_length(writer, end - writer.out->len - writer.encoding.length_width);
        while (writer.out->len < end)
            g_string_append_c(writer.out, ' ');
    }
    write_records(writer, plan);
    return writer.out;
}

GString *mfs_gguf_render_header(const MfsGgufPlan *plan, uint64_t data_offset)
{
    const MfsGgufPart *part = plan->part;
    g_autoptr(GString) bare = render(plan, 0);
    uint64_t unfilled = mfs_gguf_pad(part, bare->len);
    size_t least_filler = 2 * part->encoding.length_width + strlen(MFS_GGUF_FILLER) + 4;
    while (data_offset != unfilled && data_offset < bare->len + least_filler)
        data_offset += MAX(MFS_DISK_BLOCK, part->alignment);
    if (data_offset == unfilled || data_offset == MFS_GGUF_NO_FILLER)
        return g_steal_pointer(&bare);
    return render(plan, data_offset - bare->len);
}

/* A tensor that keeps its values brings its padding along, so that it joins its neighbours. */
static Run run_of(const MfsGgufPlan *plan, const MfsEntry *entry, uint64_t begin)
{
    const MfsGgufPart *part = plan->part;
    if (entry->added || mfs_edits_get(plan->edits, entry).values) {
        bool swaps = part->encoding.is_big_endian;
        return (Run){*mfs_edits_values(plan->edits, entry), begin,
                     swaps ? mfs_gguf_type_of_dtype(entry->tensor.dtype) : NULL};
    }
    MfsData data = ((const MfsGgufRecord *)entry->origin)->stored;
    data.size = MIN(mfs_gguf_pad(part, data.size), mfs_file_size(part->file) - data.offset);
    return (Run){data, begin};
}

static bool is_from_old_file(const MfsGgufPlan *plan, const Run *run)
{
    return !run->swap && mfs_data_is_range(&run->data) && run->data.file == plan->part->file;
}

static void add_run(const MfsGgufPlan *plan, GArray *runs, Run run)
{
    Run *last = runs->len > 0 ? &g_array_index(runs, Run, runs->len - 1) : NULL;
    if (last && is_from_old_file(plan, last) && is_from_old_file(plan, &run) &&
        last->data.offset + last->data.size == run.data.offset &&
        last->begin + last->data.size == run.begin)
        last->data.size += run.data.size;
    else if (run.data.size > 0)
        g_array_append_val(runs, run);
}

static GArray *lay_out(const MfsGgufPlan *plan, uint64_t *size)
{
    const MfsGgufPart *part = plan->part;
    GArray *runs = g_array_new(false, false, sizeof(Run));
    *size = 0;
    for (guint i = 0; i < plan->entries->len; i++) {
        const MfsEntry *entry = plan->entries->pdata[i];
        add_run(plan, runs, run_of(plan, entry, *size));
        *size += mfs_gguf_pad(part, entry->tensor.data.size);
    }
    uint64_t old_size = mfs_file_size(part->file);
    if (old_size > part->data_end) {
        MfsData trailer = mfs_data_of_range(part->file, part->data_end, old_size - part->data_end);
        add_run(plan, runs, (Run){trailer, *size});
        *size += trailer.size;
    }
    return runs;
}

/* A disk with reflinks shares the longest run's blocks if the run keeps its place within a block.
 */
static uint64_t choose_data_offset(const MfsGgufPlan *plan, const GArray *runs, MfsFile *out)
{
    if (mfs_file_is_overlay(out) && runs->len > 0)
        return plan->part->data_offset;
    Run longest = {0};
    for (guint i = 0; i < runs->len; i++) {
        const Run *run = &g_array_index(runs, Run, i);
        if (is_from_old_file(plan, run) && run->data.size > longest.data.size)
            longest = *run;
    }
    uint64_t offset = (longest.data.offset - longest.begin) % MFS_DISK_BLOCK;
    bool is_worth_a_filler = longest.data.size >= MFS_WORTH_SHARING &&
                             offset % plan->part->alignment == 0 &&
                             mfs_file_can_share_blocks(out, plan->part->file);
    return is_worth_a_filler ? offset : MFS_GGUF_NO_FILLER;
}

bool mfs_gguf_write_part(const MfsGgufPlan *plan, MfsFile *out, GError **error)
{
    uint64_t size;
    g_autoptr(GArray) runs = lay_out(plan, &size);
    g_autoptr(GString) header = mfs_gguf_render_header(plan, choose_data_offset(plan, runs, out));
    uint64_t data_offset = mfs_gguf_pad(plan->part, header->len);
    if (!mfs_file_write(out, 0, header->str, header->len, error))
        return false;
    for (guint i = 0; i < runs->len; i++) {
        const Run *run = &g_array_index(runs, Run, i);
        MfsGgufSwap swap = {run->data, run->swap};
        MfsData data = run->swap ? mfs_gguf_swapped(&swap) : run->data;
        if (!mfs_data_copy(&data, out, data_offset + run->begin, error))
            return false;
    }
    return mfs_file_truncate(out, data_offset + size, error);
}
