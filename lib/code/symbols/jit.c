#include "code/symbols/jit.h"

#include <ctype.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/containers/idmap.h"
#include "base/containers/intern.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "base/text.h"

#define DUMP_MAGIC UINT32_C(0x4a695444)

enum {
	MAX_LINE = 1 << 16,
	MIN_BUFFER_SIZE = 1024, /* of a writer that uses stdio, which writes whole buffers */
	MAX_NARROW_SIZE = 1 << 16,
	RECORD_LOAD = 0,
	RECORD_MOVE = 1,
	RECORD_HEADER_SIZE = 16,
	FLAG_ARCH_TIMESTAMP = 1, /* times are in processor cycles, not comparable with kprof's */
};

struct entry {
	struct kp_function function; /* a NULL name means that the code has moved away */
	uint64_t written;            /* a time, or an offset in the file */
	uint64_t max_end;            /* of this entry and all before it in the list */
	const uint8_t *code;         /* or NULL */
};

typedef KP_VEC(struct entry) entries;

struct kp_jit {
	enum kp_jit_format format;
	const struct kp_jit_history *history;
	bool arch_timestamps;
	uint16_t machine;
	void *mapping;
	size_t mapping_size;
	struct kp_strings *names;
	/* Each is sorted by start. Wide entries are separate because one entry that spans a whole
	 * heap would make every search long. */
	entries narrow, wide;
};

/* A NULL name records that code has moved away from the range. */
static bool add_entry(struct kp_jit *jit, uint64_t start, uint64_t size, const char *name,
		      uint64_t written, const uint8_t *code)
{
	if ((name && !*name) || start + size <= start)
		return true;
	struct entry entry = { { start, start + size, name, KP_NAME_JIT,
				 .bounded_by = KP_BOUNDS_SYMBOL },
			       written,
			       0,
			       code };
	entries *list = size > MAX_NARROW_SIZE ? &jit->wide : &jit->narrow;
	return kp_reintern(jit->names, &entry.function.name) && kp_vec_push(list, entry);
}

/* Takes a hexadecimal number, and the blanks that must follow it. */
static bool take_number(char **text, uint64_t *number)
{
	char *end;
	errno = 0;
	*number = strtoull(*text, &end, 16);
	bool ok = isxdigit((unsigned char)**text) && !errno && isblank((unsigned char)*end);
	*text = end + strspn(end, " \t");
	return ok;
}

/* True if `name` is the start of another name that was given to the same address. */
static bool starts_known_name(const entries *list, uint64_t start, const char *name)
{
	KP_EACH(entry, list) {
		if (entry->function.start == start && kp_starts_with(entry->function.name, name))
			return true;
	}
	return false;
}

/* A last line with no newline is whole if a person saved the file, but not if a writer stopped. */
static bool is_half_written(const struct kp_jit *jit, uint64_t start, const char *name)
{
	return jit->history->may_be_cut || jit->mapping_size % MIN_BUFFER_SIZE == 0 ||
	       starts_known_name(&jit->narrow, start, name) ||
	       starts_known_name(&jit->wide, start, name);
}

/* "7f3a9c0041a0 1c0 JS:*fib /app/main.js:3:13" */
static bool read_line(struct kp_jit *jit, char *line, uint64_t offset, bool is_terminated)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	char *rest = kp_trim(line +
			     (kp_starts_with(line, byte_order_mark) ? strlen(byte_order_mark) : 0));
	uint64_t start;
	uint64_t size;
	if (!take_number(&rest, &start) || !take_number(&rest, &size) ||
	    (!is_terminated && is_half_written(jit, start, rest)))
		return true;
	return add_entry(jit, start, size, rest, offset, NULL);
}

/* A file that was emptied under its writer has null bytes up to the writer's next line. */
static bool ends_line(uint8_t byte)
{
	return byte == '\n' || byte == '\r' || byte == '\0';
}

static bool read_perf_map(struct kp_jit *jit, const uint8_t *text)
{
	KP_AUTO_FREE char *line = malloc(MAX_LINE);
	size_t size = KP_MIN(jit->mapping_size, jit->history->own_to ?: SIZE_MAX);
	bool ok = line;
	for (size_t offset = jit->history->own_from; ok && offset < size;) {
		size_t end = offset;
		while (end < jit->mapping_size && !ends_line(text[end]))
			end++;
		size_t length = KP_MIN(end - offset, (size_t)MAX_LINE - 1);
		memcpy(line, &text[offset], length);
		line[length] = '\0';
		ok = !length || read_line(jit, line, offset, end < jit->mapping_size);
		offset = end + 1;
	}
	return ok;
}

/* JIT_CODE_MOVE has only the code_index of its JIT_CODE_LOAD, so names are kept by that index. */
static bool read_record(struct kp_jit *jit, uint32_t kind, uint64_t time, struct kp_cursor in,
			struct kp_idmap *by_index)
{
	kp_cursor_take(&in, 2 * sizeof(uint64_t));
	uint64_t old_start = kind == RECORD_MOVE ? kp_cursor_u64(&in) : 0;
	uint64_t start = kp_cursor_u64(&in);
	uint64_t size = kp_cursor_u64(&in);
	const char **name = kp_idmap_insert(by_index, kp_cursor_u64(&in));
	if (name && kind == RECORD_LOAD)
		*name = kp_cursor_string(&in);
	const uint8_t *code = kind == RECORD_LOAD && in.left >= size ? in.at : NULL;
	if (!name || in.failed)
		return name;
	return (kind != RECORD_MOVE || add_entry(jit, old_start, size, NULL, time, NULL)) &&
	       add_entry(jit, start, size, *name ?: "", time, code);
}

static int read_dump(struct kp_jit *jit, struct kp_cursor in, struct kp_error *err)
{
	struct kp_cursor header = in;
	uint32_t magic = kp_cursor_u32(&header);
	kp_cursor_u32(&header);
	kp_cursor_take(&in, kp_cursor_u32(&header));
	jit->machine = (uint16_t)kp_cursor_u32(&header);
	kp_cursor_take(&header, 2 * sizeof(uint32_t) + sizeof(uint64_t));
	jit->arch_timestamps = kp_cursor_u64(&header) & FLAG_ARCH_TIMESTAMP;
	if (!header.failed && magic != DUMP_MAGIC)
		return kp_fail(err, 0,
			       "its jitdump file is not one, or is of the other byte order");

	KP_AUTO(kp_idmap_destroy_p)
	struct kp_idmap *by_index = kp_idmap_create(sizeof(const char *));
	bool ok = by_index;
	while (ok && in.left >= RECORD_HEADER_SIZE) {
		uint32_t kind = kp_cursor_u32(&in);
		uint64_t size = KP_MIN(kp_cursor_u32(&in) - (uint64_t)RECORD_HEADER_SIZE,
				       in.left - sizeof(uint64_t));
		uint64_t time = kp_cursor_u64(&in);
		struct kp_cursor body = kp_cursor_make(kp_cursor_take(&in, size), size);
		ok = kind > RECORD_MOVE || read_record(jit, kind, time, body, by_index);
	}
	return ok ? 0 : kp_no_memory(err);
}

static int by_start(const void *first, const void *second)
{
	const struct entry *a = first;
	const struct entry *b = second;
	return KP_COMPARE(a->function.start, b->function.start)
		       ?: KP_COMPARE(a->written, b->written);
}

static void prepare_search(entries *list)
{
	kp_vec_sort_on(list, function.start, by_start);
	uint64_t max_end = 0;
	KP_EACH(entry, list)
		entry->max_end = max_end = KP_MAX(max_end, entry->function.end);
}

static int read_file(struct kp_jit *jit, int fd, struct kp_error *err)
{
	struct stat status;
	if (fstat(fd, &status) || status.st_size == 0)
		return 0;
	if (jit->format == KP_JIT_PERF_MAP && status.st_size > UINT32_MAX)
		return kp_fail(err, 0, "its perf map is larger than 4 GiB");
	size_t size = (size_t)status.st_size;
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return kp_fail(err, errno, "the runtime's list of names cannot be read");
	jit->mapping = bytes;
	jit->mapping_size = size;
	if (jit->format == KP_JIT_DUMP)
		return read_dump(jit, kp_cursor_make(bytes, size), err);
	return read_perf_map(jit, bytes) ? 0 : kp_no_memory(err);
}

struct kp_jit *kp_jit_read(int fd, enum kp_jit_format format, const struct kp_jit_history *history,
			   struct kp_error *err)
{
	KP_AUTO(kp_jit_destroy_p) struct kp_jit *jit = calloc(1, sizeof *jit);
	if (!jit)
		return kp_no_memory_null(err);
	static const struct kp_jit_history no_history;
	jit->format = format;
	jit->history = history ?: &no_history;
	jit->names = kp_strings_create();
	if (jit->names ? read_file(jit, fd, err) : kp_no_memory(err))
		return NULL;

	prepare_search(&jit->narrow);
	prepare_search(&jit->wide);
	return KP_TAKE(jit);
}

void kp_jit_destroy(struct kp_jit *jit)
{
	if (!jit)
		return;
	if (jit->mapping)
		munmap(jit->mapping, jit->mapping_size);
	kp_strings_destroy(jit->names);
	kp_vec_deinit(&jit->narrow);
	kp_vec_deinit(&jit->wide);
	free(jit);
}

/* The entries that could be the answer to a lookup. */
struct matches {
	const struct entry *first;
	bool ambiguous;
};

static void add_match(struct matches *matches, const struct entry *entry)
{
	if (!entry->function.name)
		return;
	if (matches->first)
		matches->ambiguous |= matches->first->function.name != entry->function.name;
	else
		matches->first = entry;
}

struct search {
	const struct kp_jit *jit;
	uint64_t address;
	struct kp_range time; /* of the sample */
	const struct entry *latest_before;
	struct matches around, after;
	enum kp_jit_doubt doubt; /* about an entry that was left out */
};

static struct kp_range time_of(const struct kp_jit *jit, const struct entry *entry)
{
	if (jit->format == KP_JIT_PERF_MAP)
		return kp_jit_history_written(jit->history, entry->written);
	return (struct kp_range){ entry->written, entry->written + 1 };
}

static void consider(struct search *search, struct matches *matches, const struct entry *entry)
{
	const struct kp_jit *jit = search->jit;
	struct kp_range function = { entry->function.start, entry->function.end };
	enum kp_jit_doubt doubt =
		jit->format == KP_JIT_DUMP
			? KP_JIT_NO_DOUBT
			: kp_jit_history_judge(jit->history, time_of(jit, entry), function,
					       search->address, search->time);
	if (doubt)
		search->doubt = doubt;
	else
		add_match(matches, entry);
}

/* Code may move by less than its size. Its new entry then wins over the range that it vacated. */
static bool is_later(const struct entry *a, const struct entry *b)
{
	return a->written > b->written || (a->written == b->written && !b->function.name);
}

static void search_list(struct search *search, const entries *list)
{
	for (size_t i = kp_vec_rank(list, function.start, search->address);
	     i-- > 0 && list->items[i].max_end > search->address;) {
		const struct entry *entry = &list->items[i];
		if (search->address >= entry->function.end)
			continue;
		struct kp_range written = time_of(search->jit, entry);
		if (written.end > search->time.start)
			consider(search,
				 written.start < search->time.end ? &search->around
								  : &search->after,
				 entry);
		else if (!search->latest_before || is_later(entry, search->latest_before))
			search->latest_before = entry;
	}
}

static const struct entry *find(const struct kp_jit *jit, uint64_t address, uint64_t epoch,
				enum kp_jit_doubt *doubt)
{
	struct search search = { .jit = jit, .address = address, .time = { epoch, epoch + 1 } };
	if (epoch == KP_ANY_EPOCH || jit->arch_timestamps)
		search.time = (struct kp_range){ 0, UINT64_MAX };
	search_list(&search, &jit->narrow);
	search_list(&search, &jit->wide);
	if (search.latest_before)
		consider(&search, &search.around, search.latest_before);

	/* Some runtimes write a name only after the code has run, or when they exit. */
	const struct matches *best = search.around.first ? &search.around : &search.after;
	*doubt = best->ambiguous ? KP_JIT_TWO_NAMES : best->first ? KP_JIT_NO_DOUBT : search.doubt;
	return *doubt ? NULL : best->first;
}

enum kp_jit_doubt kp_jit_doubt(const struct kp_jit *jit, uint64_t address, uint64_t epoch)
{
	enum kp_jit_doubt doubt;
	find(jit, address, epoch, &doubt);
	return doubt;
}

const struct kp_function *kp_jit_find(const struct kp_jit *jit, uint64_t address, uint64_t epoch)
{
	enum kp_jit_doubt unused;
	const struct entry *entry = find(jit, address, epoch, &unused);
	return entry ? &entry->function : NULL;
}

const uint8_t *kp_jit_code(const struct kp_jit *jit, uint64_t address, uint64_t epoch)
{
	enum kp_jit_doubt unused;
	const struct entry *entry = find(jit, address, epoch, &unused);
	return entry ? entry->code : NULL;
}

uint16_t kp_jit_machine(const struct kp_jit *jit)
{
	return jit->machine;
}
