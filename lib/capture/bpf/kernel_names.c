#include "capture/bpf/kernel_names.h"

#include "base/containers/intern.h"
#include "base/macros.h"
#include "base/text.h"

struct kp_kernel_names {
	struct kp_range text;
	struct kp_kallsyms *table; /* NULL until it is needed */
	bool has_tried_table;
	struct kp_ksym *bpf;
	KP_VEC(struct kp_kernel_extent) answers; /* by address */
	struct kp_strings *strings;
};

static struct kp_kernel_names *create(struct kp_kallsyms *table, struct kp_ksym *bpf)
{
	struct kp_kernel_names *names = malloc(sizeof *names);
	if (!names) {
		kp_kallsyms_destroy(table);
		kp_ksym_close(bpf);
		return NULL;
	}
	*names = (struct kp_kernel_names){
		.table = table, .has_tried_table = table, .bpf = bpf, .strings = kp_strings_create()
	};
	struct kp_range text = { kp_kernel_names_address(names, "_stext"),
				 kp_kernel_names_address(names, "_etext") };
	if (text.start && text.start < text.end)
		names->text = text;
	if (names->strings)
		return names;
	kp_kernel_names_close(names);
	return NULL;
}

struct kp_kernel_names *kp_kernel_names_open(bool whole_table, struct kp_error *err)
{
	struct kp_ksym *bpf = whole_table ? NULL : kp_ksym_open();
	struct kp_kallsyms *table = bpf ? NULL : kp_kallsyms_read(err);
	return bpf || table ? create(table, bpf) ?: kp_no_memory_null(err) : NULL;
}

struct kp_kernel_names *kp_kernel_names_from(struct kp_kallsyms *table)
{
	return table ? create(table, NULL) : NULL;
}

void kp_kernel_names_close(struct kp_kernel_names *names)
{
	if (!names)
		return;
	kp_kallsyms_destroy(names->table);
	kp_ksym_close(names->bpf);
	kp_vec_deinit(&names->answers);
	kp_strings_destroy(names->strings);
	free(names);
}

struct kp_range kp_kernel_names_text(const struct kp_kernel_names *names)
{
	return names->text;
}

const struct kp_kallsyms *kp_kernel_names_table(struct kp_kernel_names *names)
{
	struct kp_error ignored;
	if (names && !names->has_tried_table) {
		names->has_tried_table = true;
		names->table = kp_kallsyms_read(&ignored);
	}
	return names ? names->table : NULL;
}

struct kp_ksym *kp_kernel_names_bpf(const struct kp_kernel_names *names)
{
	return names->bpf;
}

/* NULL if the table must answer instead. */
static const struct kp_kernel_extent *ask_bpf(struct kp_kernel_names *names, uint64_t address)
{
	size_t rank = kp_vec_rank(&names->answers, code.start, address);
	if (rank && address < names->answers.items[rank - 1].code.end)
		return &names->answers.items[rank - 1];
	struct kp_ksym_answer answer;
	if (!kp_ksym_at(names->bpf, address, &answer) || !kp_range_has(answer.extent, address))
		return NULL;
	const char *name = kp_intern(names->strings, answer.name);
	if (!name ||
	    !kp_vec_insert(&names->answers, rank, kp_kernel_extent_make(answer.extent, name)))
		return NULL;
	return &names->answers.items[rank];
}

struct kp_kernel_extent kp_kernel_names_at(struct kp_kernel_names *names, uint64_t address)
{
	static const struct kp_kernel_extent none = { .name = "" };
	if (!names || !kp_range_has(names->text, address))
		return none;
	const struct kp_kernel_extent *answer = names->table ? NULL : ask_bpf(names, address);
	if (answer)
		return *answer;
	return kp_kernel_names_table(names) ? kp_kallsyms_extent(names->table, address) : none;
}

uint64_t kp_kernel_names_address(struct kp_kernel_names *names, const char *name)
{
	return names->table ? kp_kallsyms_address(names->table, name)
			    : kp_ksym_address(names->bpf, name);
}

const char *kp_kernel_names_usual(struct kp_kernel_names *names,
				  const struct kp_kernel_extent *function)
{
	static const struct {
		const char *first, *usual;
	} prefixes[] = { { "__ia32_sys_", "__x64_sys_" },
			 { "do_compat_", "do_" },
			 { "__pi_", "" } };
	for (size_t i = 0; i < KP_COUNT(prefixes); i++) {
		if (!kp_starts_with(function->name, prefixes[i].first))
			continue;
		const char *usual = kp_internf(names->strings, "%s%s", prefixes[i].usual,
					       function->name + strlen(prefixes[i].first));
		if (usual && kp_kernel_names_address(names, usual) == function->code.start)
			return usual;
	}
	return function->name;
}

void kp_kernel_names_move(struct kp_kernel_names *names, uint64_t from, uint64_t to)
{
	if (from == to)
		return;
	names->text = (struct kp_range){ 0 };
	if (!kp_kernel_names_table(names))
		return;
	kp_kallsyms_move_core(names->table, from, to);
	names->text = kp_kallsyms_between(names->table, "_stext", "_etext");
}
