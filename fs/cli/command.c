#include "command.h"

#include "suggest.h"
#include "terminal.h"

#include <getopt.h>
#include <stdio.h>

enum { MAX_FLAGS = 16, FIRST_LONG_ONLY = 256 };

typedef struct {
    MfsFlag flags[MAX_FLAGS];
    size_t count;
    struct option longs[MAX_FLAGS + 1];
    char letters[2 * MAX_FLAGS + 2];
} Grammar;

static int argument_rule(const MfsFlag *flag)
{
    if (!flag->argument)
        return no_argument;
    return *flag->argument == '[' ? optional_argument : required_argument;
}

static void add_flag(Grammar *grammar, MfsFlag flag)
{
    g_assert(grammar->count < MAX_FLAGS);
    struct option *option = grammar->longs;
    while (option->name)
        option++;
    if (flag.name)
        *option = (struct option){flag.name, argument_rule(&flag),
                                  .val = FIRST_LONG_ONLY + (int)grammar->count};
    char letters[] = {flag.letter, flag.argument ? ':' : '\0', '\0'};
    g_strlcat(grammar->letters, letters, sizeof grammar->letters);
    grammar->flags[grammar->count++] = flag;
}

static const MfsFlag *find_flag(const Grammar *grammar, int code)
{
    for (size_t i = 0; i < grammar->count; i++)
        if (code == FIRST_LONG_ONLY + (int)i || (code != 0 && code == grammar->flags[i].letter))
            return &grammar->flags[i];
    return NULL;
}

static void print_help(const MfsCommand *command, const Grammar *grammar)
{
    printf("usage: modelfs %s %s\n\n%s\n\n", command->name, command->usage, command->summary);
    for (const MfsFlag *flag = grammar->flags; flag < grammar->flags + grammar->count; flag++) {
        g_autoptr(GString) form = g_string_new(NULL);
        if (flag->letter)
            g_string_append_printf(form, "-%c%s", flag->letter, flag->name ? ", " : "");
        if (flag->name)
            g_string_append_printf(form, "--%s", flag->name);
        if (flag->argument)
            g_string_append_printf(
                form, "%s%s", argument_rule(flag) == required_argument ? " " : "", flag->argument);
        const char *gap = form->len > 18 ? "\n                    " : "";
        printf("  %-18s%s %s\n", form->str, gap, flag->help);
    }
    mfs_options_print_help(command->scope, command->takes_folders);
    puts("\nSee modelfs(1) and modelfs(5).");
}

static MfsExit reject_flag(const MfsCommand *command, const Grammar *grammar, int code,
                           const char *word)
{
    if (code == ':')
        return mfs_complain_of_usage(command->name, "%s needs an argument", word);
    if (!g_str_has_prefix(word, "--"))
        return mfs_complain_of_usage(command->name, "unknown option -%c", optopt);
    g_autofree char *name = g_strndup(word + 2, strcspn(word + 2, "="));
    MfsSuggestion closest = {name};
    for (size_t i = 0; i < grammar->count; i++)
        mfs_suggestion_consider(&closest, grammar->flags[i].name);
    if (closest.best)
        return mfs_complain_of_usage(command->name, "unknown option %s; did you mean --%s?", word,
                                     closest.best);
    return mfs_complain_of_usage(command->name, "unknown option %s", word);
}

static Grammar grammar_of(const MfsCommand *command)
{
    Grammar grammar = {.letters = ":"};
    for (const MfsFlag *flag = command->flags; flag && flag->help; flag++)
        add_flag(&grammar, *flag);
    for (const MfsFlag *flag = command->shared_flags; flag && flag->help; flag++)
        add_flag(&grammar, *flag);
    if (command->scope != MFS_OPTIONS_NONE)
        add_flag(&grammar, (MfsFlag){'o', NULL, "OPTIONS", "any of those below, joined by commas"});
    add_flag(&grammar, (MfsFlag){'h', "help", NULL, "show this help"});
    return grammar;
}

MfsExit mfs_command_run(const MfsCommand *command, int count, char **words)
{
    Grammar grammar = grammar_of(command);
    g_autoptr(GPtrArray) lists = g_ptr_array_new();
    for (int code;
         (code = getopt_long(count, words, grammar.letters, grammar.longs, NULL)) != -1;) {
        const MfsFlag *flag = find_flag(&grammar, code);
        if (!flag)
            return reject_flag(command, &grammar, code, words[optind - 1]);
        if (flag->value) {
            *flag->value = flag->argument && optarg ? optarg : "";
        } else if (flag->values) {
            *flag->values = *flag->values ? *flag->values : g_ptr_array_new();
            g_ptr_array_add(*flag->values, optarg);
        } else if (flag->letter == 'o') {
            g_ptr_array_add(lists, optarg);
        } else {
            print_help(command, &grammar);
            return MFS_EXIT_OK;
        }
    }
    g_autoptr(GError) error = NULL;
    g_auto(MfsOptions) options = {0};
    if (!mfs_options_parse(lists, command->scope, &options, &error))
        return mfs_complain_of_usage(command->name, "%s", error->message);
    if (options.all && !command->takes_folders)
        return mfs_complain_of_usage(command->name,
                                     "-o all is not for this command, which needs one model");
    MfsInvocation invocation = {words + optind, count - optind, options};
    if (invocation.count < command->min_operands || invocation.count > command->max_operands)
        return mfs_complain_of_usage(command->name, "usage: modelfs %s %s", command->name,
                                     command->usage);
    return command->run(&invocation);
}

MfsSession *mfs_command_open(const MfsInvocation *invocation, const char *path)
{
    g_autoptr(GError) error = NULL;
    MfsSessionOptions options = invocation->options.session;
    options.mode = MFS_MODE_READ_ONLY;
    MfsSession *session = mfs_session_open(path, &options, &error);
    if (!session)
        mfs_complain("%s", error->message);
    else if (mfs_session_warning(session))
        mfs_complain("warning: %s: %s", path, mfs_session_warning(session));
    return session;
}
