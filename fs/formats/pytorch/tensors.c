/* Turns the calls by which a pickle rebuilds a tensor into an entry of the catalogue. */
#include "pytorch.h"

#include "modelfs/base/text.h"

#include <string.h>

#define REBUILD "torch._utils._rebuild_"

enum { MAX_WRAPPERS = 8 };

typedef enum { NO_TENSOR, STRIDED, STORAGE, ARRAY, SPARSE, NESTED, META } Kind;

/* A tensor without the calls that make it a Parameter or a subclass. */
typedef struct {
    Kind kind;
    const MfsPickleValue *value;
    const MfsPickleValue *arguments;
    const MfsPickleValue *dtype; /* of a strided tensor whose storage is untyped */
    const MfsPickleValue *flags; /* {"conj": True, "neg": True} */
} Form;

struct MfsTorchTensorReader {
    MfsCatalogue *catalogue;
    const MfsTorchFile *file;
    const MfsTorchPickle *pickle;
    GHashTable *views;   /* a set of MfsTorchView */
    GHashTable *arrays;  /* MfsPickleValue -> its first MfsEntry */
    uint64_t array_room; /* bounds the copies that arrays with the same bytes can cause */
};

static Form form_of_call(const char *function, const MfsPickleValue *arguments)
{
    const char *what = g_str_has_prefix(function, REBUILD) ? function + strlen(REBUILD) : "";
    if (g_str_equal(what, "tensor_v2"))
        return (Form){STRIDED, NULL, arguments, NULL, mfs_pickle_at(arguments, 6)};
    if (g_str_equal(what, "tensor_v3"))
        return (Form){STRIDED, NULL, arguments, mfs_pickle_at(arguments, 6),
                      mfs_pickle_at(arguments, 7)};
    Kind kind = mfs_text_is_one_of(what, "tensor qtensor")    ? STRIDED
                : g_str_equal(what, "sparse_tensor")          ? SPARSE
                : g_str_equal(what, "nested_tensor")          ? NESTED
                : g_str_equal(what, "meta_tensor_no_storage") ? META
                                                              : NO_TENSOR;
    return (Form){kind, NULL, arguments};
}

static bool wraps_first_argument(const char *function)
{
    return g_str_has_prefix(function, REBUILD "parameter") ||
           g_str_has_prefix(function, REBUILD "device_tensor_from") ||
           mfs_text_is_one_of(function,
                              "torch.nn.parameter.Parameter torch.autograd.variable.Variable");
}

static Form form_of(const MfsPickleValue *value)
{
    /* The oldest files have the wrapped tensor in the state. */
    for (int i = 0; i < MAX_WRAPPERS && wraps_first_argument(mfs_pickle_callee(value)); i++)
        value = mfs_pickle_argument(value, 0) ? mfs_pickle_argument(value, 0)
                                              : mfs_pickle_at(mfs_pickle_state(value), 0);
    if (mfs_pickle_is(value, MFS_PICKLE_PERSISTENT)) {
        bool is_storage = mfs_pickle_equals(mfs_pickle_at(mfs_pickle_at(value, 0), 0), "storage");
        return (Form){is_storage ? STORAGE : NO_TENSOR, value};
    }
    const char *function = mfs_pickle_callee(value);
    if (!*function || mfs_torch_is_array(value))
        return (Form){*function ? ARRAY : NO_TENSOR, value};
    if (strstr(function, "tensor._rebuild_from_type"))
        return form_of_call(mfs_pickle_global(mfs_pickle_argument(value, 0)),
                            mfs_pickle_argument(value, 2));
    return form_of_call(function, value->call->arguments);
}

bool mfs_torch_is_tensor(const MfsPickleValue *value)
{
    return form_of(value).kind != NO_TENSOR;
}

static guint hash_view(const void *pointer)
{
    const MfsTorchView *view = pointer;
    guint hash = g_direct_hash(view->storage) + 31 * (guint)view->layout.offset;
    for (int i = 0; i < view->layout.shape.rank; i++)
        hash = 1000003 * hash + 131 * view->layout.shape.dims[i] + view->layout.strides[i];
    return hash;
}

static gboolean equal_views(const void *left, const void *right)
{
    const MfsTorchView *a = left;
    const MfsTorchView *b = right;
    return a->storage == b->storage && a->dtype == b->dtype && a->flips == b->flips &&
           a->layout.offset == b->layout.offset &&
           mfs_shape_equal(a->layout.shape, b->layout.shape) &&
           memcmp(a->layout.strides, b->layout.strides, a->layout.shape.rank * sizeof(uint64_t)) ==
               0;
}

MfsTorchTensorReader *mfs_torch_tensor_reader_new(MfsCatalogue *catalogue, const MfsTorchFile *file,
                                                  const MfsTorchPickle *pickle)
{
    MfsTorchTensorReader *reader = g_new(MfsTorchTensorReader, 1);
    *reader = (MfsTorchTensorReader){catalogue,
                                     file,
                                     pickle,
                                     g_hash_table_new(hash_view, equal_views),
                                     g_hash_table_new(NULL, NULL),
                                     2 * g_bytes_get_size(pickle->pickle->bytes)};
    return reader;
}

void mfs_torch_tensor_reader_free(MfsTorchTensorReader *reader)
{
    g_hash_table_unref(reader->views);
    g_hash_table_unref(reader->arrays);
    g_free(reader);
}

static bool fail_malformed(GError **error)
{
    return mfs_damaged(error, "the pickle's description of this tensor is malformed");
}

/* `sizes` is a tuple or a torch.Size. */
static bool parse_sizes(MfsArena *arena, const MfsPickleValue *sizes, MfsShape *shape,
                        GError **error)
{
    if (g_str_equal(mfs_pickle_callee(sizes), "torch.Size"))
        sizes = mfs_pickle_argument(sizes, 0);
    if (!mfs_pickle_has_items(sizes))
        return fail_malformed(error);
    if (sizes->count > MFS_MAX_RANK)
        return mfs_fail(error, MFS_ERROR_LIMIT, "its rank is %u, and the limit is %d", sizes->count,
                        MFS_MAX_RANK);
    uint64_t *dims = mfs_arena_alloc(arena, sizes->count * sizeof *dims);
    *shape = (MfsShape){(int)sizes->count, dims};
    for (size_t i = 0; i < sizes->count; i++)
        if (!mfs_pickle_size(sizes->items[i].value, &dims[i]))
            return fail_malformed(error);
    return true;
}

static bool is_flagged(const MfsPickleValue *flags, const char *name)
{
    const MfsPickleValue *flag = mfs_pickle_at(flags, 2) ? NULL : mfs_pickle_get(flags, name);
    return mfs_pickle_is_true(flag);
}

/* The arguments begin (storage, offset, shape, strides). A bare storage is one long row. */
static bool parse_view(MfsTorchTensorReader *reader, const Form *form, MfsTorchStorageId *id,
                       MfsTorchView *view, GError **error)
{
    static const uint64_t unit_stride = 1;
    MfsArena *arena = reader->catalogue->arena;
    MfsStrides *layout = &view->layout;
    const MfsPickleValue *stored = form->value ? form->value : mfs_pickle_at(form->arguments, 0);
    if (!mfs_torch_parse_storage_id(mfs_pickle_at(stored, 0), id))
        return fail_malformed(error);
    view->storage = g_hash_table_lookup(reader->pickle->storages, id->key);
    view->dtype = form->dtype ? mfs_torch_parse_dtype(form->dtype) : id->dtype;
    layout->width = mfs_dtype_width(view->dtype);
    layout->swap = reader->file->is_big_endian ? mfs_tensor_swap_unit(id->dtype) : 0;
    if (is_flagged(form->flags, "neg"))
        view->flips = MFS_TORCH_FLIP_REAL | MFS_TORCH_FLIP_IMAGINARY;
    if (is_flagged(form->flags, "conj"))
        view->flips ^= MFS_TORCH_FLIP_IMAGINARY;
    uint64_t offset = 0;
    MfsShape strides = {1, &unit_stride};
    if (form->kind == STORAGE) {
        uint64_t *count = mfs_arena_alloc(arena, sizeof *count);
        *count = id->count - MIN(id->count, id->view_offset);
        layout->shape = (MfsShape){1, count};
    } else if (!parse_sizes(arena, mfs_pickle_at(form->arguments, 2), &layout->shape, error) ||
               !parse_sizes(arena, mfs_pickle_at(form->arguments, 3), &strides, error)) {
        return false;
    } else if (!mfs_pickle_size(mfs_pickle_at(form->arguments, 1), &offset)) {
        return fail_malformed(error);
    }
    layout->strides = strides.dims;
    return (strides.rank == layout->shape.rank && (layout->swap <= 1 || view->dtype == id->dtype) &&
            g_uint64_checked_mul(&layout->offset, offset + id->view_offset, layout->width)) ||
           fail_malformed(error);
}

static const char *why_not_read(const MfsTorchView *view)
{
    MfsDtypeKind kind = mfs_dtype_info(view->dtype)->kind;
    if (view->dtype == MFS_DTYPE_OPAQUE)
        return "its dtype is one that modelfs does not know";
    if (view->dtype == MFS_DTYPE_QUINT4X2 || view->dtype == MFS_DTYPE_QUINT2X4)
        return "modelfs does not read quantized tensors of under 8 bits";
    if (view->flips && kind != MFS_KIND_FLOAT && kind != MFS_KIND_COMPLEX)
        return "modelfs does not read negated views of integers";
    return NULL;
}

/* The view that tied tensors share. */
static MfsTorchView *intern_view(MfsTorchTensorReader *reader, const MfsTorchView *wanted,
                                 GError **error)
{
    MfsArena *arena = reader->catalogue->arena;
    MfsTorchView *view = g_hash_table_lookup(reader->views, wanted);
    if (view)
        return view;
    MfsStrided *strided = mfs_strided_new(&wanted->storage->data, &wanted->layout, error);
    if (!strided)
        return NULL;
    view = mfs_arena_alloc(arena, sizeof *view);
    *view = *wanted;
    view->strided = mfs_arena_own(arena, strided, (GDestroyNotify)mfs_strided_free);
    view->next = view->storage->views;
    view->storage->views = view;
    g_hash_table_add(reader->views, view);
    return view;
}

static bool leave_unreadable(MfsTensor *tensor, const char *why, GError **error)
{
    tensor->data.unreadable = why;
    return mfs_tensor_size(tensor->dtype, tensor->shape, &tensor->data.size, error);
}

/* A tensor without its bytes leaves the others readable, and can be removed. */
static bool describe_strided(MfsTorchTensorReader *reader, const Form *form, MfsEntry *entry,
                             GError **error)
{
    MfsCatalogue *catalogue = reader->catalogue;
    MfsTorchNode *node = entry->origin;
    MfsTorchStorageId id;
    MfsTorchView wanted = {0};
    if (!parse_view(reader, form, &id, &wanted, error))
        return false;
    entry->tensor = (MfsTensor){wanted.dtype, wanted.layout.shape};
    if (why_not_read(&wanted))
        return leave_unreadable(&entry->tensor, why_not_read(&wanted), error);
    g_autoptr(GError) cause = NULL;
    MfsTorchView *view = node->view = wanted.storage ? intern_view(reader, &wanted, &cause) : NULL;
    if (!view) {
        const char *why = mfs_arena_printf(catalogue->arena, "its storage %s: %s", id.key,
                                           cause ? cause->message : "the file does not have it");
        mfs_catalogue_add_finding(catalogue, MFS_FINDING_DEFECT, entry->name,
                                  "%s; fetch the file again", why);
        return leave_unreadable(&entry->tensor, why, error);
    }
    entry->tensor.data = mfs_torch_flip_signs(mfs_strided_data(view->strided), view->dtype,
                                              view->flips, catalogue->arena);
    const MfsEntry *tied = view->tensors ? view->tensors->entry : NULL;
    entry->same_as = tied && tied->same_as ? tied->same_as : tied;
    node->next_tied = view->tensors;
    view->tensors = node;
    return true;
}

static bool add_array(MfsTorchTensorReader *reader, const MfsPickleValue *value, MfsEntry *entry,
                      GError **error)
{
    MfsArena *arena = reader->catalogue->arena;
    MfsTorchNode *node = entry->origin;
    entry->same_as = g_hash_table_lookup(reader->arrays, value);
    if (entry->same_as) {
        entry->tensor = entry->same_as->tensor;
        return (node->entry = mfs_catalogue_add(reader->catalogue, entry, error)) != NULL;
    }
    MfsNpyHeader header;
    GBytes *bytes = mfs_torch_parse_array(value, &header);
    MfsData stored = {.unreadable = "it is a NumPy array of Python objects, or in an odd order"};
    entry->tensor = (MfsTensor){MFS_DTYPE_OPAQUE, {header.rank, header.dims}, stored};
    if (bytes) {
        stored = mfs_data_of_bytes(mfs_arena_own(arena, bytes, (GDestroyNotify)g_bytes_unref));
        if (stored.size > reader->array_room)
            return mfs_fail(error, MFS_ERROR_LIMIT,
                            "NumPy arrays pass the limit of twice the size of their pickle");
        reader->array_room -= stored.size;
        MfsStrided *view;
        if (!mfs_npy_as_tensor(&header, &stored, arena, &entry->tensor, &view, error))
            return false;
    }
    node->entry = mfs_catalogue_add(reader->catalogue, entry, error);
    g_hash_table_insert(reader->arrays, (void *)value, (void *)node->entry);
    return node->entry != NULL;
}

/* The tensors that have no plain values to show. */
static bool describe_other(MfsArena *arena, const Form *form, MfsTensor *tensor, GError **error)
{
    if (form->kind == NESTED) {
        tensor->shape.rank = MFS_RANK_NULL;
        tensor->data.unreadable = "modelfs does not read nested tensors";
        return true;
    }
    if (form->kind == META) {
        tensor->dtype = mfs_torch_parse_dtype(mfs_pickle_at(form->arguments, 0));
        return parse_sizes(arena, mfs_pickle_at(form->arguments, 1), &tensor->shape, error) &&
               leave_unreadable(tensor, "it was on the meta device, so no values were saved",
                                error);
    }
    /* (layout, (one or two tensors of indices, values, shape, ...)) */
    const MfsPickleValue *parts = mfs_pickle_at(form->arguments, 1);
    const MfsPickleValue *shape = mfs_pickle_at(parts, 2);
    return parse_sizes(arena, mfs_torch_is_tensor(shape) ? mfs_pickle_at(parts, 3) : shape,
                       &tensor->shape, error) &&
           leave_unreadable(tensor, "modelfs does not read sparse tensors", error);
}

bool mfs_torch_add_tensor(MfsTorchTensorReader *reader, const MfsPickleValue *value,
                          MfsEntry *entry, GError **error)
{
    MfsTorchNode *node = entry->origin;
    Form form = form_of(value);
    if (form.kind == ARRAY)
        return add_array(reader, form.value, entry, error);
    bool is_described =
        form.kind == STRIDED || form.kind == STORAGE
            ? describe_strided(reader, &form, entry, error)
            : describe_other(reader->catalogue->arena, &form, &entry->tensor, error);
    node->entry = is_described ? mfs_catalogue_add(reader->catalogue, entry, error) : NULL;
    return node->entry != NULL;
}
