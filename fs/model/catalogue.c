#include "modelfs/model/catalogue.h"

#include "modelfs/base/limits.h"

#include <string.h>

/* Each tensor may have a few folders of its own, as in Keras. */
enum { MAX_ENTRIES = 4 * MFS_MAX_TENSORS };

static void clear_finding(void *finding)
{
    g_ptr_array_unref(((MfsFinding *)finding)->entries);
}

MfsCatalogue *mfs_catalogue_new(void)
{
    MfsCatalogue *catalogue = g_new0(MfsCatalogue, 1);
    catalogue->entries = g_ptr_array_new();
    catalogue->documents = g_ptr_array_new();
    catalogue->findings = g_ptr_array_new_with_free_func(clear_finding);
    catalogue->reserved_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    catalogue->arena = mfs_arena_new();
    return catalogue;
}

void mfs_catalogue_free(MfsCatalogue *catalogue)
{
    if (!catalogue)
        return;
    g_ptr_array_unref(catalogue->entries);
    g_ptr_array_unref(catalogue->documents);
    g_ptr_array_unref(catalogue->findings);
    g_hash_table_unref(catalogue->reserved_names);
    mfs_arena_free(catalogue->arena);
    g_free(catalogue);
}

void *mfs_catalogue_alloc(MfsCatalogue *catalogue, size_t size)
{
    return mfs_arena_alloc(catalogue->arena, size);
}

static const char *keep(MfsCatalogue *catalogue, const char *text)
{
    return mfs_arena_strdup(catalogue->arena, text);
}

const char *mfs_catalogue_printf(MfsCatalogue *catalogue, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = mfs_arena_vprintf(catalogue->arena, format, arguments);
    va_end(arguments);
    return text;
}

const char *mfs_catalogue_key(MfsCatalogue *catalogue, const char *key, size_t size)
{
    g_autoptr(GString) text = g_string_sized_new(size);
    for (size_t i = 0; i < size; i++) {
        if (key[i] == '%' || key[i] == '\0')
            g_string_append_printf(text, "%%%02X", key[i]);
        else
            g_string_append_c(text, key[i]);
    }
    return keep(catalogue, text->str);
}

bool mfs_catalogue_check_depth(const char *name, GError **error)
{
    size_t components = 1;
    for (const char *c = name; (c = strchr(c, '/')); c++)
        components++;
    return components <= MFS_MAX_COMPONENTS ||
           mfs_fail(error, MFS_ERROR_LIMIT,
                    "%.60s...: a path has %zu components, and the limit is %d", name, components,
                    MFS_MAX_COMPONENTS);
}

static bool check_limits(const MfsCatalogue *catalogue, const MfsEntry *entry, GError **error)
{
    if ((entry->kind == MFS_ENTRY_TENSOR && catalogue->tensor_count == MFS_MAX_TENSORS) ||
        catalogue->entries->len == MAX_ENTRIES)
        return mfs_fail(error, MFS_ERROR_LIMIT, "it has more than the limit of %d tensors",
                        MFS_MAX_TENSORS);
    if (entry->tensor.shape.rank > MFS_MAX_RANK)
        return mfs_fail(error, MFS_ERROR_LIMIT, "%s: its rank is %d, and the limit is %d",
                        entry->name, entry->tensor.shape.rank, MFS_MAX_RANK);
    return mfs_catalogue_check_depth(entry->name, error);
}

MfsEntry *mfs_catalogue_add(MfsCatalogue *catalogue, const MfsEntry *entry, GError **error)
{
    if (!check_limits(catalogue, entry, error))
        return NULL;
    MfsEntry *copy = mfs_catalogue_alloc(catalogue, sizeof *copy);
    *copy = *entry;
    copy->name = keep(catalogue, *entry->name ? entry->name : "%");
    copy->key = g_strcmp0(entry->key, copy->name) == 0 ? copy->name : keep(catalogue, entry->key);
    copy->target = keep(catalogue, entry->target);
    copy->variable_name = keep(catalogue, entry->variable_name);
    copy->tensor.shape = mfs_shape_copy(entry->tensor.shape, catalogue->arena);
    catalogue->tensor_count += entry->kind == MFS_ENTRY_TENSOR;
    g_ptr_array_add(catalogue->entries, copy);
    return copy;
}

void mfs_catalogue_add_document(MfsCatalogue *catalogue, MfsDocumentKind kind, const char *name,
                                MfsData data)
{
    MfsDocument *document = mfs_catalogue_alloc(catalogue, sizeof *document);
    *document = (MfsDocument){kind, keep(catalogue, name), data};
    g_ptr_array_add(catalogue->documents, document);
}

void mfs_catalogue_add_text(MfsCatalogue *catalogue, MfsDocumentKind kind, const char *name,
                            GBytes *text)
{
    mfs_arena_own(catalogue->arena, g_bytes_ref(text), (GDestroyNotify)g_bytes_unref);
    mfs_catalogue_add_document(catalogue, kind, name, mfs_data_of_bytes(text));
}

const MfsDocument *mfs_catalogue_document(const MfsCatalogue *catalogue, const char *name)
{
    for (guint i = 0; i < catalogue->documents->len; i++) {
        const MfsDocument *document = catalogue->documents->pdata[i];
        if (g_str_equal(document->name, name))
            return document;
    }
    return NULL;
}

MfsFinding *mfs_catalogue_add_finding(MfsCatalogue *catalogue, MfsFindingKind kind,
                                      const char *name, const char *problem, ...)
{
    va_list arguments;
    va_start(arguments, problem);
    g_autofree char *text = g_strdup_vprintf(problem, arguments);
    va_end(arguments);
    MfsFinding *finding = mfs_catalogue_alloc(catalogue, sizeof *finding);
    *finding = (MfsFinding){kind, keep(catalogue, name), g_ptr_array_new(), keep(catalogue, text)};
    g_ptr_array_add(catalogue->findings, finding);
    return finding;
}

size_t mfs_catalogue_count_findings(const MfsCatalogue *catalogue, MfsFindingKind kind)
{
    size_t count = 0;
    for (guint i = 0; i < catalogue->findings->len; i++)
        count += ((const MfsFinding *)catalogue->findings->pdata[i])->kind == kind;
    return count;
}

const char *mfs_role_name(MfsRole role)
{
    static const char *const names[] = {
        [MFS_ROLE_WEIGHT] = "weight",
        [MFS_ROLE_OPTIMIZER] = "optimizer",
        [MFS_ROLE_OTHER] = "other",
    };
    return names[role];
}
