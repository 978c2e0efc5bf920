/*
 * Nothing in the flatbuffer moves. New names go into an area after it, and their tensors point
 * there. The area ends with its size and a mark, so that the next edit can replace it.
 */
#include "tflite.h"

#include "modelfs/base/cursor.h"
#include "modelfs/base/encode.h"
#include "modelfs/containers/zip/relocate.h"
#include "modelfs/model/name.h"

#include <string.h>

#define AREA_MARK "modelfs names v1"
#define AREA_FOOTER (4 + sizeof AREA_MARK - 1)
/* No pointer reaches past 2 GiB. In a file near that size, names go before the outside values. */
#define FAR (1 << 30)

typedef struct {
    const MfsModel *model;
    const MfsTflite *tflite;
    const MfsEdits *edits;
    MfsFile *out;
    uint64_t start;   /* of the area */
    uint64_t old_end; /* where the rest of the old file begins */
    uint64_t new_end;
} Writer;

static bool check_name(const MfsModel *model, const MfsEntry *entry, const char *name,
                       GError **error)
{
    if (!((const MfsTfliteTensor *)entry->origin)->name_field)
        return mfs_refuse(error, "a tensor that was stored without a name has no field to hold "
                                 "one; convert the model again");
    g_autoptr(GString) key = mfs_name_to_key(name, '/');
    if (mfs_name_component_has(name, '/') || !g_utf8_validate_len(key->str, key->len, NULL))
        return mfs_refuse(error,
                          "%s: a part of a name must be UTF-8, without a slash or a NUL; choose "
                          "another name",
                          name);
    return mfs_tflite_shown_size(model, key) == key->len ||
           mfs_refuse(error, "%s: a ';' would end the name that is shown; choose another name",
                      name);
}

bool mfs_tflite_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                           GError **error)
{
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    if (entry->added || edit.removed)
        return mfs_refuse(error,
                          "%s: the operators of a TFLite model fix which tensors it has; change "
                          "the source model, and convert it again",
                          entry->name);
    const MfsTfliteTensor *tensor = (entry->same_as ? entry->same_as : entry)->origin;
    if (edit.values && tensor->is_read_otherwise)
        return mfs_refuse(error,
                          "%s: its bytes are also those of %s, which has another type, shape or "
                          "scale; change the source model, and convert it again",
                          entry->name, tensor->sharer->name);
    return !edit.name || check_name(model, entry, edit.name, error);
}

void mfs_tflite_warn_of_edit(G_GNUC_UNUSED const MfsModel *model, const MfsEdits *edits,
                             const MfsEntry *entry, GPtrArray *warnings)
{
    const MfsEntry *first = entry->same_as ? entry->same_as : entry;
    const MfsEntry *sharer = ((const MfsTfliteTensor *)first->origin)->sharer;
    if (sharer && mfs_edits_get(edits, entry).values)
        g_ptr_array_add(warnings, g_strdup_printf("%s and %s share a buffer, so both get the new "
                                                  "values, like any other tensor on it",
                                                  first->name, sharer->name));
}

/* NULL unless an archive follows the model. One that lies within it is some buffer's bytes. */
static MfsZip *open_appended_zip(const MfsTflite *tflite)
{
    g_autoptr(MfsZip) zip = mfs_zip_open(tflite->file, NULL);
    bool follows =
        zip && zip->count > 0 && zip->first_header >= MAX(tflite->known_end, tflite->outside_end);
    return follows ? g_steal_pointer(&zip) : NULL;
}

static bool find_area(Writer *writer, uint64_t model_end, GError **error)
{
    const MfsTflite *tflite = writer->tflite;
    bool goes_before_values = model_end > FAR && tflite->outside_start < model_end &&
                              tflite->outside_start >= tflite->known_end;
    writer->start = writer->old_end = goes_before_values ? tflite->outside_start : model_end;
    char footer[AREA_FOOTER];
    if (writer->old_end < sizeof footer)
        return true;
    if (!mfs_file_read(tflite->file, writer->old_end - sizeof footer, footer, sizeof footer, error))
        return false;
    MfsCursor cursor = mfs_cursor(footer, sizeof footer);
    uint64_t size = mfs_cursor_uint(&cursor, 4);
    /* A tensor's values could end with the mark too. */
    uint64_t values_end = MAX(tflite->buffers_end, goes_before_values ? 0 : tflite->outside_end);
    if (memcmp(cursor.at, AREA_MARK, cursor.left) == 0 && values_end + size <= writer->old_end)
        writer->start -= size;
    return true;
}

static bool write_number(const Writer *writer, uint64_t at, uint64_t number, size_t width,
                         GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    mfs_encode_fixed(bytes, number, width);
    return mfs_file_write(writer->out, at, bytes->str, bytes->len, error);
}

/* The name that the area is to hold for `entry`, or NULL. What follows a ';' is kept. */
static GString *name_in_area(const Writer *writer, MfsFlatReader *reader, const MfsEntry *entry)
{
    uint64_t table = ((const MfsTfliteTensor *)entry->origin)->table;
    const char *name = mfs_edits_get(writer->edits, entry).name;
    if (!name && mfs_flat_target(reader, table, TENSOR_NAME) < writer->start)
        return NULL;
    g_autoptr(GString) old = mfs_flat_string(reader, table, TENSOR_NAME);
    if (!name)
        return g_steal_pointer(&old);
    size_t shown = mfs_tflite_shown_size(writer->model, old);
    return g_string_append_len(mfs_name_to_key(name, '/'), old->str + shown,
                               (gssize)(old->len - shown));
}

static void pad(GString *area, uint64_t start, size_t alignment)
{
    while ((start + area->len) % alignment)
        g_string_append_c(area, '\0');
}

static bool write_area(Writer *writer, GError **error)
{
    MfsFlatReader reader = {writer->tflite->file};
    g_autoptr(GString) area = g_string_new(NULL);
    const GPtrArray *entries = writer->model->catalogue->entries;
    for (guint i = 0; i < entries->len && !reader.error; i++) {
        const MfsEntry *entry = entries->pdata[i];
        g_autoptr(GString) name = name_in_area(writer, &reader, entry);
        if (!name || reader.error)
            continue;
        pad(area, writer->start, MFS_FLAT_POINTER);
        uint64_t field = ((const MfsTfliteTensor *)entry->origin)->name_field;
        write_number(writer, field, writer->start + area->len - field, MFS_FLAT_POINTER,
                     &reader.error);
        mfs_encode_fixed(area, name->len, 4);
        g_string_append_len(area, name->str, (gssize)name->len + 1);
    }
    if (area->len > 0) {
        /* Values that follow move by whole blocks, which keeps their alignment and reflinks. */
        if (writer->old_end == writer->tflite->outside_start)
            pad(area, writer->start + AREA_FOOTER - writer->old_end, MFS_DISK_BLOCK);
        mfs_encode_fixed(area, area->len + AREA_FOOTER, 4);
        g_string_append(area, AREA_MARK);
    }
    writer->new_end = writer->start + area->len;
    if (!mfs_flat_finish(&reader, error))
        return false;
    if (area->len > 0 && writer->new_end >= INT32_MAX)
        return mfs_refuse(error, "the new names would lie past the 2 GiB that a flatbuffer can "
                                 "have; rename the source model, and convert it again");
    return mfs_file_write(writer->out, writer->start, area->str, area->len, error);
}

static uint64_t moved(const Writer *writer, uint64_t offset)
{
    return offset < writer->old_end ? offset : offset - writer->old_end + writer->new_end;
}

static bool write_offsets_and_values(const Writer *writer, GError **error)
{
    const GArray *outside = writer->tflite->outside;
    for (guint i = 0; i < outside->len; i++) {
        MfsTfliteOutside old = g_array_index(outside, MfsTfliteOutside, i);
        uint64_t offset = moved(writer, old.offset);
        if (offset != old.offset && !write_number(writer, old.field, offset, 8, error))
            return false;
    }
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(writer->edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        uint64_t offset = moved(writer, edit->entry->tensor.data.offset);
        if (edit->values && !mfs_data_copy(edit->values, writer->out, offset, error))
            return false;
    }
    return true;
}

bool mfs_tflite_stage(const MfsModel *model, const MfsEdits *edits, MfsCommit *commit,
                      GError **error)
{
    const MfsTflite *tflite = model->state;
    g_autoptr(MfsZip) zip = open_appended_zip(tflite);
    uint64_t model_end = zip ? zip->first_header : mfs_file_size(tflite->file);
    Writer writer = {model, tflite, edits, mfs_commit_replace(commit, model->anchor, error)};
    return writer.out && find_area(&writer, model_end, error) &&
           mfs_file_copy(writer.out, 0, tflite->file, 0, writer.start, error) &&
           write_area(&writer, error) &&
           mfs_file_copy(writer.out, writer.new_end, tflite->file, writer.old_end,
                         model_end - writer.old_end, error) &&
           (!zip || mfs_zip_relocate(zip, writer.out, moved(&writer, model_end), error)) &&
           write_offsets_and_values(&writer, error);
}
