/* Saved profiles: loaded, merged, saved again and reported on. An input is a byte of flags, and
 * then a file; or most often the message in one, since a changed file would only fail its checksum.
 */
#include "profile/pprof/pprof.h"

#include <zlib.h>

#include "fuzz.h"
#include "profile/transform/merge.h"

enum {
	AS_IT_IS = 1,
	TWICE = 2,
	SAVED_AGAIN = 4,
	MOST_MERGED = 3,
};

/* A gzip member of one block, which is not compressed. */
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

static bool load_all(FILE *file, struct kp_profile *sum)
{
	struct kp_error err;
	KP_AUTO(kp_loader_destroy_p)
	struct kp_loader *loader =
		kp_loader_create((struct kp_input){ .stream = file, .name = "a" });
	KP_AUTO(kp_merger_destroy_p) struct kp_merger *merger = kp_merger_create(0);
	insist(loader && merger);
	for (int i = 0; i < MOST_MERGED && (!i || kp_loader_has_more(loader)); i++) {
		KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
		insist(kp_profile_init(&profile, &err) == 0);
		if (kp_loader_next(loader, &profile, &err) || kp_merger_add(merger, &profile, &err))
			return false;
	}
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
	if (flags & AS_IT_IS)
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
