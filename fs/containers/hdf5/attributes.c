/* Attributes: as strings for the formats that keep names in them, and as text for people. */
#include "internal.h"

#include "modelfs/base/escape.h"
#include "modelfs/model/lazy_data.h"

#include <stdlib.h>
#include <string.h>

/* A request about some links. Its records say which by their position in it. */
typedef struct {
    MfsHdf5 *hdf5;
    GByteArray *request;
    GPtrArray *links;
    atomic_bool *hung;
    uint64_t received; /* bytes */
    void *result;
} Query;

static Query query_new(MfsHdf5 *hdf5, MfsHdf5Request type, size_t first, size_t end)
{
    Query query = {hdf5, mfs_hdf5_request(hdf5, type), g_ptr_array_new()};
    query.hung = end == first + 1 ? &hdf5->links[first].attributes_hung : &hdf5->attributes_hung;
    for (MfsHdf5Link *link = hdf5->links + first; link < hdf5->links + end; link++) {
        bool is_group = link->node.kind == MFS_HDF5_GROUP && !link->node.same_as;
        if (link->node.has_attributes && (is_group || type == MFS_HDF5_RENDER)) {
            mfs_message_add_number(query.request, link->address);
            g_ptr_array_add(query.links, link);
        }
    }
    return query;
}

static bool query_run(Query query, MfsRecordReader read, void *result, GError **error)
{
    query.result = result;
    bool ok = !query.links->len ||
              mfs_hdf5_ask_unless_hung(query.hdf5, query.hung, query.request, read, &query, error);
    g_byte_array_unref(query.request);
    g_ptr_array_unref(query.links);
    return ok;
}

static MfsHdf5Link *take_link(const Query *query, MfsCursor *reply)
{
    return query->links->pdata[mfs_message_choice(reply, query->links->len)];
}

static bool take_text(void *context, MfsCursor *reply, GError **error)
{
    Query *query = context;
    GStringChunk *strings = query->hdf5->strings;
    size_t before = reply->left;
    MfsHdf5Link *link = take_link(query, reply);
    MfsHdf5Text text = {.name = g_string_chunk_insert_const(strings, mfs_message_text(reply))};
    uint64_t flags = mfs_cursor_varint(reply);
    text.is_list = flags & MFS_HDF5_TEXT_LIST;
    text.is_variable = flags & MFS_HDF5_TEXT_VARIABLE;
    text.is_utf8 = flags & MFS_HDF5_TEXT_UTF8;
    text.count = mfs_message_choice(reply, reply->left);
    query->received += text.count * sizeof(char *);
    if (!mfs_hdf5_check_text_size(query->received, error))
        return false;
    const char **items = mfs_hdf5_alloc(query->hdf5, text.count, sizeof *items);
    for (size_t i = 0; i < text.count; i++)
        items[i] = g_string_chunk_insert(strings, mfs_message_text(reply));
    text.items = items;
    query->received += before - reply->left;
    reply->failed |= !text.is_list && text.count != 1;

    if (!link->texts)
        link->texts = g_array_new(false, false, sizeof text);
    if (!reply->failed)
        g_array_append_val(link->texts, text);
    return true;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(((const MfsHdf5Text *)a)->name, ((const MfsHdf5Text *)b)->name);
}

static bool load_texts(MfsHdf5 *hdf5, size_t end, GError **error)
{
    size_t first = MIN(hdf5->texts_loaded, end);
    bool ok = query_run(query_new(hdf5, MFS_HDF5_GET_TEXTS, first, end), take_text, NULL, error);
    for (MfsHdf5Link *link = hdf5->links + first; link < hdf5->links + end; link++) {
        if (!ok)
            g_clear_pointer(&link->texts, g_array_unref);
        if (link->texts)
            g_array_sort(link->texts, compare_texts);
    }
    if (ok)
        hdf5->texts_loaded = MAX(hdf5->texts_loaded, end);
    return ok;
}

bool mfs_hdf5_load_texts(MfsHdf5 *hdf5, GError **error)
{
    return load_texts(hdf5, hdf5->count, error);
}

bool mfs_hdf5_load_root_texts(MfsHdf5 *hdf5, GError **error)
{
    return load_texts(hdf5, 1, error);
}

const MfsHdf5Text *mfs_hdf5_text(const MfsHdf5 *hdf5, const MfsHdf5Node *group, const char *name)
{
    if (group && group->same_as)
        group = group->same_as;
    const GArray *texts = hdf5->links[group ? group->index : 0].texts;
    MfsHdf5Text wanted = {.name = name};
    if (!texts || !texts->len)
        return NULL;
    return bsearch(&wanted, texts->data, texts->len, sizeof wanted, compare_texts);
}

typedef struct {
    MfsAttributeVisitor visit;
    void *context;
} Visit;

static bool visit_one(void *context, MfsCursor *reply, GError **error)
{
    Query *query = context;
    const Visit *visit = query->result;
    take_link(query, reply);
    const char *name = mfs_message_text(reply);
    size_t size;
    const char *value = mfs_message_bytes(reply, &size);
    if (!reply->failed)
        visit->visit(visit->context, name, value, size);
    query->received += strlen(name) + size;
    return mfs_hdf5_check_text_size(query->received, error);
}

bool mfs_hdf5_visit_attributes(MfsHdf5 *hdf5, const MfsHdf5Node *node, MfsAttributeVisitor visit,
                               void *context, GError **error)
{
    size_t index = node ? node->index : 0;
    return query_run(query_new(hdf5, MFS_HDF5_RENDER, index, index + 1), visit_one,
                     &(Visit){visit, context}, error);
}

static bool append_line(void *context, MfsCursor *reply, GError **error)
{
    Query *query = context;
    GString *out = query->result;
    const char *path = take_link(query, reply)->node.path;
    mfs_escape_append(g_string_append_c(out, '/'), path, strlen(path), "%");
    for (int field = 0; field < 2; field++) {
        size_t size;
        const char *text = mfs_message_bytes(reply, &size);
        mfs_escape_append(g_string_append_c(out, '\t'), text, size, "%");
    }
    g_string_append_c(out, '\n');
    return mfs_hdf5_check_text_size(out->len, error);
}

static GBytes *render_document(const void *context, GError **error)
{
    MfsHdf5 *hdf5 = (MfsHdf5 *)context;
    g_autoptr(GString) out = g_string_new(NULL);
    if (!query_run(query_new(hdf5, MFS_HDF5_RENDER, 0, hdf5->count), append_line, out, error))
        return NULL;
    return g_string_free_to_bytes(g_steal_pointer(&out));
}

void mfs_hdf5_add_attributes_document(MfsHdf5 *hdf5, MfsCatalogue *catalogue)
{
    size_t index = 0;
    while (index < hdf5->count && !hdf5->links[index].node.has_attributes)
        index++;
    if (index < hdf5->count)
        mfs_catalogue_add_document(catalogue, MFS_DOCUMENT_PLAIN, "attributes",
                                   mfs_lazy_data(catalogue->arena, render_document, hdf5));
}
