/* Finds the places at which two documents differ. The parser has bounded the depth. */
#include "document.h"

#include <string.h>

typedef struct {
    GString *place;
    MfsJsonDifferenceVisitor visit;
    void *context;
} Walk;

static void compare(const Walk *walk, const MfsJsonValue *a, const MfsJsonValue *b);

static GBytes *decoded(const MfsJsonValue *string)
{
    size_t size;
    char *text = mfs_json_string(string, &size);
    return g_bytes_new_take(text, size);
}

/* Of a repeated key, the last value. */
static GHashTable *members_of(const MfsJsonValue *object)
{
    GHashTable *members =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    MFS_JSON_FOREACH (key, object)
        g_hash_table_insert(members, decoded(key), (void *)mfs_json_value_of(key));
    return members;
}

/* Compares the members that `object` names, and takes them out of both tables. */
static void compare_members(const Walk *walk, const MfsJsonValue *object, GHashTable *a,
                            GHashTable *b)
{
    size_t length = walk->place->len;
    MFS_JSON_FOREACH (key, object) {
        g_autoptr(GBytes) name = decoded(key);
        g_string_append_c(walk->place, '.');
        g_string_append_len(walk->place, key->text + 1, key->size - 2);
        compare(walk, g_hash_table_lookup(a, name), g_hash_table_lookup(b, name));
        g_string_truncate(walk->place, length);
        g_hash_table_remove(a, name);
        g_hash_table_remove(b, name);
    }
}

static void compare_objects(const Walk *walk, const MfsJsonValue *a, const MfsJsonValue *b)
{
    g_autoptr(GHashTable) members_a = members_of(a);
    g_autoptr(GHashTable) members_b = members_of(b);
    compare_members(walk, a, members_a, members_b);
    compare_members(walk, b, members_a, members_b);
}

static void compare_arrays(const Walk *walk, const MfsJsonValue *a, const MfsJsonValue *b)
{
    size_t length = walk->place->len;
    a = mfs_json_first(a);
    b = mfs_json_first(b);
    for (size_t i = 0; a || b; i++, a = mfs_json_next(a), b = mfs_json_next(b)) {
        g_string_append_printf(walk->place, "[%zu]", i);
        compare(walk, a, b);
        g_string_truncate(walk->place, length);
    }
}

static bool are_equal_strings(const MfsJsonValue *a, const MfsJsonValue *b)
{
    if (!mfs_json_is(a, MFS_JSON_STRING) || !mfs_json_is(b, MFS_JSON_STRING))
        return false;
    g_autoptr(GBytes) text_a = decoded(a);
    g_autoptr(GBytes) text_b = decoded(b);
    return g_bytes_equal(text_a, text_b);
}

static void compare(const Walk *walk, const MfsJsonValue *a, const MfsJsonValue *b)
{
    if (a == b || (a && b && a->size == b->size && memcmp(a->text, b->text, a->size) == 0))
        return;
    if (mfs_json_is(a, MFS_JSON_OBJECT) && mfs_json_is(b, MFS_JSON_OBJECT))
        compare_objects(walk, a, b);
    else if (mfs_json_is(a, MFS_JSON_ARRAY) && mfs_json_is(b, MFS_JSON_ARRAY))
        compare_arrays(walk, a, b);
    else if (!are_equal_strings(a, b))
        walk->visit(walk->context, walk->place->len ? walk->place->str : ".", a, b);
}

void mfs_json_diff(const MfsJson *a, const MfsJson *b, MfsJsonDifferenceVisitor visit,
                   void *context)
{
    g_autoptr(GString) place = g_string_new(NULL);
    compare(&(Walk){place, visit, context}, a->values, b->values);
}
