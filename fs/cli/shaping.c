#include "shaping.h"

#include "modelfs/base/escape.h"
#include "modelfs/tree/naming.h"
#include "modelfs/values/cast.h"
#include "substitution.h"
#include "terminal.h"

#include <stdio.h>
#include <string.h>

static const char *dtype;
static GPtrArray *renames;
static GPtrArray *transposes;

const MfsFlag mfs_shaping_flags[] = {
    {0, "dtype", "TYPE", "cast floating-point and quantised tensors, as to bfloat16", &dtype},
    {0, "rename", "EXPR", "change the new paths by 's/REGEX/NEW/'; repeatable", .values = &renames},
    {0, "transpose", "GLOB=AXES", "permute axes, as in '**/kernel=1,0'; repeatable",
     .values = &transposes},
    {0},
};

/* As PyTorch's users and the trainers' options abbreviate the types. */
static const char *expand_abbreviation(const char *name)
{
    static const char *const pairs[][2] = {
        {"bf16", "bfloat16"}, {"fp16", "float16"}, {"f16", "float16"},
        {"half", "float16"},  {"fp32", "float32"}, {"f32", "float32"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (g_str_equal(name, pairs[i][0]))
            return pairs[i][1];
    return name;
}

static bool parse_dtype(const char *text, MfsDtype *result, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text, -1);
    const MfsDtypeInfo *type = mfs_dtype_find(expand_abbreviation(lower));
    if (type && mfs_cast_is_target(type->dtype)) {
        *result = type->dtype;
        return true;
    }
    g_autoptr(GString) choices = g_string_new(NULL);
    for (MfsDtype each = MFS_DTYPE_COUNT; each-- > 0;)
        if (mfs_cast_is_target(each))
            g_string_append_printf(choices, "%s%s", choices->len ? ", " : "", mfs_dtype_name(each));
    return mfs_fail(error, MFS_ERROR_USAGE, "cannot cast to %s; --dtype takes %s", text,
                    choices->str);
}

static bool parse_axes(const char *text, MfsTransposition *transposition)
{
    g_auto(GStrv) numbers = g_strsplit(text, ",", -1);
    guint rank = g_strv_length(numbers);
    bool seen[MFS_MAX_RANK] = {0};
    for (guint i = 0; i < rank; i++) {
        guint64 axis;
        if (rank > MFS_MAX_RANK ||
            !g_ascii_string_to_unsigned(g_strstrip(numbers[i]), 10, 0, rank - 1, &axis, NULL) ||
            seen[axis])
            return false;
        seen[axis] = true;
        transposition->axes[i] = (int)axis;
    }
    transposition->rank = (int)rank;
    return rank > 0;
}

static bool parse_transposition(const char *text, GArray *transpositions, GError **error)
{
    const char *equals = strrchr(text, '=');
    MfsTransposition transposition = {text};
    if (!equals || equals == text || !parse_axes(equals + 1, &transposition))
        return mfs_fail(error, MFS_ERROR_USAGE,
                        "--transpose %s: expected GLOB=AXES, where AXES has each number from 0 up "
                        "once, as in '**/kernel=3,2,0,1'",
                        text);
    g_autofree char *glob = g_strndup(text, (size_t)(equals - text));
    transposition.glob = mfs_naming_glob(glob, error);
    if (transposition.glob)
        g_array_append_val(transpositions, transposition);
    return transposition.glob != NULL;
}

static void clear_transposition(void *transposition)
{
    g_regex_unref(((MfsTransposition *)transposition)->glob);
}

bool mfs_shaping_parse(MfsShaping *shaping, GError **error)
{
    g_autoptr(GPtrArray) expressions = renames ? g_steal_pointer(&renames) : g_ptr_array_new();
    g_autoptr(GPtrArray) texts = g_steal_pointer(&transposes);
    g_ptr_array_add(expressions, NULL);
    *shaping = (MfsShaping){
        .rewrite = mfs_substitutions_apply,
        .context = mfs_substitutions_parse((char *const *)expressions->pdata, error),
        .transpositions = g_array_new(false, false, sizeof(MfsTransposition)),
    };
    g_array_set_clear_func(shaping->transpositions, clear_transposition);
    if (!shaping->context)
        return false;
    for (guint i = 0; texts && i < texts->len; i++)
        if (!parse_transposition(texts->pdata[i], shaping->transpositions, error))
            return false;
    return !dtype || parse_dtype(dtype, &shaping->dtype, error);
}

void mfs_shaping_clear(MfsShaping *shaping)
{
    g_clear_pointer(&shaping->context, g_ptr_array_unref);
    g_clear_pointer(&shaping->transpositions, g_array_unref);
}

MfsTransfer *mfs_shaping_select(const MfsShaping *shaping, MfsSession *source, const char *typed,
                                const char *new_top)
{
    g_autoptr(GError) error = NULL;
    MfsTransfer *transfer = mfs_transfer_new(source, typed, new_top, shaping, &error);
    if (!transfer) {
        mfs_complain("%s", error->message);
        return NULL;
    }
    mfs_substitutions_warn_of_unused(shaping->context, source);
    for (guint i = 0; i < shaping->transpositions->len; i++) {
        const MfsTransposition *each = &g_array_index(shaping->transpositions, MfsTransposition, i);
        if (!each->was_used)
            mfs_complain("warning: --transpose %s matches no tensor of rank %d; a glob applies to "
                         "the source's paths, as modelfs ls prints them",
                         each->text, each->rank);
    }
    return transfer;
}

void mfs_shaping_print(const MfsTransfer *transfer)
{
    g_autoptr(GString) shape = g_string_new(NULL);
    for (size_t i = 0; i < mfs_transfer_count(transfer); i++) {
        const MfsTransferred *each = mfs_transfer_get(transfer, i);
        g_autofree char *path = mfs_printable(each->new_path);
        mfs_shape_append(g_string_truncate(shape, 0), each->tensor.shape);
        printf("%s\t%s\t%s\n", path, mfs_dtype_name(each->tensor.dtype), shape->str);
    }
}
