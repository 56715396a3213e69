#include "code/debuginfo/go_lines.h"

#include "base/macros.h"

enum {
	WORD = 8,
	MAX_DEPTH = 1000,
	TRIAL_FUNCTIONS = 32, /* with inlined calls, which a layout must all explain */

	/* moduledata.gofunc is word 38 in Go 1.18, and later releases have added words before it.
	 */
	FIRST_FUNC_DATA_WORD = 38,
	LAST_FUNC_DATA_WORD = 48,
};

/* How a function refers to its tree of inlined calls, and the layout of runtime.inlinedCall. The
 * table's version does not tell all of them apart, so each is tried on the program. */
struct kp_go_inline_layout {
	enum kp_go_version first, last;
	uint8_t count_at; /* of nfuncdata, in the last four bytes of _func */
	uint8_t pcdata, funcdata;
	uint8_t size, name_at;
	uint8_t parent_pc_at; /* 0 if a call starts with its parent, its file and its line */
};

static const struct kp_go_inline_layout layouts[] = {
	{ KP_GO_1_20, KP_GO_1_20, 3, 2, 3, 16, 4, 8 },
	{ KP_GO_1_16, KP_GO_1_18, 3, 2, 3, 20, 12, 16 },
	{ KP_GO_1_2, KP_GO_1_2, 3, 2, 4, 20, 12, 16 }, /* up to Go 1.15 */
	{ KP_GO_1_2, KP_GO_1_2, 3, 1, 2, 20, 12, 16 }, /* 1.12 */
	{ KP_GO_1_2, KP_GO_1_2, 0, 1, 2, 16, 12, 0 },  /* from 1.9 */
};

/* Where in a function's source some code is. */
struct position {
	int32_t file, line;
	int32_t call; /* an index in the tree, or negative if the code is not inlined */
};

static uint32_t u32_at(const struct kp_go_table *table, uint64_t address)
{
	struct kp_cursor in = kp_image_at(table->image, address);
	return kp_cursor_u32(&in);
}

static const char *string_at(const struct kp_go_table *table, uint64_t address)
{
	struct kp_cursor in = kp_image_at(table->image, address);
	return kp_cursor_string(&in);
}

/* Returns -1 if the table does not cover the offset. */
static int32_t value_at(const struct kp_go_table *table, uint32_t pc_table, uint64_t offset)
{
	struct kp_go_values values = kp_go_values_start(table, pc_table);
	while (kp_go_values_next(&values)) {
		if (offset < values.end)
			return values.value;
	}
	return -1;
}

static const char *file_name(const struct kp_go_table *table, const struct kp_go_func *func,
			     int32_t file)
{
	if (file < 0)
		return NULL;
	uint64_t index = (uint64_t)func->first_file + (uint64_t)file;
	uint32_t offset = u32_at(table, table->file_offsets + index * sizeof offset);
	return offset == UINT32_MAX ? NULL : string_at(table, table->file_names + offset);
}

/* The table that maps a function's code to its inlined calls, or 0. */
static uint32_t call_table(const struct kp_go_lines *go, const struct kp_go_func *func)
{
	return go->layout && go->layout->pcdata < func->pcdata_count
		       ? u32_at(&go->table, func->pcdata + go->layout->pcdata * sizeof(uint32_t))
		       : 0;
}

/* The address of a function's tree of inlined calls, or 0. */
static uint64_t call_tree(const struct kp_go_lines *go, const struct kp_go_func *func)
{
	const struct kp_go_table *table = &go->table;
	size_t index = go->layout->funcdata;
	uint64_t array = func->pcdata + func->pcdata_count * sizeof(uint32_t);
	if (index >= (uint8_t)u32_at(table, func->pcdata - sizeof(uint32_t) + go->layout->count_at))
		return 0;
	if (table->version < KP_GO_1_18)
		return kp_go_pointer_at(table, (array + WORD - 1) / WORD * WORD + index * WORD);
	uint32_t offset = u32_at(table, array + index * sizeof offset);
	return offset == UINT32_MAX ? 0 : go->func_data + offset;
}

static struct position position_at(const struct kp_go_lines *go, const struct kp_go_func *func,
				   uint64_t offset)
{
	return (struct position){ value_at(&go->table, func->pcfile, offset),
				  value_at(&go->table, func->pcln, offset),
				  value_at(&go->table, call_table(go, func), offset) };
}

/* Moves a position in inlined code to the call. Returns the inlined function, or NULL if the entry
 * in the tree cannot be right. */
static const char *step_out(const struct kp_go_lines *go, const struct kp_go_func *func,
			    uint64_t tree, struct position *position)
{
	const struct kp_go_table *table = &go->table;
	int32_t call = position->call;
	uint64_t entry = tree + (uint64_t)call * go->layout->size;
	if (go->layout->parent_pc_at)
		*position = position_at(go, func, u32_at(table, entry + go->layout->parent_pc_at));
	else
		*position = (struct position){ .call = (int32_t)u32_at(table, entry),
					       .file = (int32_t)u32_at(table, entry + 4),
					       .line = (int32_t)u32_at(table, entry + 8) };
	uint32_t name_offset = u32_at(table, entry + go->layout->name_at);
	const char *name = string_at(table, table->names + name_offset);
	bool starts_name = table->version == KP_GO_1_2 || !name_offset ||
			   !(uint8_t)u32_at(table, table->names + name_offset - 1);
	bool valid = tree && name && starts_name && strchr(name, '.') && position->call < call &&
		     position->line >= 0;
	return valid ? name : NULL;
}

/* True if the layout explains the last inlined call of the first functions that have any. A false
 * base can lead to zeros, which are one valid name, so the names must also differ. */
static bool layout_fits(const struct kp_go_lines *go)
{
	const char *first_name = NULL;
	bool varies = false;
	size_t tried = 0;
	struct kp_go_func func;
	for (uint64_t i = 0; tried < TRIAL_FUNCTIONS && kp_go_func_read(&go->table, i, &func);
	     i++) {
		struct position last = { .call = -1 };
		struct kp_go_values calls = kp_go_values_start(&go->table, call_table(go, &func));
		while (kp_go_values_next(&calls))
			last.call = KP_MAX(last.call, calls.value);
		if (last.call < 0)
			continue;
		const char *name = step_out(go, &func, call_tree(go, &func), &last);
		if (!name)
			return false;
		first_name = first_name ?: name;
		varies |= name != first_name;
		tried++;
	}
	return varies || tried < TRIAL_FUNCTIONS;
}

bool kp_go_lines_init(struct kp_go_lines *go, const struct kp_elf *elf,
		      const struct kp_image *image)
{
	*go = (struct kp_go_lines){ 0 };
	if (!kp_go_table_find(elf, image, &go->table))
		return false;
	enum kp_go_version version = go->table.version;
	uint64_t module = version >= KP_GO_1_18 ? kp_go_moduledata(&go->table) : 0;
	uint64_t last_word = module ? LAST_FUNC_DATA_WORD : FIRST_FUNC_DATA_WORD;
	for (go->layout = layouts; go->layout < layouts + KP_COUNT(layouts); go->layout++) {
		if (version < go->layout->first || version > go->layout->last)
			continue;
		for (uint64_t word = FIRST_FUNC_DATA_WORD; word <= last_word; word++) {
			go->func_data =
				module ? kp_go_pointer_at(&go->table, module + word * WORD) : 0;
			if (layout_fits(go))
				return true;
		}
	}
	go->layout = NULL;
	return true;
}

bool kp_go_lines_find(const struct kp_go_lines *go, uint64_t address, kp_lines *chain)
{
	struct kp_go_func func;
	chain->count = 0;
	if (!kp_go_func_find(&go->table, address, &func))
		return true;
	struct position position = position_at(go, &func, address - func.function.start);
	uint64_t tree = position.call < 0 ? 0 : call_tree(go, &func);
	while (position.line >= 0 && chain->count < MAX_DEPTH) {
		struct kp_line line = { .file = file_name(&go->table, &func, position.file),
					.number = (uint32_t)position.line };
		if (position.call < 0)
			return kp_vec_push(chain, line);
		line.inlined = step_out(go, &func, tree, &position);
		if (!line.inlined)
			break;
		if (!kp_vec_push(chain, line))
			return false;
	}
	chain->count = 0;
	return true;
}
