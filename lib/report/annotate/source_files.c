#include "report/annotate/source_files.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

enum {
	MAX_FILE_SIZE = 16 << 20,
	MAX_TOTAL_SIZE = 128 << 20,
	MAX_FILES = 4096, /* each lookup is a linear search */
	MAX_LINE_LENGTH = 400,
};

void kp_source_texts_deinit(struct kp_source_texts *texts)
{
	KP_EACH(file, &texts->files) {
		free(file->text);
		kp_vec_deinit(&file->lines);
	}
	kp_vec_deinit(&texts->files);
}

static bool is_named_like_source(const char *path)
{
	static const char *const suffixes[] = { "c",   "h",   "cc",  "hh",  "cpp", "hpp", "cxx",
						"hxx", "c++", "tcc", "inc", "inl", "ipp", "def",
						"s",   "asm", "rs",  "go",  "zig", "d",   "swift",
						"m",   "mm",  "f",   "f90", "cu",  "y",   "l",
						"adb", "ads", "pas", "ml",  "hs",  "pyx", "nim" };
	const char *dot = strrchr(kp_base_name(path), '.');
	for (size_t i = 0; dot && i < KP_COUNT(suffixes); i++) {
		if (strcasecmp(dot + 1, suffixes[i]) == 0)
			return true;
	}
	return false;
}

/* True if every user can read the file. Destroys the path. */
static bool is_public(char *path, const struct stat *file)
{
	struct stat status;
	if (!(file->st_mode & S_IROTH) || lstat(path, &status) || status.st_dev != file->st_dev ||
	    status.st_ino != file->st_ino)
		return false;
	for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
		*slash = '\0';
		if (lstat(path, &status) || !(status.st_mode & S_IXOTH))
			return false;
	}
	return true;
}

/* Checks the file that was really opened, whatever symbolic links led to it. */
static bool may_show(int fd, const struct stat *status, const struct kp_module *module)
{
	struct kp_path path = kp_fd_path(fd);
	bool author_can_read =
		module->has_author && (module->author == 0 || module->author == status->st_uid);
	return (author_can_read && is_named_like_source(path.text)) || is_public(path.text, status);
}

static void split_lines(struct kp_source_text *file)
{
	for (char *rest = file->text, *line; (line = kp_next_line(&rest));) {
		line = kp_trim(line);
		line[strnlen(line, MAX_LINE_LENGTH)] = '\0';
		for (char *tab = line; (tab = strchr(tab, '\t'));)
			*tab = ' ';
		if (!kp_vec_push(&file->lines, line))
			return;
	}
}

static void read_file(struct kp_source_texts *texts, struct kp_source_text *file)
{
	KP_AUTO_CLOSE int fd = kp_open_regular(file->path);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) || !status.st_size || status.st_size > MAX_FILE_SIZE ||
	    texts->bytes > MAX_TOTAL_SIZE)
		return;
	file->withheld = !may_show(fd, &status, file->module);
	file->modified = (uint64_t)status.st_mtim.tv_sec * KP_SECOND;
	file->text = file->withheld ? NULL : calloc((size_t)status.st_size + 1, 1);
	if (!file->text || read(fd, file->text, (size_t)status.st_size) < 0)
		return;
	split_lines(file);
	texts->bytes += (size_t)status.st_size + file->lines.capacity * sizeof *file->lines.items;
}

const struct kp_source_text *kp_source_file(struct kp_source_texts *texts,
					    const struct kp_module *module, const char *path)
{
	KP_EACH(file, &texts->files) {
		if (file->path == path && file->module == module)
			return file;
	}
	static const struct kp_source_text unread = { .path = "" };
	if (texts->files.count == MAX_FILES)
		return &unread;
	if (!kp_vec_push(&texts->files, (struct kp_source_text){ .path = path, .module = module }))
		return NULL;
	read_file(texts, kp_vec_last(&texts->files));
	return kp_vec_last(&texts->files);
}

const char *kp_source_text_of(struct kp_source_texts *texts, const struct kp_module *module,
			      const struct kp_line *line)
{
	const struct kp_source_text *file =
		line && line->number ? kp_source_file(texts, module, line->file) : NULL;
	return file && line->number <= file->lines.count ? file->lines.items[line->number - 1]
							 : NULL;
}
