#include "capture/perfdata/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "capture/perfdata/directory.h"

#define MAGIC "PERFILE2"
#define MAGIC_STEM "PERFILE"
#define OLD_MAGIC "PERFFILE"
#define SWAPPED_MAGIC "2ELIFREP"

enum {
	PIPE_HEADER_SIZE = 16,
	CHUNK_SIZE = 128 << 10,
	MAX_SECTION_SIZE = 64 << 20,
	MAX_HEADER_SIZE = 4096,
	FEATURE_WORDS = 4,
	FEATURE_DIR_FORMAT = 24, /* perf record --threads put the records in other files */
};

struct section {
	uint64_t offset, size;
};

/* The oldest files have a header that ends before the features. */
struct header {
	char magic[KP_PERF_MAGIC_SIZE];
	uint64_t size;
	uint64_t event_size; /* of a perf_event_attr and the struct section of its ids */
	struct section events, records, event_types;
	uint64_t features[FEATURE_WORDS]; /* a bit for each feature that has a section */
};

struct reader {
	struct kp_input input;
	FILE *copy;    /* of an input that cannot seek */
	uint64_t base; /* where the file starts in the stream */
	uint64_t size;
	struct header header;
	struct kp_recording *recording;
	struct kp_perfdata_stream *stream;
	uint8_t *chunk;
	bool lacks_sections;
};

static void reader_deinit(struct reader *reader)
{
	kp_perfdata_stream_destroy(reader->stream);
	kp_cleanup_fclose(&reader->copy);
	free(reader->chunk);
}

static bool starts_with(struct kp_cursor bytes, const char *text)
{
	const uint8_t *start = kp_cursor_take(&bytes, strlen(text));
	return start && memcmp(start, text, strlen(text)) == 0;
}

bool kp_is_perfdata(struct kp_cursor head)
{
	return starts_with(head, MAGIC_STEM) || starts_with(head, OLD_MAGIC) ||
	       starts_with(head, SWAPPED_MAGIC);
}

/* Reads from input->head first, and then from the stream. Returns the number of bytes read. */
static size_t fetch(struct kp_input *input, void *to, size_t size)
{
	size_t early = KP_MIN(size, input->head.left);
	if (early)
		kp_cursor_read(&input->head, to, early);
	return early + fread((char *)to + early, 1, size - early, input->stream);
}

static int check_stream(const struct reader *reader, struct kp_error *err)
{
	return ferror(reader->input.stream) ? kp_fail(err, errno, "reading failed") : 0;
}

static int read_header(struct reader *reader, struct kp_error *err)
{
	struct header *header = &reader->header;
	struct kp_cursor start =
		kp_cursor_make(header, fetch(&reader->input, header, PIPE_HEADER_SIZE));
	if (check_stream(reader, err))
		return -1;
	if (!kp_is_perfdata(start))
		return kp_fail(err, 0, start.left ? "it is not a perf.data file" : "it is empty");
	if (starts_with(start, SWAPPED_MAGIC) ||
	    (header->size && __builtin_bswap64(header->size) <= MAX_HEADER_SIZE))
		return kp_fail(err, 0, "it was recorded on a machine of the other byte order");
	if (start.left < PIPE_HEADER_SIZE)
		return kp_fail(err, 0, "it is cut short in its header");
	if (!starts_with(start, MAGIC) && !starts_with(start, OLD_MAGIC))
		return kp_fail(err, 0, "it is in a newer format, %.8s, and kprof reads " MAGIC,
			       header->magic);
	if (header->size == PIPE_HEADER_SIZE)
		return 0;

	if (header->size < offsetof(struct header, features) || header->size > MAX_HEADER_SIZE)
		return kp_fail(err, 0, "its header is damaged");
	size_t rest = KP_MIN(header->size, sizeof *header) - PIPE_HEADER_SIZE;
	if (fetch(&reader->input, &header->event_size, rest) < rest)
		return kp_fail(err, 0, "it is cut short in its header");
	return 0;
}

/* Creates an unnamed file, or a memfd if no directory is writable. */
static FILE *create_temporary(void)
{
	const char *directories[] = { getenv("TMPDIR"), "/var/tmp", "/tmp" };
	KP_AUTO_CLOSE int fd = -1;
	for (size_t i = 0; i < KP_COUNT(directories) && fd < 0; i++) {
		if (directories[i])
			fd = open(directories[i], O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	}
	if (fd < 0)
		fd = kp_memfd_from(NULL, 0);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");
	if (file)
		kp_take_fd(&fd);
	return file;
}

/* The build ids come after the records, and are needed before them. */
static int copy_input(struct reader *reader, size_t header_size, struct kp_error *err)
{
	reader->copy = create_temporary();
	bool ok = reader->copy && fwrite(&reader->header, header_size, 1, reader->copy);
	for (size_t got; ok && (got = fetch(&reader->input, reader->chunk, CHUNK_SIZE));)
		ok = fwrite(reader->chunk, got, 1, reader->copy);
	if (!ok || fflush(reader->copy)) {
		kp_error_set(err, errno, "it cannot be copied to a temporary file");
		kp_hint(err, "Set TMPDIR, or give the file by its name.");
		return -1;
	}
	if (check_stream(reader, err))
		return -1;
	reader->input.stream = reader->copy;
	return 0;
}

static int make_seekable(struct reader *reader, struct kp_error *err)
{
	size_t header_size = KP_MIN(reader->header.size, sizeof reader->header);
	off_t position = ftello(reader->input.stream);
	if (position >= 0)
		reader->base =
			kp_sub_sat((uint64_t)position, header_size + reader->input.head.left);
	else if (copy_input(reader, header_size, err))
		return -1;
	reader->input.head.left = 0;
	if (fseeko(reader->input.stream, 0, SEEK_END))
		return kp_fail(err, errno, "its end cannot be found");
	reader->size = kp_sub_sat((uint64_t)ftello(reader->input.stream), reader->base);
	return 0;
}

static bool seek(const struct reader *reader, uint64_t offset)
{
	return offset <= reader->size &&
	       fseeko(reader->input.stream, (off_t)(reader->base + offset), SEEK_SET) == 0;
}

/* Returns a section's bytes, for the caller to free. `what` names the section in errors. */
static uint8_t *load(struct reader *reader, struct section section, const char *what,
		     struct kp_error *err)
{
	if (!seek(reader, section.size ? section.offset : 0) ||
	    section.size > kp_sub_sat(reader->size, section.offset))
		return kp_fail_null(err, 0, "it is cut short or damaged, and lacks %s", what);
	if (section.size > MAX_SECTION_SIZE)
		return kp_fail_null(err, 0, "%s take more than %d MiB", what,
				    MAX_SECTION_SIZE >> 20);
	KP_AUTO_FREE uint8_t *bytes = malloc(section.size + 1);
	if (!bytes)
		return kp_no_memory_null(err);
	if (fetch(&reader->input, bytes, section.size) < section.size)
		return kp_fail_null(err, errno, "%s cannot be read", what);
	return KP_TAKE(bytes);
}

static int read_events(struct reader *reader, struct kp_error *err)
{
	const struct header *header = &reader->header;
	if (header->event_size <= sizeof(struct section))
		return kp_fail(err, 0, "its header is damaged");
	KP_AUTO_FREE uint8_t *table = load(reader, header->events, "its events", err);
	if (!table)
		return -1;
	size_t attr_size = header->event_size - sizeof(struct section);
	struct kp_cursor in = kp_cursor_make(table, header->events.size);
	while (in.left >= header->event_size) {
		struct kp_cursor attr = kp_cursor_make(kp_cursor_take(&in, attr_size), attr_size);
		struct section where = { 0 };
		kp_cursor_read(&in, &where, sizeof where);
		KP_AUTO_FREE uint8_t *ids = load(reader, where, "the ids of its events", err);
		if (!ids || kp_perfdata_stream_add_event(reader->stream, attr,
							 kp_cursor_make(ids, where.size), err))
			return -1;
	}

	struct kp_error ignored;
	KP_AUTO_FREE uint8_t *types = load(reader, header->event_types, "", &ignored);
	in = kp_cursor_make(types, header->event_types.size);
	if (types && !kp_recording_add_event_types(reader->recording, in))
		return kp_no_memory(err);
	return 0;
}

/* A table after the records locates the section of each feature. False if memory ran out. */
static bool read_features(struct reader *reader)
{
	const struct header *header = &reader->header;
	uint64_t entry = header->records.offset + header->records.size;
	for (uint64_t number = 0; number < 64; number++) {
		if (!(header->features[0] >> number & 1))
			continue;
		struct section section;
		bool listed = seek(reader, entry) &&
			      fetch(&reader->input, &section, sizeof section) == sizeof section;
		entry += sizeof section;
		if (!kp_recording_wants_feature(number))
			continue;
		struct kp_error ignored;
		KP_AUTO_FREE uint8_t *bytes = listed ? load(reader, section, "", &ignored) : NULL;
		reader->lacks_sections |= !bytes;
		if (bytes && !kp_recording_add_feature(reader->recording, number,
						       kp_cursor_make(bytes, section.size)))
			return false;
	}
	return true;
}

/* Reads up to `size` bytes of records, and then those of the other files, if there are any. */
static int read_records(struct reader *reader, uint64_t size, struct kp_error *err)
{
	struct kp_perfdata_source *source = kp_perfdata_stream_add_source(reader->stream);
	if (!source)
		return kp_no_memory(err);
	while (size && !kp_perfdata_source_is_damaged(source)) {
		size_t got =
			fetch(&reader->input, reader->chunk, KP_MIN(size, (uint64_t)CHUNK_SIZE));
		size = got ? size - got : 0;
		if (kp_perfdata_source_feed(source, kp_cursor_make(reader->chunk, got), err))
			return -1;
	}
	if (check_stream(reader, err))
		return -1;
	/* Even an unfinished recording has the bit, though not its section. */
	if (reader->header.features[0] >> FEATURE_DIR_FORMAT & 1 &&
	    kp_perfdata_read_directory(fileno(reader->input.stream), reader->stream,
				       reader->recording, err))
		return -1;
	return kp_perfdata_stream_finish(reader->stream, err);
}

static int read_sections(struct reader *reader, struct kp_error *err)
{
	struct section records = reader->header.records;
	if (make_seekable(reader, err) || read_events(reader, err))
		return -1;
	/* Perf writes the size of the records, and the features, only when it exits. */
	if (records.size && !read_features(reader))
		return kp_no_memory(err);
	if (!seek(reader, records.offset))
		return kp_fail(err, 0, "it is cut short before its first record");
	return read_records(reader, records.size ?: UINT64_MAX, err);
}

static bool warn_of_damage(const struct reader *reader)
{
	const struct header *header = &reader->header;
	const char *name = reader->input.name;
	const char *damage = kp_perfdata_stream_damage(reader->stream);
	uint64_t present = kp_sub_sat(reader->size, header->records.offset);
	if (header->size != PIPE_HEADER_SIZE && !header->records.size)
		return kp_recording_warn(
			reader->recording,
			"%s is unfinished: perf was killed, or is still recording. "
			"This is what it holds, and it has no table of build ids",
			name);
	if (present < header->records.size)
		return kp_recording_warn(reader->recording,
					 "%s is cut short: it holds %" PRIu64 " of %" PRIu64
					 " bytes of records, and no table of build ids",
					 name, present, header->records.size);
	if (damage)
		return kp_recording_warn(reader->recording,
					 "%s was read only as far as it is whole: %s", name,
					 damage);
	return !reader->lacks_sections ||
	       kp_recording_warn(reader->recording,
				 "%s is cut short or damaged after its records, so build ids and "
				 "the description of the machine may be missing",
				 name);
}

static void stat_input(FILE *file, struct kp_recording *recording)
{
	struct stat status;
	bool on_disk =
		fileno(file) >= 0 && fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
	recording->mtime = on_disk ? kp_nanoseconds(status.st_mtim) : 0;
	recording->owner = on_disk ? status.st_uid : geteuid();
}

static int read_all(struct reader *reader, struct kp_error *err)
{
	const struct kp_recording *recording = reader->recording;
	if (!reader->stream || !reader->chunk)
		return kp_no_memory(err);
	if (read_header(reader, err) ||
	    (reader->header.size == PIPE_HEADER_SIZE ? read_records(reader, UINT64_MAX, err)
						     : read_sections(reader, err)))
		return -1;
	if (!recording->events.count)
		return kp_fail(err, 0, "it is cut short or damaged, and describes no event");
	if (recording->is_stat)
		return kp_fail(err, 0, "it holds the counts of perf stat, and no samples");
	return warn_of_damage(reader) ? 0 : kp_no_memory(err);
}

int kp_perfdata_read(struct kp_input input, struct kp_recording *recording,
		     struct kp_record_sink sink, struct kp_error *err)
{
	KP_AUTO(reader_deinit)
	struct reader reader = { .input = input,
				 .recording = recording,
				 .stream = kp_perfdata_stream_create(recording, sink),
				 .chunk = malloc(CHUNK_SIZE) };
	stat_input(input.stream, recording);
	return read_all(&reader, err) ? kp_fail_prefix(err, "cannot read %s", input.name) : 0;
}
