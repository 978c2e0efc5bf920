#include "cli/suggest.h"
#include "cli/terminal.h"
#include "modelfs/formats/table.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static const MfsCommand *const commands[] = {
    &mfs_command_mount,  &mfs_command_umount, &mfs_command_info,  &mfs_command_ls,
    &mfs_command_cat,    &mfs_command_diff,   &mfs_command_check, &mfs_command_mv,
    &mfs_command_rename, &mfs_command_rm,     &mfs_command_cp,    &mfs_command_convert,
};

static void print_help(FILE *out)
{
    g_autofree char *formats = mfs_formats_describe();
    fprintf(out,
            "modelfs mounts a machine-learning model as a folder, and renames its weights so that\n"
            "it still loads.\nIt reads %s.\n\n",
            formats);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  modelfs %s %s\n      %s\n", commands[i]->name, commands[i]->usage,
                commands[i]->summary);
    fputs("\nEach command has a --help. See modelfs(1), modelfs(5) and modelfs-recipes(7).\n", out);
}

/* For scripts: the git driver and the package take their lists from here. */
static void print_formats(void)
{
    for (const MfsFormat *const *format = mfs_formats; *format; format++)
        printf("%s\t%s\n", (*format)->name, (*format)->suffixes);
}

static const MfsCommand *find_command(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_str_equal(name, commands[i]->name))
            return commands[i];
    return NULL;
}

static bool may_be_model(const char *word)
{
    return g_file_test(word, G_FILE_TEST_EXISTS) || mfs_model_is_at(word);
}

static const char *closest_command(const char *word)
{
    MfsSuggestion closest = {word};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        mfs_suggestion_consider(&closest, commands[i]->name);
    mfs_suggestion_consider(&closest, "--version");
    mfs_suggestion_consider(&closest, "--help");
    return closest.best;
}

static MfsExit dispatch(int count, char **words)
{
    if (count < 2) {
        print_help(stderr);
        return MFS_EXIT_TROUBLE;
    }
    const char *first = words[1];
    const MfsCommand *command = find_command(first);
    if (command)
        return mfs_command_run(command, count - 1, words + 1);
    if (g_str_equal(first, "--version") || g_str_equal(first, "-V")) {
        puts("modelfs " MODELFS_VERSION);
        return MFS_EXIT_OK;
    }
    if (g_str_equal(first, "--formats")) {
        print_formats();
        return MFS_EXIT_OK;
    }
    if (g_str_equal(first, "--help") || g_str_equal(first, "-h") || g_str_equal(first, "help")) {
        if (count > 2 && (command = find_command(words[2])))
            return mfs_command_run(command, 2, (char *[]){words[2], "--help", NULL});
        print_help(stdout);
        return MFS_EXIT_OK;
    }
    if (may_be_model(first))
        return mfs_command_run(&mfs_command_mount, count, words);
    const char *meant = closest_command(first);
    if (meant)
        return mfs_complain_of_usage(NULL, "%s is no command and no model; did you mean %s?", first,
                                     meant);
    if (*first != '-' && !strpbrk(first, "./"))
        return mfs_complain_of_usage(NULL, "%s is no command and no model", first);
    return mfs_command_run(&mfs_command_mount, count, words);
}

/* glibc would reserve 8 MiB for each thread, which `ulimit -v` counts. */
static void shrink_thread_stacks(void)
{
    enum { STACK_SIZE = 2 << 20 };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

static void prepare_process(void)
{
    /* An arena for each thread would keep its freed memory to itself, and reserve 64 MiB more. */
    mallopt(M_ARENA_MAX, 1);
    /* Were one of the first three descriptors closed, a message could land in a model's file. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            _exit(MFS_EXIT_TROUBLE);
    /* A commit past `ulimit -f` should fail and tidy up, not die. */
    signal(SIGXFSZ, SIG_IGN);
    /* Each shard, and each large held tensor, takes a descriptor. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    shrink_thread_stacks();
    mfs_show_progress();
}

int main(int count, char **words)
{
    prepare_process();
    MfsExit status = dispatch(count, words);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status != MFS_EXIT_TROUBLE) {
        mfs_complain("cannot write the output: %s", g_strerror(errno));
        return MFS_EXIT_TROUBLE;
    }
    return (int)status;
}
