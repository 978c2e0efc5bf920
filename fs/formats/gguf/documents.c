/*
 * meta/metadata.json and meta/chat_template. Both are views of the same pairs, and either may be
 * written last. So the edits hold, for each, a revision number and then all the pairs as they will
 * be stored; the higher revision counts.
 */
#include "gguf.h"

#include "modelfs/base/encode.h"
#include "modelfs/model/lazy_data.h"

#include <string.h>

enum { REVISION_WIDTH = 8 };

static const MfsGgufPart *first_part(const MfsGguf *gguf)
{
    return gguf->parts->pdata[0];
}

static GBytes *stored_json(const void *gguf, GError **error)
{
    return mfs_gguf_pairs_to_json(first_part(gguf)->pairs, error);
}

static GBytes *template_of(const GArray *pairs)
{
    MfsGgufSpan text = mfs_gguf_find_string(pairs, MFS_GGUF_CHAT_TEMPLATE);
    return g_string_free_to_bytes(g_string_new_len(text.bytes, (gssize)text.size));
}

void mfs_gguf_add_documents(MfsModel *model)
{
    MfsGguf *gguf = model->state;
    /* A vocabulary makes megabytes of JSON, which a listing should not pay for. */
    MfsData json = mfs_lazy_data(model->catalogue->arena, stored_json, gguf);
    mfs_catalogue_add_document(model->catalogue, MFS_DOCUMENT_JSON, "metadata.json", json);
    gguf->metadata = mfs_catalogue_document(model->catalogue, "metadata.json");
    /* A model without a template has an empty file, so that one can be copied in. */
    g_autoptr(GBytes) template = template_of(first_part(gguf)->pairs);
    mfs_catalogue_add_text(model->catalogue, MFS_DOCUMENT_TEXT, "chat_template", template);
    gguf->chat_template = mfs_catalogue_document(model->catalogue, "chat_template");
}

/* Gives the document's revision, or 0 if it was not written, and leaves `pairs` at its pairs. */
static uint64_t open_written(const MfsEdits *edits, const MfsDocument *document, MfsCursor *pairs)
{
    GBytes *written = mfs_edits_document(edits, document);
    size_t size = 0;
    const void *bytes = written ? g_bytes_get_data(written, &size) : NULL;
    *pairs = mfs_cursor(bytes, size);
    return mfs_cursor_uint(pairs, REVISION_WIDTH);
}

static uint64_t open_latest(const MfsGguf *gguf, const MfsEdits *edits, MfsCursor *pairs)
{
    MfsCursor other;
    uint64_t revision = open_written(edits, gguf->metadata, pairs);
    uint64_t other_revision = open_written(edits, gguf->chat_template, &other);
    if (other_revision > revision)
        *pairs = other;
    return MAX(revision, other_revision);
}

static GArray *read_pairs(const MfsGguf *gguf, MfsCursor cursor)
{
    GArray *pairs = g_array_new(false, false, sizeof(MfsGgufPair));
    MfsGgufReader reader = {cursor, first_part(gguf)->encoding};
    for (MfsGgufPair pair; reader.cursor.left > 0 && mfs_gguf_read_pair(&reader, &pair, NULL);)
        g_array_append_val(pairs, pair);
    return pairs;
}

GArray *mfs_gguf_edited_pairs(const MfsGguf *gguf, const MfsEdits *edits)
{
    MfsCursor latest;
    return open_latest(gguf, edits, &latest) > 0 ? read_pairs(gguf, latest)
                                                 : g_array_ref(first_part(gguf)->pairs);
}

GBytes *mfs_gguf_render_document(const MfsModel *model, const MfsEdits *edits,
                                 const MfsDocument *document, GError **error)
{
    MfsGguf *gguf = model->state;
    g_autoptr(GArray) pairs = mfs_gguf_edited_pairs(gguf, edits);
    if (document == gguf->chat_template)
        return template_of(pairs);
    return pairs == first_part(gguf)->pairs ? mfs_data_load(&document->data, UINT64_MAX, error)
                                            : mfs_gguf_pairs_to_json(pairs, error);
}

/* An editor's CRLF becomes LF, as Jinja makes it, unless the old template has carriage returns. */
static bool write_template_pair(MfsGgufWriter writer, const GArray *pairs, GBytes *written,
                                GError **error)
{
    size_t size;
    const char *bytes = g_bytes_get_data(written, &size);
    if (size == 0)
        return mfs_refuse(error, "it is empty; to have no template, remove " MFS_GGUF_CHAT_TEMPLATE
                                 " from metadata.json");
    if (!g_utf8_validate_len(bytes, size, NULL))
        return mfs_refuse(error, "it is not UTF-8 text; save it as UTF-8");
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    MfsGgufSpan old = mfs_gguf_find_string(pairs, MFS_GGUF_CHAT_TEMPLATE);
    if (!memchr(old.bytes, '\r', old.size))
        g_string_replace(text, "\r\n", "\n", 0);
    mfs_gguf_write_key(writer, MFS_GGUF_CHAT_TEMPLATE, MFS_GGUF_STRING);
    mfs_gguf_write_string(writer, (MfsGgufSpan){text->str, text->len});
    return true;
}

static bool apply_template(MfsGgufWriter writer, const GArray *pairs, GBytes *text, GError **error)
{
    const MfsGgufPair *old = mfs_gguf_find(pairs, MFS_GGUF_CHAT_TEMPLATE);
    if (old && old->type != MFS_GGUF_STRING)
        return mfs_refuse(error, MFS_GGUF_CHAT_TEMPLATE " is stored as %s; edit metadata.json",
                          mfs_gguf_types[old->type].name);
    for (guint i = 0; i < pairs->len; i++) {
        const MfsGgufPair *pair = &g_array_index(pairs, MfsGgufPair, i);
        if (pair != old)
            mfs_gguf_write_span(writer, pair->whole);
        else if (!write_template_pair(writer, pairs, text, error))
            return false;
    }
    return old || write_template_pair(writer, pairs, text, error);
}

static bool are_same(const MfsGgufPair *a, const MfsGgufPair *b)
{
    if (!a || !b)
        return a == b;
    return a->whole.size == b->whole.size && !memcmp(a->whole.bytes, b->whole.bytes, a->whole.size);
}

static bool check_vital_keys(const GArray *before, const GArray *after, GError **error)
{
    static const char *const layout_keys[] = {MFS_GGUF_ALIGNMENT, MFS_GGUF_SPLIT_NUMBER,
                                              MFS_GGUF_SPLIT_COUNT, MFS_GGUF_SPLIT_TENSORS};
    for (size_t i = 0; i < G_N_ELEMENTS(layout_keys); i++) {
        if (!are_same(mfs_gguf_find(before, layout_keys[i]), mfs_gguf_find(after, layout_keys[i])))
            return mfs_refuse(error, "%s says where the tensors are stored; leave it as it was",
                              layout_keys[i]);
    }
    return mfs_gguf_find_string(before, MFS_GGUF_ARCHITECTURE).size == 0 ||
           mfs_gguf_find_string(after, MFS_GGUF_ARCHITECTURE).size > 0 ||
           mfs_refuse(error, "llama.cpp needs the key " MFS_GGUF_ARCHITECTURE "; keep it");
}

static bool apply_json(const MfsGguf *gguf, MfsGgufWriter writer, const GArray *pairs, GBytes *text,
                       GError **error)
{
    size_t start = writer.out->len;
    g_autoptr(MfsJson) json = mfs_json_parse(text, error);
    if (!json || !mfs_gguf_pairs_from_json(writer, mfs_json_root(json), pairs,
                                           first_part(gguf)->pairs, error))
        return false;
    g_autoptr(GArray) after =
        read_pairs(gguf, mfs_cursor(writer.out->str + start, writer.out->len - start));
    return check_vital_keys(pairs, after, error);
}

GBytes *mfs_gguf_accept_document(const MfsModel *model, const MfsEdits *edits,
                                 const MfsDocument *document, GBytes *text, GError **error)
{
    const MfsGguf *gguf = model->state;
    if (!mfs_gguf_check_offsets(gguf, error))
        return NULL;
    g_autoptr(GArray) pairs = mfs_gguf_edited_pairs(gguf, edits);
    g_autoptr(GString) out = g_string_new(NULL);
    mfs_encode_fixed(out, open_latest(gguf, edits, &(MfsCursor){0}) + 1, REVISION_WIDTH);
    MfsGgufWriter writer = {out, first_part(gguf)->encoding};
    bool is_accepted = document == gguf->chat_template
                           ? apply_template(writer, pairs, text, error)
                           : apply_json(gguf, writer, pairs, text, error);
    return is_accepted ? g_string_free_to_bytes(g_steal_pointer(&out)) : NULL;
}
