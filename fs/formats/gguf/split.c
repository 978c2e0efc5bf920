/*
 * Recognises GGUF files, and finds the parts of a split model. There is no index: the parts are
 * named NAME-00001-of-00003.gguf and so on, and each has keys that give its number and the totals.
 */
#include "gguf.h"

#include "modelfs/base/head.h"
#include "modelfs/base/progress.h"

#include <inttypes.h>
#include <string.h>

/* llama.cpp refuses these keys in any other type. */
static const struct {
    const char *key;
    MfsGgufType type;
} split_keys[] = {
    {MFS_GGUF_SPLIT_NUMBER, MFS_GGUF_U16},
    {MFS_GGUF_SPLIT_COUNT, MFS_GGUF_U16},
    {MFS_GGUF_SPLIT_TENSORS, MFS_GGUF_I32},
};

/* A file that was merged from parts has a count of 0. */
static uint64_t count_parts(const MfsGgufPart *part)
{
    return MAX(mfs_gguf_find_integer(part->pairs, MFS_GGUF_SPLIT_COUNT, 1), 1);
}

/* From 1, as in the files' names. */
static uint64_t number_of(const MfsGgufPart *part)
{
    return mfs_gguf_find_integer(part->pairs, MFS_GGUF_SPLIT_NUMBER, 0) + 1;
}

static char *name_ending(uint64_t number, uint64_t count)
{
    return g_strdup_printf("-%05" PRIu64 "-of-%05" PRIu64 ".gguf", number, count);
}

/* The name of the model's part `number`, or NULL if `part` is not named as its keys say. */
static char *name_of_sibling(const MfsGgufPart *part, uint64_t number)
{
    const char *name = mfs_file_name(part->file);
    g_autofree char *own = name_ending(number_of(part), count_parts(part));
    size_t stem = strlen(name) - strlen(own);
    if (strlen(name) < strlen(own) || g_ascii_strcasecmp(name + stem, own) != 0)
        return NULL;
    g_autofree char *other = name_ending(number, count_parts(part));
    const char *suffix = strrchr(name, '.'); /* in whichever case it is written */
    return g_strdup_printf("%.*s%.*s%s", (int)stem, name, (int)strcspn(other, "."), other, suffix);
}

static char *find_first_part(MfsFolder *folder, MfsFile *file)
{
    /* A first part has the vocabulary, which is too large to parse for every file in a folder. */
    const char *name = mfs_file_name(file);
    if (!strstr(name, "-of-") || strstr(name, "-00001-of-"))
        return NULL;
    g_autoptr(MfsGgufPart) part = mfs_gguf_part_read(file, NULL);
    g_autofree char *first = NULL;
    if (part) {
        first = name_of_sibling(part, 1);
    } else { /* A damaged part still belongs to its model, which then reports the damage. */
        g_auto(GStrv) around =
            g_regex_split_simple("-\\d{5}(?=-of-\\d{5}\\.)", name, G_REGEX_RAW, 0);
        first = g_strv_length(around) == 2 ? g_strjoinv("-00001", around) : NULL;
    }
    return first && mfs_folder_has(folder, first) ? g_steal_pointer(&first) : NULL;
}

bool mfs_gguf_claim(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim,
                    G_GNUC_UNUSED GError **error)
{
    if (!mfs_head_has_at(head, 0, MFS_GGUF_MAGIC))
        return true;
    char *first = find_first_part(folder, file);
    claim->strength = MFS_CLAIM_MODEL;
    claim->anchor = first ? first : g_strdup(mfs_file_name(file));
    return true;
}

static const MfsGgufPart *add_part(MfsModel *model, const char *name, GError **error)
{
    MfsFile *file = mfs_folder_open(model->folder, name, error);
    MfsGgufPart *part = file ? mfs_gguf_part_read(file, error) : NULL;
    if (part)
        g_ptr_array_add(((MfsGguf *)model->state)->parts, part);
    return part;
}

static bool add_later_part(MfsModel *model, const MfsGgufPart *first, uint64_t number,
                           GError **error)
{
    g_autofree char *name = name_of_sibling(first, number);
    if (!mfs_folder_has(model->folder, name))
        return mfs_damaged(error, "the part %s is missing; fetch it into the same folder", name);
    const MfsGgufPart *part = add_part(model, name, error);
    if (!part)
        return false;
    return (number_of(part) == number && count_parts(part) == count_parts(first)) ||
           mfs_damaged(error, "%s says that it is part %" PRIu64 " of %" PRIu64 "; fetch it again",
                       name, number_of(part), count_parts(part));
}

static void note_lone_part(MfsModel *model, const MfsGgufPart *part)
{
    g_autofree char *ending = name_ending(1, count_parts(part));
    model->why_read_only = mfs_catalogue_printf(
        model->catalogue,
        "%s is only part %" PRIu64 " of %" PRIu64 " of a model; put all the parts in one folder, "
        "named NAME%s and so on",
        model->anchor, number_of(part), count_parts(part), ending);
    mfs_catalogue_add_finding(model->catalogue, MFS_FINDING_DEFECT, NULL, "%s",
                              model->why_read_only);
    mfs_task_warn("%s", model->why_read_only);
}

bool mfs_gguf_read_parts(MfsModel *model, GError **error)
{
    const MfsGgufPart *first = add_part(model, model->anchor, error);
    if (!first)
        return false;
    g_autofree char *name = name_of_sibling(first, 1);
    if (count_parts(first) > 1 && g_strcmp0(name, model->anchor) != 0) {
        note_lone_part(model, first);
        return true;
    }
    for (uint64_t number = 2; number <= count_parts(first); number++) {
        if (!add_later_part(model, first, number, error))
            return false;
    }
    return true;
}

bool mfs_gguf_split_keys_are_right(const MfsGgufPart *part, uint64_t tensor_total)
{
    for (size_t i = 0; i < G_N_ELEMENTS(split_keys); i++) {
        const MfsGgufPair *pair = mfs_gguf_find(part->pairs, split_keys[i].key);
        if (count_parts(part) > 1 && pair && pair->type != split_keys[i].type)
            return false;
    }
    return count_parts(part) == 1 ||
           mfs_gguf_find_integer(part->pairs, MFS_GGUF_SPLIT_TENSORS, tensor_total) == tensor_total;
}

bool mfs_gguf_write_split_key(MfsGgufWriter writer, const MfsGgufPart *part,
                              const MfsGgufPair *pair, uint64_t tensor_total)
{
    for (size_t i = 0; i < G_N_ELEMENTS(split_keys); i++) {
        if (!mfs_gguf_span_is(pair->key, split_keys[i].key) || count_parts(part) == 1)
            continue;
        uint64_t values[] = {number_of(part) - 1, count_parts(part), tensor_total};
        mfs_gguf_write_key(writer, split_keys[i].key, split_keys[i].type);
        mfs_gguf_write_uint(writer, values[i], mfs_gguf_types[split_keys[i].type].width);
        return true;
    }
    return false;
}
