#include "symbolize/lines.h"

#include "base/file.h"
#include "base/macros.h"

enum {
	LEAST_SHARE_OF_CODE = 4 << 10
};

/* False if the file has no DWARF. */
static bool try_dwarf(struct kp_catalog *catalog, struct kp_debug_search *search,
		      struct kp_lookup *lookup, int fd)
{
	KP_AUTO(kp_elf_deinit) struct kp_elf elf = { 0 };
	struct kp_error problem;
	if (fd < 0 || kp_elf_init(&elf, fd, &problem) ||
	    !(kp_elf_section(&elf, ".debug_line") || kp_elf_section(&elf, ".zdebug_line")))
		return false;

	/* libdw would look for the shared file itself, and take one of another build. */
	struct kp_module *module = &catalog->modules.items[lookup->module];
	struct kp_debug_owner subject = { module->path, fd, &elf, lookup->root };
	if (kp_debug_find_alt(search, &subject, &lookup->shared_dwarf_fd, &problem))
		lookup->no_lines = kp_intern(catalog->strings, problem.text);
	else
		lookup->dwarf_fd = fd;
	/* The root of a container is not to choose among the files of this machine. */
	module->has_author = !lookup->root && kp_file_sole_writer(fd, &module->author);
	return true;
}

static void find_dwarf(struct kp_catalog *catalog, struct kp_debug_search *search,
		       struct kp_lookup *lookup)
{
	if (lookup->kind == KP_LOOKUP_KERNEL)
		try_dwarf(catalog, search, lookup, lookup->kernel.fd);
	else if (lookup->kind == KP_LOOKUP_BINARY &&
		 !try_dwarf(catalog, search, lookup, lookup->debug_fd))
		try_dwarf(catalog, search, lookup, lookup->fd);
}

static uint64_t hits_of(const struct kp_lookup *lookup)
{
	uint64_t hits = 0;
	KP_EACH(probe, &lookup->queries)
		hits += probe->hits;
	return hits;
}

void kp_lines_prepare(struct kp_profile *profile, const struct kp_symbolize_options *naming,
		      struct kp_lookup *lookups, size_t count)
{
	const struct kp_symbolize_extras *wants = &naming->extras;
	double total = 1;
	if (!count)
		return;
	for (struct kp_lookup *lookup = lookups; lookup < lookups + count; lookup++) {
		lookup->extras.percent_for_clues = wants->percent_for_clues;
		if (!kp_extras_apply_to(wants, &profile->catalog.modules.items[lookup->module]))
			continue;
		lookup->extras = *wants;
		total += (double)hits_of(lookup);
		if (wants->lines)
			find_dwarf(&profile->catalog, naming->search, lookup);
	}
	for (struct kp_lookup *lookup = lookups; lookup < lookups + count; lookup++) {
		if (lookup->extras.code)
			lookup->extras.code =
				LEAST_SHARE_OF_CODE +
				(size_t)((double)wants->code * (double)hits_of(lookup) / total);
	}
}

static void shift(uint32_t *line, uint32_t by)
{
	if (*line != KP_NO_LINE)
		*line += by;
}

bool kp_lines_take(struct kp_profile *profile, struct kp_lookup *lookup, uint32_t first_function)
{
	if (!kp_vec_reserve(&profile->lines, lookup->lines.count) ||
	    !kp_vec_reserve(&profile->excerpts, lookup->excerpts.count))
		return false;
	uint32_t earlier = (uint32_t)profile->lines.count;
	KP_EACH(probe, &lookup->queries)
		shift(&probe->line, earlier);
	KP_EACH(line, &lookup->lines) {
		shift(&line->caller, earlier);
		profile->lines.items[profile->lines.count++] = *line;
	}
	KP_EACH(excerpt, &lookup->excerpts) {
		excerpt->function += first_function;
		KP_EACH(mark, &excerpt->marks)
			shift(&mark->line, earlier);
		profile->excerpts.items[profile->excerpts.count++] = *excerpt;
	}
	lookup->excerpts.count = 0;

	return !lookup->no_lines || lookup->failed ||
	       kp_profile_warn(profile, "%s has no source lines: %s", lookup->name,
			       lookup->no_lines);
}
