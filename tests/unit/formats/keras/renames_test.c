#include "formats/keras/documents.h"

#include "configs.h"

/* `pairs` is "old path=new name", joined by commas. */
static MfsKerasRenames *renames_for(const MfsKerasConfig *config, const char *pairs)
{
    MfsKerasRenames *renames = mfs_keras_renames_new();
    g_auto(GStrv) each = g_strsplit(pairs, ",", -1);
    for (char **pair = each; *pair; pair++) {
        g_auto(GStrv) sides = g_strsplit(*pair, "=", 2);
        mfs_keras_renames_set(renames, layer_at(config, sides[0]), sides[1]);
    }
    return renames;
}

static void expect_renamed(const char *before, const char *pairs, const char *after)
{
    g_autoptr(MfsKerasConfig) config = parse_config(before);
    g_autoptr(MfsKerasRenames) renames = renames_for(config, pairs);
    g_autoptr(GBytes) text = json_text(before);
    expect_json(mfs_keras_rename_record(text, renames, KERAS_2_15, NULL), after);
    g_autoptr(GBytes) written = json_text(after);
    expect_json(mfs_keras_unrename_record(written, renames, KERAS_2_15, NULL), before);
}

static void expect_compiled(const char *model, const char *pairs, const char *before,
                            const char *after)
{
    g_autoptr(MfsKerasConfig) config = parse_config(model);
    g_autoptr(MfsKerasRenames) renames = renames_for(config, pairs);
    g_autoptr(GBytes) text = json_text(before);
    expect_json(mfs_keras_rename_compile(text, config->model, renames, KERAS_2_15, NULL), after);
    g_autoptr(GBytes) written = json_text(after);
    expect_json(mfs_keras_unrename_compile(written, config->model, renames, KERAS_2_15, NULL),
                before);
}

#define CHAIN(first, second) MODEL(DENSE(first, "x") "," DENSE(second, first), "[" USE(second) "]")

Test(renames, names_can_be_swapped)
{
    expect_renamed(CHAIN("a", "b"), "a=b,b=a", CHAIN("b", "a"));
}

Test(renames, every_other_byte_stays)
{
#define ODD(name)                                                                                  \
    MODEL(LAYER("Dense", name,                                                                     \
                ",  'activation' : 'tanh','n':[NaN,-Infinity,0.10,99999999999999999999],"          \
                "'like':['tanh',0,0],'s':'\\ud83d\\ude00\\/'",                                     \
                FROM("x")),                                                                        \
          "[" USE(name) "]")
    expect_renamed(ODD("tanh"), "tanh=out", ODD("out"));
}

Test(renames, each_model_is_its_own_scope)
{
#define NESTED(outer, model, inner)                                                                \
    MODEL(DENSE(outer, "x") "," LAYER("Model", model,                                              \
                                      WIRING(INPUT("x") "," DENSE(inner, "x"), "x", USE(inner)),   \
                                      FROM(outer)),                                                \
          "[['" model "',1,0]]")
    expect_renamed(NESTED("d", "m", "d"), "d=e", NESTED("e", "m", "d"));
    expect_renamed(NESTED("d", "m", "d"), "m d=e", NESTED("d", "m", "e"));
    expect_renamed(NESTED("d", "m", "d"), "m=d,d=m,m d=f", NESTED("m", "d", "f"));
}

Test(renames, keyword_tensors_follow_but_constants_do_not)
{
#define OP(name)                                                                                   \
    MODEL(DENSE(name, "x") "," LAYER("TFOpLambda", "op", "",                                       \
                                     "['_CONSTANT_VALUE',-1,2,{'y':" USE(name) ",'name':'a'}]"),   \
          "[" USE("op") "]")
    expect_renamed(OP("a"), "a=b", OP("b"));
}

Test(renames, keras_3_references_are_only_those_that_it_tags)
{
#define TAGGED(name)                                                                               \
    MODEL(DENSE(name, "x") "," LAYER(                                                              \
              "Add", "op", "",                                                                     \
              "{'args':[{'config':{'keras_history':" USE(name) "}}],"                              \
                                                               "'kwargs':{'how':['a',0,0]}}"),     \
          USE("op"))
    expect_renamed(TAGGED("a"), "a=b", TAGGED("b"));
}

Test(renames, an_op_layer_keeps_its_prefix_out_of_its_config)
{
#define GRAPH_OP(name)                                                                             \
    MODEL("{'class_name':'TensorFlowOpLayer','name':'tf_op_layer_" name                            \
          "','config':{'name':'" name "'},'inbound_nodes':[" FROM("x") "]}",                       \
          USE("tf_op_layer_" name))
    expect_renamed(GRAPH_OP("add"), "tf_op_layer_add=tf_op_layer_sum", GRAPH_OP("sum"));
}

Test(renames, the_model_and_a_wrapped_layer_in_a_record_with_copies)
{
#define SEQUENTIAL(model, wrapper, wrapped)                                                        \
    "'class_name':'Sequential','config':{'name':'" model "','layers':[{'class_name':'Wrap',"       \
    "'config':{'name':'" wrapper "','layer':{'class_name':'GRU','config':{'name':'" wrapped        \
    "'}}}}]}"
#define SAVED(model, wrapper, wrapped)                                                             \
    "{'name':'" model "'," SEQUENTIAL(model, wrapper, wrapped) ",'model_config':{" SEQUENTIAL(     \
        model, wrapper, wrapped) "},'training_config':{'loss':{'" wrapper "':'mse'}}}"
    expect_renamed(SAVED("m", "w", "g"), "=n,w=v,w g=h", SAVED("n", "v", "h"));
}

Test(renames, a_sequential_of_keras_1_is_a_bare_list)
{
#define BARE(name)                                                                                 \
    "{'class_name':'Sequential','config':[{'class_name':'Dense','config':{'name':'" name "'}}]}"
    expect_renamed(BARE("a"), "a=b", BARE("b"));
}

#define HEADS(outputs) MODEL(DENSE("a", "x") "," DENSE("config", "x"), outputs)

Test(renames, compile_keys_follow_the_outputs)
{
    expect_compiled(HEADS("[" USE("a") "," USE("config") "]"), "a=config,config=a",
                    "{'loss':{'a':'a','config':1},'metrics':{'class_name':'M','config':{}}}",
                    "{'loss':{'config':'a','a':1},'metrics':{'class_name':'M','config':{}}}");
}

Test(renames, later_outputs_of_one_layer_are_numbered)
{
    expect_compiled(HEADS("[" USE("a") ",['a',0,1]]"), "a=z", "{'loss_weights':{'a':1,'a_1':2}}",
                    "{'loss_weights':{'z':1,'z_1':2}}");
}

Test(renames, the_keys_of_dict_outputs_stay)
{
#define DICT(name) MODEL(DENSE(name, "x"), "{'a':" USE(name) "}")
    expect_renamed(DICT("a"), "a=z", DICT("z"));
    expect_compiled(DICT("a"), "a=z", "{'loss':{'a':'mse'}}", "{'loss':{'a':'mse'}}");
}

Test(renames, a_text_from_before_a_held_rename_is_refused)
{
    g_autoptr(MfsKerasConfig) config = parse_config(CHAIN("a", "b"));
    g_autoptr(MfsKerasRenames) renames = renames_for(config, "a=c");
    g_autoptr(GBytes) stale = json_text(CHAIN("a", "b"));
    GError *error = NULL;
    cr_expect_null(mfs_keras_unrename_record(stale, renames, KERAS_2_15, &error));
    expect_refusal(error, "a pending rename has changed");
}

/* Stages a rename of the layer "norm" under an optimizer with these `patterns`. */
static void expect_patterns(const char *patterns, const char *staged, const char *refusal)
{
#define OPTIMIZER "{'optimizer_config':{'config':{'exclude_from_weight_decay':[%s]}}}"
    g_autoptr(MfsKerasConfig) config = parse_config(CHAIN("norm", "norm_1"));
    mfs_keras_layer_mark_weights(layer_at(config, "norm"));
    mfs_keras_layer_mark_weights(layer_at(config, "norm_1"));
    g_autofree char *settings = g_strdup_printf(OPTIMIZER, patterns);
    g_autoptr(GBytes) text = json_text(settings);
    g_autoptr(MfsCatalogue) catalogue = mfs_catalogue_new();
    g_autoptr(MfsEdits) edits = mfs_edits_new();
    mfs_catalogue_add_text(catalogue, MFS_DOCUMENT_JSON, MFS_KERAS_TRAINING_CONFIG, text);
    g_auto(MfsKerasDocuments)
        documents = {catalogue, edits, config, renames_for(config, "norm=a.b")};
    g_auto(MfsKerasNewDocuments) new = {0};
    GError *error = NULL;
    mfs_keras_documents_stage(&documents, &new, &error);
    expect_refusal(error, refusal);
    g_autofree char *expected = staged ? g_strdup_printf(OPTIMIZER, staged) : NULL;
    if (staged)
        expect_json(g_steal_pointer(&new.training_config_text), expected);
    else
        cr_expect_null(new.training_config_text);
}

Test(renames, an_optimizers_patterns_follow_or_refuse)
{
    expect_patterns("'bias','norm_1'", NULL, NULL);
    expect_patterns("'bias','^norm/'", "'bias','^a\\\\.b/'", NULL);
    expect_patterns("'norm'", NULL, "by the pattern 'norm'");
    expect_patterns("'('", NULL, "by the pattern '('");
    expect_patterns("'(.*)*(.*)*(.*)*(.*)*\\\\1[0#]'", NULL, "would choose others");
    g_autoptr(GString) many = g_string_new("'x'");
    for (int i = 0; i < 256; i++)
        g_string_append(many, ",'x'");
    expect_patterns(many->str, NULL, "than the limit of 256");
}

Test(renames, keras_3_does_not_number_outputs)
{
    g_autoptr(MfsKerasConfig) config = parse_config(
        MODEL(DENSE("a", "x") "," DENSE("a_1", "x"), "[" USE("a") ",['a',0,1]," USE("a_1") "]"));
    g_autoptr(MfsKerasRenames) renames = renames_for(config, "a=z");
    g_autoptr(GBytes) text = json_text("{'loss':{'a':1,'a_1':2}}");
    expect_json(
        mfs_keras_rename_compile(text, config->model, renames, (MfsKerasVersion){3, 15}, NULL),
        "{'loss':{'z':1,'a_1':2}}");
}

Test(renames, legal_names)
{
    static const struct {
        const char *name;
        bool allow_slash;
        const char *refusal;
    } cases[] = {
        {"0a_b.c-D", false, NULL},      {"a/b", true, NULL},
        {"a/b", false, "takes no '/'"}, {"", true, "would reject"},
        {"_a", true, "would reject"},   {"a b", true, "would reject"},
        {"a:0", true, "would reject"},  {"\xc3\xa9", true, "would reject"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        mfs_keras_check_name(cases[i].name, cases[i].allow_slash, &error);
        expect_refusal(error, cases[i].refusal);
    }
}
