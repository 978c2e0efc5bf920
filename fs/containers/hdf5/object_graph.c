#include "object_graph.h"

#include "values.h"

#include <string.h>

#define OBJECTS_A_REQUEST 4096
#define MAX_LINKS (4 * MFS_MAX_TENSORS) /* Keras 3 has two groups for each layer */
#define MAX_DEATHS 3                    /* each may have taken seconds */

typedef struct {
    MfsHdf5 *hdf5;
    MfsHdf5Graph *graph;
    GHashTable *by_address;
    guint described;  /* objects */
    guint first_edge; /* of the object that is being described */
    guint datasets;
    uint64_t text_size;
} Reader;

static MfsHdf5Object *object_at(Reader *reader, uint64_t address)
{
    MfsHdf5Object *object = g_hash_table_lookup(reader->by_address, &address);
    if (object)
        return object;
    object = g_new0(MfsHdf5Object, 1);
    object->address = address;
    g_ptr_array_add(reader->graph->objects, object);
    g_hash_table_add(reader->by_address, object);
    return object;
}

static const char *keep_text(Reader *reader, GStringChunk *store, MfsCursor *reply)
{
    size_t size;
    const char *text = mfs_message_bytes(reply, &size);
    reader->text_size += size;
    return g_string_chunk_insert(store, text);
}

static bool take_edge(Reader *reader, MfsHdf5Record kind, MfsCursor *reply, GError **error)
{
    MfsHdf5Graph *graph = reader->graph;
    MfsHdf5Edge edge = {keep_text(reader, graph->names, reply), kind};
    if (kind == MFS_HDF5_RECORD_HARD_LINK)
        edge.object = object_at(reader, mfs_cursor_varint(reply));
    else
        edge.text = keep_text(reader, reader->hdf5->strings, reply);
    g_array_append_val(graph->edges, edge);
    if (graph->edges->len > MAX_LINKS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "it is past the limit of %d links", MAX_LINKS);
    return mfs_hdf5_check_text_size(reader->text_size, error);
}

/* Moves on to the next object. Only a group keeps the links that came before its record. */
static MfsHdf5Object *finish_object(Reader *reader, MfsHdf5Kind kind)
{
    MfsHdf5Object *object = reader->graph->objects->pdata[reader->described++];
    guint end = reader->graph->edges->len;
    object->kind = kind;
    object->first_edge = reader->first_edge;
    object->edge_count = kind == MFS_HDF5_GROUP ? end - reader->first_edge : 0;
    reader->first_edge = end;
    return object;
}

static void finish_broken_object(Reader *reader, const char *why)
{
    MfsHdf5Object *object = finish_object(reader, MFS_HDF5_DATASET);
    object->is_broken = true;
    object->tensor = mfs_hdf5_unreadable(g_string_chunk_insert_const(reader->hdf5->strings, why));
}

static bool take_dataset(Reader *reader, MfsCursor *reply, GError **error)
{
    MfsHdf5Object *dataset = finish_object(reader, MFS_HDF5_DATASET);
    dataset->has_attributes = mfs_cursor_varint(reply);
    dataset->holds_references = mfs_cursor_varint(reply);
    dataset->has_one_link = mfs_cursor_varint(reply);
    dataset->tensor = mfs_hdf5_values_take(reader->hdf5, dataset->address, reply);
    return ++reader->datasets <= MFS_MAX_TENSORS ||
           mfs_fail(error, MFS_ERROR_LIMIT, "it is past the limit of %d tensors", MFS_MAX_TENSORS);
}

static bool take_record(void *context, MfsCursor *reply, GError **error)
{
    Reader *reader = context;
    MfsHdf5Record kind = mfs_message_choice(reply, MFS_HDF5_RECORD_COUNT);
    if (reader->described == reader->graph->objects->len)
        reply->failed = true;
    else if (kind == MFS_HDF5_RECORD_DATASET)
        return take_dataset(reader, reply, error);
    else if (kind == MFS_HDF5_RECORD_GROUP)
        finish_object(reader, MFS_HDF5_GROUP)->has_attributes = mfs_cursor_varint(reply);
    else if (kind == MFS_HDF5_RECORD_NAMED_TYPE)
        finish_object(reader, MFS_HDF5_NAMED_TYPE)->has_attributes = mfs_cursor_varint(reply);
    else if (kind == MFS_HDF5_RECORD_BROKEN)
        finish_broken_object(reader, mfs_message_text(reply));
    else
        return take_edge(reader, kind, reply, error);
    return true;
}

/* Asking again cannot mend a senseless record, as its object is already finished. */
static bool take_sound_record(void *reader, MfsCursor *reply, GError **error)
{
    return take_record(reader, reply, error) &&
           (!reply->failed || mfs_damaged(error, "damaged: libhdf5 describes it senselessly"));
}

static bool describe_more(Reader *reader, bool flush_each, GError **error)
{
    const GPtrArray *objects = reader->graph->objects;
    g_autoptr(GByteArray) request = mfs_hdf5_request(reader->hdf5, MFS_HDF5_DESCRIBE);
    mfs_message_add_number(request, flush_each);
    guint end = MIN(objects->len, reader->described + OBJECTS_A_REQUEST);
    for (guint i = reader->described; i < end; i++)
        mfs_message_add_number(request, ((MfsHdf5Object *)objects->pdata[i])->address);
    reader->first_edge = reader->graph->edges->len;
    return mfs_hdf5_ask(reader->hdf5, MFS_HDF5_QUICK, request, take_sound_record, reader, error) &&
           (reader->described == end || mfs_damaged(error, "libhdf5 left objects out"));
}

/*
 * A death takes unsent records with it. So the first only makes us ask for each record at once,
 * and a later one points to the object that causes it, which becomes unreadable.
 */
static bool describe_all(Reader *reader, GError **error)
{
    const GPtrArray *objects = reader->graph->objects;
    for (unsigned deaths = 0; reader->described < objects->len;) {
        g_autoptr(GError) problem = NULL;
        if (describe_more(reader, deaths > 0, &problem))
            continue;
        if (problem->domain != MFS_WORKER_DEATH) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        if (++deaths > MAX_DEATHS || reader->described == objects->len)
            return mfs_damaged(error, "damaged: %s", problem->message);
        if (deaths > 1)
            finish_broken_object(reader, problem->message);
    }
    return true;
}

bool mfs_hdf5_graph_read(MfsHdf5 *hdf5, MfsHdf5Graph *graph, GError **error)
{
    graph->objects = g_ptr_array_new_with_free_func(g_free);
    graph->edges = g_array_new(false, false, sizeof(MfsHdf5Edge));
    graph->names = g_string_chunk_new(16 << 10);
    /* An object starts with its address, so it is its own key. */
    g_autoptr(GHashTable) by_address = g_hash_table_new(g_int64_hash, g_int64_equal);
    Reader reader = {hdf5, graph, by_address};
    const MfsHdf5Object *root = object_at(&reader, MFS_HDF5_ROOT_ADDRESS);
    if (!describe_all(&reader, error))
        return false;
    if (root->kind != MFS_HDF5_GROUP)
        return mfs_damaged(error, "its root group is unreadable: %s",
                           root->is_broken ? root->tensor.data.unreadable : "it is no group");
    return true;
}

void mfs_hdf5_graph_clear(MfsHdf5Graph *graph)
{
    g_ptr_array_unref(graph->objects);
    g_array_unref(graph->edges);
    g_string_chunk_free(graph->names);
}
