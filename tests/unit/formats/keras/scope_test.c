#include "formats/keras/legacy/scope.h"

#include "configs.h"

/* `listed` and `places` are joined by spaces. */
static void expect_places(const char *layer_name, MfsKerasLayer *layer, const char *listed,
                          const char *places)
{
    g_auto(GStrv) words = g_strsplit(listed, " ", -1);
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    for (char **word = words; *word; word++)
        g_ptr_array_add(texts, *word);
    g_autofree MfsLegacyScope *scopes = mfs_legacy_read_scopes(texts, layer_name, layer, false);
    g_autoptr(GString) found = g_string_new(NULL);
    for (guint i = 0; i < texts->len; i++) {
        g_autoptr(GString) place = g_string_new(NULL);
        mfs_legacy_scope_append_name(place, layer, words[i], &scopes[i]);
        g_string_append_printf(found, "%s%s", found->len ? " " : "", place->str);
    }
    cr_expect_str_eq(found->str, places);
}

Test(scope, the_scope_that_repeats_the_layer_goes)
{
    expect_places("dense", NULL, "dense/a:0 dense_3/b:0 sequential/dense/c dense_W:0 d",
                  "a b c W d");
    expect_places("c/bn", NULL, "c/bn/a:0 m/c/bn_1/b:0", "a b");
    expect_places("seq", NULL, "seq_1/seq/dense/a seq/seq_1/b", "dense/a seq_1/b");
}

Test(scope, any_other_scope_stays)
{
    expect_places("dense", NULL, "other/a:0 dense2/b:0 dense_x/c my_dense/d dense dense/ :0 e:1",
                  "other/a dense2/b dense_x/c my_dense/d dense dense/% :0 e:1");
    expect_places(NULL, NULL, "Adam/dense/kernel/m:0", "Adam/dense/kernel/m");
}

#define SEQUENTIAL(name, settings, layers)                                                         \
    LAYER("Sequential", name, settings ",'layers':[" layers "]", "")
#define PAIR(left_settings)                                                                        \
    SEQUENTIAL("pair", "",                                                                         \
               SEQUENTIAL("left", left_settings,                                                   \
                          DENSE("d", "") "," DENSE("only", "")) "," SEQUENTIAL("right", "",        \
                                                                               DENSE("d", "")))

Test(scope, the_config_shows_the_layer_in_a_nested_model)
{
    g_autoptr(MfsKerasConfig) config = parse_config(PAIR(""));
    expect_places("pair", config->model, "only/a:0 only_2/b:0 m/pair/right/d/c only_W pair/own",
                  "left/only/a left/only/b right/d/c left/only/W own");
}

Test(scope, namesakes_go_by_order_unless_one_is_frozen)
{
    g_autoptr(MfsKerasConfig) alike = parse_config(PAIR(""));
    expect_places("pair", alike->model, "d/k:0 d/b:0 d_1/k:0 d_1/b:0",
                  "left/d/k left/d/b right/d/k right/d/b");
    g_autoptr(MfsKerasConfig) frozen = parse_config(PAIR(",'trainable':false"));
    expect_places("pair", frozen->model, "d_1/k:0 d/k:0", "d_1/k d/k");
}

Test(scope, a_numbered_scope_may_be_spelled_like_another_layer)
{
    g_autoptr(MfsKerasConfig) chain = parse_config(
        SEQUENTIAL("m", "", DENSE("d", "") "," DENSE("d_1", "") "," DENSE("d_1_1", "")));
    expect_places("m", chain->model, "d/k d_1/k d_1_1/k", "d/k d_1/k d_1_1/k");
    expect_places("m", chain->model, "d_1/k d_1_1/k d_1_1_1/k", "d/k d_1/k d_1_1/k");
    expect_places("m", chain->model, "d/k d_1_1/k d_1_1_1/k", "d/k d_1/k d_1_1/k");
    expect_places("m", chain->model, "m/d_1/k m/d_1_2/k m/d_1_1/k", "d/k d_1/k d_1_1/k");
    g_autoptr(MfsKerasConfig) weightless =
        parse_config(SEQUENTIAL("m", "", DENSE("d", "") "," LAYER("Activation", "d_1", "", "")));
    expect_places("m", weightless->model, "d_1/k d_1/b", "d/k d/b");
}
