#include "shaping.h"

#include "terminal.h"

#include <math.h>
#include <string.h>

static const char *dry_run;
static const char *from;
static const char *to;
static const char *max_shard_size;

/* As in transformers, 5G and 5GB count in thousands, and 5GiB in 1,024s. Gives 0 if it is wrong. */
static uint64_t parse_size(const char *text)
{
    static const char prefixes[] = "kmgt";
    char *end;
    double size = g_ascii_strtod(text, &end);
    g_autofree char *lower = g_ascii_strdown(end, -1);
    const char *unit = g_strstrip(lower);
    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    if (prefix) {
        bool is_binary = unit[1] == 'i';
        size *= pow(is_binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
        unit += 1 + is_binary;
    }
    bool is_valid = (!*unit || g_str_equal(unit, "b")) && size >= 1 && size < (double)INT64_MAX;
    return is_valid ? (uint64_t)size : 0;
}

static bool describe_new(const char *path, MfsNewModel *new, GError **error)
{
    *new = (MfsNewModel){path, mfs_create_find_format(to, path, error)};
    if (!new->format || !max_shard_size)
        return new->format != NULL;
    if (!g_str_has_suffix(path, "/"))
        return mfs_fail(error, MFS_ERROR_USAGE, "shards need a folder; end NEW in /");
    new->max_shard_size = parse_size(max_shard_size);
    return new->max_shard_size > 0 ||
           mfs_fail(error, MFS_ERROR_USAGE,
                    "--max-shard-size %s: expected a size such as 5G or 500M", max_shard_size);
}

static MfsExit convert(MfsTransfer *transfer, MfsNewModel new, const char *source_path)
{
    g_autoptr(GError) error = NULL;
    mfs_interrupts_defer();
    bool is_done = mfs_transfer_convert(transfer, new, dry_run, &error);
    if (!is_done)
        mfs_complain("cannot convert %s: %s", source_path, error->message);
    mfs_interrupts_resume();
    if (is_done && dry_run)
        mfs_shaping_print(transfer);
    if (is_done)
        return MFS_EXIT_OK;
    return g_error_matches(error, MFS_ERROR, MFS_ERROR_REFUSED) ? MFS_EXIT_NO : MFS_EXIT_TROUBLE;
}

static MfsExit run(const MfsInvocation *invocation)
{
    g_autoptr(GError) error = NULL;
    g_auto(MfsShaping) shaping = {0};
    MfsNewModel new;
    if (!mfs_shaping_parse(&shaping, &error) ||
        !describe_new(invocation->operands[1], &new, &error))
        return mfs_complain_of_usage("convert", "%s", error->message);
    new.dtype = shaping.dtype;
    g_autoptr(MfsSession) source = mfs_command_open(invocation, invocation->operands[0]);
    if (!source)
        return MFS_EXIT_TROUBLE;
    g_autoptr(MfsTransfer) transfer = mfs_shaping_select(&shaping, source, from ? from : ".", ".");
    return transfer ? convert(transfer, new, invocation->operands[0]) : MFS_EXIT_NO;
}

const MfsCommand mfs_command_convert = {
    .name = "convert",
    .usage = "[-n] [--from PATH] [--to FORMAT] [--max-shard-size SIZE] [SHAPING] MODEL NEW",
    .summary = "Write a model's tensors as a new file, or a new Hugging Face folder NEW/.",
    .flags =
        (const MfsFlag[]){
            {'n', "dry-run", NULL, "only check, and list each new path, dtype and shape", &dry_run},
            {0, "from", "PATH", "take only this folder, and make it the top", &from},
            {0, "to", "FORMAT", "the format, if not the one that NEW's suffix names", &to},
            {0, "max-shard-size", "SIZE", "split a folder's weights, as at 5G", &max_shard_size},
            {0},
        },
    .shared_flags = mfs_shaping_flags,
    .scope = MFS_OPTIONS_READ,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
