#include "session/probes/point_cache.h"

#include <elf.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/process/rpc.h"
#include "base/text.h"
#include "capture/sys/perf_regs.h"
#include "capture/uprobe/uprobes.h"
#include "code/symbols/name_match.h"

enum {
	MOST_SPOTS_LISTED = 3
};

/* The first byte of each item of a worker's answer. A string follows; and that, a spot. */
enum {
	TAG_SPOT,
	TAG_NEAR,
	TAG_PROBLEM,
};

struct known_file {
	struct {
		uint64_t device, inode, changed;
	} key;
	struct kp_point_range run;
	uint64_t examined;
};

struct question {
	const char *path;
	int fd, debug_fd;
	uint32_t event;
	enum kp_probe_target quarry;
	const char *pattern;
};

int kp_point_cache_init(struct kp_point_cache *spotter, const struct kp_request *request,
			struct kp_strings *strings, struct kp_error *err)
{
	*spotter = (struct kp_point_cache){ .request = request,
					    .strings = strings,
					    .files = kp_dense_map_make(
						    offsetof(struct known_file, run),
						    sizeof(struct known_file)) };
	return kp_debug_search_init(&spotter->search, &request->debug_paths, err);
}

void kp_point_cache_deinit(struct kp_point_cache *spotter)
{
	kp_debug_search_deinit(&spotter->search);
	kp_dense_map_deinit(&spotter->files);
	kp_vec_deinit(&spotter->spots);
	kp_vec_deinit(&spotter->modules);
	kp_vec_deinit(&spotter->warnings);
}

/* The worker's half. */

static bool put_item(FILE *out, int tag, const char *text)
{
	fputc(tag, out);
	kp_put_string(text, out);
	return !ferror(out);
}

static bool put_spot(void *out, const struct kp_probe_point *spot, const char *name)
{
	return put_item(out, TAG_SPOT, name) && fwrite(spot, sizeof *spot, 1, out);
}

static bool put_near(void *out, const char *name)
{
	return put_item(out, TAG_NEAR, name);
}

static bool put_unresolved(void *out, const char *name)
{
	struct kp_error problem;
	kp_describe(&problem, 0,
		    "%.200s is chosen at run time, among functions that cannot be told", name);
	return put_item(out, TAG_PROBLEM, problem.text);
}

static void answer(void *context, size_t request, struct kp_reply *reply)
{
	(void)request;
	const struct question *question = context;
	FILE *out = reply->out;
	struct kp_error err;
	if (kp_find_probe_points(
		    question->fd, question->debug_fd, question->quarry, question->pattern,
		    (struct kp_probe_point_sink){ put_spot, put_near, put_unresolved, out }, &err))
		put_item(out, TAG_PROBLEM, err.text);
}

/* kprof's half. */

static bool warn(struct kp_point_cache *spotter, const char *text)
{
	KP_EACH(warning, &spotter->warnings) {
		if (*warning == text)
			return true;
	}
	return text && kp_vec_push(&spotter->warnings, text);
}

static bool note_problem(struct kp_point_cache *spotter, uint32_t event, const char *path,
			 const char *why)
{
	if (event == KP_LOADER_PROBE)
		return true;
	const char *text = kp_internf(spotter->strings, "%s may miss calls in %s: %s",
				      spotter->request->sampling.events[event].name, path, why);
	spotter->events[event].problem = text;
	return warn(spotter, text);
}

static bool accept_spot(struct kp_point_cache *spotter, const struct question *question,
			const struct kp_elf *elf, const char *name, struct kp_cursor *in)
{
	struct kp_cached_point spot = { .event = question->event,
					.name = kp_intern(spotter->strings, name),
					.module = kp_intern(spotter->strings,
							    kp_base_name(question->path)) };
	uint64_t offset;
	if (!kp_cursor_read(in, &spot.at, sizeof spot.at) ||
	    spotter->spots.count == KP_MAX_POINTS ||
	    !kp_elf_offset_of(elf, spot.at.address, &offset) || offset != spot.at.offset)
		return true;
	if (spot.at.unsafe)
		spot.refusal = KP_CANNOT_STEP;
	if (question->event != KP_LOADER_PROBE)
		spotter->events[question->event].found = true;
	return spot.name && spot.module && kp_vec_push(&spotter->spots, spot);
}

static bool accept_near(struct kp_point_cache *spotter, uint32_t event, const char *name)
{
	const char **near = &spotter->events[event].near;
	*near = kp_internf(spotter->strings, "%s\n  %.60s", *near ?: "", name);
	return *near;
}

static bool ask(struct kp_point_cache *spotter, struct question question, const struct kp_elf *elf)
{

	struct kp_cursor in;
	struct kp_error problem;
	const int files[] = { question.fd, question.debug_fd };
	KP_AUTO(kp_rpc_stop)
	struct kp_rpc rpc = { answer,         &question, 1,
			      60 * KP_SECOND, files,     .file_count = KP_COUNT(files) };
	if (kp_rpc_call(&rpc, 0, &in, &problem))
		return note_problem(spotter, question.event, question.path, problem.text);

	bool ok = true;
	while (ok && in.left) {
		uint8_t tag = kp_cursor_u8(&in);
		const char *text = kp_cursor_string(&in);
		if (!text)
			break;
		if (tag == TAG_SPOT)
			ok = accept_spot(spotter, &question, elf, text, &in);
		else if (tag == TAG_NEAR && question.pattern)
			ok = accept_near(spotter, question.event, text);
		else
			ok = note_problem(spotter, question.event, question.path, text);
	}
	return ok;
}

/* A process knows its files by their real paths; the user may give ./app, or a link. */
static bool has_module(const char *pattern, const char *path)
{
	KP_AUTO_FREE char *real = strchr(pattern, '/') ? realpath(pattern, NULL) : NULL;
	return (real && strcmp(real, path) == 0) ||
	       kp_pattern_has_module(pattern, kp_base_name(path), path);
}

static bool concerns(const struct kp_event *event, const char *path)
{
	struct kp_call_name call;
	return event->kind == KP_EVENT_ALLOC ||
	       (event->kind == KP_EVENT_CALL && kp_call_name_split(event->name, &call) &&
		has_module(call.module, path));
}

static bool seek_event(struct kp_point_cache *spotter, struct question question,
		       const struct kp_elf *elf)
{
	const struct kp_event *event = &spotter->request->sampling.events[question.event];
	struct kp_match_status *sighted = &spotter->events[question.event];
	struct kp_call_name call;
	bool by_name = kp_call_name_split(event->name, &call);
	question.quarry = by_name ? KP_PROBE_TARGET_FUNCTIONS : KP_PROBE_TARGET_ALLOCATORS;
	question.pattern = by_name ? call.function : NULL;
	sighted->path = kp_intern(spotter->strings, question.path);
	if (elf->machine != KP_NATIVE_MACHINE || elf->word_size != sizeof(uint64_t))
		return note_problem(spotter, question.event, question.path,
				    "only 64-bit x86-64 and arm64 code can be probed");

	/* Whatever allocates for other files exports its names. */
	struct kp_debug_owner subject = { question.path, question.fd, elf, NULL };
	struct kp_error ignored;
	bool wants_debug_file =
		by_name || !kp_elf_segment(elf, PT_DYNAMIC) || spotter->search.given.count;
	KP_AUTO_CLOSE int debug_fd =
		wants_debug_file ? kp_debug_find(&spotter->search, &subject, &ignored) : -1;
	question.debug_fd = debug_fd;
	return sighted->path && ask(spotter, question, elf);
}

static bool note_module(struct kp_point_cache *spotter, const char *path)
{
	const char *name = kp_intern(spotter->strings, kp_base_name(path));
	KP_EACH(module, &spotter->modules) {
		if (*module == name)
			return true;
	}
	return name && kp_vec_push(&spotter->modules, name);
}

static bool seek_all(struct kp_point_cache *spotter, const char *path, int fd)
{
	const struct kp_sampling *sampling = &spotter->request->sampling;
	KP_AUTO(kp_elf_deinit) struct kp_elf elf;
	struct kp_error not_elf;
	if (kp_elf_init(&elf, fd, &not_elf))
		return true;

	bool ok = note_module(spotter, path);
	struct question question = { path, fd, -1, KP_LOADER_PROBE, KP_PROBE_TARGET_LOADER, NULL };
	/* What can be run without a dynamic linker either is one, or may hold one. */
	if (elf.entry && !kp_elf_segment(&elf, PT_INTERP))
		ok = ok && ask(spotter, question, &elf);
	for (question.event = 0; question.event < sampling->event_count; question.event++) {
		if (concerns(&sampling->events[question.event], path))
			ok = ok && seek_event(spotter, question, &elf);
	}
	return ok;
}

bool kp_point_cache_examine(struct kp_point_cache *spotter, const char *path, int fd,
			    struct kp_point_range *run)
{
	struct stat status;
	*run = (struct kp_point_range){ 0 };
	if (fstat(fd, &status))
		return kp_point_cache_miss(spotter, path, strerror(errno));
	struct known_file wanted = { .key = { status.st_dev, status.st_ino,
					      kp_nanoseconds(status.st_ctim) } };
	struct known_file *file = kp_dense_map_insert(&spotter->files, &wanted);
	if (!file)
		return false;
	if (!file->examined++) {
		file->run.first = (uint32_t)spotter->spots.count;
		if (!seek_all(spotter, path, fd))
			return false;
		file->run.end = (uint32_t)spotter->spots.count;
	}
	*run = file->run;
	return true;
}

bool kp_point_cache_miss(struct kp_point_cache *spotter, const char *path, const char *why)
{
	const struct kp_sampling *sampling = &spotter->request->sampling;
	bool ok = true;
	for (uint32_t event = 0; event < sampling->event_count; event++) {
		if (concerns(&sampling->events[event], path))
			ok = ok && note_problem(spotter, event, path, why);
	}
	return ok;
}

static int explain_nothing(const struct kp_point_cache *spotter, size_t index, struct kp_error *err)
{
	const struct kp_event *event = &spotter->request->sampling.events[index];
	const struct kp_match_status *sighted = &spotter->events[index];
	struct kp_call_name call;
	if (sighted->problem)
		return kp_fail(err, 0, "%s", sighted->problem);
	if (!kp_call_name_split(event->name, &call)) {
		kp_describe(err, 0, "no file of the target has malloc or operator new");
		kp_hint(err,
			"A static program needs its symbols, or --debug-file. A runtime with a "
			"heap of its own, as Go's, needs -e call:MODULE:FUNCTION.");
	} else if (!sighted->path && kp_pattern_has_module(call.module, "[kernel]", "vmlinux") &&
		   *call.module) {
		kp_describe(err, 0, "only functions in user mode can be probed");
		kp_hint(err, "The kernel has tracepoints instead; kprof events lists them.");
	} else if (!sighted->path) {
		kp_describe(err, 0, "the target loaded no module that matches '%s'", call.module);
		kp_hint(err, "It loaded:");
		KP_EACH(module, &spotter->modules)
			kp_hint_word(err, *module);
	} else {
		bool one = *call.module && !strpbrk(call.module, "*?[");
		kp_describe(err, 0, "%s has no function that matches '%s'",
			    one ? sighted->path : "the target", call.function);
		kp_hint(err, "%s%s%skprof symbols %s lists its functions.",
			sighted->near ? "The nearest are:" : "", sighted->near ?: "",
			sighted->near ? "\n" : "", one ? sighted->path : "FILE");
	}
	return -1;
}

int kp_point_cache_check(const struct kp_point_cache *spotter, struct kp_error *err)
{
	const struct kp_sampling *sampling = &spotter->request->sampling;
	for (size_t i = 0; i < sampling->event_count; i++) {
		struct kp_call_name call;
		if (spotter->events[i].path && !spotter->events[i].found &&
		    kp_call_name_split(sampling->events[i].name, &call) && *call.module &&
		    !strpbrk(call.module, "*?["))
			return explain_nothing(spotter, i, err);
	}
	return 0;
}

static const char *flaw_of(const struct kp_cached_point *spot)
{
	return spot->refusal
		       ?: spot->at.loops && spot->hits
			  ? "it jumps back to its first instruction, which counts as a call"
			  : NULL;
}

static bool warn_of_spots(struct kp_point_cache *spotter)
{
	bool ok = true;
	size_t flawed = 0;
	KP_EACH(spot, &spotter->spots) {
		if (spot->event == KP_LOADER_PROBE || !flaw_of(spot) ||
		    flawed++ >= MOST_SPOTS_LISTED)
			continue;
		ok = ok && warn(spotter, kp_internf(spotter->strings, "%s in %s %s: %s", spot->name,
						    spot->module,
						    spot->refusal ? "could not be probed"
								  : "may have too many hits",
						    flaw_of(spot)));
	}
	return ok &&
	       (flawed <= MOST_SPOTS_LISTED ||
		warn(spotter, kp_internf(spotter->strings,
					 "%zu more could not be probed, or may have too many hits",
					 flawed - MOST_SPOTS_LISTED)));
}

int kp_point_cache_finish(struct kp_point_cache *spotter, struct kp_profile *profile,
			  struct kp_error *err)
{
	const struct kp_sampling *sampling = &spotter->request->sampling;
	bool ok = warn_of_spots(spotter);
	size_t empty = 0;
	for (size_t i = 0; i < sampling->event_count; i++) {
		bool saw_a_file = spotter->modules.count;
		if (!kp_event_is_probe(&sampling->events[i]) || spotter->events[i].found ||
		    !saw_a_file)
			continue;
		explain_nothing(spotter, i, err);
		if (++empty == sampling->event_count)
			return -1;
		if (!spotter->events[i].problem)
			ok = ok && warn(spotter, kp_internf(spotter->strings,
							    "Nothing was probed for %s: %s",
							    sampling->events[i].name, err->text));
	}
	KP_EACH(warning, &spotter->warnings)
		ok = ok && kp_profile_warn(profile, "%s", *warning);
	return ok ? 0 : kp_no_memory(err);
}
