#include "capture/bpf/kernel_names.h"

#include <limits.h>

#include "base/containers/intern.h"
#include "base/macros.h"
#include "base/text.h"

enum {
	PAGE_BITS = 12,
	MAX_TEXT_SIZE = 1 << 30,
};

struct answer {
	struct answer *next;
	struct kp_kernel_extent extent;
};

struct kp_kernel_names {
	struct kp_range text;
	struct kp_kallsyms *table; /* NULL until it is needed */
	bool has_tried_table;
	struct kp_ksym *bpf;

	/* A list for each page of the text. An extent is in the list of each page that was asked
	 * for. */
	struct answer **pages;
	uint32_t answer_count;
	struct kp_strings *storage;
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
		.table = table, .has_tried_table = table, .bpf = bpf, .storage = kp_strings_create()
	};
	struct kp_range text = { kp_kernel_names_address(names, "_stext"),
				 kp_kernel_names_address(names, "_etext") };
	if (text.start && text.end - text.start < MAX_TEXT_SIZE)
		names->text = text;
	names->pages = calloc(((names->text.end - names->text.start) >> PAGE_BITS) + 1,
			      sizeof *names->pages);
	if (names->storage && names->pages)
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
	free(names->pages);
	kp_strings_destroy(names->storage);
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

static bool look_up(struct kp_kernel_names *names, uint64_t address,
		    struct kp_kernel_extent *extent)
{
	struct kp_ksym_answer answer;
	if (!names->table && kp_ksym_at(names->bpf, address, &answer) &&
	    kp_range_has(answer.extent, address)) {
		*extent = kp_kernel_extent_make(answer.extent, answer.name);
		return (extent->name = kp_intern(names->storage, extent->name));
	}
	if (kp_kernel_names_table(names))
		*extent = kp_kallsyms_extent(names->table, address);
	return names->table;
}

const struct kp_kernel_extent *kp_kernel_names_at(struct kp_kernel_names *names, uint64_t address)
{
	static const struct kp_kernel_extent none = { .name = "" };
	if (!names || !kp_range_has(names->text, address))
		return &none;
	struct answer **page = &names->pages[(address - names->text.start) >> PAGE_BITS];
	for (const struct answer *known = *page; known; known = known->next) {
		if (kp_range_has(known->extent.code, address))
			return &known->extent;
	}
	struct answer *answer = kp_strings_allocate(names->storage, sizeof *answer);
	if (!answer || !look_up(names, address, &answer->extent))
		return &none;
	answer->extent.number = ++names->answer_count;
	answer->next = *page;
	*page = answer;
	return &answer->extent;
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
	} parts[] = { { "__ia32_sys_", "__x64_sys_" },
		      { "do_compat_", "do_" },
		      { "__pi_", "" },
		      { "_thunk_array", "_thunk_rax" } };
	for (size_t i = 0; i < KP_COUNT(parts); i++) {
		const char *part = strstr(function->name, parts[i].first);
		if (!part)
			continue;
		char usual[NAME_MAX + 1];
		snprintf(usual, sizeof usual, "%.*s%s%s", (int)(part - function->name),
			 function->name, parts[i].usual, part + strlen(parts[i].first));
		if (kp_kernel_names_address(names, usual) == function->code.start)
			return kp_intern(names->storage, usual) ?: function->name;
	}
	return function->name;
}

void kp_kernel_names_move(struct kp_kernel_names *names, uint64_t from, uint64_t to)
{
	if (from == to)
		return;
	struct kp_range text = names->text;
	names->text = (struct kp_range){ 0 };
	if (!kp_kernel_names_table(names))
		return;
	kp_kallsyms_move_core(names->table, from, to);
	struct kp_range moved = kp_kallsyms_between(names->table, "_stext", "_etext");
	if (moved.end - moved.start == text.end - text.start)
		names->text = moved;
}
