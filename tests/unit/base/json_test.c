#include "modelfs/base/json.h"
#include "modelfs/base/limits.h"

#include <criterion/criterion.h>

static MfsJson *try_parse(const char *text, size_t size, GError **error)
{
    /* An exact copy with no NUL after it, so that the sanitizer sees a read past the end. */
    g_autoptr(GBytes) bytes = g_bytes_new(text, size);
    return mfs_json_parse(bytes, error);
}

static MfsJson *parse(const char *text)
{
    g_autoptr(GError) error = NULL;
    MfsJson *json = try_parse(text, strlen(text), &error);
    cr_assert(json, "%s: %s", text, error->message);
    return json;
}

static void expect_text(GBytes *taken, const char *expected)
{
    g_autoptr(GBytes) bytes = taken;
    g_autofree char *text = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    cr_expect_str_eq(text, expected);
}

Test(json, walks_containers)
{
    g_autoptr(MfsJson) json = parse(" {\"a\": [1, [2, {}], null], \"b\": true, \"a\": [ ] } ");
    const MfsJsonValue *root = mfs_json_root(json);
    cr_expect_eq(mfs_json_count(root), 3);
    const MfsJsonValue *first = mfs_json_value_of(mfs_json_first(root));
    cr_expect_eq(mfs_json_count(first), 3);
    cr_expect(mfs_json_is(mfs_json_at(first, 2), MFS_JSON_NULL));
    cr_expect_null(mfs_json_at(first, 3));
    cr_expect(mfs_json_is_true(mfs_json_get(root, "b")));
    size_t size;
    const char *last = mfs_json_span(mfs_json_get(root, "a"), &size);
    cr_expect(size == 3 && memcmp(last, "[ ]", 3) == 0);
}

Test(json, takes_null_and_the_wrong_type)
{
    g_autoptr(MfsJson) json = parse("[\"a\", 1]");
    const MfsJsonValue *root = mfs_json_root(json);
    int64_t integer;
    cr_expect_null(mfs_json_get(root, "a"));
    cr_expect_null(mfs_json_value_of(mfs_json_first(root)));
    cr_expect_null(mfs_json_next(root));
    cr_expect_null(mfs_json_string(mfs_json_at(root, 1), NULL));
    cr_expect_null(mfs_json_first(mfs_json_get(NULL, "a")));
    cr_expect_not(mfs_json_integer(mfs_json_first(root), &integer));
}

Test(json, takes_the_numbers_that_python_writes)
{
    g_autoptr(MfsJson) json = parse("[NaN, Infinity, -Infinity, -0, 1e5, 1.5E-3, 0.0]");
    cr_expect_eq(mfs_json_count(mfs_json_root(json)), 7);
    MFS_JSON_FOREACH (item, mfs_json_root(json))
        cr_expect(mfs_json_is(item, MFS_JSON_NUMBER));
}

Test(json, reads_only_integers_that_fit)
{
    g_autoptr(MfsJson) json =
        parse("[9223372036854775807, -9223372036854775808, 9223372036854775808, 1.0, 1e2, NaN]");
    const MfsJsonValue *root = mfs_json_root(json);
    int64_t integer;
    cr_expect(mfs_json_integer(mfs_json_at(root, 0), &integer) && integer == INT64_MAX);
    cr_expect(mfs_json_integer(mfs_json_at(root, 1), &integer) && integer == INT64_MIN);
    for (size_t i = 2; i < 6; i++)
        cr_expect_not(mfs_json_integer(mfs_json_at(root, i), &integer));
}

Test(json, decodes_escapes)
{
    g_autoptr(MfsJson) json =
        parse("[\"\\\"\\/\\n\\u00fc\\ud83d\\ude00\", \"a\\u0000b\", \"\\ud800\\u0041\"]");
    const MfsJsonValue *root = mfs_json_root(json);
    cr_expect(mfs_json_equals(mfs_json_at(root, 0), "\"/\nü😀"));
    cr_expect_not(mfs_json_equals(mfs_json_at(root, 0), "\"/\nü😀!"));
    cr_expect_not(mfs_json_equals(mfs_json_at(root, 1), "a"));
    size_t size;
    g_autofree char *with_nul = mfs_json_string(mfs_json_at(root, 1), &size);
    cr_expect(size == 3 && memcmp(with_nul, "a\0b", 4) == 0);
    g_autofree char *lone = mfs_json_string(mfs_json_at(root, 2), NULL);
    cr_expect_str_eq(lone, "\xed\xa0\x80\x41");
}

Test(json, says_where_the_grammar_is_broken)
{
    static const char *const cases[][2] = {
        {"", "a value, but the text ends; it may be cut off"},
        {"{\"a\" \"b\" c,,}", "':' at line 1, column 6"},
        {"{\"a\": 1,}", "a key at line 1, column 9"},
        {"{a: 1}", "a key at line 1, column 2"},
        {"[1,\n 2,]", "a value at line 2, column 4"},
        {"[1 2]", "',' or ']' at line 1, column 4"},
        {"[1:2]", "',' or ']' at line 1, column 3"},
        {"{\"a\": 1]", "',' or '}' at line 1, column 8"},
        {"[[1]", "',' or ']', but the text ends; it may be cut off"},
        {"[,1]", "a value at line 1, column 2"},
        {"{} {}", "the end of the text at line 1, column 4"},
        {"[01]", "a value at line 1, column 2"},
        {"[1.]", "a value at line 1, column 2"},
        {"[-NaN]", "a value at line 1, column 2"},
        {"tru", "a value at line 1, column 1"},
        {"[\"a", "a closed string with valid escapes, but the text ends; it may be cut off"},
        {"\"\\u12", "a closed string with valid escapes at line 1, column 1"},
        {"\"\\x\"", "a closed string with valid escapes at line 1, column 1"},
        {"\"a\nb\"", "an escape instead of a control character at line 1, column 3"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *expected = g_strconcat("invalid JSON: expected ", cases[i][1], NULL);
        cr_assert_null(try_parse(cases[i][0], strlen(cases[i][0]), &error), "%s", cases[i][0]);
        cr_expect_str_eq(error->message, expected);
    }
    cr_expect_null(try_parse("{}\0", 3, NULL));
}

static MfsJson *parse_nested(size_t depth, GError **error)
{
    g_autofree char *text = g_strnfill(2 * depth, '[');
    memset(text + depth, ']', depth);
    return try_parse(text, 2 * depth, error);
}

Test(json, limits_nesting)
{
    g_autoptr(MfsJson) deepest = parse_nested(MFS_MAX_NESTING, NULL);
    cr_expect_not_null(deepest);
    cr_expect_null(parse_nested(MFS_MAX_NESTING + 1, NULL));
    g_autoptr(GError) error = NULL;
    cr_assert_null(parse_nested(1000000, &error));
    cr_expect(g_error_matches(error, MFS_ERROR, MFS_ERROR_LIMIT));
    cr_expect_str_eq(error->message, "JSON nested more than 200 deep");
}

Test(json, takes_a_million_keys)
{
    g_autoptr(GString) text = g_string_new("{");
    for (int i = 1; i < 1000000; i++)
        g_string_append(text, "\"k\":[0],");
    g_autoptr(MfsJson) json = parse(g_string_append(text, "\"last\":true}")->str);
    cr_expect_eq(mfs_json_count(mfs_json_root(json)), 1000000);
    cr_expect(mfs_json_is_true(mfs_json_get(mfs_json_root(json), "last")));
}

Test(json, respaces_without_changing_a_token)
{
    g_autoptr(MfsJson) json = parse("{\"a\\u0041\" :[1.50 , NaN,{ }],\n\"b\":[]}");
    expect_text(mfs_json_compact(json), "{\"a\\u0041\":[1.50,NaN,{}],\"b\":[]}");
    expect_text(mfs_json_indent(json),
                "{\n  \"a\\u0041\": [\n    1.50,\n    NaN,\n    {}\n  ],\n  \"b\": []\n}\n");
}

Test(json, quotes_any_bytes)
{
    static const char text[] = "\"\\\n\0\x1b\xc2\x9bü\xff\xe2\x82";
    g_autoptr(GString) out = g_string_new(NULL);
    mfs_json_append_string(out, text, sizeof text - 1);
    cr_expect_str_eq(out->str, "\"\\\"\\\\\\n\\u0000\\u001b\\u009bü\uFFFD\uFFFD\uFFFD\"");
}

Test(json, splices_in_any_order_and_keeps_the_rest)
{
    g_autoptr(MfsJson) json = parse(" { \"a\" : [1, 2],\t\"b\":\"\\u0041\" }\n");
    const MfsJsonValue *root = mfs_json_root(json);
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    mfs_json_splice_raw(splice, mfs_json_get(root, "a"), "0");
    mfs_json_splice_string(splice, mfs_json_first(root), "x\"y");
    mfs_json_splice_raw(splice, mfs_json_get(root, "a"), "null");
    mfs_json_splice_raw(splice, mfs_json_get(root, "absent"), "7");
    expect_text(mfs_json_splice_apply(splice), " { \"x\\\"y\" : null,\t\"b\":\"\\u0041\" }\n");
}

Test(json, splices_remove_members_with_their_commas)
{
    static const char *const expected[] = {
        "{\"a\": 1, \"b\": 2 ,\"c\": 3}",
        "{\"b\": 2 ,\"c\": 3}",
        "{\"a\": 1 ,\"c\": 3}",
        "{\"c\": 3}",
        "{\"a\": 1, \"b\": 2 }",
        "{\"b\": 2 }",
        "{\"a\": 1 }",
        "{}",
    };
    g_autoptr(MfsJson) json = parse(expected[0]);
    for (unsigned removed = 0; removed < G_N_ELEMENTS(expected); removed++) {
        g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
        unsigned bit = 0;
        MFS_JSON_FOREACH (key, mfs_json_root(json))
            mfs_json_splice_remove(splice, removed >> bit++ & 1 ? key : NULL);
        expect_text(mfs_json_splice_apply(splice), expected[removed]);
    }
}

Test(json, splices_surround_and_unwrap_what_also_changes_within)
{
    g_autoptr(MfsJson) json = parse("{\"a\": 1, \"b\": [[2]]}");
    const MfsJsonValue *root = mfs_json_root(json);
    const MfsJsonValue *list = mfs_json_get(root, "b");
    g_autoptr(MfsJsonSplice) splice = mfs_json_splice_new(json);
    mfs_json_splice_remove(splice, mfs_json_key(root, "a"));
    mfs_json_splice_surround(splice, mfs_json_key(root, "a"), "\"z\": 0, ", "");
    mfs_json_splice_surround(splice, root, "[", "]");
    mfs_json_splice_unwrap(splice, list);
    mfs_json_splice_raw(splice, mfs_json_first(mfs_json_first(list)), "3");
    expect_text(mfs_json_splice_apply(splice), "[{\"z\": 0, \"b\": [3]}]");
}

static void note_difference(void *out, const char *place, const MfsJsonValue *a,
                            const MfsJsonValue *b)
{
    g_string_append_printf(out, "%s%s ", !a ? "+" : !b ? "-" : "", place);
}

Test(json, diff_names_each_place_once)
{
    g_autoptr(MfsJson) a = parse("{\"s\":\"A\",\"l\":[1,{\"n\":2}],\"x\":0,\"x\":1,\"old\":{}}");
    g_autoptr(MfsJson) b = parse("{\"l\": [1, {\"n\": 3}, 4], \"x\": 1, \"\\u0073\": \"\\u0041\"}");
    g_autoptr(GString) places = g_string_new(NULL);
    mfs_json_diff(a, b, note_difference, places);
    cr_expect_str_eq(places->str, ".l[1].n +.l[2] -.old ");
}
