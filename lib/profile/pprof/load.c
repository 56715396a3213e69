/* load.c - load saved profiles, and explain what is wrong with a file that cannot be loaded. */
#include <inttypes.h>

#include "profile/pprof/load_fields.h"
#include "profile/pprof/pprof.h"

static const uint8_t gzip_magic[] = { 0x1f, 0x8b };

bool kp_is_saved_profile(struct kp_cursor head)
{
	return head.left >= sizeof gzip_magic &&
	       memcmp(head.at, gzip_magic, sizeof gzip_magic) == 0;
}

bool kp_is_tar(struct kp_cursor head)
{
	static const char magic[] = "ustar";
	const size_t offset = 257;
	return head.left >= offset + strlen(magic) &&
	       memcmp(head.at + offset, magic, strlen(magic)) == 0;
}

int kp_refuse_tar(const char *name, struct kp_error *err)
{
	kp_error_set(err, 0, "%s is a tar archive", name);
	kp_hint(err, "Unpack it with tar -xf, and give kprof the profile or recording in it.");
	return -1;
}

static int explain(const struct kp_wire_reader *reader, enum kp_read_result result,
		   struct kp_error *err)
{
	const char *name = reader->input.name;
	if (result == KP_READ_ERROR)
		return kp_fail(err, reader->errnum ?: ENOMEM, "cannot read %s", name);
	/* The second profile's indices would be taken to refer to the first profile's tables. */
	if (result == KP_READ_SECOND) {
		kp_error_set(err, 0, "%s holds several profiles that were compressed as one", name);
		kp_hint(err, "Compress each by itself; they may then be joined.");
		return -1;
	}
	if (result == KP_READ_TOO_MUCH)
		return kp_fail(err, 0, "%s is beyond the limits that kprof-limits(7) gives", name);
	return kp_fail(err, 0, "%s is %s", name,
		       result == KP_READ_TRUNCATED ? "cut short, before any of its hits"
						   : "damaged");
}

static int explain_other_format(const struct kp_wire_reader *reader,
				const struct kp_wire_field *first, struct kp_error *err)
{
	const char *name = reader->input.name;
	struct kp_cursor head = kp_cursor_make(reader->window.items, reader->window.count);
	if (kp_is_tar(head))
		return kp_refuse_tar(name, err);
	if (kp_is_perfdata(head)) {
		kp_error_set(err, 0, "%s is a recording by perf, compressed with gzip", name);
		kp_hint(err, "Decompress it first.");
		return -1;
	}
	const ProtobufCFieldDescriptor *known =
		first && first->id < kp_top_field("version")->id
			? protobuf_c_message_descriptor_get_field(&kprof__profile__descriptor,
								  (unsigned int)first->id)
			: NULL;
	if (known && (known->type == PROTOBUF_C_TYPE_UINT64) == (first->type == KP_WIRE_NUMBER))
		return kp_fail(err, 0, "%s seems to be a pprof profile, but kprof did not write it",
			       name);
	return kp_fail(err, 0, "%s is compressed with gzip, but is not a kprof profile", name);
}

static int check_version(struct kp_wire_reader *reader, struct kp_error *err)
{
	const char *name = reader->input.name;
	struct kp_wire_field field;
	enum kp_read_result result = kp_wire_reader_next(reader, &field);
	if (result == KP_READ_TRUNCATED || result == KP_READ_ERROR ||
	    (result == KP_READ_DAMAGE && !reader->window.count))
		return explain(reader, result, err);
	if (result != KP_READ_FIELD || field.id != kp_top_field("version")->id ||
	    field.type != KP_WIRE_NUMBER || !field.number)
		return explain_other_format(reader, result == KP_READ_FIELD ? &field : NULL, err);
	if (field.number <= KP_FORMAT_VERSION)
		return 0;
	kp_error_set(err, 0,
		     "%s has format version %" PRIu64 ", and this kprof reads up to version %d",
		     name, field.number, KP_FORMAT_VERSION);
	kp_hint(err, "Read it with a newer kprof.");
	return -1;
}

/* Sets *more if another profile follows. Other data is only a warning, because a login script may
 * print something after a profile that came by ssh. */
static int check_trailing_data(struct kp_wire_reader *reader, struct kp_profile *profile,
			       bool *more, struct kp_error *err)
{
	if (!kp_wire_reader_restart(reader))
		return reader->errnum ? explain(reader, KP_READ_ERROR, err) : 0;
	*more = reader->stream.next_in[0] == gzip_magic[0];
	if (*more ||
	    kp_profile_warn(profile,
			    "The profile in %s is followed by other data, which was skipped",
			    reader->input.name))
		return 0;
	return kp_no_memory(err);
}

static int load_next(struct kp_wire_reader *reader, struct kp_profile *profile, bool *more,
		     struct kp_error *err)
{
	const char *name = reader->input.name;
	*more = false;
	if (check_version(reader, err))
		return -1;

	bool complete;
	enum kp_read_result result = kp_load_fields(reader, profile, &complete);
	if (result == KP_READ_END)
		return check_trailing_data(reader, profile, more, err);
	if (result != KP_READ_TRUNCATED || !profile->bins.count)
		return explain(reader, result, err);
	const char *loss =
		complete ? "and lacks its checksum"
			 : "so the hits of some threads are missing, and shares are wrong";
	return kp_profile_warn(profile, "%s is cut short, %s", name, loss) ? 0 : kp_no_memory(err);
}

int kp_profile_load(struct kp_input input, kp_profile_visitor *visit, void *context,
		    struct kp_error *err)
{
	KP_AUTO(kp_wire_reader_deinit) struct kp_wire_reader reader;
	if (!kp_wire_reader_init(&reader, input))
		return kp_no_memory(err);
	for (bool more = true; more;) {
		KP_AUTO(kp_profile_deinit) struct kp_profile profile;
		if (kp_profile_init(&profile, err) || load_next(&reader, &profile, &more, err) ||
		    visit(context, &profile, err))
			return -1;
	}
	return 0;
}
