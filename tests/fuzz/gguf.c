/* Uses a GGUF model as a whole, once its metadata has gone through JSON and back. */
#include "fuzz.h"

#include "formats/gguf/gguf.h"
#include "modelfs/storage/model.h"

static void expect_round_trip(const MfsGgufPart *part)
{
    g_autoptr(GBytes) text = mfs_gguf_pairs_to_json(part->pairs, NULL);
    g_autoptr(MfsJson) json = mfs_json_parse(text, NULL);
    if (!json) /* with the object around them, arrays can pass the limit on nesting */
        return;
    g_autoptr(GString) stored = g_string_new(NULL);
    for (guint i = 0; i < part->pairs->len; i++)
        mfs_gguf_write_span((MfsGgufWriter){stored},
                            g_array_index(part->pairs, MfsGgufPair, i).whole);
    g_autoptr(GString) written = g_string_new(NULL);
    GError *error = NULL;
    mfs_gguf_pairs_from_json((MfsGgufWriter){written, part->encoding}, mfs_json_root(json),
                             part->pairs, part->pairs, &error);
    g_assert_no_error(error);
    g_assert_true(g_string_equal(written, stored));
}

/* The filler key must put the data at any aligned place within a disk block that is asked for. */
static void expect_filler_to_fit(const MfsModel *model, const MfsGgufPart *part, guint choice)
{
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    g_autoptr(GPtrArray) no_tensors = g_ptr_array_new();
    MfsGgufPlan plan = {model, edits, part, part->pairs, no_tensors};
    uint64_t wanted = choice % MFS_DISK_BLOCK / part->alignment * part->alignment;
    g_autoptr(GString) header = mfs_gguf_render_header(&plan, wanted);
    g_autoptr(GBytes) bytes = g_bytes_new(header->str, header->len);
    g_autoptr(MfsFile) file = fuzz_file(bytes);
    g_autoptr(MfsGgufPart) again = mfs_gguf_part_read(file, NULL);
    g_assert_nonnull(again);
    g_assert_cmpuint(again->data_offset % MFS_DISK_BLOCK, ==, wanted);
    g_assert_cmpuint(again->pairs->len, ==, part->pairs->len);
}

void fuzz_gguf(GBytes *input)
{
    g_autofree char *path = fuzz_unpack_model(input);
    MfsModel *model = mfs_model_load(path, MFS_LAYOUT_NAMES, MFS_LOCK_TO_READ, NULL);
    if (model && g_str_equal(model->backend->kind, "GGUF")) {
        const MfsGgufPart *first = ((MfsGguf *)model->state)->parts->pdata[0];
        expect_round_trip(first);
        if (!model->why_read_only)
            expect_filler_to_fit(model, first, g_bytes_hash(input));
    }
    mfs_model_unref(model);
    fuzz_model(input);
}
