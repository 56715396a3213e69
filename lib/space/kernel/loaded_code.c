#include "space/kernel/loaded_code.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "space/kernel/list_loaded.h"

enum {
	READ_SIZE = 4096
};

/* How often an address in no known code may set off a search. Some code, such as a seccomp
 * filter's, is on no list. */
static const uint64_t module_search_interval = 20 * KP_MILLISECOND;
static const uint64_t program_search_interval = KP_SECOND;

const struct kp_kallsyms *kp_loaded_code_symbols(const struct kp_loaded_code *census)
{
	return census->newer ?: census->symbols;
}

bool kp_loaded_code_refresh(struct kp_loaded_code *census)
{
	uint64_t previous = census->modules_listed_at;
	census->modules_listed_at = kp_now();
	KP_AUTO_VEC kp_region_list list = { 0 };
	return (!census->has_modules || kp_list_modules(census->strings, &list)) &&
	       kp_regions_update(&census->regions,
				 (struct kp_region_listing){ .kind = KP_REGION_MODULE,
							     .list = &list,
							     .previous = previous,
							     .time = kp_now() });
}

static bool refresh_programs(struct kp_loaded_code *census)
{
	KP_AUTO_VEC kp_region_list list = { 0 };
	struct kp_region_listing listing = { .kind = KP_REGION_PROGRAM,
					     .list = &list,
					     .previous = census->programs_listed_at,
					     .ends_are_recorded = !census->records_lost };
	census->programs_listed_at = kp_now();
	census->records_lost = false;
	if (!kp_list_programs(kp_loaded_code_symbols(census), census->strings, &list))
		return false;
	listing.time = kp_now();
	/* An empty list is also how a refusal looks. */
	return !list.count || kp_regions_update(&census->regions, listing);
}

/* No record tells of code that was generated before sampling began. */
static bool find_generated_code(struct kp_loaded_code *census)
{
	KP_AUTO_VEC kp_region_list list = { 0 };
	if (!kp_list_generated(census->symbols, census->strings, &list) ||
	    (list.count && !refresh_programs(census)))
		return false;
	KP_EACH(region, &list) {
		const struct kp_region *known =
			kp_regions_find(&census->regions, region->code.start, kp_now());
		region->found_at = kp_now();
		if ((!known || !known->exact) && !kp_regions_add(&census->regions, *region))
			return false;
	}
	return true;
}

bool kp_loaded_code_begin(struct kp_loaded_code *census, struct kp_error *problem)
{
	census->has_modules = access("/proc/modules", F_OK) == 0;
	if (!kp_loaded_code_refresh(census))
		return false;
	census->symbols = kp_kallsyms_read(problem);
	KP_EACH(region, &census->regions.present)
		region->in_symbols = true;
	return !census->symbols || find_generated_code(census);
}

void kp_loaded_code_deinit(struct kp_loaded_code *census)
{
	kp_regions_deinit(&census->regions);
	kp_kallsyms_destroy(KP_TAKE(census->symbols));
	kp_kallsyms_destroy(KP_TAKE(census->newer));
}

bool kp_loaded_code_apply(struct kp_loaded_code *census, const struct kp_record *record)
{
	if (record->kind == KP_RECORD_LOST) {
		census->records_lost = true;
		kp_regions_stop_waiting(&census->regions, record->time);
	}
	if (record->kind != KP_RECORD_KSYMBOL)
		return true;

	const struct kp_ksymbol_event *change = &record->ksymbol;
	struct kp_range code = { change->start, change->end };
	kp_regions_remove(&census->regions, code);
	if (change->freed)
		return true;
	struct kp_region region = kp_region_make(kp_generated_kind(change->name),
						 kp_intern(census->strings, change->name), code);
	region.exact = true;
	region.found_at = record->time;
	return region.name && kp_regions_add(&census->regions, region);
}

/* Makes sure that no module left unnoticed before `time`. Each sends a uevent as it goes, and the
 * count of those is much cheaper to read than the list. */
static bool catch_up(struct kp_loaded_code *census, uint64_t time)
{
	if (census->records_lost && !refresh_programs(census))
		return false;
	if (time < census->uevents_read_at)
		return true;
	long before = census->uevents;
	census->uevents_read_at = kp_now();
	census->uevents = kp_read_sysctl("/sys/kernel/uevent_seqnum", 0);
	return census->uevents == before || kp_loaded_code_refresh(census);
}

static bool refresh_if_due(struct kp_loaded_code *census)
{
	return kp_now() < census->modules_listed_at + module_search_interval ||
	       kp_loaded_code_refresh(census);
}

static bool search(struct kp_loaded_code *census, uint64_t time)
{
	if (time > census->modules_listed_at && !refresh_if_due(census))
		return false;
	return kp_now() < census->programs_listed_at + program_search_interval ||
	       refresh_programs(census);
}

/* Reading kallsyms takes long enough for modules to come and go, so they are watched meanwhile.
 * What cannot be read is left out. NULL if memory ran out. */
static char *read_kallsyms_watching(struct kp_loaded_code *census)
{
	KP_AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	KP_AUTO_VEC KP_VEC(char) text = { 0 };
	for (ssize_t got = 1; got > 0; text.count += got > 0 ? (size_t)got : 0) {
		if (!kp_vec_reserve(&text, READ_SIZE + 1) || !refresh_if_due(census))
			return NULL;
		got = TEMP_FAILURE_RETRY(read(fd, text.items + text.count, READ_SIZE));
	}
	text.items[text.count] = '\0';
	return KP_TAKE(text.items);
}

/* Only a line with a module's name has a tab. */
static const char *past_core(const char *text)
{
	const char *line = strchrnul(text, '\t');
	while (line > text && line[-1] != '\n')
		line--;
	return line;
}

/* Modules come last in kallsyms, so it has those that are still there when it has been read. */
static bool reread_symbols(struct kp_loaded_code *census)
{
	KP_EACH(region, &census->regions.present)
		region->in_symbols = true;
	KP_AUTO_FREE char *all = read_kallsyms_watching(census);
	char *text = all ? strdup(past_core(all)) : NULL;
	if (!text)
		return false;
	struct kp_error ignored;
	struct kp_kallsyms *symbols = kp_kallsyms_parse(text, &ignored);
	if (symbols) {
		kp_kallsyms_destroy(census->newer);
		census->newer = symbols;
	}
	bool ok = kp_loaded_code_refresh(census);
	KP_EACH(region, &census->regions.gone)
		region->in_symbols = false;
	return ok;
}

static bool find_known(struct kp_loaded_code *census, uint64_t time, uint64_t address,
		       struct kp_region **found)
{
	struct kp_region *region = kp_regions_find(&census->regions, address, time);
	if (region && region->kind == KP_REGION_MODULE && !region->in_symbols &&
	    region->until == UINT64_MAX) {
		if (!reread_symbols(census))
			return false;
		region = kp_regions_find(&census->regions, address, time);
	}
	/* A module's size takes in its data, which may lie elsewhere and leave the room to others.
	 */
	if (region && region->kind == KP_REGION_MODULE && region->in_symbols && !region->trimmed) {
		region->code.end = kp_kallsyms_code_end(kp_loaded_code_symbols(census),
							region->name, region->code);
		region->trimmed = true;
	}
	*found = region && kp_range_has(region->code, address) ? region : NULL;
	return true;
}

bool kp_loaded_code_find(struct kp_loaded_code *census, uint64_t time, uint64_t address,
			 struct kp_region **region)
{
	*region = NULL;
	if (!census->symbols)
		return true;
	if (!catch_up(census, time) || !find_known(census, time, address, region))
		return false;
	return *region || (search(census, time) && find_known(census, time, address, region));
}
