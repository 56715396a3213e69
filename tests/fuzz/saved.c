/* saved.c - fuzz the loading, merging, saving and reporting of saved profiles.
 *
 * An input is a byte of flags and then, usually, an uncompressed message, because a mutated gzip
 * file would only fail its checksum.
 */
#include "profile/pprof/pprof.h"

#include <zlib.h>

#include "fuzz.h"
#include "profile/transform/merge.h"

enum {
	ALREADY_GZIPPED = 1,
	TWICE = 2,
	SAVED_AGAIN = 4,
	MAX_MERGED = 3,
};

/* Writes a gzip member with one uncompressed block. */
static void put_member(struct kp_cursor message, FILE *out)
{
	static const uint8_t header[] = { 0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 0, 1 };
	uint16_t size = (uint16_t)message.left;
	fwrite(header, sizeof header, 1, out);
	fwrite((uint16_t[]){ size, (uint16_t)~size }, sizeof size, 2, out);
	fwrite(message.at, 1, size, out);
	fwrite((uint32_t[]){ (uint32_t)crc32(0, message.at, size), size }, sizeof(uint32_t), 2,
	       out);
}

struct merging {
	struct kp_merger *merger;
	int merged;
};

static int merge(void *context, struct kp_profile *profile, struct kp_error *err)
{
	struct merging *merging = context;
	if (kp_merger_add(merging->merger, profile, err))
		return -1;
	return ++merging->merged < MAX_MERGED ? 0 : kp_fail(err, 0, "that is enough");
}

static bool load_all(FILE *file, struct kp_profile *sum)
{
	struct kp_error err;
	KP_AUTO(kp_merger_destroy_p) struct kp_merger *merger = kp_merger_create(0);
	insist(merger);
	struct merging merging = { merger, 0 };
	struct kp_input input = { .stream = file, .name = "a" };
	if (kp_profile_load(input, merge, &merging, &err) && merging.merged < MAX_MERGED)
		return false;
	return kp_merger_finish(merger, sum, &err) == 0;
}

FUZZ(in)
{
	uint64_t choice = digest(in.at, in.left);
	uint8_t flags = kp_cursor_u8(&in);
	KP_AUTO_FREE char *bytes = NULL;
	size_t size;
	if (!in.left)
		return;
	FILE *out = open_memstream(&bytes, &size);
	insist(out);
	if (flags & ALREADY_GZIPPED)
		fwrite(in.at, 1, in.left, out);
	else
		put_member(in, out);
	if (flags & TWICE)
		put_member(in, out);
	insist(fclose(out) == 0);

	KP_AUTO_FCLOSE FILE *file = fmemopen(bytes, size, "r");
	KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
	if (!load_all(file, &profile))
		return;
	if (flags & SAVED_AGAIN)
		check_saving(&profile);
	check_some_report(&profile, choice);
}
