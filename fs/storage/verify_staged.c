#include "verify_staged.h"

#include <string.h>

enum { SAMPLE_SIZE = 64 };

/* An entry of the staged model that waits to be paired, or what one must look like. */
typedef struct Candidate Candidate;
struct Candidate {
    MfsEntryKind kind;
    const char *name;
    const char *key;
    guint index;     /* among the unpaired */
    Candidate *next; /* that looks the same */
};

static guint hash_candidate(const void *pointer)
{
    const Candidate *candidate = pointer;
    return g_str_hash(candidate->name) + (candidate->key ? 31 * g_str_hash(candidate->key) : 0);
}

static gboolean equal_candidates(const void *a_pointer, const void *b_pointer)
{
    const Candidate *a = a_pointer;
    const Candidate *b = b_pointer;
    return a->kind == b->kind && g_str_equal(a->name, b->name) && g_strcmp0(a->key, b->key) == 0;
}

static void drop_paired(GPtrArray *entries)
{
    guint kept = 0;
    for (guint i = 0; i < entries->len; i++)
        if (entries->pdata[i])
            entries->pdata[kept++] = entries->pdata[i];
    g_ptr_array_set_size(entries, (gint)kept);
}

/* Takes the entries that look the same out of `old` and `new`, pairing duplicates in order. */
static void pair_off(GHashTable *successors, const MfsEdits *edits, GPtrArray *old, GPtrArray *new,
                     bool by_key)
{
    g_autofree Candidate *candidates = g_new(Candidate, new->len);
    g_autoptr(GHashTable) waiting = g_hash_table_new(hash_candidate, equal_candidates);
    for (guint i = new->len; i-- > 0;) {
        const MfsEntry *entry = new->pdata[i];
        candidates[i] = (Candidate){entry->kind, entry->name, by_key ? entry->key : NULL, i};
        candidates[i].next = g_hash_table_lookup(waiting, &candidates[i]);
        g_hash_table_add(waiting, &candidates[i]);
    }
    for (guint i = 0; i < old->len; i++) {
        const MfsEntry *entry = old->pdata[i];
        Candidate wanted = {entry->kind, mfs_edits_name(edits, entry), by_key ? entry->key : NULL};
        Candidate *candidate = g_hash_table_lookup(waiting, &wanted);
        if (!candidate)
            continue;
        if (candidate->next)
            g_hash_table_add(waiting, candidate->next);
        else
            g_hash_table_remove(waiting, candidate);
        g_hash_table_insert(successors, g_steal_pointer(&old->pdata[i]),
                            g_steal_pointer(&new->pdata[candidate->index]));
    }
    drop_paired(old);
    drop_paired(new);
}

/* The entries that the staged model should have. */
static GPtrArray *survivors(const MfsCatalogue *before, const MfsEdits *edits)
{
    GPtrArray *entries = g_ptr_array_sized_new(before->entries->len);
    for (guint i = 0; i < before->entries->len; i++)
        if (!mfs_edits_get(edits, before->entries->pdata[i]).removed)
            g_ptr_array_add(entries, before->entries->pdata[i]);
    g_ptr_array_extend_and_steal(entries, mfs_edits_list_added(edits));
    return entries;
}

static const MfsEntry *first_tensor(const GPtrArray *entries)
{
    for (guint i = 0; i < entries->len; i++)
        if (((const MfsEntry *)entries->pdata[i])->kind == MFS_ENTRY_TENSOR)
            return entries->pdata[i];
    return NULL;
}

static bool check_all_paired(const MfsEdits *edits, const GPtrArray *old, const GPtrArray *new,
                             GError **error)
{
    const MfsEntry *lost = first_tensor(old);
    const MfsEntry *stray = first_tensor(new);
    if (lost && stray)
        return mfs_refuse(error, "once saved, %s would show as %s; choose another name",
                          mfs_edits_name(edits, lost), stray->name);
    if (lost)
        return mfs_refuse(error, "once saved, %s would be gone", mfs_edits_name(edits, lost));
    return !stray || mfs_refuse(error, "once saved, %s would appear", stray->name);
}

bool mfs_verify_sample(const MfsData *wanted, const MfsData *found, GError **error)
{
    char samples[2][SAMPLE_SIZE];
    size_t size = MIN(wanted->size, SAMPLE_SIZE);
    return mfs_data_read(wanted, 0, samples[0], size, error) &&
           mfs_data_read(found, 0, samples[1], size, error) &&
           (memcmp(samples[0], samples[1], size) == 0 ||
            mfs_refuse(error, "once saved, it would have other values"));
}

static bool check_sample(const MfsData *wanted, const MfsEntry *entry, GError **error)
{
    const MfsData *found = &entry->tensor.data;
    if (!mfs_data_is_range(wanted) || !mfs_data_is_range(found) ||
        (wanted->file == found->file && wanted->offset == found->offset))
        return true;
    return mfs_verify_sample(wanted, found, error) || mfs_fail_within(error, "%s: ", entry->name);
}

static bool check_pair(const MfsEdits *edits, const MfsEntry *old, const MfsEntry *new,
                       GError **error)
{
    const MfsData *wanted = mfs_edits_values(edits, old);
    if (new->tensor.data.unreadable && !wanted->unreadable)
        return mfs_refuse(error, "once saved, %s would be unreadable: %s", new->name,
                          new->tensor.data.unreadable);
    if (old->tensor.dtype != new->tensor.dtype ||
        !mfs_shape_equal(old->tensor.shape, new->tensor.shape))
        return mfs_refuse(error, "once saved, %s would have another type or shape", new->name);
    MfsEntryEdit edit = mfs_edits_get(edits, old);
    return !(edit.name || edit.values || old->added) || check_sample(wanted, new, error);
}

/* Name clashes are the user's to make and to cure; a missing tensor or a defect never is. */
static GPtrArray *damage_in(const MfsCatalogue *catalogue)
{
    GPtrArray *damage = g_ptr_array_new();
    for (guint i = 0; i < catalogue->findings->len; i++)
        if (((const MfsFinding *)catalogue->findings->pdata[i])->kind != MFS_FINDING_LAYER)
            g_ptr_array_add(damage, catalogue->findings->pdata[i]);
    return damage;
}

static bool check_no_worse(const MfsCatalogue *before, const MfsCatalogue *after, GError **error)
{
    g_autoptr(GPtrArray) old = damage_in(before);
    g_autoptr(GPtrArray) new = damage_in(after);
    if (new->len <= old->len)
        return true;
    const MfsFinding *last = new->pdata[new->len - 1];
    return mfs_refuse(error, "once saved, the model would be damaged: %s", last->problem);
}

GHashTable *mfs_verify_staged(const MfsCatalogue *before, const MfsEdits *edits,
                              const MfsCatalogue *after, GError **error)
{
    g_autoptr(GHashTable) successors = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) kept = survivors(before, edits);
    g_autoptr(GPtrArray) old = g_ptr_array_copy(kept, NULL, NULL);
    g_autoptr(GPtrArray) new = g_ptr_array_copy(after->entries, NULL, NULL);
    pair_off(successors, edits, old, new, true);
    pair_off(successors, edits, old, new, false);
    if (!check_all_paired(edits, old, new, error) || !check_no_worse(before, after, error))
        return NULL;

    for (guint i = 0; i < kept->len; i++) {
        const MfsEntry *entry = kept->pdata[i];
        if (entry->kind == MFS_ENTRY_TENSOR &&
            !check_pair(edits, entry, g_hash_table_lookup(successors, entry), error))
            return NULL;
    }
    return g_steal_pointer(&successors);
}
