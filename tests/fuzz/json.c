/* JSON keeps its tokens through indenting, and its strings through decoding and encoding. */
#include "fuzz.h"

#include "modelfs/base/json.h"

static MfsJson *parse_sound(GBytes *text)
{
    GError *error = NULL;
    MfsJson *json = mfs_json_parse(text, &error);
    g_assert_no_error(error);
    return json;
}

static void respell_string(const MfsJsonValue *value, MfsJsonSplice *splice)
{
    size_t size;
    g_autofree char *text = mfs_json_string(value, &size);
    g_assert_nonnull(text);
    if (!g_utf8_validate_len(text, size, NULL))
        return;
    g_assert_true(mfs_json_equals(value, text));
    mfs_json_splice_string(splice, value, text);
}

static void respell(const MfsJsonValue *value, MfsJsonSplice *splice)
{
    int64_t integer;
    if (mfs_json_integer(value, &integer))
        g_assert_true(mfs_json_is(value, MFS_JSON_NUMBER));
    if (mfs_json_is(value, MFS_JSON_STRING))
        respell_string(value, splice);
    size_t count = 0;
    MFS_JSON_FOREACH (item, value) {
        respell(item, splice);
        if (mfs_json_is(value, MFS_JSON_OBJECT))
            respell(mfs_json_value_of(item), splice);
        count++;
    }
    g_assert_cmpuint(count, ==, mfs_json_count(value));
}

static void count_difference(void *count, G_GNUC_UNUSED const char *place, const MfsJsonValue *a,
                             const MfsJsonValue *b)
{
    g_assert_true(a || b);
    ++*(size_t *)count;
}

static size_t differences(const MfsJson *a, const MfsJson *b)
{
    size_t count = 0;
    mfs_json_diff(a, b, count_difference, &count);
    return count;
}

static void check_rewriting(const MfsJson *json)
{
    g_autoptr(GBytes) compact = mfs_json_compact(json);
    g_autoptr(GBytes) indented = mfs_json_indent(json);
    g_autoptr(MfsJson) reread = parse_sound(indented);
    g_autoptr(GBytes) compact_again = mfs_json_compact(reread);
    g_assert_true(g_bytes_equal(compact, compact_again));

    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    respell(mfs_json_root(json), splice);
    g_autoptr(GBytes) spliced = mfs_json_splice_apply(splice);
    g_autoptr(MfsJson) respelled = parse_sound(spliced);
    g_assert_cmpuint(differences(json, respelled), ==, 0);
}

void fuzz_json(GBytes *input)
{
    GError *error = NULL;
    g_autoptr(MfsJson) whole = mfs_json_parse(input, &error);
    if (fuzz_outcome(whole, &error)) {
        check_rewriting(whole);
        return;
    }
    g_autoptr(GBytes) first = NULL;
    g_autoptr(GBytes) second = NULL;
    fuzz_split(input, &first, &second);
    g_autoptr(MfsJson) a = mfs_json_parse(first, NULL);
    g_autoptr(MfsJson) b = a ? mfs_json_parse(second, NULL) : NULL;
    if (b)
        g_assert_true((differences(a, b) == 0) == (differences(b, a) == 0));
}
