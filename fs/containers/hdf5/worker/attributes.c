#include "attributes.h"

#include "requests.h"

#include <string.h>

#define MAX_VALUE MFS_MAX_JSON_BYTES /* a Keras config is the largest that is of use */

static bool open_attribute(MfsAttribute *attribute, hid_t object, const char *name, GError **error)
{
    *attribute = (MfsAttribute){.name = name, .id = H5Aopen(object, name, H5P_DEFAULT)};
    attribute->type = H5Aget_type(attribute->id);
    attribute->space = H5Aget_space(attribute->id);
    hssize_t count = H5Sget_simple_extent_npoints(attribute->space);
    if (!mfs_library_check(MIN(attribute->type, count), error))
        return false;
    attribute->count = (uint64_t)count;
    attribute->info = mfs_type_inspect(attribute->type);
    return true;
}

static void close_attribute(MfsAttribute *attribute)
{
    if (attribute->elements && attribute->count && attribute->info.is_variable)
        mfs_type_reclaim(attribute->type, attribute->space, attribute->elements);
    g_free(attribute->elements);
    mfs_hid_release(&attribute->space);
    mfs_hid_release(&attribute->type);
    mfs_hid_release(&attribute->id);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MfsAttribute, close_attribute)

static bool fail_as_too_large(GError **error)
{
    return mfs_fail(error, MFS_ERROR_LIMIT, "it is past the limit of %d MB", MAX_VALUE / 1000000);
}

bool mfs_attribute_load(MfsAttribute *attribute, GError **error)
{
    if (attribute->count > MAX_VALUE / MAX(attribute->info.width, 1))
        return fail_as_too_large(error);
    attribute->elements = g_malloc0(attribute->count * attribute->info.width + 1);
    return !attribute->count ||
           mfs_library_check(H5Aread(attribute->id, attribute->type, attribute->elements), error);
}

typedef struct {
    MfsAttributeAction act;
    void *context;
    GError *error;
} Iteration;

static herr_t act_on(hid_t object, const char *name, G_GNUC_UNUSED const H5A_info_t *info,
                     void *context)
{
    Iteration *iteration = context;
    g_auto(MfsAttribute) attribute = {0};
    mfs_worker_step(0);
    if (open_attribute(&attribute, object, name, &iteration->error) &&
        iteration->act(&attribute, iteration->context, &iteration->error))
        return 0;
    g_prefix_error(&iteration->error, "attribute %s: ", name);
    return 1;
}

bool mfs_attributes_each(hid_t object, H5_index_t order, MfsAttributeAction act, void *context,
                         GError **error)
{
    Iteration iteration = {act, context, NULL};
    herr_t status = H5Aiterate2(object, order, H5_ITER_INC, NULL, act_on, &iteration);
    return mfs_library_check_iteration(status, iteration.error, error);
}

bool mfs_attribute_says(hid_t object, const char *name, const char *text)
{
    g_auto(MfsAttribute) attribute = {0};
    g_autoptr(GString) value = g_string_new(NULL);
    return H5Aexists(object, name) > 0 && open_attribute(&attribute, object, name, NULL) &&
           mfs_attribute_render(&attribute, value, NULL) && strcmp(value->str, text) == 0;
}

typedef struct {
    uint64_t position; /* of the object, in the request */
    GByteArray *record;
} Reply;

static void begin_record(Reply *reply, const char *name)
{
    mfs_message_add_number(reply->record, reply->position);
    mfs_message_add_text(reply->record, name);
}

static bool reply_text(MfsAttribute *attribute, void *context, GError **error)
{
    Reply *reply = context;
    bool is_string = attribute->info.dtype == MFS_DTYPE_STRING;
    if (!is_string && attribute->count)
        return true;
    if (!mfs_attribute_load(attribute, error))
        return false;
    unsigned flags =
        H5Sget_simple_extent_type(attribute->space) == H5S_SCALAR ? 0 : MFS_HDF5_TEXT_LIST;
    if (is_string && attribute->info.is_variable)
        flags |= MFS_HDF5_TEXT_VARIABLE;
    if (is_string && H5Tget_cset(attribute->type) == H5T_CSET_UTF8)
        flags |= MFS_HDF5_TEXT_UTF8;

    begin_record(reply, attribute->name);
    mfs_message_add_number(reply->record, flags);
    mfs_message_add_number(reply->record, attribute->count);
    MfsStringType type = is_string ? mfs_string_type(attribute->type) : (MfsStringType){0};
    for (uint64_t i = 0, total = 0; i < attribute->count; i++) {
        size_t size;
        const char *item = mfs_string_at(&type, attribute->elements + i * type.width, &size);
        total += size + (i > 0 ? 2 : 0);
        if (total > MAX_VALUE)
            return fail_as_too_large(error);
        mfs_message_add_bytes(reply->record, item, size);
    }
    mfs_worker_reply(reply->record);
    return true;
}

static bool reply_rendered(MfsAttribute *attribute, void *context, G_GNUC_UNUSED GError **error)
{
    Reply *reply = context;
    g_autoptr(GString) value = g_string_new(NULL);
    g_autoptr(GError) problem = NULL;
    if (!mfs_attribute_render(attribute, value, &problem) ||
        (value->len > MAX_VALUE && !fail_as_too_large(&problem)))
        g_string_printf(value, "(unreadable: %s)", problem->message);
    begin_record(reply, attribute->name);
    mfs_message_add_bytes(reply->record, value->str, value->len);
    mfs_worker_reply(reply->record);
    return true;
}

bool mfs_serve_texts(MfsSource *source, MfsCursor *request, GError **error)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    for (Reply reply = {0, record}; request->left; reply.position++) {
        g_auto(MfsHid) object = mfs_object_open(source->file, mfs_cursor_varint(request));
        if (!mfs_attributes_each(object, H5_INDEX_NAME, reply_text, &reply, error))
            return false;
    }
    return true;
}

bool mfs_serve_render(MfsSource *source, MfsCursor *request, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    for (Reply reply = {0, record}; request->left; reply.position++) {
        g_auto(MfsHid) object = mfs_object_open(source->file, mfs_cursor_varint(request));
        g_autoptr(GError) problem = NULL;
        if (mfs_attributes_each(object, H5_INDEX_NAME, reply_rendered, &reply, &problem))
            continue;
        begin_record(&reply, "(unreadable)");
        mfs_message_add_text(record, problem->message);
        mfs_worker_reply(record);
    }
    return true;
}

bool mfs_attribute_remove(hid_t object, const char *name, GError **error)
{
    htri_t exists = H5Aexists(object, name);
    return mfs_library_check(exists > 0 ? H5Adelete(object, name) : exists, error);
}

/* h5py leaves the longest of fixed-length strings without a NUL, and makes [] an array of floats.
 */
static hid_t new_text_type(unsigned flags, uint64_t count, size_t width)
{
    if (count == 0)
        return H5Tcopy(H5T_IEEE_F64LE);
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_cset(type, flags & MFS_HDF5_TEXT_UTF8 ? H5T_CSET_UTF8 : H5T_CSET_ASCII);
    H5Tset_size(type, flags & MFS_HDF5_TEXT_VARIABLE ? H5T_VARIABLE : width);
    if (!(flags & MFS_HDF5_TEXT_VARIABLE))
        H5Tset_strpad(type, H5T_STR_NULLPAD);
    return type;
}

static char *pad_items(const char *const *items, uint64_t count, size_t width)
{
    char *padded = g_malloc0_n(count, width);
    for (uint64_t i = 0; i < count; i++)
        memcpy(padded + i * width, items[i], strlen(items[i]));
    return padded;
}

bool mfs_attribute_set_text(hid_t object, MfsCursor *request, GError **error)
{
    const char *name = mfs_message_text(request);
    unsigned flags = (unsigned)mfs_cursor_varint(request);
    uint64_t count = mfs_message_choice(request, request->left);
    g_autofree const char **items = g_new(const char *, count);
    size_t width = 1;
    for (uint64_t i = 0; i < count; i++) {
        items[i] = mfs_message_text(request);
        width = MAX(width, strlen(items[i]));
    }
    g_autofree char *padded =
        flags & MFS_HDF5_TEXT_VARIABLE ? NULL : pad_items(items, count, width);

    if (!mfs_attribute_remove(object, name, error))
        return false;
    g_auto(MfsHid) type = new_text_type(flags, count, width);
    g_auto(MfsHid) space = mfs_space_new((MfsShape){flags & MFS_HDF5_TEXT_LIST ? 1 : 0, &count});
    g_auto(MfsHid) id = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    if (id >= 0 && (!count || H5Awrite(id, type, padded ? (void *)padded : items) >= 0))
        return true;
    mfs_library_take_error(error);
    return mfs_fail_within(error, "cannot set attribute %s: ", name);
}
