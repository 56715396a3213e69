#include "code/debuginfo/linetable.h"

#include <dwarf.h>

#include "base/containers/dense_map.h"
#include "base/containers/idmap.h"
#include "base/containers/intern.h"
#include "base/macros.h"
#include "base/text.h"
#include "code/debuginfo/go_lines.h"
#include "code/debuginfo/inlined_scopes.h"
#include "code/symbols/demangle.h"

/* A compilation unit, or a line program that belongs to none. */
struct unit {
	Dwarf_Die cu_die; /* zeroed if there is only a line program */
	bool read;
	Dwarf_Lines *rows;
	size_t row_count;
	Dwarf_Files *files;
	struct kp_split_unit *split; /* or NULL */
	struct kp_inlined_scopes scopes;
	struct kp_explanation no_inlining;
};

struct unit_range {
	struct kp_range code;
	size_t unit;
};

struct kp_line_table {
	struct kp_line_sources sources;
	struct kp_dwarf dwarf;
	KP_VEC(struct unit) units;
	KP_VEC(struct unit_range) ranges; /* by start */
	bool has_bare_programs;           /* they have been added to the units */
	struct kp_split_reader split;
	kp_skeletons unresolved;

	bool is_go;
	struct kp_go_lines go;
	kp_lines go_chain;

	struct kp_dense_map lines;
	struct kp_strings *strings;
	struct kp_idmap *paths; /* full paths, by the address of libdw's file name */
};

KP_DEFINE_CLEANUP(struct kp_line_table, kp_line_table_close)

static const struct kp_explanation unnamed_calls = {
	"its debug information does not name the inlined functions",
	"GCC loses those names when -flto is combined with -gsplit-dwarf; leave one out."
};

static const struct kp_explanation shared_code = {
	"different functions share that code, and each may have inlined other calls",
	"Link without --icf, and compile with -fno-ipa-icf, to keep the functions apart."
};

/* Every unit that has a C++ inline function lists the one copy that the linker kept, which came
 * from the first such unit. So the first unit sorts last, where kp_vec_floor() finds it. */
static int by_start(const void *first, const void *second)
{
	const struct unit_range *a = first;
	const struct unit_range *b = second;
	return KP_COMPARE(a->code.start, b->code.start) ?: KP_COMPARE(b->unit, a->unit);
}

static bool list_units(struct kp_line_table *table)
{
	bool ok = true;
	Dwarf *dwarf = table->dwarf.dwarf;
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	while (ok && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0) {
		/* A range that starts at 0 is code that the linker discarded. */
		for (struct kp_dwarf_ranges each = { 0 }; ok && kp_dwarf_next_range(&die, &each);)
			ok = !each.range.start || each.range.start >= each.range.end ||
			     kp_vec_push(&table->ranges,
					 (struct unit_range){ each.range, table->units.count });
		ok = ok && kp_vec_push(&table->units, (struct unit){ .cu_die = die });
	}
	kp_vec_sort_on(&table->ranges, code.start, by_start);
	return ok;
}

struct kp_line_table *kp_line_table_open(const struct kp_line_sources *sources,
					 struct kp_error *problem)
{
	KP_AUTO(kp_line_table_close_p) struct kp_line_table *table = calloc(1, sizeof *table);
	if (!table)
		return NULL;
	table->sources = *sources;
	table->split.files = sources->split;
	table->lines = kp_dense_map_make(sizeof(struct kp_line), sizeof(struct kp_line));
	table->strings = kp_strings_create();
	table->paths = kp_idmap_create(sizeof(const char *));
	table->is_go =
		sources->program && kp_go_lines_init(&table->go, sources->program, sources->image);
	problem->text[0] = '\0';
	bool has_dwarf = sources->dwarf &&
			 kp_dwarf_init(&table->dwarf, sources->dwarf, sources->alt, problem) == 0;
	if (!table->strings || !table->paths || (has_dwarf && !list_units(table)))
		return NULL;
	return KP_TAKE(table);
}

void kp_line_table_close(struct kp_line_table *table)
{
	if (!table)
		return;
	KP_EACH(unit, &table->units) {
		kp_inlined_scopes_deinit(&unit->scopes);
		kp_split_unit_close(unit->split);
	}
	kp_split_reader_deinit(&table->split);
	kp_vec_deinit(&table->unresolved);
	kp_vec_deinit(&table->go_chain);
	kp_vec_deinit(&table->units);
	kp_vec_deinit(&table->ranges);
	kp_dense_map_deinit(&table->lines);
	kp_strings_destroy(table->strings);
	kp_idmap_destroy(table->paths);
	kp_dwarf_deinit(&table->dwarf);
	free(table);
}

kp_lines kp_line_table_found(const struct kp_line_table *table)
{
	return (kp_lines){ table->lines.entries, table->lines.count, 0 };
}

const kp_skeletons *kp_line_table_unresolved(const struct kp_line_table *table)
{
	return &table->unresolved;
}

static bool read_number(Dwarf_Die *die, unsigned int name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

/* Without a DIE, only a line program of DWARF 5 has the directory: as its first. */
static const char *directory_of(struct unit *unit)
{
	Dwarf_Attribute attribute;
	const char *const *directories;
	size_t count;
	if (unit->cu_die.addr)
		return dwarf_formstring(dwarf_attr(&unit->cu_die, DW_AT_comp_dir, &attribute));
	return dwarf_getsrcdirs(unit->files, &directories, &count) || !count ? NULL
									     : directories[0];
}

/* libdw prepends DW_AT_comp_dir to the files directly in that directory, but not to other files. */
static const char *full_path(struct kp_line_table *table, struct unit *unit, const char *file)
{
	const char **path = kp_idmap_insert(table->paths, (uintptr_t)file);
	if (!path || *path)
		return path ? *path : NULL;
	const char *directory = directory_of(unit);
	if (!file || file[0] == '/' || !directory ||
	    (kp_starts_with(file, directory) && file[strlen(directory)] == '/'))
		return *path = kp_intern(table->strings, file ?: "");
	return *path = kp_internf(table->strings, "%s/%s", directory, file);
}

/* Prefer a mangled name, which includes the scope and the parameters, as a symbol's name does.
 * Returns "" if there is no name. */
static const char *inlined_symbol(Dwarf_Die *call)
{
	const char *linkage = kp_dwarf_inherited_string(call, DW_AT_linkage_name)
				      ?: kp_dwarf_inherited_string(call, DW_AT_MIPS_linkage_name);
	bool mangled = linkage && kp_may_be_mangled(linkage);
	return mangled ? linkage : kp_dwarf_inherited_string(call, DW_AT_name) ?: linkage ?: "";
}

/* Equal strings of the line must have equal addresses. */
static bool keep_line(struct kp_line_table *table, struct kp_line line, uint32_t *id)
{
	const struct kp_line *kept = kp_dense_map_insert(&table->lines, &line);
	if (kept)
		*id = (uint32_t)(kept - kp_line_table_found(table).items) + 1;
	return kept;
}

/* `scope` is NULL, or has its `name` and `call` set. */
static bool add_line(struct kp_line_table *table, struct unit *unit,
		     const struct kp_inlined_scope *scope, struct kp_line line, uint32_t *id)
{
	line.file = full_path(table, unit, line.file);
	line.inlined = scope ? scope->name : NULL;
	line.caller = scope ? scope->call : KP_NO_LINE;
	return line.file && keep_line(table, line, id);
}

static struct kp_inlined_scope *scope_at(const struct unit *unit, uint32_t index)
{
	return index == KP_NO_SCOPE ? NULL : &unit->scopes.list.items[index];
}

static bool add_call_line(struct kp_line_table *table, struct unit *unit,
			  struct kp_inlined_scope *scope)
{
	struct kp_line line = { 0 };
	Dwarf_Word number;
	if (read_number(&scope->die, DW_AT_call_file, &number))
		line.file = dwarf_filesrc(unit->files, number, NULL, NULL);
	if (read_number(&scope->die, DW_AT_call_line, &number))
		line.number = (uint32_t)number;
	KP_AUTO_FREE char *name = kp_demangle(inlined_symbol(&scope->die));
	scope->name = name ? kp_intern(table->strings, name) : NULL;
	return scope->name &&
	       add_line(table, unit, scope_at(unit, scope->outer), line, &scope->call);
}

/* Returns the innermost scope, from `scope` outwards, that has a name and lies only in scopes that
 * have names; or NULL. */
static struct kp_inlined_scope *named_scope(const struct unit *unit, struct kp_inlined_scope *scope)
{
	struct kp_inlined_scope *named = scope;
	for (; scope && !scope->name; scope = scope_at(unit, scope->outer)) {
		if (!*inlined_symbol(&scope->die))
			named = scope_at(unit, scope->outer);
	}
	return named;
}

/* Adds the outermost call first, since a line refers to its caller. */
static bool add_call_lines(struct kp_line_table *table, struct unit *unit,
			   struct kp_inlined_scope *scope)
{
	while (scope && scope->call == KP_NO_LINE) {
		struct kp_inlined_scope *next = scope;
		while (next->outer != KP_NO_SCOPE &&
		       scope_at(unit, next->outer)->call == KP_NO_LINE)
			next = scope_at(unit, next->outer);
		if (!add_call_line(table, unit, next))
			return false;
	}
	return true;
}

/* Reads the line program at an offset. dwarf_getsrclines() would fail for a skeleton of DWARF 4
 * that has children, which libdw takes for a split unit. */
static bool read_rows(struct kp_line_table *table, struct unit *unit, Dwarf_Off offset)
{
	Dwarf_Off next;
	Dwarf_CU *owner = unit->cu_die.cu;
	size_t file_count;
	if (owner && dwarf_getsrclines(&unit->cu_die, &unit->rows, &unit->row_count) == 0 &&
	    dwarf_getsrcfiles(&unit->cu_die, &unit->files, NULL) == 0)
		return true;
	if (dwarf_next_lines(table->dwarf.dwarf, offset, &next, &owner, &unit->files, &file_count,
			     &unit->rows, &unit->row_count))
		unit->row_count = 0;
	return unit->row_count;
}

static bool open_split_unit(struct kp_line_table *table, struct unit *unit)
{
	struct kp_skeleton skeleton;
	struct kp_error problem;
	if (!kp_skeleton_read(&unit->cu_die, &skeleton))
		return true;
	unit->split = kp_split_unit_open(&table->split, &unit->cu_die, &problem);
	if (unit->split)
		return true;
	/* With -fsplit-dwarf-inlining, the skeleton has a copy of the inlined calls. */
	Dwarf_Die child;
	if (dwarf_child(&unit->cu_die, &child))
		unit->no_inlining =
			(struct kp_explanation){ kp_intern(table->strings, problem.text),
						 kp_intern(table->strings, problem.hint) };
	return kp_vec_push(&table->unresolved, skeleton);
}

static bool read_unit(struct kp_line_table *table, struct unit *unit)
{
	Dwarf_Word offset;
	unit->read = true;
	if (!read_number(&unit->cu_die, DW_AT_stmt_list, &offset) ||
	    !read_rows(table, unit, offset))
		return true;
	return open_split_unit(table, unit) &&
	       kp_inlined_scopes_init(&unit->scopes, &unit->cu_die, unit->split);
}

/* The rows are sorted by address. Sets *ends if the row is just past the end of a sequence. */
static uint64_t row_address(const struct unit *unit, size_t index, bool *ends)
{
	Dwarf_Line *row = dwarf_onesrcline(unit->rows, index);
	Dwarf_Addr address = 0;
	*ends = true;
	dwarf_lineaddr(row, &address);
	dwarf_lineendsequence(row, ends);
	return address;
}

static Dwarf_Line *find_row(const struct unit *unit, uint64_t address)
{
	size_t low = 0;
	bool ends;
	for (size_t high = unit->row_count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (row_address(unit, middle, &ends) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;
	row_address(unit, low - 1, &ends);
	return ends ? NULL : dwarf_onesrcline(unit->rows, low - 1);
}

static bool add_bare_program(struct kp_line_table *table, Dwarf_Off offset)
{
	struct unit unit = { .read = true,
			     .no_inlining = {
				     "its debug information has line tables only",
				     "Build it with -g, and keep its .debug_info section." } };
	if (!read_rows(table, &unit, offset))
		return true;
	bool ended = true;
	struct unit_range range = { .unit = table->units.count };
	for (size_t i = 0; i < unit.row_count; i++) {
		bool starts = ended;
		range.code.end = row_address(&unit, i, &ended);
		range.code.start = starts ? range.code.end : range.code.start;
		/* Discarded functions start outside the code, at 0. */
		if (ended && kp_ranges_find(&table->sources.image->code, range.code.start) &&
		    range.code.start < range.code.end && !kp_vec_push(&table->ranges, range))
			return false;
	}
	return kp_vec_push(&table->units, unit);
}

/* Adds the line programs that no unit refers to, as -gline-directives-only leaves them. */
static bool add_bare_programs(struct kp_line_table *table)
{
	table->has_bare_programs = true;
	KP_AUTO(kp_idmap_destroy_p) struct kp_idmap *owned = kp_idmap_create(sizeof(bool));
	bool ok = owned;
	KP_EACH(unit, &table->units) {
		Dwarf_Word offset;
		ok = ok && (!read_number(&unit->cu_die, DW_AT_stmt_list, &offset) ||
			    kp_idmap_insert(owned, offset));
	}
	struct kp_cursor in = kp_dwarf_section(dwarf_getelf(table->dwarf.dwarf), ".debug_line",
					       &(Elf_Scn *){ NULL });
	for (size_t size = in.left; ok && in.left;) {
		Dwarf_Off offset = size - in.left;
		uint64_t length = kp_cursor_u32(&in);
		kp_cursor_take(&in, length == UINT32_MAX ? kp_cursor_u64(&in) : length);
		ok = kp_idmap_find(owned, offset) || add_bare_program(table, offset);
	}
	kp_vec_sort_on(&table->ranges, code.start, by_start);
	return ok;
}

static struct unit *unit_at(const struct kp_line_table *table, uint64_t address)
{
	const struct unit_range *range = kp_vec_floor(&table->ranges, code.start, address);
	return range && address < range->code.end ? &table->units.items[range->unit] : NULL;
}

static bool to_dwarf_address(const struct kp_line_table *table, uint64_t *address)
{
	if (!table->dwarf.object)
		return true;
	KP_EACH(section, &table->sources.layout->sections) {
		uint64_t start;
		if (kp_range_has(section->range, *address) &&
		    kp_dwarf_section_address(&table->dwarf, section->index, &start)) {
			*address += start - section->range.start;
			return true;
		}
	}
	return false;
}

static bool find_in_dwarf(struct kp_line_table *table, uint64_t address, uint32_t *id)
{
	if (!table->dwarf.dwarf || !to_dwarf_address(table, &address))
		return true;
	if (!unit_at(table, address) && !table->has_bare_programs && !add_bare_programs(table))
		return false;
	struct unit *unit = unit_at(table, address);
	if (!unit)
		return true;
	if (!unit->read && !read_unit(table, unit))
		return false;

	int number;
	Dwarf_Line *row = find_row(unit, address);
	if (address < unit->scopes.discarded_end || dwarf_lineno(row, &number))
		return true;
	struct kp_inlined_scope *scope =
		scope_at(unit, kp_inlined_scopes_find(&unit->scopes, address));
	struct kp_inlined_scope *named = named_scope(unit, scope);
	struct kp_line line = { .file = dwarf_linesrc(row, NULL, NULL),
				.number = (uint32_t)number,
				.no_inlining = named == scope ? unit->no_inlining : unnamed_calls };
	return add_call_lines(table, unit, named) && add_line(table, unit, named, line, id);
}

static bool find_in_go_table(struct kp_line_table *table, uint64_t address, uint32_t *id)
{
	bool ok = kp_go_lines_find(&table->go, address, &table->go_chain);
	for (size_t i = table->go_chain.count; ok && i--;) {
		struct kp_line line = table->go_chain.items[i];
		line.file = line.file ?: "";
		line.caller = *id;
		if (!table->go.layout)
			line.no_inlining = (struct kp_explanation){
				"its Go table has a layout that kprof does not know",
				"Build it without -ldflags=-s and -w."
			};
		ok = keep_line(table, line, id);
	}
	return ok;
}

bool kp_line_table_find(struct kp_line_table *table, uint64_t address, bool is_shared, uint32_t *id)
{
	*id = KP_NO_LINE;
	if (!find_in_dwarf(table, address, id) ||
	    (*id == KP_NO_LINE && table->is_go && !find_in_go_table(table, address, id)))
		return false;
	kp_lines found = kp_line_table_found(table);
	const struct kp_line *line = kp_lines_at(&found, *id);
	if (!is_shared || !line || !line->inlined)
		return true;
	struct kp_line alone = { .file = line->file,
				 .number = line->number,
				 .no_inlining = shared_code };
	return keep_line(table, alone, id);
}
