#include "object_graph.h"

#include "values.h"

#include <string.h>

#define OBJECTS_A_REQUEST 4096
#define MAX_LINKS (4 * MFS_MAX_TENSORS) /* Keras 3 has two groups for each layer */
#define MAX_DEATHS 3                    /* each may have taken seconds */

typedef struct {
    MfsHdf5 *hdf5;
    MfsHdf5Survey *survey;
    GHashTable *by_address;
    guint described;  /* objects */
    guint first_edge; /* of the object that is being described */
    guint datasets;
    uint64_t text_size;
} Surveyor;

static MfsHdf5Object *object_at(Surveyor *surveyor, uint64_t address)
{
    MfsHdf5Object *object = g_hash_table_lookup(surveyor->by_address, &address);
    if (object)
        return object;
    object = g_new0(MfsHdf5Object, 1);
    object->address = address;
    g_ptr_array_add(surveyor->survey->objects, object);
    g_hash_table_add(surveyor->by_address, object);
    return object;
}

static const char *keep_text(Surveyor *surveyor, GStringChunk *store, MfsCursor *reply)
{
    size_t size;
    const char *text = mfs_message_bytes(reply, &size);
    surveyor->text_size += size;
    return g_string_chunk_insert(store, text);
}

static bool take_edge(Surveyor *surveyor, MfsHdf5Record kind, MfsCursor *reply, GError **error)
{
    MfsHdf5Survey *survey = surveyor->survey;
    MfsHdf5Edge edge = {keep_text(surveyor, survey->names, reply), kind};
    if (kind == MFS_HDF5_RECORD_HARD_LINK)
        edge.object = object_at(surveyor, mfs_cursor_varint(reply));
    else
        edge.text = keep_text(surveyor, surveyor->hdf5->strings, reply);
    g_array_append_val(survey->edges, edge);
    if (survey->edges->len > MAX_LINKS)
        return mfs_fail(error, MFS_ERROR_LIMIT, "it is past the limit of %d links", MAX_LINKS);
    return mfs_hdf5_check_text_size(surveyor->text_size, error);
}

/* Moves on to the next object. Only a group keeps the links that came before its record. */
static MfsHdf5Object *conclude(Surveyor *surveyor, MfsHdf5Kind kind)
{
    MfsHdf5Object *object = surveyor->survey->objects->pdata[surveyor->described++];
    guint end = surveyor->survey->edges->len;
    object->kind = kind;
    object->first_edge = surveyor->first_edge;
    object->edge_count = kind == MFS_HDF5_GROUP ? end - surveyor->first_edge : 0;
    surveyor->first_edge = end;
    return object;
}

static void conclude_broken(Surveyor *surveyor, const char *why)
{
    MfsHdf5Object *object = conclude(surveyor, MFS_HDF5_DATASET);
    object->is_broken = true;
    object->tensor = mfs_hdf5_unreadable(g_string_chunk_insert_const(surveyor->hdf5->strings, why));
}

static bool take_dataset(Surveyor *surveyor, MfsCursor *reply, GError **error)
{
    MfsHdf5Object *dataset = conclude(surveyor, MFS_HDF5_DATASET);
    dataset->has_attributes = mfs_cursor_varint(reply);
    dataset->holds_references = mfs_cursor_varint(reply);
    dataset->has_one_link = mfs_cursor_varint(reply);
    dataset->tensor = mfs_hdf5_values_take(surveyor->hdf5, dataset->address, reply);
    return ++surveyor->datasets <= MFS_MAX_TENSORS ||
           mfs_fail(error, MFS_ERROR_LIMIT, "it is past the limit of %d tensors", MFS_MAX_TENSORS);
}

static bool take_record(void *context, MfsCursor *reply, GError **error)
{
    Surveyor *surveyor = context;
    MfsHdf5Record kind = mfs_message_choice(reply, MFS_HDF5_RECORD_COUNT);
    if (surveyor->described == surveyor->survey->objects->len)
        reply->failed = true;
    else if (kind == MFS_HDF5_RECORD_DATASET)
        return take_dataset(surveyor, reply, error);
    else if (kind == MFS_HDF5_RECORD_GROUP)
        conclude(surveyor, MFS_HDF5_GROUP)->has_attributes = mfs_cursor_varint(reply);
    else if (kind == MFS_HDF5_RECORD_NAMED_TYPE)
        conclude(surveyor, MFS_HDF5_NAMED_TYPE)->has_attributes = mfs_cursor_varint(reply);
    else if (kind == MFS_HDF5_RECORD_BROKEN)
        conclude_broken(surveyor, mfs_message_text(reply));
    else
        return take_edge(surveyor, kind, reply, error);
    return true;
}

/* Asking again cannot mend a senseless record, as its object is already concluded. */
static bool take_sound_record(void *surveyor, MfsCursor *reply, GError **error)
{
    return take_record(surveyor, reply, error) &&
           (!reply->failed || mfs_damaged(error, "damaged: libhdf5 describes it senselessly"));
}

static bool describe_more(Surveyor *surveyor, bool flush_each, GError **error)
{
    const GPtrArray *objects = surveyor->survey->objects;
    g_autoptr(GByteArray) request = mfs_hdf5_request(surveyor->hdf5, MFS_HDF5_DESCRIBE);
    mfs_message_add_number(request, flush_each);
    guint end = MIN(objects->len, surveyor->described + OBJECTS_A_REQUEST);
    for (guint i = surveyor->described; i < end; i++)
        mfs_message_add_number(request, ((MfsHdf5Object *)objects->pdata[i])->address);
    surveyor->first_edge = surveyor->survey->edges->len;
    return mfs_hdf5_ask(surveyor->hdf5, MFS_HDF5_QUICK, request, take_sound_record, surveyor,
                        error) &&
           (surveyor->described == end || mfs_damaged(error, "libhdf5 left objects out"));
}

/*
 * A death takes unsent records with it. So the first only makes us ask for each record at once,
 * and a later one points to the object that causes it, which becomes unreadable.
 */
static bool describe_all(Surveyor *surveyor, GError **error)
{
    const GPtrArray *objects = surveyor->survey->objects;
    for (unsigned deaths = 0; surveyor->described < objects->len;) {
        g_autoptr(GError) problem = NULL;
        if (describe_more(surveyor, deaths > 0, &problem))
            continue;
        if (problem->domain != MFS_WORKER_DEATH) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        if (++deaths > MAX_DEATHS || surveyor->described == objects->len)
            return mfs_damaged(error, "damaged: %s", problem->message);
        if (deaths > 1)
            conclude_broken(surveyor, problem->message);
    }
    return true;
}

bool mfs_hdf5_survey(MfsHdf5 *hdf5, MfsHdf5Survey *survey, GError **error)
{
    survey->objects = g_ptr_array_new_with_free_func(g_free);
    survey->edges = g_array_new(false, false, sizeof(MfsHdf5Edge));
    survey->names = g_string_chunk_new(16 << 10);
    /* An object starts with its address, so it is its own key. */
    g_autoptr(GHashTable) by_address = g_hash_table_new(g_int64_hash, g_int64_equal);
    Surveyor surveyor = {hdf5, survey, by_address};
    const MfsHdf5Object *root = object_at(&surveyor, MFS_HDF5_ROOT_ADDRESS);
    if (!describe_all(&surveyor, error))
        return false;
    if (root->kind != MFS_HDF5_GROUP)
        return mfs_damaged(error, "its root group is unreadable: %s",
                           root->is_broken ? root->tensor.data.unreadable : "it is no group");
    return true;
}

void mfs_hdf5_survey_clear(MfsHdf5Survey *survey)
{
    g_ptr_array_unref(survey->objects);
    g_array_unref(survey->edges);
    g_string_chunk_free(survey->names);
}
