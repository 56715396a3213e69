#include "capture/perfdata/directory.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

enum {
	MAX_FILES = 1 << 13,
	CHUNK_SIZE = 16 << 10,
};

/* A ring buffer is not strictly sorted: a record may be some microseconds out of place. */
static const uint64_t max_disorder = KP_MILLISECOND;

struct ring_file {
	int fd; /* -1 once it has been read */
	struct kp_perfdata_source *source;
	unsigned long number;
};

typedef KP_VEC(struct ring_file) ring_files;

static void close_files(ring_files *files)
{
	KP_EACH(file, files)
		kp_close(&file->fd);
	kp_vec_deinit(files);
}

static bool parse_name(const char *name, unsigned long *number)
{
	static const char prefix[] = KP_PERF_HEADER_FILE ".";
	if (!kp_starts_with(name, prefix))
		return false;
	const char *digits = name + strlen(prefix);
	*number = strtoul(digits, NULL, 10);
	return *digits && !digits[strspn(digits, "0123456789")];
}

static int by_number(const void *a, const void *b)
{
	return KP_COMPARE(((const struct ring_file *)a)->number,
			  ((const struct ring_file *)b)->number);
}

static int open_files(int header_fd, struct kp_perfdata_stream *stream, ring_files *files,
		      struct kp_error *err)
{
	struct kp_path path = kp_fd_path(header_fd);
	const char *name = kp_base_name(path.text);
	/* Beside a header that was renamed, the files may be those of another recording. */
	if (strcmp(name, KP_PERF_HEADER_FILE) != 0)
		return 0;
	path.text[name - path.text] = '\0';
	KP_AUTO_CLOSEDIR DIR *directory = opendir(path.text);
	if (!directory)
		return kp_fail(err, errno, "%s cannot be listed", path.text);

	kp_raise_descriptor_limit();
	for (const struct dirent *entry; (entry = readdir(directory));) {
		struct ring_file file;
		if (!parse_name(entry->d_name, &file.number))
			continue;
		if (files->count == MAX_FILES)
			return kp_fail(err, 0, "it has more than %d files", MAX_FILES);
		file.source = kp_perfdata_stream_add_source(stream);
		if (!file.source || !kp_vec_reserve(files, 1))
			return kp_no_memory(err);
		file.fd = kp_open_regular_entry(dirfd(directory), entry->d_name);
		if (file.fd < 0 && errno == EINVAL)
			return kp_fail(err, 0, "%s is not a regular file", entry->d_name);
		if (file.fd < 0)
			return kp_fail(err, errno, "%s cannot be opened", entry->d_name);
		files->items[files->count++] = file;
	}
	kp_vec_sort(files, by_number);
	return 0;
}

/* perf creates a file for each ring buffer, even for one that stays empty. */
static bool warn_of_gap(const ring_files *files, struct kp_recording *recording)
{
	for (size_t i = 0; i < KP_MAX(files->count, (size_t)recording->ring_count); i++) {
		if (i == files->count || files->items[i].number != i)
			return kp_recording_warn(recording,
						 "The recording lacks the file data.%zu, and so "
						 "the samples of a CPU or a thread",
						 i);
	}
	return true;
}

/* The unfinished file whose last record is the oldest, or NULL. */
static struct ring_file *find_oldest(const ring_files *files)
{
	struct ring_file *oldest = NULL;
	KP_EACH(file, files) {
		if (file->fd >= 0 && (!oldest || kp_perfdata_source_time(file->source) <
							 kp_perfdata_source_time(oldest->source)))
			oldest = file;
	}
	return oldest;
}

int kp_perfdata_read_directory(int header_fd, struct kp_perfdata_stream *stream,
			       struct kp_recording *recording, struct kp_error *err)
{
	KP_AUTO(close_files) ring_files files = { 0 };
	if (open_files(header_fd, stream, &files, err))
		return -1;
	if (!files.count) {
		kp_error_set(err, 0,
			     "it was recorded with --threads, so its samples are in other files");
		kp_hint(err, "Give the directory that perf wrote, with data, data.0 and so on.");
		return -1;
	}
	if (!warn_of_gap(&files, recording))
		return kp_no_memory(err);

	for (struct ring_file *file; (file = find_oldest(&files));) {
		uint8_t chunk[CHUNK_SIZE];
		ssize_t got = read(file->fd, chunk, sizeof chunk);
		if (got < 0)
			return kp_fail(err, errno, "data.%lu cannot be read", file->number);
		uint64_t horizon = kp_sub_sat(kp_perfdata_source_time(file->source), max_disorder);
		if (kp_perfdata_stream_advance(stream, horizon, err) ||
		    kp_perfdata_source_feed(file->source, kp_cursor_make(chunk, (size_t)got), err))
			return -1;
		if (!got || kp_perfdata_source_is_damaged(file->source))
			kp_close(&file->fd);
	}
	return 0;
}
