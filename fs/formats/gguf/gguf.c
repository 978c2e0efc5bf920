/* GGUF's row of the table of formats. */
#include "gguf.h"

static void close_model(void *state)
{
    MfsGguf *gguf = state;
    g_ptr_array_unref(gguf->parts);
    g_free(gguf);
}

static char *find_text(const MfsGguf *gguf, const char *key)
{
    const MfsGgufPart *first = gguf->parts->pdata[0];
    MfsGgufSpan text = mfs_gguf_find_string(first->pairs, key);
    return text.size > 0 ? g_strndup(text.bytes, text.size) : NULL;
}

static void describe(const MfsModel *model, MfsDescription *description)
{
    description->name = find_text(model->state, "general.name");
    description->architecture = find_text(model->state, MFS_GGUF_ARCHITECTURE);
}

static const MfsBackend backend = {
    .kind = "GGUF",
    .close = close_model,
    .describe = describe,
    .check_edit = mfs_gguf_check_edit,
    .warn_of_edit = mfs_gguf_warn_of_edit,
    .accept_document = mfs_gguf_accept_document,
    .render_document = mfs_gguf_render_document,
    .stage = mfs_gguf_stage,
};

static bool open_model(MfsModel *model, GError **error)
{
    MfsGguf *gguf = g_new0(MfsGguf, 1);
    gguf->parts = g_ptr_array_new_with_free_func((GDestroyNotify)mfs_gguf_part_free);
    model->state = gguf;
    model->backend = &backend;
    if (!mfs_gguf_read_parts(model, error))
        return false;
    for (guint i = 0; i < gguf->parts->len; i++) {
        if (!mfs_gguf_add_entries(model, gguf->parts->pdata[i], error))
            return false;
    }
    mfs_gguf_add_documents(model);
    mfs_gguf_find_defects(model);
    return true;
}

const MfsFormat mfs_format_gguf = {
    .name = "GGUF",
    .suffixes = ".gguf",
    .yields_in_folder = true,
    .not_in_name = "-00001-of-\\d{5}(?=\\.gguf$)",
    .claim = mfs_gguf_claim,
    .open = open_model,
};
