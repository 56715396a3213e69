/* properties.c - check invariants on random inputs, with fixed seeds. */
#include "unit.h"

#include <elf.h>

#include "base/text.h"
#include "profile/transform/prune.h"
#include "properties.h"
#include "report/query/keys.h"

enum {
	CODE_START = 0x1000,
	CODE_SIZE = 512,
	MAX_CANDIDATES = 24,
};

static unsigned short generator[3];

static uint32_t below(size_t bound)
{
	return (uint32_t)((size_t)nrand48(generator) % bound);
}

/* Returns an index below `count`, or sometimes KP_NONE. */
static uint32_t index_or_none(size_t count)
{
	return count && below(8) ? below(count) : KP_NONE;
}

#define EACH_SEED(count)              \
	for (unsigned short seed = 0; \
	     generator[0] = generator[1] = generator[2] = seed, seed < (count); seed++)

static const char *some_name(void)
{
	static const char *const names[] = { "main",      "f(int, char)", "a;b",      "<&\">",
					     "tab\there", "\033[2J",      "\xff\xfe", "größe" };
	return names[below(KP_COUNT(names))];
}

static struct kp_candidate some_candidate(void)
{
	/* symtab, dynsym, plt, assumed and unwind */
	static const uint8_t origins[] = { 1, 2, 5, 8, 9 };
	struct kp_function function = { .start = CODE_START - 32 + 4 * below(CODE_SIZE / 4 + 16) };
	kp_function_set_origin(&function, origins[below(KP_COUNT(origins))]);
	function.name = kp_function_is_named(&function) ? some_name() : NULL;
	function.end = function.start + (function.name && !below(4) ? 0 : 4 + 4 * below(40));
	return (struct kp_candidate){ .function = function,
				      .binding =
					      below(2) ? KP_BINDING_LOCAL : KP_BINDING_EXPORTED };
}

static kp_functions map_of(const uint8_t *code, uint16_t machine,
			   const struct kp_candidate *candidates, size_t count, bool backwards)
{
	const uint64_t end = CODE_START + CODE_SIZE;
	struct kp_image image = { .machine = machine };
	struct kp_candidates collected = { 0 };
	require(kp_vec_push(&image.spans, (struct kp_span){ { CODE_START, end }, code }) &&
		kp_vec_push(&image.code, (struct kp_range){ CODE_START, CODE_START + 128 }) &&
		kp_vec_push(&image.code, (struct kp_range){ CODE_START + 160, end }));
	for (size_t i = 0; i < count; i++)
		require(kp_vec_push(&collected.list, candidates[backwards ? count - 1 - i : i]));
	struct kp_error err;
	KP_AUTO(kp_funcmap_destroy_p)
	struct kp_funcmap *map = kp_funcmap_create(&collected, &image, &err);
	require(map);
	return check_map(map);
}

/* True if candidates with the function's name cover all its bytes, or one of them has no size. */
static bool is_supported(const struct kp_function *function, const struct kp_candidate *candidates,
			 size_t count)
{
	uint64_t done = function->start;
	for (size_t pass = 0; pass < count; pass++) {
		for (size_t i = 0; i < count; i++) {
			const struct kp_function *candidate = &candidates[i].function;
			if (candidate->name != function->name || candidate->start > done)
				continue;
			if (candidate->start == candidate->end)
				return true;
			done = KP_MAX(done, candidate->end);
		}
	}
	return !function->name || done >= function->end;
}

TEST(functions_never_overlap_for_any_candidates_in_any_order)
{
	static const uint16_t machines[] = { EM_NONE, EM_X86_64, EM_AARCH64 };
	EACH_SEED(300) {
		uint8_t code[CODE_SIZE];
		struct kp_candidate candidates[MAX_CANDIDATES];
		uint16_t machine = machines[seed % KP_COUNT(machines)];
		size_t count = below(MAX_CANDIDATES);
		for (size_t i = 0; i < sizeof code; i++)
			code[i] = (uint8_t)below(256);
		for (size_t i = 0; i < count; i++)
			candidates[i] = some_candidate();

		KP_AUTO_VEC kp_functions first = map_of(code, machine, candidates, count, false);
		KP_AUTO_VEC kp_functions second = map_of(code, machine, candidates, count, true);
		require(first.count && first.count == second.count);
		for (size_t i = 0; i < first.count; i++) {
			assert_true(is_supported(&first.items[i], candidates, count));
			assert_int_equal(first.items[i].start, second.items[i].start);
			assert_int_equal(first.items[i].end, second.items[i].end);
			assert_ptr_equal(first.items[i].name, second.items[i].name);
		}
	}
}

static const struct kp_aliases *some_aliases(struct kp_strings *pool)
{
	uint32_t count = below(6);
	if (!count)
		return NULL;
	struct kp_aliases *aliases = kp_aliases_create(pool, count, below(count + 1));
	require(aliases);
	for (uint32_t i = 0; i < count; i++)
		aliases->names[i] = kp_intern(pool, some_name());
	return aliases;
}

static void add_code(struct kp_profile *profile)
{
	struct kp_catalog *catalog = &profile->catalog;
	uint32_t module =
		kp_catalog_add_module(catalog, (enum kp_module_kind)below(KP_MODULE_MARKER),
				      some_name(), below(2) ? some_name() : "");
	require(module != KP_NONE);
	for (uint64_t start = CODE_START; below(4); start += 64) {
		struct kp_function function = { start, start + 64,
						kp_intern(catalog->strings, some_name()),
						below(2) ? KP_NAME_SYMTAB : KP_NAME_NONE,
						.bounded_by = KP_BOUNDS_DISASM };
		if (kp_function_is_named(&function))
			function.aliases = some_aliases(catalog->strings);
		require(kp_vec_push(&profile->functions, function));
		for (uint64_t address = start; address < function.end; address += 1 + below(40)) {
			struct kp_site site = { .address = address,
						.module = module,
						.function = (uint32_t)profile->functions.count - 1,
						.line = below(profile->lines.count + 1) };
			require(kp_vec_push(&profile->sites, site));
		}
	}
	require(kp_vec_push(
		&profile->sites,
		(struct kp_site){ .address = 8, .module = module, .function = KP_NONE }));
}

static void add_line(struct kp_profile *profile)
{
	struct kp_strings *strings = profile->catalog.strings;
	struct kp_line line = { .file = kp_intern(strings, some_name()) };
	line.number = below(100);
	line.caller = below(2) ? below(profile->lines.count + 1) : KP_NO_LINE;
	line.inlined = line.caller == KP_NO_LINE ? NULL : kp_intern(strings, some_name());
	require(kp_vec_push(&profile->lines, line));
}

static void add_bin(struct kp_profile *profile)
{
	const struct kp_catalog *catalog = &profile->catalog;
	struct kp_bin bin = { 0 };
	bin.key.site = below(profile->sites.count);
	bin.key.callers = index_or_none(profile->frames.count);
	bin.key.process = index_or_none(catalog->processes.count);
	bin.key.thread = index_or_none(catalog->threads.count);
	bin.key.cgroup = index_or_none(catalog->cgroups.count);
	bin.key.driver = index_or_none(catalog->drivers.count);
	bin.key.cpu = (uint16_t)index_or_none(profile->run.cpu_count);
	bin.key.event = (uint8_t)below(profile->event_count);
	bin.key.context = (uint8_t)below(KP_CONTEXT_COUNT);
	bin.key.driver_frames = (struct kp_driver_frames){ (uint8_t)below(3), (uint8_t)below(5) };
	bin.key.irqs_off = below(2);
	bin.value.hits = 1 + below(1000);
	bin.value.weight = bin.value.hits * (1 + below(1000000));
	require(kp_vec_push(&profile->bins, bin));
}

static void add_cgroup(struct kp_catalog *catalog)
{
	require(kp_catalog_add_cgroup(catalog, some_name()) != KP_NONE);
	struct kp_cgroup *cgroup = kp_vec_last(&catalog->cgroups);
	if (below(2)) {
		cgroup->container = kp_internf(catalog->strings, "%064x", below(3));
		cgroup->container_host = cgroup->container + KP_SHORT_CONTAINER_ID_LENGTH;
	}
	if (below(2))
		cgroup->throttling =
			(struct kp_throttling){ "/limited", below(1000), below(1000),
						below(100), below(100),  below(INT32_MAX) };
}

static void make_profile(struct kp_profile *profile)
{
	struct kp_catalog *catalog = &profile->catalog;
	struct kp_error err;
	require(kp_profile_init(profile, &err) == 0);
	profile->run = (struct kp_run){ .host = some_name(),
					.kernel = "6.1",
					.machine = "x86_64",
					.cpu_count = 4,
					.command_line = "kprof",
					.target = "all" };
	profile->run.duration = below(INT32_MAX);
	profile->event_count = 1 + below(3);
	for (size_t i = 0; i < profile->event_count; i++)
		profile->events[i] = (struct kp_profile_event){
			.name = kp_internf(catalog->strings, "%s%zu", some_name(), i),
			.rate.period = 1000,
			.kind = i ? KP_EVENT_COUNTER : KP_EVENT_CPU_TIME,
			.lost = below(3),
		};
	require(kp_vec_push(&profile->sites, (struct kp_site){ .address = KP_ANY_ADDRESS,
							       .module = KP_NONE,
							       .function = KP_NONE }));
	for (uint32_t i = 0, count = 1 + below(6); i < count; i++) {
		add_line(profile);
		add_code(profile);
		kp_catalog_add_task(&catalog->processes, 100 + i / 2, some_name());
		kp_catalog_add_task(&catalog->threads, 200 + i, some_name());
		kp_vec_last(&catalog->processes)->command = below(2) ? strdup(some_name()) : NULL;
		add_cgroup(catalog);
		kp_catalog_add_driver(catalog, some_name(), i % 2);
	}
	profile->coverage.sampler = below(2) ? "perf" : "ptrace";
	profile->run.target_type = 1 + below(KP_TARGET_TYPE_COUNT - 1);
	profile->has_stacks = below(2);
	require(kp_vec_push(&profile->frames, (struct kp_frame){ KP_OTHER_SITE, KP_NONE }));
	for (size_t left = profile->has_stacks ? below(40) : 0; left; left--) {
		struct kp_frame frame = { .site = below(profile->sites.count) };
		frame.caller = index_or_none(profile->frames.count);
		require(kp_vec_push(&profile->frames, frame));
	}
	for (size_t left = below(100); left; left--)
		add_bin(profile);
}

TEST(every_grouping_adds_up_to_the_total)
{
	EACH_SEED(8) {
		KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
		make_profile(&profile);
		for (const struct kp_key *key = kp_keys; key->name; key++) {
			for (const struct kp_key *other = key; other->name; other++) {
				char keys[64];
				snprintf(keys, sizeof keys, "%s,%s", key->name, other->name);
				check_grouping(&profile, keys);
			}
		}
	}
}

TEST(every_report_is_text)
{
	EACH_SEED(300) {
		KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
		make_profile(&profile);
		check_some_report(&profile, below(INT32_MAX));
	}
}

TEST(saving_and_then_loading_changes_nothing)
{
	EACH_SEED(100) {
		KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
		make_profile(&profile);
		check_saving(&profile);
	}
}

/* Prints every field of every key, and the inlined calls. */
static void print_frame(const struct kp_view *view, const struct kp_bin *bin, FILE *out)
{
	for (const struct kp_key *key = kp_keys; key->name; key++) {
		for (const struct kp_field *const *field = key->fields; *field; field++) {
			struct kp_cell cell = (*field)->cell(view, bin);
			fprintf(out, "%s ",
				cell.type == KP_CELL_TEXT ? cell.text : kp_format_cell(cell).text);
		}
	}
	const kp_lines *lines = &view->profile->lines;
	for (const struct kp_line *line = kp_lines_at(lines, kp_bin_site(view->profile, bin)->line);
	     line; line = kp_lines_at(lines, line->caller))
		fprintf(out, "%s:%u ", line->file, line->number);
}

static char *print_bins(const struct kp_profile *profile)
{
	struct kp_view view;
	const struct kp_view_options options = { .bucket_size = 1 };
	kp_view_init(&view, profile, &options);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	require(out);
	KP_EACH(each, &profile->bins) {
		struct kp_bin bin = *each;
		do
			print_frame(&view, &bin, out);
		while (kp_bin_to_caller(profile, &bin));
	}
	return kp_close_memstream(out, &text);
}

TEST(pruning_changes_nothing_that_a_bin_refers_to)
{
	EACH_SEED(100) {
		KP_AUTO(kp_profile_deinit) struct kp_profile profile = { 0 };
		make_profile(&profile);
		profile.bins.count /= 10;
		KP_AUTO_FREE char *before = print_bins(&profile);
		require(before && kp_profile_prune(&profile));
		KP_AUTO_FREE char *after = print_bins(&profile);
		assert_string_equal(after, before);
		assert_true(profile.sites.count <= profile.bins.count + profile.frames.count);
		assert_true(profile.catalog.threads.count <= profile.bins.count);
		check_saving(&profile);
		check_some_report(&profile, below(INT32_MAX));
	}
}

RUN_TESTS(cmocka_unit_test(pruning_changes_nothing_that_a_bin_refers_to),
	  cmocka_unit_test(saving_and_then_loading_changes_nothing),
	  cmocka_unit_test(functions_never_overlap_for_any_candidates_in_any_order),
	  cmocka_unit_test(every_grouping_adds_up_to_the_total),
	  cmocka_unit_test(every_report_is_text))
