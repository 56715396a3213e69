#include "session/import/read_input.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/macros.h"
#include "capture/perfdata/directory.h"
#include "profile/pprof/pprof.h"
#include "profile/transform/upgrade_names.h"
#include "session/import/perf_data.h"

struct saved_file {
	int fd;
	struct kp_merger *merger;
};

static int add_saved(void *context, struct kp_profile *profile, struct kp_error *err)
{
	const struct saved_file *file = context;
	/* The file's author chose the source paths in it: see report/annotate/source_files.h. */
	struct stat status;
	uint32_t author = 0;
	bool known = fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode) &&
		     kp_file_sole_writer(file->fd, &author);
	KP_EACH(module, &profile->catalog.modules) {
		module->has_author = known;
		module->author = author;
	}
	return kp_demangle_saved_names(profile) ? kp_merger_add(file->merger, profile, err)
						: kp_no_memory(err);
}

static int explain_other_format(struct kp_input input, struct kp_error *err)
{
	static const struct {
		const char *magic, *kind, *remedy;
	} kinds[] = {
		{ "\177ELF", "a program or a core dump",
		  "kprof symbols lists a program's functions." },
		{ "\xfd"
		  "7zXZ",
		  "compressed with xz", "Decompress it first." },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd", "Decompress it first." },
		{ "BZh", "compressed with bzip2", "Decompress it first." },
		{ "\xc0\x3e", "a saved profile that has been decompressed",
		  "Compress it with gzip." },
		{ "Finding:", "a report", "A profile is saved with -w; -o writes the report." },
		{ "kprof: ", "a report", "A profile is saved with -w; -o writes the report." },
	};
	if (!input.head.left)
		return kp_fail(err, 0, "%s is empty", input.name);
	for (size_t i = 0; i < KP_COUNT(kinds); i++) {
		size_t length = strlen(kinds[i].magic);
		if (input.head.left >= length &&
		    memcmp(input.head.at, kinds[i].magic, length) == 0) {
			kp_error_set(err, 0, "%s is %s, not a file that kprof report reads",
				     input.name, kinds[i].kind);
			kp_hint(err, "%s", kinds[i].remedy);
			return -1;
		}
	}
	uint8_t block[KP_TAR_BLOCK_SIZE];
	size_t size = input.head.left;
	memcpy(block, input.head.at, size);
	size += fread(block + size, 1, sizeof block - size, input.stream);
	if (kp_is_tar(kp_cursor_make(block, size)))
		return kp_refuse_tar(input.name, err);
	return kp_fail(err, 0, "%s is neither a profile saved by kprof nor a recording by perf",
		       input.name);
}

static bool is_directory(FILE *stream)
{
	struct stat status;
	return fstat(fileno(stream), &status) == 0 && S_ISDIR(status.st_mode);
}

/* perf record writes a directory if it is given --threads or --kcore. */
static FILE *open_header_file(struct kp_input directory, struct kp_error *err)
{
	KP_AUTO_CLOSE int fd = kp_open_regular_entry(fileno(directory.stream), KP_PERF_HEADER_FILE);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	if (file)
		kp_take_fd(&fd);
	else if (errno == ENOENT || errno == EINVAL || errno == EISDIR)
		kp_error_set(err, EISDIR, "%s has no file named data, and cannot be read",
			     directory.name);
	else
		kp_error_set(err, errno, "cannot read %s/" KP_PERF_HEADER_FILE, directory.name);
	return file;
}

int kp_read_input(struct kp_input input, const struct kp_symbolize_options *options,
		  size_t bin_memory, struct kp_merger *merger, bool *any_saved,
		  struct kp_error *err)
{
	KP_AUTO_FCLOSE FILE *header = NULL;
	if (is_directory(input.stream) && !(input.stream = header = open_header_file(input, err)))
		return -1;
	uint8_t head[KP_PERF_MAGIC_SIZE];
	input.head = kp_cursor_make(head, fread(head, 1, sizeof head, input.stream));
	if (ferror(input.stream))
		return kp_fail(err, errno, "cannot read %s", input.name);
	if (kp_is_saved_profile(input.head)) {
		*any_saved = true;
		struct saved_file file = { fileno(input.stream), merger };
		return kp_profile_load(input, add_saved, &file, err);
	}
	if (!kp_is_perfdata(input.head))
		return explain_other_format(input, err);
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	if (kp_profile_init(&profile, err) ||
	    kp_import_perfdata(input, options, bin_memory, &profile, err))
		return -1;
	return kp_merger_add(merger, &profile, err);
}
