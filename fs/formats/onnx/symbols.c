/* Works out which value each name in the file means. */
#include "onnx.h"

enum { LARGE_TENSOR_BYTES = 128 };

typedef struct {
    MfsOnnx *onnx;
    MfsArena *arena;
    GHashTable *symbols; /* a set, by scope and name */
} Resolver;

static guint hash_symbol(const void *pointer)
{
    const MfsOnnxSymbol *symbol = pointer;
    return g_str_hash(symbol->name) + 31 * g_direct_hash(symbol->scope);
}

static gboolean equal_symbols(const void *a_pointer, const void *b_pointer)
{
    const MfsOnnxSymbol *a = a_pointer;
    const MfsOnnxSymbol *b = b_pointer;
    return a->scope == b->scope && a->is_node == b->is_node && g_str_equal(a->name, b->name);
}

/* The innermost value of this name that `scope` sees. */
static MfsOnnxSymbol *find_value(const Resolver *resolver, const MfsOnnxScope *scope,
                                 const char *name)
{
    MfsOnnxSymbol *found = NULL;
    for (MfsOnnxSymbol wanted = {name, scope}; wanted.scope && !found;
         wanted.scope = wanted.scope->parent)
        found = g_hash_table_lookup(resolver->symbols, &wanted);
    return found;
}

/* The symbol in the mention's own scope, which is made if there is none. */
static MfsOnnxSymbol *declare(Resolver *resolver, MfsOnnxMention *mention)
{
    MfsOnnxSymbol wanted = {mention->name, mention->scope, mention->kind == MFS_ONNX_NODE,
                            .leader = mention};
    MfsOnnxSymbol *symbol = g_hash_table_lookup(resolver->symbols, &wanted);
    if (symbol)
        return symbol;
    symbol = mfs_arena_alloc(resolver->arena, sizeof *symbol);
    *symbol = wanted;
    g_hash_table_add(resolver->symbols, symbol);
    if (!symbol->is_node) {
        symbol->namesake = g_hash_table_lookup(resolver->onnx->values, symbol->name);
        g_hash_table_insert(resolver->onnx->values, (char *)symbol->name, symbol);
        g_ptr_array_add(resolver->onnx->symbols, symbol);
    }
    return symbol;
}

/* A name that nothing defines gets a symbol too, where it is first mentioned. */
static void bind_mentions(Resolver *resolver)
{
    const GPtrArray *mentions = resolver->onnx->mentions;
    for (guint i = 0; i < mentions->len; i++) {
        MfsOnnxMention *mention = mentions->pdata[i];
        if (mention->kind <= MFS_ONNX_COMPUTED || mention->kind == MFS_ONNX_NODE)
            mention->symbol = declare(resolver, mention);
    }
    for (guint i = 0; i < mentions->len; i++) {
        MfsOnnxMention *mention = mentions->pdata[i];
        if (!mention->symbol)
            mention->symbol = find_value(resolver, mention->scope, mention->name);
        if (!mention->symbol)
            mention->symbol = declare(resolver, mention);
    }
    for (guint i = mentions->len; i-- > 0;) {
        MfsOnnxMention *mention = mentions->pdata[i];
        mention->next = mention->symbol->first[mention->kind];
        mention->symbol->first[mention->kind] = mention;
        mention->symbol->count[mention->kind]++;
    }
}

/* onnxruntime puts Constants after the initializers, and sparse initializers last. */
static int compare_load_order(const void *a, const void *b)
{
    const MfsOnnxTensor *x = (*(MfsOnnxMention *const *)a)->tensor;
    const MfsOnnxTensor *y = (*(MfsOnnxMention *const *)b)->tensor;
    return (x->is_constant ? 1 : 2 * x->is_sparse) - (y->is_constant ? 1 : 2 * y->is_sparse);
}

/*
 * onnxruntime 1.24 means to use the last. But it then moves each large inline tensor out of the
 * graph, and in doing so gives its values to the last, before that one's own turn comes.
 */
MfsOnnxMention *mfs_onnx_choose_stored(GPtrArray *mentions)
{
    g_ptr_array_sort(mentions, compare_load_order);
    for (guint i = mentions->len - 1; i-- > 0;) {
        MfsOnnxMention *mention = mentions->pdata[i];
        uint64_t size = mention->tensor->tensor.data.size;
        if (!mention->tensor->is_external && size >= LARGE_TENSOR_BYTES && size != MFS_SIZE_UNKNOWN)
            return mention;
    }
    return mentions->pdata[mentions->len - 1];
}

/* Old models declare each initializer as an input too, and so each of its duplicates. */
static bool inputs_pair_off(const MfsOnnxSymbol *symbol)
{
    return symbol->count[MFS_ONNX_INPUT] == symbol->count[MFS_ONNX_STORED];
}

static void choose_leader(MfsOnnxSymbol *symbol, GPtrArray *stored)
{
    g_ptr_array_set_size(stored, 0);
    MfsOnnxMention *input = inputs_pair_off(symbol) ? symbol->first[MFS_ONNX_INPUT] : NULL;
    for (MfsOnnxMention *each = symbol->first[MFS_ONNX_STORED]; each; each = each->next) {
        g_ptr_array_add(stored, each);
        each->leader = each;
        if (input) {
            input->leader = each;
            input = input->next;
        }
    }
    if (stored->len > 0)
        symbol->leader = mfs_onnx_choose_stored(stored);
}

static bool is_defined_twice(const MfsOnnxSymbol *symbol)
{
    const unsigned *count = symbol->count;
    if (count[MFS_ONNX_COMPUTED] > 0)
        return count[MFS_ONNX_COMPUTED] + count[MFS_ONNX_INPUT] + count[MFS_ONNX_STORED] > 1;
    return count[MFS_ONNX_INPUT] > 1 && !inputs_pair_off(symbol);
}

static guint hash_by_owner(const void *pointer)
{
    const MfsOnnxSymbol *symbol = pointer;
    return g_str_hash(symbol->name) + 31 * g_direct_hash(symbol->scope->owner);
}

static gboolean equal_by_owner(const void *a_pointer, const void *b_pointer)
{
    const MfsOnnxSymbol *a = a_pointer;
    const MfsOnnxSymbol *b = b_pointer;
    return a->scope->owner == b->scope->owner && g_str_equal(a->name, b->name);
}

/*
 * A tensor in a subgraph may hide an outer value. But if another subgraph of the same node uses
 * the outer value, onnxruntime passes it to both, against the standard.
 */
static void mark_unclear_hiding(const MfsOnnx *onnx)
{
    g_autoptr(GHashTable) inner_tensors = g_hash_table_new(hash_by_owner, equal_by_owner);
    for (guint i = 0; i < onnx->symbols->len; i++) {
        MfsOnnxSymbol *symbol = onnx->symbols->pdata[i];
        if (symbol->scope->owner && symbol->count[MFS_ONNX_STORED] > 0)
            g_hash_table_add(inner_tensors, symbol);
    }
    for (guint i = 0; i < onnx->mentions->len; i++) {
        const MfsOnnxMention *use = onnx->mentions->pdata[i];
        if (use->kind != MFS_ONNX_USE && use->kind != MFS_ONNX_OUTPUT)
            continue;
        for (MfsOnnxSymbol wanted = {use->name, use->scope}; wanted.scope != use->symbol->scope;
             wanted.scope = wanted.scope->parent) {
            MfsOnnxSymbol *inner = g_hash_table_lookup(inner_tensors, &wanted);
            if (inner)
                inner->why_unclear = use->symbol->why_unclear =
                    "names a tensor in one branch and an outer value in another, and runtimes "
                    "differ on which the first branch gets";
        }
    }
}

void mfs_onnx_resolve(MfsOnnx *onnx, MfsArena *arena)
{
    g_autoptr(GHashTable) symbols = g_hash_table_new(hash_symbol, equal_symbols);
    bind_mentions(&(Resolver){onnx, arena, symbols});
    g_autoptr(GPtrArray) buffer = g_ptr_array_new();
    for (guint i = 0; i < onnx->symbols->len; i++) {
        MfsOnnxSymbol *symbol = onnx->symbols->pdata[i];
        choose_leader(symbol, buffer);
        if (is_defined_twice(symbol))
            symbol->why_unclear = "is defined twice in one graph, which no runtime accepts";
    }
    for (guint i = 0; i < onnx->mentions->len; i++) {
        MfsOnnxMention *mention = onnx->mentions->pdata[i];
        if (!mention->leader)
            mention->leader = mention->kind == MFS_ONNX_NODE ? mention : mention->symbol->leader;
    }
    mark_unclear_hiding(onnx);
}

bool mfs_onnx_is_defined(const MfsOnnxSymbol *symbol)
{
    return symbol->leader->kind <= MFS_ONNX_COMPUTED;
}

bool mfs_onnx_is_needed(const MfsOnnxSymbol *symbol)
{
    return symbol->first[MFS_ONNX_USE] || symbol->first[MFS_ONNX_OUTPUT];
}

bool mfs_onnx_is_interface(const MfsOnnx *onnx, const MfsOnnxMention *mention)
{
    return mention->scope == &onnx->main &&
           (mention->kind == MFS_ONNX_OUTPUT ||
            (mention->kind == MFS_ONNX_INPUT && !mention->symbol->first[MFS_ONNX_STORED]));
}
