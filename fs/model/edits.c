#include "modelfs/model/edits.h"

#include <string.h>

/* An edit that owns its name, its values and a reference to their file. */
typedef MfsEntryEdit Record;

typedef struct {
    const MfsEntry *entry;
    Record *previous; /* NULL if the entry had no edit */
} Undo;

struct MfsEdits {
    GHashTable *records;   /* MfsEntry -> Record */
    GPtrArray *order;      /* each MfsEntry that has a record */
    GArray *undos;         /* since the last mfs_edits_keep() */
    size_t change_count;   /* how many of the records change anything */
    GPtrArray *added;      /* the MfsEntrys that mfs_edits_add() made */
    GHashTable *documents; /* MfsDocument -> GBytes */
    bool repairs;
};

static void free_record(void *pointer)
{
    Record *record = pointer;
    if (!record)
        return;
    if (record->values)
        mfs_file_unref(record->values->file);
    g_free((MfsData *)record->values);
    g_free((char *)record->name);
    g_free(record);
}

static void free_added(void *pointer)
{
    MfsEntry *entry = pointer;
    mfs_file_unref(entry->tensor.data.file);
    g_free((uint64_t *)entry->tensor.shape.dims);
    g_free((char *)entry->name);
    g_free(entry);
}

MfsEdits *mfs_edits_new(void)
{
    MfsEdits *edits = g_new0(MfsEdits, 1);
    edits->records = g_hash_table_new_full(NULL, NULL, NULL, free_record);
    edits->order = g_ptr_array_new();
    edits->undos = g_array_new(false, false, sizeof(Undo));
    edits->added = g_ptr_array_new_with_free_func(free_added);
    edits->documents = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
    return edits;
}

void mfs_edits_free(MfsEdits *edits)
{
    if (!edits)
        return;
    mfs_edits_keep(edits);
    g_hash_table_unref(edits->documents);
    g_ptr_array_unref(edits->added);
    g_array_unref(edits->undos);
    g_ptr_array_unref(edits->order);
    g_hash_table_unref(edits->records);
    g_free(edits);
}

/* An entry can be renamed back, and one that was added can be removed again. */
static bool is_change(const Record *edit)
{
    if (!edit)
        return false;
    return edit->entry->added ? !edit->removed : edit->name || edit->values || edit->removed;
}

bool mfs_edits_is_empty(const MfsEdits *edits)
{
    return edits->change_count == 0 && g_hash_table_size(edits->documents) == 0 && !edits->repairs;
}

GPtrArray *mfs_edits_list(const MfsEdits *edits)
{
    GPtrArray *entry_edits = g_ptr_array_sized_new(edits->change_count);
    for (guint i = 0; i < edits->order->len; i++) {
        Record *record = g_hash_table_lookup(edits->records, edits->order->pdata[i]);
        if (is_change(record))
            g_ptr_array_add(entry_edits, record);
    }
    return entry_edits;
}

GPtrArray *mfs_edits_list_added(const MfsEdits *edits)
{
    GPtrArray *added = g_ptr_array_new();
    for (guint i = 0; i < edits->added->len; i++)
        if (is_change(g_hash_table_lookup(edits->records, edits->added->pdata[i])))
            g_ptr_array_add(added, edits->added->pdata[i]);
    return added;
}

MfsEntryEdit mfs_edits_get(const MfsEdits *edits, const MfsEntry *entry)
{
    const Record *record = g_hash_table_lookup(edits->records, entry);
    return record ? *record : (MfsEntryEdit){.entry = entry};
}

const char *mfs_edits_name(const MfsEdits *edits, const MfsEntry *entry)
{
    const char *name = mfs_edits_get(edits, entry).name;
    return name ? name : entry->name;
}

const MfsData *mfs_edits_values(const MfsEdits *edits, const MfsEntry *entry)
{
    const MfsData *values = mfs_edits_get(edits, entry).values;
    return values ? values : &entry->tensor.data;
}

MfsTensor mfs_edits_tensor(const MfsEdits *edits, const MfsEntry *entry)
{
    return (MfsTensor){entry->tensor.dtype, entry->tensor.shape, *mfs_edits_values(edits, entry)};
}

/* Gives back the record that `record` takes the place of. */
static Record *exchange(MfsEdits *edits, const MfsEntry *entry, Record *record)
{
    Record *previous = g_hash_table_lookup(edits->records, entry);
    g_hash_table_steal(edits->records, entry);
    if (record)
        g_hash_table_insert(edits->records, (void *)entry, record);
    edits->change_count += is_change(record);
    edits->change_count -= is_change(previous);
    return previous;
}

void mfs_edits_set(MfsEdits *edits, MfsEntryEdit edit)
{
    Record *record = g_memdup2(&edit, sizeof edit);
    record->name = g_strcmp0(edit.name, edit.entry->name) ? g_strdup(edit.name) : NULL;
    record->values = g_memdup2(edit.values, sizeof *edit.values);
    if (edit.values && edit.values->file)
        mfs_file_ref(edit.values->file);
    Undo undo = {edit.entry, exchange(edits, edit.entry, record)};
    if (!undo.previous)
        g_ptr_array_add(edits->order, (void *)edit.entry);
    g_array_append_val(edits->undos, undo);
}

const MfsEntry *mfs_edits_add(MfsEdits *edits, const MfsEntry *entry)
{
    MfsEntry *copy = g_new(MfsEntry, 1);
    *copy = (MfsEntry){.kind = entry->kind, .role = entry->role, .tensor = entry->tensor};
    copy->added = true;
    copy->name = g_strdup(entry->name);
    copy->tensor.shape.dims =
        g_memdup2(entry->tensor.shape.dims, MAX(entry->tensor.shape.rank, 0) * sizeof(uint64_t));
    if (copy->tensor.data.file)
        mfs_file_ref(copy->tensor.data.file);
    g_ptr_array_add(edits->added, copy);
    mfs_edits_set(edits, (MfsEntryEdit){.entry = copy});
    return copy;
}

void mfs_edits_undo(MfsEdits *edits)
{
    for (guint i = edits->undos->len; i > 0; i--) {
        const Undo *undo = &g_array_index(edits->undos, Undo, i - 1);
        free_record(exchange(edits, undo->entry, undo->previous));
        if (undo->previous)
            continue;
        g_ptr_array_remove_index(edits->order, edits->order->len - 1);
        if (undo->entry->added)
            g_ptr_array_remove_index(edits->added, edits->added->len - 1);
    }
    g_array_set_size(edits->undos, 0);
}

void mfs_edits_keep(MfsEdits *edits)
{
    for (guint i = 0; i < edits->undos->len; i++)
        free_record(g_array_index(edits->undos, Undo, i).previous);
    g_array_set_size(edits->undos, 0);
}

GBytes *mfs_edits_document(const MfsEdits *edits, const MfsDocument *document)
{
    return g_hash_table_lookup(edits->documents, document);
}

void mfs_edits_set_document(MfsEdits *edits, const MfsDocument *document, GBytes *text)
{
    if (text)
        g_hash_table_insert(edits->documents, (void *)document, g_bytes_ref(text));
    else
        g_hash_table_remove(edits->documents, document);
}

bool mfs_edits_repairs(const MfsEdits *edits)
{
    return edits->repairs;
}

void mfs_edits_set_repairs(MfsEdits *edits, bool repairs)
{
    edits->repairs = repairs;
}
