#include "session/probes/point_cache.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/process/rpc.h"
#include "capture/sys/perf_regs.h"
#include "capture/uprobe/uprobes.h"
#include "code/symbols/name_match.h"

enum {
	MAX_POINTS_LISTED = 3
};

static const uint64_t timeout = 60 * KP_SECOND;

struct known_file {
	struct {
		uint64_t device, inode, changed;
	} key;
	struct kp_point_range range;
	uint64_t examined;
};

struct query {
	const char *path;
	struct kp_elf *elf, *debug;
	uint32_t event;
	enum kp_probe_target target;
	const char *pattern;
};

int kp_point_cache_init(struct kp_point_cache *cache, const struct kp_request *request,
			struct kp_strings *strings, struct kp_error *err)
{
	*cache = (struct kp_point_cache){ .request = request, .strings = strings };
	cache->files =
		kp_dense_map_make(offsetof(struct known_file, range), sizeof(struct known_file));
	return kp_debug_search_init(&cache->search, &request->debug_paths, err);
}

void kp_point_cache_deinit(struct kp_point_cache *cache)
{
	kp_debug_search_deinit(&cache->search);
	kp_dense_map_deinit(&cache->files);
	kp_vec_deinit(&cache->points);
	kp_vec_deinit(&cache->modules);
	kp_vec_deinit(&cache->warnings);
}

/* In the worker. An item of the reply is an enum kp_probe_result byte and a string, and then the
 * point if there is one. */
static bool put_result(void *out, enum kp_probe_result result, const char *text,
		       const struct kp_probe_point *point)
{
	fputc((int)result, out);
	kp_put_string(text, out);
	return !ferror(out) && (!point || fwrite(point, sizeof *point, 1, out));
}

static void serve(void *context, size_t request, struct kp_reply *reply)
{
	(void)request;
	const struct query *query = context;
	struct kp_error err;
	if (kp_find_probe_points(query->elf, query->debug, query->target, query->pattern,
				 put_result, reply->out, &err))
		put_result(reply->out, KP_RESULT_PROBLEM, err.text, NULL);
}

/* False if `text` is NULL or memory ran out. */
static bool add_once(kp_string_set *set, const char *text)
{
	KP_EACH(member, set) {
		if (*member == text)
			return true;
	}
	return text && kp_vec_push(set, text);
}

static bool add_problem(struct kp_point_cache *cache, uint32_t event, const char *path,
			const char *why)
{
	const char *text = kp_internf(cache->strings, "%s may miss calls in %s: %s",
				      cache->request->sampling.events[event].name, path, why);
	cache->events[event].problem = text;
	return add_once(&cache->warnings, text);
}

static bool accept_point(struct kp_point_cache *cache, const struct query *query, const char *name,
			 struct kp_cursor *in)
{
	struct kp_cached_point point = { .event = query->event };
	point.name = kp_intern(cache->strings, name);
	point.module = kp_intern(cache->strings, kp_base_name(query->path));
	uint64_t offset;
	if (!kp_cursor_read(in, &point.at, sizeof point.at) ||
	    cache->points.count == KP_MAX_POINTS ||
	    !kp_elf_offset_of(query->elf, point.at.address, &offset) || offset != point.at.offset)
		return true;
	if (point.at.unsafe)
		point.refusal = KP_CANNOT_STEP;
	cache->events[query->event].found = true;
	return point.name && point.module && kp_vec_push(&cache->points, point);
}

static bool accept_suggestion(struct kp_point_cache *cache, uint32_t event, const char *name)
{
	const char **suggestions = &cache->events[event].suggestions;
	*suggestions = kp_internf(cache->strings, "%s\n  %.60s", *suggestions ?: "", name);
	return *suggestions;
}

static bool ask_worker(struct kp_point_cache *cache, struct query query)
{
	struct kp_cursor in;
	struct kp_error problem;
	const int files[] = { query.elf->fd, query.debug ? query.debug->fd : -1 };
	KP_AUTO(kp_rpc_stop)
	struct kp_rpc rpc = { serve, &query, 1, timeout, files, .file_count = KP_COUNT(files) };
	if (kp_rpc_call(&rpc, 0, &in, &problem))
		return add_problem(cache, query.event, query.path, problem.text);

	bool ok = true;
	while (ok && in.left) {
		uint8_t tag = kp_cursor_u8(&in);
		const char *text = kp_cursor_string(&in);
		if (!text)
			break;
		if (tag == KP_RESULT_POINT)
			ok = accept_point(cache, &query, text, &in);
		else if (tag == KP_RESULT_SUGGESTION && query.pattern)
			ok = accept_suggestion(cache, query.event, text);
		else
			ok = add_problem(cache, query.event, query.path, text);
	}
	return ok;
}

/* Mappings have real paths, but the user may give a relative path or a symbolic link. */
static bool has_module(const char *pattern, const char *path)
{
	KP_AUTO_FREE char *real = strchr(pattern, '/') ? realpath(pattern, NULL) : NULL;
	return (real && strcmp(real, path) == 0) ||
	       kp_module_matches(pattern, kp_base_name(path), path);
}

static bool applies_to(const struct kp_event *event, const char *path)
{
	struct kp_call_name call;
	return event->kind == KP_EVENT_ALLOC ||
	       (event->kind == KP_EVENT_CALL && kp_call_name_split(event->name, &call) &&
		has_module(call.module, path));
}

static bool search_event(struct kp_point_cache *cache, struct query query)
{
	const struct kp_elf *elf = query.elf;
	const struct kp_event *event = &cache->request->sampling.events[query.event];
	struct kp_match_status *status = &cache->events[query.event];
	struct kp_call_name call;
	bool by_name = kp_call_name_split(event->name, &call);
	query.target = by_name ? KP_PROBE_TARGET_FUNCTIONS : KP_PROBE_TARGET_ALLOCATORS;
	query.pattern = by_name ? call.function : NULL;
	status->path = kp_intern(cache->strings, query.path);
	if (elf->machine != KP_NATIVE_MACHINE || elf->word_size != sizeof(uint64_t))
		return add_problem(cache, query.event, query.path,
				   "only 64-bit x86-64 and arm64 code can be probed");

	/* An allocator that other files call is in .dynsym, and needs no debug file. */
	struct kp_error ignored;
	KP_AUTO_ELF struct kp_elf *debug = NULL;
	if (by_name || !kp_elf_segment(elf, PT_DYNAMIC) || cache->search.given.count)
		debug = kp_debug_find(&cache->search, elf, query.path, NULL, NULL, &ignored);
	query.debug = debug;
	return status->path && ask_worker(cache, query);
}

static bool search_file(struct kp_point_cache *cache, const char *path, struct kp_elf *elf)
{
	const struct kp_sampling *sampling = &cache->request->sampling;
	struct kp_error not_elf;
	if (kp_elf_load(elf, &not_elf))
		return true;

	bool ok = add_once(&cache->modules, kp_intern(cache->strings, kp_base_name(path)));
	for (struct query query = { .path = path, .elf = elf }; query.event < sampling->event_count;
	     query.event++) {
		if (applies_to(&sampling->events[query.event], path))
			ok = ok && search_event(cache, query);
	}
	return ok;
}

bool kp_point_cache_examine(struct kp_point_cache *cache, const char *path, struct kp_elf *elf,
			    struct kp_point_range *range)
{
	struct stat status;
	*range = (struct kp_point_range){ 0 };
	if (fstat(elf->fd, &status))
		return kp_point_cache_miss(cache, path, strerror(errno));
	struct known_file wanted = { .key = { status.st_dev, status.st_ino,
					      kp_nanoseconds(status.st_ctim) } };
	struct known_file *file = kp_dense_map_insert(&cache->files, &wanted);
	if (!file)
		return false;
	if (!file->examined++) {
		file->range.first = (uint32_t)cache->points.count;
		if (!search_file(cache, path, elf))
			return false;
		file->range.end = (uint32_t)cache->points.count;
	}
	*range = file->range;
	return true;
}

bool kp_point_cache_wants(const struct kp_point_cache *cache, const char *path)
{
	const struct kp_sampling *sampling = &cache->request->sampling;
	for (uint32_t event = 0; event < sampling->event_count; event++) {
		if (applies_to(&sampling->events[event], path))
			return true;
	}
	return false;
}

bool kp_point_cache_miss(struct kp_point_cache *cache, const char *path, const char *why)
{
	const struct kp_sampling *sampling = &cache->request->sampling;
	bool ok = true;
	for (uint32_t event = 0; event < sampling->event_count; event++) {
		if (applies_to(&sampling->events[event], path))
			ok = ok && add_problem(cache, event, path, why);
	}
	return ok;
}

static int explain_no_match(const struct kp_point_cache *cache, size_t index, struct kp_error *err)
{
	const struct kp_event *event = &cache->request->sampling.events[index];
	const struct kp_match_status *status = &cache->events[index];
	struct kp_call_name call;
	if (status->problem)
		return kp_fail(err, 0, "%s", status->problem);
	if (!kp_call_name_split(event->name, &call)) {
		kp_error_set(err, 0, "no file of the target has malloc or operator new");
		kp_hint(err,
			"A static program needs its symbols, or --debug-file. A runtime with a "
			"heap of its own, as Go's, needs -e call:MODULE:FUNCTION.");
	} else if (!status->path && kp_module_matches(call.module, "[kernel]", "vmlinux") &&
		   *call.module) {
		kp_error_set(err, 0, "only functions in user mode can be probed");
		kp_hint(err, "The kernel has tracepoints instead; kprof events lists them.");
	} else if (!status->path) {
		kp_error_set(err, 0, "the target loaded no module that matches '%s'", call.module);
		kp_hint(err, "It loaded:");
		KP_EACH(module, &cache->modules)
			kp_hint_append(err, *module);
	} else {
		bool is_exact = *call.module && !strpbrk(call.module, "*?[");
		kp_error_set(err, 0, "%s has no function that matches '%s'",
			     is_exact ? status->path : "the target", call.function);
		kp_hint(err, "%s%s%skprof symbols %s lists its functions.",
			status->suggestions ? "The nearest are:" : "", status->suggestions ?: "",
			status->suggestions ? "\n" : "", is_exact ? status->path : "FILE");
	}
	return -1;
}

int kp_point_cache_check(const struct kp_point_cache *cache, struct kp_error *err)
{
	const struct kp_sampling *sampling = &cache->request->sampling;
	for (size_t i = 0; i < sampling->event_count; i++) {
		struct kp_call_name call;
		if (cache->events[i].path && !cache->events[i].found &&
		    kp_call_name_split(sampling->events[i].name, &call) && *call.module &&
		    !strpbrk(call.module, "*?["))
			return explain_no_match(cache, i, err);
	}
	return 0;
}

static const char *problem_of(const struct kp_cached_point *point)
{
	if (!point->refusal && point->at.loops && point->hits)
		return "it jumps back to its first instruction, which counts as a call";
	return point->refusal;
}

static bool warn_about_points(struct kp_point_cache *cache)
{
	bool ok = true;
	size_t problems = 0;
	KP_EACH(point, &cache->points) {
		if (!problem_of(point) || problems++ >= MAX_POINTS_LISTED)
			continue;
		const char *effect =
			point->refusal ? "could not be probed" : "may have too many hits";
		const char *text = kp_internf(cache->strings, "%s in %s %s: %s", point->name,
					      point->module, effect, problem_of(point));
		ok = ok && add_once(&cache->warnings, text);
	}
	if (!ok || problems <= MAX_POINTS_LISTED)
		return ok;
	const char *text = kp_internf(cache->strings,
				      "%zu more could not be probed, or may have too many hits",
				      problems - MAX_POINTS_LISTED);
	return add_once(&cache->warnings, text);
}

int kp_point_cache_finish(struct kp_point_cache *cache, struct kp_profile *profile,
			  struct kp_error *err)
{
	const struct kp_sampling *sampling = &cache->request->sampling;
	bool ok = warn_about_points(cache);
	size_t empty = 0;
	for (size_t i = 0; i < sampling->event_count; i++) {
		if (!kp_event_is_probe(&sampling->events[i]) || cache->events[i].found ||
		    !cache->modules.count)
			continue;
		explain_no_match(cache, i, err);
		if (++empty == sampling->event_count)
			return -1;
		if (!cache->events[i].problem)
			ok = ok &&
			     add_once(&cache->warnings,
				      kp_internf(cache->strings, "Nothing was probed for %s: %s",
						 sampling->events[i].name, err->text));
	}
	KP_EACH(warning, &cache->warnings)
		ok = ok && kp_profile_warn(profile, "%s", *warning);
	return ok ? 0 : kp_no_memory(err);
}
