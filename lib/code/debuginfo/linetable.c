#include "code/debuginfo/linetable.h"

#include <dwarf.h>

#include "base/containers/dense_map.h"
#include "base/containers/idmap.h"
#include "base/containers/intern.h"
#include "base/macros.h"
#include "base/text.h"
#include "code/debuginfo/inlined_scopes.h"
#include "code/symbols/demangle.h"

struct unit {
	Dwarf_Die cu_die;
	Dwarf_Die split_die; /* the unit's DIE in its .dwo file, or else a copy of cu_die */
	bool read;
	struct kp_inlined_scopes scopes;
};

struct unit_range {
	struct kp_range code;
	size_t unit;
};

struct kp_line_table {
	struct kp_dwarf dwarf;
	const struct kp_kmod_layout *layout;
	KP_VEC(struct unit) units;
	KP_VEC(struct unit_range) ranges; /* by start */
	struct kp_dense_map lines;
	struct kp_strings *strings;
	struct kp_idmap *paths; /* full paths, by the address of libdw's file name */
};

KP_DEFINE_CLEANUP(struct kp_line_table, kp_line_table_close)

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

struct kp_line_table *kp_line_table_open(struct kp_elf *elf, const struct kp_elf *alt,
					 const struct kp_kmod_layout *layout, struct kp_error *err)
{
	KP_AUTO(kp_line_table_close_p) struct kp_line_table *table = calloc(1, sizeof *table);
	if (!table)
		return kp_no_memory_null(err);
	table->layout = layout;
	table->lines = kp_dense_map_make(sizeof(struct kp_line), sizeof(struct kp_line));
	table->strings = kp_strings_create();
	table->paths = kp_idmap_create(sizeof(const char *));
	if (kp_dwarf_init(&table->dwarf, elf, alt, err))
		return NULL;
	if (!table->strings || !table->paths || !list_units(table))
		return kp_no_memory_null(err);
	return KP_TAKE(table);
}

void kp_line_table_close(struct kp_line_table *table)
{
	if (!table)
		return;
	KP_EACH(unit, &table->units)
		kp_inlined_scopes_deinit(&unit->scopes);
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

static const char *read_string(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool read_number(Dwarf_Die *die, unsigned int name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

/* libdw prepends DW_AT_comp_dir to the files directly in that directory, but not to other files. */
static const char *full_path(struct kp_line_table *table, struct unit *unit, const char *file)
{
	const char **path = kp_idmap_insert(table->paths, (uintptr_t)file);
	if (!path || *path)
		return path ? *path : NULL;
	const char *directory = read_string(&unit->cu_die, DW_AT_comp_dir);
	if (!file || file[0] == '/' || !directory ||
	    (kp_starts_with(file, directory) && file[strlen(directory)] == '/'))
		return *path = kp_intern(table->strings, file ?: "");
	return *path = kp_internf(table->strings, "%s/%s", directory, file);
}

/* Prefer a mangled name, which includes the scope and the parameters, as a symbol's name does. */
static const char *function_name(struct kp_line_table *table, Dwarf_Die *call)
{
	const char *linkage =
		read_string(call, DW_AT_linkage_name) ?: read_string(call, DW_AT_MIPS_linkage_name);
	bool mangled = linkage && kp_may_be_mangled(linkage);
	const char *name = mangled ? linkage : read_string(call, DW_AT_name) ?: linkage;
	KP_AUTO_FREE char *label = kp_demangle(name && *name ? name : "[inlined]");
	return label ? kp_intern(table->strings, label) : NULL;
}

/* `scope` is NULL, or has its `name` and `call` set. */
static bool add_line(struct kp_line_table *table, struct unit *unit,
		     const struct kp_inlined_scope *scope, struct kp_line line, uint32_t *id)
{
	line.file = full_path(table, unit, line.file);
	line.inlined = scope ? scope->name : NULL;
	line.caller = scope ? scope->call : KP_NO_LINE;
	const struct kp_line *kept = line.file ? kp_dense_map_insert(&table->lines, &line) : NULL;
	if (kept)
		*id = (uint32_t)(kept - kp_line_table_found(table).items) + 1;
	return kept;
}

static struct kp_inlined_scope *scope_at(const struct unit *unit, uint32_t index)
{
	return index == KP_NO_SCOPE ? NULL : &unit->scopes.list.items[index];
}

static bool add_call_line(struct kp_line_table *table, struct unit *unit,
			  struct kp_inlined_scope *scope)
{
	struct kp_line line = { 0 };
	Dwarf_Files *files;
	Dwarf_Word number;
	if (read_number(&scope->die, DW_AT_call_file, &number) &&
	    dwarf_getsrcfiles(&unit->cu_die, &files, NULL) == 0)
		line.file = dwarf_filesrc(files, number, NULL, NULL);
	if (read_number(&scope->die, DW_AT_call_line, &number))
		line.number = (uint32_t)number;
	scope->name = function_name(table, &scope->die);
	return scope->name &&
	       add_line(table, unit, scope_at(unit, scope->outer), line, &scope->call);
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

static bool read_unit(struct unit *unit)
{
	uint8_t type;
	unit->read = true;
	if (dwarf_cu_info(unit->cu_die.cu, NULL, &type, NULL, &unit->split_die, NULL, NULL, NULL) ||
	    type != DW_UT_skeleton || !unit->split_die.addr)
		unit->split_die = unit->cu_die;
	return kp_inlined_scopes_init(&unit->scopes, &unit->split_die);
}

static bool to_dwarf_address(const struct kp_line_table *table, uint64_t *address)
{
	if (!table->dwarf.object)
		return true;
	KP_EACH(section, &table->layout->sections) {
		uint64_t start;
		if (kp_range_has(section->range, *address) &&
		    kp_dwarf_section_address(&table->dwarf, section->index, &start)) {
			*address += start - section->range.start;
			return true;
		}
	}
	return false;
}

bool kp_line_table_find(struct kp_line_table *table, uint64_t address, uint32_t *id)
{
	*id = KP_NO_LINE;
	const struct unit_range *range = to_dwarf_address(table, &address)
						 ? kp_vec_floor(&table->ranges, code.start, address)
						 : NULL;
	if (!range || address >= range->code.end)
		return true;
	struct unit *unit = &table->units.items[range->unit];
	if (!unit->read && !read_unit(unit))
		return false;

	int number;
	Dwarf_Line *row = dwarf_getsrc_die(&unit->cu_die, address);
	if (address < unit->scopes.discarded_end || dwarf_lineno(row, &number))
		return true;
	struct kp_inlined_scope *scope =
		scope_at(unit, kp_inlined_scopes_find(&unit->scopes, address));
	struct kp_line line = { .file = dwarf_linesrc(row, NULL, NULL),
				.number = (uint32_t)number };
	return add_call_lines(table, unit, scope) && add_line(table, unit, scope, line, id);
}
