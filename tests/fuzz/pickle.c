/* A pickle that is read loses, renames and gains an item of its first dict, and all else stays. */
#include "fuzz.h"

#include "modelfs/containers/pickle/write.h"

enum { MAX_COMPARED = 2000 };

/* Compares in the order of a walk, until `*steps` are used up. */
static void check_same(const MfsPickleValue *a, const MfsPickleValue *b,
                       const MfsPickleValue *edited, int *steps)
{
    g_assert_cmpint(!a, ==, !b);
    if (!a || a == edited || --*steps < 0)
        return;
    g_assert_cmpint(a->type, ==, b->type);
    if (!mfs_pickle_has_items(a)) {
        g_autoptr(GString) old = g_string_new(NULL);
        g_autoptr(GString) new = g_string_new(NULL);
        mfs_pickle_append_key(old, a);
        mfs_pickle_append_key(new, b);
        g_assert_true(g_string_equal(old, new));
        return;
    }
    g_assert_cmpuint(a->count, ==, b->count);
    for (size_t i = 0; *steps > 0 && i < a->count; i++) {
        check_same(a->items[i].key, b->items[i].key, edited, steps);
        check_same(a->items[i].value, b->items[i].value, edited, steps);
    }
    if (a->call) {
        check_same(a->call->callee, b->call->callee, edited, steps);
        check_same(a->call->arguments, b->call->arguments, edited, steps);
        check_same(a->call->state, b->call->state, edited, steps);
    }
}

static void check_edit(const MfsPickleValue *dict, size_t removed, size_t renamed, GBytes *spliced)
{
    GError *error = NULL;
    MfsData data = mfs_data_of_bytes(spliced);
    g_autoptr(MfsPickle) pickle = mfs_pickle_read(&data, 0, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(pickle->root->count, ==, dict->count);
    const MfsPickleItem *item = pickle->root->items;
    for (size_t i = 0; i < dict->count; i++) {
        int steps = MAX_COMPARED / (int)dict->count;
        if (i == removed)
            continue;
        if (i == renamed)
            g_assert_true(mfs_pickle_equals(item->key, "new"));
        else
            check_same(dict->items[i].key, item->key, dict, &steps);
        check_same(dict->items[i].value, item++->value, dict, &steps);
    }
    g_assert_true(mfs_pickle_equals(item->key, "new"));
}

void fuzz_pickle(GBytes *input)
{
    GError *error = NULL;
    MfsData data = mfs_data_of_bytes(input);
    g_autoptr(MfsPickle) pickle = mfs_pickle_read(&data, 0, &error);
    if (!fuzz_outcome(pickle, &error))
        return;
    const MfsPickleValue *dict = pickle->root;
    if (!mfs_pickle_is_dict(dict) || dict->is_shared || dict->count == 0)
        return;
    size_t removed = data.size % dict->count;
    size_t renamed = (removed + 1) % dict->count;
    if (renamed == removed || !mfs_pickle_is(dict->items[renamed].key, MFS_PICKLE_STRING))
        renamed = dict->count;
    g_autoptr(GString) key = g_string_new("new");
    g_autoptr(GString) none = g_string_new(MFS_PICKLE_OP_NONE);
    g_autoptr(MfsPickleSplice) splice = mfs_pickle_splice_new(pickle);
    mfs_pickle_splice_remove(splice, &dict->items[removed]);
    if (renamed < dict->count)
        mfs_pickle_splice_rename(splice, &dict->items[renamed], key);
    mfs_pickle_splice_add(splice, dict, key, none);
    g_autoptr(GBytes) spliced = mfs_pickle_splice_apply(splice, &error);
    if (fuzz_outcome(spliced, &error))
        check_edit(dict, removed, renamed, spliced);
}
