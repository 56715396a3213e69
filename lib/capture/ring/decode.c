#include "capture/ring/decode.h"

#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/containers/idmap.h"
#include "capture/ring/sample_format.h"

enum {
	MMAP_BUILD_ID_SIZE = 20,
	MISC_FILTERED = 1 << 15, /* of lost samples: the user's own filter dropped them */
};

struct kp_decoder {
	struct kp_idmap *layouts;
	struct kp_field_index id;
	bool build_ids; /* some event asks for them */
	struct kp_sample_format assumed;
	bool assumes, alone;
};

/* A record whose event has been found. */
struct opened {
	struct perf_event_header header;
	struct kp_cursor body;
	const struct kp_sample_format *layout;
};

struct kp_decoder *kp_decoder_create(void)
{
	KP_AUTO_FREE struct kp_decoder *decoder = calloc(1, sizeof *decoder);
	if (!decoder)
		return NULL;
	decoder->layouts = kp_idmap_create(sizeof(struct kp_sample_format));
	return decoder->layouts ? KP_TAKE(decoder) : NULL;
}

void kp_decoder_destroy(struct kp_decoder *decoder)
{
	if (!decoder)
		return;
	kp_idmap_destroy(decoder->layouts);
	free(decoder);
}

bool kp_events_can_mix(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	struct kp_field_index first = kp_sample_format_make(a, 0, 0).id;
	struct kp_field_index second = kp_sample_format_make(b, 0, 0).id;
	return first.in_sample && first.in_sample == second.in_sample &&
	       first.in_trailer == second.in_trailer;
}

bool kp_decoder_add(struct kp_decoder *decoder, uint64_t id, const struct perf_event_attr *attr,
		    uint32_t event, uint32_t source)
{
	struct kp_sample_format *layout = kp_idmap_insert(decoder->layouts, id);
	if (!layout)
		return false;
	*layout = kp_sample_format_make(attr, event, source);
	decoder->id = layout->id;
	decoder->build_ids |= attr->build_id;
	return true;
}

void kp_decoder_remove(struct kp_decoder *decoder, uint64_t id)
{
	kp_idmap_remove(decoder->layouts, id);
}

void kp_decoder_assume(struct kp_decoder *decoder, const struct perf_event_attr *attr, bool alone)
{
	decoder->assumed = kp_sample_format_make(attr, 0, 0);
	decoder->id = decoder->assumed.id;
	decoder->build_ids |= attr->build_id;
	decoder->assumes = true;
	decoder->alone = alone;
}

bool kp_decoder_event_of(const struct kp_decoder *decoder, uint64_t id, uint32_t *event)
{
	const struct kp_sample_format *layout = kp_idmap_find(decoder->layouts, id);
	if (layout)
		*event = layout->event;
	return layout;
}

/* 0 if the record has no such field. */
static uint64_t peek(const struct opened *record, struct kp_field_index place)
{
	bool is_sample = record->header.type == PERF_RECORD_SAMPLE;
	uint64_t word = 0;
	size_t reach = (is_sample ? place.in_sample : place.in_trailer) * sizeof word;
	if (reach && reach <= record->body.left)
		memcpy(&word,
		       record->body.at +
			       (is_sample ? reach - sizeof word : record->body.left - reach),
		       sizeof word);
	return word;
}

static inline bool open_record(const struct kp_decoder *decoder, const void *bytes, size_t size,
			       struct opened *record)
{
	record->body = kp_cursor_make(bytes, size);
	if (!kp_cursor_read(&record->body, &record->header, sizeof record->header))
		return false;
	record->layout = decoder->alone
				 ? &decoder->assumed
				 : kp_idmap_find(decoder->layouts, peek(record, decoder->id));
	if (!record->layout && decoder->assumes && record->header.type != PERF_RECORD_SAMPLE)
		record->layout = &decoder->assumed;
	return record->layout;
}

static enum kp_mode mode_of(uint16_t misc)
{
	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_USER:
		return KP_MODE_USER;
	case PERF_RECORD_MISC_KERNEL:
		return KP_MODE_KERNEL;
	default:
		return KP_MODE_GUEST;
	}
}

static void read_task(struct kp_cursor *in, struct kp_record *record)
{
	record->pid = kp_cursor_u32(in);
	record->tid = kp_cursor_u32(in);
}

/* Some kernels leak the flag from another profiler's record into one that has a device. But perf
 * adds build ids that no event asked for, and no disk has their usual size for its major number. */
static bool has_build_id(const struct kp_decoder *decoder, const struct opened *record)
{
	struct kp_cursor ahead = record->body;
	return record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID &&
	       (decoder->build_ids || kp_cursor_u8(&ahead) == MMAP_BUILD_ID_SIZE);
}

static void read_file_id(struct kp_cursor *in, bool is_build_id, struct kp_file_id *file)
{
	if (is_build_id) {
		uint8_t size = kp_cursor_u8(in);
		kp_cursor_take(in, 3);
		const uint8_t *bytes = kp_cursor_take(in, MMAP_BUILD_ID_SIZE);
		if (bytes && size <= MMAP_BUILD_ID_SIZE)
			file->build_id = kp_build_id_make(bytes, size);
	} else {
		uint32_t major_number = kp_cursor_u32(in);
		file->device = makedev(major_number, kp_cursor_u32(in));
		file->inode = kp_cursor_u64(in);
		file->generation = kp_cursor_u64(in);
	}
}

static bool decode_map(const struct kp_decoder *decoder, struct opened *opened,
		       struct kp_record *record)
{
	struct kp_cursor *in = &opened->body;
	struct kp_mmap_event *map = &record->mmap;
	read_task(in, record);
	*map = (struct kp_mmap_event){ .start = kp_cursor_u64(in) };
	map->end = map->start + kp_cursor_u64(in);
	map->offset = kp_cursor_u64(in);
	if (opened->header.type == PERF_RECORD_MMAP2) {
		read_file_id(in, has_build_id(decoder, opened), &map->file);
		/* The protection and flags, which perf does not always fill in. */
		kp_cursor_u64(in);
	}
	map->path = kp_cursor_string(in);

	switch (opened->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		record->kind = KP_RECORD_KERNEL_MMAP;
		return true;
	case PERF_RECORD_MISC_USER:
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		record->kind = KP_RECORD_MMAP;
		return !(opened->header.misc & PERF_RECORD_MISC_MMAP_DATA) && map->start < map->end;
	default:
		return false;
	}
}

static void decode_task_change(struct kp_cursor *in, enum kp_record_kind kind,
			       struct kp_record *record)
{
	record->kind = kind;
	record->pid = kp_cursor_u32(in);
	record->fork.parent_pid = kp_cursor_u32(in);
	record->tid = kp_cursor_u32(in);
	record->fork.parent_tid = kp_cursor_u32(in);
	record->fork.long_ago = kp_cursor_u64(in) == 0;
}

static bool decode_kernel_code(struct kp_cursor *in, struct kp_record *record)
{
	struct kp_ksymbol_event *code = &record->ksymbol;
	record->kind = KP_RECORD_KSYMBOL;
	code->start = kp_cursor_u64(in);
	code->end = code->start + kp_cursor_u32(in);
	kp_cursor_u16(in);
	code->freed = kp_cursor_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	code->name = kp_cursor_string(in);
	return code->start < code->end;
}

static bool decode_other(const struct kp_decoder *decoder, struct opened *opened,
			 struct kp_record *record)
{
	struct kp_cursor *in = &opened->body;
	size_t trailer_size = opened->layout->trailer_size;
	if (trailer_size > in->left)
		return false;
	in->left -= trailer_size;
	struct kp_cursor trailer = kp_cursor_make(in->at + in->left, trailer_size);
	kp_read_sample_id(&trailer, opened->layout->trailer, record);

	switch (opened->header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return decode_map(decoder, opened, record);
	case PERF_RECORD_COMM:
		record->kind = KP_RECORD_COMM;
		read_task(in, record);
		record->comm.text = kp_cursor_string(in);
		record->comm.exec = opened->header.misc & PERF_RECORD_MISC_COMM_EXEC;
		return true;
	case PERF_RECORD_FORK:
		decode_task_change(in, KP_RECORD_FORK, record);
		return true;
	case PERF_RECORD_EXIT:
		decode_task_change(in, KP_RECORD_EXIT, record);
		return true;
	case PERF_RECORD_LOST:
		record->kind = KP_RECORD_LOST;
		kp_cursor_u64(in);
		record->lost = kp_cursor_u64(in);
		return true;
	case PERF_RECORD_LOST_SAMPLES:
		record->kind = KP_RECORD_LOST_SAMPLES;
		record->lost = kp_cursor_u64(in);
		return !(opened->header.misc & MISC_FILTERED);
	case PERF_RECORD_KSYMBOL:
		return decode_kernel_code(in, record);
	case PERF_RECORD_CGROUP:
		record->kind = KP_RECORD_CGROUP;
		record->cgroup.id = kp_cursor_u64(in);
		record->cgroup.path = kp_cursor_string(in);
		return true;
	case PERF_RECORD_SWITCH:
		record->kind = KP_RECORD_SWITCH;
		record->switched_out = opened->header.misc & PERF_RECORD_MISC_SWITCH_OUT;
		return true;
	case PERF_RECORD_THROTTLE:
		record->kind = KP_RECORD_THROTTLE;
		return true;
	case PERF_RECORD_UNTHROTTLE:
		record->kind = KP_RECORD_UNTHROTTLE;
		return true;
	default:
		return false;
	}
}

bool kp_decode(const struct kp_decoder *decoder, const void *bytes, size_t size,
	       struct kp_record *record)
{
	struct opened opened;
	if (!open_record(decoder, bytes, size, &opened))
		return false;
	record->event = opened.layout->event;
	record->source = opened.layout->source;
	if (opened.header.type != PERF_RECORD_SAMPLE)
		return decode_other(decoder, &opened, record) && !opened.body.failed;

	record->kind = KP_RECORD_SAMPLE;
	kp_read_sample(&opened.body, opened.layout, record);
	record->sample.mode = mode_of(opened.header.misc);
	return !opened.body.failed;
}

bool kp_decode_time(const struct kp_decoder *decoder, const void *bytes, size_t size,
		    uint64_t *time)
{
	struct opened opened;
	if (!open_record(decoder, bytes, size, &opened))
		return false;
	*time = peek(&opened, opened.layout->time);
	return true;
}
