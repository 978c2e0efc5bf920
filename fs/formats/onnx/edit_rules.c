/* Decides which edits leave a model computing what it did. */
#include "onnx.h"

static bool encloses(const MfsOnnxScope *outer, const MfsOnnxScope *inner)
{
    while (inner && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

static bool keeps_name(const MfsEdits *edits, const MfsOnnxMention *mention)
{
    MfsEntryEdit edit = mfs_onnx_edit_of(edits, mention);
    return !edit.name && !edit.removed;
}

/* A name that is used but never defined is free: giving it to a tensor mends the model. */
static bool occupies_name(const MfsEdits *edits, const MfsOnnxSymbol *symbol)
{
    for (const MfsOnnxMention *each = symbol->first[MFS_ONNX_STORED]; each; each = each->next)
        if (keeps_name(edits, each))
            return true;
    return keeps_name(edits, symbol->leader) &&
           (mfs_onnx_is_defined(symbol) || !mfs_onnx_is_needed(symbol));
}

static bool refuse_taken(const char *key, GError **error)
{
    return mfs_refuse(error,
                      "the graph, or one around or inside it, has another value named %s; choose "
                      "another name",
                      key);
}

/* The tree keeps tensors apart, but does not show the values that nodes compute. */
static bool check_name_is_free(const MfsOnnx *onnx, const MfsEdits *edits,
                               const MfsOnnxSymbol *symbol, const char *key, GError **error)
{
    for (const MfsOnnxSymbol *other = g_hash_table_lookup(onnx->values, key); other;
         other = other->namesake)
        if ((encloses(other->scope, symbol->scope) || encloses(symbol->scope, other->scope)) &&
            occupies_name(edits, other))
            return refuse_taken(key, error);
    return true;
}

/* Inputs and outputs show in two folders, but their names come from one stock. */
static bool check_interface(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                            const char *key, GError **error)
{
    const GPtrArray *interface = ((const MfsOnnx *)model->state)->interface;
    const MfsOnnxSymbol *symbol = ((const MfsOnnxMention *)entry->origin)->symbol;
    for (guint i = 0; i < interface->len; i++) {
        const MfsEntry *other = interface->pdata[i];
        g_autofree char *other_key = mfs_onnx_new_key(model, edits, other, NULL);
        bool is_same_value = ((const MfsOnnxMention *)other->origin)->symbol == symbol;
        if (!other_key || is_same_value == g_str_equal(key, other_key))
            continue;
        return is_same_value ? mfs_refuse(error, "it is both an input and an output; give both "
                                                 "the new name at once, with modelfs rename")
                             : refuse_taken(key, error);
    }
    return true;
}

static bool check_is_clear(const MfsOnnxSymbol *symbol, GError **error)
{
    return !symbol->why_unclear ||
           mfs_refuse(error, "'%s' %s; export the model again", symbol->name, symbol->why_unclear);
}

/* It is also asked when a held rename is taken back, as the old name may have been given away. */
static bool check_name(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                       GError **error)
{
    const MfsOnnxMention *mention = entry->origin;
    g_autofree char *key = mfs_onnx_new_key(model, edits, entry, error);
    if (!key || mention->kind == MFS_ONNX_NODE)
        return key != NULL;
    if (!check_interface(model, edits, entry, key, error))
        return false;
    if (!mfs_edits_get(edits, entry).name)
        return true;
    if (!*mention->name)
        return mfs_refuse(error, "it has no name, so nothing can use it; remove it instead");
    return check_is_clear(mention->symbol, error) &&
           check_name_is_free(model->state, edits, mention->symbol, key, error);
}

static bool check_removal(const MfsOnnx *onnx, const MfsOnnxMention *mention, GError **error)
{
    const MfsOnnxSymbol *symbol = mention->symbol;
    if (mention->kind != MFS_ONNX_STORED)
        return mfs_refuse(error, "modelfs only renames inputs, outputs and nodes");
    if (!check_is_clear(symbol, error))
        return false;
    /* A subgraph's inputs are matched by position, so none of them can go. */
    bool is_used = mfs_onnx_is_needed(symbol) || symbol->first[MFS_ONNX_PARAMETER] ||
                   (symbol->first[MFS_ONNX_INPUT] && symbol->scope != &onnx->main);
    return !is_used || symbol->leader != mention ||
           mfs_refuse(error, "the graph uses it, and only a tensor that nothing uses can be "
                             "removed; to blank it, overwrite it with zeros");
}

static bool overlap(const MfsData *a, const MfsData *b)
{
    return a->file == b->file &&
           MAX(a->offset, b->offset) < MIN(a->offset + a->size, b->offset + b->size);
}

static bool check_overwrite(const MfsOnnx *onnx, const MfsOnnxTensor *stored, GError **error)
{
    if (stored->is_sparse)
        return mfs_refuse(error, "a sparse tensor cannot be overwritten; use the onnx package");
    for (guint i = 0; stored->is_external && i < onnx->external->len; i++) {
        const MfsOnnxTensor *other = onnx->external->pdata[i];
        if (other != stored && overlap(&other->tensor.data, &stored->tensor.data))
            return mfs_refuse(error,
                              "another tensor shares its bytes in %s; load the model and save it "
                              "with the onnx package to part them",
                              mfs_file_name(stored->tensor.data.file));
    }
    return true;
}

bool mfs_onnx_check_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                         GError **error)
{
    if (entry->added)
        return mfs_refuse(error, "nothing in an ONNX graph would use a new tensor; add it, with "
                                 "its nodes, in the onnx package");
    const MfsOnnxMention *mention = entry->origin;
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    bool is_allowed =
        edit.removed ? check_removal(model->state, mention, error)
                     : check_name(model, edits, entry, error) &&
                           (!edit.values || check_overwrite(model->state, mention->tensor, error));
    return is_allowed || mfs_fail_within(error, "%s: ", entry->name);
}

static bool is_output_of_model(const MfsOnnx *onnx, const MfsOnnxSymbol *symbol)
{
    const MfsOnnxMention *output = symbol->first[MFS_ONNX_OUTPUT];
    while (output && output->scope != &onnx->main)
        output = output->next;
    return output != NULL;
}

void mfs_onnx_warn_of_edit(const MfsModel *model, const MfsEdits *edits, const MfsEntry *entry,
                           GPtrArray *warnings)
{
    const MfsOnnx *onnx = model->state;
    const MfsOnnxMention *mention = entry->origin;
    const MfsOnnxSymbol *symbol = mention->symbol;
    MfsEntryEdit edit = mfs_edits_get(edits, entry);
    if (mention->kind != MFS_ONNX_STORED)
        return;
    if (edit.values && symbol->leader != mention)
        g_ptr_array_add(warnings, g_strdup_printf("onnxruntime uses another tensor named %s, so "
                                                  "the new values change nothing",
                                                  entry->key));
    if (edit.name && symbol->leader == mention && is_output_of_model(onnx, symbol))
        g_ptr_array_add(warnings, g_strdup_printf("%s is also an output of the model, so callers "
                                                  "must fetch it by its new name",
                                                  entry->key));
}

/* Of three duplicates, which one onnxruntime uses can change when another is taken away. */
static bool check_same_choice(const MfsEdits *edits, const MfsOnnxSymbol *symbol, GError **error)
{
    g_autoptr(GPtrArray) namesakes = g_ptr_array_new();
    for (MfsOnnxMention *each = symbol->first[MFS_ONNX_STORED]; each; each = each->next)
        if (mfs_onnx_stay_namesakes(edits, each, symbol->leader))
            g_ptr_array_add(namesakes, each);
    return namesakes->len == 0 || mfs_onnx_choose_stored(namesakes) == symbol->leader ||
           mfs_refuse(error,
                      "onnxruntime would use another of the tensors named %s than it does now; "
                      "part them all at once, with modelfs rename --duplicates",
                      symbol->name);
}

/* `a.b` and `a/b` show as duplicates, and so can be moved to one new name together. */
static bool check_keys_stay_apart(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    g_autoptr(GHashTable) old_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) entry_edits = mfs_edits_list(edits);
    for (guint i = 0; i < entry_edits->len; i++) {
        const MfsEntryEdit *edit = entry_edits->pdata[i];
        if (edit->entry->kind != MFS_ENTRY_TENSOR || !edit->name || edit->removed)
            continue;
        g_autofree char *key = mfs_onnx_new_key(model, edits, edit->entry, error);
        if (!key)
            return false;
        const char *other = g_hash_table_lookup(old_keys, key);
        if (other && !g_str_equal(other, edit->entry->key))
            return mfs_refuse(error, "%s and %s would both be named %s; choose two names", other,
                              edit->entry->key, key);
        g_hash_table_insert(old_keys, g_steal_pointer(&key), (char *)edit->entry->key);
    }
    return true;
}

bool mfs_onnx_check_all_edits(const MfsModel *model, const MfsEdits *edits, GError **error)
{
    const GPtrArray *symbols = ((const MfsOnnx *)model->state)->symbols;
    for (guint i = 0; i < symbols->len; i++) {
        const MfsOnnxSymbol *symbol = symbols->pdata[i];
        if (symbol->count[MFS_ONNX_STORED] > 2 && !check_same_choice(edits, symbol, error))
            return false;
    }
    return check_keys_stay_apart(model, edits, error);
}
