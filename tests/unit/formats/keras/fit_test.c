#include "formats/keras/compile.h"

#include "configs.h"

#define DROPOUT(name, input) LAYER("Dropout", name, "", FROM(input))
#define OUTPUTS(first, second) "[" USE(first) "," USE(second) "]"
#define HEADS(input) DENSE("a", input) "," DENSE("b", input)
#define STORED MODEL(DROPOUT("drop", "x") "," HEADS("drop"), OUTPUTS("a", "b"))
#define WITH_A(a) MODEL(DROPOUT("drop", "x") "," a "," DENSE("b", "drop"), OUTPUTS("a", "b"))

static void expect_fit(const char *text, MfsKerasBinding binding, const char *refusal)
{
    g_autoptr(MfsKerasConfig) stored = parse_config(STORED);
    mfs_keras_layer_mark_weights(layer_at(stored, "a"));
    mfs_keras_layer_mark_weights(layer_at(stored, "b"));
    g_autoptr(MfsKerasConfig) written = parse_config(text);
    GError *error = NULL;
    cr_expect_eq(mfs_keras_check_fit(written, stored, binding, &error), refusal == NULL);
    expect_refusal(error, refusal);
}

static void expect_h5(const char *text, const char *refusal)
{
    expect_fit(text, MFS_KERAS_BOUND_BY_ORDER, refusal);
}

Test(fit, layers_without_weights_come_and_go_unless_bound_by_name)
{
    static const char fewer[] = MODEL(HEADS("x"), OUTPUTS("a", "b"));
    static const char more[] =
        MODEL(DROPOUT("new", "x") "," DROPOUT("drop", "new") "," HEADS("drop"), OUTPUTS("a", "b"));
    expect_h5(fewer, NULL);
    expect_h5(more, NULL);
    expect_fit(fewer, MFS_KERAS_BOUND_BY_NAME, "lacks the layer 'drop'");
    expect_fit(more, MFS_KERAS_BOUND_BY_NAME, "stores nothing for the layer 'new'");
}

Test(fit, layers_with_weights_do_not)
{
    expect_h5(MODEL(DENSE("a", "x"), USE("a")), "lacks the layer 'b'");
    expect_h5(MODEL(DENSE("new", "x") "," HEADS("new"), OUTPUTS("a", "b")),
              "stores nothing for the layer 'new'");
    expect_h5(MODEL(DENSE("drop", "x") "," HEADS("drop"), OUTPUTS("a", "b")),
              "stores nothing for the layer 'drop'");
    expect_h5("{'class_name':'Model','config':{'name':'net'}}", "lacks the layer 'a'");
}

Test(fit, a_class_may_change_unless_it_is_the_key)
{
    static const char other[] = WITH_A(LAYER("MyDense", "a", ",'units':2", FROM("drop")));
    expect_h5(other, NULL);
    expect_fit(other, MFS_KERAS_BOUND_BY_CLASS, "stored under its class, Dense");
}

Test(fit, settings_that_shape_the_weights_stay)
{
    expect_h5(WITH_A(LAYER("Dense", "a", ",'units':2,'activation':'relu'", FROM("drop"))), NULL);
    expect_h5(WITH_A(LAYER("Dense", "a", ",'units':3", FROM("drop"))), "depend on its \"units\"");
    expect_h5(WITH_A(LAYER("Dense", "a", "", FROM("drop"))), "depend on its \"units\"");
    expect_h5(WITH_A(LAYER("Dense", "a", ",'units':2,'use_bias':false", FROM("drop"))),
              "depend on its \"use_bias\"");
    expect_h5(WITH_A(LAYER("Dense", "a", ",'units':2,'use_bias':true", FROM("drop"))), NULL);
}

Test(fit, wiring_that_reorders_the_weights_is_refused)
{
    expect_h5(MODEL(HEADS("x"), OUTPUTS("b", "a")), "the wrong weights");
    expect_h5(MODEL(HEADS("x"), "{'y':" USE("a") ",'x':" USE("b") "}"), "the wrong weights");
    expect_h5(MODEL(HEADS("x"), USE("a")), "the wrong weights");
    expect_h5(MODEL(HEADS("x") "," DROPOUT("last", "b"), OUTPUTS("a", "last")),
              "the wrong weights");
}

Test(fit, what_would_make_a_loader_spin_is_refused)
{
    expect_h5(WITH_A(DENSE("a", "nowhere")), "a layer 'nowhere'");
    expect_h5(WITH_A(LAYER("Dense", "a", ",'units':2", "[['drop',1,0]]")), "a call of 'drop'");
    expect_h5(MODEL(DROPOUT("drop", "a") "," HEADS("drop"), OUTPUTS("a", "b")), "feeds itself");
    expect_h5(MODEL(DROPOUT("aside", "aside") "," HEADS("x"), OUTPUTS("a", "b")), "feeds itself");
    expect_h5(MODEL(DROPOUT("a", "x") "," HEADS("x"), OUTPUTS("a", "b")), "two layers called 'a'");
}

Test(fit, a_long_chain_needs_no_stack)
{
    g_autoptr(GString) layers = g_string_new(DROPOUT("0", "x"));
    for (int i = 1; i <= 30000; i++)
        g_string_append_printf(layers, "," DROPOUT("%d", "%d"), i, i, i - 1);
    g_autofree char *text = g_strdup_printf(MODEL("%s", USE("30000")), layers->str);
    g_autoptr(MfsKerasConfig) config = parse_config(text);
    cr_expect(mfs_keras_check_fit(config, config, MFS_KERAS_BOUND_BY_NAME, NULL));
}

Test(fit, compile_keys_must_be_outputs)
{
    g_autoptr(MfsKerasConfig) config = parse_config(STORED);
    g_autoptr(GBytes) text = json_text("{'loss':{'a':'mse','drop':'mse'}}");
    g_autoptr(MfsJson) settings = mfs_json_parse(text, NULL);
    GError *error = NULL;
    MfsKerasCompiled model = {mfs_json_root(settings), config->model->record, KERAS_2_15};
    cr_expect_not(mfs_keras_check_compile(model, &error));
    expect_refusal(error, "name 'drop', which is no output");
}
