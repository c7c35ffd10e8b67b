/* Runs a fuzz target without libFuzzer, over each file that is named or lies under a named folder.
 */
#include <ftw.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int replayed;

static int replay(const char *path, const struct stat *info, int kind)
{
    if (kind != FTW_F)
        return kind == FTW_D ? 0 : -1;
    size_t size = (size_t)info->st_size;
    uint8_t *data = malloc(size ? size : 1);
    FILE *file = fopen(path, "rb");
    int result = data && file && fread(data, 1, size, file) == size ? 0 : -1;
    if (result == 0) {
        fprintf(stderr, "%s\n", path);
        LLVMFuzzerTestOneInput(data, size);
        replayed++;
    }
    if (file)
        fclose(file);
    free(data);
    return result;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (ftw(argv[i], replay, 8) != 0) {
            perror(argv[i]);
            return EXIT_FAILURE;
        }
    }
    printf("replayed %d inputs\n", replayed);
    return replayed ? EXIT_SUCCESS : EXIT_FAILURE;
}
