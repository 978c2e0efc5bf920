/* Stands in for libFuzzer: runs each file that is named through the target, once. */
#include "fuzz.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 2; i < argc; i++) {
        g_autofree char *text = NULL;
        size_t size;
        fprintf(stderr, "%s\n", argv[i]);
        g_assert_true(g_file_get_contents(argv[i], &text, &size, NULL));
        /* Without the NUL that GLib adds, which would hide a read past the end. */
        g_autofree uint8_t *bytes = g_memdup2(text, size);
        LLVMFuzzerTestOneInput(bytes, size);
    }
    printf("%d inputs\n", argc - 2);
    return 0;
}
