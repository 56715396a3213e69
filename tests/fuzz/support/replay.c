/* replay.c - replaces libFuzzer in an ordinary build: runs a target on each file in some
 * folders. */
#include <ftw.h>

#include "fuzz.h"

static size_t replayed;

static int replay(const char *path, const struct stat *status, int kind)
{
	if (kind != FTW_F)
		return kind != FTW_D;
	size_t size = (size_t)status->st_size;
	KP_AUTO_FCLOSE FILE *file = fopen(path, "re");
	KP_AUTO_FREE uint8_t *bytes = malloc(size ?: 1);
	if (!file || !bytes || fread(bytes, 1, size, file) != size)
		return -1;
	/* With VERBOSE set, the last line before a crash names the input. */
	if (getenv("VERBOSE"))
		fprintf(stderr, "%s\n", path);
	replayed++;
	return LLVMFuzzerTestOneInput(bytes, size);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (ftw(argv[i], replay, 4)) {
			perror(argv[i]);
			return EXIT_FAILURE;
		}
	}
	printf("Replayed %zu inputs\n", replayed);
	return replayed ? EXIT_SUCCESS : EXIT_FAILURE;
}
